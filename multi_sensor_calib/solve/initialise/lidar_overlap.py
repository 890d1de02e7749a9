"""How well two LiDARs' clouds agree at a pose: surfaces that meet, and surfaces in the other's free space."""

from typing import NamedTuple

import numpy as np

from ...model.pose import frame_about, transform
from ..frontend.surfels import SurfelCloud, Surfels
from ..geometry import unit
from ..problem import Values
from ..problem.factors.point_to_plane import CloudPair

INLIER_DISTANCE_M, INLIER_DEPTH_M = 0.4, 0.08  # from a surfel to the other cloud, and along the surfel's normal
RAYS, RAY_GAP_M, CLEARANCE_M = 6, 0.5, 0.6  # space is free if this many rays pass that near, and go on that far
MIN_LOCALISABILITY = 60  # in one frame: right poses have 140 or more, and wrong ones 50 or fewer
MIN_FACING_SHARE = 0.05  # of the inliers: noisy normals alone give up to 0.03
MAX_VIOLATION_SHARE = 0.15  # of the inliers: traffic and glass give up to half of this
VIOLATION_COST = 4  # a wrong pose also makes walls coincide, but a right one has next to no violations
CONFLICT_SHARE = 0.3  # of the inliers: one frame in heavy traffic has up to half of this
STRAY_SHARE = 0.005  # of all surfels: where the views hardly overlap, this many violations may be a passer-by


class Overlap(NamedTuple):
    """Counts of the surfels that stand off the ground. `violations` lie in the other LiDAR's free space."""

    inliers: int
    violations: int
    total: int
    frames: int
    localisability: float  # how many inliers face along the horizontal direction that fewest do
    partial_score: float  # the score if the frames that contradict the pose count for nothing

    @property
    def score(self) -> float:
        return (self.inliers - VIOLATION_COST * self.violations) / max(self.total, 1)

    @property
    def agreement(self) -> float:
        """The score among the surfels that both LiDARs could have seen, which does not grow with the overlap."""
        return self.score * self.total / max(self.inliers + self.violations, 1)

    @property
    def conflicts(self) -> bool:
        """Whether the clouds rule the pose out. They do not where their views have nothing in common."""
        return self.violations > max(CONFLICT_SHARE * self.inliers, STRAY_SHARE * self.total)

    @property
    def has_corners(self) -> bool:
        """Whether the inliers face different ways, by a lenient test that serves a rough pose and few surfels."""
        return self.localisability > MIN_FACING_SHARE / 2 * self.inliers

    @property
    def is_sufficient(self) -> bool:
        """Whether the pose is consistent and constrained: any two walls can be laid on each other."""
        needed = max(MIN_LOCALISABILITY * np.sqrt(self.frames), MIN_FACING_SHARE * self.inliers, self.violations)
        return self.localisability > needed and self.violations < MAX_VIOLATION_SHARE * self.inliers


def measure_overlap(clouds: list[CloudPair], values: Values, count: int | None = None) -> Overlap:
    """Return the overlap at T_parent_child and a clock offset, from `count` surfels of each LiDAR or from all."""
    counts, total, normal_scatter = np.zeros((len(clouds), 2), int), 0, np.zeros((3, 3))
    for pair, frame_counts in zip(clouds, counts, strict=True):
        for surfels, other, T_other_own in pair.both_ways(values, count and count // len(clouds)):
            surfels = surfels[surfels.is_standing]
            is_near, is_inlier = _meeting(surfels, other, T_other_own, pair.scale)
            normals = surfels.normals[is_inlier]
            if other is pair.parent:
                normals = normals @ values[0][:3, :3].T
            normal_scatter += normals.T @ normals

            rays = transform(T_other_own, surfels.points[~is_near]) - other.origin
            ranges = np.linalg.norm(rays, axis=1)
            angles, index = other.directions.query(unit(rays), RAYS, distance_upper_bound=0.1)
            is_scanned = angles[:, -1] * ranges < RAY_GAP_M * pair.scale
            is_free = other.ranges[index[is_scanned]].min(1) > 1.03 * ranges[is_scanned] + CLEARANCE_M * pair.scale
            frame_counts += len(normals), is_free.sum()
            total += len(surfels.points)
    horizontal = frame_about(clouds[0].parent.planes[0].normal)[:, :2]
    localisability = float(np.linalg.eigvalsh(horizontal.T @ normal_scatter @ horizontal)[0])
    inliers, violations = counts.sum(0).tolist()
    partial_score = float((counts @ [1, -VIOLATION_COST]).clip(0).sum() / max(total, 1))
    return Overlap(inliers, violations, total, len(clouds), localisability, partial_score)


def shared_surfels(clouds: list[CloudPair], values: Values) -> tuple[np.ndarray, np.ndarray]:
    """Return the rays to, and the normals of, the parent's standing surfels that the child sees too: each (N, 3)."""
    points, normals = [], []
    for pair in clouds:
        _, (surfels, child, T_child_parent) = pair.both_ways(values, None)
        shared = surfels[surfels.is_standing & _meeting(surfels, child, T_child_parent, pair.scale)[1]]
        points.append(shared.points - pair.parent.origin)
        normals.append(shared.normals)
    return np.vstack(points), np.vstack(normals)


def _meeting(surfels: Surfels, other: SurfelCloud, T_other_own: np.ndarray, scale: float) -> tuple[np.ndarray, ...]:
    """Return masks of the surfels that have a point of the other cloud near them, and of those that lie on it."""
    points = transform(T_other_own, surfels.points)
    distances, index = other.tree.query(points, distance_upper_bound=INLIER_DISTANCE_M * scale)
    is_near = np.isfinite(distances)
    offsets = (points - other.points[np.where(is_near, index, 0)]) @ T_other_own[:3, :3]
    depths = np.abs((offsets * surfels.normals).sum(1))
    return is_near, is_near & (depths < INLIER_DEPTH_M * scale + surfels.roughness)


def shares_plane(clouds: list[CloudPair], T_parent_child: np.ndarray, within: tuple[float, float]) -> bool:
    """Return whether the pose lays a large plane of the child on one of the parent, within degrees and metres."""
    degrees, metres = within
    for pair in clouds:
        for plane in pair.child.planes:
            foot = transform(T_parent_child, pair.child.origin - plane.normal * plane.heights(pair.child.origin))
            normal = T_parent_child[:3, :3] @ plane.normal
            parallel = [other for other in pair.parent.planes if other.normal @ normal > np.cos(np.radians(degrees))]
            if any(abs(other.heights(foot)) < metres for other in parallel):
                return True
    return False
