"""Reads and writes Kalibr's camchain.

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
from ..documents import dump_yaml
from ..frame_tree import Link
from ..values import get, get_array, to_mapping
from .guesses import ExchangeContext
from .job import ExportedLenses, Files
from .source import ImportedSensors, SourceFile

# By Kalibr's camera_model: our model, and how many of its coefficients come first in Kalibr's `intrinsics`.
_PROJECTIONS = {"omni": ("unified", 1), "ds": ("double_sphere", 2), "eucm": ("eucm", 2)}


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


def write(lenses: ExportedLenses) -> Files:
    """Return one camchain. Kalibr numbers its cameras, so each one's id is in a comment."""
    blocks, previous = [], ""
    for number, (name, intrinsics) in enumerate(lenses.intrinsics.items()):
        with within(f"camera {name!r}"):
            entry = _camera_entry(intrinsics)
        if previous in lenses.poses and name in lenses.poses:
            entry["T_cn_cnm1"] = (inverse(lenses.poses[name]) @ lenses.poses[previous]).tolist()
        if topic := lenses.topics.get(name):
            entry["rostopic"] = topic
        blocks.append(f"# {name!r}\n{dump_yaml({f'cam{number}': entry})}")
        previous = name
    return {"camchain.yaml": "".join(blocks).encode()}


def _camera_entry(intrinsics: Intrinsics) -> dict[str, Any]:
    (fx, skew, cx), (_, fy, cy), _ = intrinsics.matrix.tolist()
    projection, count = next(
        ((key, n) for key, (ours, n) in _PROJECTIONS.items() if ours == intrinsics.model), ("pinhole", 0)
    )
    leading, distortion = intrinsics.distortion[:count], intrinsics.distortion[count:]
    problem = "Kalibr has no skew, no panorama, and for a pinhole only k1, k2, p1 and p2: export to ros or opencv"
    require(not skew and not any(distortion[4:]) and intrinsics.model != "equirectangular", problem)
    distortion_model = "equidistant" if intrinsics.model == "equidistant" else "radtan"
    return {
        "camera_model": projection,
        "intrinsics": [*leading, fx, fy, cx, cy],
        "distortion_model": distortion_model if distortion else "none",
        "distortion_coeffs": list(distortion[:4]),
        "resolution": list(intrinsics.resolution),
    }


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
    choices = ["pinhole", *_PROJECTIONS]
    require(projection in choices, f"the camera_model {projection!r} is not one of {', '.join(choices)}")
    model, count = _PROJECTIONS.get(projection, ("", 0))
    with within(f"camera_model {projection!r}"):
        *leading, fx, fy, cx, cy = get_array(entry, "intrinsics", (count + 4,))
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    width, height = get_array(entry, "resolution", (2,))
    distortion_model = get(entry, "distortion_model", str)
    if distortion_model == "none":
        return Intrinsics((width, height), matrix, tuple(leading), model or "plumb_bob")
    is_known = not model or (projection, distortion_model) == ("omni", "radtan")
    require(is_known, f"the camera_model {projection!r} is not supported with the distortion {distortion_model!r}")
    distortion = get_array(entry, "distortion_coeffs", (4,))
    return Intrinsics(
        (width, height), matrix, (*leading, *distortion), model or lens_model(distortion_model, distortion)
    )
