"""One dense scan from the sparse ones that a non-repetitive LiDAR takes while it stands still."""

from collections.abc import Sequence

import numpy as np

from ..model.data import Scan

SPARSE_POINTS = 60_000
HALF_WINDOW_NS = 520_000_000  # either side of the scan, so that a creep too slow to see cancels out
MIN_SCANS = 4
CELL = np.radians(0.5)
MIN_NEW_CELLS = 0.25  # the share of its directions that the next scan must add; a spinning LiDAR adds none
MIN_SHARED_CELLS = 200
STILL_RATIO = 1.3  # early against late scans may differ this much more than odd against even ones
RANGE_NOISE_M = 0.005
MOVED_SHARE = 0.1  # a direction whose range changes by this share holds something that moves
_COLUMNS, _ROWS = round(2 * np.pi / CELL) + 1, round(np.pi / CELL) + 1


def is_sparse(scan: Scan) -> bool:
    return len(scan.points) < SPARSE_POINTS and scan.velocity is None


def fills_in(scan: Scan, following: Scan) -> bool:
    """Whether the next scan looks in other directions."""
    first, second = (np.unique(_polar(each)[1]) for each in (scan, following))
    return len(np.setdiff1d(second, first, assume_unique=True)) > MIN_NEW_CELLS * len(first)


def accumulate(scan: Scan, window: Sequence[Scan]) -> Scan:
    """The scan with the static points of those around it, or as it was if the LiDAR moved.

    `window` holds the other scans within HALF_WINDOW_NS, in order of time.
    """
    if len(window) < MIN_SCANS:
        return scan
    polar, half = [_polar(each) for each in window], len(window) // 2
    early, late, even, odd = (_mean_ranges(part) for part in (polar[:half], polar[half:], polar[::2], polar[1::2]))
    change, noise = np.abs(early - late), np.abs(even - odd)
    shared = np.isfinite(change + noise)
    if shared.sum() < MIN_SHARED_CELLS:
        return scan
    # Bare ground looks the same on the move, so the upper quartile is asked as well as the median.
    changed, usual = (np.quantile(values[shared], (0.5, 0.75)) for values in (change, noise))
    if (changed > STILL_RATIO * usual + RANGE_NOISE_M).any():
        return scan
    moving = change > MOVED_SHARE * early
    points = np.concatenate([scan.points, *(points[~moving[cells]] for points, cells, _ in polar)])
    return Scan(points, scan.stamp_ns, velocity=np.zeros(6), deskewed=True)


def _polar(scan: Scan) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The returns, the cell of each one's direction, and their ranges."""
    points = scan.points[scan.returned]
    x, y, z = points[:, :3].astype(np.float64).T
    level = np.hypot(x, y)
    row, column = (np.arctan2(z, level) + np.pi / 2) // CELL, (np.arctan2(y, x) + np.pi) // CELL
    return points, (row * _COLUMNS + column).astype(int), np.hypot(level, z)


def _mean_ranges(polar: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
    cells, ranges = (np.concatenate([each[part] for each in polar]) for part in (1, 2))
    with np.errstate(invalid="ignore"):
        return np.bincount(cells, ranges, _ROWS * _COLUMNS) / np.bincount(cells, minlength=_ROWS * _COLUMNS)
