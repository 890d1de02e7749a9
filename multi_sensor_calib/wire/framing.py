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
    """A part of a message: bytes, or an object that knows its length and becomes bytes when it is sent."""

    def __len__(self) -> int: ...
    def __bytes__(self) -> bytes: ...


class TransferDeadline:
    """Times out a message that stops for `stall_s`, or that falls that far behind the slowest rate."""

    def __init__(self, link: socket.socket, stall_s: float) -> None:
        self._link = link
        self._stall_s = stall_s
        self._deadline = time.monotonic() + stall_s

    def transfer(self, send_or_receive: Callable[[memoryview], int], buffer: memoryview) -> int:
        """Make one socket call within the deadline, and return the number of bytes that it moved."""
        left = max(self._deadline - time.monotonic(), 0.001)  # always try: the delay may have been our own
        self._link.settimeout(min(left, self._stall_s))
        count = send_or_receive(buffer)
        if not count:
            raise EOFError("the connection closed in the middle of a message")
        self._deadline += count / SLOWEST_BYTES_PER_S
        return count


def receive_length(link: socket.socket, wait_s: float, stall_s: float) -> int | None:
    """Return the length of the next message, or None if the peer has closed the connection."""
    link.settimeout(wait_s)
    start = link.recv(_LENGTH.size)
    if not start:
        return None
    rest = receive(link, _LENGTH.size - len(start), stall_s)
    [length] = _LENGTH.unpack(start + bytes(rest))
    return length


def receive(
    link: socket.socket, length: int, stall_s: float, charge: Callable[[int], None] = lambda count: None
) -> Message:
    """Return a message's body.

    Memory is allocated, and passed to `charge`, as the bytes arrive, so a length that is only claimed costs nothing.
    If there is no room, the rest is read and dropped before the error is raised, so the connection stays usable.
    """
    if length <= CHUNK_BYTES:
        return b"".join(map(bytes, receive_chunks(link, length, stall_s)))
    deadline = TransferDeadline(link, stall_s)
    received = 0
    message = None
    try:
        while received < length:
            if message is None or received == len(message):
                message = _grown(message, min(length, max(FIRST_MAPPING_BYTES, 4 * received)))
            with memoryview(message)[received : received + FIRST_MAPPING_BYTES] as room:
                count = deadline.transfer(link.recv_into, room)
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
    """Create or enlarge a memory map.

    A map grows without a copy, fills several times faster in huge pages, and is returned whole to the system.
    """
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
    """Yield `length` bytes in chunks as they arrive. Each chunk overwrites the one before."""
    deadline = TransferDeadline(link, stall_s)
    buffer = memoryview(bytearray(min(length, CHUNK_BYTES)))
    while length:
        count = deadline.transfer(link.recv_into, buffer[:length])
        length -= count
        yield buffer[:count]


def framed(pieces: list[Piece]) -> list[Piece]:
    """Return the pieces of a message with its length in front. A short message is joined, to go in one write."""
    length = sum(map(len, pieces))
    if length > MAX_LENGTH:
        raise ServiceError("too_large", f"a message of {length:,} bytes cannot be framed: use base64 or fewer frames")
    pieces = [_LENGTH.pack(length), *pieces]
    return [b"".join(map(bytes, pieces))] if length <= CHUNK_BYTES else pieces


def send(link: socket.socket, pieces: list[Piece], stall_s: float) -> None:
    deadline = TransferDeadline(link, stall_s)
    for piece in pieces:
        rest = memoryview(bytes(piece))
        while rest:
            sent = deadline.transfer(link.send, rest)
            rest = rest[sent:]
