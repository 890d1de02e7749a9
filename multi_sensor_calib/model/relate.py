"""The transform between any two sensors, from the results that join them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .bounds import bounds_95, radius_95
from .config import CAMERA_LIDAR
from .errors import require
from .pose import adjoint, inverse
from .result import Quality, Result
from .rig import Rig

CAMERA, LIDAR = "0", "1"  # the standard's sensor_type
SensorKey = tuple[str, str]  # type and id: an id is unique only within its type


@dataclass(frozen=True, eq=False)
class Relation:
    """`p_parent = pose · p_child`, with the covariance of a step of the child, where that is known."""

    pose: np.ndarray
    covariance: np.ndarray | None
    results: tuple[Result, ...] = ()  # those that it goes through

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The 95% bounds in degrees and metres."""
        return None if self.covariance is None else bounds_95(self.covariance)

    def inverted(self) -> "Relation":
        return Relation(inverse(self.pose), _carried(self.covariance, self.pose), self.results)

    def then(self, onward: "Relation") -> "Relation":
        """On from this child to its own child. The two errors are taken to be independent."""
        mine = _carried(self.covariance, inverse(onward.pose))
        covariance = None if mine is None or onward.covariance is None else mine + onward.covariance
        return Relation(self.pose @ onward.pose, covariance, self.results + onward.results)


def tf_frame(rig: Rig, key: SensorKey) -> str:
    """The sensor's own frame, or its id; with its kind in front where a camera and a LiDAR would share the name."""
    kind, sensor_id = key
    sensor = rig.cameras[sensor_id] if kind == CAMERA else rig.lidars[sensor_id]
    others = rig.lidars if kind == CAMERA else rig.cameras
    if sensor.frame or sensor_id not in (other.frame or other_id for other_id, other in others.items()):
        return sensor.frame or sensor_id
    return f"{'camera' if kind == CAMERA else 'lidar'}_{sensor_id}"


def transform_between(
    results: Iterable[Result], parent: str, child: str, parent_type: str = "", child_type: str = ""
) -> Relation:
    """T_parent_child along the fewest passed results. Types are needed only for an id that two sensors share."""
    links: dict[SensorKey, dict[SensorKey, Relation]] = {}
    for result in results:
        above, below = (LIDAR, result.parent_id), (CAMERA if result.type == CAMERA_LIDAR else LIDAR, result.child_id)
        downward, upward = links.setdefault(above, {}), links.setdefault(below, {})
        if result.extrinsic is not None:
            downward[below] = Relation(result.extrinsic, covariance_of(result.quality), (result,))
            upward[above] = downward[below].inverted()
    if parent == child and not parent_type + child_type and {(LIDAR, parent), (CAMERA, child)} <= links.keys():
        parent_type, child_type = LIDAR, CAMERA
    start, end = _find(links, parent, parent_type), _find(links, child, child_type)
    reached, queue = {start: Relation(np.eye(4), np.zeros((6, 6)))}, [start]
    for sensor in queue:
        for neighbour, link in links[sensor].items():
            if neighbour not in reached:
                reached[neighbour] = reached[sensor].then(link)
                queue.append(neighbour)
    require(end in reached, f"no passed results join {parent!r} and {child!r}: calibrate both")
    return reached[end]


def _find(sensors: Iterable[SensorKey], sensor_id: str, sensor_type: str) -> SensorKey:
    found = [key for key in sensors if key[1] == sensor_id and sensor_type in ("", key[0])]
    require(found, f"no result names the sensor {sensor_id!r}")
    require(len(found) == 1, f'{sensor_id!r} is both a camera and a LiDAR: give its type, "0" or "1"')
    return found[0]


def covariance_of(quality: Quality) -> np.ndarray | None:
    """The stored covariance, or else the round one that has the stored bounds."""
    if quality.covariance is not None or quality.rotation_deg is None or quality.translation_m is None:
        return quality.covariance
    deviations = np.array([np.radians(quality.rotation_deg), quality.translation_m]) / radius_95(np.eye(3))
    return np.diag(np.repeat(deviations, 3) ** 2)


def _carried(covariance: np.ndarray | None, T_a_b: np.ndarray) -> np.ndarray | None:
    """The covariance of a step of frame b, as that of a step of frame a."""
    return None if covariance is None else adjoint(T_a_b) @ covariance @ adjoint(T_a_b).T
