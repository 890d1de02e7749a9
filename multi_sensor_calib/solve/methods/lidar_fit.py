"""The fine alignment of two LiDARs over a group of frames, with its covariance and what that assumes."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ...model.bounds import NORMAL_95, bounds_95
from ...model.pose import adjoint, inverse
from ...model.result import Diagnostics
from ...model.stamps import seconds_between
from ..estimate import Estimate, PairProblem
from ..frontend.surfels import STREET_RANGE_M
from ..initialise.lidar import IcpSchedule, icp
from ..problem import Marginals, Problem, RelativePose, Values, diagonal
from ..problem.blocks import SPEED_M_S
from ..problem.factors.point_to_plane import CloudPair, PointToPlaneFactor
from ..verdict.lidar import ADVICE, CORRIDOR, SKEW_ADVICE
from .lidar_clock import DESKEWED_BY_S, Clock, offset_variance, shows_offset, with_offset

METHOD = "lidar"
FINE = IcpSchedule((0.1, 0.05, 0), 12)
MIN_RESPONSE = 0.2  # streets and rooms give 0.45 or more, and corridors 0.15 or less
CLEAR_SIGMAS = 3.0  # by which a fitted offset must exceed the stated tolerance to contradict it
# Standard deviations, in radians, metres and seconds, of errors that the factor does not model.
SAMPLING_BIAS = (0, 0.0007)  # two scanners sample a rounded or rough surface differently, in every scene
CREEP, CREEP_BY_FRAME = (np.radians(0.04), 0.007), (np.radians(0.06), 0.007)  # of a rig that has no odometry
FITTED_SKEW_S = 0.005  # what a fitted offset leaves of the skew of sweeps that cannot be de-skewed
TURNING_SKEW_S = 0.01  # the part of a skew that differs from one side of the view to the other, and so turns the pose
RECORD_SWEEPS = "record consecutive sweeps, which show the rig's motion"
VARY_SPEED = "add frames at other speeds or standing still"


class LidarFit(NamedTuple):
    """An estimate, its pose and offset as `values`, and the clock that it measured or assumed.

    `for_comparison` leaves out of the covariance the errors that any other frames of the recording would have too.
    """

    estimate: Estimate
    values: Values
    clock: Clock
    for_comparison: Estimate


class _Doubt(NamedTuple):
    """An error that the factor does not model, what the result assumes of it, and how to be rid of it."""

    covariance: np.ndarray
    assumption: str = ""
    advice: str = ADVICE


def fit_clouds(pair: RelativePose, clouds: list[CloudPair], start: Values, clock: Clock) -> LidarFit:
    """Align the clouds. The offset is fitted if the motion shows it better than `clock` does, or contradicts that."""
    if shows_offset(clouds):
        problem, is_localised = _solved(pair, clouds, start, fits_offset=True)
        start = problem.values_of(problem.factors[0])
        by_odometry = offset_variance(clouds)
        sigma_s = float(np.sqrt(Marginals(problem).of(problem.factors[0].variables[1]).item() + by_odometry))
        measured = Clock(start[1].item(), NORMAL_95 * sigma_s)
        is_contradicted = abs(measured.offset_s - clock.offset_s) > clock.bound_s + CLEAR_SIGMAS * sigma_s
        if is_contradicted or measured.bound_s < clock.bound_s:
            timing = _Doubt(_by_time(clouds, start[0]) * by_odometry, advice=VARY_SPEED)
            fit = _concluded(pair, clouds, problem, is_localised, measured, timing)
            return fit._replace(estimate=_with_reported_offset(fit, clouds, clock, is_contradicted))
    problem, is_localised = _solved(pair, clouds, with_offset(start, clock.offset_s, clouds), fits_offset=False)
    return _concluded(pair, clouds, problem, is_localised, clock, _assumed_clock(clouds, problem.state[pair], clock))


def _solved(pair: RelativePose, clouds: list[CloudPair], start: Values, fits_offset: bool) -> tuple[Problem, bool]:
    """Return the solved problem, and whether it constrains the pose in every direction."""
    problem = icp(pair, clouds, start, FINE, fits_offset)
    factor = cast(PointToPlaneFactor, problem.factors[0])
    values = problem.values_of(factor)
    response = factor.measured_response(values, 7 if fits_offset else 6)
    is_localised = bool(np.linalg.eigvals(response).real.min() >= MIN_RESPONSE)
    return Problem(problem.state, (replace(factor, response=response),)), is_localised


def _concluded(
    pair: RelativePose, clouds: list[CloudPair], problem: Problem, is_localised: bool, clock: Clock, timing: _Doubt
) -> LidarFit:
    factor = cast(PointToPlaneFactor, problem.factors[0])
    values, statistical = problem.values_of(factor), Marginals(problem).of(pair)
    assert factor.response is not None
    # Neighbouring surfels share their errors, so against other factors this one counts as its covariance says.
    scale = 6 / np.trace((factor.linearise(values).hessian @ factor.response)[:6, :6] @ statistical)

    shared = diagonal(np.repeat(SAMPLING_BIAS, 3))
    doubts, is_moving = [_Doubt(shared), timing], any(one.twist.any() for one in clouds)
    motion = f"moving by odometry, clock offset {1000 * clock.offset_s:.1f} ms" if is_moving else "standing still"
    may_be_skewed = any(one.parent.may_be_skewed or one.child.may_be_skewed for one in clouds)
    if may_be_skewed:
        fits_offset = factor.variables[1] in problem.state.priors
        assumption = "sweeps whose points have no times are little skewed by the motion"
        doubts.append(_Doubt(_skew_covariance(clouds, values[0], fits_offset), assumption, SKEW_ADVICE))
    if any(one.parent.twist is None for one in clouds):
        creep, by_frame = diagonal(np.repeat(CREEP, 3)), diagonal(np.repeat(CREEP_BY_FRAME, 3)) / len(clouds)
        assumption = "where no second sweep shows the motion, the rig stood still or the sweeps are de-skewed"
        doubts.append(_Doubt(creep + by_frame, assumption, RECORD_SWEEPS))
        doubts.append(_Doubt(_uncorrected_travel(clouds, values[0]), advice=RECORD_SWEEPS))
        shared, motion = shared + creep, "no odometry, taken to stand still"
    systematic = np.sum([doubt.covariance for doubt in doubts], 0)
    total = np.array(bounds_95(statistical + systematic))
    scatter = _Doubt(statistical, advice=f"{SKEW_ADVICE}; or {ADVICE}" if may_be_skewed else ADVICE)
    largest = max([scatter, *doubts], key=lambda doubt: (bounds_95(doubt.covariance) / total).sum())
    estimate = Estimate(
        METHOD,
        pose=values[0],
        covariance=statistical + systematic,
        solved=PairProblem(Problem(problem.state, (replace(factor, scale=scale),)), systematic, np.zeros((6, 6))),
        timing_covariance=timing.covariance,
        reason="" if is_localised else CORRIDOR,
        advice=largest.advice,
        assumptions=tuple(doubt.assumption for doubt in doubts if doubt.assumption),
        frames=tuple(one.frame for one in clouds),
        residuals=factor.frame_residuals(values),
        diagnostics=Diagnostics(timing=motion, residual_unit="m"),
    )
    for_comparison = replace(estimate, covariance=statistical + systematic - shared, timing_covariance=None)
    return LidarFit(estimate, values, clock, for_comparison)


def _by_time(clouds: list[CloudPair], pose: np.ndarray) -> np.ndarray:
    """Return the pose's covariance for an error of one second, which may be that of any of the frames' motions."""
    steps = np.array([one.twist for one in clouds]) @ adjoint(inverse(pose)).T
    return steps.T @ steps / len(steps)


def _uncorrected_travel(clouds: list[CloudPair], pose: np.ndarray) -> np.ndarray:
    """Return the covariance of the travel from one LiDAR's stamps to the other's, where no odometry corrects it."""
    gap_s = np.mean([seconds_between(one.parent.stamp_ns, one.child.stamp_ns) for one in clouds])
    up = clouds[0].parent.planes[0].normal @ pose[:3, :3]
    return np.pad((np.eye(3) - np.outer(up, up)) * (gap_s * SPEED_M_S * clouds[0].scale) ** 2, (3, 0))


def _skew_covariance(clouds: list[CloudPair], pose: np.ndarray, fits_offset: bool) -> np.ndarray:
    """Return what sweeps that cannot be de-skewed add. Their overlap may have been measured at any time of a sweep."""
    by_time = _by_time(clouds, pose)
    if fits_offset:
        return by_time * FITTED_SKEW_S**2
    angle = np.sqrt(np.trace(by_time[3:, 3:])) * TURNING_SKEW_S / (STREET_RANGE_M * clouds[0].scale)
    return by_time * DESKEWED_BY_S**2 + diagonal(np.repeat([angle, 0], 3))


def _assumed_clock(clouds: list[CloudPair], pose: np.ndarray, clock: Clock) -> _Doubt:
    covariance = _by_time(clouds, pose) * (clock.bound_s / NORMAL_95) ** 2
    if not covariance.any():
        return _Doubt(covariance)
    assumption = f"the two LiDARs' clocks agree to {1000 * clock.sync_s:g} ms"
    if clock.stamping_s:
        assumption += ", and a sweep whose points have no times is stamped anywhere between its start and its end"
    remedies = ["record the points' times"] if clock.stamping_s else []
    if clock.sync_s >= clock.stamping_s:
        remedies.append("state sync_tolerance if the clocks are synchronised")
    advice = f"at a steady speed an error in time looks like a shift: {VARY_SPEED}, or {' and '.join(remedies)}"
    return _Doubt(covariance, assumption, advice)


def _with_reported_offset(fit: LidarFit, clouds: list[CloudPair], stated: Clock, is_contradicted: bool) -> Estimate:
    """Scans without stamps have no clocks to report on. The stamps of untimed sweeps blur the clocks' own offset."""
    if any(one.parent.stamp_ns is None or one.child.stamp_ns is None for one in clouds):
        return fit.estimate
    offset_s, warnings = fit.clock.offset_s, []
    if is_contradicted:
        allowed = f"{1000 * stated.sync_s:g} ms that sync_tolerance allows"
        warnings.append(f"the two LiDARs' stamps are {1000 * offset_s:+.0f} ms apart, more than the {allowed}")
    bound_s = fit.clock.bound_s + stated.stamping_s
    return replace(fit.estimate, time_offset_s=offset_s, time_offset_bound_s=bound_s, warnings=tuple(warnings))
