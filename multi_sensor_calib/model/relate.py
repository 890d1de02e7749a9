"""The transform between any two sensors, from the results that join them."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .bounds import bounds_95, covariance_with_bounds
from .errors import require
from .keys import CAMERA, LIDAR, SensorKey, camera_key, lidar_key
from .pose import adjoint, inverse
from .result import Quality, Result
from .schema import Covariance, External


@dataclass(frozen=True, eq=False)
class Relation:
    """The pose of a child in a parent's frame, `p_parent = pose · p_child`, with its covariance if that is known."""

    pose: Annotated[np.ndarray, External("extrinsic", shape=(4, 4))]
    covariance: Covariance | None
    results: tuple[Result, ...] = ()  # those that were chained to get it

    @property
    def bounds(self) -> tuple[float, float] | None:
        """Return the 95% bounds in degrees and metres."""
        return None if self.covariance is None else bounds_95(self.covariance)

    def inverted(self) -> "Relation":
        return Relation(inverse(self.pose), _transformed_covariance(self.covariance, self.pose), self.results)

    def then(self, onward: "Relation") -> "Relation":
        """Compose with a relation whose parent is this one's child, assuming that their errors are independent."""
        own = _transformed_covariance(self.covariance, inverse(onward.pose))
        covariance = None if own is None or onward.covariance is None else own + onward.covariance
        return Relation(self.pose @ onward.pose, covariance, self.results + onward.results)


def transform_between(
    results: Iterable[Result], parent: str, child: str, parent_type: str = "", child_type: str = ""
) -> Relation:
    """Return T_parent_child along the shortest chain of passed results.

    The types are needed only for an id that two sensors share. If `parent` and `child` are that one id, they are by
    default the LiDAR and the camera.
    """
    graph = _pose_graph(results)
    is_shared_id = parent == child and lidar_key(parent) in graph and camera_key(child) in graph
    if is_shared_id and not parent_type and not child_type:
        parent_type, child_type = LIDAR, CAMERA
    start = _find(graph, parent, parent_type)
    end = _find(graph, child, child_type)
    reached = {start: Relation(np.eye(4), np.zeros((6, 6)))}
    queue = deque([start])
    while queue:
        sensor = queue.popleft()
        for neighbour, edge in graph[sensor].items():
            if neighbour not in reached:
                reached[neighbour] = reached[sensor].then(edge)
                queue.append(neighbour)
    require(end in reached, f"no passed results join {parent!r} and {child!r}: calibrate both")
    return reached[end]


def covariance_of(quality: Quality) -> np.ndarray | None:
    """Return the result's 6×6 covariance or, if it has only bounds, the isotropic one with those bounds."""
    if quality.covariance is not None or quality.rotation_deg is None or quality.translation_m is None:
        return quality.covariance
    return covariance_with_bounds(quality.rotation_deg, quality.translation_m)


def _pose_graph(results: Iterable[Result]) -> dict[SensorKey, dict[SensorKey, Relation]]:
    """Return, for each sensor that a result names, its relations to the sensors that passed results join to it."""
    graph: dict[SensorKey, dict[SensorKey, Relation]] = {}
    for result in results:
        parent, child = result.pair.parent, result.pair.child
        graph.setdefault(parent, {})
        graph.setdefault(child, {})
        if result.extrinsic is not None:
            relation = Relation(result.extrinsic, covariance_of(result.quality), (result,))
            graph[parent][child] = relation
            graph[child][parent] = relation.inverted()
    return graph


def _find(sensors: Iterable[SensorKey], sensor_id: str, sensor_type: str) -> SensorKey:
    found = [key for key in sensors if key.id == sensor_id and sensor_type in ("", key.type)]
    require(found, f"no result names the sensor {sensor_id!r}")
    found.sort()
    nouns = " and ".join(f"a {key.noun}" for key in found)
    types = " or ".join(f'"{key.type}"' for key in found)
    require(len(found) == 1, f"{sensor_id!r} is both {nouns}: give its type, {types}")
    return found[0]


def _transformed_covariance(covariance: np.ndarray | None, T_a_b: np.ndarray) -> np.ndarray | None:
    """Express the covariance of an increment of frame b as that of an increment of frame a."""
    return None if covariance is None else adjoint(T_a_b) @ covariance @ adjoint(T_a_b).T
