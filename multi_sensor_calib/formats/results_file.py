"""Reading and writing a results file: {"results": [table 5, …]}."""

import json
from collections.abc import Iterable
from pathlib import Path

from ..model.errors import InputError, require, within
from ..model.result import Result
from ..wire.fields import each, json_number
from ..wire.tables import read_result, result_table
from .documents import read_bytes

MAX_RESULTS_BYTES = 64 << 20  # a result is a few kilobytes


def results_text(results: Iterable[Result]) -> str:
    return json.dumps({"results": list(map(result_table, results))})


def read_results(path: Path | str) -> list[Result]:
    """Read a file as `calibrate --json` prints it, or a saved reply of the bridge."""
    with within(path):
        content = read_bytes(Path(path), MAX_RESULTS_BYTES)
        try:
            document = json.loads(content, parse_float=json_number)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not JSON as `calibrate --json` prints it: {error}") from None
        tables = None
        if isinstance(document, dict):
            tables = [document["result"]] if "result" in document else document.get("results")
        require(isinstance(tables, list) and tables, 'must hold {"results": [table 5, …]}, with at least one')
        return each(read_result, tables, "results")
