"""An MCAP file: records of an opcode, a length and a body."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from .storage import HEAD_BYTES, Chunk, DamagedError, Entry, Topic, exactly, read_chunk, read_message, topic_of

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 2, 3, 4, 5, 6, 15


def entries(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        try:
            yield from _walk(path, file, path.stat().st_size, None, {}, {})
        except KeyError:
            raise DamagedError("a message has no channel") from None


def _walk(
    path: Path, file: BinaryIO, end: int, chunk: Chunk | None, schemas: dict[int, str], topics: dict[int, Topic]
) -> Iterator[Entry]:
    while chunk is None or file.tell() < end:
        opcode, size = _unpack(file, "<BQ")
        stop = file.tell() + size
        if opcode == _CHUNK and chunk is None:
            _unpack(file, "<QQQI")  # its first and last times, size and checksum
            compression, (packed_size,) = _text(file), _unpack(file, "<Q")
            if not compression:
                continue  # into its records, so that a chunk which was cut short gives what it has
            inner = Chunk(file.tell(), packed_size, compression)
            records = read_chunk(file, inner)
            yield from _walk(path, io.BytesIO(records), len(records), inner, schemas, topics)
        if stop > end or opcode == 0:
            raise DamagedError("the bag ends early")
        if opcode in (_DATA_END, _FOOTER):
            return
        if opcode == _SCHEMA:
            (number,) = _unpack(file, "<H")
            schemas[number] = _text(file)
        elif opcode == _CHANNEL:
            number, schema = _unpack(file, "<HH")
            topics[number] = topic_of(_text(file), schemas.get(schema, ""), _text(file))
        elif opcode == _MESSAGE:
            number, _, received, _ = _unpack(file, "<HIqq")
            start = file.tell()
            head = exactly(file, min(stop - start, HEAD_BYTES))
            yield Entry(topics[number], received, head, partial(read_message, path, chunk, start, stop - start))
        file.seek(stop)


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, exactly(file, struct.calcsize(layout)))


def _text(file: BinaryIO) -> str:
    return exactly(file, _unpack(file, "<I")[0]).decode(errors="replace")
