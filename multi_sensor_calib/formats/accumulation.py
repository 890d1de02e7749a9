"""One dense scan from the sparse ones that a non-repetitive LiDAR takes while it stands still."""

from collections.abc import Sequence

import numpy as np

from ..model.data import Scan

SPARSE_POINTS = 60_000
HALF_WINDOW_NS = 520_000_000  # either side of the scan, so that a creep too slow to see cancels out
MIN_SCANS = 4
CELL = np.radians(0.5)
LINE_HEIGHT = np.radians(0.03)  # a spinning LiDAR repeats its elevations this well, though not its azimuths
MIN_NEW_CELLS = 0.35  # the share of its directions that the next scan must add
PATCH_CELLS = 8  # a side
MIN_PATCHES = 10
RANGE_DRIFT_M = 0.01  # between the early and the late scans; less does no harm
MAX_SHIFTED_PATCHES = 0.03  # low, since floor and side walls look the same on the move
MAX_MOVING_CELLS = 0.3
MOVED_SHARE = 0.1  # a direction whose range changes by this share holds something that moves
_COLUMNS, _ROWS = round(2 * np.pi / CELL) + 1, round(np.pi / CELL) + 1


def is_sparse(scan: Scan) -> bool:
    return len(scan.points) < SPARSE_POINTS and scan.velocity is None


def fills_in(scan: Scan, following: Scan) -> bool:
    """Whether the next scan looks in other directions."""
    first, second = (np.unique(_polar(each, LINE_HEIGHT)[1]) for each in (scan, following))
    seen = np.isin(second, np.r_[first - _COLUMNS, first, first + _COLUMNS])  # a ring may lie between two rows
    return bool((~seen).sum() > MIN_NEW_CELLS * len(second))


def accumulate(scan: Scan, window: Sequence[Scan]) -> Scan:
    """The scan with the static points of those around it, or as it was if the LiDAR moved.

    `window` holds the other scans within HALF_WINDOW_NS, in order of time.
    """
    if len(window) < MIN_SCANS:
        return scan
    polar, half = [_polar(each) for each in window], len(window) // 2
    early, late = _mean_ranges(polar[:half]), _mean_ranges(polar[half:])
    change = late - early
    moving = np.abs(change) > MOVED_SHARE * early
    steady = np.flatnonzero(np.isfinite(change) & ~moving)
    if moving.sum() > MAX_MOVING_CELLS * len(steady) or not _is_still(steady, change[steady]):
        return scan
    points = np.concatenate([scan.points, *(points[~moving[cells]] for points, cells, _ in polar)])
    return Scan(points, scan.stamp_ns, velocity=np.zeros(6), deskewed=True)


def _is_still(cells: np.ndarray, changes: np.ndarray) -> bool:
    """Noise averages out over a patch of directions. Motion, even a creep, shifts some patches' ranges as a whole."""
    patches = cells // _COLUMNS // PATCH_CELLS * _COLUMNS + cells % _COLUMNS // PATCH_CELLS
    counts, sums, squares = (np.bincount(patches, weights) for weights in (None, changes, changes**2))
    counts, sums, squares = (values[counts >= PATCH_CELLS] for values in (counts, sums, squares))
    means = sums / counts
    errors = np.sqrt(np.maximum(squares / counts - means**2, 0) / counts)
    shifted = np.abs(means) > RANGE_DRIFT_M + 3 * errors
    return len(shifted) >= MIN_PATCHES and bool(shifted.mean() <= MAX_SHIFTED_PATCHES)


def _polar(scan: Scan, row_height: float = CELL) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The returns, the cell of each one's direction, and their ranges."""
    points = scan.points[scan.returned]
    x, y, z = points[:, :3].astype(np.float64).T
    level = np.hypot(x, y)
    row, column = (np.arctan2(z, level) + np.pi / 2) // row_height, (np.arctan2(y, x) + np.pi) // CELL
    return points, (row * _COLUMNS + column).astype(int), np.hypot(level, z)


def _mean_ranges(polar: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
    cells, ranges = (np.concatenate([each[part] for each in polar]) for part in (1, 2))
    with np.errstate(invalid="ignore"):
        return np.bincount(cells, ranges, _ROWS * _COLUMNS) / np.bincount(cells, minlength=_ROWS * _COLUMNS)
