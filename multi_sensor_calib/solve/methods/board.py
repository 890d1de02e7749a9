"""The board method: one camera against one LiDAR, from the frames in which it sees a board. See docs/boards.md."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...compute.parallel import parallel_map
from ...compute.sampling import evenly
from ...model.lens import Intrinsics
from ...model.pose import inverse, local_coordinates, rigid
from ...model.result import Diagnostics
from ...model.rig import Board
from ..estimate import Estimate, PairProblem
from ..frontend.board.detection import BoardDetection, usual_squares
from ..frontend.camera import CameraFrontend
from ..frontend.lidar import LidarFrontend
from ..frontend.sensor_data import SensorData
from ..initialise.board import (
    MIN_OUTLINE_POSES,
    TOO_FEW_RETURNS,
    BoardFrame,
    BoardHypothesis,
    observe_board,
    search_boards,
)
from ..problem import Key, Marginals, RelativePose, Variable, log_evidence
from ..problem.blocks import FLAT
from ..problem.board_blocks import LIKELY_FAULTS, NOTHING_TRUSTED, BoardBlocks, BoardSigmas, BoardSolution
from ..problem.factors.board import MIN_POSES
from ..verdict import board as verdict
from ..verdict.stretches import left_out_warnings

METHOD = "board"
MAX_POSES, MAX_RANGE_M = 100, 40.0
SAME_POSE_SHARE = 0.06  # of the board's radius: corners that moved less give no new evidence
OUTLIER_CHI_SQUARE = 45.0  # of eight residuals: sound poses seldom reach it, even with their heavy tails
MIN_INLIER_SHARE = 0.5  # of the poses that the LiDAR covers
ADVICE = "hold it still, within the LiDAR's beams and clear of walls, and check that images and scans are paired"
POSE_CORRELATION = 0.03  # poses share a little of their errors, so no number of them removes all
NOTABLE_SQUARE_ERROR, MAX_SQUARE_ERROR = 0.015, 0.045  # between these, a printer or the LiDAR may be to blame
NOTABLE_RANGE_OFFSET_M, CLEAR_SIGMAS = 0.01, 4.0


def measure_boards(data: SensorData, camera: CameraFrontend, lidar: LidarFrontend, hint: np.ndarray | None) -> Estimate:
    board, detections, pair = data.rig.settings.board, camera.boards(), RelativePose(lidar.key, camera.key)
    if not detections:
        return Estimate(METHOD, reason=_not_seen(board))
    if board and not board.marker and (conflict := verdict.count_conflict(list(detections.values()), board)):
        return Estimate(METHOD, reason=conflict, wants_more=False)
    paired = evenly([index for index in data.frames_with(lidar.key) if index in detections], MAX_POSES)
    distinct = _distinct_poses({index: detections[index] for index in paired})
    if len(distinct) < MIN_POSES:
        lacking = "; ".join(verdict.lacking_poses(list(distinct.values())))
        return Estimate(METHOD, reason=f"the board must be seen in {MIN_POSES} or more different poses: {lacking}")

    left_out = {index: "the camera shows no board" for index in range(len(data.frames)) if index not in detections}
    left_out |= {index: "the board is where it was in an earlier frame" for index in paired if index not in distinct}
    origin = lidar.scanner.ray_origin if lidar.scanner else np.zeros(3)
    frames = [BoardFrame(index, seen, partial(_cloud, lidar, index, origin)) for index, seen in distinct.items()]
    reason = f"the camera sees the board, but {lidar.key} does not show it in like poses: {ADVICE}"
    estimate = Estimate(METHOD, reason=reason)
    if found := search_boards(pair, frames, board.square if board else None, hint):
        blocks = BoardBlocks(pair, rigid(None, -origin), by_outline=found.outline is not None)
        estimate = _from_inliers(blocks, frames, found, left_out, partial(_conclude, blocks, camera.intrinsics, board))
    is_unexplained = estimate.wants_more and (estimate.reason or 3 * len(estimate.frames) < 2 * len(frames))
    if is_unexplained and (conflict := verdict.intrinsics_conflict(list(distinct.values()), camera.intrinsics)):
        estimate = replace(estimate, reason=conflict, wants_more=False)
    return replace(estimate, warnings=(*estimate.warnings, *left_out_warnings(left_out, data.frames)))


def _distinct_poses(detections: dict[int, BoardDetection]) -> dict[int, BoardDetection]:
    """Return each pose once, and all counted from the same corner as far as that can be told."""
    kept: dict[int, BoardDetection] = {}
    x_axes = np.reshape([one.pose[:3, 0] for one in detections.values()], (-1, 3))
    usual_axis = np.linalg.eigh(x_axes.T @ x_axes)[1][:, -1]
    for index, one in detections.items():
        if all(one.movement(other) > SAME_POSE_SHARE for other in kept.values()):
            kept[index] = one if one.pose[:3, 0] @ usual_axis > 0 else one.rotated_half_turn()
    return kept


def _cloud(lidar: LidarFrontend, index: int, origin: np.ndarray) -> np.ndarray:
    scan = lidar.scan(index)
    points = scan.points[scan.returned] - np.r_[origin, 0].astype(np.float32)
    x, y, z = np.abs(points.T[:3])
    return np.nan_to_num(points[np.maximum(np.maximum(x, y), z) < MAX_RANGE_M], posinf=0, neginf=0)


def _from_inliers(
    blocks: BoardBlocks, frames: list[BoardFrame], found: BoardHypothesis, left_out: dict[int, str], conclude: Callable
) -> Estimate:
    """Drop the worst frame until the rest agree, and conclude from those. Dropped frames join `left_out`."""
    if blocks.by_outline:
        squares = usual_squares([one.detection for one in frames])
        left_out |= {n: "the camera sees only a part of the board" for n, seen, _ in frames if seen.squares != squares}
        frames = [one for one in frames if one.frame not in left_out]
    outcomes = parallel_map(partial(observe_board, found=found), frames)
    left_out |= {one.frame: outcome for one, outcome in zip(frames, outcomes, strict=True) if isinstance(outcome, str)}
    kept = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    covered = sum(outcome is not TOO_FEW_RETURNS for outcome in outcomes)
    start = inverse(blocks.T_scanner_cloud) @ found.alignment.pose
    while len(kept) >= max(MIN_OUTLINE_POSES if blocks.by_outline else MIN_POSES, MIN_INLIER_SHARE * covered):
        solution = problem, factor, _, _ = blocks.solve(kept, start, found.alignment.square, NOTHING_TRUSTED)
        squared_distances = factor.noise.squared_distances(factor.residuals(problem.values_of(factor))[0])
        if factor.noise.is_plausible and squared_distances.max() < OUTLIER_CHI_SQUARE:
            return conclude(solution)
        outlier = kept.pop(int(squared_distances.argmax()))
        left_out[outlier.frame] = "the board disagrees with its other poses, as it does if it moves or bends"
    reason = f"the camera and the LiDAR agree on only {len(kept)} of the board's {len(frames)} poses: {ADVICE}"
    return Estimate(METHOD, reason=reason)


def _not_seen(board: Board | None) -> str:
    if board and board.marker:
        return f"no ChArUco board was found in the images: check its inner_corners and dictionary ({board.dictionary})"
    return "no checkerboard was found in the images: hold it in full view, sharp, with squares of 12 pixels or more"


def _conclude(blocks: BoardBlocks, intrinsics: Intrinsics, board: Board | None, doubting: BoardSolution) -> Estimate:
    """The pose takes the sensors and the board as described. `doubting` trusted neither square nor focal length."""
    pair, by_outline, observations = blocks.pair, blocks.by_outline, doubting.factor.observations
    square_key, range_key, focal_key = (Key(quantity, pair) for quantity in BoardSigmas._fields)
    focal_error = doubting.problem.state[focal_key].item()
    square_error = abs(np.log(doubting.square / board.square)) if board else 0
    conflict, warnings = "", []
    if abs(focal_error) > max(verdict.MIN_FOCAL_ERROR, _margin(doubting, focal_key)):
        conflict = verdict.focal_conflict(intrinsics, 1 + focal_error)
    elif board and square_error > max(MAX_SQUARE_ERROR, _margin(doubting, square_key)):
        conflict = verdict.square_conflict(board.square, doubting.square)
    elif board and square_error > max(NOTABLE_SQUARE_ERROR, _margin(doubting, square_key)):
        warnings.append(verdict.square_conflict(board.square, doubting.square))

    if board and not conflict:
        square, priors = board.square, (BoardSigmas(0, 0, 0), LIKELY_FAULTS)
    else:
        square, priors = doubting.square, (BoardSigmas(FLAT, 0, 0), LIKELY_FAULTS._replace(square=FLAT))
    plain, faulty = (blocks.solve(observations, doubting.pose, square, sigmas) for sigmas in priors)
    range_offset = faulty.problem.state[range_key].item()
    if abs(range_offset) > max(NOTABLE_RANGE_OFFSET_M, _margin(faulty, range_key)):
        warnings.insert(0, f"the LiDAR's ranges seem to be {1000 * range_offset:+.0f} mm off; the bounds allow for it")

    detections = [one.detection for one in observations]
    assumptions = ["the board stood still, and the intrinsics' principal point and distortion are right"]
    if not board:
        columns, rows = (count - 1 for count in usual_squares(detections))
        size = f"{columns}×{rows} inner corners and squares of {1000 * plain.square:.1f} mm"
        assumptions.append(f"the board, which was not described, has {size}")
    if by_outline:
        assumptions.append("the board is a rectangle with the print in its middle: the LiDAR shows only its outline")
    covariance, solved = _covariances(pair, plain, faulty)
    return Estimate(
        METHOD,
        pose=plain.pose,
        covariance=covariance,
        solved=solved,
        reason=conflict or verdict.ambiguity(observations, plain.square, by_outline),
        advice="; ".join(verdict.lacking_poses(detections, by_outline)) or "add more poses, nearer to the sensors",
        wants_more=not conflict,
        warnings=tuple(warnings),
        assumptions=tuple(assumptions),
        frames=tuple(one.frame for one in observations),
        residuals=plain.factor.frame_residuals(plain.problem.values_of(plain.factor), intrinsics),
        diagnostics=Diagnostics("outline" if by_outline else "pattern", timing="standing still", residual_unit="px"),
    )


def _covariance(solution: BoardSolution, variable: Variable) -> np.ndarray:
    """Return a marginal covariance, with the design effect of the errors that all poses share."""
    correlation = POSE_CORRELATION * solution.factor.noise.own_share
    return Marginals(solution.problem).of(variable) * (1 + correlation * (len(solution.factor.observations) - 1))


def _margin(solution: BoardSolution, key: Key) -> float:
    return CLEAR_SIGMAS * float(np.sqrt(_covariance(solution, key).item()))


def _covariances(pair: RelativePose, plain: BoardSolution, faulty: BoardSolution) -> tuple[np.ndarray, PairProblem]:
    """Return the mixture of the covariances without and with faults, and the plain problem with what it leaves out."""
    probability = np.exp(-np.logaddexp(0, log_evidence(plain.problem) - log_evidence(faulty.problem)))
    bias, covariance = local_coordinates(plain.pose, faulty.pose), _covariance(plain, pair)
    # Half of a known bias's square puts the 95% bound at about that bias plus one and a half standard deviations.
    by_faults = probability * (_covariance(faulty, pair) + np.outer(bias, bias) / 2 - covariance)
    (variances, axes), by_correlation = np.linalg.eigh(by_faults), covariance - Marginals(plain.problem).of(pair)
    return covariance + by_faults, PairProblem(plain.problem, by_correlation, axes * variances.clip(0) @ axes.T)
