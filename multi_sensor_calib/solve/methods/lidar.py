"""The LiDAR method: one LiDAR against another, with no guess. See docs/rigs.md."""

from dataclasses import replace
from typing import cast

import numpy as np

from ...compute.parallel import parallel_map
from ...compute.sampling import evenly
from ...model.bounds import NORMAL_95
from ...model.pose import adjoint, inverse
from ...model.result import Diagnostics
from ..estimate import Estimate, PairProblem
from ..frontend.lidar import LidarFrontend
from ..frontend.sensor_data import SensorData
from ..frontend.surfels import SurfelCloud
from ..initialise.lidar import IcpSchedule, LidarHypothesis, icp, is_same_pose, measure_overlap, search_lidar
from ..problem import Marginals, Problem, RelativePose, diagonal
from ..problem.factors.point_to_plane import CloudPair, PointToPlaneFactor

METHOD = "lidar"
ADVICE = "add scenes in which both LiDARs see poles, corners, and walls that face different ways"
NO_OVERLAP = f"the two LiDARs show too little in common besides the ground and bare walls: {ADVICE}"
MAX_FRAMES, SEARCH_FRAMES = 10, 3
FINE, WITH_OFFSET = IcpSchedule((0.1, 0.05, 0), 12), IcpSchedule((0.3, 0.2, 0.1, 0.05, 0), 12)
MIN_PEAK_RATIO = 1.25
MIN_RESPONSE = 0.2  # streets and rooms give 0.45 or more, and corridors 0.15 or less
MIN_SPEED_SIGMA_M_S = 1.0  # if the speed varies less, a clock offset looks like a translation along the road
# Standard deviations, in radians, metres and seconds, of errors that the factor does not model.
SAMPLING_BIAS = (0, 0.0007)  # two scanners sample a rounded or rough surface differently, in every scene
CREEP, CREEP_BY_FRAME = (np.radians(0.04), 0.007), (np.radians(0.06), 0.007)  # of a rig that has no odometry
UNKNOWN_SKEW_S = 0.005  # of the mean time of the sweeps' overlap, where their points have no times


def measure_clouds(
    data: SensorData, parent: LidarFrontend, child: LidarFrontend, hint: np.ndarray | None, is_global: bool = True
) -> Estimate:
    """Estimate T_parent_child. Unless the search is global, the hint is trusted and only refined."""
    pair, frames = RelativePose(parent.key, child.key), evenly(data.frames_with(parent.key, child.key), MAX_FRAMES)
    if not frames:
        failure = f"no frame has scans of both {parent.key.id!r} and {child.key.id!r}: record them together"
        return Estimate(METHOD, reason=failure, wants_more=False)
    few = _cloud_pairs(parent, child, evenly(frames, SEARCH_FRAMES), None if is_global else hint)
    few = few or _cloud_pairs(parent, child, frames, None)[:SEARCH_FRAMES]
    if not few:
        failure = f"the scans of {parent.key.id!r} or {child.key.id!r} have next to no returns: are they in metres?"
        return Estimate(METHOD, reason=failure, wants_more=False)
    ranked = search_lidar(pair, few, hint, is_global)
    estimate = Estimate(METHOD, reason=NO_OVERLAP)
    if ranked and ranked[0].overlap.score > 0:
        clouds = _cloud_pairs(parent, child, frames, ranked[0].pose)
        estimate = _conclude(pair, clouds, ranked, data.rig.settings.clock_error_s)
    stage = "plane search" if is_global else "at the hint"
    return replace(estimate, diagnostics=replace(estimate.diagnostics, stage=stage, residual_unit="m"))


def _cloud_pairs(parent: LidarFrontend, child: LidarFrontend, frames: list, pose: np.ndarray | None) -> list[CloudPair]:
    """Once the pose is roughly known, both clouds share one motion: the parent's, whose view is often the wider."""

    def twist_in(T_other_own: np.ndarray, cloud: SurfelCloud) -> np.ndarray | None:
        return None if cloud.twist is None else adjoint(T_other_own) @ cloud.twist

    def cloud_pair(index: int) -> CloudPair | None:
        first = parent.cloud(index)
        if first is None:
            return None
        second = child.cloud(index, None if pose is None else twist_in(inverse(pose), first))
        if second and first.twist is None and pose is not None:
            first = parent.cloud(index, twist_in(pose, second)) or first
        return CloudPair(index, first, second) if second else None

    return [found for found in parallel_map(cloud_pair, frames) if found]


