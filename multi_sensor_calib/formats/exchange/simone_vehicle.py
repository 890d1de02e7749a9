"""Reads SimOne's vehicle JSON, and writes a corrected copy of it."""

from typing import Any

import numpy as np

from ...model.errors import require, within
from ...model.keys import CAMERA, LIDAR, SensorKey
from ...model.lens import Intrinsics, lens_model
from ...model.lens_keys import require_whole_lens
from ...model.rig import Camera, Lidar
from ..values import convert, get, required, to_mapping
from .guesses import ExchangeContext
from .job import ExportJob, Files
from .json_layout import dump_json_like
from .simone import AXES, MAX_SENSORS, calibrated_xyz_rpy, mount_from_xyz_rpy, require_in_base
from .source import ImportedSensors, SourceFile

_KIND_BY_CATEGORY = {"camera": CAMERA, "lidar": LIDAR}
_DISTORTION_KEYS = ("K1", "K2", "P1", "P2", "K3", "K4", "K5", "K6")


def recognises(source: SourceFile) -> bool:
    return source.document.get("schema") == "vehicle"


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    cameras = {}
    lidars = {}
    for key, entry in _sensor_entries(source).items():
        with within(key.id):
            mount = mount_from_xyz_rpy(_xyz_rpy(entry), key)
            parameters = to_mapping(entry.get("params"), "params")
            if key.is_lidar:
                lidars[key.id] = Lidar(beam=get(parameters, "channel", int, 0) or None, mount=mount)
            elif "fisheye" in f"{entry.get('classId')} {parameters.get('model')}".lower():
                context.note(f"{key.id!r} is a fisheye, whose model SimOne does not document: add its intrinsics")
                cameras[key.id] = Camera(mount=mount)
            else:
                cameras[key.id] = Camera(_read_intrinsics(parameters), mount=mount)
    return ImportedSensors(cameras, lidars)


def write(job: ExportJob, base: SourceFile) -> Files:
    require(recognises(base), 'the JSON of --base must be a SimOne vehicle, with "schema": "vehicle"')
    entries = _sensor_entries(base)
    for key, entry in list(entries.items()):  # a recording may identify a sensor by its name
        entries.setdefault(SensorKey(key.type, str(entry.get("name"))), entry)
    mount_in_base = None
    if job.root.key in entries:
        mount_in_base = mount_from_xyz_rpy(_xyz_rpy(entries[job.root.key]), job.root.key)
    T_vehicle_root = job.root_mount(mount_in_base)
    for sensor in job.children:
        require_in_base(sensor.key, entries)
        entry = entries[sensor.key]
        values = calibrated_xyz_rpy(T_vehicle_root, sensor, _xyz_rpy(entry))
        entry.update(zip(AXES, values.tolist(), strict=True))
        if sensor.has_new_intrinsics:
            with within(sensor.key):
                _set_intrinsics(entry, sensor.required_intrinsics())
    return {base.path.name: dump_json_like(base.text, base.document)}


def _sensor_entries(source: SourceFile) -> dict[SensorKey, dict[str, Any]]:
    """Return the document's own entries for its cameras and LiDARs. Disabled ones count: they are still mounted."""
    sensors = required(source.document, "sensors")
    require(isinstance(sensors, list) and len(sensors) <= MAX_SENSORS, f"sensors must list at most {MAX_SENSORS}")
    entries = {}
    for entry in sensors:
        category = to_mapping(entry, "a sensor").get("category")
        kind = _KIND_BY_CATEGORY.get(str(category).lower())
        if kind is not None:
            key = SensorKey(kind, get(entry, "id", str))
            require(key not in entries, f"the {key} is given twice")
            entries[key] = entry
    return entries


def _xyz_rpy(entry: dict[str, Any]) -> list[float]:
    return [get(entry, axis, float) for axis in AXES]


def _set_intrinsics(entry: dict[str, Any], intrinsics: Intrinsics) -> None:
    is_pinhole = intrinsics.lens.is_pinhole and not any(intrinsics.distortion[len(_DISTORTION_KEYS) :])
    require(is_pinhole, f"SimOne has no place for its new intrinsics, whose model is {intrinsics.model}")
    (fx, _, cx), (_, fy, cy), _ = intrinsics.matrix.tolist()
    parameters = entry["params"] = to_mapping(entry.get("params"), "params")
    lens = parameters["distortion"] = to_mapping(parameters.get("distortion"), "distortion")
    lens.update(focalLengthX=fx, focalLengthY=fy, offsetCx=cx, offsetCy=cy)
    lens.update(zip(_DISTORTION_KEYS, (*intrinsics.distortion, 0.0, 0.0, 0.0), strict=False))
    parameters["resolutionWidth"], parameters["resolutionHeight"] = intrinsics.resolution
    parameters["horizontalFOV"] = float(np.degrees(2 * np.arctan(intrinsics.resolution[0] / 2 / fx)))


def _read_intrinsics(parameters: dict[str, Any]) -> Intrinsics:
    """Return a camera's intrinsics. Zero stands for the image's centre, or the focal length of the field of view."""
    width = get(parameters, "resolutionWidth", int)
    height = get(parameters, "resolutionHeight", int)
    lens = to_mapping(parameters.get("distortion"), "distortion")

    def value(key: str) -> float:
        return convert(lens.get(key) or 0, float, key)

    require(not value("S1") and not value("S2"), "thin-prism distortion (S1, S2) is not supported")
    fx = value("focalLengthX")
    if not fx:
        fov_deg = get(parameters, "horizontalFOV", float)
        require(1 <= fov_deg < 180, "horizontalFOV must be 1 to 180 degrees")
        fx = width / 2 / np.tan(np.radians(fov_deg) / 2)
    fy = value("focalLengthY") or fx
    cx = value("offsetCx") or width / 2
    cy = value("offsetCy") or height / 2
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    distortion = np.array([value(key) for key in _DISTORTION_KEYS])
    model = lens_model("plumb_bob", distortion)
    intrinsics = Intrinsics((width, height), matrix, tuple(distortion), model, exact_principal_point=True)
    require_whole_lens(lens, intrinsics)
    return intrinsics
