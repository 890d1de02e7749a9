"""Reads and writes dataclasses as documents whose keys are the dataclass's fields."""

from collections.abc import Collection, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from ..model.errors import require, within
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
    for field, annotation in _annotated_fields(cast(type, record_type)):
        if field.name in given:
            continue
        if field.name in document:
            values[field.name] = _read_value(document[field.name], annotation, field.name)
        else:
            require(_default(field) is not MISSING, f"{field.name} is missing")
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
    if isinstance(value, Enum):
        return value.value
    return value


def _read_value(value: Any, annotation: Any, name: str) -> Any:
    if isinstance(annotation, type) and is_dataclass(annotation):
        return read_record(annotation, value, name)
    if annotation is np.ndarray:
        return to_array(value, (-1,), name)  # the dataclass checks the size, and reshapes it
    return convert(value, annotation, name)


@cache
def _annotated_fields(record_type: Any) -> list[tuple[Field[Any], Any]]:
    """Return each field with its type. `X | None` counts as `X`, since None is written by leaving the key out."""
    annotations = get_type_hints(record_type)
    return [(field, _without_none(annotations[field.name])) for field in fields(record_type)]


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) not in (Union, UnionType):
        return annotation
    options = [option for option in get_args(annotation) if option is not NoneType]
    return options[0] if len(options) == 1 else annotation


def _default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()
