"""What the three kinds of bag file have in common.

rosbags decodes the messages, but the files are walked here: its readers refuse a bag whose recorder was killed, and
cannot fetch one message without reading those around it.
"""

import bz2
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame

from ...model.errors import InputError, require

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD_BYTES = 16  # a message's stamp lies within these
MAX_BLOCK_BYTES = 512 << 20  # of a chunk or a message
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
OPENERS: dict[str, Callable[[Any], Any]] = {"bz2": bz2.open, "lz4": lz4.frame.open, "zstd": zstd.open}
DECOMPRESSION_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zstd.ZstdError)


class DamagedError(InputError):
    """The file ends early, or cannot be followed further."""


class Topic(NamedTuple):
    name: str
    type: str  # as ROS 2 spells it
    serialization: str  # "ros1" or "cdr"


class Entry(NamedTuple):
    topic: Topic
    received_ns: int
    head: bytes
    load: Callable[[], bytes]


class Chunk(NamedTuple):
    """Compressed records, somewhere in a file."""

    offset: int
    size: int
    compression: str


def topic_of(name: str, type_name: str, serialization: str) -> Topic:
    package, _, kind = type_name.replace("/msg/", "/").rpartition("/")
    return Topic("/" + name.lstrip("/"), f"{package}/msg/{kind}" if package else kind, serialization)


def exactly(file: BinaryIO, size: int) -> bytes:
    data = file.read(size) if 0 <= size <= MAX_BLOCK_BYTES else b""
    if len(data) != size:
        raise DamagedError("the bag ends early")
    return data


def expanded(data: bytes, compression: str) -> bytes:
    require(compression in OPENERS, f"its compression {compression!r} is not one of {', '.join(OPENERS)}")
    pieces, size = [], 0
    try:
        with OPENERS[compression](io.BytesIO(data)) as stream:
            while size <= MAX_BLOCK_BYTES and (piece := stream.read(1 << 20)):
                pieces.append(piece)
                size += len(piece)
    except DECOMPRESSION_ERRORS:
        raise DamagedError("the compressed data is damaged") from None
    require(size <= MAX_BLOCK_BYTES, f"a chunk expands past the limit of {MAX_BLOCK_BYTES >> 20} MB")
    return b"".join(pieces)


def read_chunk(file: BinaryIO, chunk: Chunk) -> bytes:
    file.seek(chunk.offset)
    return expanded(exactly(file, chunk.size), chunk.compression)


def read_message(path: Path, chunk: Chunk | None, offset: int, size: int) -> bytes:
    """`offset` is within the expanded chunk, or the file."""
    with path.open("rb") as file:
        if chunk:
            return read_chunk(file, chunk)[offset : offset + size]
        file.seek(offset)
        return exactly(file, size)
