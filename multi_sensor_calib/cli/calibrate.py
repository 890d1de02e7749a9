"""The `calibrate` command calibrates every sensor of a recording against the root LiDAR."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..formats.dataclass_io import read_record, to_plain
from ..formats.recording import MAX_CHOSEN_FRAMES, MORE_FRAMES_FACTOR, Recording
from ..formats.results_file import intrinsics_text, read_results, results_text
from ..model.data import Frame
from ..model.errors import InputError, require, within
from ..model.keys import LIDAR
from ..model.relate import transform_between
from ..model.result import Result
from ..model.rig import METHODS, Board, Rig, Settings, Tolerance
from ..model.swaps import refuse_swapped
from .inputs import add_recording_arguments, open_input
from .status import StatusDisplay, add_verbose_argument, status_display
from .summary import format_intrinsics_results, format_results
from .terminal import FAILED, PASSED, tell

BOARD_OPTIONS = ("inner_corners", "square", "marker", "dictionary")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--json", action="store_true", help='print only {"results": […]}')
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write a self-contained HTML page")
    add_verbose_argument(parser)
    parser.add_argument("--frames", type=int, metavar="N", help="use the N best frames")
    parser.add_argument("--camera", action="append", metavar="ID", help="only this camera; may be repeated")
    parser.add_argument("--lidar", action="append", metavar="ID", help="only this LiDAR; the first named is the root")
    parser.add_argument("--hint", type=Path, metavar="RESULTS", help="earlier results, to speed the search")
    parser.add_argument("--method", choices=METHODS, help="auto uses a board if it sees one, and else the scene")
    parser.add_argument(
        "--tolerance", type=float, nargs=2, metavar=("DEGREES", "METRES"), help="the largest 95%% bounds that pass"
    )
    parser.add_argument(
        "--sync-tolerance", type=float, metavar="SECONDS", help="how far paired stamps are trusted, if that is known"
    )
    parser.add_argument(
        "--refine-intrinsics",
        action="store_true",
        help="also estimate each camera's intrinsics; from a board, this needs no LiDAR",
    )
    board = parser.add_argument_group("a board, which is otherwise inferred")
    board.add_argument("--board", dest="inner_corners", metavar="7x11", help="its inner corners")
    board.add_argument("--square", metavar="METRES", help="the side of a square")
    board.add_argument("--marker", metavar="METRES", help="the side of a ChArUco board's markers")
    board.add_argument("--dictionary", metavar="NAME", help="their ArUco dictionary, such as DICT_5X5_100")


def run(arguments: argparse.Namespace) -> int:
    if arguments.report:
        _check_report_path(arguments.report)
    with status_display(arguments.verbose) as display:
        recording = open_input(arguments)
        settings = _override_settings(recording.rig.settings, arguments)
        if settings.refine_intrinsics and recording.cameras and not recording.lidars:
            return _calibrate_cameras_alone(recording, settings, arguments)
        rig = _rig_from_options(recording, settings, arguments)
        frames, results = _calibrate(recording, rig, arguments.frames, display)
    print(results_text(results) if arguments.json else format_results(results), flush=True)
    if arguments.report:
        from ..report.page import write_report

        inputs = {"Command": arguments.command_line, "Input": str(arguments.input.resolve())}
        if recording.notes:
            inputs["Notes"] = "; ".join(recording.notes)
        write_report(arguments.report, rig, frames, results, inputs=inputs)
        tell(f"wrote {arguments.report}")
    return PASSED if all(result.passed for result in results) else FAILED


def _calibrate(
    recording: Recording, rig: Rig, frame_count: int | None, display: StatusDisplay
) -> tuple[Sequence[Frame], list[Result]]:
    """Return the frames that were used, and the results.

    Unless the user gave a count, solve again with more frames for as long as a result needs them and there are more.
    """
    from ..solve.calibrate import calibrate

    frames = recording.frames(frame_count, rig.cameras, rig.lidars)
    if frame_count is None:
        max_frames = min(MAX_CHOSEN_FRAMES, recording.frame_count(rig.cameras, rig.lidars))
    else:
        max_frames = len(frames)
    while True:
        with display.progress() as progress:
            results = calibrate(rig, frames, progress)
        results = refuse_swapped(results, recording.rig)  # with the mounts of the sensors that were left out too
        need_more = [result.child_id for result in results if result.quality.wants_more]
        if not need_more or len(frames) >= max_frames:
            return frames, results
        tell(f"{len(frames)} frames are too few for {', '.join(need_more)}: taking more")
        frames = recording.frames(min(MORE_FRAMES_FACTOR * len(frames), max_frames), rig.cameras, rig.lidars)


def _calibrate_cameras_alone(recording: Recording, settings: Settings, arguments: argparse.Namespace) -> int:
    from ..solve.calibrate_intrinsics import calibrate_intrinsics

    require(not (arguments.report or arguments.hint or arguments.lidar), "--report, --hint and --lidar need a LiDAR")
    cameras = arguments.camera or list(recording.cameras)
    frames = [frame for name in dict.fromkeys(cameras) for frame in recording.camera_frames(name, arguments.frames)]
    rig = Rig({name: recording.rig.cameras[name] for name in cameras}, {}, settings)
    results = calibrate_intrinsics(rig, frames)
    print(intrinsics_text(results) if arguments.json else format_intrinsics_results(results), flush=True)
    return PASSED if all(result.passed for result in results) else FAILED


def _rig_from_options(recording: Recording, settings: Settings, arguments: argparse.Namespace) -> Rig:
    cameras, lidars = recording.select_streams(arguments.camera, arguments.lidar)
    rig = replace(recording.rig.only(cameras, lidars), settings=settings)
    if arguments.hint:
        rig = _with_hints_from(rig, read_results(arguments.hint))
    return rig


def _override_settings(settings: Settings, arguments: argparse.Namespace) -> Settings:
    board_options = {name: getattr(arguments, name) for name in BOARD_OPTIONS if getattr(arguments, name)}
    if board_options:
        board_in_rig = to_plain(settings.board) if settings.board else {}
        settings = replace(settings, board=read_record(Board, board_in_rig | board_options, "board"))
    if arguments.tolerance:
        settings = replace(settings, tolerance=Tolerance(*arguments.tolerance))
    if arguments.sync_tolerance is not None:
        settings = replace(settings, sync_tolerance=arguments.sync_tolerance)
    if arguments.refine_intrinsics:
        settings = replace(settings, refine_intrinsics=True)
    if arguments.method:
        settings = replace(settings, method=arguments.method)
    return settings


def _with_hints_from(rig: Rig, earlier: list[Result]) -> Rig:
    hints = {}
    for child in rig.children:
        with suppress(InputError):  # no earlier result connects this sensor to the root
            hints[child] = transform_between(earlier, rig.root, child.id, LIDAR, child.type).pose
    if not hints:
        tell(f"note: the hints are not used, since none of their passed results joins {rig.root!r} to another sensor")
    return rig.with_hints(hints)


def _check_report_path(path: Path) -> None:
    """Refuse a bad path before the work starts, so that a slip such as `--report drive.mcap` loses nothing."""
    from ..report.page import check_report_path

    with within("--report"):
        check_report_path(path)
