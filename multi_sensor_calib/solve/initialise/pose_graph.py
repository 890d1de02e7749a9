"""One rough pose for each sensor, from pairs that may form loops, without the pairs that the others contradict."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...model.bounds import radius_95
from ...model.keys import SensorKey
from ...model.pose import local_coordinates, poses_from
from ..problem import Alternative, PriorFactor, Problem, RelativePose, diagonal, extrinsic, minimise
from ..problem.blocks import rig_state

OUTLIER_CHI_SQUARE = 35.0  # of six: a sound edge reaches 22 once in a thousand, if its covariance is exact
NEGLIGIBLE = diagonal(np.repeat([np.radians(0.005), 0.001], 3))  # no edge is blamed for less

Poses = dict[SensorKey, np.ndarray]  # T_root_sensor
Edges = dict[RelativePose, tuple[np.ndarray, np.ndarray]]  # each pair's pose and its covariance


class PoseGraph(NamedTuple):
    """`poses` are T_root_sensor of every sensor that the `used` edges reach. `rejected` holds the others' residuals.

    `alternatives` are each sensor's poses had another edge been the wrong one, where that cannot be told.
    """

    poses: Poses
    used: list[RelativePose]
    rejected: dict[RelativePose, np.ndarray]
    alternatives: Mapping[SensorKey, list[Alternative]]


def solve_pose_graph(root: SensorKey, edges: Edges) -> PoseGraph:
    """Fit the poses by least squares, and reject one edge at a time for as long as the rest contradict it."""
    reached = chained_poses(root, edges)
    used = {pair: edge for pair, edge in edges.items() if pair.child in reached}
    if len(used) < len(reached):  # a tree, which has nothing to adjust
        return PoseGraph(reached, list(used), {}, {})
    rejected, alternatives = [], defaultdict(list)
    while suspects := _suspects(root, used):
        chosen, *others = (_fit(root, _without(used, suspect)).state for suspect in suspects)
        for other in others:
            for sensor in reached:
                key = extrinsic(sensor)
                alternatives[sensor].append(Alternative(local_coordinates(chosen[key], other[key])))
        rejected.append(suspects[0])
        used = _without(used, suspects[0])
    state = _fit(root, used).state
    residuals = {pair: local_coordinates(state[pair], edges[pair][0]) for pair in rejected}
    return PoseGraph({sensor: state[extrinsic(sensor)] for sensor in reached}, list(used), residuals, alternatives)


def chained_poses(root: SensorKey, edges: Edges) -> Poses:
    """Return T_root_sensor of every sensor that the edges reach, along a spanning tree."""
    return poses_from(((pair.parent, pair.child, pose) for pair, (pose, _) in edges.items()), root)


def _suspects(root: SensorKey, edges: Edges) -> list[RelativePose]:
    """Return the edges whose removal lowers the cost most, least trusted first. In a lone loop, that is all of them."""
    sensors, chi_square = len(chained_poses(root, edges)), 2 * _fit(root, edges).linearise().cost
    if chi_square < OUTLIER_CHI_SQUARE:
        return []
    in_loops = [pair for pair in edges if len(chained_poses(root, _without(edges, pair))) == sensors]
    gains = {pair: chi_square - 2 * _fit(root, _without(edges, pair)).linearise().cost for pair in in_loops}
    largest = max(gains.values())
    if largest < OUTLIER_CHI_SQUARE:
        return []
    suspects = [pair for pair, gain in gains.items() if gain > 0.98 * largest - OUTLIER_CHI_SQUARE / 2]
    # Two LiDARs are matched in three dimensions and with no lens, so they go wrong far more seldom than a camera.
    suspects = [pair for pair in suspects if pair.child.is_camera] or suspects
    return sorted(suspects, key=lambda pair: -radius_95(edges[pair][1][3:, 3:]))


def _fit(root: SensorKey, edges: Edges) -> Problem:
    factors = [PriorFactor((pair,), pose, np.linalg.inv(spread + NEGLIGIBLE)) for pair, (pose, spread) in edges.items()]
    return minimise(Problem(rig_state(root, chained_poses(root, edges)), tuple(factors)))[0]


def _without(edges: Edges, pair: RelativePose) -> Edges:
    return {other: edge for other, edge in edges.items() if other != pair}
