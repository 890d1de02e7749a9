"""Whether stored results still fit new data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..compute.parallel import serial_blas
from ..compute.sampling import evenly
from ..model.bounds import bounds_95
from ..model.change import DRIFT_THRESHOLD, Change, Check
from ..model.data import Frame
from ..model.keys import CAMERA_LIDAR
from ..model.pose import local_coordinates, step_size
from ..model.result import Result
from ..model.rig import Rig, Tolerance
from .estimate import Estimate

MOST_FRAMES = 5  # enough to see the threshold in ordinary streets
ALIGNED_BOUND = 2.0  # times the threshold: with wider bounds, finding no change says too little
POOR_BOUNDS = (0.6, 0.2)  # degrees and metres: scenes that give wider bounds are too poor to say either
CAMERA_AXES = ("the image's x axis (pitch)", "the image's y axis (yaw)", "the viewing axis (roll)")
LIDAR_AXES = ("its x axis", "its y axis", "its z axis")


def check(
    rig: Rig, frames: Sequence[Frame], results: Sequence[Result], threshold: Tolerance = DRIFT_THRESHOLD
) -> list[Check]:
    """One check for each result, in their order. Data too poor to tell is "unsure", never "drifted"."""
    obstacles = [_obstacle(rig, result) for result in results]
    usable = [result for result, obstacle in zip(results, obstacles, strict=True) if not obstacle]
    with serial_blas():
        estimates = dict(zip(usable, _remeasured(rig, frames, usable), strict=True))
    return [
        _compared(result, estimates.get(result) or Estimate("", objection=obstacle), threshold)
        for result, obstacle in zip(results, obstacles, strict=True)
    ]


def _obstacle(rig: Rig, result: Result) -> str:
    if not result.passed:
        return "the result is a failed calibration: calibrate again"
    for sensor in (result.pair.parent, result.pair.child):
        if sensor not in rig:
            return f"the data has no sensor {sensor.id!r}"
    if result.pair.child.is_camera:
        intrinsics = rig.cameras[result.child_id].intrinsics
        if intrinsics is None:
            return f"camera {result.child_id!r} has no intrinsics"
        if result.intrinsics is not None and not result.intrinsics.matches(intrinsics):
            return "the result was made with other intrinsics: calibrate again"
    return ""


def _remeasured(rig: Rig, frames: Sequence[Frame], results: list[Result]) -> list[Estimate]:
    from .rig.source import Source
    from .scene import calibrate_cameras

    source, estimates = Source(rig, frames), dict[Result, Estimate]()
    for lidar_id in dict.fromkeys(result.parent_id for result in results):
        mine = [result for result in results if result.parent_id == lidar_id and result.type == CAMERA_LIDAR]
        cameras = {result.child_id: replace(rig.cameras[result.child_id], hint=result.extrinsic) for result in mine}
        pairs, scanned = (
            replace(rig, cameras=cameras, lidars={lidar_id: rig.lidars[lidar_id]}),
            [f for f in source.frames if lidar_id in f.scans],
        )
        chosen = {frame for name in cameras for frame in evenly([f for f in scanned if name in f.images], MOST_FRAMES)}
        found = calibrate_cameras(pairs, lidar_id, list(cameras), [f for f in scanned if f in chosen]) if mine else {}
        estimates |= {result: found[result.child_id] for result in mine}
    for result in results:
        if result not in estimates and result.extrinsic is not None:
            from .lidar import remeasure

            estimates[result] = remeasure(rig, result.parent_id, result.child_id, source.frames, result.extrinsic)
        if fault := source.fault(result.pair.parent) or source.fault(result.pair.child):
            estimates[result] = Estimate("", objection=fault)
    return [estimates[result] for result in results]


def _compared(result: Result, estimate: Estimate, threshold: Tolerance) -> Check:
    unsure = Check(result.pair, "unsure", estimate.objection)
    if estimate.objection or estimate.pose is None or estimate.covariance is None or result.extrinsic is None:
        return unsure
    change, earlier = local_coordinates(result.extrinsic, estimate.pose), result.quality.covariance
    bounds = np.array(bounds_95(estimate.covariance + (0 if earlier is None else earlier)))
    sizes = np.array(step_size(change))
    limits = np.array([threshold.rotation_deg, threshold.translation_m])
    measured = replace(unsure, change=Change(change, *bounds.tolist()))
    amount = f"{sizes[0]:.2f}° ± {bounds[0]:.2f}° and {sizes[1]:.3f} ± {bounds[1]:.3f} m"
    turned, shifted = sizes > np.maximum(bounds, limits)
    is_sharp = (bounds <= np.maximum(POOR_BOUNDS, ALIGNED_BOUND * limits)).all()
    if is_sharp and (turned or shifted):
        axis = int(np.abs(change[:3] if turned else change[3:]).argmax())
        name = (CAMERA_AXES if result.type == CAMERA_LIDAR else LIDAR_AXES)[axis]
        how = f"turned mostly about {name}" if turned else f"shifted mostly along {name.partition(' (')[0]}"
        return replace(measured, state="drifted", message=f"moved by {amount}, {how}: calibrate again")
    if (sizes <= limits).all() and (bounds <= ALIGNED_BOUND * limits).all():
        return replace(measured, state="aligned", message=f"changed by {amount}, within the threshold")
    return replace(measured, message=f"changed by {amount}, which is too uncertain; {estimate.advice}")
