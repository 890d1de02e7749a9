"""Aligns each frame of two LiDARs alone, so that the frames can be tested against each other."""

from typing import NamedTuple

import numpy as np

from ...compute.parallel import parallel_map
from ..problem import RelativePose, Values
from ..problem.factors.point_to_plane import CloudPair
from .lidar import IcpSchedule, icp, is_same_pose
from .lidar_overlap import MIN_LOCALISABILITY, Overlap, measure_overlap, shares_plane

ONE_FRAME = IcpSchedule((0.4, 0.2, 0.1, 0.05), 2, 1200)
MIN_SUPPORT = 0.1  # of the best frame's inliers: a frame with fewer must at least show a plane in common
SAME_GROUND = (3.0, 0.3)  # degrees and metres by which the ground may differ from one side of a vehicle to the other


class FrameFit(NamedTuple):
    """The pose and offset at which one frame's clouds align, and the pose's covariance (6, 6) by the noise model."""

    clouds: CloudPair
    values: Values
    covariance: np.ndarray


def fit_frames(pair: RelativePose, clouds: list[CloudPair], start: Values) -> dict[int, FrameFit]:
    """Return the fits by frame. A frame that contradicts the start, and has no other pose near it, is left out."""
    at_start = parallel_map(lambda one: measure_overlap([one], start, ONE_FRAME.surfels), clouds)
    least_inliers = MIN_SUPPORT * max(overlap.inliers for overlap in at_start)

    def fit_frame(one: CloudPair, overlap: Overlap) -> FrameFit | None:
        problem = icp(pair, [one], start, ONE_FRAME)
        values = problem.values_of(problem.factors[0])
        is_apart = overlap.inliers < least_inliers and not shares_plane([one], start[0], SAME_GROUND)
        if overlap.conflicts or is_apart:
            own = measure_overlap([one], values)
            is_only_traffic = is_same_pose(values[0], start[0]) and own.localisability > MIN_LOCALISABILITY
            if not (own.is_sufficient or is_only_traffic):
                return None
        return FrameFit(one, values, np.linalg.inv(problem.linearise().hessian))

    fits = parallel_map(lambda n: fit_frame(clouds[n], at_start[n]), range(len(clouds)))
    return {fit.clouds.frame: fit for fit in fits if fit}
