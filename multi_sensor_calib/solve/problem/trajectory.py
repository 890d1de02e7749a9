"""Motion at a constant twist. A twist is ordered like a step of a pose: angular (rad/s), then linear (m/s)."""

import numpy as np

from ...model.pose import rigid, rotation_from_vector, rotation_vector


def swap_halves(velocity: np.ndarray) -> np.ndarray:
    """Convert a `Scan.velocity`, which has its linear part first, to a twist, or a twist back."""
    return np.roll(velocity, 3)


def pose_at(twist: np.ndarray, seconds: float) -> np.ndarray:
    """Return T_start_end of a frame that moves with this twist for this long."""
    rotation = twist[:3] * seconds
    return rigid(rotation_from_vector(rotation), rotation_from_vector(rotation / 2) @ twist[3:] * seconds)


def twist_between(T_start_end: np.ndarray, seconds: float) -> np.ndarray:
    """Return the twist for which `pose_at` gives this pose."""
    rotation = rotation_vector(T_start_end)
    return np.r_[rotation, rotation_from_vector(-rotation / 2) @ T_start_end[:3, 3]] / seconds


def point_velocities(points: np.ndarray, twist: np.ndarray) -> np.ndarray:
    """Return the velocity (N, 3) of the moving frame at each point (N, 3), for one twist (6,) or one each (N, 6)."""
    return twist[..., 3:] + np.cross(twist[..., :3], points)


def displacements(points: np.ndarray, twist: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return what to add to points that were measured `seconds` (N,) after an instant, to de-skew them to it."""
    first_order = point_velocities(points, twist) * seconds[:, None]
    return first_order + np.cross(twist[..., :3], first_order) * seconds[:, None] / 2
