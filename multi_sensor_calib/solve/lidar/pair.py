"""One LiDAR against another: search, refine, and say what stands in the way of a pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.data import Frame
from ...model.pose import adjoint, distance, inverse
from ...model.rig import Rig
from ..estimate import Estimate
from ..motion import with_motion
from ..parallel import parallel_map
from ..ray_origin import ray_origin
from ..sampling import evenly
from .agreement import Agreement, agreement
from .align import Fit, Moment, align
from .cloud import Cloud, cloud_of
from .search import plane_pairs, rough_poses
from .spread import covariance_of

METHOD = "lidar"
MAX_FRAMES, SEARCH_FRAMES = 10, 3
TRIAL_ANCHORS = 2400  # shared by the frames
ROUGH_SLACKS = (0.8, 0.5, 0.3, 0.2, 0.1, 0.1)
NEAR_SLACKS = (0.2, 0.1) + (0.05,) * 6
FINE_SLACKS = (0.1, 0.05) + (0.0,) * 12
FINALISTS = 4
MIN_MEETING = 150
MAX_CONFLICT_SHARE = 0.12
RIVAL_SHARE = 0.8
VARIED_SPEED_M_S = 1.0  # with less, a clock offset looks like a shift along the road
UNKNOWN_SKEW = (np.radians(0.04), 0.007)  # what a creeping vehicle does unseen, in radians and metres


class LidarPairs:
    """Calibrates any two of a rig's LiDARs, reading each scan once."""

    def __init__(self, rig: Rig, frames: Sequence[Frame]) -> None:
        self._rig, self._frames = rig, frames
        self._origins: dict[str, np.ndarray] = {}
        self._clouds: dict[tuple[str, int], Cloud | None] = {}

    def calibrate(self, parent_id: str, child_id: str, hint: np.ndarray | None, search: bool = True) -> Estimate:
        """T_parent_child. Without `search`, the hint is trusted and only refined."""
        shared = [n for n, frame in enumerate(self._frames) if parent_id in frame.scans and child_id in frame.scans]
        if not shared:
            return Estimate(
                METHOD, objection=f"no frame has scans of both {parent_id!r} and {child_id!r}: record them together"
            )
        chosen = evenly(shared, MAX_FRAMES)
        for lidar_id in (parent_id, child_id):
            if lidar_id not in self._origins:
                self._origins[lidar_id] = ray_origin(self._frames[chosen[0]].scans[lidar_id])
        few = self._moments(evenly(chosen, SEARCH_FRAMES), parent_id, child_id, None)
        few = few or self._moments(chosen, parent_id, child_id, None)[:SEARCH_FRAMES]
        if not few:
            objection = (
                f"the scans of {parent_id!r} or {child_id!r} have next to no returns: check that points are in metres"
            )
            return Estimate(METHOD, objection=objection, final=True)
        ranked = _ranked(few, hint, search)
        if not ranked or ranked[0][1].meeting < MIN_MEETING / 10:
            return Estimate(METHOD, objection=_no_overlap(parent_id, child_id))
        moments = self._moments(chosen, parent_id, child_id, ranked[0][0].pose)
        return _refined(moments, [fit for fit, _ in ranked], self._rig.settings.sync_tolerance, parent_id, child_id)

    @property
    def velocities(self) -> dict[tuple[str, int], np.ndarray]:
        """Those found so far, by LiDAR and frame."""
        return {key: cloud.velocity for key, cloud in self._clouds.items() if cloud and cloud.velocity is not None}

    def _moments(self, indices: list[int], parent_id: str, child_id: str, pose: np.ndarray | None) -> list[Moment]:
        """Once the pose is roughly known, the child takes its motion from the parent, whose view is often wider."""

        def moment(index: int) -> Moment | None:
            parent, velocity = self._cloud(parent_id, index, None), None
            if parent and parent.velocity is not None and pose is not None:
                velocity = np.roll(adjoint(inverse(pose)) @ np.roll(parent.velocity, 3), 3)
            child = self._cloud(child_id, index, velocity)
            if not (parent and child):
                return None
            if parent.velocity is None and child.velocity is not None and pose is not None:
                parent = self._cloud(parent_id, index, np.roll(adjoint(pose) @ np.roll(child.velocity, 3), 3)) or parent
            _ = parent.anchors, child.anchors, parent.rays, child.rays  # on this thread
            return Moment(self._frames[index].name, parent, child)

        return [found for found in parallel_map(moment, indices) if found]

    def _cloud(self, lidar_id: str, index: int, velocity: np.ndarray | None) -> Cloud | None:
        key, frame = (lidar_id, index), self._frames[index]
        known = self._clouds.get(key)
        is_stale = known and velocity is not None and not _same_motion(known.velocity, velocity)
        if key not in self._clouds or is_stale:
            scan = frame.scans[lidar_id]
            if scan.deskewed is None:
                scan = replace(scan, deskewed=self._rig.lidars[lidar_id].deskewed)
            if velocity is not None:
                scan = replace(scan, velocity=velocity)
            elif scan.velocity is None:
                scan = with_motion(scan, frame.neighbours.get(lidar_id))
            self._clouds[key] = cloud_of(scan, self._origins[lidar_id])
        return self._clouds[key]


