"""Buffers one topic's latest messages, still serialised. It is subscribed to only while somebody wants them."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from ....formats.messages import serialized_frame, serialized_stamp
from ....model.stamps import SECOND_NS
from ...common.dds import SOCKET_BUFFER

BUFFER_SPAN_NS = 3 * SECOND_NS // 2  # a scan, and the half second either side that a sparse one is accumulated from
MIN_BUFFERED = 4  # messages, however slow or large
RESTART_JUMP_NS = SECOND_NS // 4  # a stamp this far before the last says that a bag or a simulation has started again
LINGER_S = 3.0  # how long the subscription outlives the last request
QUEUE_DEPTH = 10
BEST_EFFORT_ADVICE = (
    "it is best-effort, so if it is running, its messages are too large for the socket's buffer: "
    f"run `sudo sysctl -w net.core.rmem_max={SOCKET_BUFFER}` and restart the SDAU"
)
_TYPES_BY_NAME = {
    f"sensor_msgs/msg/{type_.__name__}": type_ for type_ in (CameraInfo, CompressedImage, Image, PointCloud2)
}


@dataclass(frozen=True, eq=False)
class RawMessage:
    """A serialised message that starts with a Header, which is read from the bytes so that the rest need not be."""

    message_type: Any
    data: bytes
    received_ns: int

    @property
    def stamp_ns(self) -> int:
        return serialized_stamp(self.data, is_cdr=True)

    @property
    def frame_id(self) -> str:
        return serialized_frame(self.data, is_cdr=True)[0]

    def deserialize(self) -> Any:
        return deserialize_message(self.data, self.message_type)


class _Offer(NamedTuple):
    """The type and the QoS with which a topic is published."""

    type_name: str
    reliability: ReliabilityPolicy
    durability: DurabilityPolicy


class TopicBuffer:
    """Holds a topic's latest messages while they are wanted. `on_restart` is called when the stamps jump back.

    It also listens, unasked, to a new topic's first few messages, from which the sensor is identified.
    """

    _takes_latched_messages = False

    def __init__(self, node: Node, topic: str, budget_bytes: int, on_restart: Callable[[], None]) -> None:
        self.topic = topic
        self.messages: deque[RawMessage] = deque()
        self.frame_id = ""
        self.first_stamps: list[int] = []
        self.sample: RawMessage | None = None  # one of the first messages, until its reader clears it
        self._node = node
        self._budget_bytes = budget_bytes
        self._on_restart = on_restart
        self._subscription: Any = None
        self._offer: _Offer | None = None
        self._wanted_until = 0.0
        self._silent_since = 0.0

    @property
    def silent_s(self) -> float:
        """Return for how long the topic has been wanted and has brought nothing."""
        return time.monotonic() - self._silent_since

    @property
    def _is_identified(self) -> bool:
        return len(self.first_stamps) >= MIN_BUFFERED

    def why_silent(self) -> str:
        if not self._node.count_publishers(self.topic):
            return f"nothing publishes {self.topic}"
        if self._offer and self._subscription is None:
            return f"{self.topic} is of type {self._offer.type_name}, which is no image, CameraInfo or PointCloud2"
        silence = f"no message has come on {self.topic} for {self.silent_s:.0f} s"
        if self._offer and self._offer.reliability == ReliabilityPolicy.BEST_EFFORT:
            return f"{silence}; {BEST_EFFORT_ADVICE}"
        return silence

    def keep_subscribed(self) -> None:
        """Buffer the topic from now, for LINGER_S."""
        now = time.monotonic()
        if now > self._wanted_until:
            self._silent_since = now
        self._wanted_until = now + LINGER_S
        self.update_subscription()

    def update_subscription(self) -> None:
        """Subscribe or unsubscribe, and follow a change of publishers."""
        if self._is_identified and time.monotonic() > self._wanted_until:
            self._unsubscribe()
            return
        offer = self._best_offer()
        if offer and offer != self._offer:
            self._unsubscribe()
            self._subscribe(offer)

    def _best_offer(self) -> _Offer | None:
        """Return the strongest QoS that every publisher gives, since best-effort loses large messages."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if not publishers:
            return None
        reliable = all(publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE for publisher in publishers)
        latched = all(publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for publisher in publishers)
        return _Offer(
            min(publisher.topic_type for publisher in publishers),
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if latched and self._takes_latched_messages else DurabilityPolicy.VOLATILE,
        )

    def _subscribe(self, offer: _Offer) -> None:
        self._offer = offer
        message_type = _TYPES_BY_NAME.get(offer.type_name)
        if message_type is None:
            return

        def receive(data: bytes, info: Any) -> None:
            self._add(RawMessage(message_type, data, info["received_timestamp"] or time.time_ns()))

        qos = QoSProfile(depth=QUEUE_DEPTH, reliability=offer.reliability, durability=offer.durability)
        self._subscription = self._node.create_subscription(message_type, self.topic, receive, qos, raw=True)  # type: ignore[arg-type]

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = None
        self._offer = None
        self.messages.clear()

    def _add(self, message: RawMessage) -> None:
        if self.messages and 0 < message.stamp_ns < self.messages[-1].stamp_ns - RESTART_JUMP_NS:
            self._on_restart()
        self.messages.append(message)
        if not self._is_identified:
            self.first_stamps.append(message.stamp_ns)
            self.sample = message
        self.frame_id = message.frame_id
        self._silent_since = time.monotonic()
        while len(self.messages) > MIN_BUFFERED and self._is_overfull():
            self.messages.popleft()

    def _is_overfull(self) -> bool:
        span_ns = self.messages[-1].received_ns - self.messages[0].received_ns
        return span_ns > BUFFER_SPAN_NS or sum(len(message.data) for message in self.messages) > self._budget_bytes


class CameraInfoBuffer(TopicBuffer):
    """Keeps the latest CameraInfo for good, since some drivers send it once."""

    latest: RawMessage | None = None
    _takes_latched_messages = True

    @property
    def _is_identified(self) -> bool:
        return self.latest is not None

    def _add(self, message: RawMessage) -> None:
        self.latest = message
