"""The point of a cloud's frame from which its rays set out."""

import numpy as np

from ..model.data import Scan
from .geometry import shapes, unit
from .scanner import locate_scanner, sample_returns
from .scanner.ground import largest_planes

OFF_ORIGIN_M = 0.3  # nearer than this, the scanner's place changes no ray by much
ON_GROUND_M = 0.08  # no scanner is this low, but a vehicle's frame may be
CLEARLY_FLATTER = 0.3
SAMPLES = 3000


def ray_origin(scan: Scan) -> np.ndarray:
    """The frame's own origin, unless the scan clearly shows another: a wrong place is worse than a rough one."""
    scanner = locate_scanner([scan])
    if scanner is None or np.linalg.norm(scanner.position) < OFF_ORIGIN_M:
        return np.zeros(3)
    points = scan.points[sample_returns(scan, 300_000), :3].astype(float)
    if _starts_on_the_ground(points[:SAMPLES]):
        return scanner.position
    from scipy.spatial import cKDTree

    # Range noise spreads a piece of scan line into a sliver, whose plane holds the scanner.
    normals = shapes(points[cKDTree(points, balanced_tree=False).query(points[:SAMPLES], 6)[1]])[1][:, :, 0]
    sines = [np.abs((normals * unit(points[:SAMPLES] - place)).sum(1)) for place in (np.zeros(3), scanner.position)]
    own, found = np.percentile(sines, 25, axis=1)
    return scanner.position if found < CLEARLY_FLATTER * own else np.zeros(3)


def _starts_on_the_ground(points: np.ndarray) -> bool:
    """Whether the origin lies in a level plane with next to nothing under it, as a vehicle's frame does."""
    level = (
        plane for plane in largest_planes(points) if abs(plane.offset) < ON_GROUND_M and plane.normal[2] ** 2 > 0.98
    )
    return any(np.mean(points @ plane.normal * np.sign(plane.normal[2]) < -0.3) < 0.01 for plane in level)
