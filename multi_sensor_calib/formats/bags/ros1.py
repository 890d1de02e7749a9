"""A ROS 1 bag, format 2.0: records of a header and data, each with its length in front."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ...model.stamps import SECOND_NS
from .storage import HEAD_BYTES, Chunk, DamagedError, Entry, Topic, exactly, read_chunk, read_message, topic_of

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _BAG_HEADER, _CHUNK, _CONNECTION = b"\x02", b"\x03", b"\x05", b"\x07"
MAX_HEADER_BYTES = 1 << 20


def entries(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        try:
            yield from _walk(path, file, path.stat().st_size, None, {})
        except (KeyError, struct.error):
            raise DamagedError("a record is damaged") from None


def _walk(path: Path, file: BinaryIO, end: int, chunk: Chunk | None, topics: dict[bytes, Topic]) -> Iterator[Entry]:
    closed = True
    while file.tell() < end:
        header = _fields(file, _length(file))
        size, start, operation = _length(file), file.tell(), header[b"op"]
        if operation == _CHUNK and header[b"compression"] == b"none":
            continue  # into its records, so that a last chunk which was never finished gives what it has
        if start + size > end:
            raise DamagedError("the bag ends early")
        if operation == _BAG_HEADER:
            closed = 0 < struct.unpack("<Q", header[b"index_pos"])[0] <= end
        elif operation == _CHUNK and chunk is None:
            inner = Chunk(start, size, header[b"compression"].decode(errors="replace"))
            records = read_chunk(file, inner)
            yield from _walk(path, io.BytesIO(records), len(records), inner, topics)
        elif operation == _CONNECTION:
            name, kind = header[b"topic"], _fields(file, size)[b"type"]
            topics[header[b"conn"]] = topic_of(name.decode(errors="replace"), kind.decode(errors="replace"), "ros1")
        elif operation == _MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            head, load = file.read(min(size, HEAD_BYTES)), partial(read_message, path, chunk, start, size)
            yield Entry(topics[header[b"conn"]], seconds * SECOND_NS + nanoseconds, head, load)
        file.seek(start + size)
    if not closed:
        raise DamagedError("the bag was never closed")


def _length(file: BinaryIO) -> int:
    return int.from_bytes(exactly(file, 4), "little")


def _fields(file: BinaryIO, size: int) -> dict[bytes, bytes]:
    if size > MAX_HEADER_BYTES:
        raise DamagedError("a record is damaged")
    data, at, fields = exactly(file, size), 0, {}
    while at < size:
        end = at + 4 + int.from_bytes(data[at : at + 4], "little")
        name, _, value = data[at + 4 : end].partition(b"=")
        fields[name], at = value, end
    return fields
