"""Finds one LiDAR in the cloud of another: lays a plane on a plane, correlates what stands on them, and ranks."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from ...compute.parallel import parallel_map
from ...model.pose import distance, frame_about, inverse, rigid, rotation_from_vector, transform
from ..frontend.scanner.ground import Plane
from ..geometry import unit
from ..problem import Problem, RelativePose, Values, minimise, solve
from ..problem.factors.point_to_plane import CloudPair
from ..problem.lidar_blocks import lidar_problem

FINALISTS, CONTENDER_SHARE = 3, 0.3  # of the rough poses, and of the best one's score
CONVINCING_SCORE = 0.1  # at which no further planes are tried
SAME_POSE = (1.5, 0.3)  # degrees and metres
INLIER_DISTANCE_M, INLIER_DEPTH_M = 0.4, 0.08  # from a surfel to the other cloud, and along the surfel's normal
RAYS, RAY_GAP_M, CLEARANCE_M = 6, 0.5, 0.6  # space is free if this many rays pass that near, and go on that far
MIN_LOCALISABILITY = 60  # in one frame: right poses have 140 or more, and wrong ones 50 or fewer
MIN_FACING_SHARE = 0.05  # of the inliers: noisy normals alone give up to 0.03
MAX_VIOLATION_SHARE = 0.15  # of the inliers: traffic and glass give up to half of this
VIOLATION_COST = 4  # a wrong pose also makes walls coincide, but a right one has next to no violations
CELLS, CELL_M = 128, 0.6  # of the occupancy maps, in a street
YAWS = np.radians(np.arange(0, 360, 3))
LAYERS_M = (0.3, 1.2, 3.0, 12.0)  # above the plane
MAX_BASELINE_M = 12.0  # or as far from a hint
PLANES, PEAKS = 3, 12  # how many planes of each cloud are tried, and how many poses for each two
SAME_PLANE, SAME_PLANE_M = np.radians(6), 0.25  # from frame to frame


class Overlap(NamedTuple):
    """Counts of the surfels that stand off the ground. `violations` lie in the other LiDAR's free space."""

    inliers: int
    violations: int
    total: int
    frames: int
    localisability: float  # how many inliers face along the horizontal direction that fewest do

    @property
    def score(self) -> float:
        return (self.inliers - VIOLATION_COST * self.violations) / max(self.total, 1)

    @property
    def is_sufficient(self) -> bool:
        """Whether the pose is consistent and constrained: any two walls can be laid on each other."""
        needed = max(MIN_LOCALISABILITY * np.sqrt(self.frames), MIN_FACING_SHARE * self.inliers, self.violations)
        return self.localisability > needed and self.violations < MAX_VIOLATION_SHARE * self.inliers


