"""ROS sensor messages as model data. Messages are duck-typed, so those of rclpy and of bags decode alike."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from ..model.data import Image, Scan
from ..model.errors import finite_array, require
from ..model.lens import Intrinsics
from ..model.rig import Camera
from .pixels import decompressed, unpacked
from .points import columns_of, scan_from_columns
from .rig_file import lens_model

# PointField's datatype constants.
_FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8"}


def stamp_of(message: Any) -> int:
    """The header's stamp in nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def decode_image(message: Any) -> Image:
    """An `Image` or a `CompressedImage`."""
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):  # "jpeg", or as image_transport writes it, "rgb8; jpeg compressed bgr8"
        words = message.format.lower().replace(";", " ").split() or [""]
        require(not {"h264", "h265", "hevc"} & set(words), f"{message.format} is video: record JPEG, PNG or raw images")
        pixels = decompressed(data, words[0] if words[0].startswith("bayer") else words[-1])
    else:
        pixels = unpacked(data, message.encoding, (message.width, message.height), message.step, message.is_bigendian)
    return Image(pixels, stamp_of(message) or None)


def decode_cloud(message: Any) -> Scan:
    """A `PointCloud2`."""
    order = ">" if message.is_bigendian else "<"
    layout = [
        (f.name, order + _FIELD_TYPES[f.datatype], f.offset) for f in message.fields if f.datatype in _FIELD_TYPES
    ]
    data, shape = np.frombuffer(message.data, np.uint8), (message.height, message.width)
    packed_row = message.width * message.point_step
    padded = message.row_step > packed_row and message.row_step * (message.height - 1) + packed_row <= len(data)
    steps = (message.row_step if padded else packed_row, message.point_step)  # drivers often leave row_step wrong
    return scan_from_columns(columns_of(data, layout, shape, steps), stamp_of(message) or None)


def decode_camera_info(message: Any, rectified: bool = False) -> Intrinsics:
    """The intrinsics of the images as published: K and D if raw, P and R if rectified, after ROI and binning."""
    raw, projection = finite_array(_matrix(message, "k"), (3, 3), "K"), finite_array(_matrix(message, "p"), (3, 4), "P")
    matrix = projection[:, :3].copy() if rectified and projection.any() else raw
    require(matrix.any(), "CameraInfo's K is all zeros: the camera is uncalibrated")
    roi, binning = message.roi, np.array([message.binning_x or 1, message.binning_y or 1])
    window = (roi.width or message.width, roi.height or message.height)
    matrix[:2, 2] -= np.array([roi.x_offset, roi.y_offset]) + (binning - 1) / 2  # pixel centres are whole numbers
    matrix[:2] /= binning[:, None]
    resolution = window[0] // binning[0], window[1] // binning[1]
    if rectified:
        turn = finite_array(_matrix(message, "r"), (3, 3), "R")
        return Intrinsics(resolution, matrix, rectification=turn if turn.any() and (turn != np.eye(3)).any() else None)
    distortion = finite_array(_matrix(message, "d"), (-1,), "D")
    return Intrinsics(resolution, matrix, tuple(distortion), lens_model(message.distortion_model, distortion))


def intrinsics_from_info(camera: Camera, message: Any) -> tuple[Intrinsics, str]:
    """The intrinsics for a camera's topic, and a sentence on what was assumed."""
    rectified = camera.rectified
    if rectified is None:
        rectified = bool(re.search(r"(?<![a-z])(rect|rectified|undistort|undistorted)(?![a-z])", camera.topic.lower()))
    said = "rectified (CameraInfo's P and R)" if rectified else "raw (CameraInfo's K and D)"
    if camera.rectified is None:
        said += f", going by the topic's name; if it is not, set `rectified: {str(not rectified).lower()}` in the rig"
    return decode_camera_info(message, rectified), f"{camera.topic} is taken as {said}"


def info_topic_for(image_topic: str, info_topics: Collection[str]) -> str:
    """The CameraInfo topic in the image's own namespace or the nearest above it; empty if there is none."""
    parts = image_topic.split("/")
    for depth in range(len(parts), 0, -1):
        beside = [topic for topic in info_topics if topic.split("/")[:-1] == parts[:depth]]
        if len(beside) > 1:  # /left_image with /left_info
            shared = {topic: _shared_start(topic, image_topic) for topic in beside}
            beside = [topic for topic in beside if shared[topic] == max(shared.values())]
        if beside:
            return beside[0] if len(beside) == 1 else ""
    return ""


def _shared_start(a: str, b: str) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _matrix(message: Any, name: str) -> Any:
    """ROS 1 spells these in capitals."""
    return getattr(message, name) if hasattr(message, name) else getattr(message, name.upper())
