"""Messages on a stream: a four-byte big-endian length, then that many bytes."""

import mmap
import socket
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Protocol

from ..model.errors import ServiceError

DEFAULT_PORT = 5156
MAX_LENGTH = 2**32 - 1
CHUNK_BYTES = 1 << 18
FIRST_MAPPING_BYTES = 2 << 20  # one huge page
SLOWEST_BYTES_PER_S = 50_000
Message = bytes | mmap.mmap
_LENGTH = struct.Struct(">I")


class Piece(Protocol):
    """Part of a message: bytes, or what becomes that many bytes."""

    def __len__(self) -> int: ...
    def __bytes__(self) -> bytes: ...


class Pace:
    """Times out a message that stops for `stall_s`, or that falls that far behind the slowest rate."""

    def __init__(self, link: socket.socket, stall_s: float) -> None:
        self._link, self._stall_s, self._deadline = link, stall_s, time.monotonic() + stall_s

    def move(self, transfer: Callable[[memoryview], int], buffer: memoryview) -> int:
        left = max(self._deadline - time.monotonic(), 0.001)  # always try: the delay may have been our own
        self._link.settimeout(min(left, self._stall_s))
        count = transfer(buffer)
        if not count:
            raise EOFError("the connection closed in the middle of a message")
        self._deadline += count / SLOWEST_BYTES_PER_S
        return count


def receive_length(link: socket.socket, wait_s: float, stall_s: float) -> int | None:
    """The length of the next message, or None if the other side has no more."""
    link.settimeout(wait_s)
    start = link.recv(_LENGTH.size)
    if not start:
        return None
    return int(_LENGTH.unpack(start + receive(link, _LENGTH.size - len(start), stall_s)[:])[0])


def receive(
    link: socket.socket, length: int, stall_s: float, charge: Callable[[int], None] = lambda count: None
) -> Message:
    """A message's body. Memory is taken, and `charge` told of it, as the bytes arrive: a mere claim costs nothing.

    If there is no room, the rest is read and dropped before the error is raised, so the connection stays usable.
    """
    if length <= CHUNK_BYTES:
        return b"".join(map(bytes, receive_chunks(link, length, stall_s)))
    pace, received, message = Pace(link, stall_s), 0, None
    try:
        while received < length:
            if message is None or received == len(message):
                message = _grown(message, min(length, max(FIRST_MAPPING_BYTES, 4 * received)))
            with memoryview(message)[received : received + FIRST_MAPPING_BYTES] as room:
                count = pace.move(link.recv_into, room)
            received += count
            charge(count)
    except (ServiceError, MemoryError):
        message = None
        for _ in receive_chunks(link, length - received, stall_s):
            pass
        raise
    assert message is not None
    return message


def _grown(message: mmap.mmap | None, size: int) -> mmap.mmap:
    """Mapped memory, which grows without a copy, fills several times faster in huge pages, and is given back whole."""
    try:
        if message is None:
            message = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
            with suppress(OSError):  # a kernel without huge pages
                message.madvise(mmap.MADV_HUGEPAGE)
        else:
            message.resize(size)
    except OSError:
        raise MemoryError from None
    return message


def receive_chunks(link: socket.socket, length: int, stall_s: float) -> Iterator[memoryview]:
    """So many bytes, as they arrive. Each chunk overwrites the last."""
    pace, buffer = Pace(link, stall_s), memoryview(bytearray(min(length, CHUNK_BYTES)))
    while length:
        count = pace.move(link.recv_into, buffer[:length])
        length -= count
        yield buffer[:count]


def framed(pieces: list[Piece]) -> list[Piece]:
    """The pieces of a message, after its length."""
    length = sum(map(len, pieces))
    if length > MAX_LENGTH:
        raise ServiceError("too_large", f"a message of {length:,} bytes cannot be framed: use base64 or fewer frames")
    pieces = [_LENGTH.pack(length), *pieces]
    return [b"".join(map(bytes, pieces))] if length <= CHUNK_BYTES else pieces


def send(link: socket.socket, pieces: list[Piece], stall_s: float) -> None:
    pace = Pace(link, stall_s)
    for piece in pieces:
        rest = memoryview(bytes(piece))
        while rest:
            rest = rest[pace.move(link.send, rest) :]
