"""What is lacking in a set of board poses, and what is wrong with the board's or the lens's description."""

from collections import Counter
from dataclasses import replace

import numpy as np

from ...model.lens import Intrinsics
from ...model.rig import Board
from .view import View, misfit_with

ENOUGH_POSES = 10
ENOUGH_TILT = np.radians(10)  # the standard deviation between poses
ENOUGH_SPREAD = 0.7  # of the board's places, in its radii
ENOUGH_DEPTH = 0.12  # of its distance, as a share of the mean
ENOUGH_SPIN = np.radians(15)
FOCAL_TRIALS = 1.06 ** np.arange(-16, 17)
MIN_FOCAL_ERROR = 0.04


def lacking_poses(views: list[View], by_outline: bool = False) -> list[str]:
    """Directions are those of the image."""
    lacking = [f"add poses: there are {len(views)}, and {ENOUGH_POSES} or more are best"] * (len(views) < ENOUGH_POSES)
    if not views:
        return lacking
    poses = np.array([view.pose for view in views])
    places, radius = poses[:, :3, 3], np.median([view.radius for view in views])
    distances, turns = np.linalg.norm(places, axis=1), np.arctan2(poses[:, 1, 0], poses[:, 0, 0])
    wishes = {
        "tilt the board up and down": poses[:, 1, 2].std() < ENOUGH_TILT,
        "turn the board left and right": poses[:, 0, 2].std() < ENOUGH_TILT,
        "move the board across the image": np.hypot(*places[:, :2].std(0)) < ENOUGH_SPREAD * radius,
        "hold the board nearer and further": distances.std() < ENOUGH_DEPTH * distances.mean(),
        "stand the board on a corner": by_outline and np.abs(np.sin(2 * turns)).mean() < np.sin(2 * ENOUGH_SPIN),
    }
    return lacking + [wish for wish, is_lacking in wishes.items() if is_lacking]


def usual_squares(views: list[View]) -> tuple[int, int]:
    """The board's squares along each side: the largest count that is not rare, since a view may be cut off."""
    votes = Counter(view.squares for view in views)
    return max((squares for squares in votes if 3 * votes[squares] >= max(votes.values())), key=np.prod)


def count_conflict(views: list[View], board: Board) -> str:
    described = tuple(sorted((count + 1 for count in board.inner_corners), reverse=True))
    seen, matches = usual_squares(views), sum(view.squares == described for view in views)
    if 3 * matches >= len(views) or (matches and np.less_equal(seen, described).all()):
        return ""
    cause = "count the corners where four squares meet, not the squares"
    if tuple(count + 1 for count in seen) != described:
        cause = "correct inner_corners, or keep the whole board in view"
    columns, rows = board.inner_corners
    shown = f"{seen[0] - 1}×{seen[1] - 1}"
    return f"the board is described with {columns}×{rows} inner_corners, but the images show {shown}: {cause}"


def square_conflict(described: float, measured: float) -> str:
    units = {"millimetres": 1000, "centimetres": 100, "inches": 39.37}
    unit = next((name for name, factor in units.items() if abs(np.log(described / measured / factor)) < 0.1), None)
    cause = f"give square in metres, not {unit}" if unit else "measure a square again"
    return f"the board's square is described as {described:g} m, but the LiDAR measures {measured:.4f} m: {cause}"


def focal_conflict(intrinsics: Intrinsics, factor: float) -> str:
    given = intrinsics.matrix[0, 0]
    return (
        f"the intrinsics contradict the board: their focal length is {given:.0f} pixels, and the data prefers about "
        f"{factor * given:.0f}; calibrate the camera again, at this resolution"
    )


def lens_conflict(views: list[View], intrinsics: Intrinsics) -> str:
    """From the images alone: whether another focal length, or no distortion, makes the board far more even."""

    def misfit(lens: Intrinsics) -> float:
        return float(np.mean([misfit_with(view, lens) for view in views[:8]]))

    given = misfit(intrinsics)
    trials = [replace(intrinsics, matrix=intrinsics.matrix @ np.diag([factor, factor, 1])) for factor in FOCAL_TRIALS]
    misfits = [misfit(lens) for lens in trials]
    undistorted = misfit(replace(intrinsics, model="plumb_bob", distortion=()))
    if undistorted < min(0.5 * given, *misfits):
        return "the intrinsics contradict the board: the images look rectified, but the intrinsics have distortion"
    factor = FOCAL_TRIALS[np.argmin(misfits)]
    return (
        focal_conflict(intrinsics, factor) if min(misfits) < 0.5 * given and abs(factor - 1) > MIN_FOCAL_ERROR else ""
    )
