"""Merging two descriptions of a rig, in which the upper one overrides whatever it sets."""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

from .keys import SENSOR_KINDS
from .lens import Intrinsics
from .rig import AnySensor, Camera, Rig, Settings


def overlaid(below: AnySensor | None, above: AnySensor) -> AnySensor:
    """Return the sensor `above`, with the fields that it leaves None or empty taken from `below`."""
    if below is None:
        return above
    values = {field.name: getattr(above, field.name) for field in fields(above)}
    if isinstance(below, Camera) and isinstance(above, Camera):
        values["intrinsics"] = _overlaid_intrinsics(below.intrinsics, above.intrinsics)
    return replace(below, **{name: value for name, value in values.items() if _is_set(value)})


def overlaid_rig(below: Rig, above: Rig) -> Rig:
    """Return a rig with the sensors of both, those of `above` first, and with every value that `above` sets."""
    lower_sensors = below.sensors
    sensors = {key: overlaid(lower_sensors.get(key), sensor) for key, sensor in above.sensors.items()}
    for key, sensor in lower_sensors.items():
        sensors.setdefault(key, sensor)
    settings = replace(below.settings, **_non_default(above.settings, Settings()))
    merged_apart = ["settings", *(kind.rig_field for kind in SENSOR_KINDS.values())]
    vehicle = _non_default(above, type(above)({}, {}), exclude=merged_apart)
    return replace(below.with_sensors(sensors), settings=settings, **vehicle)


def _overlaid_intrinsics(below: Intrinsics | None, above: Intrinsics | None) -> Intrinsics | None:
    """Return `above`, with the `frame_offset` of `below` if it has none and both describe the same images.

    A resolution and a lens model alone do not override intrinsics that have both.
    """
    if below and above and not above.is_calibrated:
        return below if (below.resolution, below.model) == (above.resolution, above.model) else above
    if below and above and above.frame_offset is None and above.matches(below):
        return replace(above, frame_offset=below.frame_offset)
    return above


def _is_set(value: Any) -> bool:
    return bool(value) if isinstance(value, str) else value is not None


def _non_default(record: Any, default: Any, exclude: Iterable[str] = ()) -> dict[str, Any]:
    names = [field.name for field in fields(record) if field.name not in exclude]
    return {name: getattr(record, name) for name in names if getattr(record, name) != getattr(default, name)}
