"""How the errors of a camera's intrinsics move a scan edge on the edge maps, which were made through the given ones."""

from functools import lru_cache

import numpy as np

from ....model.lens import Intrinsics
from ....model.lens_errors import ERROR_COUNT, with_errors
from ...frontend.edges.image_edges import SEARCH, EdgeMaps
from ...frontend.edges.stereographic import StereographicGrid, plane_to_rays

STEP = 1e-4  # of the finite differences, in radians and in the errors
DAMPING = 0.02  # of the focal length: keeps the Jacobian finite where a lens model folds back


def intrinsics_jacobian(images: EdgeMaps, level: int, pixels: np.ndarray) -> np.ndarray:
    """Return the Jacobian (2, errors, N) of projecting through the true lens and back through the given one.

    `pixels` (2, N) are on this level's grid. A lens is smooth, so the Jacobian is tabulated on a coarse one.
    """
    grid, coarse = images.grids[level], images.grids[SEARCH]
    table = _table(images.intrinsics, tuple(coarse.corner), coarse.pixel_angle, coarse.size)
    columns, rows = ((pixels + 0.5) * (grid.pixel_angle / coarse.pixel_angle)).astype(int)
    cells = rows.clip(0, coarse.size[1] - 1) * coarse.size[0] + columns.clip(0, coarse.size[0] - 1)
    return table.take(cells, 2) / np.float32(grid.pixel_angle)


@lru_cache(8)
def _table(intrinsics: Intrinsics, corner: tuple[float, ...], pixel_angle: float, size: tuple[int, int]) -> np.ndarray:
    """Return the Jacobian (2, errors, cells) on the stereographic plane, at each pixel of this grid."""
    grid = StereographicGrid(np.array(corner), pixel_angle, size)
    plane = (np.dstack(np.meshgrid(*map(np.arange, size))).reshape(-1, 2) - grid.centre) * pixel_angle
    rays = plane_to_rays(plane)
    pixels = intrinsics.project(rays)
    by_plane = np.stack([intrinsics.project(plane_to_rays(plane + step)) - pixels for step in STEP * np.eye(2)], -1)
    by_errors = np.stack(
        [with_errors(intrinsics, one).project(rays) - pixels for one in STEP * np.eye(ERROR_COUNT)], -1
    )
    transposed = np.nan_to_num(by_plane).transpose(0, 2, 1)
    normal = transposed @ transposed.transpose(0, 2, 1) + (DAMPING * STEP * intrinsics.focal_length) ** 2 * np.eye(2)
    jacobian = np.linalg.solve(normal, transposed @ np.nan_to_num(by_errors))
    return np.ascontiguousarray(jacobian.transpose(1, 2, 0), np.float32)
