"""From the search's best pose to the final one, with a covariance that covers all that we know may be wrong."""

from typing import NamedTuple, cast

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.pose import adjoint, inverse, retract
from ...model.rig import Settings
from ..estimate import PairProblem
from ..frontend.edges.image_edges import FINE, MIDDLE
from ..initialise.camera.competing import CompetingMaxima, competing_maxima
from ..initialise.camera.motion import MotionEstimate, estimate_motion
from ..initialise.camera.ranking import SearchResult
from ..initialise.camera.timing import offset_ambiguity
from ..problem import Marginals, Problem, diagonal, inflated, solve
from ..problem.blocks import FREE_OFFSET_S, SceneBlocks
from ..problem.edges.alignment import EdgeAlignment, Hypothesis
from ..problem.edges.deskew import EgoMotion
from ..problem.factors.edge_alignment import EdgeAlignmentFactor
from .scene_lens import LensFit, fit_lens

VIEW_MARGIN = np.radians(10)
# Standard deviations of what more frames do not average out. A scanner too blunt for the fine map has more of it.
SENSOR_ERRORS = {FINE: (np.radians(0.006), 0.0012), MIDDLE: (np.radians(0.03), 0.008)}
UNKNOWN_MOTION_M = 0.03  # left in one frame whose velocity is only fitted: turning, pitching, other traffic
UNKNOWN_SKEW_S = 0.003  # left in a sweep whose timing is only fitted, as of merged scanners without point times
# In rad/s and m/s on each axis: a body that sways moves otherwise from the scan to the image than between two scans.
ODOMETRY_NOISE = (0.012, 0.1)


class SceneSolution(NamedTuple):
    """`by_cause` holds the parts of the covariance that are due to "timing", "intrinsics" and a "competitor"."""

    hypothesis: Hypothesis
    covariance: np.ndarray
    by_cause: dict[str, np.ndarray]
    solved: PairProblem
    factor: EdgeAlignmentFactor
    motion: MotionEstimate
    maxima: CompetingMaxima
    lens: LensFit
    offset_sigma_s: float
    residuals: dict[int, float]


def solve_scene(
    alignment: EdgeAlignment, search: SearchResult, blocks: SceneBlocks, settings: Settings
) -> SceneSolution:
    alignment, pair = alignment.in_view(search.best.pose, VIEW_MARGIN), blocks.pair
    motion = estimate_motion(alignment, blocks, search.best, settings)
    maxima = competing_maxima(alignment, search, motion)
    start = Hypothesis(maxima.maxima[0].pose, motion.start.deskew, search.best.score)
    problem = solve(motion.blocks.problem(alignment, start, maxima.level, motion.velocities))
    factor = cast(EdgeAlignmentFactor, problem.factors[0])
    fitted, marginals = motion.blocks.solution(problem, start), Marginals(problem)
    to_mean = maxima.mean_step(search.is_conclusive(blocks.options))
    lens = fit_lens(problem, marginals, blocks, alignment.images.intrinsics)

    offset_variance = marginals.of(motion.blocks.time_offset).item()
    offset_bias = _offset_bias(alignment.motion, motion, fitted.deskew.offset, offset_variance, factor.depth)
    by_second = adjoint(inverse(fitted.pose)) @ alignment.motion.twists.mean(0)  # the step for a second of offset
    by_time = np.outer(by_second, by_second)
    by_fitted_motion = _by_fitted_motion(alignment.motion, motion, fitted)

    statistical = marginals.of(pair)
    systematic = diagonal(np.repeat(SENSOR_ERRORS[maxima.level], 3)) + by_time * offset_bias**2 + by_fitted_motion
    with_intrinsics = inflated(statistical + systematic, [lens.alternative])
    with_motion = inflated(with_intrinsics, motion.alternatives)
    covariance = inflated(with_motion, maxima.alternatives(retract(start.pose, to_mean)))
    sensor_covariance = with_intrinsics - statistical - systematic
    by_cause = {
        "timing": by_time * (offset_variance + offset_bias**2) + by_fitted_motion,
        "intrinsics": sensor_covariance,
        "competitor": covariance - with_motion,
    }

    values = problem.values_of(factor)
    cropped = Problem(problem.state, (factor.cropped(values),))
    offset_sigma = float(np.sqrt(offset_variance + offset_bias**2))
    return SceneSolution(
        hypothesis=Hypothesis(retract(fitted.pose, to_mean), fitted.deskew, fitted.score),
        covariance=covariance,
        by_cause=by_cause,
        solved=PairProblem(cropped, covariance - statistical - sensor_covariance, sensor_covariance),
        factor=factor,
        motion=motion,
        maxima=maxima,
        lens=lens,
        offset_sigma_s=max(offset_sigma, offset_ambiguity([search.best, *search.neighbours]) / NORMAL_95),
        residuals=factor.frame_residuals(values),
    )


def _offset_bias(known: EgoMotion, motion: MotionEstimate, offset: float, variance: float, depth: float) -> float:
    """Return the standard deviation of the offset's error from twists that differ partly by noise (attenuation bias).

    At a steady speed they differ by nothing else, and the offset is then known no better than its prior says.
    """
    to_angles = np.repeat([1, 0.6 / depth], 3)  # about how far a twist moves the edges in the image
    noise = np.sum((np.repeat(ODOMETRY_NOISE, 3) * to_angles) ** 2)
    noise_share = noise / max(noise, np.sum(known.twists.var(0) * to_angles**2))
    prior_sigma = FREE_OFFSET_S if motion.blocks.offset_sigma_s is None else motion.blocks.offset_sigma_s
    by_noise = noise_share * np.hypot(offset, max(prior_sigma, FREE_OFFSET_S))
    return float(min(by_noise, np.sqrt(max(0, prior_sigma**2 + offset**2 - variance))))


def _by_fitted_motion(known: EgoMotion, motion: MotionEstimate, fitted: Hypothesis) -> np.ndarray:
    """Return the covariance of the pose from what the factor's model leaves out where motion or timing is fitted."""
    velocity = motion.velocities.mean(0) @ known.horizontal_axes if motion.is_driving else np.zeros(3)
    if known.is_moving:  # the frames without odometry probably move as the others do
        velocity = known.twists[~known.lacks_odometry, 3:].mean(0) * known.lacks_odometry.mean()
    by_stamps = velocity @ fitted.pose[:3, :3] * (motion.blocks.offset_sigma_s or FREE_OFFSET_S)
    variance = UNKNOWN_MOTION_M**2 / len(known.scans) if known.has_unknown_skew else 0.0
    if known.is_compensated is None and not known.scans_confirm(fitted.deskew):
        variance += UNKNOWN_SKEW_S**2 * (known.twists[:, 3:] ** 2).sum(1).mean()
    return np.pad(np.outer(by_stamps, by_stamps) + variance * np.eye(3), (3, 0))
