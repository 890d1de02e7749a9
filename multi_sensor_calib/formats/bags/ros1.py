"""Lists the messages of a ROS 1 bag, format 2.0. Each record is a header and data, both with their length in front."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ...model.stamps import SECOND_NS
from .storage import HEAD_BYTES, Chunk, DamagedError, MessageEntry, Topic, read_chunk, read_exactly, read_message

MAGIC = b"#ROSBAG V2.0\n"
MAX_HEADER_BYTES = 1 << 20
_MESSAGE = b"\x02"
_BAG_HEADER = b"\x03"
_CHUNK = b"\x05"
_CONNECTION = b"\x07"


def entries(path: Path) -> Iterator[MessageEntry]:
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        try:
            yield from _walk_records(path, file, path.stat().st_size, chunk=None, topics={})
        except (KeyError, struct.error):
            raise DamagedError("a record is damaged") from None


def _walk_records(
    path: Path, file: BinaryIO, end: int, chunk: Chunk | None, topics: dict[bytes, Topic]
) -> Iterator[MessageEntry]:
    """Yield the messages of the file, or of one decompressed `chunk`. Topics are added as they are met."""
    was_closed = True
    while file.tell() < end:
        header = _read_fields(file, _read_length(file))
        size = _read_length(file)
        start = file.tell()
        opcode = header[b"op"]
        if opcode == _CHUNK and header[b"compression"] == b"none":
            continue  # its records are read in place, so that an unfinished chunk gives those that it has
        if start + size > end:
            raise DamagedError("the bag ends early")
        if opcode == _BAG_HEADER:
            (index_offset,) = struct.unpack("<Q", header[b"index_pos"])
            was_closed = 0 < index_offset <= end
        elif opcode == _CHUNK and chunk is None:
            inner = Chunk(start, size, header[b"compression"].decode(errors="replace"))
            records = read_chunk(file, inner)
            yield from _walk_records(path, io.BytesIO(records), len(records), inner, topics)
        elif opcode == _CONNECTION:
            name = header[b"topic"].decode(errors="replace")
            type_name = _read_fields(file, size)[b"type"].decode(errors="replace")
            topics[header[b"conn"]] = Topic.normalised(name, type_name, "ros1")
        elif opcode == _MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            head = file.read(min(size, HEAD_BYTES))
            load = partial(read_message, path, chunk, start, size)
            yield MessageEntry(topics[header[b"conn"]], seconds * SECOND_NS + nanoseconds, head, load)
        file.seek(start + size)
    if not was_closed:
        raise DamagedError("the bag was never closed")


def _read_length(file: BinaryIO) -> int:
    return int.from_bytes(read_exactly(file, 4), "little")


def _read_fields(file: BinaryIO, size: int) -> dict[bytes, bytes]:
    """Read `size` bytes of fields, each of which is a length and then name=value."""
    if size > MAX_HEADER_BYTES:
        raise DamagedError("a record is damaged")
    data = read_exactly(file, size)
    fields = {}
    offset = 0
    while offset < size:
        start = offset + 4
        offset = start + int.from_bytes(data[offset:start], "little")
        name, _, value = data[start:offset].partition(b"=")
        fields[name] = value
    return fields
