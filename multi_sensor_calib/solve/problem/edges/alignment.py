"""The edges of one camera and one LiDAR at every level of the pyramid, and their scores from one pose."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...frontend.edges.image_edges import DIRECTIONS, FINE, MIDDLE, ROUGH, EdgeMaps
from ...frontend.edges.pyramid import ScanEdges
from ...frontend.edges.stereographic import StereographicGrid, camera_points
from ..factor import RelativePose
from .deskew import Deskew, EgoMotion
from .lookup import MapLookup, look_up

MIN_RANGE_M = 0.4  # nearer edges are the rig itself, and sweep across the image with the least step
MAX_GAP_PX = 3  # an edge is read at the finest level on which the gap between its two returns is no wider than this
COARSER_WEIGHT = 0.12  # for each level that takes: such edges share their errors along a scan line
TILE_ANGLE = np.radians(7)  # edges within a tile share their errors; edges further apart are taken not to
TILE_COUNTS = (30, 120)  # tiles shrink or grow until this many hold edges


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A pose T_cloud_camera, the de-skew hypothesis under which it was scored, and that score."""

    pose: np.ndarray
    deskew: Deskew
    score: float


@dataclass(frozen=True, eq=False)
class AlignmentLevel:
    """The images' edge maps and the de-skewed scan edges at one level: all that is needed to score a pose."""

    images: EdgeMaps
    edges: ScanEdges
    level: int
    deskew: Deskew

    @property
    def grid(self) -> StereographicGrid:
        return self.images.grids[self.level]

    @property
    def maps(self) -> np.ndarray:
        return self.images.maps[self.level]

    @cached_property
    def packed_edges(self) -> np.ndarray:
        """The edges' points, normals and weights as float32 (7, N), for the compiled score."""
        columns = np.c_[self.edges.points, self.edges.normals, self.edges.weights_at(self.level)]
        return np.ascontiguousarray(columns.T, np.float32)

    def subsampled(self, count: int) -> "AlignmentLevel":
        """Return the level with an even sample of at most this many edges."""
        total = len(self.edges)
        return self if total <= count else replace(self, edges=self.edges[np.arange(count) * total // count])

    def in_view(self, pose: np.ndarray, margin: float) -> "AlignmentLevel":
        """Return the level without the edges that lie more than `margin` radians outside the grid at this pose."""
        pixels = self.grid.project(camera_points(self.edges.points, pose).T).T
        outside = [np.abs(axis - side / 2) - side / 2 for axis, side in zip(pixels, self.grid.size, strict=True)]
        return replace(self, edges=self.edges[np.flatnonzero(np.maximum(*outside) < margin / self.grid.pixel_angle)])


@dataclass(frozen=True, eq=False)
class EdgeAlignment:
    """`pyramid` holds the scan edges as measured, `frames` their positions in the input, and `hint` a likely pose."""

    pair: RelativePose
    images: EdgeMaps
    pyramid: list[ScanEdges]
    motion: EgoMotion
    frames: list[int]
    hint: np.ndarray | None
    _latest: dict[int, AlignmentLevel] = field(default_factory=dict, init=False)

    def at(self, level: int, deskew: Deskew) -> AlignmentLevel:
        """Return one level under a de-skew hypothesis."""
        if level not in self._latest or self._latest[level].deskew != deskew:
            edges = self.motion.deskewed(self.pyramid[level], deskew)
            self._latest[level] = AlignmentLevel(self.images, edges, level, deskew)
        return self._latest[level]

    def in_view(self, pose: np.ndarray, margin: float) -> "EdgeAlignment":
        """Return the alignment without the edges that lie more than `margin` radians outside the view at this pose."""
        levels = (AlignmentLevel(self.images, edges, level, Deskew()) for level, edges in enumerate(self.pyramid))
        return replace(self, pyramid=[level.in_view(pose, margin).edges for level in levels])

    def unmerged(self) -> "EdgeAlignment":
        """Return the alignment with the finest level's edges on the middle level too. Merged ones serve a search."""
        finest, pyramid = self.pyramid[FINE], list(self.pyramid)
        weights = finest.weights_at(MIDDLE)
        pyramid[MIDDLE] = replace(finest, weights=weights, gaps=np.zeros_like(weights))
        return replace(self, pyramid=pyramid)

    def with_rows(self, seen: Hypothesis) -> "EdgeAlignment":
        """Return the alignment with the image row of each edge under this hypothesis, which a rolling shutter needs.

        Sensors are wider than high, so a portrait image was turned after its readout, and its columns were the rows.
        """
        intrinsics, pyramid = self.images.intrinsics, []
        axis = 0 if intrinsics.is_portrait else 1
        for level, edges in enumerate(self.pyramid):
            points = camera_points(self.at(level, seen.deskew).edges.points, seen.pose).T
            rows = (intrinsics.project(points)[:, axis] + 0.5) / intrinsics.resolution[axis] - 0.5
            pyramid.append(replace(edges, rows=np.nan_to_num(rows).clip(-0.5, 0.5).astype(np.float32)))
        return replace(self, pyramid=pyramid)


class ProjectedEdges:
    """`points` (3, N) are in the camera's frame; `pixels` and unit `normals` (2, N) are on the level's grid.

    `edges` are those in view, and `index` says which of the level's edges they are.
    """

    def __init__(self, level: AlignmentLevel, pose: np.ndarray) -> None:
        self.level, self.grid = level, level.grid
        points = camera_points(level.edges.points, pose)
        pixels = self.grid.project(points.T).T
        (u, v), (width, height) = pixels + 0.5, self.grid.size
        index = np.flatnonzero((u > 0) & (u < width) & (v > 0) & (v < height) & ((points**2).sum(0) > MIN_RANGE_M**2))
        self.index = index[level.images.coverage[level.level][v[index].astype(int), u[index].astype(int)] > 0.5]
        self.edges, self.points, self.pixels = level.edges[self.index], points[:, self.index], pixels[:, self.index]
        self.ranges = np.sqrt((self.points**2).sum(0))
        normals = pose[:3, :3].T.astype(np.float32) @ self.edges.normals.T
        normals = normals[:2] - self.points[:2] * normals[2] / (self.ranges + self.points[2])
        self.normals = normals / (np.hypot(*normals) + np.float32(1e-12))
        octaves = np.ceil(np.log2(self.edges.gaps.clip(1e-9) / np.float32(MAX_GAP_PX * self.grid.pixel_angle)))
        self.coarsening = np.clip(octaves, 0, ROUGH - level.level)  # how many levels coarser each edge is read
        self.weights = self.edges.weights * np.float32(COARSER_WEIGHT) ** self.coarsening

    @cached_property
    def depth(self) -> float:
        """The weighted harmonic mean of the edges' ranges, or 10 m if there are none."""
        return float((self.weights.sum() + 1) / (self.weights @ (1 / self.ranges) + 0.1))

    @cached_property
    def tile_angle(self) -> float:
        occupied = max(1, int(np.count_nonzero(np.bincount(self.tiles(TILE_ANGLE)))))
        return float(TILE_ANGLE * np.sqrt(occupied / np.clip(occupied, *TILE_COUNTS)))

    def tiles(self, angle: float | None = None) -> np.ndarray:
        """Return the number of each edge's tile of the image. At one tile size, it is the same on every level."""
        size = (angle or self.tile_angle) / self.grid.pixel_angle
        columns, rows = (self.pixels / size).astype(int)
        return columns * (int(self.grid.size[1] / size) + 1) + rows

    @cached_property
    def lookups(self) -> list[MapLookup]:
        directions = np.rint(np.arctan2(*self.normals[::-1]) * (DIRECTIONS / np.pi)).astype(int) % DIRECTIONS
        lookups = []
        for octave in range(int(self.coarsening.max(initial=0)) + 1):
            chosen, scale = np.flatnonzero(self.coarsening == octave), 0.5**octave
            maps, frames = self.level.images.maps[self.level.level + octave], self.edges.frames[chosen].astype(int)
            origins = np.full((2, len(chosen)), scale / 2 - 0.5, np.float32)
            lookups.append(MapLookup(maps, chosen, frames, directions[chosen], self.weights[chosen], scale, origins))
        return lookups

    def scores(self, pixels: np.ndarray | None = None) -> np.ndarray:
        """Return each edge's score (N,), at its own pixel or at these (2, N)."""
        return look_up(self.lookups, self.pixels if pixels is None else pixels)[0]

    def position_observability(self, pose: np.ndarray) -> float:
        """Return the information on the camera's position in its weakest direction, as a share of the mean over all.

        An edge does not constrain a translation along itself. The share is 1 if the matched edges have all
        orientations alike, whatever the field of view, and about 0 if they are all parallel.
        """
        weights, rays = self.scores() / self.ranges**2, self.points / self.ranges
        normals = pose[:3, :3].T @ self.edges.normals.T
        isotropic = np.abs(weights).sum() * np.eye(3) - rays * np.abs(weights) @ rays.T
        shares = np.linalg.eigvals(np.linalg.solve(isotropic, normals * weights @ normals.T)).real
        return float(shares.min() / shares.mean())

    def scores_at(self, points: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Return each edge's score if the edges were at these points (N, 3) of the cloud, and the camera at `pose`."""
        return self.scores(self.grid.project(camera_points(points, pose).T).T)
