"""Measures the sizes in a LiDAR's scans that show their unit. Each scales with the cloud, whatever that unit is."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ...model.data import Scan
from ...model.pose import frame_about
from ..geometry import principal_axes, sample_returns, unit, voxel_keys
from .scanner.ground import AXLE_HEIGHT_M, STANDING_M, Plane, find_ground, largest_planes
from .scanner.occlusion import USUAL_HEIGHT_M

# The scans are first scaled to this median range, a street's in metres. The lengths below are at that scale.
MEDIAN_RANGE = 10.0
MAX_COORDINATE = 1e6  # a kilometre in millimetres
SAMPLE_POINTS, PLANE_POINTS, NOISE_POINTS, MIN_POINTS = 12_000, 2000, 100_000, 1000
RANGE_QUANTILES = (0.002, 0.5, 0.9, 0.9995)
PATCH_SIZE, PATCH_POINTS, MIN_PATCHES = 0.4, 8, 50
SMOOTH_SHARE = 0.1  # of the patches lie on smooth surfaces, even among bushes
SMOOTHEST_SIGMAS = 0.45  # by chance, that share of planes scatters by less than this much of the noise
MIN_PATCH_WIDTH = 0.03 * PATCH_SIZE  # a patch that is narrower across its ray is a line, and has no slope that way
GRID_CELL, GRID_CELLS = 0.8, 60  # of the map of heights
MAX_GAP_SHARE = 0.3  # of its height: a thing with more room under it does not stand on the ground
MAX_TILT = np.radians(50)
MIN_CEILING_SHARE, MAX_SHARE_ABOVE = 0.05, 0.02


class Sizes(NamedTuple):
    """Lengths in the cloud's own unit. One that the scans do not show is None."""

    nearest: float
    farthest: float
    openness: float  # the farthest range over the 90th percentile, which has no unit: walls keep it near one
    noise: float | None  # the standard deviation of the ranges, on smooth surfaces
    height: float | None  # of the origin over the ground; None if it is on the ground, as a vehicle's is
    ceiling: float | None
    tops: np.ndarray  # the heights of the things that stand on the ground
    is_level: bool  # whether that ground lies across the cloud's z axis, as it mostly does
    returns: np.ndarray  # (N, 3), a sample
    baseline: float | None = None  # from the scanner to the nearest camera, once that has been found


def measure_sizes(scans: Sequence[Scan]) -> Sizes | None:
    """Return the sizes in a few scans, or None if they have too few returns or their origin is far outside them."""
    samples = [_returns(scan, SAMPLE_POINTS) for scan in scans]
    if sum(map(len, samples)) < MIN_POINTS:
        return None
    returns = np.vstack(samples)
    nearest, median, far, farthest = np.quantile(np.linalg.norm(returns, axis=1), RANGE_QUANTILES).tolist()
    if nearest > farthest / 2:
        return None
    scale = median / MEDIAN_RANGE
    few = returns[:: max(1, len(returns) // PLANE_POINTS)] / scale
    planes = largest_planes(few)
    ground = find_ground(planes, few)
    fullest = scans[int(np.argmax([*map(len, samples)]))]
    height = -ground.offset if -ground.offset > AXLE_HEIGHT_M / 2 else None
    scanner = np.zeros(3) if height else USUAL_HEIGHT_M * ground.normal
    noise = _range_noise(_returns(fullest, NOISE_POINTS) / scale - scanner)
    ceiling = _ceiling_height(planes, ground, few)
    tops = np.concatenate([_tops(sample / scale, ground) for sample in samples])
    noise, height, ceiling = (None if size is None else size * scale for size in (noise, height, ceiling))
    is_level = bool(abs(ground.normal[2]) > np.cos(MAX_TILT))
    return Sizes(nearest, farthest, farthest / far, noise, height, ceiling, tops * scale, is_level, returns)


def _returns(scan: Scan, count: int) -> np.ndarray:
    """Return a sample (N, 3), without the returns at the largest range: some drivers put rays with no echo there."""
    points = scan.points[sample_returns(scan, count, MAX_COORDINATE), :3].astype(float)
    squared_ranges = np.einsum("ij,ij->i", points, points)
    return points[squared_ranges < 0.999 * squared_ranges.max(initial=0)]


def _range_noise(points: np.ndarray) -> float | None:
    """Return the scatter along the ray, about a line or a plane, in the smoothest of the nearer patches."""
    points = points[np.einsum("ij,ij->i", points, points) < MEDIAN_RANGE**2]
    keys = voxel_keys(points, PATCH_SIZE)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf))
    counts = np.diff(starts, append=len(points))
    is_full = counts >= PATCH_POINTS
    if is_full.sum() < MIN_PATCHES:
        return None
    members = starts[is_full, None] + np.arange(PATCH_POINTS) * counts[is_full, None] // PATCH_POINTS
    patches = points[order[members]]
    centres = patches.mean(1, keepdims=True)
    along = ((patches - centres) * unit(centres)).sum(2, keepdims=True)
    across = patches - centres - along * unit(centres)
    sigmas, axes = principal_axes(across)
    # The surface's slope explains part of the variance along the ray, in each direction in which the patch has a width.
    explained = (along * (across @ axes)).mean(1) ** 2 / np.where(sigmas > MIN_PATCH_WIDTH, sigmas**2, np.inf)
    variances = (along**2).mean((1, 2)) - explained.sum(1)
    return float(np.sqrt(max(np.quantile(variances, SMOOTH_SHARE), 0))) / SMOOTHEST_SIGMAS


def _ceiling_height(planes: list[Plane], ground: Plane, points: np.ndarray) -> float | None:
    """Return the height of a large level plane that is over the origin, and has little above it."""
    for plane in planes:
        downwards = plane.facing(np.zeros(3))
        is_overhead = downwards.normal @ ground.normal < -0.99 and downwards.offset < -STANDING_M
        is_highest = np.mean(downwards.heights(points) < -STANDING_M) < MAX_SHARE_ABOVE
        if is_overhead and is_highest and plane.share > MIN_CEILING_SHARE:
            return -downwards.offset - ground.offset
    return None


def _tops(points: np.ndarray, ground: Plane) -> np.ndarray:
    """Return the local maxima of one scan's map of heights, for the things that reach down to the ground."""
    cells = np.floor(points @ frame_about(ground.normal)[:, :2] / GRID_CELL + GRID_CELLS / 2).astype(int)
    is_inside = ((cells >= 0) & (cells < GRID_CELLS)).all(1)
    indices, heights = cells[is_inside] @ [GRID_CELLS, 1], ground.heights(points[is_inside])
    highest, lowest = np.full((GRID_CELLS, GRID_CELLS), -np.inf), np.full((GRID_CELLS, GRID_CELLS), np.inf)
    np.maximum.at(highest.ravel(), indices, heights)
    np.minimum.at(lowest.ravel(), indices, heights)
    neighbours = np.ones((3, 3))
    foot = cv2.erode(lowest, neighbours)
    is_top = (highest == cv2.dilate(highest, neighbours)) & (highest > STANDING_M)
    return highest[is_top & (np.abs(foot) < MAX_GAP_SHARE * highest)]
