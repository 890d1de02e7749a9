"""Reads and writes MetaCar's SensorInfo: alone, in a SimCarMsg, or in a saved tick.

Poses are in metres and degrees, in right-handed frames with z up.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...model.errors import InputError, require, suggestion, within
from ...model.lens import Intrinsics
from ...model.lens_keys import normalise_key, require_whole_lens
from ...model.pose import T_BODY_OPTICAL, checked_pose, inverse, rigid, rotation_from_rpy, rpy
from ...model.rig import Camera
from ..values import convert, get, get_array, required
from .guesses import ExchangeContext
from .job import ExportJob, Files
from .json_layout import dump_json_like
from .source import ImportedSensors, SourceFile, normalise_keys

EGO_CAMERAS = "egoRGBCams"
V2X_CAMERAS = "v2xCams"
MAX_CAMERAS = 1000
_POSITION_AXES = ("x", "y", "z")
_ANGLE_AXES = ("orix", "oriy", "oriz")
# The keys as the simulator sends them. Its Python library spells them differently, and both are read.
_CAMERA_KEYS = ("Id", "Position", "Angle", "Fov", "IntrinsicMatrix", "ImageW", "ImageH")
_MESSAGE_KEYS = (
    "Sensor",
    "PoseGnss",
    "DataMainVehicle",
    "Trajectory",
    "ObstacleEntryList",
    "TrafficLightStateLists",
    "SceneStatus",
)
_GNSS_KEYS = ("posX", "posY", "posZ", "velX", "velY", "velZ", "oriX", "oriY", "oriZ")
_LIBRARY_KEYS = {"orientation": "Angle", "imagewidth": "ImageW", "imageheight": "ImageH"}  # from its version 0.3


class _CameraEntry(NamedTuple):
    fields: dict[str, Any]  # part of the document, so that a change to it changes the document
    T_vehicle_parent: np.ndarray | None  # of the frame that the camera's pose is given in; None if unknown


def recognises(source: SourceFile) -> bool:
    keys = normalise_keys(source.document)
    return any(normalise_key(key) in keys for key in ("SimCarMsg", "PoseGnss", EGO_CAMERAS, V2X_CAMERAS))


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    cameras = {}
    for name, (fields, T_vehicle_parent) in _camera_entries(source.document, context).items():
        with within(name):
            T_parent_body = _pose(fields["Position"].values(), fields["Angle"].values(), context)
            mount = None if T_vehicle_parent is None else T_vehicle_parent @ T_parent_body @ T_BODY_OPTICAL
            cameras[name] = Camera(_read_intrinsics(fields, context), mount=mount)
        if mount is None:
            context.note(f"{name!r} has no mount, since no PoseGnss ties the world to the vehicle")
    return ImportedSensors(cameras)


def write(job: ExportJob) -> Files:
    T_vehicle_root = job.root_mount()
    cameras = job.cameras("MetaCar")
    if job.base:
        require(recognises(job.base), "--base must be MetaCar's SensorInfo or SimCarMsg")
        document = job.base.document
    else:
        ego_cameras = [_new_camera(camera.id, job.pinhole_intrinsics(camera, "MetaCar")) for camera in cameras]
        document = {EGO_CAMERAS: ego_cameras, V2X_CAMERAS: []}
    entries = _camera_entries(document, job.context)
    for camera in cameras:
        require(camera.id in entries, f"--base has no camera {camera.id!r}; {suggestion(camera.id, entries)}")
        fields, T_vehicle_parent = entries[camera.id]
        if T_vehicle_parent is None:
            raise InputError(f"{camera.id!r} is placed in the world, so --base needs a PoseGnss")
        T_parent_body = inverse(T_vehicle_parent) @ T_vehicle_root @ camera.rectified_pose @ inverse(T_BODY_OPTICAL)
        _set_pose(fields, T_parent_body, job.context)
        if job.base and camera.has_new_intrinsics:
            new = _new_camera(camera.id, job.pinhole_intrinsics(camera, "MetaCar"))
            fields.update({key: new[key] for key in ("Fov", "IntrinsicMatrix", "ImageW", "ImageH")})
    if job.base:
        return {job.base.path.name: dump_json_like(job.base.text, document)}
    return {"metacar.json": dump_json_like("{\n}", document)}


def _camera_entries(document: dict[str, Any], context: ExchangeContext) -> dict[str, _CameraEntry]:
    """Return the cameras by id. The document is changed in place to have the simulator's keys and types."""
    _rename_keys(document, ("SimCarMsg",))
    message = document.get("SimCarMsg", document)
    _rename_keys(message, _MESSAGE_KEYS)
    sensors = message.get("Sensor", message)
    _rename_keys(sensors, (EGO_CAMERAS, V2X_CAMERAS))
    if "PoseGnss" in message:
        T_vehicle_world = inverse(_read_vehicle_pose(message["PoseGnss"], context))
    elif sensors.get(EGO_CAMERAS):
        T_vehicle_world = None
    else:
        T_vehicle_world = np.eye(4)  # a roadside unit has no vehicle, so its mounts are in the world
    entries: dict[str, _CameraEntry] = {}
    for group, frame_guess in ((EGO_CAMERAS, "metacar_ego"), (V2X_CAMERAS, "metacar_v2x")):
        cameras = sensors.get(group) or []
        require(isinstance(cameras, list) and len(cameras) <= MAX_CAMERAS, f"{group} must list at most {MAX_CAMERAS}")
        ego_ids = set(entries)
        for fields in cameras:
            with within(group):
                _normalise_camera(fields)
            name = f"v2x_{fields['Id']}" if fields["Id"] in ego_ids else fields["Id"]
            require(name not in entries, f"{group}: the camera {name!r} is given twice")
            on_vehicle = context.guess(frame_guess) == "vehicle"
            entries[name] = _CameraEntry(fields, np.eye(4) if on_vehicle else T_vehicle_world)
    return entries


