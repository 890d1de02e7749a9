"""Holds what `import` and `export` share: their options, and writing files without replacing any."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from ..formats.exchange.guesses import GUESSES, ExchangeContext
from ..formats.exchange.job import Files
from ..model.errors import require
from .terminal import tell


def add_exchange_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="PATH", help="a new file, or a folder; never overwrites")
    parser.add_argument("--vehicle", metavar="ID", help="the mainVehicleId, where a SimOne file has several")
    guesses = ", ".join(GUESSES)
    parser.add_argument("--assume", action="append", default=[], metavar="NAME=VALUE", help=f"one of: {guesses}")


def exchange_context(arguments: argparse.Namespace) -> ExchangeContext:
    assumed = {}
    for assumption in arguments.assume:
        name, _, value = assumption.partition("=")
        assumed[name] = value
    return ExchangeContext(assumed, arguments.vehicle)


def write_output(files: Files, output: Path | None, notes: Iterable[str]) -> None:
    """Show the notes, and write the files to `output` or else to standard output. Several files need a folder."""
    for note in notes:
        tell(f"note: {note}")
    if output is None:
        _write_to_stdout(files)
        return
    output_is_folder = len(files) > 1 or output.is_dir()
    paths = {name: output / name if output_is_folder else output for name in files}
    for path in paths.values():
        require(not path.exists() and not path.is_symlink(), f"{path} exists, and is left as it is: name a new file")
    for name, path in paths.items():
        _write_new_file(path, files[name])
        tell(f"wrote {path}")


def _write_to_stdout(files: Files) -> None:
    require(len(files) < 2, f"this makes {len(files)} files: give a folder with --output, or choose a --sensor")
    for content in files.values():
        require(b"\0" not in content or not sys.stdout.isatty(), "this is a binary file: give --output")
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


def _write_new_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        try:
            file.write(content)
            file.flush()
        except OSError:
            path.unlink()  # half a calibration must not be left for another tool to load
            raise
