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

PLAIN, BASE64 = "json", "base64"
UINT8, FLOAT32 = np.dtype("u1"), np.dtype("<f4")
_LARGEST = {UINT8: 255.0, FLOAT32: 3.4028235e38}
_QUOTE = ord('"')


@dataclass(frozen=True, eq=False)
class Bulk:
    """The text of a large array or string, still where it lies in its message."""

    message: Message
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class _Base64:
    """Encoded only as it is sent, so that the arrays of a message take turns in the same memory."""

    values: np.ndarray

    def __len__(self) -> int:
        return (self.values.nbytes + 2) // 3 * 4

    def __bytes__(self) -> bytes:
        return pybase64.b64encode(self.values.data)


def array_text(values: np.ndarray, encoding: str) -> list[Piece]:
    """The JSON of the flattened values, in pieces."""
    flat = np.ascontiguousarray(values, UINT8 if values.dtype == UINT8 else FLOAT32).reshape(-1)
    if encoding == BASE64:
        return [b'"', _Base64(flat), b'"']
    return [orjson.dumps(flat, option=orjson.OPT_SERIALIZE_NUMPY)]


def read_array(value: Any, dtype: np.dtype, field: str) -> tuple[np.ndarray, int]:
    """The flat values, and the length of the innermost rows, which is that of the whole if it is not nested."""
    if not isinstance(value, Bulk):
        require(isinstance(value, list | str), f"{field} must be an array of numbers, or base64 text")
        text = json.dumps(value, default=str).encode()
        value = Bulk(text, 0, len(text))
    if value.message[value.start] == _QUOTE:
        values = _read_base64(value, dtype, field)
        return values, len(values)
    return (np.empty(0, dtype), 0) if value.end - value.start == 2 else _read_plain(value, dtype, field)


def warm_up() -> None:
    """Compile the reader of plain arrays, or load it from the cache."""
    for dtype in (UINT8, FLOAT32):
        read_array([0], dtype, "data")


def _read_base64(bulk: Bulk, dtype: np.dtype, field: str) -> np.ndarray:
    def decoded(text: Any) -> np.ndarray:
        return np.frombuffer(pybase64.b64decode_as_bytearray(text, validate=True), dtype)

    quoted = memoryview(bulk.message)[bulk.start : bulk.end]
    with suppress(ValueError):
        return decoded(quoted[1:-1])
    with suppress(ValueError):  # some libraries escape "/", "+" or "=", or wrap the lines
        return decoded(orjson.loads(quoted).replace("\n", "").replace("\r", ""))
    raise InputError(f"{field} is not base64 of {dtype.name} values")


def _read_plain(bulk: Bulk, dtype: np.dtype, field: str) -> tuple[np.ndarray, int]:
    from . import number_parser as parser

    text = np.frombuffer(memoryview(bulk.message).toreadonly()[bulk.start : bulk.end], UINT8)
    values = np.empty(len(text) // 2, dtype)  # the most that there can be; pages never written take no memory
    status, count, row_length = parser.parse_numbers(text, values, _LARGEST[dtype], dtype == UINT8)
    kind = "a whole number from 0 to 255" if dtype == UINT8 else "within the range of a float32"
    require(status != parser.OUT_OF_RANGE, f"{field}: value {count} (counting from 0) is not {kind}")
    require(status != parser.RAGGED, f"{field} has rows of different lengths, after {count} values")
    require(status == parser.DONE, f"{field} must be an array of numbers; it is not, after {count} values")
    values.resize(count, refcheck=False)
    return values, row_length
