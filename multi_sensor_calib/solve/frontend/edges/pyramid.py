"""All that the scene method keeps of a scan: its edges at each level, its timing, and which way the road runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ....model.data import Scan
from ....model.pose import frame_about
from ...geometry import sample_returns
from ...problem.trajectory import swap_halves
from ..scanner import ScannerGeometry
from ..sweep import firing_phases, first_azimuth, seems_compensated
from .image_edges import FINEST_PIXEL_ANGLE, LEVELS, MIDDLE
from .range_image import range_image
from .scan_edges import EDGE_KINDS, find_edges, strongest
from .stereographic import camera_points

MAX_RANGE_M = 250
# Edges of one kind and direction merge within this many pixels and one bin of depth.
MERGE_PX, DEPTH_BINS_PER_OCTAVE = 1.2, 3
MAX_EDGES = (14_000, 8000, 4000, 2800, 1700)  # of one scan, by level; the weakest add more time than score
CONE_ALLOWANCE = 1.2  # a part of a scan may keep this many times its share of those
GAP_PX = 2  # an edge whose two returns lie this far apart has half the weight
HEADINGS = np.radians(np.arange(0, 180, 3))  # of the road, which tells a skewed sweep from a misplaced camera
ROAD_POINTS, ROAD_CELL_M, ROAD_RANGE_M = 2500, 0.5, 40
CROSS_STREET_SHARE = 0.7  # of the best score: a cross street that shows this clearly may be the one driven along


class ViewCone(NamedTuple):
    """What lies within `angle` of the optical axis of T_cloud_camera."""

    pose: np.ndarray
    angle: float

    def contains(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            x, y, z = camera_points(points[:, :3], self.pose)
            return z > np.float32(np.cos(min(self.angle, np.pi))) * np.sqrt(x * x + y * y + z * z)


@dataclass(frozen=True, eq=False)
class ScanEdges:
    """Short pieces of edge in the cloud's frame, in order of `frames`, which index the edge maps.

    `normals` point away from the nearer or brighter side, and along them the true edge lies within half of `gaps`
    radians. `times` are the point times, or zero. `phases` run from -½ to ½ through the file or its firing order.
    `rows` run from -½ at the top of a camera's image to ½ at its bottom, and are zero until its pose is known.
    """

    points: np.ndarray
    normals: np.ndarray
    weights: np.ndarray
    gaps: np.ndarray
    kinds: np.ndarray
    times: np.ndarray
    phases: np.ndarray
    rows: np.ndarray
    frames: np.ndarray

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: np.ndarray) -> "ScanEdges":
        return ScanEdges(*(column.take(index, 0) for column in vars(self).values()))

    def weights_at(self, level: int) -> np.ndarray:
        """Return the weights, lowered for edges that may lie anywhere in a wide gap: most where poses are refined."""
        variance = 1 + (self.gaps / np.float32(GAP_PX * FINEST_PIXEL_ANGLE * 2**level)) ** 2
        return self.weights / (variance if level <= MIDDLE else np.sqrt(variance))


@dataclass(frozen=True, eq=False)
class ScanFeatures:
    """`pyramid` holds the edges by level. `twist`, `deskewed` and `seems_compensated` are None where unknown."""

    pyramid: list[ScanEdges]
    stamp_ns: int | None
    twist: np.ndarray | None
    deskewed: bool | None
    seems_compensated: bool | None
    has_point_times: bool
    is_in_firing_order: bool
    first_azimuth: float  # NaN in a shuffled file
    road_scores: np.ndarray


def scan_features(scan: Scan, scanner: ScannerGeometry, cones: Sequence[ViewCone], tests_rings: bool) -> ScanFeatures:
    """Return the features of a whole scan, or of what lies in one of the cones if there are any."""
    if scan.point_times is not None and not scan.point_times.any():
        scan = replace(scan, point_times=None)
    roads = _road_scores(scan, scanner)
    pyramid, is_ordered = _edge_pyramid(scan, scanner, road_headings([roads])[0], cones)
    twist = None if scan.velocity is None else swap_halves(scan.velocity)
    is_compensated = seems_compensated(scan, scanner) if tests_rings else None
    order = scan.point_times is not None, is_ordered, first_azimuth(scan, scanner)
    return ScanFeatures(pyramid, scan.stamp_ns, twist, scan.deskewed, is_compensated, *order, roads)


def stacked_edges(scans: Sequence[ScanFeatures], level: int) -> ScanEdges:
    """Return several scans' edges as one table. Edges that stay put, as on the rig or while parked, weigh less."""
    tables = [scan.pyramid[level] for scan in scans]
    edges = ScanEdges(*map(np.concatenate, zip(*(vars(table).values() for table in tables), strict=True)))
    frames = np.repeat(np.arange(len(tables), dtype=np.int32), [len(table) for table in tables])
    octaves = np.round(np.log2(np.linalg.norm(edges.points, axis=1) + 1))
    sizes = np.exp2(octaves) * FINEST_PIXEL_ANGLE * 2**level * 3
    cells = np.floor(edges.points / sizes[:, None]) @ [1, 4e3, 1.6e7] + 6.4e10 * octaves
    visits, visit = np.unique(cells.astype(np.int64) * len(tables) + frames, return_inverse=True)
    _, cell, repeats = np.unique(visits // len(tables), return_inverse=True, return_counts=True)
    return replace(edges, frames=frames, weights=(edges.weights / np.sqrt(repeats[cell][visit])).astype(np.float32))


def _edge_pyramid(scan: Scan, scanner: ScannerGeometry, road: float, cones: Sequence[ViewCone]) -> tuple[list, bool]:
    """Return the edges by level, and whether the file is in firing order. `road` is a heading in `frame_about(up)`."""
    kept, points, total = np.arange(len(scan.points)), scan.points, max(1, len(scan.points))
    if cones:
        kept = np.flatnonzero(np.any([cone.contains(points) for cone in cones], 0))
        points = points[kept]
    budgets = min(1, CONE_ALLOWANCE * len(kept) / total) * np.array(MAX_EDGES)
    R_scanner_level = scanner.pose[:3, :3].T @ frame_about(scanner.up)
    up, forward = (R_scanner_level @ [[0, np.cos(road)], [0, np.sin(road)], [1, 0]]).T.astype(np.float32)
    image = range_image(scanner.to_scanner_frame(points), scanner.min_range, MAX_RANGE_M, scanner.has_rings)
    points, normals, weights, gaps, kinds, source = find_edges(image, points[:, 3], budgets[0], up, forward)

    source, rotation = kept[source], scanner.pose[:3, :3].T.astype(np.float32)
    by_firing = firing_phases(scan, scanner, source)
    phases = (source / total - 0.5).astype(np.float32) if by_firing is None else by_firing
    times = np.zeros_like(weights) if scan.point_times is None else scan.point_times[source]
    in_cloud = points @ rotation + scanner.position.astype(np.float32)
    rows, frames = np.zeros_like(weights), np.zeros_like(source, "i4")
    finest = ScanEdges(in_cloud, normals @ rotation, weights, gaps, kinds, times, phases, rows, frames)
    (x, y, z), ranges = points.T, np.linalg.norm(points, axis=1)
    angles = np.stack([np.arctan2(y, x), np.arcsin(z / ranges)])
    classes = 3 * np.round(DEPTH_BINS_PER_OCTAVE * np.log2(ranges)) + np.digitize(abs(normals[:, 2]), (0.4, 0.9))
    # The two sides of a pole or of a painted line stay apart: their mean would lie where the image has no edge.
    is_positive = np.where(abs(normals[:, 2]) > 0.6, normals[:, 2], x * normals[:, 1] - y * normals[:, 0]) > 0
    classes = 2 * (len(EDGE_KINDS) * classes + kinds) + is_positive
    pyramid = [finest]
    for level in LEVELS[1:]:
        cells = np.array([1e4, 1e8]) @ np.floor(angles / (MERGE_PX * (FINEST_PIXEL_ANGLE * 2**level))) + classes
        weighted = replace(finest, weights=finest.weights_at(level), gaps=np.zeros_like(gaps))
        pyramid.append(_merged(weighted, cells, budgets[level]))
    return pyramid, by_firing is not None


def _merged(edges: ScanEdges, cells: np.ndarray, count: float) -> ScanEdges:
    """Return one edge for each cell, at the weighted mean of its members; about the `count` strongest."""
    _, group = np.unique(cells, return_inverse=True)
    member = np.empty(group.max(initial=-1) + 1, int)
    member[group] = np.arange(len(group))
    weights = np.bincount(group, edges.weights)
    points = np.stack([np.bincount(group, edges.weights * axis) / weights for axis in edges.points.T], 1)
    kept = strongest(weights, count)
    return replace(edges[member[kept]], points=points[kept].astype("f4"), weights=weights[kept].astype("f4"))


def _road_scores(scan: Scan, scanner: ScannerGeometry) -> np.ndarray:
    """Return, for each heading, how closely the returns off the ground line up along it: fronts, cars, hedges."""
    x, y, z = ((scan.points[sample_returns(scan, ROAD_POINTS), :3] - scanner.position) @ frame_about(scanner.up)).T
    kept = (np.hypot(x, y) < ROAD_RANGE_M) & (z > np.quantile(np.r_[z, 0], 0.2) + 0.4)
    cells = np.unique(np.round((x[kept] + 1j * y[kept]) / ROAD_CELL_M))
    lanes = (np.outer(np.exp(-1j * HEADINGS), cells).imag + ROAD_RANGE_M / ROAD_CELL_M + 2).astype(int)
    return np.log([(np.bincount(lane) ** 2).sum() + 1 for lane in lanes])


def road_headings(scores: Sequence[np.ndarray]) -> list[float]:
    """Return the likeliest heading in `frame_about(up)`, and the cross street's if that is nearly as clear."""
    total = np.sum(scores, 0)
    total -= total.min()
    best = float(HEADINGS[total.argmax()])
    second = int(np.argmax(total * (np.abs(np.sin(HEADINGS - best)) > 0.7)))
    return [best, float(HEADINGS[second])] if total[second] > CROSS_STREET_SHARE * total.max() else [best]
