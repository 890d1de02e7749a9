"""The board's pose as the camera sees it.

The board's frame lies at the middle of its pattern, with x along its rows of corners and z into the board. Lengths here
are in squares, since the square's size may be unknown.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ....model.aruco import dictionary_of
from ....model.data import Image
from ....model.lens import Intrinsics
from ....model.pose import local_coordinates, rigid, rotation_from_vector, transform
from ....model.rig import Board
from ...geometry import unit
from .corners import CornerGrid, edge_contrasts, find_corner_grid, refine_corners, to_grey

MIN_POSE_CORNERS = 6
CORNER_NOISE = 2e-5  # radians: no corner is trusted beyond a fortieth of a pixel
SAME_POSE_SHARE = 0.06  # of the board's radius: corners that moved less give no new evidence
LENS_PROBE = 0.01  # the step of the finite differences, as a share of the focal length or of the image's width


@dataclass(frozen=True, eq=False)
class BoardCorners:
    """What an image shows of a board, whatever the intrinsics. The fields are as in `BoardDetection`."""

    squares: tuple[int, int]
    polarity: float
    grid: np.ndarray
    pixels: np.ndarray


@dataclass(frozen=True, eq=False)
class BoardDetection:
    pose: np.ndarray  # T_camera_board
    covariance: np.ndarray  # of a step of the board, from the corners' scatter
    lens_jacobian: np.ndarray  # (6, 3) of that step, by the focal length and the principal point: see `_probed_rays`
    squares: tuple[int, int]  # along x and y, of as much of the pattern as is known
    polarity: float  # 1 if the first square is bright, else -1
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

    def movement(self, other: "BoardDetection") -> float:
        """Return how far the board's outer corners lie from the other's, as a share of its radius."""
        mine, theirs = (transform(detection.pose, detection.outer_corners) for detection in (self, other))
        return float(np.linalg.norm(mine[:, None] - theirs, axis=2).min(1).max()) / self.radius

    def rotated_half_turn(self) -> "BoardDetection":
        """Return the same board, counted from its opposite corner."""
        signs = np.array([-1, -1, 1, -1, -1, 1])
        return replace(
            self,
            pose=self.pose @ rigid(np.diag(signs[:3])),
            covariance=self.covariance * np.outer(signs, signs),
            lens_jacobian=self.lens_jacobian * signs[:, None],
            grid=self.grid * signs[:3],
            polarity=self.polarity * (-1) ** sum(self.squares),
        )


def detect_board(
    image: Image, intrinsics: Intrinsics, board: Board | None, thorough: bool = True
) -> BoardDetection | None:
    """Return the pose of the described board, or of any checkerboard, if the image shows one."""
    corners = find_corners(image, board, thorough)
    return locate_board(corners, intrinsics) if corners else None


def find_corners(image: Image, board: Board | None, thorough: bool = True) -> BoardCorners | None:
    """Return the corners of the described board, or of any checkerboard, if the image shows one."""
    grey = to_grey(image)
    if board and board.marker:
        corners, reach = _find_charuco(grey, board), (1 - board.marker / board.square) / 2
    else:
        corners, reach = find_corner_grid(grey, thorough), 0.3
    if corners is None:
        return None
    corners = refine_corners(grey, _long_side_first(corners), reach)
    grid = np.c_[corners.cells - (np.array(corners.counts) - 1) / 2, np.zeros(len(corners.cells))]
    squares = corners.counts[0] + 1, corners.counts[1] + 1
    return BoardCorners(squares, float(np.sign(np.median(edge_contrasts(grey, corners)))), grid, corners.pixels)


def locate_board(corners: BoardCorners, intrinsics: Intrinsics) -> BoardDetection | None:
    """Return the board's pose, if enough of its corners fit one."""
    grid = corners.grid
    rays, probed = intrinsics.unproject(corners.pixels), _probed_rays(corners.pixels, intrinsics)
    is_inlier = np.isfinite(rays + probed.sum(0)).all(1)
    for _ in range(2):
        if is_inlier.sum() < MIN_POSE_CORNERS or np.linalg.matrix_rank(grid[is_inlier] - grid[is_inlier][0]) < 2:
            return None
        used = np.flatnonzero(is_inlier)
        pose = _pose_from_rays(grid[used], rays[used])
        errors = np.linalg.norm(unit(transform(pose, grid[used])) - rays[used], axis=1)
        is_inlier[used] = errors < 4 * np.median(errors) + 10 * CORNER_NOISE
    steps = [local_coordinates(pose, _pose_from_rays(grid[used], others[used])) for others in probed]
    return BoardDetection(
        pose=pose,
        covariance=(np.mean(errors**2) / 2 + CORNER_NOISE**2) * np.linalg.inv(_information(pose, grid[used])),
        lens_jacobian=np.transpose(steps) / LENS_PROBE,
        squares=corners.squares,
        polarity=corners.polarity,
        grid=grid[used],
        pixels=corners.pixels[used],
    )


def centre_rotation(intrinsics: Intrinsics) -> np.ndarray:
    """Return the rotation vectors (3, 2) of the camera that offset a wrong principal point at the image's middle.

    They are for a true principal point that is one image's width further right, and one further down.
    """
    across, down = intrinsics.resolution[0] / (intrinsics.matrix.diagonal()[:2] * intrinsics.lens.central_scale)
    return np.array([[0, -down], [across, 0], [0, 0]])


