"""From board poses that agree: the estimate, its bounds, and what stands in the way of a pass."""

from dataclasses import replace

import numpy as np

from ...model.lens import Intrinsics
from ...model.pose import local_coordinates
from ...model.rig import Board
from ..estimate import Estimate
from ..geometry import unit
from . import advice
from .adjust import FIXED, FOCAL, FREE, LIKELY_FAULTS, POSE, RANGE, SQUARE, Adjustment, Measurement, adjust
from .pattern import pattern_score

METHOD = "board"
NOTABLE_SQUARE_ERROR, MAX_SQUARE_ERROR = 0.015, 0.045  # between these, a printer or the LiDAR may be to blame
NOTABLE_RANGE_OFFSET_M = 0.01
CLEAR_DEVIATIONS = 4.0
MIN_LEVER = 0.15  # of some pose about the boards' common normal: its tilt, or its shift in diagonals
RIVAL_SHARE = 0.97
SLIPS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1], [2, 0], [-2, 0], [0, 2], [0, -2]])  # that keep the colours
SLIP_DEPTH_M = 0.03  # a slip that lifts any board off its plane by more is ruled out by the ranges


def conclude(
    kept: list[Measurement], doubting: Adjustment, by_outline: bool, intrinsics: Intrinsics, board: Board | None
) -> Estimate:
    """`doubting` is the adjustment that trusted neither the square nor the focal length."""
    conflict, start, square_faults = _conflict(doubting, intrinsics, board), doubting.placement, (FREE, FREE)
    if board and not conflict:
        start, square_faults = replace(start, square=board.square), (FIXED, LIKELY_FAULTS[0])
    plain = adjust(kept, start, by_outline, (square_faults[0], FIXED, FIXED))
    faulty = adjust(kept, start, by_outline, (square_faults[1], *LIKELY_FAULTS[1:]))
    views = [measurement.view for measurement in kept]
    assumptions = ["the board stood still, and the intrinsics' principal point and distortion are right"]
    if not board:
        columns, rows = (count - 1 for count in advice.usual_squares(views))
        size = f"{columns}×{rows} inner corners and squares of {1000 * plain.placement.square:.1f} mm"
        assumptions.append(f"the board, which was not described, has {size}")
    if by_outline:
        assumptions.append("the board is a rectangle with the print in its middle: the LiDAR shows only its outline")
    offset, warnings = faulty.unknowns[RANGE], []
    if abs(offset) > max(NOTABLE_RANGE_OFFSET_M, CLEAR_DEVIATIONS * np.sqrt(faulty.covariance[RANGE, RANGE])):
        warnings.append(f"the LiDAR's ranges seem to be {1000 * offset:+.0f} mm off; the bounds allow for it")
    if board and not conflict and _square_is_off(doubting, board, NOTABLE_SQUARE_ERROR):
        warnings.append(advice.square_conflict(board.square, doubting.placement.square))
    return Estimate(
        METHOD,
        plain.placement.pose,
        _covariance(plain, faulty),
        objection=conflict or _ambiguity(kept, plain.placement.square, by_outline),
        advice="; ".join(advice.lacking_poses(views, by_outline)) or "add more poses, nearer to the sensors",
        final=bool(conflict),
        warnings=tuple(warnings),
        assumptions=tuple(assumptions),
        frames_used=tuple(measurement.name for measurement in kept),
    )


def _covariance(plain: Adjustment, faulty: Adjustment) -> np.ndarray:
    """The answer takes the sensors and the board as described. Its bounds allow for the faults that are likely."""
    share = 1 / (1 + np.exp(np.clip(plain.evidence - faulty.evidence, -50, 50)))
    bias = local_coordinates(plain.placement.pose, faulty.placement.pose)
    # Half of a known bias's square puts the 95% bound at about that bias plus one and a half deviations.
    with_faults = faulty.covariance[POSE, POSE] + np.outer(bias, bias) / 2
    return (1 - share) * plain.covariance[POSE, POSE] + share * with_faults


def _conflict(doubting: Adjustment, intrinsics: Intrinsics, board: Board | None) -> str:
    margin = CLEAR_DEVIATIONS * np.sqrt(doubting.covariance[FOCAL, FOCAL])
    if abs(doubting.unknowns[FOCAL]) > max(advice.MIN_FOCAL_ERROR, margin):
        return advice.focal_conflict(intrinsics, 1 + doubting.unknowns[FOCAL])
    if board and _square_is_off(doubting, board, MAX_SQUARE_ERROR):
        return advice.square_conflict(board.square, doubting.placement.square)
    return ""


def _square_is_off(doubting: Adjustment, board: Board, share: float) -> bool:
    margin = CLEAR_DEVIATIONS * np.sqrt(doubting.covariance[SQUARE, SQUARE])
    return bool(abs(np.log(doubting.placement.square / board.square)) > max(share, margin))


def _ambiguity(kept: list[Measurement], square: float, by_outline: bool) -> str:
    """A board looks the same when turned half round, and nearly so a square further on."""
    poses = np.array([measurement.view.pose for measurement in kept])
    places, normals = poses[:, :3, 3] - poses[:, :3, 3].mean(0), poses[:, :3, 2]
    levers = np.concatenate([places / (2 * kept[0].view.radius), normals])
    if np.linalg.norm(np.cross(levers, unit(normals.mean(0))), axis=1).max() < MIN_LEVER:
        return "the poses fit as well with the camera upside down: move the board across the image, and tilt it"

    def score(slip: np.ndarray) -> float:
        return sum(pattern_score(one.surface, one.view, slip @ one.view.pose[:3, :2]) for one in kept)

    slips = [slip for slip in SLIPS @ poses[0, :3, :2].T if np.abs(normals @ slip).max() * square < SLIP_DEPTH_M]
    if slips and not by_outline and max(map(score, slips)) > RIVAL_SHARE * score(np.zeros(3)):
        return "the pattern fits as well a square further on: tilt the board, and keep it within the LiDAR's beams"
    return ""
