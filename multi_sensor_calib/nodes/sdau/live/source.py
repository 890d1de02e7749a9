"""Takes frames from live topics while the request waits, so that none is more than a second older than it."""

import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rclpy.node import Node

from calib_msgs.msg import Error

from ....formats.streams import stamp_name
from ....model.data import Frame
from ....model.errors import ServiceError
from ....model.rig import Rig
from ....model.stamps import SECOND_NS
from ...common.waiting import in_thread, sleep
from ..request import AcquiredFrames, FrameRequest, check_reply_size, load_with_velocities, requested_rig
from .buffer import RawMessage
from .discovery import SensorDiscovery
from .selector import FrameSelector
from .snapshot import BufferSnapshot

DEFAULT_COUNT = 5
POLL_S = 0.2
DISCOVERY_S = 2.0  # for a sensor that has only just started to show in the graph
MAX_AGE_NS = SECOND_NS
SAME_SCENE_S = 2.0  # after this long without a new scene, a request for several frames gets repeats
MAX_COLLECTIONS = 16


class _Readiness(NamedTuple):
    rig: Rig  # the sensors that can be used now
    faults: list[str]  # what is wrong with others
    awaited: list[str]  # why the rest are still waited for


class LiveSource:
    """Serves requests from the topics' buffers. A topic that brings nothing for `silence_s` is reported."""

    def __init__(self, node: Node, discovery: SensorDiscovery, silence_s: float) -> None:
        self._node = node
        self._discovery = discovery
        self._silence_s = silence_s
        self._selectors: dict[str, FrameSelector] = {}  # by collection id, least recently used first

    async def acquire(self, request: FrameRequest) -> AcquiredFrames:
        await self._wait_for_sensors(request)
        selector = self._selectors.pop(request.collection, None) or FrameSelector(request.settings)
        try:
            return await self._collect(request, _FrameCollector(request, selector))
        finally:
            if request.collection:
                self._selectors[request.collection] = selector
                if len(self._selectors) > MAX_COLLECTIONS:
                    del self._selectors[next(iter(self._selectors))]

    async def _wait_for_sensors(self, request: FrameRequest) -> None:
        """Return once the requested sensors are in the graph, or raise if they are not after DISCOVERY_S."""
        deadline = time.monotonic() + DISCOVERY_S
        while True:
            try:
                self._requested_rig(request)
                return
            except ServiceError:
                if time.monotonic() > deadline:
                    raise
            await sleep(self._node, POLL_S)

    def _requested_rig(self, request: FrameRequest) -> Rig:
        self._discovery.refresh()
        return requested_rig(self._discovery.rig, request, self._discovery.omissions)

    async def _collect(self, request: FrameRequest, collector: "_FrameCollector") -> AcquiredFrames:
        """Poll the buffers until there are enough frames, the time is up, or no pair of sensors can deliver."""
        started = time.monotonic()
        while True:
            polled_at = time.monotonic()
            waited_s = polled_at - started
            requested = self._requested_rig(request)
            self._discovery.keep_subscribed(requested)
            rig, faults, awaited = self._readiness(requested, waited_s)
            has_pair = requested.root in rig.lidars and bool(rig.children)
            timed_out = waited_s >= request.timeout
            if has_pair and (timed_out or not awaited):
                messages = {topic: list(buffer.messages) for topic, buffer in self._discovery.buffers.items()}
                await in_thread(self._node, partial(collector.poll, rig, messages))
            is_hopeless = not has_pair and not awaited
            if collector.is_complete or timed_out or is_hopeless:
                break
            await sleep(self._node, polled_at + POLL_S - time.monotonic())
        # The caller of a collection will ask again, so it gets an empty reply unless the sensors are at fault.
        may_be_empty = request.collection and (has_pair or not faults)
        if not collector.frames and not may_be_empty:
            causes = faults or awaited or [collector.lacking or "no image and scan were taken at the same moment"]
            raise ServiceError(Error.MISSING_DATA, "; ".join([*causes, *collector.notes]))
        lacking = "; ".join(faults) or collector.lacking
        warnings = [*faults, *self._discovery.notes, *collector.notes]
        return AcquiredFrames(collector.rig or rig, collector.frames, warnings, lacking, collector.is_collecting_board)

    def _readiness(self, requested: Rig, waited_s: float) -> _Readiness:
        faults: list[str] = []
        awaited: list[str] = []

        def is_ready(topic: str, problem: str = "") -> bool:
            buffer = self._discovery.buffers[topic]
            if buffer.silent_s > self._silence_s:
                faults.append(buffer.why_silent())
            elif len(buffer.messages) < 2:
                awaited.append(f"too few messages have come on {topic}")
            elif problem and waited_s > self._silence_s:
                faults.append(problem)
            elif problem:
                awaited.append(problem)
            else:
                return True
            return False

        problems = self._discovery.intrinsics_problems
        cameras = {
            name: camera for name, camera in requested.cameras.items() if is_ready(camera.topic, problems.get(name, ""))
        }
        lidars = {name: lidar for name, lidar in requested.lidars.items() if is_ready(lidar.topic)}
        return _Readiness(replace(requested, cameras=cameras, lidars=lidars), faults, awaited)


