"""Prepares a frame's scans for drawing: de-skewed, and merged in the root LiDAR's frame."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..model.data import Image, Scan
from ..model.pose import transform
from ..model.result import Result
from ..solve.frontend.scanner import locate_scanner
from ..solve.frontend.sweep import points_at


def lidar_poses(root: str, results: Iterable[Result]) -> dict[str, np.ndarray]:
    """Return T_root_lidar, by id, of the root and of each LiDAR that passed against it."""
    poses = {root: np.eye(4)}
    for result in results:
        if result.pair.child.is_lidar and result.parent_id == root and result.extrinsic is not None:
            poses[result.child_id] = result.extrinsic
    return poses


def exposure_ns(image: Image, result: Result) -> int | None:
    """Return the time at which the image was taken, on the LiDAR's clock."""
    if image.stamp_ns is None:
        return None
    return image.stamp_ns + round(1e9 * (result.quality.time_offset_s or 0))


def merge_scans(scans: Mapping[str, Scan], poses: Mapping[str, np.ndarray], stamp_ns: int | None) -> np.ndarray:
    """Return the points (N, 4) of the scans that have a pose, de-skewed to that time and transformed by their poses."""
    parts = [np.zeros((0, 4), np.float32)]
    for name, pose in poses.items():
        if name not in scans:
            continue
        deskewed = Scan(points_at(scans[name], stamp_ns))
        points = deskewed.points[deskewed.returned]
        points[:, :3] = transform(pose, points[:, :3])
        parts.append(points)
    return np.concatenate(parts)


def level_rotation(points: np.ndarray, mount: np.ndarray | None) -> np.ndarray:
    """Return R_level_lidar, where the level frame has z up: from the mount, or else from the points (N, 4)."""
    if mount is not None:
        return mount[:3, :3]
    scanner = locate_scanner([Scan(points)])
    x_axis, y_axis, z_axis = np.eye(3)
    up = z_axis if scanner is None else scanner.ups[0]
    ahead = x_axis if abs(up[0]) < 0.9 else y_axis
    left = np.cross(up, ahead)
    left /= np.linalg.norm(left)
    return np.array([np.cross(left, up), left, up])
