"""The `import` command writes a rig.yaml from other tools' sensor descriptions."""

import argparse
from pathlib import Path

from ..formats.exchange.importing import import_rig
from ..formats.exchange.table import IMPORTERS
from ..formats.rig_file import RIG_FILE, rig_text
from .exchange import add_exchange_arguments, exchange_context, write_output
from .terminal import PASSED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    formats = ", ".join([*IMPORTERS, RIG_FILE])
    parser.add_argument("files", nargs="+", metavar="[ID=]FILE", help=f"{formats}; ID= names the file's one camera")
    add_exchange_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    context = exchange_context(arguments)
    rig = import_rig([_split_id_and_path(argument) for argument in arguments.files], context)
    write_output({RIG_FILE: rig_text(rig).encode()}, arguments.output, context.notes)
    return PASSED


def _split_id_and_path(argument: str) -> tuple[str, Path]:
    """Split ID=FILE. The id is "" if there is none, or if the whole argument names a file."""
    camera_id, _, path = argument.partition("=")
    if not path or Path(argument).exists():
        return "", Path(argument)
    return camera_id, Path(path).expanduser()
