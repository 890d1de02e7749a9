"""From the search's best pose to the final one, with a covariance that covers all that we know may be wrong."""

from typing import NamedTuple, cast

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.lens import Intrinsics
from ...model.pose import adjoint, inverse, retract
from ...model.rig import Settings
from ..estimate import PairProblem
from ..frontend.edges.image_edges import FINE, MIDDLE
from ..initialise.camera.competing import CompetingMaxima, competing_maxima
from ..initialise.camera.motion import MotionEstimate, estimate_motion
from ..initialise.camera.ranking import SearchResult
from ..initialise.camera.shutter import observed_readout, with_shutter
from ..initialise.camera.timing import offset_ambiguity
from ..problem import Marginals, Problem, diagonal, inflated, solve
from ..problem.blocks import SceneBlocks
from ..problem.edges.alignment import EdgeAlignment, Hypothesis, ProjectedEdges
from ..problem.edges.deskew import EgoMotion
from ..problem.factors.edge_alignment import EdgeAlignmentFactor
from .scene_lens import LensFit, fit_lens

VIEW_MARGIN = np.radians(10)
# Standard deviations of what more frames do not average out. A scanner too blunt for the fine map has more of it.
SENSOR_ERRORS = {FINE: (np.radians(0.006), 0.004), MIDDLE: (np.radians(0.03), 0.008)}
UNKNOWN_MOTION_M = 0.03  # left in one frame whose velocity is only fitted: turning, pitching, other traffic
UNKNOWN_SKEW_S = 0.003  # left in a sweep whose timing is only fitted, as of merged scanners without point times
SPEED_PER_DEPTH = 0.4  # of a rig whose motion cannot be told: 6 m/s in a street, and 1.5 m/s in a room


class SceneSolution(NamedTuple):
    """`by_cause` holds the parts of the covariance due to "timing", the "shutter", "intrinsics" and a "competitor"."""

    hypothesis: Hypothesis
    covariance: np.ndarray
    by_cause: dict[str, np.ndarray]
    solved: PairProblem
    factor: EdgeAlignmentFactor
    motion: MotionEstimate
    maxima: CompetingMaxima
    lens: LensFit
    offset_sigma_s: float
    readout: tuple[float, float] | None  # the time and its 95% bound, if the data shows it
    residuals: dict[int, float]
    position_observability: float  # as `ProjectedEdges` gives it