def _conclude(pair: RelativePose, clouds: list[CloudPair], ranked: list[LidarHypothesis], sync_s: float) -> Estimate:
    twists = np.array([one.twist for one in clouds])
    fits_offset = len(clouds) > 2 and bool(np.linalg.norm(twists[:, 3:].std(0)) > MIN_SPEED_SIGMA_M_S)
    problem = icp(pair, clouds, ranked[0].pose, WITH_OFFSET if fits_offset else FINE, fits_offset)
    factor = cast(PointToPlaneFactor, problem.factors[0])
    values = pose, offset = problem.values_of(factor)
    overlap, residuals = measure_overlap(clouds, values), factor.frame_residuals(values)
    if not overlap.is_sufficient:
        return Estimate(METHOD, reason=NO_OVERLAP, residuals=residuals)
    competitors = [[other.pose, np.zeros(1)] for other in ranked[1:3] if not is_same_pose(other.pose, pose)]
    scores = [measure_overlap(clouds, competitor).score for competitor in competitors]
    peak_ratio = overlap.score / max([overlap.score / 10, *scores])
    response = factor.measured_response(values, 7 if fits_offset else 6)
    is_ambiguous = peak_ratio < MIN_PEAK_RATIO or np.linalg.eigvals(response).real.min() < MIN_RESPONSE
    factor = replace(factor, response=response)
    marginals = Marginals(Problem(problem.state, (factor,)))
    # Neighbouring surfels share their errors, so against other factors this one counts as its covariance says.
    scale = 6 / np.trace((factor.linearise(values).hessian @ response)[:6, :6] @ marginals.of(pair))
    problem = Problem(problem.state, (replace(factor, scale=scale),))

    systematic, assumptions, advice = diagonal(np.repeat(SAMPLING_BIAS, 3)), [], ADVICE
    by_time = adjoint(inverse(pose)) @ twists.mean(0)  # the child's step for each second of error
    if twists.any() and not fits_offset:
        systematic += np.outer(by_time, by_time) * (sync_s / NORMAL_95) ** 2
        assumptions.append(f"the two LiDARs' clocks agree to {1000 * sync_s:g} ms: the speed hardly varies")
    if any(one.parent.may_be_skewed or one.child.may_be_skewed for one in clouds):
        systematic += np.outer(by_time, by_time) * UNKNOWN_SKEW_S**2
        assumptions.append("sweeps whose points have no times are little skewed by the motion")
        advice = f"record the points' times, set deskewed if the driver corrects the sweeps, or stand still; {ADVICE}"
    timing = f"moving by odometry, clock offset {1000 * offset.item():.1f} ms" if twists.any() else "standing still"
    if any(one.parent.twist is None for one in clouds):
        systematic += diagonal(np.repeat(CREEP, 3)) + diagonal(np.repeat(CREEP_BY_FRAME, 3)) / len(clouds)
        assumptions.append("where no second sweep shows the motion, the rig stood still or the sweeps are de-skewed")
        timing = timing if twists.any() else "no odometry, taken to stand still"
    return Estimate(
        METHOD,
        pose=pose,
        covariance=marginals.of(pair) + systematic,
        solved=PairProblem(problem, systematic, np.zeros((6, 6))),
        reason=f"another pose fits nearly as well, as in a corridor: {ADVICE}" if is_ambiguous else "",
        advice=advice,
        assumptions=tuple(assumptions),
        time_offset_s=offset.item() if fits_offset else None,
        time_offset_bound_s=NORMAL_95 * marginals.of(factor.variables[1]).item() ** 0.5 if fits_offset else None,
        frames=tuple(one.frame for one in clouds),
        residuals=residuals,
        diagnostics=Diagnostics(peak_ratio=peak_ratio, timing=timing),
    )
