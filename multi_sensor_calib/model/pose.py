"""Rigid transforms as 4×4 arrays, in metres and radians.

`T_a_b` maps points of frame b into frame a: `p_a = T_a_b · p_b`. An increment of a pose (a `step`) is six
numbers, a rotation vector and then a translation, both along b's own axes: it is applied on the right. The covariance
of a pose is that of its increment.
"""

from collections import deque
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from .errors import finite_array, require

# A body looks along +x with z up; its optical frame has x right, y down and z forward.
T_BODY_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
ROTATION_TOLERANCE = 0.02  # people type rotation matrices to two or three decimals
MAX_TRANSLATION_M = 1e7  # large enough for map coordinates

Name = TypeVar("Name")


def rigid(rotation: Any = None, translation: Any = (0, 0, 0)) -> np.ndarray:
    """Return the 4×4 transform with this 3×3 rotation, by default none, and this translation."""
    pose = np.eye(4)
    if rotation is not None:
        pose[:3, :3] = rotation
    pose[:3, 3] = translation
    return pose


def inverse(pose: np.ndarray) -> np.ndarray:
    return rigid(pose[:3, :3].T, -pose[:3, :3].T @ pose[:3, 3])


def transform(T_a_b: np.ndarray, points_b: np.ndarray) -> np.ndarray:
    """Return points (..., 3) of frame b in frame a."""
    return points_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def cross_matrix(vector: Any) -> np.ndarray:
    """Return the skew-symmetric matrix for which `cross_matrix(a) @ b` is a × b."""
    x, y, z = vector
    return np.array([[0.0, -z, y], [z, 0, -x], [-y, x, 0]])


def rotation_from_vector(vector: Any) -> np.ndarray:
    """Return the 3×3 rotation of a rotation vector: the exponential map, by Rodrigues' formula."""
    angle = float(np.linalg.norm(vector))
    cross = cross_matrix(vector)
    return np.eye(3) + np.sinc(angle / np.pi) * cross + 0.5 * np.sinc(angle / (2 * np.pi)) ** 2 * cross @ cross


def rotation_vector(rotation: np.ndarray) -> np.ndarray:
    """Return the rotation vector of a rotation or a pose: the logarithm map."""
    xyzw = quaternion_xyzw(rotation)
    half_angle = np.arctan2(np.linalg.norm(xyzw[:3]), xyzw[3])
    return 2 * xyzw[:3] / np.sinc(half_angle / np.pi)


def quaternion_xyzw(rotation: np.ndarray) -> np.ndarray:
    """Return the unit quaternion of a rotation or a pose, with w ≥ 0."""
    r = rotation[:3, :3]
    outer = np.empty((4, 4))  # 4·q·qᵀ, whose largest row is the best conditioned
    outer[:3, :3] = r + r.T + (1 - np.trace(r)) * np.eye(3)
    outer[3] = outer[:, 3] = r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1], 1 + np.trace(r)
    row = outer[np.argmax(np.diag(outer))]
    return row / np.copysign(np.linalg.norm(row), row[3])


def rotation_from_xyzw(xyzw: Any) -> np.ndarray:
    """Return the 3×3 rotation of a quaternion, which need not be normalised."""
    unit = np.asarray(xyzw, float) / np.linalg.norm(xyzw)
    cross = cross_matrix(unit[:3])
    return np.eye(3) + 2 * unit[3] * cross + 2 * cross @ cross


def rotation_from_rpy(roll: float, pitch: float, yaw: float) -> np.ndarray:
    """Return Rz(yaw)·Ry(pitch)·Rx(roll), as in ROS."""
    x, y, z = (rotation_from_vector(row) for row in np.diag([roll, pitch, yaw]))
    return z @ y @ x


