"""Typed reading of parsed JSON, with errors that name the field."""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from ..model.errors import InputError, finite_array, require, within
from ..model.stamps import MAX_STAMP_NS, parse_stamp, stamp_text

T = TypeVar("T")
Table = dict[str, Any]
Text = Annotated[str, msgspec.Meta(max_length=1024)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**32 - 1)]
Nanoseconds = Annotated[int, msgspec.Meta(ge=0, le=MAX_STAMP_NS)]
_PLACE = re.compile(r"(.*) - at `\$\.?(.*)`", re.DOTALL)


def json_number(text: str) -> float:
    """For `json.loads`. Some libraries write every number with a point, so 30.0 is the integer 30."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def parsed(table: Any, schema: type[T]) -> T:
    """`table` as that schema. Unknown fields are ignored."""
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        placed = _PLACE.fullmatch(str(error))
        problem = (placed[1] if placed else str(error)).replace("Object missing", "missing")
        problem = problem[0].lower() + problem[1:200]
        raise InputError(f"{placed[2]}: {problem}" if placed else problem) from None


def each(read: Callable[[Any], T], tables: Any, field: str) -> list[T]:
    """`read` of every table in a list. A single table may stand for a list of one."""
    values = []
    for index, table in enumerate(tables if isinstance(tables, list) else [tables]):
        with within(f"{field}[{index}]"):
            values.append(read(table))
    return values


def numbers(value: Any, shape: tuple[int, ...], field: str) -> np.ndarray | None:
    """An optional small array: null and [] both mean that there is none."""
    return None if value is None or value == [] else finite_array(value, shape, field)


def listed(array: np.ndarray | None) -> list[Any] | None:
    return None if array is None else array.tolist()


def stamp_fields(stamp_ns: int | None) -> Table:
    """`timestamp`, which is zero if unknown, and `timestamp_ns` where seven decimals would lose digits."""
    stamp_ns = stamp_ns or 0
    return {"timestamp": stamp_text(stamp_ns)} | ({"timestamp_ns": str(stamp_ns)} if stamp_ns % 100 else {})


class Stamped(msgspec.Struct, kw_only=True):
    timestamp: str | int | float = 0
    # Text, since many JSON libraries round integers this large.
    timestamp_ns: str | Nanoseconds | None = None

    @property
    def stamp_ns(self) -> int:
        """The standard's field rules: ours only adds digits, so a client that knows nothing of it may edit a table."""
        stamp_ns = parse_stamp(self.timestamp)
        if self.timestamp_ns is None:
            return stamp_ns
        require(re.fullmatch("[0-9]{1,19}", str(self.timestamp_ns)), "timestamp_ns must be a count of nanoseconds")
        exact = int(self.timestamp_ns)
        return exact if exact // 100 == stamp_ns // 100 and exact <= MAX_STAMP_NS else stamp_ns
