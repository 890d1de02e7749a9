"""The point-to-plane factor between two LiDARs: each cloud's surfels against the other's points, in every frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ....model.pose import adjoint, inverse, transform
from ....model.stamps import seconds_between
from ..covariance import sum_by_cluster
from ..factor import Factor, GradientNoise, Linearisation, Values, Variable, least_squares
from ..state import retract_value
from ..trajectory import pose_at

if TYPE_CHECKING:  # it loads scipy, which calibrating a camera does not need
    from ...frontend.surfels import SurfelCloud, Surfels

# Lengths are for a street, and shrink with a cloud's scale.
RANGE_SIGMA_M = 0.04  # more than the range noise, since each beam of a real LiDAR has a bias
NORMAL_SIGMA = 0.02  # radians, even on a clean plane
CORRESPONDENCE_DISTANCE_M = 0.7  # scan lines lie apart
ROBUST_WIDTH = 3.0  # of the Geman-McClure kernel, in standard deviations
SECTORS = 16  # the regions of the sandwich covariance: a bias in one direction, or a repeated scene, counts once
PROBE_M, PROBE_SURFELS = 0.03, 5000  # how far `measured_response` displaces the pose, and on how many surfels
PROBE_UNITS = np.array([0.1, 0.1, 0.1, 1, 1, 1, 0.1])  # radians and seconds that move a point about a metre
MIN_RESPONSE = 0.02  # keeps the Hessian invertible along a corridor


class CloudPair(NamedTuple):
    """The two LiDARs' clouds in one frame, whose position in the input is `frame`."""

    frame: int
    parent: "SurfelCloud"
    child: "SurfelCloud"

    @property
    def scale(self) -> float:
        return max(self.parent.scale, self.child.scale)

    @property
    def twist(self) -> np.ndarray:
        return np.zeros(6) if self.parent.twist is None else self.parent.twist

    def travel(self, offset_s: float = 0.0) -> np.ndarray:
        """Return the parent's motion from its own stamp to the child's, to which the clock offset is added."""
        return pose_at(self.twist, offset_s + seconds_between(self.parent.stamp_ns, self.child.stamp_ns))

    def both_ways(self, values: Values, count: int | None) -> Iterator[tuple["Surfels", "SurfelCloud", np.ndarray]]:
        """Yield the first `count` surfels of each cloud, the other cloud, and the transform into that one's frame."""
        T_parent_child = self.travel(values[1].item()) @ values[0]
        yield self.child.surfels[:count], self.parent, T_parent_child
        yield self.parent.surfels[:count], self.child, inverse(T_parent_child)


