"""Robust point-to-plane alignment of two LiDARs over several frames, each cloud's anchors against the other's points.

There are seven unknowns: a step of the child, and the offset of its clock.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...model.pose import inverse, retract, transform
from ...model.stamps import seconds_between
from ..motion.sweep import point_velocities, travelled
from .cloud import Anchors, Cloud

BEAM_ERROR_M = 0.04  # in a street: more than the range noise, since real beams each have a bias
NORMAL_ERROR = 0.02  # radians, even on a clean plane
REACH_M = 0.7  # from an anchor to the other cloud: scan lines lie apart
OUTLIER_DEVIATIONS = 3.0
SETTLED_M = 2e-4
LEVER_M = 10.0  # turns an angle into a distance


@dataclass(frozen=True, eq=False)
class Fit:
    pose: np.ndarray  # T_parent_child
    offset_s: float = 0.0  # add to the child's stamps to get the parent's clock

    def stepped(self, step: np.ndarray) -> "Fit":
        return Fit(retract(self.pose, step), self.offset_s + float(step[6]))


@dataclass(frozen=True, eq=False)
class Moment:
    """The two clouds of one frame."""

    name: str
    parent: Cloud
    child: Cloud

    @property
    def scale(self) -> float:
        return max(self.parent.scale, self.child.scale)

    @property
    def velocity(self) -> np.ndarray:
        return np.zeros(6) if self.parent.velocity is None else self.parent.velocity

    def travel(self, offset_s: float = 0.0) -> np.ndarray:
        """The parent's motion from its own stamp to the child's."""
        return travelled(self.velocity, offset_s + seconds_between(self.parent.stamp_ns, self.child.stamp_ns))

    def sides(self, fit: Fit, count: int | None) -> Iterator[tuple[Anchors, Cloud, np.ndarray]]:
        """Each cloud's first anchors, the other cloud, and the transform into that one's frame."""
        T_parent_child = self.travel(fit.offset_s) @ fit.pose
        yield self.child.anchors[:count], self.parent, T_parent_child
        yield self.parent.anchors[:count], self.child, inverse(T_parent_child)


@dataclass(frozen=True, eq=False)
class Equations:
    """One row for each anchor that has a partner. `places` are in the parent's frame."""

    residuals: np.ndarray
    slopes: np.ndarray
    weights: np.ndarray
    places: np.ndarray
    frames: np.ndarray

    @property
    def gradients(self) -> np.ndarray:
        return self.slopes * (self.weights * self.residuals)[:, None]

    @property
    def information(self) -> np.ndarray:
        return (self.slopes.T * self.weights) @ self.slopes


def equations(moments: Sequence[Moment], fit: Fit, slack: float = 0.0, count: int | None = None) -> Equations:
    """`slack` is how far, in a street, the clouds may still lie apart."""
    parts = []
    for number, moment in enumerate(moments):
        blur = slack * moment.scale
        for anchors, other, T_other_own in moment.sides(fit, count):
            reach = REACH_M * moment.scale + 2 * blur
            gaps, partners = other.tree.query(transform(T_other_own, anchors.points), distance_upper_bound=reach)
            found = np.isfinite(gaps)
            anchors, gaps = anchors[found], gaps[found]
            partners = transform(inverse(T_other_own), other.points[partners[found]])
            residuals = ((anchors.points - partners) * anchors.normals).sum(1)
            tilts = NORMAL_ERROR + 0.5 * anchors.roughness / anchors.extent
            variances = (
                (BEAM_ERROR_M * moment.scale) ** 2
                + 2 * anchors.roughness**2
                + (gaps**2 - residuals**2) * tilts**2
                + (blur / 2) ** 2
            )
            weights = (
                (1 - (gaps / reach) ** 2) / variances / (1 + residuals**2 / variances / OUTLIER_DEVIATIONS**2) ** 2
            )
            places, normals = (anchors.points + partners) / 2, anchors.normals
            if other is moment.child:
                places, normals = transform(T_other_own, places), -normals @ T_other_own[:3, :3].T
            in_parent = transform(fit.pose, places)
            by_clock = (point_velocities(in_parent, moment.velocity) @ fit.pose[:3, :3] * normals).sum(1)
            slopes = np.c_[np.cross(places, normals), normals, by_clock]
            parts.append((residuals, slopes, weights, in_parent, np.full(len(gaps), number)))
    return Equations(*map(np.concatenate, zip(*parts, strict=True)))


def align(
    moments: Sequence[Moment], fit: Fit, slacks: Sequence[float], count: int | None = None, free_clock: bool = False
) -> Fit:
    """One Gauss-Newton step for each slack, but for those that remain once it has settled."""
    damping = np.diag([LEVER_M**2] * 3 + [1] * 3 + [1e2 if free_clock else 1e16])
    for slack in slacks:
        rows = equations(moments, fit, slack, count)
        step = -np.linalg.solve(rows.information + damping, rows.gradients.sum(0))
        fit = fit.stepped(step)
        if (
            slack == slacks[-1]
            and LEVER_M * np.linalg.norm(step[:3]) + np.linalg.norm(step[3:6]) < SETTLED_M + slack / 20
        ):
            break
    return fit
