"""The estimate from a board's poses that agree: the pose, its covariance, and the faults that the data shows."""

import numpy as np

from ...model.lens import Intrinsics
from ...model.lens_errors import FOCAL, PRINCIPAL_POINT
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
from ..problem.lens_uncertainty import (
    WRONG_CENTRE,
    WRONG_CENTRE_PROBABILITY,
    LensUncertainty,
    RefinedLens,
    centre_moment,
    centre_sigma,
    lens_uncertainty,
)
from ..verdict import board as verdict
from ..verdict.intrinsics import Contradiction

METHOD = "board"
POSE_CORRELATION = 0.03  # poses share a little of their errors, so no number of them removes all
NOTABLE_SQUARE_ERROR, MAX_SQUARE_ERROR = 0.015, 0.045  # between these, a printer or the LiDAR may be to blame
NOTABLE_RANGE_OFFSET_M, CLEAR_SIGMAS = 0.01, 4.0


def conclude(
    blocks: BoardBlocks, intrinsics: Intrinsics, board: Board | None, doubting: BoardSolution, lens: RefinedLens | None
) -> Estimate:
    """The pose takes the sensors and the board as described. `doubting` trusted neither the square nor the lens.

    `lens` is given if the corners gave the intrinsics. The LiDAR's distances then refine their focal length.
    """
    pair, by_outline, observations = blocks.pair, blocks.by_outline, doubting.factor.observations
    square_key, range_key, focal_key, centre_key = map(blocks.key, BoardSigmas._fields)
    focal_error, centre_error = doubting.problem.state[focal_key].item(), doubting.problem.state[centre_key]
    centre_limit = max(verdict.MIN_CENTRE_ERROR, 3 * centre_sigma(intrinsics), _margin(doubting, centre_key))
    square_error = abs(np.log(doubting.square / board.square)) if board else 0
    conflict, warnings = None, []
    if not lens and abs(focal_error) > max(verdict.MIN_FOCAL_ERROR, _margin(doubting, focal_key)):
        conflict = verdict.focal_conflict(intrinsics, 1 + focal_error)
    elif not lens and np.abs(centre_error).max() > centre_limit:
        conflict = verdict.centre_conflict(intrinsics, centre_error)
    elif board and square_error > max(MAX_SQUARE_ERROR, _margin(doubting, square_key)):
        conflict = Contradiction(verdict.square_conflict(board.square, doubting.square))
    elif board and square_error > max(NOTABLE_SQUARE_ERROR, _margin(doubting, square_key)):
        warnings.append(verdict.square_conflict(board.square, doubting.square))

    if board and not conflict:
        square, priors = board.square, (BoardSigmas(0, 0, 0), LIKELY_FAULTS)
    else:
        square, priors = doubting.square, (BoardSigmas(FLAT, 0, 0), LIKELY_FAULTS._replace(square=FLAT))
    if lens:
        focal_sigma = float(np.sqrt(lens.covariance[FOCAL, FOCAL]))
        priors = priors[0]._replace(focal_length=focal_sigma), priors[1]._replace(focal_length=focal_sigma)
    plain, faulty = (blocks.solve(observations, doubting.pose, square, sigmas) for sigmas in priors)
    range_offset = faulty.problem.state[range_key].item()
    if abs(range_offset) > max(NOTABLE_RANGE_OFFSET_M, _margin(faulty, range_key)):
        warnings.insert(0, f"the LiDAR's ranges seem to be {1000 * range_offset:+.0f} mm off; the bounds allow for it")

    detections = [one.detection for one in observations]
    assumptions = ["the board stood still" + ("" if lens else ", and the intrinsics' distortion is right")]
    if not board:
        columns, rows = (count - 1 for count in usual_squares(detections))
        size = f"{columns}×{rows} inner corners and squares of {1000 * plain.square:.1f} mm"
        assumptions.append(f"the board, which was not described, has {size}")
    if by_outline:
        assumptions.append("the board is a rectangle with the print in its middle: the LiDAR shows only its outline")
    covariance, solved = _covariances(pair, plain, faulty)
    lens = lens and _with_lidar(lens, plain, faulty, focal_key)
    return Estimate(
        METHOD,
        pose=plain.pose,
        covariance=covariance,
        solved=solved,
        lens_uncertainty=_lens_uncertainty(intrinsics, plain, doubting, centre_key, lens),
        refined_lens=lens,
        reason=conflict.reason if conflict else verdict.ambiguity(observations, plain.square, by_outline),
        corrected_intrinsics=conflict.corrected if conflict else None,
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


def _with_lidar(lens: RefinedLens, plain: BoardSolution, faulty: BoardSolution, focal_key: Key) -> RefinedLens:
    """Return the lens with the focal length that goes with the pose, and a variance that allows for likely faults."""
    error, if_faulty = (solution.problem.state[focal_key].item() for solution in (plain, faulty))
    variance = _covariance(faulty, focal_key).item() + (error - if_faulty) ** 2
    errors, scales = lens.errors.copy(), np.ones(len(lens.errors))
    errors[FOCAL], scales[FOCAL] = error, np.sqrt(variance / lens.covariance[FOCAL, FOCAL])
    return RefinedLens(lens.base, errors, lens.covariance * np.outer(scales, scales))


def _lens_uncertainty(
    intrinsics: Intrinsics, plain: BoardSolution, doubting: BoardSolution, centre_key: Key, lens: RefinedLens | None
) -> LensUncertainty:
    """Return what the principal point adds to the physical pose, and what the lens leaves in projection."""
    moment = lens.covariance if lens else _trusted_moment(intrinsics, doubting, centre_key)
    by_centre = Marginals(plain.problem).sensitivity(plain.factor.variables[0], centre_key)
    by_centre[:3] += centre_rotation(intrinsics)
    corners = [transform(one.detection.pose, one.detection.grid[::5]) for one in plain.factor.observations]
    return lens_uncertainty(intrinsics, unit(np.vstack(corners)), moment, by_centre)


def _trusted_moment(intrinsics: Intrinsics, doubting: BoardSolution, centre_key: Key) -> np.ndarray:
    """Return the second-moment matrix of the errors in intrinsics that the user gave."""
    mean, covariance = doubting.problem.state[centre_key], _covariance(doubting, centre_key)
    probability = 0.0 if intrinsics.exact_principal_point else _wrong_centre_probability(intrinsics, mean, covariance)
    moment = diagonal([*SolverOptions.intrinsics_sigmas, 0, 0])
    moment[PRINCIPAL_POINT, PRINCIPAL_POINT] = centre_moment(intrinsics, probability, mean, covariance)
    return moment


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
