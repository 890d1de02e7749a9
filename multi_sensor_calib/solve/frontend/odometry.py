"""A LiDAR's ego-motion, by registering two consecutive sweeps."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ...compute.registration import MIN_POINTS, register, voxel_size
from ...model.data import Frame, Scan
from ...model.stamps import seconds_between
from ..geometry import sample_returns, voxel_keys
from ..problem.trajectory import displacements, swap_halves, twist_between
from .sweep import SWEEP_S, keeps_order

MAX_GAP_S = 0.35  # registration with no guess holds over about 5 m
STILL_TWIST = (0.005, 0.08)  # rad/s and m/s: slower than both is registration noise
POINTS = 12_000
REVISIT_S = 0.01  # a rosette passes each place several times a sweep, this far apart, so motion smears its surfaces
MIN_SMEAR_VOXELS, DESKEW_ROUNDS = 0.05, 3


def moving_scans(frame: Frame, lidar_ids: Iterable[str]) -> dict[str, Scan]:
    """Return the frame's scans for the given LiDAR ids, with their velocities, skipping absent ones."""
    return {name: with_odometry(frame.scans[name], frame.neighbours, name) for name in lidar_ids if name in frame.scans}


def with_odometry(scan: Scan, neighbours: Mapping[str, Scan], lidar_id: str) -> Scan:
    """Return the scan with its velocity, if it had none and the LiDAR's neighbouring sweep shows it."""
    if scan.velocity is not None or lidar_id not in neighbours:
        return scan
    neighbour = neighbours[lidar_id]
    has_no_stamps = scan.stamp_ns is None and neighbour.stamp_ns is None
    seconds = SWEEP_S if has_no_stamps else seconds_between(scan.stamp_ns, neighbour.stamp_ns)
    twist = _estimate_twist(scan, neighbour, seconds) if 0 < abs(seconds) <= MAX_GAP_S else None
    if twist is None:
        return scan
    is_still = (np.linalg.norm(twist.reshape(2, 3), axis=1) < STILL_TWIST).all()
    return replace(scan, velocity=np.zeros(6) if is_still else swap_halves(twist))


def _estimate_twist(scan: Scan, neighbour: Scan, seconds: float) -> np.ndarray | None:
    samples = [_timed_sample(scan), _timed_sample(neighbour)]
    if min(len(points) for points, _ in samples) < MIN_POINTS:
        return None
    (points, _), (neighbours_points, _) = samples
    voxel = voxel_size(points)
    fits = [register(points, neighbours_points, voxel)]
    speed = np.linalg.norm(fits[0].pose[:3, 3]) / abs(seconds)
    if not scan.deskewed and speed * SWEEP_S > MIN_SMEAR_VOXELS * voxel and _revisits(*samples[0], voxel):
        for _ in range(DESKEW_ROUNDS):
            twist = twist_between(fits[-1].pose, seconds)
            target, source = (points + displacements(points, twist, times) for points, times in samples)
            fits.append(register(target, source, voxel))
    best = min(fits, key=lambda fit: fit.mean_error)  # the first, if the sweep was already de-skewed
    return twist_between(best.pose, seconds) if best.is_reliable else None


def _timed_sample(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """Return some returns and their times. Without point times, the file's order serves if it is the firing order."""
    index = sample_returns(scan, POINTS)
    points = scan.points[index, :3].astype(np.float64)
    if scan.point_times is not None:
        return points, scan.point_times[index]
    return points, SWEEP_S * (index / len(scan.points) - 0.5) if keeps_order(scan, index) else np.zeros(len(index))


def _revisits(points: np.ndarray, times: np.ndarray, voxel: float) -> bool:
    """Return whether two returns from one voxel usually lie well apart in time."""
    cells = voxel_keys(points, voxel)
    order = np.argsort(cells, kind="stable")
    gaps = np.abs(np.diff(times[order]))[np.diff(cells[order]) == 0]
    return bool(2 * (gaps > REVISIT_S).sum() > len(gaps))
