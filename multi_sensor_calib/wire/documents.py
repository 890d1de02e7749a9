"""A message's JSON, with its pixels and points kept apart from the small rest, each with its own limit and parser.

The large arrays are located by searching for their ends. A validating parser, such as msgspec with `Raw` fields, does
not serve here: it refuses the NaN that a cloud may hold, it reads every number a second time while it holds the
interpreter's lock, and it builds Python objects for the rest of the message before its size can be checked.
"""

import json
import re
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np

from ..model.errors import InputError, require
from .arrays import PLAIN, RawArray, array_text
from .fields import Table, json_number
from .framing import Message, Piece

MAX_NESTING = 32
MAX_METADATA_BYTES = 4 << 20  # all but the large arrays; an image's or scan's share is under a kilobyte
MIN_RAW_BYTES = 256  # a shorter array is parsed with the metadata
OBJECT_BYTES_PER_BYTE = 32  # the most memory that Python takes for a byte of JSON, as in [[], [], …]
_ARRAY_START = re.compile(rb'"(?:data|point_times)"\s*:\s*(["\[])')
_NEXT_KEY_OR_END = re.compile(rb'\s*(?:\}|,\s*"(?:[^"\\]|\\.){0,256}"\s*:)')
_BACKSLASH = ord("\\")
_NUL_OR_SURROGATE = re.compile("[\0\ud800-\udfff]")


def encode(document: Table, array_encoding: str = PLAIN) -> Iterator[Piece]:
    """Yield a document's JSON in pieces. Values may be numpy arrays, which are written flat."""
    arrays: list[np.ndarray] = []
    placeholder = secrets.token_hex(16)

    def set_aside(array: np.ndarray) -> str:
        arrays.append(array)
        return placeholder

    metadata = msgspec.json.encode(document, enc_hook=set_aside)
    first, *others = metadata.split(f'"{placeholder}"'.encode())
    yield first
    for array, following in zip(arrays, others, strict=True):
        yield from array_text(array, array_encoding)
        yield following


def decode(message: Message, charge: Callable[[int], None] = lambda count: None) -> Table:
    """Return the object in a message. Large values of `data` and `point_times` stay unparsed, as RawArray.

    `charge` is called beforehand with the bytes of memory that parsing may take.
    """
    arrays: dict[str, RawArray] = {}
    prefix = secrets.token_hex(8)
    pieces = []
    copied_to = 0
    for array in _find_arrays(message):
        placeholder = f"{prefix}{len(arrays)}"
        arrays[placeholder] = array
        pieces += [message[copied_to : array.start], f'"{placeholder}"'.encode()]
        copied_to = array.end
    metadata_bytes = sum(map(len, pieces)) + len(message) - copied_to
    charge(OBJECT_BYTES_PER_BYTE * metadata_bytes)
    document = _parse_object(b"".join([*pieces, message[copied_to:]]))
    _restore_arrays(document, arrays, depth=1, field="the message")
    return document


def _find_arrays(message: Message) -> Iterator[RawArray]:
    """Yield the large arrays of a message, and raise InputError if the rest of it is over its limit."""
    allowance = MAX_METADATA_BYTES  # what is left for the metadata after the last array
    last_end = 0
    position = 0
    while match := _ARRAY_START.search(message, position, last_end + allowance):
        start = match.start(1)
        position = match.end()
        end = _string_end(message, position) if match[1] == b'"' else _list_end(message, position)
        # A backslash before the key's first quote, or before the value's last, puts that quote inside a string.
        is_escaped = _BACKSLASH in (message[match.start() - 1], message[end - 2])
        if end - start >= MIN_RAW_BYTES and not is_escaped and _NEXT_KEY_OR_END.match(message, end):
            yield RawArray(message, start, end)
            allowance -= start - last_end + MIN_RAW_BYTES
            position = last_end = end
    require(
        len(message) - last_end <= allowance,
        f"apart from `data` and `point_times`, the message is over the limit of {MAX_METADATA_BYTES >> 20} MiB",
    )


def _string_end(message: Message, position: int) -> int:
    """Return the index after the next quote, or 0 if there is none."""
    return message.find(b'"', position) + 1


def _list_end(message: Message, position: int) -> int:
    """Return the index after the last "]" before the next quote or "}", where a list of numbers ends; or 0."""
    stop = len(message)
    for delimiter in (b'"', b"}"):
        found = message.find(delimiter, position, stop)
        if found >= 0:
            stop = found
    return message.rfind(b"]", position, stop) + 1


def _parse_object(text: bytes) -> Table:
    try:
        document = json.loads(text.decode("utf-8-sig"), parse_float=json_number)
    except RecursionError:
        raise InputError(f"the message is nested more than {MAX_NESTING} deep") from None
    except ValueError as error:
        raise InputError(f"the message is not UTF-8 JSON: {getattr(error, 'msg', error)}") from None
    require(isinstance(document, dict), "the message must be a JSON object")
    return document


def _restore_arrays(container: Any, arrays: dict[str, RawArray], depth: int, field: str) -> None:
    """Replace the placeholders by their arrays, and refuse text that UTF-8 or a ROS string cannot carry."""
    require(depth <= MAX_NESTING, f"the message is nested more than {MAX_NESTING} deep")
    items = container.items() if isinstance(container, dict) else enumerate(container)
    for key, value in items:
        name = key if isinstance(key, str) else field
        if isinstance(value, dict | list):
            _restore_arrays(value, arrays, depth + 1, name)
        elif isinstance(value, str):
            if _NUL_OR_SURROGATE.search(value):
                raise InputError(f"{name[:40]!a} holds a NUL or half a surrogate pair")
            container[key] = arrays.get(value, value)
