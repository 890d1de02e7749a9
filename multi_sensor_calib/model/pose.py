"""Rigid transforms as 4×4 arrays, in metres and radians.

`T_a_b` maps points of frame b into frame a: `p_a = T_a_b · p_b`. A *step* is six numbers, a rotation vector and then
a shift, both along b's own axes. Covariances of poses are covariances of that step.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from .errors import finite_array, require

# A body looks along +x with z up; its optical frame has x right, y down and z forward.
T_BODY_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
ROTATION_SLACK = 0.02  # people type rotation matrices to two or three decimals
MAX_TRANSLATION_M = 1e7  # map coordinates fit

Name = TypeVar("Name")


def rigid(rotation: Any = None, translation: Any = (0, 0, 0)) -> np.ndarray:
    pose = np.eye(4)
    if rotation is not None:
        pose[:3, :3] = rotation
    pose[:3, 3] = translation
    return pose


def inverse(pose: np.ndarray) -> np.ndarray:
    return rigid(pose[:3, :3].T, -pose[:3, :3].T @ pose[:3, 3])


def transform(T_a_b: np.ndarray, points_b: np.ndarray) -> np.ndarray:
    """Points (..., 3) of frame b, in frame a."""
    return points_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def cross_matrix(vector: Any) -> np.ndarray:
    x, y, z = vector
    return np.array([[0.0, -z, y], [z, 0, -x], [-y, x, 0]])


def rotation_from_vector(vector: Any) -> np.ndarray:
    angle, cross = float(np.linalg.norm(vector)), cross_matrix(vector)
    return np.eye(3) + np.sinc(angle / np.pi) * cross + 0.5 * np.sinc(angle / (2 * np.pi)) ** 2 * cross @ cross


def rotation_vector(rotation: np.ndarray) -> np.ndarray:
    xyzw = quaternion_xyzw(rotation)
    half_angle = np.arctan2(np.linalg.norm(xyzw[:3]), xyzw[3])
    return 2 * xyzw[:3] / np.sinc(half_angle / np.pi)


def quaternion_xyzw(rotation: np.ndarray) -> np.ndarray:
    """The unit quaternion, with w ≥ 0."""
    r = rotation[:3, :3]
    outer = np.empty((4, 4))  # 4·q·qᵀ, whose largest row is the best conditioned
    outer[:3, :3] = r + r.T + (1 - np.trace(r)) * np.eye(3)
    outer[3] = outer[:, 3] = r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1], 1 + np.trace(r)
    row = outer[np.argmax(np.diag(outer))]
    return row / np.copysign(np.linalg.norm(row), row[3])


def rotation_from_xyzw(xyzw: Any) -> np.ndarray:
    unit = np.asarray(xyzw, float) / np.linalg.norm(xyzw)
    cross = cross_matrix(unit[:3])
    return np.eye(3) + 2 * unit[3] * cross + 2 * cross @ cross


def rotation_from_rpy(roll: float, pitch: float, yaw: float) -> np.ndarray:
    """Rz(yaw)·Ry(pitch)·Rx(roll), as in ROS."""
    x, y, z = (rotation_from_vector(row) for row in np.diag([roll, pitch, yaw]))
    return z @ y @ x


def rpy(rotation: np.ndarray) -> tuple[float, float, float]:
    """Roll, pitch and yaw. At a pitch of ±90° the yaw is zero."""
    r = rotation[:3, :3]
    level = np.hypot(r[0, 0], r[1, 0])
    yaw = np.arctan2(r[1, 0], r[0, 0]) if level > 1e-10 else 0.0
    rest = rotation_from_vector([0, 0, -yaw]) @ r
    return float(np.arctan2(-rest[1, 2], rest[1, 1])), float(np.arctan2(-r[2, 0], level)), float(yaw)


def frame_about(axis: np.ndarray) -> np.ndarray:
    """A rotation whose z column lies along the axis."""
    z = axis / np.linalg.norm(axis)
    y = cross_matrix(z)[:, 0 if abs(z[0]) < 0.9 else 1]
    y = y / np.linalg.norm(y)
    return np.stack([cross_matrix(y) @ z, y, z], 1)


def retract(pose: np.ndarray, step: np.ndarray) -> np.ndarray:
    return pose @ rigid(rotation_from_vector(step[:3]), step[3:6])


def local_coordinates(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The step for which `retract(start, step)` is `end`."""
    change = inverse(start) @ end
    return np.concatenate([rotation_vector(change), change[:3, 3]])


def step_size(step: np.ndarray) -> tuple[float, float]:
    """In degrees and metres."""
    return float(np.degrees(np.linalg.norm(step[:3]))), float(np.linalg.norm(step[3:]))


def distance(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Degrees and metres between two poses of one sensor."""
    return step_size(local_coordinates(a, b))


def adjoint(T_a_b: np.ndarray) -> np.ndarray:
    """The 6×6 matrix that turns a small step of frame b into the same motion as a step of frame a."""
    rotation = T_a_b[:3, :3]
    return np.block([[rotation, np.zeros((3, 3))], [cross_matrix(T_a_b[:3, 3]) @ rotation, rotation]])


def checked_rotation(value: Any, field: str) -> np.ndarray:
    """A 3×3 rotation from outside: refused if it scales or mirrors, and made exact if it was only rounded."""
    matrix = finite_array(value, (3, 3), field)
    left, scales, right = np.linalg.svd(matrix)
    error = np.abs(scales - 1).max()
    require(error < ROTATION_SLACK and np.linalg.det(matrix) > 0, f"{field} is not a rotation: it scales or mirrors")
    return matrix if error < 1e-12 else left @ right


def checked_pose(value: Any, field: str) -> np.ndarray:
    """A 4×4 rigid transform from outside."""
    matrix = finite_array(value, (4, 4), field)
    require(np.allclose(matrix[3], [0, 0, 0, 1]), f"{field} must end in the row 0, 0, 0, 1; is it transposed?")
    require(np.abs(matrix[:3, 3]).max() < MAX_TRANSLATION_M, f"{field} shifts by more than {MAX_TRANSLATION_M:g} m")
    return rigid(checked_rotation(matrix[:3, :3], field), matrix[:3, 3])


def poses_from(links: Iterable[tuple[Name, Name, np.ndarray]], origin: Name) -> dict[Name, np.ndarray]:
    """T_origin_frame of every frame that links (parent, child, T_parent_child) join to `origin`, nearest first."""
    steps: dict[Name, dict[Name, np.ndarray]] = {}
    for parent, child, pose in links:
        steps.setdefault(parent, {})[child] = pose
        steps.setdefault(child, {})[parent] = inverse(pose)
    poses, queue = {origin: np.eye(4)}, [origin]
    for frame in queue:
        for other, step in steps.get(frame, {}).items():
            if other not in poses:
                poses[other] = poses[frame] @ step
                queue.append(other)
    return poses
