"""The errors that bad input and unserved requests raise, and the checks that several kinds of data share."""

import difflib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

MAX_ID_LENGTH = 128
BAD_INPUT = 2  # the exit status of a command or node that an InputError ends: another try would fail the same way


class InputError(ValueError):
    """Input that cannot be used. The message names the field, sensor or file, and is fit to show to a user."""


class ServiceError(Exception):
    """A request that could not be served. The codes are those of calib_msgs/Error, and the wire's own."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def require(condition: object, message: str) -> None:
    """Raise InputError with this message unless the condition holds."""
    if not condition:
        raise InputError(message)


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put a file's, sensor's or key's name in front of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def checked_id(value: str, field: str) -> str:
    """Return a sensor id if it is short printable text that is safe as a folder's name, or raise InputError."""
    require(isinstance(value, str) and value.strip(), f"{field} must not be empty")
    require(len(value.encode(errors="replace")) <= MAX_ID_LENGTH, f"{field} is longer than {MAX_ID_LENGTH} bytes")
    is_path = value in (".", "..") or "/" in value or "\\" in value
    require(value.isprintable() and not is_path, f"{field} {value!r} must be a printable name, not a path")
    return value


def finite_array(value: Any, shape: tuple[int, ...], field: str) -> np.ndarray:
    """Return flat or nested numbers as a finite float64 array of that shape, or raise InputError."""
    try:
        array = np.array(value, dtype=np.float64).reshape(shape)
    except (TypeError, ValueError, OverflowError):
        size = "a list of" if -1 in shape else "×".join(map(str, shape))
        raise InputError(f"{field} must be {size} numbers") from None
    require(np.isfinite(array).all(), f"{field} holds a value that is not a finite number")
    return array


def suggestion(typed: str, known: Collection[str]) -> str:
    """Return the end of an error message: the known word nearest to a mistyped one, or else all of them."""
    nearest = difflib.get_close_matches(typed.lower()[:100], known, 1)
    if nearest:
        return f"did you mean {nearest[0]!r}?"
    return f"the choices are {', '.join(known) or 'none'}"
