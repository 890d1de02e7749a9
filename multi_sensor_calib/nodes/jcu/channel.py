"""The messages between the JCU and its worker process, and the socket that carries them."""

import pickle
import socket
import struct
import threading
from typing import Any

import numpy as np

# The worker sends (kind, value). It is REFUSED for bad input, and FAILED for any other exception.
READY, PROGRESS, DONE, REFUSED, FAILED = "ready", "progress", "done", "refused", "failed"
_SIZE = struct.Struct("=Q")


class Channel:
    """Sends pickles between a parent and its child. Arrays go out of band, so that pickling does not copy them."""

    def __init__(self, link: socket.socket) -> None:
        self._link = link
        self._send_lock = threading.Lock()

    def send(self, *message: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        parts = [memoryview(pickle.dumps(message, 5, buffer_callback=buffers.append))]
        parts += [buffer.raw() for buffer in buffers]
        with self._send_lock:
            self._link.sendall(_SIZE.pack(len(parts)))
            for part in parts:
                self._link.sendall(_SIZE.pack(len(part)))
                self._link.sendall(part)

    def receive(self) -> Any:
        part_count = self._read_size()
        pickled, *buffers = [self._read(self._read_size()) for _ in range(part_count)]
        return pickle.loads(pickled, buffers=buffers)

    def _read_size(self) -> int:
        return _SIZE.unpack(self._read(_SIZE.size))[0]

    def _read(self, size: int) -> memoryview:
        buffer = np.empty(size, np.uint8).data  # unlike a bytearray, it is not zeroed first
        filled = 0
        while filled < size:
            count = self._link.recv_into(buffer[filled:], 0, socket.MSG_WAITALL)
            if not count:
                raise ConnectionResetError("the other process has ended")
            filled += count
        return buffer
