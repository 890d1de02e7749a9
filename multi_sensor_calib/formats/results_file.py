"""Reading and writing a results file: {"results": [table 5, …]} or, for cameras alone, {"intrinsics": […]}."""

import json
from collections.abc import Iterable
from pathlib import Path

from ..model.errors import InputError, require, within
from ..model.intrinsics_result import IntrinsicsResult
from ..model.result import Result
from ..wire.fields import each, from_table, json_number, to_table
from ..wire.tables import read_result, result_table
from .documents import read_bytes

MAX_RESULTS_BYTES = 64 << 20  # a result is a few kilobytes


def results_text(results: Iterable[Result]) -> str:
    return json.dumps({"results": list(map(result_table, results))})


def intrinsics_text(results: Iterable[IntrinsicsResult]) -> str:
    return json.dumps({"intrinsics": list(map(to_table, results))})


def read_results(path: Path | str) -> list[Result]:
    """Read a file as `calibrate --json` prints it, or a saved reply of the bridge."""
    results, intrinsics = read_any_results(path)
    require(not intrinsics, f"{path} holds only intrinsics, and no pose")
    return results


def read_any_results(path: Path | str) -> tuple[list[Result], list[IntrinsicsResult]]:
    """Return a file's results, or else those of its cameras that were calibrated on their own."""
    with within(path):
        content = read_bytes(Path(path), MAX_RESULTS_BYTES)
        try:
            document = json.loads(content, parse_float=json_number)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not JSON as `calibrate --json` prints it: {error}") from None
        document = document if isinstance(document, dict) else {}
        tables = [document["result"]] if "result" in document else document.get("results")
        if tables is None and isinstance(lenses := document.get("intrinsics"), list) and lenses:
            return [], each(lambda table: from_table(table, IntrinsicsResult), lenses, "intrinsics")
        require(isinstance(tables, list) and tables, 'must hold {"results": [table 5, …]}, with at least one')
        return each(read_result, tables, "results"), []