def _probed_rays(pixels: np.ndarray, intrinsics: Intrinsics) -> np.ndarray:
    """Return the rays (3, N, 3) for a longer focal length, and for a principal point further right and further down.

    The last two are without `centre_rotation`, so that what is left is small and nearly linear.
    """
    centre, shifts = intrinsics.matrix[:2, 2], LENS_PROBE * intrinsics.resolution[0] * np.eye(2)
    probed = [intrinsics.unproject(centre + (pixels - centre) / (1 + LENS_PROBE))]
    for shift, rotation in zip(shifts, LENS_PROBE * centre_rotation(intrinsics).T, strict=True):
        probed.append(intrinsics.unproject(pixels - shift) @ rotation_from_vector(rotation).T)
    return np.array(probed)


def distinct_poses(detections: dict[int, BoardDetection]) -> dict[int, BoardDetection]:
    """Return each pose once, and all counted from the same corner as far as that can be told."""
    kept: dict[int, BoardDetection] = {}
    x_axes = np.reshape([one.pose[:3, 0] for one in detections.values()], (-1, 3))
    usual_axis = np.linalg.eigh(x_axes.T @ x_axes)[1][:, -1]
    for index, one in detections.items():
        if all(one.movement(other) > SAME_POSE_SHARE for other in kept.values()):
            kept[index] = one if one.pose[:3, 0] @ usual_axis > 0 else one.rotated_half_turn()
    return kept


def usual_squares(detections: Sequence[BoardDetection]) -> tuple[int, int]:
    """Return the board's squares along each side: the largest count that is not rare, since a view may be cut off."""
    votes = Counter(one.squares for one in detections)
    return max((squares for squares in votes if 3 * votes[squares] >= max(votes.values())), key=np.prod)


def reprojection_error(detection: BoardDetection | BoardCorners, intrinsics: Intrinsics) -> float:
    """Return the corners' RMS reprojection error in pixels, at the board's best pose under these intrinsics."""
    rays = intrinsics.unproject(detection.pixels)
    if not np.isfinite(rays).all():
        return np.inf
    errors = intrinsics.project(transform(_pose_from_rays(detection.grid, rays), detection.grid)) - detection.pixels
    return float(np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=np.inf))


def _long_side_first(corners: CornerGrid) -> CornerGrid:
    columns, rows = corners.counts
    if columns >= rows:
        return corners
    return CornerGrid(corners.pixels, np.c_[corners.cells[:, 1], columns - 1 - corners.cells[:, 0]], (rows, columns))


def _pose_from_rays(grid: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return T_camera_board, by PnP in a virtual pinhole camera that faces the board, which serves every lens."""
    R_aimed_camera = np.linalg.svd(rays.mean(0)[None])[2][::-1]
    R_aimed_camera[2] *= np.sign(R_aimed_camera[2] @ rays[0])
    R_aimed_camera[0] = np.cross(R_aimed_camera[1], R_aimed_camera[2])
    aimed = rays @ R_aimed_camera.T
    plane = np.ascontiguousarray(aimed[:, :2] / aimed[:, 2:])
    _, rotation, translation = cv2.solvePnP(grid, plane, np.eye(3), None, flags=cv2.SOLVEPNP_ITERATIVE)
    rotation, translation = cv2.solvePnPRefineLM(grid, plane, np.eye(3), None, rotation, translation)
    return rigid(R_aimed_camera.T) @ rigid(rotation_from_vector(rotation.ravel()), translation.ravel())


def _information(pose: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Return the 6×6 information matrix of the board's pose, for unit angular noise on each corner."""
    rays = grid + pose[:3, :3].T @ pose[:3, 3]
    ranges = np.linalg.norm(rays, axis=1)[:, None, None]
    sideways = (np.eye(3) - rays[:, :, None] * rays[:, None] / ranges**2) / ranges
    jacobian = np.concatenate([np.cross(grid[:, None], sideways), sideways], 2).reshape(-1, 6)
    return jacobian.T @ jacobian


def _find_charuco(grey: np.ndarray, board: Board) -> CornerGrid | None:
    """Return the corners found. Users give the counts in either order and OpenCV has two layouts, so all are tried."""
    dictionary = dictionary_of(board)
    markers, marker_ids, _ = cv2.aruco.ArucoDetector(dictionary).detectMarkers(grey)
    if marker_ids is None:
        return None
    best = None
    for columns, rows in (board.inner_corners, board.inner_corners[::-1]):
        has_two_layouts = rows % 2 and hasattr(cv2.aruco.CharucoBoard, "setLegacyPattern")
        for is_legacy in (False, True) if has_two_layouts else (False,):
            layout = cv2.aruco.CharucoBoard((columns + 1, rows + 1), board.square, board.marker, dictionary)
            if is_legacy:
                layout.setLegacyPattern(True)
            pixels, ids = cv2.aruco.CharucoDetector(layout).detectBoard(grey, None, None, markers, marker_ids)[:2]
            if ids is not None and len(ids) >= (len(best.cells) + 1 if best else MIN_POSE_CORNERS):
                cells = np.c_[ids.ravel() % columns, ids.ravel() // columns]
                best = CornerGrid(pixels.reshape(-1, 2).astype(float), cells, (columns, rows))
    return best
