"""The JCU's worker process, which solves one job at a time. It does not load ROS."""

import gc
import os
import socket
import sys
import threading
import traceback

from ...model.errors import InputError
from ..common.memory import give_memory_back
from .channel import DONE, FAILED, PROGRESS, READY, REFUSED, Channel


def _run_next_job(channel: Channel) -> None:
    """Receive one job, run it, and send its outcome."""
    task, arguments = channel.receive()
    try:
        if task == "check":
            from ...solve.drift import check

            channel.send(DONE, check(*arguments))
        elif task == "intrinsics":
            from ...solve.calibrate_intrinsics import calibrate_intrinsics

            channel.send(DONE, calibrate_intrinsics(*arguments))
        else:
            from ...solve.calibrate import calibrate

            rig, frames = arguments
            channel.send(DONE, calibrate(rig, frames, lambda stage, share: channel.send(PROGRESS, (stage, share))))
    except InputError as error:
        channel.send(REFUSED, str(error))
    except Exception as error:
        traceback.print_exc()
        channel.send(FAILED, repr(error))


def _end_with_parent() -> None:
    """Exit once standard input closes, as it does however the parent ends. The parent never writes to it."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    from ...solve.warm_up import warm_up

    channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    warm_up()
    gc.freeze()  # so that collecting after each job need not look at the libraries
    try:
        channel.send(READY, None)
        while True:
            _run_next_job(channel)
            give_memory_back()
    except ConnectionError:
        return


if __name__ == "__main__":
    main()