def rpy(rotation: np.ndarray) -> tuple[float, float, float]:
    """Return the roll, pitch and yaw of a rotation or a pose. At a pitch of ±90° the yaw is zero."""
    r = rotation[:3, :3]
    cos_pitch = np.hypot(r[0, 0], r[1, 0])
    yaw = np.arctan2(r[1, 0], r[0, 0]) if cos_pitch > 1e-10 else 0.0
    without_yaw = rotation_from_vector([0, 0, -yaw]) @ r
    roll = np.arctan2(-without_yaw[1, 2], without_yaw[1, 1])
    pitch = np.arctan2(-r[2, 0], cos_pitch)
    return float(roll), float(pitch), float(yaw)


def frame_about(axis: np.ndarray) -> np.ndarray:
    """Return a 3×3 rotation whose z column lies along the axis."""
    z = axis / np.linalg.norm(axis)
    other_axis = 0 if abs(z[0]) < 0.9 else 1  # x or y, whichever is not nearly parallel to z
    y = cross_matrix(z)[:, other_axis]
    y = y / np.linalg.norm(y)
    return np.stack([cross_matrix(y) @ z, y, z], 1)


def retract(pose: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Return the pose after an increment (6,) along its own axes."""
    return pose @ rigid(rotation_from_vector(step[:3]), step[3:6])


def local_coordinates(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the increment (6,) for which `retract(start, step)` is `end`."""
    change = inverse(start) @ end
    return np.concatenate([rotation_vector(change), change[:3, 3]])


def step_size(step: np.ndarray) -> tuple[float, float]:
    """Return an increment's rotation in degrees and its translation in metres."""
    return float(np.degrees(np.linalg.norm(step[:3]))), float(np.linalg.norm(step[3:]))


def distance(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Return the degrees and metres between two poses of one sensor."""
    return step_size(local_coordinates(a, b))


def adjoint(T_a_b: np.ndarray) -> np.ndarray:
    """Return the 6×6 adjoint, which maps a small increment of frame b to the same motion as one of frame a."""
    rotation = T_a_b[:3, :3]
    return np.block([[rotation, np.zeros((3, 3))], [cross_matrix(T_a_b[:3, 3]) @ rotation, rotation]])


def checked_rotation(value: Any, field: str) -> np.ndarray:
    """Return a user's 3×3 rotation, orthonormalised if it was rounded. Raise InputError if it scales or mirrors."""
    matrix = finite_array(value, (3, 3), field)
    left, scales, right = np.linalg.svd(matrix)
    error = np.abs(scales - 1).max()
    is_rotation = error < ROTATION_TOLERANCE and np.linalg.det(matrix) > 0
    require(is_rotation, f"{field} is not a rotation: it scales or mirrors")
    return matrix if error < 1e-12 else left @ right


def checked_pose(value: Any, field: str) -> np.ndarray:
    """Return a user's 4×4 transform, or raise InputError if it is not rigid."""
    matrix = finite_array(value, (4, 4), field)
    require(np.allclose(matrix[3], [0, 0, 0, 1]), f"{field} must end in the row 0, 0, 0, 1; is it transposed?")
    is_in_range = np.abs(matrix[:3, 3]).max() < MAX_TRANSLATION_M
    require(is_in_range, f"{field} translates by more than {MAX_TRANSLATION_M:g} m")
    return rigid(checked_rotation(matrix[:3, :3], field), matrix[:3, 3])


def poses_from(links: Iterable[tuple[Name, Name, np.ndarray]], origin: Name) -> dict[Name, np.ndarray]:
    """Return T_origin_frame for each frame that links (parent, child, T_parent_child) join to it, nearest first."""
    neighbours: dict[Name, dict[Name, np.ndarray]] = {}
    for parent, child, pose in links:
        neighbours.setdefault(parent, {})[child] = pose
        neighbours.setdefault(child, {})[parent] = inverse(pose)
    poses = {origin: np.eye(4)}
    queue = deque([origin])
    while queue:
        frame = queue.popleft()
        for other, T_frame_other in neighbours.get(frame, {}).items():
            if other not in poses:
                poses[other] = poses[frame] @ T_frame_other
                queue.append(other)
    return poses
