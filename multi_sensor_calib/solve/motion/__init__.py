"""A moving LiDAR: its velocity from two sweeps, and where its points were at one instant."""

from dataclasses import replace

import numpy as np

from ...model.data import Scan

MOST_GAP_S = 0.35  # registration with no guess holds over about 5 m
STILL_M_S, STILL_RAD_S = 0.08, 0.005  # slower than this is registration noise


def with_motion(scan: Scan, neighbour: Scan | None) -> Scan:
    """The scan with its velocity, if it had none and the neighbouring sweep shows it."""
    if scan.velocity is not None or neighbour is None or scan.stamp_ns is None or neighbour.stamp_ns is None:
        return scan
    seconds = round((neighbour.stamp_ns - scan.stamp_ns) * 1e-9, 6)
    if not 0 < abs(seconds) <= MOST_GAP_S:
        return scan
    from .odometry import velocity_between

    velocity = velocity_between(scan, neighbour, seconds)
    if velocity is not None and np.linalg.norm(velocity[:3]) < STILL_M_S and np.linalg.norm(velocity[3:]) < STILL_RAD_S:
        velocity = np.zeros(6)
    return replace(scan, velocity=velocity)


def points_at(scan: Scan, stamp_ns: int | None = None) -> np.ndarray:
    """The points (N, 4) as the cloud's frame would have seen them all at that instant; by default, at its own stamp."""
    if scan.velocity is None or not scan.velocity.any():
        return scan.points
    from .sweep import displacement, skew_times

    later = 0.0 if stamp_ns is None or scan.stamp_ns is None else (stamp_ns - scan.stamp_ns) * 1e-9
    points, returned = scan.points.copy(), scan.returned
    points[returned, :3] += displacement(points[returned, :3], scan.velocity, skew_times(scan)[returned] - later)
    return points
