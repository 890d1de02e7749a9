"""A printed board on a stand in a hall, at poses that a person would choose."""

import dataclasses
import random
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from ..model.aruco import dictionary_of
from ..model.lens import Intrinsics
from ..model.pose import inverse, rigid, rotation_from_rpy, transform
from ..model.rig import Board
from .rooms import LAMPLIGHT, LOWEST_LAMP_DEG, add_hall
from .scenario import Scenario
from .world import BOX, CYLINDER, Decal, Material, World, WorldBuilder

MARGIN_SQUARES = 0.6
THICKNESS_M = 0.01
CHARUCO_PIXELS_PER_SQUARE = 120
CLEAR_RADIUS_M = 7
FLOOR_CLEARANCE_M = 0.25
POSE_ATTEMPTS = 200
PERFECT_SCORE = 4  # 2 for being in the camera's view, 1 for clearing the floor, and 1 for being scanned all over
PAPER = Material((0.88, 0.88, 0.86), 0.75, 0.005, 0.01)
STEEL = Material((0.2, 0.2, 0.22), 0.2)
INK = Decal((0.07, 0.07, 0.08), 0.1, is_image=True)


def random_board_pose(
    rng: random.Random,
    scenario: Scenario,
    lens: Intrinsics,
    T_world_camera: np.ndarray,
    is_scanned: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Draw T_world_board of the pattern's centre: x along its rows, y down, z into the board.

    The board is in the camera's view and, as far as it can be, in a LiDAR's. `is_scanned` says which world points
    (N, 3) a LiDAR sees.
    """
    size = _outer_size(scenario.board)
    xs, ys = (np.linspace(-0.5, 0.5, 7) * side for side in size)
    grid = np.stack(np.meshgrid(xs, ys, [0.0]), -1).reshape(-1, 3)
    nearest = max(1.6 * max(size), 1.4 * lens.matrix[0, 0] * max(size) / min(lens.resolution))
    best_pose, best_score = np.eye(4), -1.0
    for _ in range(POSE_ATTEMPTS):
        pose = _pose_facing_camera(rng, scenario, lens, T_world_camera, nearest)
        points = transform(pose, grid)
        share_in_view = lens.contains(lens.project(transform(inverse(T_world_camera), points))).mean()
        score = 0.0
        if share_in_view >= scenario.board_in_view:
            score += 2
        if points[:, 2].min() > FLOOR_CLEARANCE_M:
            score += 1
        score += is_scanned(points).mean()
        if score > best_score and np.isfinite(pose).all():
            best_pose, best_score = pose, score
        if best_score == PERFECT_SCORE:
            break
    return best_pose


def board_hall(rng: random.Random, sensors: np.ndarray, board: Board, T_world_board: np.ndarray) -> World:
    """Build a hall in which the board stands at that pose."""
    builder = WorldBuilder(rng, sensors)
    add_hall(builder, sensors, CLEAR_RADIUS_M)
    builder.move_to(0, 0)
    centre = transform(T_world_board, np.array([0, 0, THICKNESS_M / 2]))
    size = *_outer_size(board), THICKNESS_M
    ink = INK._replace(period=_pattern_size(board))
    builder.add(BOX, tuple(centre), size, PAPER, ink, T_world_board[:3, :3], shadow=False)

    post_top = transform(T_world_board, np.array([0, 0, 0.15]))
    # The post stands back, so that a board that leans still hides it.
    x, y = post_top[:2] + T_world_board[:2, 2] * abs(T_world_board[2, 2]) * max(size)
    builder.add(CYLINDER, (x, y, post_top[2] / 2), (0.04, 0.04, post_top[2]), STEEL)
    builder.add(CYLINDER, (x, y, 0.02), (0.5, 0.5, 0.04), STEEL)
    return dataclasses.replace(builder.build(LAMPLIGHT, LOWEST_LAMP_DEG), decal_image=_pattern_image(board))


def _pose_facing_camera(
    rng: random.Random, scenario: Scenario, lens: Intrinsics, T_world_camera: np.ndarray, nearest: float
) -> np.ndarray:
    """Draw T_world_board on the ray of a random pixel, tilted from upright within the scenario's limits."""
    pixel = np.array([rng.random(), rng.random()]) * lens.resolution
    ray = T_world_camera[:3, :3] @ lens.unproject(pixel)
    right = np.cross(ray, (0, 0, 1)) / np.hypot(*ray[:2])
    down = (0, 0, -1)
    upright = np.column_stack([right, down, np.cross(right, down)])
    tilt, pan, roll = (np.radians(rng.uniform(-limit, limit)) for limit in scenario.board_tilt_deg)
    centre = T_world_camera[:3, 3] + ray * nearest * rng.uniform(1, 2.2)
    return rigid(upright @ rotation_from_rpy(tilt, pan, 0) @ rotation_from_rpy(0, 0, roll), centre)


def _pattern_size(board: Board) -> tuple[float, float]:
    return (board.inner_corners[0] + 1) * board.square, (board.inner_corners[1] + 1) * board.square


def _outer_size(board: Board) -> tuple[float, float]:
    width, height = _pattern_size(board)
    margins = 2 * MARGIN_SQUARES * board.square
    return width + margins, height + margins


@lru_cache(4)
def _pattern_image(board: Board) -> np.ndarray:
    """Return the printed pattern, with 1 where there is ink."""
    columns, rows = (count + 1 for count in board.inner_corners)
    if board.dictionary is None:
        return (np.indices((rows, columns)).sum(0) % 2 == 0).astype(np.uint8)
    charuco = cv2.aruco.CharucoBoard((columns, rows), board.square, board.marker, dictionary_of(board))
    image = charuco.generateImage((columns * CHARUCO_PIXELS_PER_SQUARE, rows * CHARUCO_PIXELS_PER_SQUARE))
    return (image < 128).astype(np.uint8)
