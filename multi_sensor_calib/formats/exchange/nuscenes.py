"""Reads nuScenes' calibrated_sensor.json, which SimOne's converter also writes. Its quaternions are w, x, y, z."""

from typing import Any

import numpy as np

from ...model.errors import within
from ...model.lens import Intrinsics
from ...model.lens_keys import require_whole_lens
from ...model.rig import Camera, Lidar
from ..frame_tree import pose_from_quaternion
from ..values import get, get_array, to_mapping
from .guesses import ExchangeContext
from .source import ImportedSensors, SourceFile


def recognises(source: SourceFile) -> bool:
    return any("sensor_token" in row for row in _rows(source))


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    """Return the sensors in order of name. The table has a row for each sensor and drive; a sensor's first is used."""
    cameras = {}
    lidars = {}
    sensor_table = _read_sensor_table(source, context)
    for row in reversed(_rows(source)):
        token = get(row, "sensor_token", str)
        sensor = sensor_table.get(token, {})
        name = get(sensor, "channel", str, token[:8])
        with within(name):
            xyz = get_array(row, "translation", (3,))
            wxyz = get_array(row, "rotation", (4,))
            mount = pose_from_quaternion(xyz, np.roll(wxyz, -1), "rotation")
            if row.get("camera_intrinsic"):
                width, height = map(int, context.guess("nuscenes_resolution").split("x"))
                intrinsics = Intrinsics((width, height), get_array(row, "camera_intrinsic", (3, 3)))
                require_whole_lens(row, intrinsics)
                cameras[name] = Camera(intrinsics, mount=mount)
            elif sensor.get("modality", "lidar") == "lidar":
                lidars[name] = Lidar(mount=mount)
    return ImportedSensors(dict(sorted(cameras.items())), dict(sorted(lidars.items())))


def _rows(source: SourceFile) -> list[dict[str, Any]]:
    if source.first_character != b"[":
        return []
    return [to_mapping(row, "a row") for row in source.parsed]


def _read_sensor_table(source: SourceFile, context: ExchangeContext) -> dict[str, dict[str, Any]]:
    """Return, by token, the rows of the sensor.json beside the file."""
    path = source.path.with_name("sensor.json")
    if not path.is_file():
        context.note("without sensor.json beside it, sensors are named by their tokens, and radars pass for LiDARs")
        return {}
    with within(path.name):
        return {str(row.get("token")): row for row in _rows(SourceFile.read(path))}
