"""Describes named coordinate frames that are joined by fixed transforms, as in TF."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..model.errors import require
from ..model.pose import checked_pose, poses_from, rigid, rotation_from_xyzw

VEHICLE_FRAME = "base_link"


class Link(NamedTuple):
    parent: str
    child: str
    pose: np.ndarray  # T_parent_child


def pose_from_quaternion(xyz: Any, xyzw: Any, field: str) -> np.ndarray:
    norm = np.linalg.norm(np.clip(xyzw, -2, 2))  # clipped, so that huge values cannot overflow
    require(0.9 < norm < 1.1, f"{field} must have a unit quaternion")
    return checked_pose(rigid(rotation_from_xyzw(xyzw), xyz), field)


def linked_frames(links: Sequence[Link]) -> set[str]:
    return {frame for link in links for frame in (link.parent, link.child)}


def vehicle_frame(links: Sequence[Link], frame: str) -> str:
    """Return base_link if it is connected to the given frame, and otherwise the root of that frame's tree."""
    connected = poses_from(links, frame)
    if VEHICLE_FRAME in connected:
        return VEHICLE_FRAME
    children = {link.child for link in links}
    return next((name for name in connected if name not in children), frame)