def _rename_keys(mapping: Any, keys: tuple[str, ...]) -> None:
    """Rename, in place and in order, each key that is another spelling of one of `keys`."""
    require(isinstance(mapping, dict), f"an object with {keys[0]} is missing")
    spellings = {normalise_key(key): key for key in keys}
    spellings |= {library_key: key for library_key, key in _LIBRARY_KEYS.items() if key in keys}
    renamed = {spellings.get(normalise_key(key), key): value for key, value in mapping.items()}
    mapping.clear()
    mapping.update(renamed)


def _read_vehicle_pose(gnss: Any, context: ExchangeContext) -> np.ndarray:
    """Return T_world_vehicle from a PoseGnss, whose keys and types are normalised in place."""
    with within("PoseGnss"):
        _rename_keys(gnss, _GNSS_KEYS)
        gnss.update({key: convert(value, float, key) for key, value in gnss.items() if key in _GNSS_KEYS})
        position = [required(gnss, f"pos{axis}") for axis in "XYZ"]
        angles = [required(gnss, f"ori{axis}") for axis in "XYZ"]
        return _pose(position, angles, context)


def _normalise_camera(fields: Any) -> None:
    """Give a camera's fields the simulator's keys and types, in place."""
    _rename_keys(fields, _CAMERA_KEYS)
    fields["Id"] = get(fields, "Id", str)
    fields["Fov"] = get(fields, "Fov", float)
    for key, axes in (("Position", _POSITION_AXES), ("Angle", _ANGLE_AXES)):
        vector = normalise_keys(required(fields, key))
        fields[key] = {axis: convert(required(vector, axis), float, f"{key}.{axis}") for axis in axes}
    fields["IntrinsicMatrix"] = get_array(fields, "IntrinsicMatrix", (9,)).tolist()
    fields["ImageW"] = get(fields, "ImageW", int)
    fields["ImageH"] = get(fields, "ImageH", int)


def _new_camera(camera_id: str, intrinsics: Intrinsics) -> dict[str, Any]:
    width, height = intrinsics.resolution
    return {
        "Id": camera_id,
        "Position": dict.fromkeys(_POSITION_AXES, 0.0),
        "Angle": dict.fromkeys(_ANGLE_AXES, 0.0),
        "Fov": float(np.degrees(2 * np.arctan(width / 2 / intrinsics.matrix[0, 0]))),
        "IntrinsicMatrix": intrinsics.matrix.ravel().tolist(),
        "ImageW": width,
        "ImageH": height,
    }


def _read_intrinsics(fields: dict[str, Any], context: ExchangeContext) -> Intrinsics:
    width, height = fields["ImageW"], fields["ImageH"]
    matrix = np.reshape(fields["IntrinsicMatrix"], (3, 3))
    if matrix[2, :2].any():  # it was flattened by columns
        matrix = matrix.T
    intrinsics = Intrinsics((width, height), matrix, exact_principal_point=True)
    require_whole_lens(fields, intrinsics)
    fx, fy = intrinsics.matrix[0, 0], intrinsics.matrix[1, 1]
    same_fov_on_both_axes = width != height and np.isclose(fx / fy, width / height, rtol=0.005)
    if same_fov_on_both_axes and context.guess("metacar_pixels") == "square":
        intrinsics.matrix[1, 1] = fx
    return intrinsics


def _pose(position: Iterable[float], angles_deg: Iterable[float], context: ExchangeContext) -> np.ndarray:
    rpy_deg = _rpy_from_angles(context) @ np.mod(list(angles_deg), 360)
    return checked_pose(rigid(rotation_from_rpy(*np.radians(rpy_deg)), list(position)), "Position")


def _set_pose(fields: dict[str, Any], pose: np.ndarray, context: ExchangeContext) -> None:
    """Write the pose into a camera's fields. Each angle stays within 180° of its previous value."""
    previous = np.array(list(fields["Angle"].values()))
    angles = _rpy_from_angles(context).T @ np.degrees(rpy(pose))
    angles += 360 * np.round((previous - angles) / 360)
    fields["Position"] = _by_axis(_POSITION_AXES, pose[:3, 3])
    fields["Angle"] = _by_axis(_ANGLE_AXES, angles)


def _rpy_from_angles(context: ExchangeContext) -> np.ndarray:
    """Return the signed 3×3 permutation that maps orix, oriy and oriz to roll, pitch and yaw."""
    rule = context.guess("metacar_angles")  # such as -x-y-z
    matrix = np.zeros((3, 3))
    for row, (sign, axis) in enumerate(zip(rule[::2], rule[1::2], strict=True)):
        matrix[row, "xyz".index(axis)] = 1 if sign == "+" else -1
    return matrix


def _by_axis(axes: tuple[str, ...], values: np.ndarray) -> dict[str, float]:
    return dict(zip(axes, (values + 0.0).tolist(), strict=True))  # adding zero turns -0.0 into 0.0
