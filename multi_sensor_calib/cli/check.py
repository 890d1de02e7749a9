"""The `check` command says whether earlier results still fit a recording."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from ..formats.results_file import read_results
from ..model.change import DRIFT_THRESHOLD, Check
from ..model.rig import Tolerance
from .inputs import add_recording_arguments, open_input
from .status import add_verbose_argument, status_display
from .terminal import FAILED, PASSED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a file as `calibrate --json` prints")
    parser.add_argument("--json", action="store_true", help='print only {"checks": […]}')
    add_verbose_argument(parser)
    parser.add_argument(
        "--threshold", type=float, nargs=2, metavar=("DEGREES", "METRES"), help="the change that is drift: 0.3 0.1"
    )


def run(arguments: argparse.Namespace) -> int:
    from ..solve import drift

    threshold = Tolerance(*arguments.threshold) if arguments.threshold else DRIFT_THRESHOLD
    results = read_results(arguments.results)
    with status_display(arguments.verbose):
        recording = open_input(arguments)
        checks = drift.check(recording.rig, recording.frames(drift.CHECK_FRAMES), results, threshold)
    if arguments.json:
        print(json.dumps({"checks": [_check_json(check) for check in checks]}))
    else:
        for check in checks:
            print(f"{check.pair.child_id} on {check.pair.lidar_id}: {check.state.upper()}: {check.message}")
    return PASSED if all(check.state == "aligned" for check in checks) else FAILED


def _check_json(check: Check) -> dict[str, Any]:
    change = check.change
    return {
        "parent_id": check.pair.lidar_id,
        "child_id": check.pair.child_id,
        "type": check.pair.type,
        "state": check.state,
        "message": check.message,
        "rotation_vector_deg": np.degrees(change.step[:3]).tolist() if change else None,
        "shift_m": change.step[3:].tolist() if change else None,
        "rotation_bound_deg": change.rotation_bound_deg if change else None,
        "translation_bound_m": change.translation_bound_m if change else None,
    }
