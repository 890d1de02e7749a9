"""When each point of a sweep was measured, and what the motion did to it."""

import numpy as np

from ...model.data import Scan
from ...model.pose import rigid, rotation_from_vector
from ..scanner import Scanner, locate_scanner, sample_returns
from ..scanner.rings import SHARP_RINGS, fit_rings

SWEEP_S = 0.1  # of nearly every scanner
ORDER_SAMPLES = 720
ORDER_SLACK = np.radians(25)  # the lasers of one firing point a few degrees apart
RING_POINTS = 4000
CLEARLY_SHARPER = 1.1


def point_velocities(points: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """Of a frame with this twist, (6,) or (N, 6), at each of its points (N, 3)."""
    return velocity[..., :3] + np.cross(velocity[..., 3:], points)


def displacement(points: np.ndarray, velocity: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """What to add to points measured `seconds` after an instant, to place them in the frame of that instant."""
    seconds = seconds[:, None]
    first = point_velocities(points, velocity) * seconds
    return first + np.cross(velocity[..., 3:], first) * seconds / 2


def travelled(velocity: np.ndarray, seconds: float) -> np.ndarray:
    """T_before_after of a frame that keeps this twist."""
    turn = velocity[3:] * seconds
    return rigid(rotation_from_vector(turn), rotation_from_vector(turn / 2) @ velocity[:3] * seconds)


def firing_phases(scan: Scan, scanner: Scanner, index: np.ndarray) -> np.ndarray | None:
    """For these points, -½ to ½ through the sweep, if the file holds one turn of a spinning scanner in firing order."""
    some = np.sort(sample_returns(scan, ORDER_SAMPLES))
    if len(some) < ORDER_SAMPLES:
        return None
    turning = np.unwrap(np.arctan2(*scanner.local(scan.points[some])[1::-1]))
    whole = turning[-1] - turning[0]
    turning = turning * np.sign(whole)
    if not np.pi < abs(whole) < 2.2 * np.pi or np.quantile(np.maximum.accumulate(turning) - turning, 0.98) > ORDER_SLACK:
        return None
    rough = np.interp(index, some, turning)
    exact = np.sign(whole) * np.arctan2(*scanner.local(scan.points[index])[1::-1])
    turned = rough + (exact - rough + np.pi) % (2 * np.pi) - np.pi
    return ((turned - (turning[0] + turning[-1]) / 2) / (2 * np.pi)).astype(np.float32)


def skew_times(scan: Scan) -> np.ndarray:
    """The times by which the points still have to be corrected: zeros if they are compensated, or it cannot be told.

    A raw sweep has sharp rings, which compensation smears; so where the scan does not say, the rings decide.
    """
    none = np.zeros(len(scan.points), np.float32)
    if scan.deskewed is False and scan.point_times is not None:
        return scan.point_times
    if scan.deskewed or scan.velocity is None or (scanner := locate_scanner([scan])) is None:
        return none
    times = scan.point_times
    if times is None:
        phases = firing_phases(scan, scanner, np.arange(len(scan.points)))
        times = none if phases is None else np.nan_to_num(SWEEP_S * phases)
    some = sample_returns(scan, RING_POINTS)
    points = scan.points[some, :3].astype(np.float64)
    undone = points + displacement(points, scan.velocity, -times[some])
    as_is, uncorrected = (fit_rings(cloud, scanner.position)[2] for cloud in (points, undone))
    compensated = uncorrected > max(SHARP_RINGS, CLEARLY_SHARPER * as_is)
    return none if compensated and scan.deskewed is None else times