def solve_scene(
    alignment: EdgeAlignment, search: SearchResult, blocks: SceneBlocks, settings: Settings, readout_s: float | None
) -> SceneSolution:
    """`readout_s` is the camera's readout time, if it is known."""
    alignment, pair = alignment.in_view(search.best.pose, VIEW_MARGIN), blocks.pair
    motion = estimate_motion(alignment, blocks, search.best, settings)
    if (alignment.motion.is_moving or motion.is_driving) and readout_s != 0:
        alignment = alignment.with_rows(motion.start)
        motion = with_shutter(alignment, motion, readout_s)
    alignment = alignment.unmerged()
    maxima = competing_maxima(alignment, search, motion)
    start = Hypothesis(maxima.maxima[0].pose, motion.start.deskew, search.best.score)
    problem = solve(motion.blocks.problem(alignment, start, maxima.level, motion.velocities))
    factor = cast(EdgeAlignmentFactor, problem.factors[0])
    fitted, marginals = motion.blocks.solution(problem, start), Marginals(problem)
    to_mean = maxima.mean_step(search.is_conclusive(blocks.options))
    lens = fit_lens(problem, marginals, blocks, alignment.images.intrinsics)

    by_second = adjoint(inverse(fitted.pose)) @ _mean_twist(alignment.motion, motion)  # the step for a second's offset
    by_clocks = np.outer(by_second, by_second) * motion.offset_sigma_s**2
    by_clocks[3:, 3:] += _uncorrected_travel(alignment.motion, motion, fitted, factor.depth)
    by_skew = np.pad(np.diag(_unmodelled_skew(alignment.motion, fitted, alignment.images.intrinsics)), (3, 0))
    by_readout = marginals.sensitivity(pair, blocks.readout)
    by_shutter = by_readout @ by_readout.T * motion.readout_sigma_s**2

    statistical = marginals.of(pair)
    own = statistical + diagonal(np.repeat(SENSOR_ERRORS[maxima.level], 3)) + by_skew
    with_intrinsics = inflated(own, [lens.alternative])
    with_motion = inflated(with_intrinsics + by_clocks + by_shutter, motion.alternatives)
    covariance = inflated(with_motion, maxima.alternatives(retract(start.pose, to_mean)))
    fitted_offset_variance = marginals.of(motion.blocks.time_offset).item()
    offset_sigma = float(np.sqrt(fitted_offset_variance + motion.offset_sigma_s**2))
    by_cause = {
        "timing": by_clocks + np.outer(by_second, by_second) * fitted_offset_variance,
        "shutter": by_shutter,
        "intrinsics": with_intrinsics - own,
        "competitor": covariance - with_motion,
    }
    sensor_covariance = by_cause["intrinsics"] + by_clocks + by_shutter

    best, values = maxima.maxima[0], problem.values_of(factor)
    view = ProjectedEdges(maxima.alignment.at(MIDDLE, best.deskew), best.pose)
    cropped = Problem(problem.state, (factor.cropped(values),))
    return SceneSolution(
        hypothesis=Hypothesis(retract(fitted.pose, to_mean), fitted.deskew, fitted.score),
        covariance=covariance,
        by_cause=by_cause,
        solved=PairProblem(cropped, covariance - statistical - sensor_covariance, sensor_covariance),
        factor=factor,
        motion=motion,
        maxima=maxima,
        lens=lens,
        offset_sigma_s=offset_sigma + offset_ambiguity([search.best, *search.neighbours]) / NORMAL_95,
        readout=observed_readout(motion, fitted, marginals),
        residuals=factor.frame_residuals(values),
        position_observability=view.position_observability(best.pose),
    )


def _mean_twist(known: EgoMotion, motion: MotionEstimate) -> np.ndarray:
    """Return the rig's mean twist, by odometry or else as fitted. Frames that lack odometry move as the others do."""
    if known.is_moving:
        return known.mean_twist
    return np.r_[np.zeros(3), motion.velocities.mean(0) @ known.horizontal_axes * motion.is_driving]


def _uncorrected_travel(known: EgoMotion, motion: MotionEstimate, fitted: Hypothesis, depth: float) -> np.ndarray:
    """Return the covariance (3, 3) of the travel from each scan's stamp to its image's, where no motion corrects it."""
    delay = float(np.mean(known.image_delays * known.lacks_odometry))
    if motion.is_driving:
        velocity = _mean_twist(known, motion)[3:] @ fitted.pose[:3, :3]
        return np.outer(velocity, velocity) * (0 if known.has_point_times else delay**2)
    is_shown_still = known.has_unknown_skew and known.scanner.has_rings  # its sweeps are raw, and yet not skewed
    horizontal = known.horizontal_axes @ fitted.pose[:3, :3]
    return horizontal.T @ horizontal * (0 if is_shown_still else (delay * SPEED_PER_DEPTH * depth) ** 2)


def _unmodelled_skew(known: EgoMotion, fitted: Hypothesis, intrinsics: Intrinsics) -> np.ndarray:
    """Return the variances (3,) of the position along the camera's axes, from motion or timing that is only fitted."""
    variances = np.full(3, UNKNOWN_MOTION_M**2 / len(known.scans) if known.has_unknown_skew else 0.0)
    if known.scans_confirm(fitted.deskew):
        return variances
    by_timing = UNKNOWN_SKEW_S**2 * (known.twists[:, 3:] ** 2).sum(1).mean()
    # In a view of under 90°, a skew across the image passes for a still longer move along the optical axis.
    variances[2] += by_timing * max(0.0, (2 * intrinsics.focal_length / max(intrinsics.resolution)) ** 2 - 1)
    return variances + by_timing * (known.is_compensated is None)
