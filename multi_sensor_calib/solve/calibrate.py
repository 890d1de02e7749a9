"""The one public function: frames in, a result for every sensor out."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from ..compute.parallel import serial_blas
from ..model.data import MAX_FRAMES, Frame
from ..model.errors import InputError, require
from ..model.keys import Pair, SensorKey, lidar_key
from ..model.result import Result
from ..model.rig import Rig
from ..model.stamps import now_ns
from ..model.swaps import refuse_swapped
from .estimate import Estimate, Progress, silent
from .frontend.sensor_data import SensorData
from .methods.pairs import PairMeasurer
from .methods.rig import solve_rig
from .options import SolverOptions
from .verdict import judge
from .verdict.mounts import with_mount

STANDARD_PIXELS, STANDARD_BEAMS = 1_300_000, 16  # the least that the standard asks of a camera and of a LiDAR

logger = logging.getLogger(__name__)


def calibrate(
    rig: Rig, frames: Sequence[Frame], progress: Progress = silent, options: SolverOptions | None = None
) -> list[Result]:
    """Calibrate each camera, then each further LiDAR, against the rig's first LiDAR.

    A sensor that cannot be calibrated gets a failed result that says why. Input that cannot be used at all raises
    `InputError`. `progress` is called with the stage and the share that is done, and may raise to cancel.
    """
    require(len(frames) <= MAX_FRAMES, f"{len(frames)} frames are over the limit of {MAX_FRAMES}: choose fewer")
    data, options = SensorData(rig, list(frames)), options or SolverOptions()
    _check_input(data)
    with serial_blas():
        pairs = PairMeasurer(data, options, progress)
        if len(pairs.lidars) > 1:
            pairs.measure_lidars()
        if rig.cameras and pairs.lidars:
            pairs.measure_cameras()
        if data.unreadable.issuperset(rig.children):
            raise InputError(data.fault(rig.children[0]))
        estimates = solve_rig(data, pairs.estimates)
    progress("done", 1.0)
    stamp_ns = now_ns()
    results = [_result(data, child, estimate, options, stamp_ns) for child, estimate in estimates.items()]
    return refuse_swapped(results, rig)


def _check_input(data: SensorData) -> None:
    rig, root = data.rig, data.rig.root
    require(rig.children, f"the rig has only the LiDAR {root!r}: add a camera or a second LiDAR")
    data.require_resolutions()
    require(data.frames_with(lidar_key(root)), f"there are no frames with a scan of LiDAR {root!r}")
    names = " or ".join(repr(child.id) for child in rig.children)
    require(any(map(data.frames_with, rig.children)), f"there are no frames with data of {names}")


def _result(data: SensorData, child: SensorKey, estimate: Estimate, options: SolverOptions, stamp_ns: int) -> Result:
    rig, diagnostics = data.rig, replace(estimate.diagnostics, options=options.changes())
    estimate = replace(estimate, warnings=(*estimate.warnings, *_below_standard(rig, child)), diagnostics=diagnostics)
    estimate = with_mount(estimate, rig, child)
    quality = judge(estimate, rig.settings.tolerance, data.frames)
    logger.info("%s, by the %s method: %s", child, quality.method, quality.diagnostics)
    intrinsics = rig.cameras[child.id].intrinsics if child.is_camera else None
    intrinsics = estimate.refined_lens.intrinsics if estimate.refined_lens else intrinsics
    return Result(
        parent_id=rig.root,
        child_id=child.id,
        extrinsic=None if quality.reason else estimate.pose,
        quality=quality,
        stamp_ns=stamp_ns,
        type=Pair.of(rig.root, child).type,
        vehicle_id=rig.vehicle_id,
        parent_frame=rig.tf_frame(lidar_key(rig.root)),
        child_frame=rig.tf_frame(child),
        intrinsics=intrinsics if intrinsics and intrinsics.is_calibrated else None,
    )


def _below_standard(rig: Rig, child: SensorKey) -> list[str]:
    warnings = []
    if child.is_camera and (intrinsics := rig.cameras[child.id].intrinsics):
        width, height = intrinsics.resolution
        if width * height < STANDARD_PIXELS:
            warnings.append(f"{child} has {width}×{height} pixels, under the standard's 1.3 megapixels")
    for lidar_id in (rig.root, child.id) if child.is_lidar else (rig.root,):
        if (beam := rig.lidars[lidar_id].beam) and beam < STANDARD_BEAMS:
            warnings.append(f"LiDAR {lidar_id!r} has {beam} beams, under the standard's {STANDARD_BEAMS}")
    return warnings
