"""Records as JSON tables, derived from their schema. Reading raises an InputError that names the bad field."""

import math
import re
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from ..model.errors import require, within
from ..model.lens import Intrinsics
from ..model.lens_keys import require_whole_lens
from ..model.schema import FieldSchema, memoised, parsed, schema_of
from ..model.stamps import MAX_STAMP_NS, STAMP_RESOLUTION_NS, parse_stamp, stamp_text

T = TypeVar("T")
Table = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**32 - 1)]
Nanoseconds = Annotated[int, msgspec.Meta(ge=0, le=MAX_STAMP_NS)]


def json_number(text: str) -> float:
    """Parse a number for `json.loads`. Some libraries write every number with a point, so 30.0 is the integer 30."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def each(read: Callable[[Any], T], tables: Any, field: str) -> list[T]:
    """Apply `read` to every table in a list. A single table may stand for a list of one."""
    values = []
    for index, table in enumerate(tables if isinstance(tables, list) else [tables]):
        with within(f"{field}[{index}]"):
            values.append(read(table))
    return values


def to_table(record: Any, exclude: tuple[str, ...] = ()) -> Table:
    """Return a record's fields, except those in `exclude`, as plain Python values that any JSON library takes."""
    table: Table = {}
    for field in schema_of(type(record), exclude):
        value = getattr(record, field.name)
        if field.external.is_time:
            table |= _stamp_fields(field.key, value or 0)
        elif field.is_optional and isinstance(value, float | np.floating) and not math.isfinite(value):
            table[field.key] = None  # JSON has no NaN or infinity
        elif value is not None or not field.external.json_omits_none:
            table[field.key] = _plain(value)
    return table


def from_table(table: Any, record_type: type[T], /, **given: Any) -> T:
    """Read a record from a table. The fields in `given` take those values, whatever the table holds."""
    exclude = tuple(given)
    typed: Any = parsed(table, _table_type(record_type, exclude))
    values = {}
    for field in schema_of(record_type, exclude):
        value = _read_stamp(typed, field) if field.external.is_time else _read_field(typed, field)
        if value is not msgspec.UNSET:
            values[field.name] = value
    record = record_type(**values, **given)
    if isinstance(record, Intrinsics):  # unknown fields are ignored, but that must not change the lens
        require_whole_lens(table, record)
    return record


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return to_table(value) if is_dataclass(value) else value


def _stamp_fields(key: str, stamp_ns: int) -> Table:
    """Return the standard's TIMESTAMP, and the nanoseconds beside it if its seven decimals would lose digits.

    The nanoseconds are text too, since many JSON libraries round integers this large.
    """
    fields = {key: stamp_text(stamp_ns)}
    if stamp_ns % STAMP_RESOLUTION_NS:
        fields[f"{key}_ns"] = str(stamp_ns)
    return fields


@memoised
def _table_type(record_type: type, exclude: tuple[str, ...]) -> type:
    """Return a Struct that checks the JSON types of a record's table. Fields that the table omits are UNSET."""
    members: list[Any] = []
    for field in schema_of(record_type, exclude):
        if field.external.is_time:
            members.append((field.key, str | int | float, 0))
            members.append((f"{field.key}_ns", str | Nanoseconds | None, None))
        elif field.has_default and not field.external.json_required:
            members.append((field.key, _json_type(field), msgspec.UNSET))
        else:
            members.append((field.key, _json_type(field)))
    return msgspec.defstruct(record_type.__name__, members, kw_only=True)


def _json_type(field: FieldSchema) -> Any:
    if field.external.shape:
        return list[Any] | None if field.is_optional else list[Any]
    if not field.is_record:
        return field.annotation
    if field.is_sequence:
        return list[Any]
    return Table | None if field.is_optional or field.has_default else Table


def _read_field(typed: Any, field: FieldSchema) -> Any:
    """Return the field's value, or UNSET if it takes its default."""
    value = getattr(typed, field.key)
    if value is msgspec.UNSET:
        return value
    if field.external.shape:
        return field.checked_array(value)
    if not field.is_record:
        return value
    if field.is_sequence:
        return tuple(each(lambda table: from_table(table, field.base), value, field.key))
    if not value and field.is_optional:
        return None
    if value is None:
        return msgspec.UNSET
    with within(field.key):
        return from_table(value, field.base)


def _read_stamp(typed: Any, field: FieldSchema) -> int | None:
    """Return a time in nanoseconds. Zero means unknown, which is None in an optional field.

    The nanoseconds count only if they agree with the standard's field, which a client may edit without knowing of them.
    """
    stamp_ns = parse_stamp(getattr(typed, field.key), field.key)
    digits = getattr(typed, f"{field.key}_ns")
    if digits is not None:
        require(re.fullmatch("[0-9]{1,19}", str(digits)), f"{field.key}_ns must be a count of nanoseconds")
        exact_ns = int(digits)
        if exact_ns // STAMP_RESOLUTION_NS == stamp_ns // STAMP_RESOLUTION_NS and exact_ns <= MAX_STAMP_NS:
            stamp_ns = exact_ns
    return None if field.is_optional and not stamp_ns else stamp_ns
