"""Whether a camera has a rolling shutter, and its readout time, as far as the rig's motion shows them."""

from dataclasses import replace

import numpy as np

from ....model.bounds import NORMAL_95
from ...frontend.edges.image_edges import COARSE, MIDDLE
from ...problem import Marginals, solve
from ...problem.edges.alignment import EdgeAlignment, Hypothesis
from .maximise import highest, maximise
from .motion import MotionEstimate

# The prior is a mixture of a global shutter, a rolling one, and a rolling one whose images were turned upside down.
SHARES, MEANS_S, SIGMAS_S = np.array([0.45, 0.5, 0.05]), np.array([0, 0.02, -0.02]), np.array([0, 0.01, 0.01])
FREE_READOUT_S = 0.03  # the standard deviation of a prior that is wide enough to leave the fit to the data
TRIAL_READOUTS_S, TRIAL_EDGES = (0.0, 0.016, 0.032, -0.024), 6000  # a fit reaches about 10 ms from where it starts
MODEL_ERROR_S = 0.0007  # the standard deviation that errors of odometry and of the lens leave in a fitted readout time
# From this probability the fit takes the shutter to be rolling; under it, only the bounds allow for that.
ROLLING_PROBABILITY = 0.8
OBSERVABLE_READOUT_S = 0.003  # the 95% bound under which a readout time is reported


def with_shutter(alignment: EdgeAlignment, estimate: MotionEstimate, stated_s: float | None) -> MotionEstimate:
    """Return the estimate of a moving rig with a readout time. The alignment's edges must have their rows."""
    # Velocities that are fitted to untimed sweeps have no known sign, so neither has the readout that goes with them.
    has_sign = alignment.motion.is_moving or alignment.motion.has_point_times
    if stated_s is not None and has_sign:
        return _with_stamped_row_uncertainty(
            replace(estimate, start=_at_readout(alignment, estimate.start, stated_s)), stated_s
        )
    start = estimate.start
    if alignment.motion.is_moving:
        start = highest([_at_readout(alignment, estimate.start, readout) for readout in TRIAL_READOUTS_S])
    free = replace(estimate.blocks, readout_prior=(0.0, FREE_READOUT_S))
    problem = solve(free.problem(alignment, start, MIDDLE, estimate.velocities))
    fitted, variance = free.solution(problem, start), Marginals(problem).of(free.readout).item()
    data_share = max(1 - variance / FREE_READOUT_S**2, 1e-6)  # this takes that prior out of the fit again
    measured, variance = fitted.deskew.readout / data_share, variance / data_share + MODEL_ERROR_S**2
    is_top_first = has_sign and not alignment.images.intrinsics.is_portrait
    shares = SHARES if is_top_first else (SHARES + SHARES[[0, 2, 1]]) / 2
    probabilities, means, variances = _posterior(measured, variance, shares)
    if has_sign:
        estimate = replace(estimate, readout_fit=(measured, float(np.sqrt(variance))))
    likeliest = int(probabilities.argmax())
    if not likeliest or probabilities[likeliest] < ROLLING_PROBABILITY:
        return replace(estimate, readout_sigma_s=float(np.sqrt(probabilities @ (means**2 + variances))))
    blocks = replace(estimate.blocks, readout_prior=(MEANS_S[likeliest], SIGMAS_S[likeliest]))
    by_others = float(np.sqrt(probabilities @ (means - means[likeliest]) ** 2 + MODEL_ERROR_S**2))
    return _with_stamped_row_uncertainty(
        replace(estimate, blocks=blocks, start=fitted, readout_sigma_s=by_others), means[likeliest]
    )


def observed_readout(estimate: MotionEstimate, fitted: Hypothesis, marginals: Marginals) -> tuple[float, float] | None:
    """Return the readout time and its 95% bound, if the data shows it: from the final fit, if that left it free."""
    if estimate.readout_fit is None:
        return None
    readout_s, sigma_s = estimate.readout_fit
    if estimate.blocks.readout_prior:
        variance = marginals.of(estimate.blocks.readout).item() + estimate.readout_sigma_s**2
        readout_s, sigma_s = fitted.deskew.readout, float(np.sqrt(variance))
    return (readout_s, NORMAL_95 * sigma_s) if NORMAL_95 * sigma_s < OBSERVABLE_READOUT_S else None


def _posterior(measured: float, variance: float, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the probability of each part of the prior, and the readout time's mean and variance under it."""
    totals = SIGMAS_S**2 + variance
    logs = np.log(shares) - np.log(totals) / 2 - (measured - MEANS_S) ** 2 / (2 * totals)
    gains = SIGMAS_S**2 / totals
    return np.exp(logs - np.logaddexp.reduce(logs)), MEANS_S + gains * (measured - MEANS_S), gains * variance


def _at_readout(alignment: EdgeAlignment, start: Hypothesis, readout_s: float) -> Hypothesis:
    """Return the nearest maximum under this readout time. Without odometry, the fit has to find it."""
    found = replace(start, deskew=replace(start.deskew, readout=readout_s))
    for level in (COARSE, MIDDLE) if alignment.motion.is_moving else ():
        [found] = maximise(alignment.at(level, found.deskew).subsampled(TRIAL_EDGES), [found.pose], 8)
    return found


def _with_stamped_row_uncertainty(estimate: MotionEstimate, readout_s: float) -> MotionEstimate:
    """Widen the clock offset's uncertainty by half the readout time, since a driver may stamp any row's exposure.

    An offset that is estimated from the data already includes that.
    """
    if estimate.is_offset_observable:
        return estimate
    return replace(estimate, offset_sigma_s=float(np.hypot(estimate.offset_sigma_s, readout_s / 2 / NORMAL_95)))
