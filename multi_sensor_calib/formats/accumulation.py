"""Accumulates the sparse scans that a non-repetitive LiDAR takes while it stands still into one dense scan.

Scans are compared as range images, whose cells are equal steps of azimuth and elevation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..model.data import Scan

SPARSE_POINTS = 60_000
HALF_WINDOW_NS = 520_000_000  # the window is symmetric, so that motion too slow to detect cancels out
MIN_SCANS = 4
CELL_RAD = np.radians(0.5)
RING_HEIGHT_RAD = np.radians(0.03)  # a spinning LiDAR repeats its elevations this well, though not its azimuths
MIN_NEW_CELL_FRACTION = 0.35  # of the next scan's cells, for the scan pattern to count as non-repetitive
PATCH_SIDE_CELLS = 8
MIN_PATCHES = 10
MAX_RANGE_DRIFT_M = 0.01  # between the early and the late scans; less does no harm
MAX_DRIFTED_PATCH_FRACTION = 0.03  # low, since the floor and side walls keep their ranges while the LiDAR moves
MAX_DYNAMIC_CELL_RATIO = 0.3  # to the static cells
DYNAMIC_RANGE_CHANGE = 0.1  # a cell whose range changes by this fraction holds a moving object
_COLUMNS = round(2 * np.pi / CELL_RAD) + 1
_ROWS = round(np.pi / CELL_RAD) + 1


class _BinnedScan(NamedTuple):
    points: np.ndarray  # (N, 4), without no-returns
    cells: np.ndarray  # (N,), each point's index in the flattened range image
    ranges: np.ndarray  # (N,), in metres


def is_sparse(scan: Scan) -> bool:
    return len(scan.points) < SPARSE_POINTS and scan.velocity is None


def is_non_repetitive(scan: Scan, following: Scan) -> bool:
    """Return whether the next scan samples other directions than this one, as a non-repetitive LiDAR's does."""
    cells = np.unique(_bin_by_direction(scan, RING_HEIGHT_RAD).cells)
    next_cells = np.unique(_bin_by_direction(following, RING_HEIGHT_RAD).cells)
    covered = np.concatenate([cells - _COLUMNS, cells, cells + _COLUMNS])  # a ring may lie between two rows
    is_new = ~np.isin(next_cells, covered)
    return bool(is_new.sum() > MIN_NEW_CELL_FRACTION * len(next_cells))


def accumulate(scan: Scan, window: Sequence[Scan]) -> Scan:
    """Return the scan with the static points of the window's scans added, or unchanged if the LiDAR moved.

    `window` holds the other scans within HALF_WINDOW_NS, in order of time.
    """
    if len(window) < MIN_SCANS:
        return scan
    binned = [_bin_by_direction(other) for other in window]
    half = len(window) // 2
    early_ranges = _mean_range_image(binned[:half])
    change = _mean_range_image(binned[half:]) - early_ranges
    is_dynamic = np.abs(change) > DYNAMIC_RANGE_CHANGE * early_ranges
    static_cells = np.flatnonzero(np.isfinite(change) & ~is_dynamic)
    if is_dynamic.sum() > MAX_DYNAMIC_CELL_RATIO * len(static_cells):
        return scan
    if not _is_stationary(static_cells, change[static_cells]):
        return scan
    static_points = [other.points[~is_dynamic[other.cells]] for other in binned]
    return Scan(np.concatenate([scan.points, *static_points]), scan.stamp_ns, velocity=np.zeros(6), deskewed=True)


def _is_stationary(cells: np.ndarray, range_changes: np.ndarray) -> bool:
    """Return whether the LiDAR stood still, judging by the mean change of range in each patch of cells.

    Noise averages out over a patch, whereas even slow motion changes the ranges of some patches as a whole.
    """
    rows, columns = np.divmod(cells, _COLUMNS)
    patches = rows // PATCH_SIDE_CELLS * _COLUMNS + columns // PATCH_SIDE_CELLS
    counts = np.bincount(patches)
    filled = counts >= PATCH_SIDE_CELLS
    counts = counts[filled]
    means = np.bincount(patches, range_changes)[filled] / counts
    mean_squares = np.bincount(patches, range_changes**2)[filled] / counts
    standard_errors = np.sqrt(np.maximum(mean_squares - means**2, 0) / counts)
    drifted = np.abs(means) > MAX_RANGE_DRIFT_M + 3 * standard_errors
    return len(drifted) >= MIN_PATCHES and bool(drifted.mean() <= MAX_DRIFTED_PATCH_FRACTION)


def _bin_by_direction(scan: Scan, row_height_rad: float = CELL_RAD) -> _BinnedScan:
    points = scan.points[scan.returned]
    x, y, z = points[:, :3].astype(np.float64).T
    horizontal = np.hypot(x, y)
    rows = (np.arctan2(z, horizontal) + np.pi / 2) // row_height_rad
    columns = (np.arctan2(y, x) + np.pi) // CELL_RAD
    return _BinnedScan(points, (rows * _COLUMNS + columns).astype(int), np.hypot(horizontal, z))


def _mean_range_image(scans: Sequence[_BinnedScan]) -> np.ndarray:
    """Return the mean range in each cell of the flattened range image, or NaN where it has no points."""
    cells = np.concatenate([scan.cells for scan in scans])
    ranges = np.concatenate([scan.ranges for scan in scans])
    with np.errstate(invalid="ignore"):
        return np.bincount(cells, ranges, _ROWS * _COLUMNS) / np.bincount(cells, minlength=_ROWS * _COLUMNS)
