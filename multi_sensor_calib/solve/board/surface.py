"""The returns from one board, and the fit of its pose to them.

A fit has eight numbers: a step of the board, and the relative stretch of its two sides.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...model.pose import inverse, retract, rigid, rotation_from_vector, transform
from ..geometry import robust_spread, unit

MIN_POINTS = 20
MAX_POINTS = 6000  # more tell nothing that the camera's pose could use
MIN_NOISE_M = 0.001
CAUCHY_WIDTH = 3.0  # in deviations
# Keeps a fit where it started along directions that the returns say nothing of.
LOOSE_PRIOR = np.diag(1 / np.array([0.2, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2]) ** 2)

# From hits (N, 2), in half sides from the board's middle: residuals in deviations, their slopes by those hits (N, 2),
# and which hits they belong to.
Evidence = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Surface:
    """Returns (N, 4) in a board's plane, on it and around it, with the board's pose and half sides so far."""

    points: np.ndarray
    pose: np.ndarray  # T_lidar_board
    half_sides: np.ndarray
    covariance: np.ndarray | None = None  # 8×8, once fitted

    def rays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In the board's frame: where each ray meets the plane, its direction, and how much further its return is.

        Range noise lies along the ray, so these hits are far sharper than the returns themselves.
        """
        to_board = inverse(self.pose)
        local = transform(to_board, self.points[:, :3])
        directions = unit(local - to_board[:3, 3])
        beyond = local[:, 2] / directions[:, 2]
        return local - beyond[:, None] * directions, directions, beyond

    def hits(self) -> np.ndarray:
        """In half sides from the board's middle, so that the board reaches from -1 to 1."""
        return self.rays()[0][:, :2] / self.half_sides


def find_surface(points: np.ndarray, pose: np.ndarray, half_sides: np.ndarray, depth_slack: float) -> Surface | None:
    """The plane that most returns lie in, near where the board is expected."""
    local = transform(inverse(pose), points[:, :3])
    radius = np.linalg.norm(half_sides)
    near = np.flatnonzero((np.abs(local) < [*(half_sides + 0.7 * radius), depth_slack + 0.3 * radius]).all(1))
    points, local = points[near], local[near]
    core = local[(np.abs(local) < [*half_sides, depth_slack]).all(1)]
    if len(core) < MIN_POINTS:
        return None
    terms, plane = np.c_[core[:, :2], np.ones(len(core))], np.array([0, 0, np.median(core[:, 2])])
    for _ in range(8):
        depths = core[:, 2] - terms @ plane
        noise = max(robust_spread(depths), MIN_NOISE_M)
        weighted = terms.T / (1 + (depths / (2 * noise)) ** 2) ** 2
        plane = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(3), weighted @ core[:, 2])
    on_plane = np.flatnonzero(np.abs(local[:, 2] - local[:, :2] @ plane[:2] - plane[2]) < max(4 * noise, 0.015))
    tilted = rigid(rotation_from_vector(np.arctan([plane[1], -plane[0], 0])), (0, 0, plane[2]))
    return Surface(points[on_plane].astype(float), pose @ tilted, half_sides)


def thinned(surface: Surface) -> Surface:
    chosen = np.random.default_rng(0).permutation(len(surface.points))[:MAX_POINTS]
    return surface if len(chosen) == len(surface.points) else replace(surface, points=surface.points[chosen])


def fitted(surface: Surface, evidence: Evidence, iterations: int) -> Surface:
    """Robust Gauss-Newton on the ranges, which place the plane, and on evidence of where the board lies in it."""
    moved = np.zeros(8)
    inside = (np.abs(surface.hits()) < 0.97).all(1)  # at the rim, beams straddle the board and what is behind it
    for _ in range(iterations):
        hits, directions, beyond = surface.rays()
        by_step = np.concatenate(
            [np.cross(hits[:, None], np.eye(3)), np.broadcast_to(-np.eye(3), (len(hits), 3, 3))], 1
        )
        further = by_step[:, :, 2] / directions[:, 2:]
        noise = max(robust_spread(beyond[inside]) if inside.any() else 1.0, MIN_NOISE_M)
        residuals, slopes, used = evidence(hits[:, :2] / surface.half_sides)
        slopes = slopes / surface.half_sides
        slid = by_step[used, :, :2] - further[used, :, None] * directions[used, None, :2]
        jacobian = np.concatenate([
            np.c_[further[inside] / noise, np.zeros((inside.sum(), 2))],
            np.c_[np.einsum("nki,ni->nk", slid, slopes), -slopes * hits[used, :2]],
        ])  # fmt: skip
        residuals = np.concatenate([beyond[inside] / noise, residuals])
        weighted = jacobian.T / (1 + (residuals / CAUCHY_WIDTH) ** 2)
        covariance = np.linalg.inv(weighted @ jacobian + LOOSE_PRIOR)
        step = -covariance @ (weighted @ residuals + LOOSE_PRIOR @ moved)
        moved += step
        surface = Surface(
            surface.points, retract(surface.pose, step), surface.half_sides * np.exp(step[6:]), covariance
        )
    return surface
