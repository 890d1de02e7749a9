"""The `export` command writes results in another tool's format."""

import argparse
from pathlib import Path

import numpy as np

from ..formats.exchange.exporting import export, export_intrinsics, select_results
from ..formats.exchange.table import EXPORTERS
from ..formats.results_file import read_any_results
from ..formats.rig_file import read_rig
from ..formats.values import to_array
from ..model.errors import require, suggestion
from ..model.pose import rigid, rotation_from_rpy
from .exchange import add_exchange_arguments, exchange_context, write_output
from .terminal import FAILED, PASSED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a file as `calibrate --json` prints it")
    parser.add_argument("--to", required=True, type=str.lower, choices=EXPORTERS, help="the format")
    parser.add_argument("--rig", type=Path, metavar="FILE", help="a rig.yaml with the root LiDAR's mount")
    parser.add_argument("--base", type=Path, metavar="ORIGINAL", help="the tool's own file, to correct a copy of")
    parser.add_argument("--sensor", action="append", metavar="ID", help="only this sensor; may be repeated")
    parser.add_argument(
        "--scan-origin",
        nargs=2,
        action="append",
        default=[],
        metavar=("ID", '"X Y Z [ROLL PITCH YAW]"'),
        help="for Autoware: the URDF joint from that LiDAR's base link to its cloud's frame",
    )
    add_exchange_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    (results, lenses), context = read_any_results(arguments.results), exchange_context(arguments)
    if lenses:
        known = [lens.cam_id for lens in lenses]
        for name in arguments.sensor or ():
            require(name in known, f"there is no result for {name!r}; {suggestion(name, known)}")
        lenses = [lens for lens in lenses if lens.cam_id in (arguments.sensor or known)]
        write_output(export_intrinsics(lenses, arguments.to, context), arguments.output, context.notes)
        return PASSED if all(lens.passed for lens in lenses) else FAILED
    results = select_results(results, arguments.sensor)
    rig = read_rig(arguments.rig) if arguments.rig else None
    scan_origins = {lidar_id: _parse_scan_origin(text) for lidar_id, text in arguments.scan_origin}
    files = export(results, arguments.to, context, rig, arguments.base, scan_origins)
    write_output(files, arguments.output, context.notes)
    return PASSED if all(result.passed for result in results) else FAILED


def _parse_scan_origin(text: str) -> np.ndarray:
    values = to_array(text, (-1,), "--scan-origin")
    require(len(values) in (3, 6), "--scan-origin takes x y z in metres, and perhaps roll pitch yaw in radians")
    rotation = rotation_from_rpy(*values[3:]) if len(values) == 6 else np.eye(3)
    return rigid(rotation, values[:3])
