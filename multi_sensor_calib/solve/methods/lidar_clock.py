"""The offset between two LiDARs' clocks: what is known of it beforehand, and when the motion shows it."""

from typing import NamedTuple

import numpy as np

from ...model.pose import inverse
from ...model.rig import Settings
from ..frontend.sweep import SWEEP_S
from ..initialise.lidar import ROUGH, IcpSchedule, icp
from ..initialise.lidar_overlap import measure_overlap
from ..problem import RelativePose, Values
from ..problem.blocks import FREE_OFFSET_S
from ..problem.factors.point_to_plane import CloudPair
from ..problem.trajectory import pose_at

ODOMETRY_SIGMAS = (0.01, 0.1)  # of a frame's yaw rate (rad/s) and velocity (m/s), mostly from acceleration
MIN_VARIATION = 3.0  # in those standard deviations: if the motion varies less, an offset looks like another pose
DESKEWED_BY_S = 0.03  # the RMS time from the middle of a sweep to its points
TRIAL_OFFSETS_S = np.linspace(-0.3, 0.3, 41)
WITH_OFFSET = IcpSchedule((0.3, 0.2, 0.1, 0.05), 3, 6000)


class Clock(NamedTuple):
    """The seconds to add to the child's stamps, with the 95% bounds on the clocks and on the stamps of untimed sweeps.

    A driver may stamp a sweep at its start, its middle or its end. That acts like an offset of up to half a sweep.
    """

    offset_s: float
    sync_s: float
    stamping_s: float = 0.0

    @property
    def bound_s(self) -> float:
        return float(np.hypot(self.sync_s, self.stamping_s))


def stated_clock(settings: Settings, clouds: list[CloudPair]) -> Clock:
    """Return what is known of the offset before the data is looked at."""
    untimed = any(not one.parent.is_timed for one in clouds) + any(not one.child.is_timed for one in clouds)
    return Clock(0.0, settings.clock_error_s, untimed * SWEEP_S / 2)


def motion_variation(clouds: list[CloudPair]) -> float:
    """Return how much the motion differs between the frames, as a multiple of the odometry's noise."""
    twists = np.array([one.twist for one in clouds])
    yaw_rates = twists[:, :3] @ clouds[0].parent.planes[0].normal
    return float(np.linalg.norm(np.divide([yaw_rates.std(), np.linalg.norm(twists[:, 3:].std(0))], ODOMETRY_SIGMAS)))


def shows_offset(clouds: list[CloudPair]) -> bool:
    return len(clouds) > 2 and motion_variation(clouds) > MIN_VARIATION


def offset_variance(clouds: list[CloudPair]) -> float:
    """Return the variance that the odometry's noise adds to a fitted offset.

    The noise looks like varied motion, which draws the offset toward zero. It also misplaces each frame's points, by
    as much as they are de-skewed.
    """
    variation = motion_variation(clouds)
    return (FREE_OFFSET_S / variation**2) ** 2 + (DESKEWED_BY_S / variation) ** 2 / len(clouds)


def with_offset(values: Values, offset_s: float, clouds: list[CloudPair]) -> Values:
    """Return the pose that aligns the clouds alike at another offset, for their mean motion, and that offset."""
    travel = pose_at(np.mean([one.twist for one in clouds], 0), offset_s - values[1].item())
    return [inverse(travel) @ values[0], np.array([offset_s])]


def align_clocks(pair: RelativePose, clouds: list[CloudPair], pose: np.ndarray) -> Values:
    """Return a rough pose and offset, from a pose that fits some of the frames at no offset."""
    values: Values = [pose, np.zeros(1)]
    if not shows_offset(clouds):
        return values
    overlaps = [measure_overlap([one], values, ROUGH.surfels) for one in clouds]
    if any(overlap.conflicts for overlap in overlaps):
        fitting = clouds[int(np.argmax([overlap.score for overlap in overlaps]))]
        values = [icp(pair, [fitting], values, ROUGH).state[pair], values[1]]
        trials = [with_offset(values, offset_s, [fitting]) for offset_s in TRIAL_OFFSETS_S]
        values = max(trials, key=lambda trial: measure_overlap(clouds, trial, ROUGH.surfels).partial_score)
    problem = icp(pair, clouds, values, WITH_OFFSET, fits_offset=True)
    return problem.values_of(problem.factors[0])
