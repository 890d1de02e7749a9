"""File writes that survive a crash, a full disk and a second writer."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..model.errors import ServiceError

LOCK_WAIT_S = 5.0  # a write takes milliseconds, so a longer wait means that the other writer has stalled
LOCK_POLL_S = 0.002


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold the store's write lock, which is released however the process ends. Readers need no lock."""
    try:
        _make_folder(folder)
        with (folder / ".lock").open("a") as lock:
            _acquire(lock.fileno(), folder)
            yield
    except OSError as error:
        raise ServiceError("storage", f"cannot write to the store {folder}: {error.strerror}") from None


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, and return once it is on the disk. The caller must hold `writing`."""
    _make_folder(path.parent)
    draft = path.with_name(".draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(path.parent)


def _acquire(descriptor: int, folder: Path) -> None:
    deadline = time.monotonic() + LOCK_WAIT_S
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        if time.monotonic() > deadline:
            raise ServiceError("busy", f"another process has held the store {folder} for {LOCK_WAIT_S:g} s")
        time.sleep(LOCK_POLL_S)


def _make_folder(folder: Path) -> None:
    """Create a folder and its parents, and sync each, so that they survive a power cut."""
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
