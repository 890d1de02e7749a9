"""The `simulate` command writes a capture folder of a simulated rig, with its ground truth."""

import argparse
from dataclasses import replace
from pathlib import Path

from ..formats.capture import write_capture
from ..formats.results_file import results_text
from ..formats.rig_file import read_rig
from ..model.data import MAX_FRAMES
from ..model.errors import InputError, require
from ..simulation import Scenario, simulate
from ..simulation.scenario import DEGENERATE_SCENES, SOUND_SCENES
from .terminal import PASSED, tell

TRUTH_FILE = "truth.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--rig", type=Path, metavar="FILE", help="a rig.yaml with mounts; by default the demo's car")
    parser.add_argument("--scene", choices=SOUND_SCENES + DEGENERATE_SCENES, default="street")
    parser.add_argument("--frames", type=int, default=10, metavar="N", help="10 by default")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the same seed gives the same capture")
    parser.add_argument("--speed", type=float, default=0, metavar="M/S", help="drive at varying speeds up to this")
    parser.add_argument(
        "--knock", nargs=2, action="append", metavar=("ID", "DEGREES"), help="rotate a sensor about its own y axis"
    )
    parser.add_argument("--no-mounts", action="store_true", help="leave the nominal mounts out of its rig.yaml")


def run(arguments: argparse.Namespace) -> int:
    require(1 <= arguments.frames <= MAX_FRAMES, f"--frames must be 1 to {MAX_FRAMES}")
    true_rig = read_rig(arguments.rig) if arguments.rig else None
    speed_range = arguments.speed / 4, arguments.speed
    scenario = Scenario(arguments.scene, speed_range, neighbours=arguments.speed > 0)
    if true_rig and true_rig.settings.board:
        scenario = replace(scenario, board=true_rig.settings.board)
    simulation = simulate(true_rig, arguments.seed, arguments.frames, scenario)
    # A knock changes the data and the truth, but not the rig that the capture describes.
    rig = simulation.rig if arguments.no_mounts else simulation.model
    for sensor_id, degrees in arguments.knock or ():
        simulation = simulation.knocked(sensor_id, _parse_degrees(degrees))
    write_capture(arguments.folder, rig, simulation.frames)
    (arguments.folder / TRUTH_FILE).write_text(results_text(simulation.true_results()) + "\n", encoding="utf-8")
    tell(f"wrote {arguments.frames} frames to {arguments.folder}, and the true poses to its {TRUTH_FILE}")
    return PASSED


def _parse_degrees(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--knock takes a sensor's id and then degrees, not {text!r}") from None
