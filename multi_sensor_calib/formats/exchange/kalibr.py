"""Reads Kalibr's camchain.

`T_cam_imu` maps points of the IMU into the camera, and `T_cn_cnm1` maps those of the previous camera into it.
"""

import re
from typing import Any

import numpy as np

from ...model.errors import require, within
from ...model.lens import Intrinsics, lens_model
from ...model.lens_keys import require_whole_lens
from ...model.pose import checked_pose, inverse
from ...model.rig import Camera
from ..frame_tree import Link
from ..values import get, get_array, to_mapping
from .guesses import ExchangeContext
from .source import ImportedSensors, SourceFile


def recognises(source: SourceFile) -> bool:
    return "cam0" in source.document


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    cameras = {}
    links = []
    for name, value in source.document.items():
        if not re.fullmatch("cam[0-9]{1,3}", name):
            continue
        with within(name):
            entry = to_mapping(value, "a camera")
            intrinsics = _read_intrinsics(entry) if entry.keys() & {"intrinsics", "camera_model"} else None
            if intrinsics:
                require_whole_lens(entry, intrinsics)
            cameras[name] = Camera(intrinsics, topic=get(entry, "rostopic", str, ""))
            link = _read_link(name, entry)
        if link:
            links.append(link)
    return ImportedSensors(cameras, links=links)


def _read_link(name: str, entry: dict[str, Any]) -> Link | None:
    """Return the camera's link to the IMU, or else to the previous camera."""
    if "T_cam_imu" in entry:
        return Link("imu", name, inverse(_read_pose(entry, "T_cam_imu")))
    if "T_imu_cam" in entry:
        return Link("imu", name, _read_pose(entry, "T_imu_cam"))
    if "T_cn_cnm1" in entry:
        number = int(name.removeprefix("cam"))
        return Link(f"cam{number - 1}", name, inverse(_read_pose(entry, "T_cn_cnm1")))
    return None


def _read_pose(entry: dict[str, Any], key: str) -> np.ndarray:
    return checked_pose(get_array(entry, key, (4, 4)), key)


def _read_intrinsics(entry: dict[str, Any]) -> Intrinsics:
    projection = get(entry, "camera_model", str, "pinhole")
    require(
        projection == "pinhole",
        f"the camera_model {projection!r} is not supported, since no model here has xi, alpha or beta: "
        "use pinhole-equi for a fisheye",
    )
    fx, fy, cx, cy = get_array(entry, "intrinsics", (4,))
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    width, height = get_array(entry, "resolution", (2,))
    model = get(entry, "distortion_model", str)
    if model == "none":
        return Intrinsics((width, height), matrix)
    distortion = get_array(entry, "distortion_coeffs", (4,))
    return Intrinsics((width, height), matrix, tuple(distortion), lens_model(model, distortion))
