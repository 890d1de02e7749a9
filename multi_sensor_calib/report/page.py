"""Writes the report: one self-contained HTML page about a calibration."""

import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from .. import __version__
from ..compute.parallel import parallel_map
from ..formats.replacing import replace_file
from ..formats.rig_file import rig_text
from ..model.data import Frame
from ..model.errors import require
from ..model.pose import distance, quaternion_xyzw, rpy
from ..model.result import Result
from ..model.rig import Rig
from ..model.stamps import date_text
from ..model.tf_frames import child_frame_label
from . import charts, pictures
from .clouds import level_rotation, lidar_poses
from .plan import rig_plan

# The reports of every release have this in their header, which follows the style sheet.
_SIGNATURE = b'<p class="product">multi_sensor_calib '
_SIGNATURE_WITHIN_BYTES = 1 << 16
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(
    path: Path | str,
    rig: Rig,
    frames: Sequence[Frame],
    results: Sequence[Result],
    inputs: Mapping[str, str] | None = None,
) -> None:
    """Write the report of these results. It may replace an earlier report, but no other file.

    `rig` is as it was given to the calibration, so that its hints are the earlier poses. `inputs` are texts by label,
    such as the command line, which the page lists as what is needed to repeat the run.
    """
    check_report_path(Path(path))
    poses = lidar_poses(rig.root, results)
    failures_first = sorted(results, key=lambda result: result.passed)
    scan = next(frame.scans[rig.root] for frame in frames if rig.root in frame.scans)
    R_level_root = level_rotation(scan.points[scan.returned], rig.lidars[rig.root].mount)
    page = _TEMPLATES.get_template("page.html").render(
        rig=rig,
        sensors=parallel_map(lambda result: _sensor_section(rig, frames, result, poses), failures_first),
        failures=sum(not result.passed for result in results),
        plan=rig_plan(rig.root, results, R_level_root),
        curve_size=charts.CURVE_SIZE,
        date=date_text(max((result.stamp_ns for result in results), default=0)),
        frame_count=len(frames),
        inputs=inputs or {},
        rig_text=rig_text(rig),
        version=__version__,
        libraries=f"Python {platform.python_version()}, numpy {np.__version__}, OpenCV {cv2.__version__}",
    )
    replace_file(Path(path), page.encode(errors="replace"))


def check_report_path(path: Path) -> None:
    """Raise InputError unless the path is new, an empty file or an earlier report."""
    require(path.parent.is_dir(), f"there is no folder {path.parent}")
    if not path.exists():
        return
    problem = f"{path} exists and is not an earlier report, so it is left as it is"
    require(path.is_file(), problem)
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_WITHIN_BYTES)
    require(not start or _SIGNATURE in start, problem)


def _sensor_section(
    rig: Rig, frames: Sequence[Frame], result: Result, poses: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """Return the values that the template sensor.html shows for one result."""
    pose = result.extrinsic
    earlier = rig.hint(result.parent_id, result.pair.child)
    shows_mount = result.quality.mount_deviation is not None and rig.sensor(result.pair.child).hint is None
    return {
        "result": result,
        "quality": result.quality,
        "key": result.pair.child,
        "child_frame": child_frame_label(result),
        "views": pictures.frame_pictures(rig, frames, result, earlier, poses),
        "thumbnails": pictures.thumbnails(frames, result),
        "frames": [frame.name for frame in pictures.frames_with_child(frames, result)],
        "axes": charts.axis_charts(result, rig.settings.tolerance),
        "change": None if earlier is None or pose is None or shows_mount else distance(earlier, pose),
        "quaternion": None if pose is None else quaternion_xyzw(pose),
        "angles": None if pose is None else np.degrees(rpy(pose)),
    }
