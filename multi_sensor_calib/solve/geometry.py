"""Point-cloud sampling and geometry that the front ends and searches share."""

import itertools
import math

import numpy as np

from ..model.data import Scan

MAX_COORDINATE_M = 1e4  # drivers write larger values for rays that did not return


def sample_returns(scan: Scan, count: int, max_coordinate: float = MAX_COORDINATE_M) -> np.ndarray:
    """Return the indices of at most `count` returns, drawn evenly whatever the order of the points."""
    total = len(scan.points)
    # A stride of the golden ratio falls in step with no scan pattern.
    stride = next(n for n in itertools.count(round(0.6180339887 * total)) if math.gcd(n, total) == 1)
    drawn = np.arange(min(total, 4 * count)) * stride % max(1, total)
    x, y, z, _ = np.abs(scan.points.take(drawn, 0)).T
    sizes = np.maximum(np.maximum(x, y), z)
    return drawn[(sizes > 0) & (sizes < max_coordinate)][:count]


def voxel_keys(points: np.ndarray, size: float) -> np.ndarray:
    """Return a number for each point (N, 3), which the points of one voxel share."""
    return np.floor(points / size) @ [1, 1e5, 1e10]


def voxel_means(points: np.ndarray, size: float) -> np.ndarray:
    """Return the mean of the points (N, 3) in each occupied voxel, ordered by the voxel's x."""
    if not len(points):
        return np.zeros((0, 3))
    cells = np.floor(points / size).astype(np.int64)
    x, y, z = (column - column.min() for column in cells.T)
    _, members = np.unique((x * (y.max() + 1) + y) * (z.max() + 1) + z, return_inverse=True)
    return np.stack([np.bincount(members, column) for column in points.T], 1) / np.bincount(members)[:, None]


def kabsch_rotation(targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Return the rotations (..., 3, 3) that best map the vectors `sources` (..., N, 3) onto `targets`."""
    left, _, right = np.linalg.svd(np.swapaxes(targets, -1, -2) @ sources)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def principal_axes(neighbourhoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the standard deviations (N, 3), least first, of groups of points (N, K, 3), and their axes as columns."""
    centred = neighbourhoods - neighbourhoods.mean(1, keepdims=True)
    variances, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred / neighbourhoods.shape[1])
    return np.sqrt(np.maximum(variances, 0)), axes
