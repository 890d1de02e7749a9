"""Converts poses for both of SimOne's kinds of file.

SimOne gives a sensor's pose as x, y, z, roll, pitch and yaw, in the vehicle frame, of a body that looks along +x.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ...model.errors import finite_array, require, suggestion
from ...model.keys import CAMERA, LIDAR, SensorKey
from ...model.pose import T_BODY_OPTICAL, checked_pose, inverse, rigid, rotation_from_rpy, rpy
from .job import ExportedSensor

AXES = ("x", "y", "z", "roll", "pitch", "yaw")
MAX_SENSORS = 1000
_T_BODY_SENSOR = {CAMERA: T_BODY_OPTICAL, LIDAR: np.eye(4)}
XyzRpy = Sequence[float] | np.ndarray  # six values, in metres and radians


def mount_from_xyz_rpy(xyz_rpy: XyzRpy, sensor: SensorKey) -> np.ndarray:
    """Return T_vehicle_sensor, which for a camera is the pose of its optical frame."""
    values = finite_array(xyz_rpy, (6,), "the pose")
    require(np.abs(values[3:]).max() < 1e6, "an angle is over a million")
    T_vehicle_body = checked_pose(rigid(rotation_from_rpy(*values[3:]), values[:3]), "the pose")
    return T_vehicle_body @ _T_BODY_SENSOR[sensor.type]


def calibrated_xyz_rpy(T_vehicle_root: np.ndarray, sensor: ExportedSensor, previous: XyzRpy = (0,) * 6) -> np.ndarray:
    """Return the sensor's six values. Each angle stays within π of its previous value, so small changes look small."""
    T_vehicle_body = T_vehicle_root @ sensor.rectified_pose @ inverse(_T_BODY_SENSOR[sensor.key.type])
    angles = np.array(rpy(T_vehicle_body))
    angles += 2 * np.pi * np.round((np.asarray(previous[3:]) - angles) / (2 * np.pi))
    return np.concatenate([T_vehicle_body[:3, 3], angles])


def require_in_base(sensor: SensorKey, in_base: Mapping[SensorKey, object]) -> None:
    same_kind = [key.id for key in in_base if key.type == sensor.type]
    require(sensor in in_base, f"--base has no {sensor}; {suggestion(sensor.id, same_kind)}")
