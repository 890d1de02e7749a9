"""The board's pose as the camera sees it.

The board's frame lies at the middle of its pattern, with x along its rows of corners and z into the board. Lengths here
are in squares, since the square's size may be unknown.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...model.data import Image
from ...model.lens import Intrinsics
from ...model.pose import local_coordinates, rigid, rotation_from_vector, transform
from ...model.rig import Board
from ..geometry import unit
from .charuco import find_charuco
from .corners import Lattice, edge_contrasts, find_lattice, grey_of, refined

MIN_POSE_CORNERS = 6
CORNER_NOISE = 2e-5  # radians: no corner is trusted beyond a fortieth of a pixel
FOCAL_PROBE = 0.01
SAME_POSE_SHARE = 0.06  # of the board's radius: corners that moved less give no new evidence


@dataclass(frozen=True, eq=False)
class View:
    pose: np.ndarray  # T_camera_board
    covariance: np.ndarray  # of a step of the board, from the corners' scatter
    focal_step: np.ndarray  # the board's step, were the focal length longer, per unit of relative change
    squares: tuple[int, int]  # along x and y, of as much of the pattern as is known
    colour: float  # 1 if the first square is bright, else -1
    grid: np.ndarray  # the corners (N, 3) on the board
    pixels: np.ndarray  # and in the image

    @property
    def radius(self) -> float:
        return float(np.hypot(*self.squares)) / 2

    @property
    def outer_corners(self) -> np.ndarray:
        return np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]) * [*self.squares, 0] / 2

    def metric_pose(self, square: float) -> np.ndarray:
        return rigid(self.pose[:3, :3], square * self.pose[:3, 3])

    def movement(self, other: "View") -> float:
        """How far the board's outer corners lie from the other's, as a share of its radius."""
        mine, theirs = (transform(view.pose, view.outer_corners) for view in (self, other))
        return float(np.linalg.norm(mine[:, None] - theirs, axis=2).min(1).max()) / self.radius

    def half_turned(self) -> "View":
        """The same board, counted from its opposite corner."""
        signs = np.array([-1, -1, 1, -1, -1, 1])
        return replace(
            self,
            pose=self.pose @ rigid(np.diag(signs[:3])),
            covariance=self.covariance * np.outer(signs, signs),
            focal_step=self.focal_step * signs,
            grid=self.grid * signs[:3],
            colour=self.colour * (-1) ** sum(self.squares),
        )


def find_view(image: Image, intrinsics: Intrinsics, board: Board | None, thorough: bool = True) -> View | None:
    grey = grey_of(image)
    if board and board.marker:
        lattice, reach = find_charuco(grey, board), (1 - board.marker / board.square) / 2
    else:
        lattice, reach = find_lattice(grey, thorough), 0.3
    if lattice is None:
        return None
    lattice = refined(grey, _long_side_first(lattice), reach)
    grid = np.c_[lattice.cells - (np.array(lattice.counts) - 1) / 2, np.zeros(len(lattice.cells))]
    centre = intrinsics.matrix[:2, 2]
    rays, longer = intrinsics.unproject(
        np.stack([lattice.pixels, centre + (lattice.pixels - centre) / (1 + FOCAL_PROBE)])
    )
    good = np.isfinite(rays + longer).all(1)
    for _ in range(2):
        if good.sum() < MIN_POSE_CORNERS or np.linalg.matrix_rank(grid[good] - grid[good][0]) < 2:
            return None
        used = np.flatnonzero(good)
        pose = _pose_from_rays(grid[used], rays[used])
        misses = np.linalg.norm(unit(transform(pose, grid[used])) - rays[used], axis=1)
        good[used] = misses < 4 * np.median(misses) + 10 * CORNER_NOISE
    return View(
        pose=pose,
        covariance=(np.mean(misses**2) / 2 + CORNER_NOISE**2) * np.linalg.inv(_information(pose, grid[used])),
        focal_step=local_coordinates(pose, _pose_from_rays(grid[used], longer[used])) / FOCAL_PROBE,
        squares=(lattice.counts[0] + 1, lattice.counts[1] + 1),
        colour=float(np.sign(np.median(edge_contrasts(grey, lattice)))),
        grid=grid[used],
        pixels=lattice.pixels[used],
    )


def misfit_with(view: View, intrinsics: Intrinsics) -> float:
    """The corners' RMS distance, in pixels, from the best flat and even grid seen through that lens."""
    rays = intrinsics.unproject(view.pixels)
    if not np.isfinite(rays).all():
        return np.inf
    misses = intrinsics.project(transform(_pose_from_rays(view.grid, rays), view.grid)) - view.pixels
    return float(np.nan_to_num(np.sqrt(np.mean(misses**2)), nan=np.inf))


def _long_side_first(lattice: Lattice) -> Lattice:
    columns, rows = lattice.counts
    if columns >= rows:
        return lattice
    return Lattice(lattice.pixels, np.c_[lattice.cells[:, 1], columns - 1 - lattice.cells[:, 0]], (rows, columns))


def _pose_from_rays(grid: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Solved in a pinhole camera that is aimed at the board, so that every lens and every part of it is alike."""
    aim = np.linalg.svd(rays.mean(0)[None])[2][::-1]
    aim[2] *= np.sign(aim[2] @ rays[0])
    aim[0] = np.cross(aim[1], aim[2])
    aimed = rays @ aim.T
    plane = np.ascontiguousarray(aimed[:, :2] / aimed[:, 2:])
    _, turn, shift = cv2.solvePnP(grid, plane, np.eye(3), None, flags=cv2.SOLVEPNP_ITERATIVE)
    turn, shift = cv2.solvePnPRefineLM(grid, plane, np.eye(3), None, turn, shift)
    return rigid(aim.T) @ rigid(rotation_from_vector(turn.ravel()), shift.ravel())


def _information(pose: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """What corners whose directions are good to one radian say about a step of the board."""
    sights = grid + pose[:3, :3].T @ pose[:3, 3]
    ranges = np.linalg.norm(sights, axis=1)[:, None, None]
    sideways = (np.eye(3) - sights[:, :, None] * sights[:, None] / ranges**2) / ranges
    jacobian = np.concatenate([np.cross(grid[:, None], sideways), sideways], 2).reshape(-1, 6)
    return jacobian.T @ jacobian
