"""The edges of many scans as one table, at each level's density."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ...model.data import Scan
from ..motion.sweep import firing_phases
from ..scanner import Scanner
from .image_edges import FINEST_PITCH, ROUGH
from .panorama import panorama
from .scan_edges import find_edges, strongest

FARTHEST_M = 250
MERGE_PX = 1.2  # edges of one direction and depth within this many pixels of a level become one
DEPTH_BINS_PER_OCTAVE = 3
MOST_BY_LEVEL = (0, 7000, 3500, 2500, 1500)  # after merging one scan's; the weakest add more time than score
GAP_PX = 2  # an edge that lies anywhere in a wider gap is worth less


@dataclass(frozen=True, eq=False)
class Samples:
    """Edges in the cloud's frame, as in `Edges`, in order of frame.

    `times` are the scan's point times, or zero. `phases` run from -½ to ½ through the sweep, were the file in
    firing order.
    """

    points: np.ndarray
    across: np.ndarray
    weights: np.ndarray
    kinds: np.ndarray
    times: np.ndarray
    phases: np.ndarray
    frames: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Samples":
        return Samples(*(getattr(self, field.name)[which] for field in fields(self)))

    @staticmethod
    def stacked(tables: list["Samples"]) -> "Samples":
        """One table, whose frames are numbered as the tables are."""
        tables = [replace(table, frames=np.full(len(table.frames), n, np.int32)) for n, table in enumerate(tables)]
        return Samples(*(np.concatenate([getattr(table, field.name) for table in tables]) for field in fields(Samples)))


def scan_samples(scan: Scan, scanner: Scanner) -> tuple[list[Samples], bool]:
    """The samples by level, and whether the file is one turn of a spinning scanner in firing order."""
    edges = find_edges(panorama(scanner.local(scan.points), scanner.nearest, FARTHEST_M), scan.points[:, 3])
    turn = scanner.pose[:3, :3].T.astype(np.float32)
    phases = firing_phases(scan, scanner, edges.source)
    samples = Samples(
        edges.points @ turn + scanner.position.astype(np.float32),
        edges.across @ turn,
        edges.weights,
        edges.kinds.astype(np.uint8),
        np.zeros_like(edges.weights) if scan.point_times is None else scan.point_times[edges.source],
        (edges.source / max(1, len(scan.points)) - 0.5).astype(np.float32) if phases is None else phases,
        np.zeros(len(edges.weights), np.int32),
    )
    ranges = np.linalg.norm(edges.points, axis=1)
    angles = np.stack([np.arctan2(edges.points[:, 1], edges.points[:, 0]), np.arcsin(edges.points[:, 2] / ranges)])
    classes = 4 * np.round(DEPTH_BINS_PER_OCTAVE * np.log2(ranges)) + np.digitize(abs(edges.across[:, 2]), (0.4, 0.9))
    levels = []
    for level in range(ROUGH + 1):
        pitch = FINEST_PITCH * 2**level
        weighed = replace(samples, weights=edges.weights / np.hypot(1, edges.gaps / np.float32(GAP_PX * pitch)))
        cells = np.array([1e3, 1e7]) @ np.floor(angles / (MERGE_PX * pitch)) + classes
        levels.append(_merged(weighed, cells, MOST_BY_LEVEL[level]) if level else weighed)
    return levels, phases is not None


def _merged(samples: Samples, cells: np.ndarray, most: int) -> Samples:
    _, first, group = np.unique(cells, return_index=True, return_inverse=True)
    weights = np.bincount(group, samples.weights)
    points = np.stack([np.bincount(group, samples.weights * axis) / weights for axis in samples.points.T], 1)
    kept = strongest(weights, most)
    return replace(samples[first[kept]], points=points[kept].astype(np.float32), weights=weights[kept].astype(np.float32))
