"""Whether stored results still fit new data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..compute.parallel import serial_blas
from ..model.bounds import bounds_95
from ..model.change import DRIFT_THRESHOLD, Change, Check
from ..model.data import Frame
from ..model.keys import CAMERA_LIDAR, Pair
from ..model.pose import local_coordinates, step_size
from ..model.result import Result
from ..model.rig import Rig, Tolerance
from .estimate import Estimate, silent
from .options import SolverOptions

CHECK_FRAMES = 5  # enough to see the threshold in ordinary streets
ALIGNED_BOUND = 2.0  # times the threshold: with wider bounds, finding no change says too little
POOR_BOUNDS = (0.6, 0.2)  # degrees and metres: scenes that give wider bounds are too poor to say either
CAMERA_AXES = ("the image's x axis (pitch)", "the image's y axis (yaw)", "the viewing axis (roll)")
LIDAR_AXES = ("its x axis", "its y axis", "its z axis")


def check(
    rig: Rig, frames: Sequence[Frame], results: Sequence[Result], threshold: Tolerance = DRIFT_THRESHOLD
) -> list[Check]:
    """Return one check for each result, in their order. Data too poor to tell is "unsure", never "drifted"."""
    obstacles = [_obstacle(rig, result) for result in results]
    usable = [result for result, obstacle in zip(results, obstacles, strict=True) if not obstacle]
    with serial_blas():
        estimates = _measure_again(rig, frames, usable)
    return [
        _compared(result, Estimate("", reason=obstacle) if obstacle else estimates[result.pair], threshold)
        for result, obstacle in zip(results, obstacles, strict=True)
    ]


def _obstacle(rig: Rig, result: Result) -> str:
    """Return why the result cannot be checked against this rig, if it cannot."""
    if not result.passed:
        return "the result is a failed calibration: calibrate again"
    for sensor in (result.pair.parent, result.pair.child):
        if sensor not in rig:
            return f"the data has no sensor {sensor.id!r}"
    if result.pair.child.is_camera:
        intrinsics = rig.cameras[result.child_id].intrinsics
        if intrinsics is None or not intrinsics.is_calibrated:
            return f"camera {result.child_id!r} has no intrinsics"
        if result.intrinsics is not None and not result.intrinsics.matches(intrinsics):
            if result.has_new_intrinsics:
                return "the result has new intrinsics, which the camera does not have yet: give them with --rig"
            return "the result was made with other intrinsics: calibrate again"
    return ""


def _measure_again(rig: Rig, frames: Sequence[Frame], results: list[Result]) -> dict[Pair, Estimate]:
    """Measure each result's pair, with the result as the hint and its parent as the root."""
    from .frontend.sensor_data import SensorData
    from .methods.pairs import PairMeasurer

    estimates: dict[Pair, Estimate] = {}
    for parent_id in dict.fromkeys(result.parent_id for result in results):
        own = {result.pair.child: result.extrinsic for result in results if result.parent_id == parent_id}
        part = rig.only([one.id for one in own if one.is_camera], [parent_id, *(one.id for one in own if one.is_lidar)])
        settings = replace(part.settings, method="scene", refine_intrinsics=False)
        data = SensorData(replace(part.with_hints(own), settings=settings), frames)
        pairs = PairMeasurer(data, SolverOptions(max_scene_frames=CHECK_FRAMES), silent)
        found = {}
        for child in (child for child in own if child.is_lidar and child.id in pairs.lidars):
            from .methods.lidar import measure_clouds

            arguments = data, pairs.lidars[parent_id], pairs.lidars.pop(child.id), own[child]
            near = measure_clouds(*arguments, is_global=False)
            found[child] = measure_clouds(*arguments) if near.reason else near
        if part.cameras and pairs.lidars:
            pairs.measure_cameras()
        found |= {pair.child: estimate for pair, estimate in pairs.estimates.items()}
        found |= {child: Estimate("", reason=data.fault(child)) for child in own if data.fault(child)}
        estimates |= {Pair.of(parent_id, child): estimate.latest or estimate for child, estimate in found.items()}
    return estimates


def _compared(result: Result, estimate: Estimate, threshold: Tolerance) -> Check:
    unsure = Check(result.pair, "unsure", estimate.reason)
    if estimate.reason or estimate.pose is None or estimate.covariance is None or result.extrinsic is None:
        return unsure
    change, earlier = local_coordinates(result.extrinsic, estimate.pose), result.quality
    # An error of the principal point turns both poses alike, so the bound on projection is the one that matters.
    earlier_bounds = earlier.projection_deg or earlier.rotation_deg or 0, earlier.translation_m or 0
    bounds = np.hypot(bounds_95(estimate.covariance), earlier_bounds)
    sizes = np.array(step_size(change))
    limits = np.array([threshold.rotation_deg, threshold.translation_m])
    measured = replace(unsure, change=Change(change, *bounds.tolist()))
    amount = f"{sizes[0]:.2f}° ± {bounds[0]:.2f}° and {sizes[1]:.3f} ± {bounds[1]:.3f} m"
    is_rotated, is_translated = sizes > np.maximum(bounds, limits)
    by_timing = 0 if estimate.timing_covariance is None else estimate.timing_covariance
    scene_bounds = np.hypot(bounds_95(estimate.covariance - by_timing), earlier_bounds)
    is_precise = (scene_bounds <= np.maximum(POOR_BOUNDS, ALIGNED_BOUND * limits)).all()
    if is_precise and (is_rotated or is_translated):
        axis = int(np.abs(change[:3] if is_rotated else change[3:]).argmax())
        name = (CAMERA_AXES if result.type == CAMERA_LIDAR else LIDAR_AXES)[axis]
        how = f"turned mostly about {name}" if is_rotated else f"shifted mostly along {name.partition(' (')[0]}"
        return replace(measured, state="drifted", message=f"moved by {amount}, {how}: calibrate again")
    if (sizes <= limits).all() and (bounds <= ALIGNED_BOUND * limits).all():
        return replace(measured, state="aligned", message=f"changed by {amount}, within the threshold")
    return replace(measured, message=f"changed by {amount}, which is too uncertain; {estimate.advice}")
