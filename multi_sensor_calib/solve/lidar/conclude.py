"""From the best pose of the search: the estimate, its bounds, and what stands in the way of a pass."""

from collections.abc import Sequence

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.pose import adjoint, inverse
from ..estimate import Estimate
from .agreement import agreement
from .align import Fit, Moment, align
from .rank import is_same
from .spread import spread_of

METHOD = "lidar"
ADVICE = "add scenes in which both LiDARs see poles, corners, and walls that face different ways"
NO_OVERLAP = f"the two LiDARs show too little in common besides the ground and bare walls: {ADVICE}"
FINE_SLACKS = (0.1, 0.05) + (0.0,) * 12
CLOCK_SLACKS = (0.3, 0.2)  # a clock that is off leaves each frame its own shift
RIVAL_SHARE = 0.8
MIN_RESPONSE = 0.2  # streets and rooms give 0.45 or more, and corridors 0.15 or less
VARIED_SPEED_M_S = 1.0  # with less, a clock offset looks like a shift along the road
SAMPLING_BIAS_M = 0.0007  # two scanners sample a rounded or rough surface differently, in every scene
UNKNOWN_MOTION = (np.radians(0.04), 0.007)  # deviations that a creeping vehicle causes unseen, in all frames alike
UNKNOWN_MOTION_EACH = (np.radians(0.06), 0.007)  # and in each frame differently
UNKNOWN_SKEW_S = 0.005  # the deviation of the mean time of a sweep's overlap, where its points have none


def conclude(moments: Sequence[Moment], ranked: Sequence[Fit], sync_tolerance: float) -> Estimate:
    velocities = np.array([moment.velocity for moment in moments])
    free_clock = len(moments) > 2 and bool(np.linalg.norm(velocities[:, :3].std(0)) > VARIED_SPEED_M_S)
    fit = align(moments, ranked[0], CLOCK_SLACKS * free_clock + FINE_SLACKS, free_clock=free_clock)
    best = agreement(moments, fit)
    if not best.is_sound:
        return Estimate(METHOD, objection=NO_OVERLAP)
    spread, response = spread_of(moments, fit, free_clock)
    rivals = (agreement(moments, rival) for rival in ranked[1:3] if not is_same(rival, fit))
    is_ambiguous = response < MIN_RESPONSE or any(rival.score > RIVAL_SHARE * best.score for rival in rivals)
    covariance, assumptions, advice = spread[:6, :6] + np.diag(np.repeat([0, SAMPLING_BIAS_M], 3) ** 2), [], ADVICE
    slip = adjoint(inverse(fit.pose)) @ np.roll(velocities.mean(0), 3)  # the child's step for each second of error
    if velocities.any() and not free_clock:
        covariance = covariance + np.outer(slip, slip) * (sync_tolerance / NORMAL_95) ** 2
        assumptions.append(f"the two LiDARs' clocks agree to {1000 * sync_tolerance:g} ms: the speed hardly varies")
    if any(moment.parent.may_be_skewed or moment.child.may_be_skewed for moment in moments):
        covariance = covariance + np.outer(slip, slip) * UNKNOWN_SKEW_S**2
        assumptions.append("sweeps whose points have no times are little skewed by the motion")
        advice = (
            f"record the points' times, or set deskewed if the driver corrects the sweeps, or stand still; {ADVICE}"
        )
    if any(moment.parent.velocity is None for moment in moments):
        variances = np.square(UNKNOWN_MOTION) + np.square(UNKNOWN_MOTION_EACH) / len(moments)
        covariance = covariance + np.diag(np.repeat(variances, 3))
        assumptions.append("where no second sweep shows the motion, the rig stood still or the sweeps are de-skewed")
    return Estimate(
        METHOD,
        fit.pose,
        covariance,
        objection=f"another pose fits nearly as well, as in a corridor: {ADVICE}" if is_ambiguous else "",
        advice=advice,
        assumptions=tuple(assumptions),
        time_offset_s=fit.offset_s if free_clock else None,
        time_offset_bound_s=NORMAL_95 * float(np.sqrt(spread[6, 6])) if free_clock else None,
        frames_used=tuple(moment.name for moment in moments),
    )
