"""Tells from the mounts whether a result is for another sensor than it names, as after cables were swapped.

The test needs only results and a rig, so a caller that calibrated some of the sensors can run it against all of them.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from .keys import SensorKey
from .pose import T_BODY_OPTICAL, distance, inverse
from .result import Result
from .rig import Rig

# Degrees and metres. A mount that was measured with a tape is good to the first; a rough one to the second.
USUAL_MOUNT_ERROR = np.array([10.0, 0.15])
ROUGH_MOUNT_ERROR = np.array([10.0, 0.5])
NEARER_RATIO = 3.0  # a sensor is at another's mount only if that is this many times nearer than its own
ADVICE = "check whether their cables, topics or ids are swapped, and otherwise correct the mounts"


def refuse_swapped(results: Sequence[Result], rig: Rig) -> list[Result]:
    """Return the results, with each that lies at another sensor's mount turned into a failure that names it."""
    mounts = _distinct_mounts(rig)
    placed = [
        result
        for result in results
        if result.quality.mount_deviation is not None and result.pair.parent in mounts and result.pair.child in mounts
    ]
    reasons = {
        result: _at_other_mount(result, mounts) or _reversed_baseline(result, placed, mounts) for result in placed
    }
    return [result.failed(reasons[result]) if reasons.get(result) else result for result in results]


def _distinct_mounts(rig: Rig) -> dict[SensorKey, np.ndarray]:
    """Return the mounts without the placeholders, which are those that two sensors share.

    A LiDAR may be the origin of the mounts, so it keeps a mount that only cameras share.
    """
    given = {key: sensor.mount for key, sensor in rig.sensors.items() if sensor.mount is not None}

    def is_copy(key: SensorKey, other: SensorKey) -> bool:
        if key.type == other.type:
            return np.allclose(given[key], given[other])
        copies = given[other], given[other] @ T_BODY_OPTICAL
        return key.is_camera and any(np.allclose(given[key], copy) for copy in copies)

    return {
        key: mount
        for key, mount in given.items()
        if (key.is_lidar and key.id == rig.root) or not any(is_copy(key, other) for other in given if other != key)
    }


def _at_other_mount(result: Result, mounts: dict[SensorKey, np.ndarray]) -> str:
    """Return the failure reason if the result is far from the sensors' own mounts, and fits others much better."""
    parent, child = result.pair.parent, result.pair.child

    def deviation(parent_at: SensorKey, child_at: SensorKey) -> np.ndarray:
        return np.array(distance(inverse(mounts[parent_at]) @ mounts[child_at], _pose(result)))

    own, bounds = deviation(parent, child), _bounds(result)
    is_far = own > USUAL_MOUNT_ERROR + bounds
    fitting = {}
    for places in _other_places(parent, child, mounts):
        other = deviation(*places)
        if (other <= ROUGH_MOUNT_ERROR + bounds).all() and (is_far & (NEARER_RATIO * other < own)).any():
            fitting[places] = np.linalg.norm(other / USUAL_MOUNT_ERROR)
    if not fitting:
        return ""
    parent_at, child_at = min(fitting, key=fitting.__getitem__)
    if child_at == child:
        finding = f"fits if {parent} is at the mount of {parent_at}"
    else:
        finding = f"is at the mount of {child_at}"
    return f"{child} is {own[0]:.1f}° and {own[1]:.2f} m from its own mount, and {finding}: {ADVICE}"


def _other_places(
    parent: SensorKey, child: SensorKey, mounts: dict[SensorKey, np.ndarray]
) -> Iterator[tuple[SensorKey, SensorKey]]:
    """Yield the sensors at whose mounts the parent and the child may be, if sensors of one kind were mixed up."""
    for parent_at in (key for key in mounts if key.type == parent.type):
        for child_at in (key for key in mounts if key.type == child.type and key != parent_at):
            changed = (parent_at != parent) + (child_at != child)
            if changed == 1 or (changed == 2 and parent.type == child.type):
                yield parent_at, child_at


def _reversed_baseline(result: Result, results: Sequence[Result], mounts: dict[SensorKey, np.ndarray]) -> str:
    """Return the failure reason if this sensor and another have changed places, as the cameras of a stereo pair may.

    The baseline between the two shows this even where it is shorter than the error that their mounts share.
    """
    child, T_parent_vehicle = result.pair.child, inverse(mounts[result.pair.parent])
    for other in results:
        partner = other.pair.child
        if partner == child or partner.type != child.type or other.pair.parent != result.pair.parent:
            continue
        own_mount, partners_mount = T_parent_vehicle @ mounts[child], T_parent_vehicle @ mounts[partner]
        crossed = distance(partners_mount, _pose(result)), distance(own_mount, _pose(other))
        mounted = (partners_mount - own_mount)[:3, 3]
        found = (_pose(other) - _pose(result))[:3, 3]
        is_reversed = np.linalg.norm(found + mounted) < np.linalg.norm(mounted) / 2
        is_significant = np.linalg.norm(found - mounted) > _bounds(result)[1] + _bounds(other)[1]
        if is_reversed and is_significant and (crossed <= ROUGH_MOUNT_ERROR).all():
            return f"{child} and {partner} are {np.linalg.norm(found):.2f} m apart, each at the other's mount: {ADVICE}"
    return ""


def _pose(result: Result) -> np.ndarray:
    assert result.estimate is not None
    return result.estimate


def _bounds(result: Result) -> np.ndarray:
    return np.array([result.quality.rotation_deg or 0, result.quality.translation_m or 0])
