"""One pose for each sensor from measured pairs that may form loops."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model.bounds import NORMAL_95, radius_95
from ...model.keys import SensorKey
from ...model.pose import adjoint, inverse, local_coordinates, poses_from, retract
from ...model.relate import Relation

# Edges of one camera share its lens's errors, its clock's and its images': each further one adds little.
CAMERA_CORRELATION = 0.7
DISAGREEMENT = 35.0  # chi-square of six: a sound edge reaches 22 once in a thousand, if its covariance is exact
NEGLIGIBLE = np.diag(np.repeat([np.radians(0.005), 0.001], 3) ** 2)  # no edge is blamed for less


@dataclass(frozen=True, eq=False)
class Edge:
    parent: SensorKey
    child: SensorKey
    pose: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True, eq=False)
class Tree:
    """T_root_sensor of every sensor that edges reach, the edges that count, and those left out with their misfits."""

    relations: dict[SensorKey, Relation]
    used: list[Edge]
    left_out: dict[Edge, np.ndarray]


def solve_tree(root: SensorKey, edges: Sequence[Edge]) -> Tree:
    """Least squares, weighted by the covariances, without the edges that the rest contradict."""
    reached = _chained(root, edges)
    used, left_out, doubts = [edge for edge in edges if edge.child in reached], list[Edge](), []
    while suspects := _suspects(root, used):
        chosen, *others = ([edge for edge in used if edge is not suspect] for suspect in suspects)
        kept = _adjusted(root, chosen)
        doubts += [
            (sensor, local_coordinates(kept[sensor].pose, relation.pose))
            for other in others
            for sensor, relation in _adjusted(root, other).items()
        ]
        used, left_out = chosen, [*left_out, suspects[0]]
    relations = _adjusted(root, used)
    for sensor, doubt in doubts:  # where another edge might be the wrong one, the bounds reach to that answer too
        relations[sensor] = Relation(
            relations[sensor].pose, relations[sensor].covariance + np.outer(doubt, doubt) / NORMAL_95**2
        )
    return Tree(relations, used, {edge: _misfit(edge, relations) for edge in left_out})


def _suspects(root: SensorKey, edges: list[Edge]) -> list[Edge]:
    """The edges that disagree most with what the others give, the least trusted first. In one loop, that is all."""
    if len(edges) < len(_chained(root, edges)):
        return []
    poses = _adjusted(root, edges)
    slopes, surprises = _slopes(edges, poses), {}
    weights = [np.linalg.inv(edge.covariance + NEGLIGIBLE) for edge in edges]
    for index, edge in enumerate(edges):
        rest = edges[:index] + edges[index + 1 :]
        if len(_chained(root, rest)) == len(poses):
            information = sum(s.T @ w @ s for n, (s, w) in enumerate(zip(slopes, weights, strict=True)) if n != index)
            spread = slopes[index] @ np.linalg.solve(information, slopes[index].T) + edge.covariance + NEGLIGIBLE
            misfit = _misfit(edge, _adjusted(root, rest))
            surprises[edge] = float(misfit @ np.linalg.solve(spread, misfit))
    worst = max(surprises.values())
    as_guilty = 0.98 * worst - DISAGREEMENT / 2  # removing such an edge mends about as much
    suspects = [edge for edge, surprise in surprises.items() if worst > DISAGREEMENT and surprise > as_guilty]
    # Two LiDARs are matched in three dimensions and with no lens, and go wrong far more seldom than a camera.
    suspects = [edge for edge in suspects if edge.child.is_camera] or suspects
    return sorted(suspects, key=lambda edge: -radius_95(edge.covariance[3:, 3:]))


def _adjusted(root: SensorKey, edges: Sequence[Edge]) -> dict[SensorKey, Relation]:
    poses = _chained(root, edges)
    sensors = list(poses)[1:]
    if not sensors:
        return poses
    for _ in range(3):
        slopes = _slopes(edges, poses)
        weighted = [np.linalg.solve(edge.covariance, slope).T for edge, slope in zip(edges, slopes, strict=True)]
        gain = np.linalg.solve(np.hstack(weighted) @ np.vstack(slopes), np.hstack(weighted))
        steps = (gain @ np.concatenate([_misfit(edge, poses) for edge in edges])).reshape(-1, 6)
        poses |= {
            sensor: Relation(retract(poses[sensor].pose, step), None)
            for sensor, step in zip(sensors, steps, strict=True)
        }
    covariance = (gain @ _joint_covariance(edges) @ gain.T).reshape(len(sensors), 6, -1, 6)
    return poses | {sensor: Relation(poses[sensor].pose, covariance[n, :, n]) for n, sensor in enumerate(sensors)}


def _chained(root: SensorKey, edges: Sequence[Edge]) -> dict[SensorKey, Relation]:
    poses = poses_from(((edge.parent, edge.child, edge.pose) for edge in edges), root)
    return {sensor: Relation(pose, np.zeros((6, 6)) if sensor == root else None) for sensor, pose in poses.items()}


def _misfit(edge: Edge, poses: dict[SensorKey, Relation]) -> np.ndarray:
    return local_coordinates(inverse(poses[edge.parent].pose) @ poses[edge.child].pose, edge.pose)


def _slopes(edges: Sequence[Edge], poses: dict[SensorKey, Relation]) -> list[np.ndarray]:
    """Of each edge's step, by the steps of all sensors but the root."""
    order, slopes = list(poses), []
    for edge in edges:
        slope = np.zeros((6, len(order), 6))
        slope[:, order.index(edge.child)], slope[:, order.index(edge.parent)] = np.eye(6), -adjoint(inverse(edge.pose))
        slopes.append(slope[:, 1:].reshape(6, -1))
    return slopes


def _joint_covariance(edges: Sequence[Edge]) -> np.ndarray:
    """Of all edges' errors. It only sizes the bounds: weights that relied on a guessed correlation could do harm."""
    metres = np.repeat([10.0, 1.0], 3)  # an angle, as a distance in the scene
    roots = []
    for edge in edges:
        variances, axes = np.linalg.eigh(edge.covariance * np.outer(metres, metres))
        roots.append(axes * np.sqrt(np.maximum(variances, 0)) @ axes.T / metres[:, None])
    shared = np.array([[CAMERA_CORRELATION * (a.child == b.child and a.child.is_camera) for a in edges] for b in edges])
    np.fill_diagonal(shared, 1)
    return np.kron(shared, np.ones((6, 6))) * (np.vstack(roots) @ np.vstack(roots).T)
