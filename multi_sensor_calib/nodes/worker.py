"""The JCU's worker process, which solves one job at a time, and the channel to it. It does not load ROS."""

import gc
import os
import pickle
import socket
import struct
import sys
import threading
import traceback
from typing import Any

import numpy as np

from ..model.errors import InputError
from .memory import give_memory_back

READY, PROGRESS, DONE, REFUSED, FAILED = "ready", "progress", "done", "refused", "failed"
_SIZE = struct.Struct("=Q")


class Channel:
    """Pickles between a parent and its child. Arrays go straight from their memory to their memory."""

    def __init__(self, link: socket.socket) -> None:
        self._link, self._sending = link, threading.Lock()

    def send(self, *message: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        parts = [memoryview(pickle.dumps(message, 5, buffer_callback=buffers.append))]
        parts += [buffer.raw() for buffer in buffers]
        with self._sending:
            self._link.sendall(_SIZE.pack(len(parts)))
            for part in parts:
                self._link.sendall(_SIZE.pack(len(part)))
                self._link.sendall(part)

    def receive(self) -> Any:
        pickled, *buffers = [self._read(self._read_size()) for _ in range(self._read_size())]
        return pickle.loads(pickled, buffers=buffers)

    def _read_size(self) -> int:
        return _SIZE.unpack(self._read(_SIZE.size))[0]

    def _read(self, size: int) -> memoryview:
        left = whole = np.empty(size, np.uint8).data
        while len(left):
            if not (count := self._link.recv_into(left, 0, socket.MSG_WAITALL)):
                raise ConnectionResetError("the other process has ended")
            left = left[count:]
        return whole


def _solve(channel: Channel) -> None:
    task, arguments = channel.receive()
    try:
        if task == "check":
            from ..solve.drift import check

            channel.send(DONE, check(*arguments))
        else:
            from ..solve.calibrate import calibrate

            rig, frames = arguments
            channel.send(DONE, calibrate(rig, frames, lambda stage, share: channel.send(PROGRESS, (stage, share))))
    except InputError as error:
        channel.send(REFUSED, str(error))
    except Exception as error:
        traceback.print_exc()
        channel.send(FAILED, repr(error))


def _end_with_parent() -> None:
    """The parent never writes to standard input, which closes however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    from ..solve.calibrate import warm_up

    channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    warm_up()
    gc.freeze()  # so that collecting after each job need not look at the libraries
    try:
        channel.send(READY, None)
        while True:
            _solve(channel)
            give_memory_back()
    except ConnectionError:
        return


if __name__ == "__main__":
    main()
