"""The only two uses of rclpy's implementation. Each is here because Jazzy's rclpy has no public equivalent."""

from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile

# `rclpy.exceptions` lacks this class, and its public base, RuntimeError, would also catch our own faults.
RCLError = rclpy_implementation.RCLError


class _NeverExecuted(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class PolledSubscription:
    """A subscription that never wakes the executor, for a fast topic of which a sample now and then is enough.

    rclpy has nothing like rclcpp's `Subscription::take`, so this calls the handle as `rclpy.wait_for_message` does.
    Passing the same messages through the executor takes five times the CPU time.
    """

    def __init__(self, node: Node, message_type: Any, topic: str, qos: QoSProfile) -> None:
        self._subscription = node.create_subscription(
            message_type, topic, lambda _: None, qos, callback_group=_NeverExecuted()
        )

    def take(self) -> list[Any]:
        """Return the queued messages, oldest first, and at most the queue's depth of them."""
        subscription = self._subscription
        messages: list[Any] = []
        while len(messages) < subscription.qos_profile.depth:
            message_and_info = subscription.handle.take_message(subscription.msg_type, subscription.raw)
            if message_and_info is None:
                break
            messages.append(message_and_info[0])
        return messages