class _FrameCollector:
    """Holds the frames of one request: new scenes, and repeats of a scene in case too few new ones come."""

    def __init__(self, request: FrameRequest, selector: FrameSelector) -> None:
        self.rig: Rig | None = None
        self.notes: list[str] = []
        self.is_collecting_board = False
        self._count = request.count or DEFAULT_COUNT
        self._selector = selector
        self._only_new = bool(request.collection)
        self._new: list[Frame] = []
        self._repeats: list[Frame] = []
        self._last_new_at = time.monotonic()
        selector.considered_until_ns = max(selector.considered_until_ns, time.time_ns() - MAX_AGE_NS)

    @property
    def frames(self) -> list[Frame]:
        """Return the frames to send, in the order of their stamps."""
        new_first = [*self._new, *self._repeats]
        return sorted(new_first[: self._count], key=lambda frame: float(frame.name))

    @property
    def is_complete(self) -> bool:
        if len(self._new) == self._count:
            return True
        return time.monotonic() - self._last_new_at > SAME_SCENE_S and len(self.frames) == self._count

    @property
    def lacking(self) -> str:
        return "" if len(self._new) == self._count else self._selector.lacking

    def poll(self, rig: Rig, messages: dict[str, list[RawMessage]]) -> None:
        """Take at most one frame from the messages, by topic, that have arrived since the last poll."""
        snapshot = BufferSnapshot(rig, messages)
        candidates = snapshot.final_frames(self._selector.considered_until_ns)
        if not candidates:
            return
        self._selector.considered_until_ns, newest = candidates[-1]
        wants_only_the_newest = self._count == 1 and not self._only_new
        selected = newest if wants_only_the_newest else self._selector.select(rig, [frame for _, frame in candidates])
        self.is_collecting_board = self._selector.is_collecting_board(rig)
        accepts_repeats = not self._only_new and not self.is_collecting_board
        if selected:
            self._new.append(self._take(snapshot, selected))
            self._last_new_at = time.monotonic()
        elif accepts_repeats and len(self.frames) < self._count:
            self._repeats.append(self._take(snapshot, newest))

    def _take(self, snapshot: BufferSnapshot, frame: Frame) -> Frame:
        """Load the frame, name it by its stamp, and add its sensors to `rig`."""
        frame = load_with_velocities(frame)
        check_reply_size(frame, self._count)
        # Sensors that have stopped since an earlier frame stay in the rig, and so does the widest sync_tolerance.
        earlier = self.rig or snapshot.rig
        settings = max(earlier.settings, snapshot.rig.settings, key=lambda settings: settings.sync_tolerance or 0)
        self.rig = replace(earlier.updated(snapshot.rig), settings=settings)
        self.notes = snapshot.notes or self.notes
        return replace(frame, name=stamp_name(frame.scans[snapshot.rig.root].stamp_ns or 0))
