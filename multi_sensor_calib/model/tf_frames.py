"""Relates the child of a result to its frame on TF.

A result holds the pose of a camera's own optical frame. ROS's tools, such as image_geometry and rviz, instead project
the points of an image's `frame_id` with CameraInfo's P alone. So that frame has the axes of the rectified image.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .keys import SensorKey
from .lens import Intrinsics
from .pose import inverse
from .result import Result
from .rig import Camera, Rig


class TfFrame(NamedTuple):
    name: str
    T_sensor_frame: np.ndarray


def child_frames(
    results: Sequence[Result], names: Mapping[SensorKey, str], rig: Rig | None
) -> dict[SensorKey, TfFrame]:
    """Return the TF frame that each result places, by its child. `names` holds the frame that each sensor names."""
    frames = {}
    for result in results:
        key = result.pair.child
        intrinsics = child_intrinsics(result, rig)
        frames[key] = TfFrame(names[key], np.eye(4) if intrinsics is None else intrinsics.T_optical_frame)
    return frames


def child_intrinsics(result: Result, rig: Rig | None) -> Intrinsics | None:
    """Return the intrinsics of the result's camera: the result's own, or else the rig's."""
    key = result.pair.child
    if result.intrinsics is None and key.is_camera and rig and key in rig:
        return rig.cameras[key.id].intrinsics
    return result.intrinsics


def optical_pose(camera: Camera, frame_pose: np.ndarray) -> np.ndarray:
    """Return the pose of the camera's optical frame, given that of its TF frame."""
    return frame_pose if camera.intrinsics is None else frame_pose @ inverse(camera.intrinsics.T_optical_frame)


def child_frame_label(result: Result) -> str:
    """Return the name of the frame whose pose the result holds, for people who may copy that pose to TF."""
    name = result.child_frame or result.child_id
    if result.intrinsics is None or np.allclose(result.intrinsics.T_optical_frame, np.eye(4)):
        return name
    return f"the camera's own; not {name}, which includes CameraInfo's R and P and which `export` gives"
