"""Reads and writes the model's records as documents that people type, whose keys are the records' field names."""

from collections.abc import Collection, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from types import GenericAlias
from typing import Any, TypeVar

import numpy as np

from ..model.errors import require, within
from ..model.schema import FieldSchema, parsed, schema_of
from .values import convert, to_array, to_mapping

T = TypeVar("T")
ARRAY_DECIMALS = 12  # enough for any pose, and hides the rounding noise of a rotation


def field_names(record_type: Any, exclude: Collection[str] = ()) -> list[str]:
    return [field.name for field in fields(record_type) if field.name not in exclude]


def read_record(record_type: type[T], value: Any, name: str) -> T:
    """Return the dataclass that a mapping describes. Unknown keys are refused, and errors begin with `name`."""
    with within(name):
        return build_record(record_type, to_mapping(value, name, field_names(record_type)))


def build_record(record_type: type[T], document: Mapping[str, Any], **given: Any) -> T:
    """Return a dataclass with the `given` values, and each other field converted from the document's key of that name.

    Keys that are not its fields are ignored, so that one document can hold the fields of several dataclasses.
    """
    values = dict(given)
    for field in schema_of(record_type, exclude=tuple(given)):
        if field.name in document:
            values[field.name] = _read_field(document[field.name], field)
        else:
            require(field.has_default, f"{field.name} is missing")
    return record_type(**values)


def changed_fields(record: Any, exclude: Collection[str] = ()) -> dict[str, Any]:
    """Return the fields that differ from their defaults, as plain values."""
    changed = {}
    for field in fields(record):
        if field.name in exclude:
            continue
        value = to_plain(getattr(record, field.name))
        if value != to_plain(_default(field)):
            changed[field.name] = value
    return changed


def to_plain(value: Any) -> Any:
    """Return the value as dicts, lists and scalars. A dataclass gives each of its fields that is not None."""
    if is_dataclass(value):
        items = {name: getattr(value, name) for name in field_names(value)}
        return {name: to_plain(item) for name, item in items.items() if item is not None}
    if isinstance(value, np.ndarray):
        return (value.round(ARRAY_DECIMALS) + 0.0).tolist()  # adding zero turns -0.0 into 0.0
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return value


def _read_field(value: Any, field: FieldSchema) -> Any:
    if field.is_record and field.is_sequence:
        return tuple(read_record(field.base, item, field.name) for item in convert(value, list, field.name))
    if field.is_record:
        return read_record(field.base, value, field.name)
    if field.base is np.ndarray:
        return to_array(value, field.external.shape or (-1,), field.name)
    plain_type: Any = GenericAlias(tuple, (field.base, ...)) if field.is_sequence else field.base
    typed = convert(value, plain_type, field.name)
    with within(field.name):
        return parsed(typed, field.annotation)  # checks its limits, length or choices


def _default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()
