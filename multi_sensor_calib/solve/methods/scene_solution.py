"""From the search's best pose to the final one, with a covariance that covers all that we know may be wrong."""

from typing import NamedTuple, cast

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.pose import local_coordinates, retract
from ..estimate import PairProblem
from ..frontend.edges.image_edges import FINE, MIDDLE
from ..initialise.camera.competing import competing_maxima
from ..initialise.camera.ranking import SearchResult
from ..initialise.camera.timing import MotionEstimate, estimate_motion, offset_ambiguity
from ..problem import Alternative, Marginals, Problem, diagonal, inflated, solve
from ..problem.blocks import SceneBlocks
from ..problem.edges.alignment import EdgeAlignment, Hypothesis
from ..problem.edges.deskew import EgoMotion
from ..problem.factors.edge_alignment import EdgeAlignmentFactor, probabilities

VIEW_MARGIN = np.radians(10)
# Standard deviations of what more frames do not average out. A scanner too blunt for the fine map has more of it.
SENSOR_ERRORS = {FINE: (np.radians(0.006), 0.0012), MIDDLE: (np.radians(0.03), 0.008)}
UNKNOWN_MOTION_M = 0.03  # left in one frame whose velocity is only fitted: turning, pitching, other traffic
UNKNOWN_SKEW_S = 0.003  # left in a sweep whose timing is only fitted, as of merged scanners without point times
WRONG_INTRINSICS, WRONG_INTRINSICS_ODDS = (0.04, 0.005, 0.03), 0.05  # as `intrinsics_sigmas`, and how likely that is


class SceneSolution(NamedTuple):
    """`intrinsics` are the errors of focal length, aspect ratio and distortion that the data prefers if left free."""

    hypothesis: Hypothesis
    covariance: np.ndarray
    solved: PairProblem
    factor: EdgeAlignmentFactor
    motion: MotionEstimate
    offset_sigma_s: float
    intrinsics: np.ndarray
    intrinsics_covariance: np.ndarray
    residuals: dict[int, float]
    has_competitor: bool


def solve_scene(alignment: EdgeAlignment, search: SearchResult, blocks: SceneBlocks) -> SceneSolution:
    alignment, pair = alignment.in_view(search.best.pose, VIEW_MARGIN), blocks.pair
    motion = estimate_motion(alignment, blocks, search.best)
    maxima = competing_maxima(alignment, search, motion)
    start = Hypothesis(maxima.maxima[0].pose, motion.start.deskew, search.best.score)
    problem = solve(motion.blocks.problem(alignment, start, maxima.level, motion.velocities))
    fitted, marginals = motion.blocks.solution(problem, start), Marginals(problem)
    to_mean = maxima.mean_step(alignment, search.is_conclusive(blocks.options))

    doubting = problem.state.with_prior(blocks.intrinsics, np.zeros(3), diagonal(WRONG_INTRINSICS))
    doubted = solve(Problem(doubting, problem.factors))
    probability = probabilities([problem, doubted], [1, WRONG_INTRINSICS_ODDS])[1]
    wrong_intrinsics = Alternative.with_probability(local_coordinates(fitted.pose, doubted.state[pair]), probability)

    statistical = marginals.of(pair)
    systematic = diagonal(np.repeat(SENSOR_ERRORS[maxima.level], 3))
    systematic[3:, 3:] += _unmodelled_motion(alignment.motion, motion, fitted)
    with_intrinsics = inflated(statistical + systematic, [wrong_intrinsics])
    with_motion = inflated(with_intrinsics, motion.alternatives)
    covariance = inflated(with_motion, maxima.alternatives(retract(start.pose, to_mean)))
    sensor_covariance = with_intrinsics - statistical - systematic

    factor = cast(EdgeAlignmentFactor, problem.factors[0])
    values = problem.values_of(factor)
    cropped = Problem(problem.state, (factor.cropped(values),))
    offset_sigma = np.sqrt(marginals.of(motion.blocks.time_offset).item())
    return SceneSolution(
        hypothesis=Hypothesis(retract(fitted.pose, to_mean), fitted.deskew, fitted.score),
        covariance=covariance,
        solved=PairProblem(cropped, covariance - statistical - sensor_covariance, sensor_covariance),
        factor=factor,
        motion=motion,
        offset_sigma_s=max(offset_sigma, offset_ambiguity([search.best, *search.neighbours]) / NORMAL_95),
        intrinsics=doubted.state[blocks.intrinsics],
        intrinsics_covariance=Marginals(doubted).of(blocks.intrinsics),
        residuals=factor.frame_residuals(values),
        has_competitor=bool(np.trace(covariance[3:, 3:]) > 2 * np.trace(with_motion[3:, 3:])),
    )


def _unmodelled_motion(known: EgoMotion, motion: MotionEstimate, fitted: Hypothesis) -> np.ndarray:
    """Return the 3×3 covariance of the position from what the factor's model of the motion leaves out."""
    velocity = motion.velocities.mean(0) @ known.horizontal_axes @ fitted.pose[:3, :3]
    by_stamps = velocity * motion.blocks.sync_tolerance / NORMAL_95
    variance = UNKNOWN_MOTION_M**2 / len(known.scans) if known.has_unknown_skew else 0.0
    if known.is_compensated is None and not known.scans_confirm(fitted.deskew):
        variance += UNKNOWN_SKEW_S**2 * (known.twists[:, 3:] ** 2).sum(1).mean()
    return np.outer(by_stamps, by_stamps) + variance * np.eye(3)
