"""Converts a CameraInfo message to intrinsics."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..model.errors import InputError, finite_array, require
from ..model.lens import Intrinsics, lens_model
from ..model.overlay import overlaid
from ..model.pose import checked_pose, rigid
from ..model.rig import Camera
from .topics import is_rectified_topic


def decode_camera_info(message: Any, rectified: bool = False) -> Intrinsics:
    """Return the intrinsics of the published images: K and D if raw, P and R if rectified, after ROI and binning."""
    matrix = _read_matrix(message, "K", (3, 3))
    projection = _read_matrix(message, "P", (3, 4))
    if rectified and projection.any():
        matrix = projection[:, :3].copy()
    roi = message.roi
    binning = np.array([message.binning_x or 1, message.binning_y or 1])
    width = (roi.width or message.width) // binning[0]
    height = (roi.height or message.height) // binning[1]
    if not matrix.any():
        require(width and height, "CameraInfo's K and size are all zeros: the camera is uncalibrated")
        return Intrinsics.uncalibrated((width, height))
    matrix[:2, 2] -= np.array([roi.x_offset, roi.y_offset]) + (binning - 1) / 2  # pixel centres are whole numbers
    matrix[:2] /= binning[:, None]
    if rectified:
        rotation = _read_matrix(message, "R", (3, 3))
        rotates = rotation.any() and not np.array_equal(rotation, np.eye(3))
        intrinsics = Intrinsics((width, height), matrix, rectification=rotation if rotates else None)
    else:
        distortion = _read_matrix(message, "D", (-1,))
        model = lens_model(message.distortion_model, distortion)
        intrinsics = Intrinsics((width, height), matrix, tuple(distortion), model)
    return replace(intrinsics, frame_offset=_frame_offset(message, rectified))


def intrinsics_from_info(camera: Camera, message: Any) -> tuple[Intrinsics, str]:
    """Return the intrinsics of the images on a camera's topic, and a note that says what was assumed."""
    rectified = _is_rectified(camera)
    intrinsics = decode_camera_info(message, rectified)
    assumption = "rectified (CameraInfo's P and R)" if rectified else "raw (CameraInfo's K and D)"
    note = f"{camera.topic} is taken as {assumption}"
    if camera.rectified is None:
        opposite = "false" if rectified else "true"
        note += f", going by the topic's name; if it is not, set `rectified: {opposite}` in the rig"
    if intrinsics.has_baseline:
        note += "; the result is for this camera's own centre, and its TF frame allows for the stereo baseline in P"
    return intrinsics, note


def with_frame_offset(camera: Camera, message: Any) -> Camera:
    """Return a camera whose intrinsics the user gave, with the `frame_offset` of its CameraInfo unless they have one.

    ROS's tools project with the CameraInfo, whichever intrinsics the calibration uses. If the user gave only the
    resolution and the lens model, and the CameraInfo has intrinsics of that kind, they are taken whole.
    """
    if camera.intrinsics and not camera.intrinsics.is_calibrated:
        with suppress(InputError):
            camera = overlaid(Camera(decode_camera_info(message, _is_rectified(camera))), camera)
    if camera.intrinsics is None or camera.intrinsics.frame_offset is not None:
        return camera
    offset = _frame_offset(message, _is_rectified(camera))
    return replace(camera, intrinsics=replace(camera.intrinsics, frame_offset=offset))


def require_replaceable(camera: Camera, message: Any, intrinsics: Intrinsics) -> None:
    """Raise InputError unless intrinsics that were estimated from the camera's images can replace its CameraInfo."""
    roi = message.roi
    is_cropped = roi.x_offset or roi.y_offset or (roi.width or message.width) != message.width
    is_cropped = is_cropped or (roi.height or message.height) != message.height
    kept = "so the driver's calibration is left as it is"
    require(not _is_rectified(camera), f"{camera.topic} has rectified images, {kept}: calibrate from its raw ones")
    is_whole = not is_cropped and max(message.binning_x, message.binning_y) <= 1
    require(is_whole, f"{camera.topic} has binned or cropped images, {kept}: calibrate from whole ones")
    require(_frame_offset(message, False) is None, f"the R and P of {camera.info_topic} are a stereo pair's, {kept}")
    current = decode_camera_info(message) if message.width else intrinsics
    is_undistorted = intrinsics.model == "plumb_bob" and not current.fits_plumb_bob
    require(
        not is_undistorted, f"{camera.info_topic} is {current.model}, and these may be for undistorted images, {kept}"
    )
    size = message.width, message.height
    require(not any(size) or size == intrinsics.resolution, f"{camera.info_topic} has another resolution, {kept}")


def _is_rectified(camera: Camera) -> bool:
    return is_rectified_topic(camera.topic) if camera.rectified is None else camera.rectified


def _frame_offset(message: Any, rectified: bool) -> np.ndarray | None:
    """Return the pose of the frame that P projects from, in the axes of the published images.

    Return None if the two coincide, or if R and P are unusable, as a driver of raw images may leave them.
    """
    try:
        projection = _read_matrix(message, "P", (3, 4))
        offset = rigid(translation=np.linalg.solve(projection[:, :3], projection[:, 3]))
        rotation = _read_matrix(message, "R", (3, 3))
        # Where there is no distortion, image_geometry takes the raw image for the rectified one and ignores R.
        if not rectified and rotation.any() and _read_matrix(message, "D", (-1,)).any():
            offset = rigid(rotation.T) @ offset
        offset = checked_pose(offset, "R")
    except (InputError, np.linalg.LinAlgError):
        return None
    return None if np.allclose(offset, np.eye(4)) else offset


def _read_matrix(message: Any, letter: str, shape: tuple[int, ...]) -> np.ndarray:
    """Return a copy of K, D, R or P. ROS 1 spells these fields in capitals, and ROS 2 in lower case."""
    field = letter.lower() if hasattr(message, letter.lower()) else letter
    return finite_array(getattr(message, field), shape, letter)
