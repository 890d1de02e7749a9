"""Where a scanner sits in its cloud's frame, about which axis it spins, and which way is up.

Its position comes from the first cue that is clear: its rings, its scan-line segments, or occlusions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....model.data import Scan
from ....model.pose import frame_about, rigid
from ...geometry import sample_returns, unit
from .ground import AXLE_HEIGHT_M, ON_GROUND_M, Plane, find_ground, is_vehicle_origin, largest_planes, up_candidates
from .occlusion import OcclusionModel
from .rings import SHARP_RINGS, RingFit, fit_rings, refine_rings
from .segments import Segments, nearest_neighbour_groups, successive_groups

SURVEY_POINTS, MIN_POINTS = 4000, 100
OCCLUSION_POINTS = 40_000
OWN_VEHICLE_SHARE, OWN_VEHICLE_M = 0.3, 2.2  # returns nearer than both (the first of the median range) are of the rig
AT_ORIGIN_M = 0.3  # nearer than this to the cloud's origin, the scanner's position changes no ray by much
ONE_SIDED = 0.6  # the length of the mean ray, which is 0.64 for a view of 180°


class ScannerGeometry(NamedTuple):
    """`pose` is T_cloud_scanner, with z normal to the scan lines. `ups` are candidates for up, likeliest first.

    Returns nearer than `min_range` are of the rig itself. Unless `is_certain`, the position is only a guess.
    """

    pose: np.ndarray
    has_rings: bool
    ups: tuple[np.ndarray, ...]
    min_range: float
    is_certain: bool

    @property
    def position(self) -> np.ndarray:
        return self.pose[:3, 3]

    @property
    def axis(self) -> np.ndarray:
        return self.pose[:3, 2]

    @property
    def up(self) -> np.ndarray:
        return self.ups[0]

    @property
    def ray_origin(self) -> np.ndarray:
        """The cloud's own origin, unless the scans clearly show another: a wrong one is worse than a rough one."""
        return self.position if self.is_certain and np.linalg.norm(self.position) > AT_ORIGIN_M else np.zeros(3)

    def azimuths(self, points: np.ndarray) -> np.ndarray:
        x, y, _ = self.to_scanner_frame(points)
        return np.arctan2(y, x)

    def to_scanner_frame(self, points: np.ndarray) -> np.ndarray:
        """Return points (N, 3 or 4) of the cloud as float32 (3, N) in the scanner's frame."""
        with np.errstate(all="ignore"):
            rotated = self.pose[:3, :3].T.astype(np.float32) @ points[:, :3].T
            return rotated - (self.position @ self.pose[:3, :3]).astype(np.float32)[:, None]


class _Location(NamedTuple):
    """`axis` is normal to the scan lines or, where they have no common normal, to the ground."""

    position: np.ndarray
    axis: np.ndarray
    has_rings: bool = False
    is_certain: bool = True

    @property
    def is_at_origin(self) -> bool:
        return bool(np.linalg.norm(self.position) < AT_ORIGIN_M)


def locate_scanner(scans: Sequence[Scan]) -> ScannerGeometry | None:
    """Return the geometry that a few scans of one LiDAR show, or None if they have next to no returns."""
    samples = [scan.points[sample_returns(scan, SURVEY_POINTS // len(scans)), :3] for scan in scans]
    points = np.vstack(samples).astype(np.float64)
    if len(points) < MIN_POINTS:
        return None
    ranges = np.linalg.norm(points, axis=1)
    min_range = min(OWN_VEHICLE_M, OWN_VEHICLE_SHARE * float(np.median(ranges)))
    points = points[ranges > min_range]
    planes = largest_planes(points)
    position, axis, has_rings, is_certain = _locate(points, planes, scans[int(np.argmax([*map(len, samples)]))])
    ups = up_candidates(planes, position, axis)
    pose = rigid(frame_about(axis if axis @ ups[0] >= 0 else -axis), position)
    return ScannerGeometry(pose, has_rings, ups, min_range, is_certain)


def _locate(points: np.ndarray, planes: list[Plane], scan: Scan) -> _Location:
    """Locate the scanner from a sample of several scans, the planes in that sample, and one whole scan."""
    ground = find_ground(planes, points)
    origin_is_low, origin_is_vehicles = -ground.offset < AXLE_HEIGHT_M, is_vehicle_origin(planes, points)
    by_rings = None if origin_is_vehicles else _from_rings(fit_rings(_without_ground(points, ground), np.zeros(3)))
    if by_rings and by_rings.is_at_origin and not origin_is_low:
        return by_rings

    found = _from_segments(nearest_neighbour_groups(scan), points, ground)
    if not (by_rings and by_rings.is_at_origin):  # rings that are found elsewhere may be a raster's, by chance
        found = found or _from_segments(successive_groups(scan), points, ground)
    if by_rings and (found is None or (found.is_at_origin and by_rings.is_at_origin)):
        return by_rings._replace(is_certain=False)
    if origin_is_low and (found is None or _may_be_merged(found, points)):
        occlusions = OcclusionModel(scan.points[sample_returns(scan, OCCLUSION_POINTS), :3], ground)
        position = occlusions.best_position()
        if position.any() and (found is None or occlusions.prefers(position, found.position)):
            guess = _from_rings(fit_rings(points, position, ground.normal)) or _Location(position, ground.normal)
            return guess._replace(is_certain=origin_is_vehicles or found is not None)
    return found or _Location(np.zeros(3), ground.normal)


def _may_be_merged(found: _Location, points: np.ndarray) -> bool:
    """Return whether the cloud may hold several scanners, of which the segments show only one."""
    is_all_round = np.linalg.norm(unit(points - found.position).mean(0)) < ONE_SIDED
    return bool(is_all_round and found.position.any() and not found.has_rings)


def _without_ground(points: np.ndarray, ground: Plane) -> np.ndarray:
    """Drop the ground if the origin lies on it, since it would then look like one sharp ring."""
    above = points[np.abs(ground.heights(points)) > 2 * ON_GROUND_M]
    return above if abs(ground.offset) < ON_GROUND_M and len(above) > MIN_POINTS else points


def _from_rings(fit: RingFit) -> _Location | None:
    return _Location(fit.position, fit.axis, has_rings=True) if fit.sharpness >= SHARP_RINGS else None


def _from_segments(groups: np.ndarray, points: np.ndarray, ground: Plane) -> _Location | None:
    segments = Segments(groups, ground)
    position = segments.scanner_position()
    if position is None:
        return None
    axis = segments.spin_axis(position)
    # Rings are more exact, but a raster's lines look like rings from a position that is not its own.
    by_rings = _from_rings(fit_rings(points, position) if axis is None else refine_rings(points, position, axis))
    if by_rings and np.linalg.norm(by_rings.position - position) < AT_ORIGIN_M:
        return by_rings
    return _Location(position, ground.normal if axis is None else axis)
