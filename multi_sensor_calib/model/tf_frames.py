"""Relates the child of a result to its frame on TF.

A result holds the pose of a camera's own optical frame. ROS's tools, such as image_geometry and rviz, instead project
the points of an image's `frame_id` with CameraInfo's P alone. So that frame has the axes of the rectified image,
and for the second camera of a stereo pair, whose P holds the baseline, it lies at the first camera's centre.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .keys import SensorKey
from .lens import Intrinsics
from .pose import inverse, rigid
from .result import Result
from .rig import Camera, Rig


class TfFrame(NamedTuple):
    name: str
    T_sensor_frame: np.ndarray


def child_frames(
    results: Sequence[Result], names: Mapping[SensorKey, str], rig: Rig | None
) -> dict[SensorKey, TfFrame]:
    """Return the TF frame that each result places, by its child. `names` holds the frame that each sensor names.

    Both cameras of a stereo pair name one frame. The first places it if it has a result, and the second then gets a
    frame at its own centre, which is named by its id.
    """
    lenses = {result.pair.child: child_intrinsics(result, names[result.pair.child], rig) for result in results}
    second_cameras = {key for key, lens in lenses.items() if lens and lens.has_baseline}
    taken = {name for key, name in names.items() if key not in second_cameras}
    frames = {}
    for key, lens in lenses.items():
        T_sensor_frame = np.eye(4) if lens is None else lens.T_optical_frame
        if key in second_cameras and names[key] in taken:
            frames[key] = TfFrame(key.id, rigid(T_sensor_frame[:3, :3]))
        else:
            frames[key] = TfFrame(names[key], T_sensor_frame)
            taken.add(names[key])
    return frames


def child_intrinsics(result: Result, frame: str, rig: Rig | None) -> Intrinsics | None:
    """Return the intrinsics of the result's camera: the result's own, or else the rig's.

    If the rig describes the same images in this frame, its `frame_offset` counts, since a result may have none.
    """
    key = result.pair.child
    used = result.intrinsics
    if not key.is_camera or rig is None or key not in rig:
        return used
    current = rig.cameras[key.id].intrinsics
    if used is None or current is None:
        return used or current
    same_images = used.matches(current) or used.matches(current.as_plumb_bob())
    same_frame = rig.tf_frame(key).lstrip("/") == frame.lstrip("/")
    if same_images and same_frame and current.frame_offset is not None:
        return replace(used, frame_offset=current.frame_offset)
    return used


def optical_pose(camera: Camera, frame_pose: np.ndarray) -> np.ndarray:
    """Return the pose of the camera's optical frame, given that of its TF frame."""
    return frame_pose if camera.intrinsics is None else frame_pose @ inverse(camera.intrinsics.T_optical_frame)


def child_frame_label(result: Result) -> str:
    """Return the name of the frame whose pose the result holds, for people who may copy that pose to TF."""
    name = result.child_frame or result.child_id
    if result.intrinsics is None or np.allclose(result.intrinsics.T_optical_frame, np.eye(4)):
        return name
    return f"the camera's own; not {name}, which includes CameraInfo's R and P and which `export` gives"
