"""Holds what the readers of the three kinds of bag file share: their records, bounded reading and decompression."""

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

HEAD_BYTES = 16  # a message's stamp lies within this many bytes of its start
MAX_BLOCK_BYTES = 512 << 20  # of a chunk or a message
READ_BYTES = 1 << 20  # decompressed at a time
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {"bz2": bz2.open, "lz4": lz4.frame.open, "zstd": zstd.open}
DECOMPRESSION_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zstd.ZstdError)


class DamagedError(InputError):
    """The file ends early, or its records cannot be followed any further."""


class Topic(NamedTuple):
    name: str
    type: str  # as ROS 2 spells it
    serialization: str  # "ros1" or "cdr"

    @classmethod
    def normalised(cls, name: str, type_name: str, serialization: str) -> "Topic":
        """Return the topic with a leading slash, and with its type as package/msg/Name."""
        package, _, message = type_name.replace("/msg/", "/").rpartition("/")
        return cls("/" + name.lstrip("/"), f"{package}/msg/{message}" if package else message, serialization)

    @property
    def is_cdr(self) -> bool:
        return self.serialization == "cdr"


class MessageEntry(NamedTuple):
    """A message that has been found in a file, but not read."""

    topic: Topic
    received_ns: int
    head: bytes  # its first HEAD_BYTES
    load: Callable[[], bytes]


class Chunk(NamedTuple):
    """The position in a file of a block of compressed records."""

    offset: int
    size: int
    compression: str


def read_exactly(file: BinaryIO, size: int) -> bytes:
    data = file.read(size) if 0 <= size <= MAX_BLOCK_BYTES else b""
    if len(data) != size:
        raise DamagedError("the bag ends early")
    return data


def decompress(data: bytes, compression: str) -> bytes:
    require(compression in DECOMPRESSORS, f"its compression {compression!r} is not one of {', '.join(DECOMPRESSORS)}")
    pieces = []
    size = 0
    try:
        with DECOMPRESSORS[compression](io.BytesIO(data)) as stream:
            while size <= MAX_BLOCK_BYTES and (piece := stream.read(READ_BYTES)):
                pieces.append(piece)
                size += len(piece)
    except DECOMPRESSION_ERRORS:
        raise DamagedError("the compressed data is damaged") from None
    require(size <= MAX_BLOCK_BYTES, f"a chunk expands past the limit of {MAX_BLOCK_BYTES >> 20} MB")
    return b"".join(pieces)


def read_chunk(file: BinaryIO, chunk: Chunk) -> bytes:
    """Return the chunk's records, decompressed."""
    file.seek(chunk.offset)
    return decompress(read_exactly(file, chunk.size), chunk.compression)


def read_message(path: Path, chunk: Chunk | None, offset: int, size: int) -> bytes:
    """Return a message's bytes. `offset` is within the decompressed chunk if there is one, and else within the file."""
    with path.open("rb") as file:
        if chunk:
            return read_chunk(file, chunk)[offset : offset + size]
        file.seek(offset)
        return read_exactly(file, size)
