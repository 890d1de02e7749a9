"""How far the stamps are trusted, whether the data shows the clock offset, and the velocities without odometry."""

from dataclasses import dataclass, replace

import numpy as np

from ....model.bounds import NORMAL_95
from ....model.pose import local_coordinates
from ....model.rig import Settings
from ...frontend.edges.image_edges import MIDDLE
from ...frontend.edges.pyramid import road_headings
from ...frontend.sweep import SWEEP_S
from ...problem import Alternative, Marginals, Problem, solve
from ...problem.blocks import FREE_OFFSET_S, SceneBlocks
from ...problem.edges.alignment import EdgeAlignment, Hypothesis
from ...problem.edges.deskew import Deskew, EgoMotion
from ...problem.factors.edge_alignment import probabilities, scales_of
from .timing import with_offset

OBSERVABLE_OFFSET_S = 0.005  # the standard deviation below which the data, and not the stamps, gives the offset
CONTRADICTION_SIGMAS = 3.0  # beyond the stamps' tolerance, for a less certain offset to replace them
STAMP_IN_SWEEP_S = SWEEP_S / 2  # the standard deviation of the time from an untimed sweep's stamp to what a camera sees
# Over this many frames, a speed that hardly changes is a hypothesis of its own, with this standard deviation.
STEADY_FRAMES, STEADY_CHANGE_M_S = 4, 1.5
STILL_PROBABILITY = 0.4  # before the images are seen, of a rig with no odometry


@dataclass(frozen=True, eq=False)
class MotionEstimate:
    """The likeliest priors, the hypothesis and velocities (frames, 2) under them, and the poses under the others.

    `offset_sigma_s` is the doubt in the clock offset that the fit does not hold. `stamp_sigma_s` is the part of its
    prior that comes from not knowing where in a sweep the stamp lies. `readout_sigma_s` is likewise the doubt in a
    readout time that is held; `readout_fit` is the one that the data alone gives, with its standard deviation.
    """

    blocks: SceneBlocks
    start: Hypothesis
    velocities: np.ndarray
    offset_sigma_s: float
    stamp_sigma_s: float
    alternatives: tuple[Alternative, ...] = ()
    readout_sigma_s: float = 0.0
    readout_fit: tuple[float, float] | None = None

    @property
    def is_offset_observable(self) -> bool:
        return self.blocks.estimates_offset

    @property
    def is_driving(self) -> bool:
        """Whether the frames without odometry seem to have been taken on the move."""
        return self.blocks.heading is not None


def estimate_motion(
    alignment: EdgeAlignment, blocks: SceneBlocks, start: Hypothesis, settings: Settings
) -> MotionEstimate:
    motion = alignment.motion
    deskew = start.deskew if motion.is_moving else motion.deskew_without_odometry(start.pose)
    stamp_sigma = _stamp_sigma_s(motion, deskew, settings)
    prior_sigma = float(np.hypot(settings.clock_error_s / NORMAL_95, stamp_sigma))
    estimate = MotionEstimate(blocks, start, np.zeros((len(alignment.frames), 2)), prior_sigma, stamp_sigma)
    if motion.is_moving:
        estimate = _with_clock_offset(alignment, estimate)
    return _with_velocities(alignment, estimate) if motion.has_unknown_skew else estimate


def _stamp_sigma_s(motion: EgoMotion, deskew: Deskew, settings: Settings) -> float:
    """Return the doubt in when the camera's part of a sweep was measured, against the sweep's stamp.

    Sensors that are stated to be synchronised leave none if the files have no stamps, and so say that they are
    simultaneous, or if the files show that the scanner triggers the camera.
    """
    is_simultaneous = not (motion.has_stamps or motion.is_moving) or motion.is_cut_at_camera(deskew)
    is_known = motion.stamps_name_an_instant or (is_simultaneous and settings.sync_tolerance is not None)
    return 0.0 if is_known else STAMP_IN_SWEEP_S


def _with_clock_offset(alignment: EdgeAlignment, estimate: MotionEstimate) -> MotionEstimate:
    """Fit the offset. It stays free if the data shows it or contradicts the stamps; else its posterior is kept."""
    free, prior_sigma = replace(estimate.blocks, estimates_offset=True), estimate.offset_sigma_s
    if not alignment.motion.twist_changes.any():
        return replace(estimate, start=with_offset(alignment, estimate.start, 0))
    problem = solve(free.problem(alignment, estimate.start, MIDDLE, estimate.velocities))
    fitted, variance = free.solution(problem, estimate.start), Marginals(problem).of(free.time_offset).item()
    variance /= max(1 - variance / FREE_OFFSET_S**2, 1e-6)  # of the data alone, without that prior
    offset, sigma = fitted.deskew.offset, np.sqrt(variance)
    if sigma < OBSERVABLE_OFFSET_S or abs(offset) > NORMAL_95 * prior_sigma + CONTRADICTION_SIGMAS * sigma:
        return replace(estimate, blocks=free, start=fitted, offset_sigma_s=0.0)
    gain = prior_sigma**2 / (prior_sigma**2 + variance)
    start = with_offset(alignment, fitted, gain * offset)
    return replace(estimate, start=start, offset_sigma_s=prior_sigma * float(np.sqrt(1 - gain)))


def _with_velocities(alignment: EdgeAlignment, estimate: MotionEstimate) -> MotionEstimate:
    """Compare standing still with driving along each road that the scans show, by their marginal likelihoods."""
    roads = road_headings([scan.road_scores for scan in alignment.motion.scans if scan.twist is None])
    models = [replace(estimate.blocks, heading=heading) for heading in (None, *roads)]
    if len(alignment.frames) >= STEADY_FRAMES:
        models.append(replace(estimate.blocks, heading=roads[0], speed_change=STEADY_CHANGE_M_S))
    still = estimate.blocks.problem(alignment, estimate.start, MIDDLE, estimate.velocities)
    problems = [solve(Problem(model.with_velocity_prior(still.state), still.factors)) for model in models]
    priors = [STILL_PROBABILITY] + [(1 - STILL_PROBABILITY) / (len(models) - 1)] * (len(models) - 1)
    # A skewed sweep looks much like a wrong principal point, so one that is being estimated must be free to explain it.
    freed = (solve(estimate.blocks.with_free_lens(problem)) for problem in problems)
    compared = list(freed) if estimate.blocks.lens_prior else problems
    # What a model leaves unexplained counts as its noise, so the noise is that of the model which explains most.
    posteriors = probabilities(compared, priors, max(scales_of(compared)))
    blocks, state = models[posteriors.argmax()], problems[posteriors.argmax()].state
    steps = [local_coordinates(state[blocks.pair], problem.state[blocks.pair]) for problem in problems]
    alternatives = tuple(map(Alternative.with_probability, steps, posteriors))
    start, velocities = replace(estimate.start, pose=state[blocks.pair]), state[blocks.velocities].reshape(-1, 2)
    return replace(estimate, blocks=blocks, start=start, velocities=velocities, alternatives=alternatives)
