"""Messages on a stream: a four-byte big-endian length, then that many bytes."""

import socket
import struct
import time
from collections.abc import Callable, Iterator

from ..model.errors import ServiceError

DEFAULT_PORT = 5156
MAX_LENGTH = 2**32 - 1
CHUNK_BYTES = 1 << 18  # stays in the processor's cache between the socket and the message
SLOWEST_BYTES_PER_S = 50_000
_LENGTH = struct.Struct(">I")


class Pace:
    """Times out a message that stops for `stall_s`, or that falls that far behind the slowest rate."""

    def __init__(self, link: socket.socket, stall_s: float) -> None:
        self._link, self._stall_s, self._deadline = link, stall_s, time.monotonic() + stall_s

    def move(self, transfer: Callable[[memoryview], int], buffer: memoryview) -> int:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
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
    rest = b"".join(bytes(chunk) for chunk in receive_chunks(link, _LENGTH.size - len(start), stall_s))
    return int(_LENGTH.unpack(start + rest)[0])


def receive_chunks(link: socket.socket, length: int, stall_s: float) -> Iterator[memoryview]:
    """A message as it arrives, so that a mere claim of length costs nothing. Each chunk overwrites the last."""
    pace, buffer = Pace(link, stall_s), memoryview(bytearray(min(length, CHUNK_BYTES)))
    while length:
        count = pace.move(link.recv_into, buffer[:length])
        length -= count
        yield buffer[:count]


def framed(pieces: list[bytes]) -> list[bytes]:
    """The pieces of a message, after its length."""
    length = sum(map(len, pieces))
    if length > MAX_LENGTH:
        raise ServiceError("too_large", f"a message of {length:,} bytes cannot be framed: use base64 or fewer frames")
    pieces = [_LENGTH.pack(length), *pieces]
    return [b"".join(pieces)] if length <= CHUNK_BYTES else pieces


def send(link: socket.socket, pieces: list[bytes], stall_s: float) -> None:
    pace = Pace(link, stall_s)
    for piece in pieces:
        rest = memoryview(piece)
        while rest:
            rest = rest[pace.move(link.send, rest) :]
