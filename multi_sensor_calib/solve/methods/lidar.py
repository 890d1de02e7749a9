"""The LiDAR method: one LiDAR against another, with no guess. See docs/rigs.md."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...compute.parallel import parallel_map
from ...compute.sampling import evenly
from ...model.bounds import bounds_95
from ...model.pose import adjoint, inverse, local_coordinates
from ..estimate import Estimate
from ..frontend.lidar import LidarFrontend
from ..frontend.sensor_data import SensorData
from ..frontend.surfels import SurfelCloud
from ..initialise.lidar import FINALISTS, ROUGH, SAME_POSE, LidarSearch, icp, is_same_pose, search_lidar
from ..initialise.lidar_frames import FrameFit, fit_frames
from ..initialise.lidar_overlap import measure_overlap
from ..problem import RelativePose, Values
from ..problem.factors.point_to_plane import CloudPair
from ..verdict import lidar as verdict
from ..verdict.consistency import NO_MOVE, moved
from ..verdict.stretches import contradicted_later, left_out_warnings, suspect_stretch
from .lidar_clock import Clock, align_clocks, stated_clock, with_offset
from .lidar_fit import METHOD, LidarFit, fit_clouds

MAX_FRAMES, SEARCH_FRAMES = 10, 3
MIN_INLIER_SHARE = 0.6  # of the frames: a pose that more of them contradict may fit the rest by chance
DISAGREES = "the two scans do not fit the pose of the other frames"
NO_ODOMETRY = "the rig moves, and no neighbouring sweep shows how"


def measure_clouds(
    data: SensorData, parent: LidarFrontend, child: LidarFrontend, hint: np.ndarray | None, is_global: bool = True
) -> Estimate:
    """Estimate T_parent_child. Unless the search is global, the hint is trusted and only refined."""
    estimate = _LidarMethod(data, parent, child, hint).estimate(is_global)
    stage = "plane search" if is_global else "at the hint"
    return replace(estimate, diagnostics=replace(estimate.diagnostics, stage=stage, residual_unit="m"))


class _LidarMethod:
    """Searches in a few frames, tests all frames against each other, and fits those that agree."""

    def __init__(self, data: SensorData, parent: LidarFrontend, child: LidarFrontend, hint: np.ndarray | None) -> None:
        self._data, self._parent, self._child, self._hint = data, parent, child, hint
        self._pair = RelativePose(parent.key, child.key)
        self._searches: list[LidarSearch] = []
        self._left_out: dict[int, str] = {}

    def estimate(self, is_global: bool) -> Estimate:
        frames = evenly(self._data.frames_with(*self._pair), MAX_FRAMES)
        parent_id, child_id = self._parent.key.id, self._child.key.id
        if not frames:
            failure = f"no frame has scans of both {parent_id!r} and {child_id!r}: record them together"
            return Estimate(METHOD, reason=failure, wants_more=False)
        few = self._clouds(evenly(frames, SEARCH_FRAMES), None if is_global else self._hint)
        few = few or self._clouds(frames, None)[:SEARCH_FRAMES]
        if not few:
            failure = f"the scans of {parent_id!r} or {child_id!r} have next to no returns: are they in metres?"
            return Estimate(METHOD, reason=failure, wants_more=False)
        if all(np.array_equal(one.parent.points, one.child.points) for one in few):
            failure = f"the scans of {parent_id!r} and {child_id!r} are the same data: check their topics or folders"
            return Estimate(METHOD, reason=failure, wants_more=False)
        self._searches.append(search := search_lidar(self._pair, few, self._hint, is_global))
        if search.pose is None:
            return Estimate(METHOD, reason=verdict.no_fit(few, search))
        clouds = self._clouds(frames, search.pose)
        if any(one.twist.any() for one in clouds):
            self._left_out |= {one.frame: NO_ODOMETRY for one in clouds if one.parent.twist is None}
        estimate = self._from_agreeing([one for one in clouds if one.frame not in self._left_out], search.pose)
        return replace(estimate, warnings=(*estimate.warnings, *left_out_warnings(self._left_out, self._data.frames)))

    def _clouds(self, frames: list[int], pose: np.ndarray | None) -> list[CloudPair]:
        """Once the pose is roughly known, both clouds share one motion: the parent's, whose view is often the wider."""

        def twist_in(T_other_own: np.ndarray, cloud: SurfelCloud) -> np.ndarray | None:
            return None if cloud.twist is None else adjoint(T_other_own) @ cloud.twist

        def cloud_pair(index: int) -> CloudPair | None:
            first = self._parent.cloud(index)
            if first is None:
                return None
            second = self._child.cloud(index, None if pose is None else twist_in(inverse(pose), first))
            if second and first.twist is None and pose is not None:
                first = self._parent.cloud(index, twist_in(pose, second)) or first
            return CloudPair(index, first, second) if second else None

        return [found for found in parallel_map(cloud_pair, frames) if found]

    def _from_agreeing(self, clouds: list[CloudPair], pose: np.ndarray) -> Estimate:
        """Return the estimate from the frames that agree, or the failure of a sensor that moved."""
        clock, start = stated_clock(self._data.rig.settings, clouds), align_clocks(self._pair, clouds, pose)
        if len(clouds) == 1:
            return self._fit(clouds, start, clock).estimate
        fits = fit_frames(self._pair, clouds, start)
        if not fits:
            return Estimate(METHOD, reason=verdict.no_fit(clouds, self._searches[0]))
        estimate = self._tested_in_stretches(fits, clock, clouds[0].frame)
        if estimate.reason and estimate.wants_more:
            return estimate
        contrary = [one.frame for one in clouds if one.frame not in fits]
        may_be_move = len(contrary) > 1 or clouds[0].frame in contrary or clouds[-1].frame in contrary
        if may_be_move and (elsewhere := self._searched_again(contrary, start)):
            estimate = self._tested_in_stretches(fits | elsewhere, clock, clouds[0].frame)
        later = [one.frame for one in clouds if one.frame > max(estimate.frames, default=0)]
        if estimate.reason:
            return replace(estimate, latest=None) if later else estimate
        self._left_out |= {one.frame: DISAGREES for one in clouds if one.frame not in estimate.frames}
        if later:
            return contradicted_later(estimate, later[0], self._data.frames)
        if len(estimate.frames) < MIN_INLIER_SHARE * len(clouds):
            agreeing = f"only {len(estimate.frames)} of the {len(clouds)} frames fit one pose"
            return replace(estimate, reason=f"{agreeing}: check that the scans are paired, and the mounts tight")
        return estimate

    def _searched_again(self, frames: list[int], start: Values) -> dict[int, FrameFit]:
        """Search the frames that contradict the start for a pose of their own, and return those that fit it."""
        search = search_lidar(self._pair, self._clouds(evenly(frames[::-1], SEARCH_FRAMES), None), None, True)
        if search.pose is None:
            return {}
        self._searches.append(search)
        clouds = self._clouds(frames, search.pose)
        fits = fit_frames(self._pair, clouds, with_offset([search.pose, np.zeros(1)], start[1].item(), clouds))
        return {index: fit for index, fit in fits.items() if measure_overlap([fit.clouds], fit.values).is_sufficient}

    def _tested_in_stretches(self, by_frame: dict[int, FrameFit], clock: Clock, first_frame: int) -> Estimate:
        """Solve the most deviant stretch of frames against the rest. One frame between others is only an outlier."""
        fits = [by_frame[index] for index in sorted(by_frame)]
        while True:
            steps = np.array([local_coordinates(fits[0].values[0], one.values[0]) for one in fits])
            stretch = suspect_stretch(steps, np.linalg.inv([one.covariance + NO_MOVE for one in fits]))
            if not stretch:
                break
            inside, outside = fits[stretch.start : stretch.stop], fits[: stretch.start] + fits[stretch.stop :]
            fewer, more = sorted((inside, outside), key=len)
            main = self._fit_group(more, clock)
            other = self._fit_group(fewer, main.clock)
            failure = moved(main.for_comparison, other.for_comparison, self._data.frames)
            if failure is None:
                break
            if main.estimate.reason:
                return main.estimate
            if len(fewer) > 1 or fewer[0].clouds.frame in (first_frame, fits[-1].clouds.frame):
                latest = max(main, other, key=lambda fit: max(fit.for_comparison.frames)).estimate
                return replace(failure, latest=latest, diagnostics=main.estimate.diagnostics)
            fits = more
        return self._fit_group(fits, clock).estimate

    def _fit_group(self, fits: list[FrameFit], clock: Clock) -> LidarFit:
        start = min(fits, key=lambda one: np.linalg.slogdet(one.covariance)[1]).values
        return self._fit([one.clouds for one in fits], start, clock)

    def _fit(self, clouds: list[CloudPair], start: Values, clock: Clock) -> LidarFit:
        """Align these frames, and judge the pose against every other that the searches or the mount suggest."""
        fit = fit_clouds(self._pair, clouds, start, clock)
        overlap, estimate = measure_overlap(clouds, fit.values), fit.estimate
        if not overlap.is_sufficient:
            reason = verdict.no_fit(clouds, self._searches[0])
            return fit._replace(estimate=Estimate(METHOD, reason=reason, residuals=estimate.residuals))
        others = [measure_overlap(clouds, values) for values in self._competitors(clouds, fit)]
        peak_ratio, reason = verdict.peak_ratio(overlap, others), estimate.reason
        if not reason and self._hint is not None:
            reason = verdict.mount_conflict(clouds, fit.values[0], [self._hint, fit.values[1]])
        if not reason and peak_ratio < verdict.MIN_PEAK_RATIO:
            reason = verdict.MIRRORED if verdict.fits_mirrored(self._searches[0]) else verdict.SYMMETRY
        if not reason and verdict.is_bare_box(clouds, fit.values):
            reason = verdict.SYMMETRY
        diagnostics = replace(estimate.diagnostics, peak_ratio=peak_ratio)
        return fit._replace(estimate=replace(estimate, reason=reason, diagnostics=diagnostics))

    def _competitors(self, clouds: list[CloudPair], fit: LidarFit) -> Iterator[Values]:
        """Yield the searches' other poses and decoys. One near the fit counts only if ICP keeps it apart."""
        assert fit.estimate.timing_covariance is not None
        own = fit.values[0]
        degrees, metres = np.add(SAME_POSE, bounds_95(fit.estimate.timing_covariance))
        found = [one for search in self._searches for one in (*search.ranked[:FINALISTS], *search.decoys)]
        for hypothesis in (one for one in found if one.merit > 0):
            pose, offset = with_offset([hypothesis.pose, np.zeros(1)], fit.values[1].item(), clouds)
            if is_same_pose(pose, own, verdict.MOUNT_ERROR) and not is_same_pose(pose, own):
                pose = icp(self._pair, clouds, [pose, offset], ROUGH).state[self._pair]
            if not is_same_pose(pose, own, (degrees, metres)) and not verdict.is_refuted_reflection(clouds, own, pose):
                yield [pose, offset]
