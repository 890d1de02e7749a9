"""What stands in the way of a board's pass: a wrong description, an ambiguous pose, or too little variety."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ...compute.sampling import evenly
from ...model.lens import Intrinsics
from ...model.rig import Board
from ..frontend.board.detection import BoardDetection, reprojection_error, usual_squares
from ..frontend.board.pattern import pattern_score
from ..geometry import unit
from ..problem.factors.board import BoardObservation
from ..problem.lens_doubt import with_errors

FOCAL_TRIALS, MIN_FOCAL_ERROR = 1.06 ** np.arange(-16, 17), 0.04
CENTRE_STEPS, MIN_CENTRE_ERROR = 0.1 / 1.5 ** np.arange(10), 0.015  # in image widths; less only widens the bounds
SHAPE_TRIALS = np.outer([-1, 1], 0.01 * 1.3 ** np.arange(14)).ravel()  # relative errors at the image's corners
RECTIFIED_GAIN = 1.2  # a rectified image is likelier than a distortion that looks alike
CONFLICT = "the intrinsics contradict the board:"
UNITS = {"millimetres": 1000, "centimetres": 100, "inches": 39.37}
MIN_LEVER = 0.15  # of some pose about the boards' common normal: its tilt, or its offset in diagonals
SLIPS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1], [2, 0], [-2, 0], [0, 2], [0, -2]])  # these keep the colours
SLIP_DEPTH_M, SLIP_SHARE = 0.03, 0.97  # a slip competes if no board leaves its plane by more, and it scores as well
ENOUGH_POSES = 10
ENOUGH_TILT, ENOUGH_SPIN = np.radians(10), np.radians(15)  # the standard deviation of the normal; the angle from level
ENOUGH_SPREAD, ENOUGH_DEPTH = 0.7, 0.12  # standard deviations: across the image in radii, and of the relative distance


def count_conflict(detections: Sequence[BoardDetection], board: Board) -> str:
    described = tuple(sorted((count + 1 for count in board.inner_corners), reverse=True))
    seen, matches = usual_squares(detections), sum(one.squares == described for one in detections)
    if 3 * matches >= len(detections) or (matches and np.less_equal(seen, described).all()):
        return ""
    cause = "count the corners where four squares meet, not the squares"
    if tuple(count + 1 for count in seen) != described:
        cause = "correct inner_corners, or keep the whole board in view"
    (columns, rows), shown = board.inner_corners, f"{seen[0] - 1}×{seen[1] - 1}"
    return f"the board is described with {columns}×{rows} inner_corners, but the images show {shown}: {cause}"


def square_conflict(described: float, measured: float) -> str:
    units = [name for name, factor in UNITS.items() if abs(np.log(described / measured / factor)) < 0.1]
    cause = f"give square in metres, not {units[0]}" if units else "measure a square again"
    return f"the board's square is described as {described:g} m, but the LiDAR measures {measured:.4f} m: {cause}"


def focal_conflict(intrinsics: Intrinsics, factor: float) -> str:
    given = intrinsics.matrix[0, 0]
    return (
        f"{CONFLICT} their focal length is {given:.0f} pixels, and the data prefers about "
        f"{factor * given:.0f}; calibrate the camera again, at this resolution"
    )


def centre_conflict(intrinsics: Intrinsics, error: np.ndarray) -> str:
    """`error` (2,) is the step to the principal point that fits, in image widths."""
    given = intrinsics.matrix[:2, 2]
    cx, cy = given + error * intrinsics.resolution[0]
    return (
        f"{CONFLICT} their principal point is cx {given[0]:.0f}, cy {given[1]:.0f}, and the "
        f"data prefers about cx {cx:.0f}, cy {cy:.0f}, as if the images were cropped; calibrate the camera again"
    )


def intrinsics_conflict(detections: Sequence[BoardDetection], intrinsics: Intrinsics) -> str:
    """Return the conflict if intrinsics with one usual fault undone halve the corners' reprojection error."""

    def error(other: Intrinsics) -> float:
        return float(np.mean([reprojection_error(one, other) for one in evenly(detections, 8)]))

    def changed(focal: float = 0, aspect: float = 0, distortion: float = 0, centre: ArrayLike = (0, 0)) -> Intrinsics:
        return with_errors(intrinsics, np.r_[focal, aspect, distortion, centre])

    factor = min(FOCAL_TRIALS, key=lambda factor: error(changed(factor - 1)))
    centre = _best_centre(lambda shift: error(changed(centre=shift)))
    stretched = min((changed(aspect=share) for share in SHAPE_TRIALS / 2), key=error)
    distorted = min((changed(distortion=share) for share in SHAPE_TRIALS), key=error)
    rectified = replace(intrinsics, model="plumb_bob", distortion=())
    (fx, fy, _), k1 = stretched.matrix.diagonal(), distorted.distortion[0]
    errors = {
        f"{CONFLICT} the images look rectified, but the intrinsics have distortion": error(rectified) / RECTIFIED_GAIN,
        f"{CONFLICT} the data prefers k1 {k1:.2f}; raw images need their camera's distortion": error(distorted),
        f"{CONFLICT} the data prefers fx / fy = {fx / fy:.3f}, as if the images were stretched": error(stretched),
    }
    if abs(factor - 1) > MIN_FOCAL_ERROR:
        errors[focal_conflict(intrinsics, factor)] = error(changed(factor - 1))
    if np.abs(centre).max() > MIN_CENTRE_ERROR:
        errors[centre_conflict(intrinsics, centre)] = error(changed(centre=centre))
    conflict = min(errors, key=errors.__getitem__)
    return conflict if errors[conflict] < error(intrinsics) / 2 else ""


