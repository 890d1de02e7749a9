"""Indexes a bag: where each sensor message lies, and when it was stamped and received. Nothing is decoded.

rosbags decodes the messages, but the files are indexed here, because its readers refuse a bag whose recorder was
killed, and cannot fetch one message without reading those around it.
"""

import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...model.errors import InputError, require, within
from ..messages import serialized_stamp
from ..pairing import Times
from ..topics import CLOUD_TYPES, IMAGE_TYPES, INFO_TYPE
from . import mcap, ros1, sqlite
from .serialized import TF_TYPE, deserialize
from .storage import (
    DECOMPRESSION_ERRORS,
    DECOMPRESSORS,
    READ_BYTES,
    ZSTD_MAGIC,
    DamagedError,
    MessageEntry,
    Topic,
    decompress,
)

STATIC_TF_TOPIC = "/tf_static"
MAX_TIME_NS = 2**62  # so that differences of times cannot overflow
MIN_FREE_DISK_BYTES = 256 << 20
_READERS = {"ROS 1 bag": ros1, "MCAP bag": mcap, "sqlite3 bag": sqlite}
_SENSOR_TYPES = (*IMAGE_TYPES, *CLOUD_TYPES, INFO_TYPE)


class _IndexedMessage(NamedTuple):
    received_ns: int
    stamp_ns: int
    topic: Topic
    load: Callable[[], bytes]


class BagIndex:
    """The sensor messages and static transforms of a bag's files, by topic and in order of arrival."""

    def __init__(self, files: list[Path]) -> None:
        self.kind = "bag"
        self.counts: Counter[Topic] = Counter()  # of every topic, also those that are not indexed
        self.damage: list[str] = []  # a note for each file that could not be read to its end
        self._messages: dict[str, list[_IndexedMessage]] = {}
        for path in files:
            with within(path):
                try:
                    self._add_file(path)
                except DamagedError as error:
                    self.damage.append(f"{path.name} is truncated or damaged ({error}); what comes before is used")
        for messages in self._messages.values():
            messages.sort(key=lambda message: message.received_ns)
        self.types = {name: messages[0].topic.type for name, messages in self._messages.items()}

    def topics(self, *types: str) -> list[str]:
        return [name for name, message_type in self.types.items() if message_type in types]

    def count(self, topic: str) -> int:
        return len(self._messages[topic])

    def times(self, topic: str) -> Times:
        messages = self._messages[topic]
        stamps = np.array([message.stamp_ns for message in messages], np.int64)
        received = np.array([message.received_ns for message in messages], np.int64)
        return Times(stamps, received)

    def message(self, topic: str, number: int) -> Any:
        """Read and deserialize one message."""
        message = self._messages[topic][number]
        return deserialize(message.topic, message.load())

    def _add_file(self, path: Path) -> None:
        if _first_bytes(path).startswith(ZSTD_MAGIC):
            path = self._decompress_file(path)
        first_bytes = _first_bytes(path)
        if not first_bytes:
            raise DamagedError("it is empty")
        for kind, reader in _READERS.items():
            if first_bytes.startswith(reader.MAGIC):
                self.kind = kind
                for entry in reader.entries(path):
                    self._add_message(entry)
                return
        raise InputError("not a ROS 1 bag (format 2.0), an MCAP or sqlite3 bag, or a folder")

    def _add_message(self, entry: MessageEntry) -> None:
        topic, received_ns, head, load = entry
        self.counts[topic] += 1
        if not _is_indexed(topic) or not 0 <= received_ns < MAX_TIME_NS:
            return
        if topic.is_cdr and head.startswith(ZSTD_MAGIC):  # rosbag2 can compress each message
            load = partial(_load_compressed, load)
            head = load()
        messages = self._messages.setdefault(topic.name, [])
        if not messages or messages[0].topic.type == topic.type:
            messages.append(_IndexedMessage(received_ns, serialized_stamp(head, topic.is_cdr), topic, load))

    def _decompress_file(self, path: Path) -> Path:
        """Return a temporary, expanded copy of a file that rosbag2 compressed whole, which cannot be read in part."""
        folder = Path(tempfile.mkdtemp(prefix="multi_sensor_calib_"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        copy = folder / "bag"
        with DECOMPRESSORS["zstd"](path) as source, copy.open("wb") as target:
            while piece := _read_until_damaged(source):
                has_room = shutil.disk_usage(folder).free > MIN_FREE_DISK_BYTES
                require(has_room, f"{folder.parent} has no room to expand it: set TMPDIR to a larger disk")
                target.write(piece)
        return copy


def _is_indexed(topic: Topic) -> bool:
    is_static_tf = topic.type == TF_TYPE and topic.name.endswith(STATIC_TF_TOPIC)
    return topic.serialization in ("ros1", "cdr") and (topic.type in _SENSOR_TYPES or is_static_tf)


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _read_until_damaged(stream: Any) -> bytes:
    """Return the next decompressed bytes, or none at damage. The bag's reader then reports that the bag ends early."""
    try:
        return stream.read1(READ_BYTES)
    except DECOMPRESSION_ERRORS:
        return b""


def _load_compressed(load: Callable[[], bytes]) -> bytes:
    return decompress(load(), "zstd")
