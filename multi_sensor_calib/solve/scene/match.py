"""One camera's images beside one LiDAR's scans: everything that scores a pose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...model.pose import inverse, transform
from ..parallel import parallel_map
from .canvas import Canvas
from .climb import NEAREST_M, climb, look_up
from .image_edges import DIRECTIONS, ImageEdges
from .samples import Samples

POSES_PER_TASK = 16
TILE = np.radians(7)  # edges within a tile, or a frame, share their errors; edges further apart are taken not to
FEWEST_TILES, MOST_TILES = 30, 120


@dataclass(frozen=True, eq=False)
class Peak:
    """A pose T_cloud_camera at which the score is locally highest."""

    pose: np.ndarray
    score: float


@dataclass(frozen=True, eq=False)
class Match:
    """The images' edge maps and the scans' edges at one level."""

    images: ImageEdges
    samples: Samples
    level: int

    @property
    def canvas(self) -> Canvas:
        return self.images.canvases[self.level]

    @property
    def maps(self) -> np.ndarray:
        return self.images.maps[self.level]

    def climb(self, starts: Sequence[np.ndarray] | np.ndarray, iterations: int = 15) -> list[Peak]:
        """The peak above each start, in the starts' order."""
        poses, edges = np.array(starts, np.float64).reshape(-1, 4, 4), self._edges
        canvas = np.array([*self.canvas.centre, 1 / self.canvas.pitch])
        tasks = [poses[first : first + POSES_PER_TASK] for first in range(0, len(poses), POSES_PER_TASK)]
        scores = parallel_map(lambda some: climb(edges, self.samples.frames, self.maps, canvas, some, iterations), tasks)
        return [Peak(pose, float(score)) for pose, score in zip(poses, np.concatenate([[], *scores]), strict=True)]

    def near(self, pose: np.ndarray, margin: float) -> "Match":
        """Without the edges that lie more than `margin` (radians) outside the canvas at this pose."""
        pixels = self.canvas.pixels(transform(inverse(pose).astype(np.float32), self.samples.points))
        outside = np.abs(pixels - np.array(self.canvas.size) / 2) - np.array(self.canvas.size) / 2
        return replace(self, samples=self.samples[np.maximum(*outside.T) < margin / self.canvas.pitch])

    def view(self, pose: np.ndarray) -> "View":
        points = transform(inverse(pose), self.samples.points)
        pixels, covered = self.canvas.pixels(points), self.images.covered[self.level]
        columns, rows = np.clip(np.rint(pixels), 0, np.array(self.canvas.size) - 1).astype(int).T
        on_canvas = (np.abs(pixels[:, 0] - columns) < 1) & (np.abs(pixels[:, 1] - rows) < 1)
        index = np.flatnonzero(on_canvas & (covered[rows, columns] > 0.5) & ((points**2).sum(1) > NEAREST_M**2))
        points, pixels = points[index], pixels[index]
        normals = self.canvas.pixels(points + 1e-3 * self.samples.across[index] @ pose[:3, :3]) - pixels
        normals /= np.linalg.norm(normals, axis=1)[:, None] + 1e-12
        directions = np.rint(np.arctan2(normals[:, 1], normals[:, 0]) * DIRECTIONS / np.pi).astype(int) % DIRECTIONS
        planes = self.samples.frames[index].astype(np.int64) * self.maps[0].size + directions
        return View(self, index, self.samples[index], points, pixels, normals, planes)

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.ascontiguousarray(np.c_[self.samples.points, self.samples.across, self.samples.weights].T, np.float32)


@dataclass(frozen=True, eq=False)
class View:
    """The edges that the image covers at one pose: `points` in the camera's frame, `pixels` and `normals` on the canvas.

    `index` says which of the match's samples they are.
    """

    match: Match
    index: np.ndarray
    samples: Samples
    points: np.ndarray
    pixels: np.ndarray
    normals: np.ndarray
    planes: np.ndarray

    def scores(self, pixels: np.ndarray) -> np.ndarray:
        """Each edge's score and its two slopes (3, N), were the edges at these pixels (2, N)."""
        out = np.empty((3, len(self.planes)), np.float32)
        look_up(self.match.maps, self.planes, np.ascontiguousarray(pixels, np.float32), len(self.planes), out)
        out *= self.samples.weights
        return out

    def scores_of(self, points: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Each edge's score, were the edges at these points of the cloud and the camera at this pose."""
        return self.scores(self.match.canvas.pixels(transform(inverse(pose), points)).T)[0]

    @cached_property
    def depth(self) -> float:
        """The distance of a typical edge."""
        nearness = self.samples.weights @ (1 / np.linalg.norm(self.points, axis=1))
        return float((self.samples.weights.sum() + 1) / (nearness + 0.1))

    @cached_property
    def tiles(self) -> np.ndarray:
        """For each edge, the number of its patch of the image."""
        size = TILE / self.match.canvas.pitch
        for _ in range(2):
            used, tiles = np.unique(np.floor(self.pixels / size) @ [1, 1e4], return_inverse=True)
            size *= np.sqrt(max(1, len(used)) / np.clip(len(used), FEWEST_TILES, MOST_TILES))
        return tiles


def distinct(peaks: Sequence[Peak], count: int, degrees: float, metres: float) -> list[Peak]:
    """The best peaks, best first, less those within both distances of a better one."""
    ranked = sorted(peaks, key=lambda peak: -peak.score)
    poses = np.array([peak.pose for peak in ranked]).reshape(-1, 4, 4)
    turns, places = poses[:, :3, :3].reshape(-1, 9), poses[:, :3, 3]
    kept, free = list[Peak](), np.ones(len(ranked), bool)
    while free.any() and len(kept) < count:
        best = int(free.argmax())
        kept.append(ranked[best])
        turned = turns @ turns[best] < 1 + 2 * np.cos(np.radians(degrees))
        free &= turned | (((places - places[best]) ** 2).sum(1) > metres**2)
    return kept
