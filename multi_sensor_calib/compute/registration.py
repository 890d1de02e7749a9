"""Registers two consecutive sweeps of one LiDAR by generalised ICP, with no guess."""

from typing import NamedTuple

import numpy as np

MIN_POINTS, MIN_OVERLAP = 500, 0.4
VOXELS_PER_RANGE = 25  # about 0.4 m in a street, and 0.15 m in a room
CORRESPONDENCE_VOXELS = (10, 2.5, 1)  # the first spans a sweep's travel on a motorway
MIN_CONDITION = 0.006  # on bare ground, the weakest direction has less than this share of the strongest's information


class Registration(NamedTuple):
    """`pose` is T_target_source."""

    pose: np.ndarray
    mean_error: float
    is_reliable: bool


def voxel_size(points: np.ndarray) -> float:
    """Return the size, in metres, to which a sweep (N, 3) is thinned."""
    return float(np.clip(np.median(np.linalg.norm(points, axis=1)) / VOXELS_PER_RANGE, 0.1, 0.5))


def register(target_points: np.ndarray, source_points: np.ndarray, voxel: float) -> Registration:
    """Register two sweeps (N, 3) of at least `MIN_POINTS` returns each."""
    import small_gicp

    target, tree = small_gicp.preprocess_points(target_points, voxel, num_threads=1)
    source, _ = small_gicp.preprocess_points(source_points, voxel, num_threads=1)
    pose, limits = np.eye(4), {"max_iterations": 12, "num_threads": 1}
    for distance in voxel * np.array(CORRESPONDENCE_VOXELS):
        fit = small_gicp.align(target, source, tree, pose, max_correspondence_distance=distance, **limits)
        pose = fit.T_target_source
    weakest, _, strongest = np.linalg.eigvalsh(fit.H[3:, 3:])
    is_reliable = fit.num_inliers >= MIN_OVERLAP * source.size() and weakest > MIN_CONDITION * strongest
    return Registration(pose, fit.error / fit.num_inliers if fit.num_inliers else np.inf, is_reliable)
