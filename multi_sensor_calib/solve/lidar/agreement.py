"""Whether two clouds show the same world: surfaces that meet, against surfaces that the other LiDAR saw through."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model.pose import transform
from ..geometry import unit
from .align import Fit, Moment

MEET_REACH_M, MEET_DEPTH_M = 0.4, 0.08
RAYS = 6  # that must all pass a place before it counts as empty
RAY_GAP_M = 0.5
CLEARANCE_M = 0.6
CONFLICT_COST = 4  # a wrong pose also makes walls meet, but a right one has next to no conflicts


@dataclass(frozen=True)
class Agreement:
    """Counts of anchors that stand off the ground."""

    meeting: int
    conflicting: int
    total: int

    @property
    def score(self) -> float:
        return (self.meeting - CONFLICT_COST * self.conflicting) / max(self.total, 1)

    @property
    def conflict_share(self) -> float:
        return self.conflicting / max(self.meeting + self.conflicting, 1)


def agreement(moments: Sequence[Moment], fit: Fit, count: int | None = None) -> Agreement:
    meeting = conflicting = total = 0
    for moment in moments:
        for anchors, other, T_other_own in moment.sides(fit, count):
            anchors = anchors[anchors.standing]
            places = transform(T_other_own, anchors.points)
            gaps, partners = other.tree.query(places, distance_upper_bound=MEET_REACH_M * moment.scale)
            near = np.isfinite(gaps)
            depths = ((places[near] - other.points[partners[near]]) @ T_other_own[:3, :3] * anchors.normals[near]).sum(
                1
            )
            meeting += int(np.sum(np.abs(depths) < MEET_DEPTH_M * moment.scale + anchors.roughness[near]))
            sights, (directions, ranges) = places[~near] - other.origin, other.rays
            distances = np.linalg.norm(sights, axis=1)
            angles, rays = directions.query(unit(sights), RAYS, distance_upper_bound=0.1)
            looked = angles[:, -1] * distances < RAY_GAP_M * moment.scale
            passed = ranges[rays[looked]].min(1) > 1.03 * distances[looked] + CLEARANCE_M * moment.scale
            conflicting, total = conflicting + int(passed.sum()), total + len(places)
    return Agreement(meeting, conflicting, total)
