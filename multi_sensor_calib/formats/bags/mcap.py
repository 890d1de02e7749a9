"""Lists the messages of an MCAP file, which is a series of records: an opcode, a length and a body."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from .storage import HEAD_BYTES, Chunk, DamagedError, MessageEntry, Topic, read_chunk, read_exactly, read_message

MAGIC = b"\x89MCAP0\r\n"
_FOOTER = 2
_SCHEMA = 3
_CHANNEL = 4
_MESSAGE = 5
_CHUNK = 6
_DATA_END = 15


def entries(path: Path) -> Iterator[MessageEntry]:
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        try:
            yield from _walk_records(path, file, path.stat().st_size, chunk=None, schemas={}, topics={})
        except KeyError:
            raise DamagedError("a message has no channel") from None


def _walk_records(
    path: Path, file: BinaryIO, end: int, chunk: Chunk | None, schemas: dict[int, str], topics: dict[int, Topic]
) -> Iterator[MessageEntry]:
    """Yield the messages of the file, or of one decompressed `chunk`. Schemas and topics are added as they are met."""
    while chunk is None or file.tell() < end:  # a whole file must end with a record that says so
        opcode, size = _unpack(file, "<BQ")
        record_end = file.tell() + size
        if opcode == _CHUNK and chunk is None:
            _unpack(file, "<QQQI")  # its first and last times, its size and its checksum
            compression = _read_string(file)
            (compressed_size,) = _unpack(file, "<Q")
            if not compression:
                continue  # its records are read in place, so that a truncated chunk gives those that it has
            inner = Chunk(file.tell(), compressed_size, compression)
            records = read_chunk(file, inner)
            yield from _walk_records(path, io.BytesIO(records), len(records), inner, schemas, topics)
        if record_end > end or opcode == 0:
            raise DamagedError("the bag ends early")
        if opcode in (_DATA_END, _FOOTER):
            return
        if opcode == _SCHEMA:
            (schema_id,) = _unpack(file, "<H")
            schemas[schema_id] = _read_string(file)
        elif opcode == _CHANNEL:
            channel_id, schema_id = _unpack(file, "<HH")
            name = _read_string(file)
            serialization = _read_string(file)
            topics[channel_id] = Topic.normalised(name, schemas.get(schema_id, ""), serialization)
        elif opcode == _MESSAGE:
            channel_id, _sequence, received_ns, _published_ns = _unpack(file, "<HIqq")
            start = file.tell()
            head = read_exactly(file, min(record_end - start, HEAD_BYTES))
            load = partial(read_message, path, chunk, start, record_end - start)
            yield MessageEntry(topics[channel_id], received_ns, head, load)
        file.seek(record_end)


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, read_exactly(file, struct.calcsize(layout)))


def _read_string(file: BinaryIO) -> str:
    (length,) = _unpack(file, "<I")
    return read_exactly(file, length).decode(errors="replace")
