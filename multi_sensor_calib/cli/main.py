"""Runs the `multi-sensor-calib` command.

Each subcommand is a module with `add_arguments(parser)` and `run(arguments) -> int`. Only the chosen one is imported,
so that the command starts quickly.
"""

import argparse
import atexit
import gc
import io
import os
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from .terminal import FAILED, INTERRUPTED, tell

PROGRAM = "multi-sensor-calib"
COLLECT_AFTER_OBJECTS = 50_000
# The module and the purpose of each subcommand.
SUBCOMMANDS = {
    "calibrate": ("calibrate", "Calibrate every sensor of a capture folder or bag against the root LiDAR."),
    "inspect": ("inspect", "Show a recording's sensors, rates and clock gaps, and what it lacks."),
    "check": ("check", "Say whether earlier results still fit a recording."),
    "import": ("import_", "Print a rig.yaml from other tools' sensor descriptions."),
    "export": ("export", "Write results as another tool reads them."),
    "history": ("history", "List, compare and restore stored results."),
    "simulate": ("simulate", "Write a simulated capture folder, with its truth, for a rig."),
    "up": ("up", "Run the nodes and the TCP bridge until Ctrl-C."),
    "demo": ("demo", "Calibrate a simulated vehicle through the real nodes."),
}


def main(argv: Sequence[str] | None = None) -> int:
    # These must be set before numpy and OpenCV load. The solver has its own threads, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    # Loading the libraries makes many objects and no garbage. Looking for it, then and at exit, takes a tenth of a run.
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a result must not be lost to a locale without "°"
    arguments = _parse(list(sys.argv[1:] if argv is None else argv))
    from ..model.errors import BAD_INPUT, InputError  # loads numpy, which --help does not need

    try:
        return arguments.run(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except InputError as error:
        tell(f"error: {error}")
    except OSError as error:
        tell(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    return BAD_INPUT


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        PROGRAM,
        description="LiDAR-camera calibration with no guess and no target.",
        epilog="Exit status: 0 all passed, 1 a calibration or check did not, 2 bad input or usage.",
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND [OPTIONS]", required=True)
    for name, (module_name, purpose) in SUBCOMMANDS.items():
        subparser = subparsers.add_parser(name, help=purpose, description=purpose)
        if argv[:1] == [name]:
            module = import_module(f".{module_name}", __package__)
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run, command_line=shlex.join([PROGRAM, *argv]))
    return parser.parse_args(argv or ["--help"])
