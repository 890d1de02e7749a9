"""Where in its cloud's frame a scanner sits, about which axis it spins, and which way is up."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model.data import Scan
from ...model.pose import frame_about, rigid
from .ground import ON_GROUND_M, ground_of, largest_planes, likely_ups
from .rings import SHARP_RINGS, fit_rings
from .viewpoint import clearest_view

SURVEY_POINTS = 4000
FEWEST_POINTS = 100
VIEWPOINT_POINTS = 40_000
GOLDEN_RATIO = 0.6180339887
FARTHEST_M = 1e4
# Returns nearer than this share of the median range, up to a limit, are taken for the scanner's own vehicle.
OWN_VEHICLE_SHARE = 0.3
OWN_VEHICLE_M = 2.2


@dataclass(frozen=True, eq=False)
class Scanner:
    """`pose` is T_cloud_scanner, with z normal to the scan lines. `ups` are candidates for up, likeliest first."""

    pose: np.ndarray
    has_rings: bool
    ups: tuple[np.ndarray, ...]
    nearest: float

    @property
    def position(self) -> np.ndarray:
        return self.pose[:3, 3]

    @property
    def axis(self) -> np.ndarray:
        return self.pose[:3, 2]

    def local(self, points: np.ndarray) -> np.ndarray:
        """Points (N, 3 or 4) of the cloud as float32 (3, N) in the scanner's frame."""
        with np.errstate(all="ignore"):
            local = self.pose[:3, :3].T.astype(np.float32) @ points[:, :3].T
            return local - (self.position @ self.pose[:3, :3]).astype(np.float32)[:, None]


def locate_scanner(scans: Sequence[Scan]) -> Scanner | None:
    """From a few scans of one LiDAR; None if they have next to no returns."""
    samples = [scan.points[sample_returns(scan, SURVEY_POINTS // len(scans)), :3] for scan in scans]
    points = np.vstack(samples).astype(np.float64)
    ranges = np.linalg.norm(points, axis=1)
    if len(points) < FEWEST_POINTS:
        return None
    nearest = min(OWN_VEHICLE_M, OWN_VEHICLE_SHARE * float(np.median(ranges)))
    points = points[ranges > nearest]
    planes = largest_planes(points)
    ground = ground_of(planes, points)
    # Seen from on it, the ground itself is one sharp ring.
    apart = np.abs(points @ ground.normal - ground.offset) > (abs(ground.offset) < ON_GROUND_M) * 2 * ON_GROUND_M
    position, axis, sharpness = fit_rings(points[apart] if apart.sum() > FEWEST_POINTS else points, np.zeros(3))
    if sharpness < SHARP_RINGS:
        fullest = scans[int(np.argmax([len(sample) for sample in samples]))]
        viewpoint, up = clearest_view(fullest.points[sample_returns(fullest, VIEWPOINT_POINTS), :3], ground)
        if viewpoint.any():
            position, axis, sharpness = fit_rings(points, viewpoint, up)
        if sharpness < SHARP_RINGS:
            position, axis = viewpoint, up
    ups = likely_ups(planes, position, axis)
    axis = axis if axis @ ups[0] >= 0 else -axis
    return Scanner(rigid(frame_about(axis), position), sharpness >= SHARP_RINGS, ups, nearest)


def sample_returns(scan: Scan, count: int) -> np.ndarray:
    """The indices of at most `count` returns, drawn evenly whatever the order of the points."""
    total = len(scan.points)
    # A stride of the golden ratio falls in step with no scan pattern.
    stride = next(n for n in itertools.count(round(GOLDEN_RATIO * total)) if math.gcd(n, total) == 1)
    drawn = np.arange(min(total, 4 * count)) * stride % max(1, total)
    x, y, z, _ = np.abs(scan.points.take(drawn, 0)).T
    sizes = np.maximum(np.maximum(x, y), z)
    return drawn[(sizes > 0) & (sizes < FARTHEST_M)][:count]