def _same_motion(known: np.ndarray | None, velocity: np.ndarray) -> bool:
    """To within a millimetre or two over a sweep."""
    return bool(np.allclose(np.zeros(6) if known is None else known, velocity, 0, np.repeat([0.03, 0.003], 3)))


def _ranked(moments: list[Moment], hint: np.ndarray | None, search: bool) -> list[tuple[Fit, Agreement]]:
    """Distinct poses, best first. Further pairs of planes are tried until one pose convinces."""
    count = TRIAL_ANCHORS // len(moments)

    def tried(slacks: Sequence[float], anchors: int, fit: Fit) -> tuple[Fit, Agreement]:
        fit = align(moments, fit, slacks, anchors)
        return fit, agreement(moments, fit, anchors)

    def best_of(poses: list[np.ndarray]) -> list[tuple[Fit, Agreement]]:
        rough = _distinct(parallel_map(lambda pose: tried(ROUGH_SLACKS, count // 2, Fit(pose)), poses))
        return parallel_map(lambda entry: tried(NEAR_SLACKS, 2 * count, entry[0]), rough[:FINALISTS])

    ranked = best_of([] if hint is None else [hint])
    for parent, child, sharing in plane_pairs(moments) if search else ():
        found = best_of(rough_poses(parent, child, sharing, hint))
        ranked = _distinct(ranked + found)
        if any(
            a.meeting > MIN_MEETING and a.score > 0.15 and a.conflict_share < MAX_CONFLICT_SHARE / 3 for _, a in found
        ):
            break
    return ranked


def _distinct(entries: list[tuple[Fit, Agreement]]) -> list[tuple[Fit, Agreement]]:
    kept: list[tuple[Fit, Agreement]] = []
    for entry in sorted(entries, key=lambda entry: -entry[1].score):
        if not any(_is_same(entry[0], other) for other, _ in kept):
            kept.append(entry)
    return kept


def _is_same(first: Fit, second: Fit) -> bool:
    degrees, metres = distance(first.pose, second.pose)
    return degrees < 1.5 and metres < 0.3


def _refined(
    moments: list[Moment], ranked: list[Fit], sync_tolerance: float, parent_id: str, child_id: str
) -> Estimate:
    velocities = np.array([moment.velocity for moment in moments])
    free_clock = len(moments) > 2 and bool(np.linalg.norm(velocities[:, :3].std(0)) > VARIED_SPEED_M_S)
    fit = align(moments, ranked[0], (0.3, 0.2) * free_clock + FINE_SLACKS, free_clock=free_clock)
    best = agreement(moments, fit)
    rivals = [agreement(moments, rival) for rival in ranked[1:3] if not _is_same(rival, fit)]
    if best.meeting < MIN_MEETING or best.conflict_share > MAX_CONFLICT_SHARE:
        return Estimate(METHOD, objection=_no_overlap(parent_id, child_id))
    covariance = covariance_of(moments, fit, free_clock)
    offset_bound, assumptions = NORMAL_95 * float(np.sqrt(covariance[6, 6])), []
    covariance = covariance[:6, :6]
    if velocities.any() and not free_clock:
        slip = adjoint(inverse(fit.pose)) @ np.roll(velocities.mean(0), 3) * sync_tolerance / NORMAL_95
        covariance = covariance + np.outer(slip, slip)
        assumptions.append(
            f"the two LiDARs' clocks agree to within {1000 * sync_tolerance:g} ms: the speed hardly varies"
        )
    if any(moment.parent.velocity is None for moment in moments):
        covariance = covariance + np.diag(np.repeat(UNKNOWN_SKEW, 3) ** 2)
        assumptions.append(
            "where no neighbouring sweep shows the motion, the rig stood still or the sweeps are de-skewed"
        )
    objection = ""
    if any(rival.score > RIVAL_SHARE * best.score for rival in rivals):
        objection = f"another pose fits nearly as well, as in a corridor: {ADVICE}"
    return Estimate(
        METHOD,
        fit.pose,
        covariance,
        objection=objection,
        advice=ADVICE,
        assumptions=tuple(assumptions),
        time_offset_s=fit.offset_s if free_clock else None,
        time_offset_bound_s=offset_bound if free_clock else None,
        frames_used=tuple(moment.name for moment in moments),
    )


ADVICE = "add scenes in which both LiDARs see poles, corners, and walls that face different ways"


def _no_overlap(parent_id: str, child_id: str) -> str:
    return f"LiDARs {parent_id!r} and {child_id!r} show too little in common besides the ground: {ADVICE}"