class Correspondences(NamedTuple):
    """Surfels of one cloud of a pair, the other cloud's nearest points in that cloud's frame, and their weights."""

    clouds: CloudPair
    of_child: bool
    surfels: "Surfels"
    nearest: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class PointToPlaneFactor(Factor):
    """The variables are T_parent_child and the child's clock offset. Call `updated` before use.

    `margin` is how far, in metres, the clouds may still lie apart, and the frames share `count` surfels of each LiDAR.
    The cost is multiplied by `scale`. `response` is that of `measured_response`, which only the covariance needs.
    """

    variables: tuple[Variable, ...]
    clouds: Sequence[CloudPair]
    margin: float = 0.0
    count: int | None = None
    scale: float = 1.0
    response: np.ndarray | None = None
    matches: Sequence[Correspondences] = ()

    def linearise(self, values: Values) -> Linearisation:
        return least_squares(*self._rows(values)[:3])

    def updated(self, values: Values) -> "PointToPlaneFactor":
        matches = []
        for clouds in self.clouds:
            margin = self.margin * clouds.scale
            reach = CORRESPONDENCE_DISTANCE_M * clouds.scale + 2 * margin
            for surfels, other, T_other_own in clouds.both_ways(values, self.count and self.count // len(self.clouds)):
                distances, index = other.tree.query(transform(T_other_own, surfels.points), distance_upper_bound=reach)
                found = np.isfinite(distances)
                surfels, distances, nearest = surfels[found], distances[found], other.points[index[found]]
                residuals = ((surfels.points - transform(inverse(T_other_own), nearest)) * surfels.normals).sum(1)
                tilts = NORMAL_SIGMA + 0.5 * surfels.roughness / surfels.extent
                variances = (RANGE_SIGMA_M * clouds.scale) ** 2 + 2 * surfels.roughness**2 + (margin / 2) ** 2
                variances += (distances**2 - residuals**2) * tilts**2
                robust_weights = (1 + residuals**2 / variances / ROBUST_WIDTH**2) ** -2
                weights = (1 - (distances / reach) ** 2) * robust_weights / variances
                matches.append(Correspondences(clouds, other is clouds.parent, surfels, nearest, weights))
        return replace(self, matches=matches)

    def gradient_noise(self, values: Values) -> GradientNoise:
        residuals, jacobian, weights, points, frames = self._rows(values)
        sectors = _sectors(transform(values[0], points) - self.clouds[0].parent.origin)
        weighted = jacobian * weights[:, None]
        informations = np.array([weighted[sectors == n].T @ jacobian[sectors == n] for n in range(SECTORS)])
        hessians = informations if self.response is None else informations @ self.response
        gradients, cells = sum_by_cluster(weighted * residuals[:, None], np.c_[sectors, frames])
        hessian = (hessians.sum(0) + hessians.sum(0).T) / 2
        return GradientNoise(hessian, self.scale * informations.sum(0), gradients, cells, hessians)

    def measured_response(self, values: Values, size: int) -> np.ndarray:
        """Return the share (7, 7) of a small error in the first `size` unknowns that one round of ICP takes back.

        Noisy normals seem to constrain a pose that is free to slide, as along a corridor. Once the correspondences are
        chosen anew, the share there is next to nothing, so its least eigenvalue measures localisability.
        """
        scale, probe = self.clouds[0].scale, replace(self, count=PROBE_SURFELS)
        units = np.diag((PROBE_UNITS * np.repeat([1, scale], [3, 4]))[:size])
        directions = units @ np.linalg.eigh(units @ self.linearise(values).hessian[:size, :size] @ units)[1]
        shares = []
        for step in np.pad(PROBE_M * directions.T, ((0, 0), (0, 7 - size))):
            sides = [[retract_value(values[0], side[:6]), values[1] + side[6]] for side in (step, -step)]
            ahead, behind = (probe.updated(side).linearise(side) for side in sides)
            expected = step @ (ahead.hessian + behind.hessian) @ step
            shares.append(step @ (ahead.gradient - behind.gradient) / (expected + 1e-12))
        response = np.eye(7)
        response[:size, :size] = directions * np.clip(shares, MIN_RESPONSE, 1) @ np.linalg.inv(directions)
        return response

    def frame_residuals(self, values: Values) -> dict[int, float]:
        """Return, by frame, the median point-to-plane distance in metres."""
        residuals, *_, frames = self._rows(values)
        return {frame: float(np.median(abs(residuals[frames == frame]))) for frame in np.unique(frames).tolist()}

    def _rows(self, values: Values) -> tuple[np.ndarray, ...]:
        """Return the residuals (N,), their Jacobian (N, 7), weights, points in the child's frame, and frames."""
        pose, offset = values
        parts = []
        for clouds, of_child, surfels, nearest, weights in self.matches:
            T_parent_child = clouds.travel(offset.item()) @ pose
            moved = transform(inverse(T_parent_child) if of_child else T_parent_child, nearest)
            residuals = ((surfels.points - moved) * surfels.normals).sum(1)
            points = moved if of_child else nearest
            normals = surfels.normals if of_child else -surfels.normals @ T_parent_child[:3, :3]
            by_pose = np.c_[np.cross(points, normals), normals]
            by_offset = by_pose @ (adjoint(inverse(pose)) @ clouds.twist)
            frames = np.full(len(points), clouds.frame)
            parts.append((residuals, np.c_[by_pose, by_offset], self.scale * weights, points, frames))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _sectors(rays: np.ndarray) -> np.ndarray:
    """Return each ray's sector. Sectors hold equal numbers, around the direction in which the rays spread least."""
    _, second, first = np.linalg.eigh(rays.T @ rays)[1].T
    ranks = np.argsort(np.argsort(np.arctan2(rays @ second, rays @ first), kind="stable"))
    return ranks * SECTORS // len(rays)
