"""A scan as LiDAR-to-LiDAR calibration needs it: de-skewed, thinned, and with surfels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ...model.data import Scan
from ..geometry import principal_axes, sample_returns, unit, voxel_means
from ..problem.trajectory import swap_halves
from .scanner import ScannerGeometry
from .scanner.ground import Plane, largest_planes
from .sweep import points_at

MIN_POINTS, MAX_POINTS = 300, 250_000
STREET_RANGE_M = 10.0  # lengths are for a scene of this typical range, and shrink with it indoors
MIN_RANGE_M, MAX_RANGE_M = 1.5, 90.0  # nearer returns are of the rig itself
FINE_VOXEL_M, COARSE_VOXEL_M, NEIGHBOURS = 0.1, 0.4, 14
STANDING_SURFELS, GROUND_SURFELS, GROUND_THICKNESS_M = 4000, 1200, 0.25  # the ground holds three axes with few
LINE_RATIO = 0.2  # a neighbourhood that is narrower than this, for its length, is a pole or one scan line
MIN_INCIDENCE = 0.04  # a cosine: a scan line that bends lies in a plane with its rays, which is no surface


@dataclass(frozen=True, eq=False)
class Surfels:
    """Small oriented patches of surface, evenly spread, in random order."""

    points: np.ndarray
    normals: np.ndarray
    roughness: np.ndarray  # the standard deviation along the normal, in metres
    extent: np.ndarray  # the lesser standard deviation across it
    is_standing: np.ndarray  # whether the surfel is off the cloud's largest plane

    def __getitem__(self, which: np.ndarray | slice) -> "Surfels":
        return Surfels(*(column[which] for column in vars(self).values()))


@dataclass(frozen=True, eq=False)
class SurfelCloud:
    """A scan at the instant of its stamp."""

    points: np.ndarray
    tree: cKDTree
    coarse: np.ndarray
    surfels: Surfels
    origin: np.ndarray
    directions: cKDTree  # of the points, from the origin
    ranges: np.ndarray
    scale: float  # of the scene, as a share of a street's
    planes: list[Plane]  # largest first, facing the scanner
    stamp_ns: int | None
    twist: np.ndarray | None
    may_be_skewed: bool  # the rig moved, and nothing tells when each point was measured
    is_timed: bool  # its points have times or are de-skewed; otherwise its stamp may lie anywhere in the sweep


def surfel_cloud(scan: Scan, scanner: ScannerGeometry) -> SurfelCloud | None:
    """Return the scan's cloud, or None if it has next to no returns."""
    origin = scanner.ray_origin
    drawn = np.flatnonzero(scan.returned) if len(scan.points) <= MAX_POINTS else sample_returns(scan, MAX_POINTS)
    if len(drawn) < MIN_POINTS:
        return None
    ranges = np.linalg.norm(scan.points[drawn, :3] - origin, axis=1)
    scale = float(np.clip(np.percentile(ranges, 70) / STREET_RANGE_M, 0.25, 1))
    kept = drawn[(ranges > MIN_RANGE_M * scale) & (ranges < MAX_RANGE_M)]
    deskewed = points_at(scan, scanner=scanner)[kept, :3]
    points = voxel_means(deskewed.astype(float), FINE_VOXEL_M * scale)
    coarse = voxel_means(points, COARSE_VOXEL_M * scale)
    if len(points) < MIN_POINTS or len(coarse) < 2 * NEIGHBOURS:
        return None
    planes = [plane.facing(origin) for plane in largest_planes(points[:: 1 + len(points) // 5000])]
    tree, twist = _tree(points), None if scan.velocity is None else swap_halves(scan.velocity)
    is_timed = bool(scan.deskewed) or scan.point_times is not None
    lacks_times = twist is not None and twist.any() and not is_timed
    is_skewed = bool(lacks_times and np.array_equal(deskewed, scan.points[kept, :3]))
    surfels = _surfels(tree, coarse, origin, planes[0], scale)
    directions, ranges = _tree(unit(points - origin)), np.linalg.norm(points - origin, axis=1)
    timing = scan.stamp_ns, twist, is_skewed, is_timed
    return SurfelCloud(points, tree, coarse, surfels, origin, directions, ranges, scale, planes, *timing)


def _surfels(tree: cKDTree, coarse: np.ndarray, origin: np.ndarray, ground: Plane, scale: float) -> Surfels:
    seeds = np.random.default_rng(0).permutation(coarse)
    is_standing = np.abs(ground.heights(seeds)) > GROUND_THICKNESS_M * scale
    kept = np.where(is_standing, np.cumsum(is_standing) <= STANDING_SURFELS, np.cumsum(~is_standing) <= GROUND_SURFELS)
    neighbours = tree.data[tree.query(seeds[kept], NEIGHBOURS)[1]]
    points, (sigmas, axes) = neighbours[:, 0], principal_axes(neighbours)
    is_line = sigmas[:, 1] < LINE_RATIO * sigmas[:, 2]
    sigmas[is_line], axes[is_line] = principal_axes(coarse[_tree(coarse).query(points[is_line], NEIGHBOURS)[1]])
    is_line = sigmas[:, 1] < LINE_RATIO * sigmas[:, 2]
    is_pole = is_line & (np.abs(axes[:, :, 2] @ ground.normal) > 0.9)
    # A pole's normal is any direction across it: half of its surfels take each of two.
    normals = np.where((is_pole & (np.arange(len(points)) % 2 == 0))[:, None], axes[:, :, 1], axes[:, :, 0])
    roughness = np.where(is_pole, sigmas[:, 1], sigmas[:, 0])
    is_surface = ~is_line & (np.abs((normals * unit(points - origin)).sum(1)) > MIN_INCIDENCE)
    return Surfels(points, normals, roughness, sigmas[:, 1] + 1e-6, is_standing[kept])[is_surface | is_pole]


def _tree(points: np.ndarray) -> cKDTree:
    return cKDTree(points, balanced_tree=False, compact_nodes=False)
