"""The estimate from a board's poses that agree: the pose, its covariance, and the faults that the data shows."""

import numpy as np

from ...model.lens import Intrinsics
from ...model.pose import local_coordinates, transform
from ...model.result import Diagnostics
from ...model.rig import Board
from ..estimate import Estimate, PairProblem
from ..frontend.board.detection import centre_rotation, usual_squares
from ..geometry import unit
from ..options import SolverOptions
from ..problem import Key, Marginals, RelativePose, Variable, diagonal, log_evidence
from ..problem.blocks import FLAT
from ..problem.board_blocks import LIKELY_FAULTS, BoardBlocks, BoardSigmas, BoardSolution
from ..problem.lens_doubt import (
    PRINCIPAL_POINT,
    WRONG_CENTRE,
    WRONG_CENTRE_PROBABILITY,
    LensDoubt,
    centre_moment,
    centre_sigma,
    lens_doubt,
)
from ..verdict import board as verdict

METHOD = "board"
POSE_CORRELATION = 0.03  # poses share a little of their errors, so no number of them removes all
NOTABLE_SQUARE_ERROR, MAX_SQUARE_ERROR = 0.015, 0.045  # between these, a printer or the LiDAR may be to blame
NOTABLE_RANGE_OFFSET_M, CLEAR_SIGMAS = 0.01, 4.0


def conclude(blocks: BoardBlocks, intrinsics: Intrinsics, board: Board | None, doubting: BoardSolution) -> Estimate:
    """The pose takes the sensors and the board as described. `doubting` trusted neither the square nor the lens."""
    pair, by_outline, observations = blocks.pair, blocks.by_outline, doubting.factor.observations
    square_key, range_key, focal_key, centre_key = (Key(quantity, pair) for quantity in BoardSigmas._fields)
    focal_error, centre_error = doubting.problem.state[focal_key].item(), doubting.problem.state[centre_key]
    centre_limit = max(verdict.MIN_CENTRE_ERROR, 3 * centre_sigma(intrinsics), _margin(doubting, centre_key))
    square_error = abs(np.log(doubting.square / board.square)) if board else 0
    conflict, warnings = "", []
    if abs(focal_error) > max(verdict.MIN_FOCAL_ERROR, _margin(doubting, focal_key)):
        conflict = verdict.focal_conflict(intrinsics, 1 + focal_error)
    elif np.abs(centre_error).max() > centre_limit:
        conflict = verdict.centre_conflict(intrinsics, centre_error)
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
    assumptions = ["the board stood still, and the intrinsics' distortion is right"]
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
        lens_doubt=_lens_doubt(intrinsics, plain, doubting, centre_key),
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
    return CLEAR_SIGMAS * float(np.sqrt(_covariance(solution, key).diagonal().max()))


def _covariances(pair: RelativePose, plain: BoardSolution, faulty: BoardSolution) -> tuple[np.ndarray, PairProblem]:
    """Return the mixture of the covariances without and with faults, and the plain problem with what it leaves out."""
    probability = np.exp(-np.logaddexp(0, log_evidence(plain.problem) - log_evidence(faulty.problem)))
    bias, covariance = local_coordinates(plain.pose, faulty.pose), _covariance(plain, pair)
    # Half of a known bias's square puts the 95% bound at about that bias plus one and a half standard deviations.
    by_faults = probability * (_covariance(faulty, pair) + np.outer(bias, bias) / 2 - covariance)
    (variances, axes), by_correlation = np.linalg.eigh(by_faults), covariance - Marginals(plain.problem).of(pair)
    return covariance + by_faults, PairProblem(plain.problem, by_correlation, axes * variances.clip(0) @ axes.T)


def _lens_doubt(intrinsics: Intrinsics, plain: BoardSolution, doubting: BoardSolution, centre_key: Key) -> LensDoubt:
    """Return what the principal point adds to the physical pose, and what the lens leaves in projection."""
    mean, covariance = doubting.problem.state[centre_key], _covariance(doubting, centre_key)
    probability = 0.0 if intrinsics.exact_principal_point else _wrong_centre_probability(intrinsics, mean, covariance)
    moment = diagonal([*SolverOptions.intrinsics_sigmas, 0, 0])
    moment[PRINCIPAL_POINT, PRINCIPAL_POINT] = centre_moment(intrinsics, probability, mean, covariance)
    by_centre = Marginals(plain.problem).sensitivity(plain.factor.variables[0], centre_key)
    by_centre[:3] += centre_rotation(intrinsics)
    corners = [transform(one.detection.pose, one.detection.grid[::5]) for one in plain.factor.observations]
    return lens_doubt(intrinsics, unit(np.vstack(corners)), moment, by_centre)


def _wrong_centre_probability(intrinsics: Intrinsics, mean: np.ndarray, covariance: np.ndarray) -> float:
    """Return the probability that the principal point is wrong, from its posterior under the prior of a wrong one.

    The Bayes factor of the narrow prior is the posterior's mean of the ratio of the two priors.
    """
    narrow, wide = centre_sigma(intrinsics) ** 2, WRONG_CENTRE**2
    ratio_variance = narrow * wide / (wide - narrow)
    total = covariance + ratio_variance * np.eye(2)
    density = np.exp(-mean @ np.linalg.solve(total, mean) / 2) / np.sqrt(np.linalg.det(total))
    for_right = (1 - WRONG_CENTRE_PROBABILITY) * wide / narrow * ratio_variance * density
    return float(WRONG_CENTRE_PROBABILITY / (WRONG_CENTRE_PROBABILITY + for_right))
