"""Takes the sensors' frames and mounts from TF, in a bag or on a running system."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..model.errors import InputError
from ..model.pose import T_BODY_OPTICAL, poses_from
from ..model.rig import AnySensor, Camera, Rig
from ..model.tf_frames import optical_pose
from .frame_tree import VEHICLE_FRAME, Link, linked_frames, pose_from_quaternion, vehicle_frame
from .messages import header_frame
from .topics import words_of

MAX_OPTICAL_AXIS_UP = 0.7  # a camera whose z axis had a larger upward component would be looking at the sky


def tf_links(message: Any) -> list[Link]:
    """Return the valid transforms of a `TFMessage`."""
    links = []
    for transform in message.transforms:
        pose = transform_pose(transform)
        if pose is not None:
            links.append(Link(*transform_frames(transform), pose))
    return links


def transform_frames(message: Any) -> tuple[str, str]:
    """Return the parent frame and the child frame of a `TransformStamped`."""
    return header_frame(message), message.child_frame_id.lstrip("/")


def transform_pose(message: Any) -> np.ndarray | None:
    """Return the T_parent_child of a `TransformStamped`, or None if it is not a valid pose."""
    t = message.transform.translation
    q = message.transform.rotation
    try:
        return pose_from_quaternion((t.x, t.y, t.z), (q.x, q.y, q.z, q.w), "transform")
    except InputError:
        return None


def with_mounts(rig: Rig, links: list[Link], notes: list[str]) -> Rig:
    """Return the rig with a mount for each sensor that has none, and that the links connect to the root LiDAR.

    What is assumed is appended to `notes`.
    """
    root = next(iter(rig.lidars.values()), None)
    if root is None or root.frame not in linked_frames(links):
        return rig
    origin = vehicle_frame(links, root.frame)
    if root.mount is None:
        poses = poses_from(links, origin)
    else:  # the root's mount defines the vehicle frame
        poses = {frame: root.mount @ pose for frame, pose in poses_from(links, root.frame).items()}
    lidars = dict(rig.lidars)
    for name, lidar in rig.lidars.items():
        if lidar.mount is None and lidar.frame in poses:
            lidars[name] = replace(lidar, mount=poses[lidar.frame])
    cameras = dict(rig.cameras)
    for name, camera in rig.cameras.items():
        if camera.mount is not None or camera.frame not in poses:
            continue
        mount = poses[camera.frame]
        has_z_up = origin == VEHICLE_FRAME and mount[2, 2] > MAX_OPTICAL_AXIS_UP
        if has_z_up and "optical" not in words_of(camera.frame):
            optical_frame = f"{camera.frame}_optical"
            notes.append(f"{camera.frame} has z up, so it is no optical frame: the result is for {optical_frame}")
            cameras[name] = replace(camera, mount=optical_pose(camera, mount @ T_BODY_OPTICAL), frame=optical_frame)
        else:
            cameras[name] = replace(camera, mount=optical_pose(camera, mount))
    return replace(rig, cameras=cameras, lidars=lidars)


def with_unique_frames(rig: Rig, notes: list[str]) -> Rig:
    """Return the rig with each TF frame kept by only the first sensor that names it, and add a note for the others.

    A frame can have only one pose, but drivers' defaults give several sensors the same frame. The second camera of a
    stereo pair keeps its frame, since the baseline in its P says where that frame is.
    """
    taken: set[str] = set()

    def claim_frame(name: str, sensor: AnySensor) -> AnySensor:
        if isinstance(sensor, Camera) and sensor.intrinsics and sensor.intrinsics.has_baseline:
            return sensor
        if sensor.frame and sensor.frame in taken:
            notes.append(
                f"{sensor.topic} shares the frame {sensor.frame} with another sensor: its result is for {name}"
            )
            return replace(sensor, frame="")
        taken.add(sensor.frame)
        return sensor

    lidars = {name: claim_frame(name, lidar) for name, lidar in rig.lidars.items()}
    cameras = {name: claim_frame(name, camera) for name, camera in rig.cameras.items()}
    return replace(rig, lidars=lidars, cameras=cameras)