def _best_centre(cost: Callable[[np.ndarray], float]) -> np.ndarray:
    """Return the shift (2,) of the principal point with the least cost, by a pattern search with ever shorter steps."""
    best, least = np.zeros(2), cost(np.zeros(2))
    for size in CENTRE_STEPS:
        for step in size * np.vstack([np.eye(2), -np.eye(2)]):
            if (trial := cost(best + step)) < least:
                best, least = best + step, trial
    return best


def ambiguity(observations: Sequence[BoardObservation], square: float, by_outline: bool) -> str:
    """Return the failure reason if the poses also fit rotated by half a turn, or moved on by a square."""
    poses = np.array([one.detection.pose for one in observations])
    offsets, normals = poses[:, :3, 3] - poses[:, :3, 3].mean(0), poses[:, :3, 2]
    levers = np.concatenate([offsets / (2 * observations[0].detection.radius), normals])
    if np.linalg.norm(np.cross(levers, unit(normals.mean(0))), axis=1).max() < MIN_LEVER:
        return "the poses fit as well with the camera upside down: move the board across the image, and tilt it"

    def score(slip: np.ndarray) -> float:
        return sum(pattern_score(returns, seen, slip @ seen.pose[:3, :2]) for _, seen, returns in observations)

    slips = [slip for slip in SLIPS @ poses[0, :3, :2].T if np.abs(normals @ slip).max() * square < SLIP_DEPTH_M]
    if slips and not by_outline and max(map(score, slips)) > SLIP_SHARE * score(np.zeros(3)):
        return "the pattern fits as well a square further on: tilt the board, and keep it within the LiDAR's beams"
    return ""


def lacking_poses(detections: list[BoardDetection], by_outline: bool = False) -> list[str]:
    """Return what the user should do to vary the board's poses. Directions are those of the image."""
    count = len(detections)
    lacks = {f"add poses: there are {count}, and {ENOUGH_POSES} or more are best": count < ENOUGH_POSES}
    if detections:
        poses, radius = np.array([one.pose for one in detections]), np.median([one.radius for one in detections])
        distances, spins = np.linalg.norm(poses[:, :3, 3], axis=1), np.arctan2(poses[:, 1, 0], poses[:, 0, 0])
        lacks |= {
            "tilt the board up and down": poses[:, 1, 2].std() < ENOUGH_TILT,
            "turn the board left and right": poses[:, 0, 2].std() < ENOUGH_TILT,
            "move the board across the image": np.hypot(*poses[:, :2, 3].std(0)) < ENOUGH_SPREAD * radius,
            "hold the board nearer and further": distances.std() < ENOUGH_DEPTH * distances.mean(),
            "stand the board on a corner": by_outline and np.abs(np.sin(2 * spins)).mean() < np.sin(2 * ENOUGH_SPIN),
        }
    return [advice for advice, is_lacking in lacks.items() if is_lacking]
