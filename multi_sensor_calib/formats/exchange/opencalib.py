"""Reads OpenCalib's JSON, in which `sensor_calib` maps points of `sensor_name` into `target_sensor_name`."""

from typing import Any

from ...model.lens import Intrinsics, lens_model
from ...model.lens_keys import require_whole_lens
from ...model.pose import checked_pose, inverse
from ...model.rig import Camera, Lidar
from ..frame_tree import Link
from ..values import get, required, to_array
from .guesses import ExchangeContext
from .source import ImportedSensors, SourceFile, is_lidar_name, matrix_data


def recognises(source: SourceFile) -> bool:
    return bool(_entries(source))


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    cameras = {}
    lidars = {}
    links = []
    for entry in _entries(source):
        sensor_name = get(entry, "sensor_name", str)
        if "sensor_calib" not in entry["param"]:
            cameras[sensor_name] = Camera(_read_intrinsics(entry["param"]))
            continue
        link = _read_link(sensor_name, entry)
        links.append(link)
        for name in (link.parent, link.child):
            if is_lidar_name(name):
                lidars[name] = Lidar()
            elif _is_camera_name(name):
                cameras.setdefault(name, Camera())
    return ImportedSensors(cameras, lidars, links)


def _entries(source: SourceFile) -> list[dict[str, Any]]:
    mappings = [value for value in source.document.values() if isinstance(value, dict)]
    return [entry for entry in mappings if isinstance(entry.get("param"), dict)]


def _is_camera_name(name: str) -> bool:
    return "cam" in name.lower()


def _read_link(sensor_name: str, entry: dict[str, Any]) -> Link:
    """Return the entry's transform. The target is the parent, unless it is a camera."""
    target = get(entry, "target_sensor_name", str)
    matrix = to_array(matrix_data(entry["param"]["sensor_calib"]), (4, 4), "sensor_calib")
    T_target_sensor = checked_pose(matrix, "sensor_calib")
    if _is_camera_name(target):
        return Link(sensor_name, target, inverse(T_target_sensor))
    return Link(target, sensor_name, T_target_sensor)


def _read_intrinsics(parameters: dict[str, Any]) -> Intrinsics:
    resolution = get(parameters, "img_dist_w", int), get(parameters, "img_dist_h", int)
    matrix = to_array(matrix_data(required(parameters, "cam_K")), (3, 3), "cam_K")
    distortion = to_array(matrix_data(required(parameters, "cam_dist")), (-1,), "cam_dist")
    intrinsics = Intrinsics(resolution, matrix, tuple(distortion), lens_model("plumb_bob", distortion))
    require_whole_lens(parameters, intrinsics)
    return intrinsics