def measure_overlap(clouds: list[CloudPair], values: Values, count: int | None = None) -> Overlap:
    """Return the overlap at T_parent_child and a clock offset, from `count` surfels of each LiDAR or from all."""
    inliers = violations = total = 0
    normal_scatter = np.zeros((3, 3))
    for pair in clouds:
        for surfels, other, T_other_own in pair.both_ways(values, count and count // len(clouds)):
            surfels = surfels[surfels.is_standing]
            points = transform(T_other_own, surfels.points)
            distances, index = other.tree.query(points, distance_upper_bound=INLIER_DISTANCE_M * pair.scale)
            is_near = np.isfinite(distances)
            near, offsets = surfels[is_near], (points[is_near] - other.points[index[is_near]]) @ T_other_own[:3, :3]
            depths = np.abs((offsets * near.normals).sum(1))
            normals = near.normals[depths < INLIER_DEPTH_M * pair.scale + near.roughness]
            if other is pair.parent:
                normals = normals @ values[0][:3, :3].T
            inliers += len(normals)
            normal_scatter += normals.T @ normals

            rays = points[~is_near] - other.origin
            ranges = np.linalg.norm(rays, axis=1)
            angles, index = other.directions.query(unit(rays), RAYS, distance_upper_bound=0.1)
            is_scanned = angles[:, -1] * ranges < RAY_GAP_M * pair.scale
            is_free = other.ranges[index[is_scanned]].min(1) > 1.03 * ranges[is_scanned] + CLEARANCE_M * pair.scale
            violations += int(is_free.sum())
            total += len(points)
    horizontal = frame_about(clouds[0].parent.planes[0].normal)[:, :2]
    localisability = float(np.linalg.eigvalsh(horizontal.T @ normal_scatter @ horizontal)[0])
    return Overlap(inliers, violations, total, len(clouds), localisability)


class IcpSchedule(NamedTuple):
    """One round at each margin, but up to `rounds` at the last, on `surfels` of each LiDAR that the frames share."""

    margins: tuple[float, ...]
    rounds: int
    surfels: int | None = None


ROUGH, NEAR = IcpSchedule((0.8, 0.5, 0.3, 0.2, 0.1), 1, 900), IcpSchedule((0.2, 0.1, 0.05), 4, 4000)


class LidarHypothesis(NamedTuple):
    pose: np.ndarray
    overlap: Overlap


def search_lidar(
    pair: RelativePose, clouds: list[CloudPair], hint: np.ndarray | None, is_global: bool
) -> list[LidarHypothesis]:
    """A hint is one more start, and never breaks a tie. A global search tries planes until a pose convinces."""
    ranked = _best_of(pair, clouds, [] if hint is None else [hint])
    for parent, child, sharing in _plane_pairs(clouds) if is_global else ():
        found = _best_of(pair, clouds, _rough_poses(parent, child, sharing, hint))
        ranked = _distinct(ranked + found)
        if any(overlap.is_sufficient and overlap.score > CONVINCING_SCORE for _, overlap in found):
            break
    return ranked


def icp(
    pair: RelativePose, clouds: list[CloudPair], pose: np.ndarray, schedule: IcpSchedule, fits_offset: bool = False
) -> Problem:
    """Return the point-to-plane problem, solved from T_parent_child with an ever smaller correspondence distance."""
    values: Values = [pose, np.zeros(1)]
    for margin in schedule.margins:
        problem = lidar_problem(pair, clouds, values, fits_offset, margin, schedule.surfels)
        problem = solve(problem, schedule.rounds) if margin == schedule.margins[-1] else minimise(problem)[0]
        values = problem.values_of(problem.factors[0])
    return problem


def is_same_pose(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.less(distance(first, second), SAME_POSE).all())


def _best_of(pair: RelativePose, clouds: list[CloudPair], poses: list[np.ndarray]) -> list[LidarHypothesis]:
    def refine(schedule: IcpSchedule, start: np.ndarray) -> LidarHypothesis:
        pose = icp(pair, clouds, start, schedule).state[pair]
        return LidarHypothesis(pose, measure_overlap(clouds, [pose, np.zeros(1)], schedule.surfels))

    rough = _distinct(parallel_map(partial(refine, ROUGH), poses))[:FINALISTS]
    contenders = rough[:1] + [one for one in rough[1:] if one.overlap.score > CONTENDER_SHARE * rough[0].overlap.score]
    return parallel_map(partial(refine, NEAR), [one.pose for one in contenders])


def _distinct(hypotheses: list[LidarHypothesis]) -> list[LidarHypothesis]:
    kept: list[LidarHypothesis] = []
    for one in sorted(hypotheses, key=lambda one: -one.overlap.score):
        if not any(is_same_pose(one.pose, other.pose) for other in kept):
            kept.append(one)
    return kept


def _plane_pairs(clouds: list[CloudPair]) -> Iterator[tuple[Plane, Plane, list[CloudPair]]]:
    """Yield a plane of the parent, one of the child, and the frames that have both; likeliest first."""
    parents = _recurring_planes([pair.parent.planes for pair in clouds])
    children = _recurring_planes([pair.child.planes for pair in clouds])
    ranked = sorted(product(parents, children), key=lambda two: -two[0][0].share * two[1][0].share)
    for (parent, first), (child, second) in ranked:
        if both := [clouds[index] for index in sorted(first & second)]:
            yield parent, child, both


def _rough_poses(parent: Plane, child: Plane, clouds: list[CloudPair], hint: np.ndarray | None) -> list[np.ndarray]:
    """Return the poses T_parent_child at which what stands on the two planes matches best, seen from above."""
    scale = float(np.median([pair.scale for pair in clouds]))
    T_parent_map, T_child_map = _map_frame(parent, clouds[0].parent.origin), _map_frame(child, clouds[0].child.origin)
    cell, spectrum = CELL_M * scale, np.zeros((len(YAWS), CELLS, CELLS // 2 + 1), np.complex64)
    for pair in clouds:
        above = transform(inverse(pair.travel() @ T_parent_map), pair.parent.coarse)
        fixed = fft.rfft2(_maps(above, np.zeros(1), cell, scale)) * _band_pass()
        rotated = fft.rfft2(_maps(transform(inverse(T_child_map), pair.child.coarse), YAWS, cell, scale))
        spectrum += (fixed * rotated.conj()).sum(1)
    scores = fft.irfft2(spectrum)
    translations = cell * np.stack(np.meshgrid(*[fft.fftfreq(CELLS, 1 / CELLS)] * 2, indexing="ij"), -1)
    allowed = np.linalg.norm(translations, axis=2) < MAX_BASELINE_M
    if hint is not None:
        hinted = (inverse(T_parent_map) @ hint @ T_child_map)[:2, 3]
        allowed |= np.linalg.norm(translations - hinted, axis=2) < MAX_BASELINE_M / 2
    peaks = np.argwhere((scores == ndimage.maximum_filter(scores, 5, mode="wrap")) & allowed & (scores > 0))
    # Sensors are more often near each other than far, and far positions are many more.
    likely = scores[tuple(peaks.T)] / (1 + np.linalg.norm(translations[peaks[:, 1], peaks[:, 2]], axis=1) / 30)
    return [
        T_parent_map @ rigid(rotation_from_vector([0, 0, YAWS[yaw]]), (*translations[x, y], 0)) @ inverse(T_child_map)
        for yaw, x, y in peaks[np.argsort(-likely, kind="stable")[:PEAKS]]
    ]


def _recurring_planes(by_frame: list[list[Plane]]) -> list[tuple[Plane, set[int]]]:
    """Return the largest planes, with the frames in which each recurs. The ground does, so it outweighs a wall."""
    groups: list[dict[int, Plane]] = []
    for index, planes in enumerate(by_frame):
        for plane in planes:
            for group in groups:
                first = next(iter(group.values()))
                if first.normal @ plane.normal > np.cos(SAME_PLANE) and abs(first.offset - plane.offset) < SAME_PLANE_M:
                    group.setdefault(index, plane)
                    break
            else:
                groups.append({index: plane})
    recurring = []
    for group in groups:
        normals, offsets, shares = zip(*group.values(), strict=True)
        recurring.append((Plane(unit(np.mean(normals, 0)), float(np.mean(offsets)), sum(shares)), set(group)))
    return sorted(recurring, key=lambda entry: -entry[0].share)[:PLANES]


def _map_frame(plane: Plane, origin: np.ndarray) -> np.ndarray:
    """Return a frame on the plane, under the scanner, with z up from it."""
    return rigid(frame_about(plane.normal), origin - plane.normal * (plane.normal @ origin - plane.offset))


def _maps(points: np.ndarray, yaws: np.ndarray, cell: float, scale: float) -> np.ndarray:
    """Return occupancy maps for each yaw and layer, with the scanner at the corner and the edges wrapped."""
    layers = np.searchsorted(np.multiply(LAYERS_M, scale), points[:, 2]) - 1
    kept = (layers >= 0) & (layers < len(LAYERS_M) - 1) & (np.hypot(points[:, 0], points[:, 1]) < cell * CELLS / 2)
    cells = np.exp(1j * yaws)[:, None] * (points[kept, 0] + 1j * points[kept, 1]) / cell
    maps = np.zeros((len(yaws), len(LAYERS_M) - 1, CELLS, CELLS), np.float32)
    rows, columns = np.floor([cells.real, cells.imag]).astype(int)
    maps[np.arange(len(yaws))[:, None], layers[kept], rows, columns] = 1
    return maps


def _band_pass() -> np.ndarray:
    """Return a filter that blurs over a step of yaw, and removes the mean so that clutter does not match clutter."""
    squared = (2 * np.pi) ** 2 * (fft.fftfreq(CELLS)[:, None] ** 2 + fft.rfftfreq(CELLS) ** 2)
    return (np.exp(-squared * 0.7**2 / 2) - np.exp(-squared * 3.0**2 / 2)).astype(np.float32)
