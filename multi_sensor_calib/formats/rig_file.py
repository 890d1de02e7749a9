"""Reads and writes `rig.yaml`, which describes a vehicle's sensors and how to calibrate them.

Its keys are the fields of the model's dataclasses, so a new field needs no change here. The fields of the settings sit
beside those of the rig, and the fields of the intrinsics beside those of their camera.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..model.errors import require, within
from ..model.lens import Intrinsics, lens_model
from ..model.pose import T_BODY_OPTICAL, rigid, rotation_from_rpy
from ..model.rig import AnySensor, Camera, Lidar, Rig, Sensor, Settings
from .dataclass_io import build_record, changed_fields, field_names
from .documents import MAX_YAML_BYTES, dump_yaml, parse_yaml, read_bytes
from .values import get, get_array, to_array, to_mapping

RIG_FILE = "rig.yaml"
VERSION = 1
_KEY_OF_FIELD = {"matrix": "intrinsic"}  # the file uses the standard's name
_LENS_KEYS = [_KEY_OF_FIELD.get(name, name) for name in field_names(Intrinsics)]
_CAMERA_KEYS = [*_LENS_KEYS, *field_names(Camera, exclude=["intrinsics"])]
_RIG_KEYS = [*field_names(Rig, exclude=["settings"]), *field_names(Settings), "version"]
_POSE_KEYS = ("mount", "hint")
_DISTORTION_COUNTS = (0, 1, 2, 4, 5, 8, 12, 14)


def read_rig(path: Path | str) -> Rig:
    with within(path):
        return parse_rig(read_bytes(Path(path), MAX_YAML_BYTES))


def parse_rig(content: bytes | str) -> Rig:
    if isinstance(content, str):
        content = content.encode()
    document = to_mapping(parse_yaml(content), "the rig", _RIG_KEYS)
    version = get(document, "version", int, VERSION)
    require(version <= VERSION, f"version {version} of the format needs a later release")
    cameras = _read_sensors(document, "cameras", _read_camera)
    lidars = _read_sensors(document, "lidars", _read_lidar)
    settings = build_record(Settings, document, method=_keyword(document, "method", Settings.method))
    return build_record(Rig, document, cameras=cameras, lidars=lidars, settings=settings)


def rig_text(rig: Rig) -> str:
    """Return the text that `parse_rig` reads back as this rig. Default values are left out."""
    document = {"version": VERSION} | changed_fields(rig, exclude=["cameras", "lidars", "settings"])
    if rig.cameras:
        document["cameras"] = {name: _camera_document(camera) for name, camera in rig.cameras.items()}
    if rig.lidars:
        document["lidars"] = {name: _sensor_document(lidar) for name, lidar in rig.lidars.items()}
    return dump_yaml(document | changed_fields(rig.settings))


def _read_sensors(document: dict[str, Any], key: str, read: Callable[[Any], AnySensor]) -> dict[str, AnySensor]:
    """Return the sensors under the key, which holds a mapping by id, or only a list of ids."""
    descriptions = document.get(key)
    if isinstance(descriptions, list) and all(isinstance(name, str) for name in descriptions):
        descriptions = dict.fromkeys(descriptions)
    sensors = {}
    for name, description in to_mapping(descriptions, key).items():
        with within(f"{key}: {name}"):
            require(name not in (*_LENS_KEYS, "beam"), "put this key under a sensor's id, and indent it further")
            sensors[name] = read(description)
    return sensors


def _read_camera(value: Any) -> Camera:
    document = to_mapping(value, "a camera", _CAMERA_KEYS)
    intrinsics = _read_intrinsics(document) if document.keys() & _LENS_KEYS else None
    return build_record(Camera, document, intrinsics=intrinsics, **_read_poses(document, T_BODY_OPTICAL))


def _read_lidar(value: Any) -> Lidar:
    document = to_mapping(value, "a LiDAR", field_names(Lidar))
    return build_record(Lidar, document, **_read_poses(document, np.eye(4)))


def _read_intrinsics(document: dict[str, Any]) -> Intrinsics:
    distortion = to_array(document.get("distortion", []), (-1,), "distortion")
    # YAML reads numbers with decimal commas as twice as many whole numbers.
    require(
        len(distortion) in _DISTORTION_COUNTS, "distortion must have 2, 4, 5, 8, 12 or 14 values, with decimal points"
    )
    all_whole = distortion.any() and (distortion == distortion.round()).all()
    require(len(distortion) < 8 or not all_whole, "distortion needs decimal points")
    model = lens_model(_keyword(document, "model", Intrinsics.model), distortion)
    if not document.keys() & {"intrinsic", "distortion"}:
        unknown = build_record(Intrinsics, document, matrix=np.zeros((3, 3)), model=model)
        return Intrinsics.uncalibrated(unknown.resolution, model) if model == "equirectangular" else unknown
    matrix = get_array(document, "intrinsic", (3, 3))
    return build_record(Intrinsics, document, matrix=matrix, distortion=tuple(distortion), model=model)


def _read_poses(document: dict[str, Any], T_body_sensor: np.ndarray) -> dict[str, np.ndarray]:
    return {key: _read_pose(document[key], key, T_body_sensor) for key in _POSE_KEYS if key in document}


def _read_pose(value: Any, key: str, T_body_sensor: np.ndarray) -> np.ndarray:
    """Return the sensor's pose, given as its own 4×4 matrix or as the `xyz` and `rpy_deg` of its body."""
    if not isinstance(value, dict):
        return to_array(value, (4, 4), key)
    with within(key):
        document = to_mapping(value, key, ("xyz", "rpy_deg"))
        translation = to_array(document.get("xyz", [0, 0, 0]), (3,), "xyz")
        rpy_deg = to_array(document.get("rpy_deg", [0, 0, 0]), (3,), "rpy_deg")
    return rigid(rotation_from_rpy(*np.radians(rpy_deg)), translation) @ T_body_sensor


def _keyword(document: dict[str, Any], key: str, default: str) -> str:
    return get(document, key, str, default).strip().lower()


def _camera_document(camera: Camera) -> dict[str, Any]:
    document = _sensor_document(camera)
    intrinsics = {name: value for name, value in document.pop("intrinsics", {}).items() if value is not False}
    if camera.intrinsics and not camera.intrinsics.is_calibrated:
        del intrinsics["matrix"], intrinsics["distortion"]
    return {_KEY_OF_FIELD.get(name, name): value for name, value in intrinsics.items()} | document


def _sensor_document(sensor: Sensor) -> dict[str, Any]:
    """Return the fields that are set. The poses take several lines each, so they come last."""
    document = changed_fields(sensor)
    poses = {key: document.pop(key) for key in _POSE_KEYS if key in document}
    return document | poses
