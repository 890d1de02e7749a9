"""The one description of each record, from which its JSON, its ROS message and its stored form follow.

A record is a frozen dataclass. A field may be a bool, int, float, str or array, another record, or a tuple of
numbers, strings or records, and it may be optional. To add one, give it a default and add a field of the same name to
the record's .msg file.

`msgspec.Meta` annotations limit the values that are read. `External` annotations say how a field appears in JSON and
in ROS where its name and type do not; the store ignores them.
"""

import dataclasses
import math
import re
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from .errors import InputError, finite_array

T = TypeVar("T")
P = ParamSpec("P")
MAX_PROBLEM_LENGTH = 200  # msgspec's messages may quote the bad value
_PROBLEM_AND_PATH = re.compile(r"(.*) - at `\$\.?(.*)`", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class External:
    """How a field appears in JSON tables and ROS messages."""

    name: str = ""  # if it differs from the record's
    is_time: bool = False  # Unix nanoseconds, which become the standard's TIMESTAMP or a ROS Time
    shape: tuple[int, ...] | None = None  # of an array, which may arrive flat or nested; -1 is any length
    check: Callable[[np.ndarray, str], np.ndarray] | None = None  # for an array that its record does not check
    json_required: bool = False  # JSON must give the field, although the record has a default
    json_omits_none: bool = False  # None is left out, rather than written as null
    ros_none: tuple[float, ...] = (math.nan,)  # the values of a ROS float that mean None; the first is written
    ros_zero: float = 0.0  # stands for zero in a ROS float whose zero, as when it is unset, means None


Text = Annotated[str, msgspec.Meta(max_length=1024)]
Stamp = Annotated[int, External("timestamp", is_time=True)]
Pose = Annotated[np.ndarray, External(shape=(4, 4))]
Covariance = Annotated[np.ndarray, External(shape=(6, 6))]
Seconds = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
# A time in seconds for which zero is a statement, and so must not be what an unset ROS field says.
StatedSeconds = Annotated[float, External(ros_none=(0.0, math.nan), ros_zero=1e-9)]
# No real bound is zero, so the zero of an unset ROS field also means that there is none.
Bound = Annotated[float, msgspec.Meta(ge=0, le=1e300), External(ros_none=(math.nan, 0.0))]


@dataclasses.dataclass(frozen=True)
class FieldSchema:
    """One field of a record. For `tuple[float, ...] | None`, `base` is float, and both flags are set."""

    name: str
    annotation: Any  # as declared
    base: Any
    is_sequence: bool
    is_optional: bool
    is_record: bool  # whether `base` is itself a record
    has_default: bool
    limits: msgspec.Meta | None
    external: External

    @property
    def key(self) -> str:
        """Return the field's name in JSON and in ROS."""
        return self.external.name or self.name

    def checked_array(self, values: Any) -> np.ndarray | None:
        """Return flat or nested numbers as this field's array, or None if an optional one is empty."""
        if self.is_optional and (values is None or len(values) == 0):
            return None
        array = finite_array(values, self.external.shape or (-1,), self.key)
        return self.external.check(array, self.key) if self.external.check else array


def memoised(function: Callable[P, T]) -> Callable[P, T]:
    """Apply `functools.cache`, whose own annotations lose the signature and refuse a class as an argument."""
    return cast(Callable[P, T], cache(function))


@memoised
def schema_of(record_type: type, exclude: tuple[str, ...] = ()) -> tuple[FieldSchema, ...]:
    """Return the fields of a record, without those named in `exclude`."""
    annotations = get_type_hints(record_type, include_extras=True)
    fields = dataclasses.fields(record_type)
    return tuple(_field_schema(field, annotations[field.name]) for field in fields if field.name not in exclude)


def parsed(value: Any, schema: type[T], dec_hook: Callable[[type, Any], Any] | None = None) -> T:
    """Convert parsed JSON to a type, or raise an InputError that names the field. Unknown fields are ignored."""
    try:
        return msgspec.convert(value, schema, dec_hook=dec_hook)
    except msgspec.ValidationError as error:
        located = _PROBLEM_AND_PATH.fullmatch(str(error))
        problem = located[1] if located else str(error)
        problem = problem.replace("Object missing", "missing")
        problem = problem[0].lower() + problem[1:MAX_PROBLEM_LENGTH]
        raise InputError(f"{located[2]}: {problem}" if located else problem) from None


def _field_schema(field: dataclasses.Field, annotation: Any) -> FieldSchema:
    base = annotation
    is_optional = get_origin(base) in (Union, UnionType)
    if is_optional:
        [base] = [member for member in get_args(base) if member is not NoneType]
    notes: list[Any] = []
    if get_origin(base) is Annotated:
        base, *notes = get_args(base)
    is_sequence = get_origin(base) is tuple
    if is_sequence:
        base = get_args(base)[0]
    if get_origin(base) is Literal:
        base = type(get_args(base)[0])
    return FieldSchema(
        name=field.name,
        annotation=annotation,
        base=base,
        is_sequence=is_sequence,
        is_optional=is_optional,
        is_record=dataclasses.is_dataclass(base),
        has_default=field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING,
        limits=next((note for note in notes if isinstance(note, msgspec.Meta)), None),
        external=next((note for note in notes if isinstance(note, External)), External()),
    )
