"""What stands in the way of a board's pass: a wrong description, an ambiguous pose, or too little variety."""

from collections.abc import Callable, Sequence

import numpy as np

from ...compute.sampling import evenly
from ...model.lens import Intrinsics
from ...model.lens_errors import ASPECT, DISTORTION, FOCAL, PRINCIPAL_POINT, with_error
from ...model.rig import Board
from ..frontend.board.detection import BoardDetection, reprojection_error, usual_squares
from ..frontend.board.pattern import pattern_score
from ..geometry import unit
from ..problem.factors.board import BoardObservation
from .intrinsics import ADVICE, Contradiction, first_coefficient

FOCAL_TRIALS, MIN_FOCAL_ERROR = 1.06 ** np.arange(-16, 17), 0.04
CENTRE_STEPS, MIN_CENTRE_ERROR = 0.1 / 1.5 ** np.arange(10), 0.015  # in image widths; less only widens the bounds
SHAPE_TRIALS = np.outer([-1, 1], 0.01 * 1.3 ** np.arange(14)).ravel()  # relative errors at the image's corners
RECTIFIED_GAIN = 1.2  # a rectified image is likelier than a distortion that looks alike
UNITS = {"millimetres": 1000, "centimetres": 100, "inches": 39.37}
MIN_LEVER = 0.15  # of some pose about the boards' common normal: its tilt, or its offset in diagonals
SLIPS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1], [2, 0], [-2, 0], [0, 2], [0, -2]])  # these keep the colours
SLIP_DEPTH_M, SLIP_SHARE = 0.03, 0.97  # a slip competes if no board leaves its plane by more, and it scores as well
IMAGE_PARTS = ("top left", "top", "top right", "left", "centre", "right", "bottom left", "bottom", "bottom right")
MIN_PART_CORNERS = 8
ENOUGH_POSES = 10
ENOUGH_TILT, ENOUGH_SPIN = np.radians(10), np.radians(15)  # the standard deviation of the normal; the angle from level
ENOUGH_SPREAD, ENOUGH_DEPTH = 0.7, 0.12  # standard deviations: across the image in radii, and of the relative distance


def not_seen(board: Board | None) -> str:
    if board and board.marker:
        return f"no ChArUco board was found in the images: check its inner_corners and dictionary ({board.dictionary})"
    return "no checkerboard was found in the images: hold it in full view, sharp, with squares of 12 pixels or more"


def no_lens(error_px: float | None) -> str:
    """Return why the corners give no intrinsics. `error_px` is that of their best fit, or None if there are too few."""
    if error_px is None:
        return "the intrinsics need the board in 4 or more different poses, and 15 are better: tilt it, and move it"
    return (
        f"the corners fit the lens model only to {error_px:.1f} pixels: give another model, such as equidistant for a "
        "fisheye, and check that the board is flat and held still"
    )


def uncovered_parts(detections: Sequence[BoardDetection], intrinsics: Intrinsics) -> tuple[str, ...]:
    """Return the names of the image's ninths that hold next to no corners."""
    pixels = np.vstack([one.pixels for one in detections])
    columns, rows = (3 * pixels / intrinsics.resolution).astype(int).clip(0, 2).T
    counts = np.bincount(3 * rows + columns, minlength=len(IMAGE_PARTS))
    return tuple(name for name, count in zip(IMAGE_PARTS, counts, strict=True) if count < MIN_PART_CORNERS)


def coverage_warnings(uncovered: Sequence[str]) -> list[str]:
    advice = "the distortion there is extrapolated, and not within the bounds; hold the board there too"
    return [f"the board was not seen in the image's {', '.join(uncovered)}: {advice}"] if uncovered else []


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


def focal_conflict(intrinsics: Intrinsics, factor: float) -> Contradiction:
    given = intrinsics.matrix[0, 0]
    found = f"their focal length is {given:.0f} pixels, and the data prefers about {factor * given:.0f}"
    return _conflict(found, with_error(intrinsics, FOCAL, factor - 1))


def centre_conflict(intrinsics: Intrinsics, error: np.ndarray) -> Contradiction:
    """`error` (2,) is the step to the principal point that fits, in image widths."""
    corrected = with_error(intrinsics, PRINCIPAL_POINT, error)
    given, preferred = ("cx {:.0f}, cy {:.0f}".format(*one.matrix[:2, 2]) for one in (intrinsics, corrected))
    found = f"their principal point is {given}, and the data prefers about {preferred}, as if the images were cropped"
    return _conflict(found, corrected)


def _conflict(found: str, corrected: Intrinsics) -> Contradiction:
    return Contradiction(f"the intrinsics contradict the board: {found}; {ADVICE}", corrected)


def intrinsics_conflict(detections: Sequence[BoardDetection], intrinsics: Intrinsics) -> Contradiction | None:
    """Return the conflict if intrinsics with one usual fault undone halve the corners' reprojection error."""

    def error(other: Intrinsics) -> float:
        return float(np.mean([reprojection_error(one, other) for one in evenly(detections, 8)]))

    factor = min(FOCAL_TRIALS, key=lambda factor: error(with_error(intrinsics, FOCAL, factor - 1)))
    centre = _best_centre(lambda shift: error(with_error(intrinsics, PRINCIPAL_POINT, shift)))
    stretched = min((with_error(intrinsics, ASPECT, share) for share in SHAPE_TRIALS / 2), key=error)
    distorted = min((with_error(intrinsics, DISTORTION, share) for share in SHAPE_TRIALS), key=error)
    fx, fy, _ = stretched.matrix.diagonal()
    conflicts = [
        _conflict("the images look rectified, but the intrinsics have distortion", intrinsics.pinhole()),
        _conflict(f"the data prefers {first_coefficient(distorted)}; raw images need their distortion", distorted),
        _conflict(f"the data prefers fx / fy = {fx / fy:.3f}, as if the images were stretched", stretched),
    ]
    if abs(factor - 1) > MIN_FOCAL_ERROR:
        conflicts.append(focal_conflict(intrinsics, factor))
    if np.abs(centre).max() > MIN_CENTRE_ERROR:
        conflicts.append(centre_conflict(intrinsics, centre))
    errors = np.array([error(conflict.corrected or intrinsics) for conflict in conflicts])
    errors[0] /= RECTIFIED_GAIN
    return conflicts[errors.argmin()] if errors.min() < error(intrinsics) / 2 else None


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
