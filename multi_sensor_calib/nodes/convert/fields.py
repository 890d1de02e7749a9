"""Records as ROS messages, derived from their schema. A nested record's message has the name of its class.

ROS has no null, and cannot tell an unset field from a zero. So a zero or empty field takes the record's default, and
None is written as follows.

| Optional field | None is |
|---|---|
| float | NaN, or as its `External.ros_none` says |
| int, str, array, time | zero or empty |
| bool | UNKNOWN, in a uint8 whose other values are YES and NO |
| record | `known: false` if its message has that field, and otherwise a message whose mandatory fields are unset |
"""

import math
from typing import Any, TypeVar

import numpy as np

from calib_msgs import msg

from ...model.errors import finite_array, require, within
from ...model.schema import FieldSchema, parsed, schema_of
from .values import time_from, time_msg

T = TypeVar("T")
_OPTIONAL_BOOLS = (None, True, False)  # indexed by the messages' UNKNOWN, YES and NO


def message_fields(record: Any, exclude: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return a record's fields, except those in `exclude`, as keyword arguments for its message."""
    fields = schema_of(type(record), exclude)
    return {field.key: _field_value(field, getattr(record, field.name)) for field in fields}


def to_message(record: Any, record_type: type) -> Any:
    """Return the message of a record, which may be None."""
    message_type = getattr(msg, record_type.__name__)
    if record is None:
        optional_floats = [field for field in schema_of(record_type) if field.is_optional and field.base is float]
        return message_type(**{field.key: _field_value(field, None) for field in optional_floats})
    message = message_type(**message_fields(record))
    if hasattr(message, "known"):
        message.known = True
    return message


def record_fields(message: Any, record_type: type, exclude: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return a message's fields as keyword arguments for a record, without the unset ones that have a default."""
    values = {}
    for field in schema_of(record_type, exclude):
        value = _read_field(field, getattr(message, field.key))
        is_unset = not field.is_optional and field.base in (int, float, str) and not field.is_sequence and not value
        if not (is_unset and field.has_default):
            values[field.name] = value
    return values


def from_message(message: Any, record_type: type[T], /, **given: Any) -> T:
    """Read a record from a message. The fields in `given` take those values, whatever the message holds."""
    return record_type(**record_fields(message, record_type, exclude=tuple(given)), **given)


def optional_from_message(message: Any, record_type: type[T]) -> T | None:
    """Read a record from a message, or return None if the message stands for none."""
    if hasattr(message, "known"):
        is_present = message.known
    else:
        mandatory = [getattr(message, field.key) for field in schema_of(record_type) if not field.has_default]
        is_present = any(value.any() if isinstance(value, np.ndarray) else value for value in mandatory)
    return from_message(message, record_type) if is_present else None


def _field_value(field: FieldSchema, value: Any) -> Any:
    if field.external.is_time:
        return time_msg(value)
    if field.base is np.ndarray:
        return [] if value is None else np.asarray(value, np.float64).ravel().tolist()
    if field.is_sequence:
        return [_item_value(field, item) for item in value or ()]
    return _item_value(field, value)


def _item_value(field: FieldSchema, value: Any) -> Any:
    if field.is_record:
        return to_message(value, field.base)
    if field.base is bool and field.is_optional:
        return _OPTIONAL_BOOLS.index(value)
    if value is None:
        return field.external.ros_none[0] if field.base is float else field.base()
    if field.base is float and value == 0:
        return field.external.ros_zero or float(value)
    return field.base(value)  # rclpy needs Python's own types


def _read_field(field: FieldSchema, value: Any) -> Any:
    if field.external.is_time:
        stamp_ns = time_from(value)
        return stamp_ns if stamp_ns or field.is_optional else 0
    if field.external.shape:
        return field.checked_array(value)
    if field.is_sequence:
        return _read_sequence(field, value)
    if field.is_record:
        read = optional_from_message if field.is_optional else from_message
        return read(value, field.base)
    if field.base is float:
        return _read_float(field, value)
    if field.base is bool and field.is_optional:
        require(value < len(_OPTIONAL_BOOLS), f"{field.key} must be 0 (unknown), 1 (yes) or 2 (no)")
        return _OPTIONAL_BOOLS[value]
    return None if field.is_optional and not value else value


def _read_sequence(field: FieldSchema, values: Any) -> tuple[Any, ...]:
    if field.is_record:
        with within(field.key):
            return tuple(from_message(item, field.base) for item in values)
    if field.base is float:
        return tuple(finite_array(values, (-1,), field.key).tolist())
    return tuple(map(field.base, values))


def _read_float(field: FieldSchema, value: float) -> float | None:
    if field.is_optional:
        none_values = field.external.ros_none
        if value in none_values or (math.isnan(value) and any(map(math.isnan, none_values))):
            return None
    if field.external.ros_zero and value == field.external.ros_zero:
        return 0.0
    if field.limits is None:
        return value
    with within(field.key):
        return parsed(value, field.annotation)
