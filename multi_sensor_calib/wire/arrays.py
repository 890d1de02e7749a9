"""Pixels and points as JSON: a plain array, as in the standard, or base64 of the little-endian values."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pybase64

from ..model.errors import InputError, require
from .framing import Message, Piece

PLAIN = "json"
BASE64 = "base64"
UINT8 = np.dtype("u1")
FLOAT32 = np.dtype("<f4")
_LARGEST = {UINT8: 255.0, FLOAT32: 3.4028235e38}
_QUOTE = ord('"')


@dataclass(frozen=True, eq=False)
class RawArray:
    """The place in a message of an array's JSON, plain or base64, which is not parsed yet."""

    message: Message
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class _Base64:
    """A piece of a message that is encoded only when it is sent, so that one array's text is in memory at a time."""

    values: np.ndarray

    def __len__(self) -> int:
        return (self.values.nbytes + 2) // 3 * 4

    def __bytes__(self) -> bytes:
        return pybase64.b64encode(self.values.data)


def array_text(values: np.ndarray, encoding: str) -> list[Piece]:
    """Return the JSON of the flattened values, as pieces of a message."""
    flat = np.ascontiguousarray(values, UINT8 if values.dtype == UINT8 else FLOAT32).reshape(-1)
    if encoding == BASE64:
        return [b'"', _Base64(flat), b'"']
    return [orjson.dumps(flat, option=orjson.OPT_SERIALIZE_NUMPY)]


def read_array(value: Any, dtype: np.dtype, field: str) -> tuple[np.ndarray, int]:
    """Return an array's flat values, and the length of its innermost rows, which is the whole if it is not nested."""
    if not isinstance(value, RawArray):
        require(isinstance(value, list | str), f"{field} must be an array of numbers, or base64 text")
        text = json.dumps(value, default=str).encode()
        value = RawArray(text, 0, len(text))
    if value.message[value.start] == _QUOTE:
        values = _read_base64(value, dtype, field)
        return values, len(values)
    if value.end - value.start == len("[]"):
        return np.empty(0, dtype), 0
    return _read_plain(value, dtype, field)


def warm_up() -> None:
    """Compile the reader of plain arrays, or load it from the cache."""
    for dtype in (UINT8, FLOAT32):
        read_array([0], dtype, "data")


def _read_base64(raw: RawArray, dtype: np.dtype, field: str) -> np.ndarray:
    def decoded(text: Any) -> np.ndarray:
        return np.frombuffer(pybase64.b64decode_as_bytearray(text, validate=True), dtype)

    quoted = memoryview(raw.message)[raw.start : raw.end]
    with suppress(ValueError):
        return decoded(quoted[1:-1])
    with suppress(ValueError):  # some libraries escape "/", "+" or "=", or wrap the lines
        return decoded(orjson.loads(quoted).replace("\n", "").replace("\r", ""))
    raise InputError(f"{field} is not base64 of {dtype.name} values")


def _read_plain(raw: RawArray, dtype: np.dtype, field: str) -> tuple[np.ndarray, int]:
    from . import number_parser as parser

    text = np.frombuffer(memoryview(raw.message).toreadonly()[raw.start : raw.end], UINT8)
    values = np.empty(len(text) // 2, dtype)  # the most that there can be; pages never written take no memory
    status, count, row_length = parser.parse_numbers(text, values, _LARGEST[dtype], dtype == UINT8)
    kind = "a whole number from 0 to 255" if dtype == UINT8 else "within the range of a float32"
    require(status != parser.OUT_OF_RANGE, f"{field}: value {count} (counting from 0) is not {kind}")
    require(status != parser.RAGGED, f"{field} has rows of different lengths, after {count} values")
    require(status == parser.DONE, f"{field} must be an array of numbers; it is not, after {count} values")
    values.resize(count, refcheck=False)
    return values, row_length
