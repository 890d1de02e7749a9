"""The large planes of a scene, and which of them may be the ground."""

from typing import NamedTuple

import numpy as np

from ...geometry import voxel_keys

THICKNESS_M = 0.08  # a road's camber and a scanner's noise
ON_GROUND_M = 0.15  # an origin nearer than this to the ground is a vehicle's, not a scanner's
AXLE_HEIGHT_M = 0.5  # an origin up to here may be a vehicle's, on its axle
STANDING_M = 0.3  # returns this far above the ground are of things that stand on it
MAX_SHARE_BELOW = 0.04  # of the returns may lie under the ground: ditches, slopes, reflections
RANSAC_TRIALS, MAX_PLANES = 200, 4
VOXELS_PER_RADIUS = 25  # thinning to voxels weighs a plane by its area, not by how near it is
DISTINCT_UPS = np.radians(10)


class Plane(NamedTuple):
    """The points p with normal · p = offset. `share` is the plane's part of the scene's area."""

    normal: np.ndarray
    offset: float
    share: float

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.normal - self.offset

    def facing(self, position: np.ndarray) -> "Plane":
        return self if self.normal @ position >= self.offset else Plane(-self.normal, -self.offset, self.share)


def largest_planes(points: np.ndarray) -> list[Plane]:
    """Return the largest planes among the points (N, 3), one after another by RANSAC."""
    random, planes = np.random.default_rng(0), list[Plane]()
    radius = np.median(np.linalg.norm(points - np.median(points, 0), axis=1))
    points = points[np.unique(voxel_keys(points, max(0.1, radius / VOXELS_PER_RADIUS)), return_index=True)[1]]
    total = len(points)
    while len(planes) < MAX_PLANES and len(points) > 20:
        a, b, c = points[random.integers(len(points), size=(3, RANSAC_TRIALS))]
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1)[:, None] + 1e-12
        is_near = np.abs(normals @ points.T - (normals * a).sum(1)[:, None]) < THICKNESS_M
        inliers = is_near[np.argmax(is_near.sum(1) * normals.any(1))]
        for _ in range(3):
            centre = points[inliers].mean(0)
            normal = np.linalg.eigh((points[inliers] - centre).T @ (points[inliers] - centre))[1][:, 0]
            distances = np.abs((points - centre) @ normal)
            inliers = distances <= max(2 * THICKNESS_M, distances.min())
        planes.append(Plane(normal, float(normal @ centre), inliers.sum() / total))
        points = points[distances > 4 * THICKNESS_M]
    return planes or [Plane(np.eye(3)[2], -1.0, 0.0)]


def find_ground(planes: list[Plane], points: np.ndarray) -> Plane:
    """Return the likeliest ground, facing up: a large plane with little under it, level in the cloud, at its origin."""

    def likelihood(plane: Plane) -> float:
        heights, level = plane.heights(points), plane.normal[2] ** 4
        share_below = min(np.mean(heights > 4 * THICKNESS_M), np.mean(heights < -4 * THICKNESS_M))
        level_bonus = 12 if abs(plane.offset) < ON_GROUND_M else 3
        return plane.share / (1 + (share_below / MAX_SHARE_BELOW) ** 2) * (1 + level * level_bonus)

    ground = max(planes, key=likelihood)
    standing = points[np.abs(ground.heights(points)) > STANDING_M]
    # A vehicle's origin may lie a little under a sloping road, so only what stands on the road shows which side is up.
    return ground.facing(standing.mean(0) if abs(ground.offset) <= AXLE_HEIGHT_M and len(standing) else np.zeros(3))


def is_vehicle_origin(planes: list[Plane], points: np.ndarray) -> bool:
    """Return whether the origin lies in a level plane with next to nothing under it, where no scanner can be."""
    level = (plane for plane in planes if abs(plane.offset) < THICKNESS_M and plane.normal[2] ** 2 > 0.98)
    return any(np.mean(plane.heights(points) * np.sign(plane.normal[2]) < -STANDING_M) < 0.01 for plane in level)


def up_candidates(planes: list[Plane], position: np.ndarray, axis: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return candidates for up, likeliest first: the ground is large, and mostly across the spin and the z axis."""

    def likelihood(plane: Plane) -> float:
        return plane.share * (0.25 + (plane.normal @ axis) ** 4) * (1 + max(0, plane.normal[2]) ** 4)

    ranked = sorted((plane.facing(position) for plane in planes), key=likelihood, reverse=True)
    ups: list[np.ndarray] = []
    for up in [*(plane.normal for plane in ranked), axis]:
        if all(up @ other < np.cos(DISTINCT_UPS) for other in ups):
            ups.append(up)
    return tuple(ups)
