"""Finds one LiDAR in the cloud of another: refines rough poses by ICP, and ranks them."""

from typing import NamedTuple

import numpy as np

from ...compute.parallel import parallel_map
from ...model.pose import distance, transform
from ..problem import Problem, RelativePose, Values, minimise, solve
from ..problem.factors.point_to_plane import CloudPair
from ..problem.lidar_blocks import lidar_problem
from .lidar_overlap import Overlap, measure_overlap
from .lidar_planes import plane_pairs, rough_poses

FINALISTS, CONTENDER_SHARE = 3, 0.3  # of the rough poses, and of the best one's score
CONVINCING_SCORE, USUAL_BASELINE_M = 0.1, 6.0  # at this score, and this near, no further planes are tried
PARTIAL_WEIGHT = 0.25  # a pose that some frames contradict still ranks, since the sensor may have moved
MAX_DECOYS = 24  # those of the best pose's planes first, then those of the likeliest
SAME_POSE = (1.5, 0.3)  # degrees and metres


class IcpSchedule(NamedTuple):
    """One round at each margin, but up to `rounds` at the last, on `surfels` of each LiDAR that the frames share."""

    margins: tuple[float, ...]
    rounds: int
    surfels: int | None = None


ROUGH, NEAR = IcpSchedule((0.8, 0.5, 0.3, 0.2, 0.1), 1, 900), IcpSchedule((0.2, 0.1, 0.05), 4, 4000)


class LidarHypothesis(NamedTuple):
    pose: np.ndarray
    overlap: Overlap

    @property
    def merit(self) -> float:
        return max(self.overlap.score, PARTIAL_WEIGHT * self.overlap.partial_score)


class LidarSearch(NamedTuple):
    """The distinct poses that a search found, best first, and the best of its decoys. See `RoughPoses`."""

    ranked: list[LidarHypothesis]
    decoys: list[LidarHypothesis]

    @property
    def pose(self) -> np.ndarray | None:
        """The best pose, if any frame supports it."""
        return self.ranked[0].pose if self.ranked and self.ranked[0].merit > 0 else None


def search_lidar(pair: RelativePose, clouds: list[CloudPair], hint: np.ndarray | None, is_global: bool) -> LidarSearch:
    """A hint is one more start, and never breaks a tie. A global search tries planes until a pose convinces."""
    ranked = _best_of(pair, clouds, [] if hint is None else [hint])
    decoys: list[np.ndarray] = []
    for parent, child, sharing in plane_pairs(clouds) if is_global else ():
        rough = rough_poses(parent, child, sharing, hint)
        found = _best_of(pair, clouds, rough.candidates)
        ranked = _distinct(ranked + found)
        has_new_best = bool(found) and is_same_pose(found[0].pose, ranked[0].pose)
        decoys = rough.decoys + decoys if has_new_best else decoys + rough.decoys
        if has_new_best and _convinces(ranked[0], clouds[0], hint):
            break
    # A decoy that only lays one wall on another fits in any scene, so it says nothing of this one.
    rough_decoys = [one for one in _refined(pair, clouds, decoys[:MAX_DECOYS], ROUGH) if one.overlap.has_corners]
    return LidarSearch(ranked, _refined(pair, clouds, _contenders(rough_decoys, ranked[:1]), NEAR))


def icp(
    pair: RelativePose, clouds: list[CloudPair], values: Values, schedule: IcpSchedule, fits_offset: bool = False
) -> Problem:
    """Solve the point-to-plane problem from T_parent_child and a clock offset, with ever nearer correspondences."""
    for margin in schedule.margins:
        problem = lidar_problem(pair, clouds, values, fits_offset, margin, schedule.surfels)
        problem = solve(problem, schedule.rounds) if margin == schedule.margins[-1] else minimise(problem)[0]
        values = problem.values_of(problem.factors[0])
    return problem


def is_mirrored(pose: np.ndarray) -> bool:
    return bool(np.linalg.det(pose) < 0)


def is_same_pose(first: np.ndarray, second: np.ndarray, within: tuple[float, float] = SAME_POSE) -> bool:
    return is_mirrored(first) == is_mirrored(second) and bool(np.less(distance(first, second), within).all())


def _convinces(best: LidarHypothesis, clouds: CloudPair, hint: np.ndarray | None) -> bool:
    """A pose that puts the scanners far apart, with no hint of it, may only lay one corner of a room on another."""
    expected = clouds.parent.origin if hint is None else transform(hint, clouds.child.origin)
    places, found = np.array([clouds.parent.origin, expected]), transform(best.pose, clouds.child.origin)
    is_near = np.linalg.norm(places - found, axis=1).min() < USUAL_BASELINE_M
    return bool(is_near) and best.overlap.is_sufficient and best.overlap.score > CONVINCING_SCORE


def _best_of(pair: RelativePose, clouds: list[CloudPair], poses: list[np.ndarray]) -> list[LidarHypothesis]:
    rough = _refined(pair, clouds, poses, ROUGH)
    return _refined(pair, clouds, _contenders(rough, rough[:1]) or [one.pose for one in rough[:1]], NEAR)


def _refined(
    pair: RelativePose, clouds: list[CloudPair], poses: list[np.ndarray], schedule: IcpSchedule
) -> list[LidarHypothesis]:
    """Return the distinct poses that ICP reaches from these, best first."""

    def refine(start: np.ndarray) -> LidarHypothesis:
        pose = icp(pair, clouds, [start, np.zeros(1)], schedule).state[pair]
        return LidarHypothesis(pose, measure_overlap(clouds, [pose, np.zeros(1)], schedule.surfels))

    return _distinct(parallel_map(refine, poses))


def _contenders(rough: list[LidarHypothesis], best: list[LidarHypothesis]) -> list[np.ndarray]:
    """Return the first few poses, if they come near the best one's merit or fit a smaller overlap cleanly."""
    least = CONTENDER_SHARE * max((one.merit for one in best), default=0)
    finalists = [one for one in rough[:FINALISTS] if one.merit > 0]
    return [one.pose for one in finalists if one.merit > least or (one.overlap.has_corners and one.overlap.score > 0)]


def _distinct(hypotheses: list[LidarHypothesis]) -> list[LidarHypothesis]:
    kept: list[LidarHypothesis] = []
    for one in sorted(hypotheses, key=lambda one: (-one.merit, -one.overlap.score)):
        if not any(is_same_pose(one.pose, other.pose) for other in kept):
            kept.append(one)
    return kept
