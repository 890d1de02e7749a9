"""A scanner's position from short segments of its scan lines, whatever their pattern and however they are tilted.

Range noise lies along the rays, so it spreads each segment into a plane that contains the scanner.
"""

import numpy as np

from ....model.data import Scan
from ...geometry import principal_axes, sample_returns, unit
from .ground import THICKNESS_M, Plane

MAX_POINTS, GROUPS, GROUP_SIZE, MIN_SEGMENTS = 300_000, 3000, 6, 100
FLATNESS, MIN_WIDTH_M = 0.15, 0.001  # a segment's thickness over its width, and that width; surfaces are rougher
MAX_LENGTH_SHARE = 0.1  # of its range: in a shuffled file, successive returns lie all over the scene
ALONG_GROUND = np.cos(np.radians(4))  # a segment that lies in the ground this well may be the ground itself
RANSAC_TRIALS, MAX_DISTANCE_M = 200, 5.0
INLIER_ANGLE = 0.01  # radians by which a real segment's plane may pass the scanner
MIN_SUPPORT = 0.08  # of all groups: real scanners lie in the planes of 0.12 to 0.9, and chance gives up to 0.06
SUPPORT_OVER_ORIGIN = 3  # a position replaces the cloud's origin only with this many times its support
MIN_NORMAL_VARIANCE = 1e-3  # along any direction: vertical fans of beams say nothing of the height
LINE_TILT, MIN_LEVEL_SHARE = 0.05, 0.5  # lines share an axis if this share lies within that many radians of across it
ROBUST_WIDTHS = (4, 4, 2, 2, 2, 1, 1, 1, 1, 1)  # graduated non-convexity, in INLIER_ANGLE or LINE_TILT


class Segments:
    """The planes of those groups of returns (N, GROUP_SIZE, 3) that are short, flat, and not the ground."""

    def __init__(self, groups: np.ndarray, ground: Plane) -> None:
        (sigmas, axes), centres = principal_axes(groups), groups.mean(1)
        is_ground = np.abs(axes[:, :, 0] @ ground.normal) > ALONG_GROUND
        is_ground &= np.abs(ground.heights(centres)) < 4 * THICKNESS_M
        kept = (sigmas[:, 0] < FLATNESS * sigmas[:, 1]) & (sigmas[:, 1] > MIN_WIDTH_M) & ~is_ground
        kept &= sigmas[:, 2] < MAX_LENGTH_SHARE * np.linalg.norm(centres, axis=1)
        self._centres, self._normals = centres[kept], axes[kept, :, 0]
        self._offsets = (self._normals * self._centres).sum(1)

    def scanner_position(self) -> np.ndarray | None:
        """Return the position, or exactly the origin, if the segments clearly show one."""
        position = self._intersection()
        support, origin_support = self._support(np.array([position, np.zeros(3)]), INLIER_ANGLE)
        if support < MIN_SUPPORT:
            return None
        normals = self._normals[self._inliers(position)]
        if np.linalg.eigvalsh(normals.T @ normals)[0] < MIN_NORMAL_VARIANCE * len(normals):
            return None
        return position if support > SUPPORT_OVER_ORIGIN * origin_support else np.zeros(3)

    def spin_axis(self, position: np.ndarray) -> np.ndarray | None:
        """Return the normal to the scan lines, or None if they run all ways, as a rosette's do."""
        directions = unit(np.cross(self._normals, self._centres - position))[self._inliers(position)]
        weights = np.ones(len(directions))
        for width in ROBUST_WIDTHS:
            axis = np.linalg.eigh((directions.T * weights) @ directions)[1][:, 0]
            weights = (1 + (directions @ axis / (width * LINE_TILT)) ** 2) ** -2
        return axis if weights.sum() > MIN_LEVEL_SHARE * len(weights) else None

    def _intersection(self) -> np.ndarray:
        """Return the point that most planes contain, or the origin if there are too few."""
        if len(self._centres) < MIN_SEGMENTS:
            return np.zeros(3)
        drawn = np.random.default_rng(0).integers(len(self._centres), size=(RANSAC_TRIALS, 6))
        trials = _nearest_to_planes(self._normals[drawn], self._offsets[drawn], np.ones(drawn.shape))
        trials = np.vstack([np.zeros(3), trials[np.linalg.norm(trials, axis=1) < MAX_DISTANCE_M]])
        position = trials[self._support(trials, 2 * INLIER_ANGLE).argmax()]
        for width in ROBUST_WIDTHS:
            weights = (1 + (self._angles(position[None])[0] / (width * INLIER_ANGLE)) ** 2) ** -2
            weights /= ((self._centres - position) ** 2).sum(1)
            position = _nearest_to_planes(self._normals, self._offsets, weights)
        return position

    def _support(self, positions: np.ndarray, angle: float) -> np.ndarray:
        """Return, for each position (K, 3), about the share of all groups whose plane contains it."""
        return (1 / (1 + (self._angles(positions) / angle) ** 2)).sum(1) / GROUPS

    def _inliers(self, position: np.ndarray) -> np.ndarray:
        return np.abs(self._angles(position[None])[0]) < INLIER_ANGLE

    def _angles(self, positions: np.ndarray) -> np.ndarray:
        """Return the angles (K, N) by which the planes pass the positions, as seen from their segments."""
        squares = (self._centres**2).sum(1) - 2 * positions @ self._centres.T + (positions**2).sum(1)[:, None]
        return (self._offsets - positions @ self._normals.T) / np.sqrt(np.maximum(squares, 1e-6))


def nearest_neighbour_groups(scan: Scan) -> np.ndarray:
    """Group returns with their nearest neighbours, which are on the same line where the lines lie well apart."""
    from scipy.spatial import cKDTree

    points = scan.points[sample_returns(scan, MAX_POINTS), :3].astype(float)
    tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
    return points[tree.query(points[:GROUPS], GROUP_SIZE)[1]]


def successive_groups(scan: Scan) -> np.ndarray:
    """Group returns with the next ones in the file, which are on the same line where one beam draws a dense pattern."""
    runs = sample_returns(scan, GROUPS)[:, None] + np.arange(GROUP_SIZE)
    runs = runs[runs[:, -1] < len(scan.points)]
    return scan.points[runs[scan.returned[runs].all(1)], :3].astype(float)


def _nearest_to_planes(normals: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the point nearest to the planes (..., N), by weighted least squares."""
    weighted = np.swapaxes(normals * weights[..., None], -1, -2)
    return np.linalg.solve(weighted @ normals + 1e-6 * np.eye(3), weighted @ offsets[..., None])[..., 0]
