"""A message's JSON, with its large arrays kept apart from the small rest, so that each has its own limit and reader."""

import json
import re
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np

from ..model.errors import InputError, require
from .arrays import PLAIN, Bulk, array_text
from .fields import Table, json_number
from .framing import Message, Piece

MAX_NESTING = 32
MAX_OUTLINE_BYTES = 4 << 20  # all but the bulk; a record's share is under a kilobyte
MIN_BULK_BYTES = 256
OBJECT_BYTES_PER_BYTE = 32  # what Python makes of JSON such as [[], [], …]
_BULK_FIELD = re.compile(rb'"(?:data|point_times)"\s*:\s*(["\[])')
_FIELD_END = re.compile(rb'\s*(?:\}|,\s*"(?:[^"\\]|\\.){0,256}"\s*:)')
_BACKSLASH = ord("\\")
_UNFIT = re.compile("[\0\ud800-\udfff]")


def encode(document: Table, array_encoding: str = PLAIN) -> Iterator[Piece]:
    """The JSON in pieces. Values may be numpy arrays, which are written flat."""
    arrays: list[np.ndarray] = []
    marker = secrets.token_hex(16)

    def set_aside(array: np.ndarray) -> str:
        arrays.append(array)
        return marker

    first, *others = msgspec.json.encode(document, enc_hook=set_aside).split(f'"{marker}"'.encode())
    yield first
    for array, following in zip(arrays, others, strict=True):
        yield from array_text(array, array_encoding)
        yield following


def decode(message: Message, charge: Callable[[int], None] = lambda count: None) -> Table:
    """The object in a message. Large values of `data` and `point_times` stay unread, as Bulk.

    `charge` is told the memory that parsing may take, beforehand.
    """
    bulks: dict[str, Bulk] = {}
    pieces, copied = [], 0
    marker = secrets.token_hex(8)
    for bulk in _bulks(message):
        name = f"{marker}{len(bulks)}"
        bulks[name] = bulk
        pieces += [message[copied : bulk.start], f'"{name}"'.encode()]
        copied = bulk.end
    charge(OBJECT_BYTES_PER_BYTE * (sum(map(len, pieces)) + len(message) - copied))
    outline = b"".join([*pieces, message[copied:]])
    try:
        document = json.loads(outline.decode("utf-8-sig"), parse_float=json_number)
    except RecursionError:
        raise InputError(f"the message is nested more than {MAX_NESTING} deep") from None
    except ValueError as error:
        raise InputError(f"the message is not UTF-8 JSON: {getattr(error, 'msg', error)}") from None
    require(isinstance(document, dict), "the message must be a JSON object")
    _restore(document, bulks, 1, "the message")
    return document


def _bulks(message: Message) -> Iterator[Bulk]:
    """Find the bulk by its ends alone, which is quick."""
    room, at, end_of_last = MAX_OUTLINE_BYTES, 0, 0
    while found := _BULK_FIELD.search(message, at, end_of_last + room):
        start, at = found.start(1), found.end()
        if found[1] == b'"':
            end = message.find(b'"', at) + 1
        else:
            quote = message.find(b'"', at)
            stop = len(message) if quote < 0 else quote
            brace = message.find(b"}", at, stop)
            end = message.rfind(b"]", at, stop if brace < 0 else brace) + 1
        escaped = _BACKSLASH in (message[found.start() - 1], message[end - 2])
        if end - start >= MIN_BULK_BYTES and not escaped and _FIELD_END.match(message, end):
            yield Bulk(message, start, end)
            room -= start - end_of_last + MIN_BULK_BYTES
            at = end_of_last = end
    over = f"apart from `data` and `point_times`, the message is over the limit of {MAX_OUTLINE_BYTES >> 20} MiB"
    require(len(message) - end_of_last <= room, over)


def _restore(container: Any, bulks: dict[str, Bulk], depth: int, field: str) -> None:
    """Put the bulk back in its places, and refuse what neither UTF-8 nor a ROS string can carry."""
    require(depth <= MAX_NESTING, f"the message is nested more than {MAX_NESTING} deep")
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        name = key if isinstance(key, str) else field
        if isinstance(value, dict | list):
            _restore(value, bulks, depth + 1, name)
        elif isinstance(value, str):
            if _UNFIT.search(value):
                raise InputError(f"{name[:40]!a} holds a NUL or half a surrogate pair")
            container[key] = bulks.get(value, value)
