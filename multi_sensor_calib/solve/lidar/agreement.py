"""Whether two clouds show the same world: surfaces that meet, against surfaces that the other LiDAR saw through."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model.pose import frame_about, transform
from ..geometry import unit
from .align import Fit, Moment

MEET_REACH_M, MEET_DEPTH_M = 0.4, 0.08
RAYS = 6  # that must all pass a place before it counts as empty
RAY_GAP_M = 0.5
CLEARANCE_M = 0.6
MIN_PINNING = 60  # in one frame: right poses have 140 or more, and wrong ones 50 or fewer
PINNING_SHARE = 0.05  # of those that meet: rough normals alone give up to 0.03
MAX_CONFLICT_SHARE = 0.15  # traffic and glass give up to half of this
CONFLICT_COST = 4  # a wrong pose also makes walls meet, but a right one has next to no conflicts


@dataclass(frozen=True)
class Agreement:
    """Counts of anchors that stand off the ground."""

    meeting: int
    conflicting: int
    total: int
    frames: int
    pinning: float  # of those that meet, how many face along the level direction that fewest do

    @property
    def score(self) -> float:
        return (self.meeting - CONFLICT_COST * self.conflicting) / max(self.total, 1)

    @property
    def is_sound(self) -> bool:
        """Any two walls can be laid on each other: it is what pins the pose along them that counts."""
        needed = max(MIN_PINNING * np.sqrt(self.frames), PINNING_SHARE * self.meeting, self.conflicting)
        return self.pinning > needed and self.conflicting < MAX_CONFLICT_SHARE * self.meeting


def agreement(moments: Sequence[Moment], fit: Fit, count: int | None = None) -> Agreement:
    meeting = conflicting = total = 0
    facing = np.zeros((3, 3))
    for moment in moments:
        for anchors, other, T_other_own in moment.sides(fit, count):
            anchors = anchors[anchors.standing]
            places = transform(T_other_own, anchors.points)
            gaps, partners = other.tree.query(places, distance_upper_bound=MEET_REACH_M * moment.scale)
            near = np.isfinite(gaps)
            depths = ((places[near] - other.points[partners[near]]) @ T_other_own[:3, :3] * anchors.normals[near]).sum(
                1
            )
            met = anchors[near][np.abs(depths) < MEET_DEPTH_M * moment.scale + anchors.roughness[near]]
            normals = met.normals @ fit.pose[:3, :3].T if other is moment.parent else met.normals
            meeting, facing = meeting + len(normals), facing + normals.T @ normals
            sights = places[~near] - other.origin
            distances = np.linalg.norm(sights, axis=1)
            angles, rays = other.directions.query(unit(sights), RAYS, distance_upper_bound=0.1)
            looked = angles[:, -1] * distances < RAY_GAP_M * moment.scale
            passed = other.ranges[rays[looked]].min(1) > 1.03 * distances[looked] + CLEARANCE_M * moment.scale
            conflicting, total = conflicting + int(passed.sum()), total + len(places)
    level = frame_about(moments[0].parent.planes[0].normal)[:, :2]
    return Agreement(meeting, conflicting, total, len(moments), float(np.linalg.eigvalsh(level.T @ facing @ level)[0]))
