"""Reads the buffers at one instant as a recording, so that clocks, pairing and decoding are exactly those of a bag."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ....formats import accumulation
from ....formats.messages import decode_cloud, decode_image
from ....formats.pairing import NEIGHBOUR_GAP_NS, Times, period
from ....formats.recording import Recording
from ....formats.streams import Contents, Stream
from ....model.data import Frame, Scan
from ....model.errors import within
from ....model.rig import Rig, Sensor
from .buffer import RawMessage


class BufferSnapshot:
    """Pairs buffered `messages`, given by topic. Its `rig` has a wider sync_tolerance if the clocks were rough."""

    def __init__(self, rig: Rig, messages: Mapping[str, Sequence[RawMessage]]) -> None:
        def streams(sensors: Mapping[str, Sensor], decode: Callable[[Any], Any]) -> dict[str, Stream[Any]]:
            return {name: _stream(sensor.topic, messages[sensor.topic], decode) for name, sensor in sensors.items()}

        contents = Contents("topics", rig, streams(rig.cameras, decode_image), streams(rig.lidars, decode_cloud))
        self._recording = Recording(contents)
        self._root_messages = messages[rig.lidars[rig.root].topic]
        self.rig = self._recording.rig
        self.notes = self._recording.notes

    def final_frames(self, after_ns: int) -> list[tuple[int, Frame]]:
        """Return the frames that no later message can improve, each after the time at which its scan was received.

        Only those received after `after_ns` count, and of them only those with the most sensors.
        """
        count = self._recording.frame_count()
        if not count:
            return []
        first, last = self._final_stamp_range()
        stamps = self._recording.lidars[self.rig.root].stamps
        assert stamps is not None
        final = []
        for frame in self._recording.frames(count):
            index = int(frame.name)
            received_ns = self._root_messages[index].received_ns
            if first <= stamps[index] < last and received_ns > after_ns:
                final.append((received_ns, frame))
        most_sensors = max((_sensor_count(frame) for _, frame in final), default=0)
        return [(received_ns, frame) for received_ns, frame in final if _sensor_count(frame) == most_sensors]

    def _final_stamp_range(self) -> tuple[float, float]:
        """Return the stamps between which each fast sensor has later data, and a sparse LiDAR enough on both sides."""
        first, last = -np.inf, np.inf
        for are_lidars, sensors in ((False, self._recording.cameras), (True, self._recording.lidars)):
            for sensor in sensors.values():
                if sensor.stamps is None or period(sensor.stamps) > NEIGHBOUR_GAP_NS:
                    continue
                margin = 0
                if are_lidars and _is_accumulated(sensor.stream):
                    margin = accumulation.HALF_WINDOW_NS
                    first = max(first, int(sensor.stamps.min()) + margin)
                last = min(last, int(sensor.stamps.max()) - margin)
        return first, last


def _sensor_count(frame: Frame) -> int:
    return len(frame.images) + len(frame.scans)


def _is_accumulated(stream: Stream[Scan]) -> bool:
    """Return whether this LiDAR's scans are sparse, and are merged with their neighbours."""
    scan = stream.load(0)
    return accumulation.is_sparse(scan) and accumulation.is_non_repetitive(scan, stream.load(1))


def _stream(topic: str, messages: Sequence[RawMessage], decode: Callable[[Any], Any]) -> Stream[Any]:
    """Return the messages as a stream whose items are named by their indices, and are decoded at most once."""

    @cache
    def load(index: int) -> Any:
        with within(topic):
            return decode(messages[index].deserialize())

    stamps, received = np.array([(message.stamp_ns, message.received_ns) for message in messages], np.int64).T
    return Stream(topic, [str(index) for index in range(len(messages))], Times(stamps, received), load)
