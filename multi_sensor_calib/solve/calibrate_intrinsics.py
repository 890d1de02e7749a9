"""Calibrates cameras on their own, from images of a board and with no LiDAR."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..compute.parallel import serial_blas
from ..model.bounds import length_95
from ..model.data import MAX_FRAMES, Frame
from ..model.errors import require
from ..model.intrinsics_result import IntrinsicsResult
from ..model.rig import Rig
from ..model.stamps import now_ns
from .frontend.board.detection import centre_rotation
from .frontend.camera import CameraFrontend
from .frontend.sensor_data import SensorData
from .methods.board_intrinsics import fit_intrinsics
from .problem.lens_uncertainty import lens_uncertainty
from .verdict import board as verdict

MAX_FOCAL_BOUND = 0.02  # `calibrate` takes a focal length that is further off for a contradiction


def calibrate_intrinsics(rig: Rig, frames: Sequence[Frame]) -> list[IntrinsicsResult]:
    """Estimate each camera's intrinsics from its images of a board. A camera needs only its resolution.

    A camera that cannot be calibrated gets a failed result that says why. Unusable input raises `InputError`.
    """
    require(rig.cameras, "there is no camera")
    data = SensorData(replace(rig, settings=replace(rig.settings, refine_intrinsics=True)), list(frames))
    data.require_resolutions()
    cameras = [CameraFrontend(data, name) for name in rig.cameras]
    require(max(len(one.frames) for one in cameras) <= MAX_FRAMES, f"a camera has over {MAX_FRAMES} images")
    with serial_blas():
        return [_calibrated(data, camera) for camera in cameras]


def _calibrated(data: SensorData, camera: CameraFrontend) -> IntrinsicsResult:
    failure, settings, corners = IntrinsicsResult(camera.key.id, now_ns()), data.rig.settings, camera.corners()
    if data.fault(camera.key) or not corners:
        return replace(failure, reason=data.fault(camera.key) or verdict.not_seen(settings.board))
    fitted = fit_intrinsics(corners, camera.intrinsics)
    if fitted is None or not fitted.is_plausible:
        return replace(failure, reason=verdict.no_lens(fitted and fitted.error_px))
    lens, boards = fitted.lens, list(fitted.boards.values())
    by_centre = np.vstack([centre_rotation(lens.base), np.zeros((3, 2))])
    variances = lens_uncertainty(lens.base, fitted.rays, lens.covariance, by_centre).projection
    projection_deg, uncovered = float(np.degrees(length_95(variances))), verdict.uncovered_parts(boards, lens.base)
    result = replace(
        failure,
        bounds=lens.bounds,
        projection_deg=projection_deg,
        reprojection_px=fitted.error_px,
        uncovered=uncovered,
        frames_used=tuple(data.frames[index].name for index in fitted.boards),
        warnings=tuple(verdict.coverage_warnings(uncovered)),
    )
    if projection_deg > settings.tolerance.rotation_deg:
        exceeded = f"direction is {projection_deg:.2f}°, over the {settings.tolerance.rotation_deg:g}° tolerance"
    elif lens.bounds.focal_length > MAX_FOCAL_BOUND:
        exceeded = f"focal length is {lens.bounds.focal_length:.1%}, over {MAX_FOCAL_BOUND:.0%}"
    else:
        return replace(result, intrinsics=lens.intrinsics)
    advice = "; ".join(verdict.lacking_poses(boards)) or "hold the board nearer, and tilt it further"
    return replace(result, reason=f"the 95% bound on the {exceeded}; {advice}")
