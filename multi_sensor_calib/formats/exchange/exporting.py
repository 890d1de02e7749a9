"""Writes passed results as another tool's files."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...model.errors import require, suggestion, within
from ...model.intrinsics_result import IntrinsicsResult
from ...model.keys import LIDAR, lidar_key
from ...model.relate import transform_between
from ...model.result import Result
from ...model.rig import Rig
from ...model.tf_frames import child_frames, child_intrinsics
from .guesses import ExchangeContext
from .job import ExportedLenses, ExportedSensor, ExportJob, Files
from .source import SourceFile
from .table import EXPORTERS, LENS_EXPORTERS


def select_results(results: Sequence[Result], sensor_ids: Collection[str] | None) -> list[Result]:
    """Return the results for the given child sensors, or all of them if none is named."""
    if not sensor_ids:
        return list(results)
    known = [result.child_id for result in results]
    for name in sensor_ids:
        require(name in known, f"there is no result for {name!r}; {suggestion(name, known)}")
    return [result for result in results if result.child_id in sensor_ids]


def export(
    results: Sequence[Result],
    to: str,
    context: ExchangeContext,
    rig: Rig | None = None,
    base: Path | None = None,
    scan_origins: Mapping[str, np.ndarray] | None = None,
) -> Files:
    """Return the files of the format `to`, or none if no result passed.

    `base` is the tool's own file, of which a corrected copy is made.
    """
    require(to in EXPORTERS, f"there is no format {to!r}; {suggestion(to, EXPORTERS)}")
    exporter = EXPORTERS[to]
    require(base is None or exporter.takes_base, f"{to} takes no --base: its files hold nothing but the calibration")
    passed = []
    for result in results:
        if result.passed:
            passed.append(result)
        else:
            context.note(f"{result.child_id!r} is not exported, since its calibration failed")
    if not passed:
        return {}
    root_result = _result_of_root(passed)
    root_id = root_result.parent_id
    root_frame = root_result.parent_frame or root_id
    children = _exported_sensors(passed, root_id, root_frame, rig)
    _check_frames([root_frame, *(child.frame for child in children)])
    require(len({result.vehicle_id for result in passed}) == 1, "the results are for several vehicles")
    base_file = None
    if base:
        with within(base):
            base_file = SourceFile.read(base)
    job = ExportJob(root_id, root_frame, children, context, root_result.vehicle_id, rig, base_file, scan_origins or {})
    if not exporter.holds_intrinsics:
        job.note_new_intrinsics(to)
    return exporter.write(job)


def export_intrinsics(results: Sequence[IntrinsicsResult], to: str, context: ExchangeContext) -> Files:
    """Return the files for cameras that were calibrated on their own, or none if no result passed."""
    require(to in LENS_EXPORTERS, f"these results hold only intrinsics: export them to {' or '.join(LENS_EXPORTERS)}")
    for result in (result for result in results if not result.passed):
        context.note(f"{result.cam_id!r} is not exported, since its calibration failed")
    intrinsics = {result.cam_id: result.intrinsics for result in results if result.intrinsics}
    return LENS_EXPORTERS[to](ExportedLenses(intrinsics, context)) if intrinsics else {}


def _result_of_root(results: Sequence[Result]) -> Result:
    """Return the first result whose parent is not the child of another."""
    children = {result.pair.child for result in results}
    return next((result for result in results if result.pair.parent not in children), results[0])


def _exported_sensors(passed: Sequence[Result], root_id: str, root_frame: str, rig: Rig | None) -> list[ExportedSensor]:
    names = {result.pair.child: result.child_frame or result.child_id for result in passed}
    frames = child_frames(passed, {lidar_key(root_id): root_frame} | names, rig)
    sensors = []
    for result in passed:
        key = result.pair.child
        T_root_child = transform_between(passed, root_id, key.id, LIDAR, key.type).pose
        frame, T_sensor_frame = frames[key]
        intrinsics = child_intrinsics(result, names[key], rig)
        sensors.append(ExportedSensor(key, frame, T_root_child, intrinsics, T_sensor_frame, result.has_new_intrinsics))
    return sensors


def _check_frames(frames: list[str]) -> None:
    seen = set()
    for frame in frames:
        require(frame.isprintable(), f"the frame {frame!r} must be printable text")
        require(frame not in seen, f"two results, or a parent and its child, have the frame {frame!r}")
        seen.add(frame)
