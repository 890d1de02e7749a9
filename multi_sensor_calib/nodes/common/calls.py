"""Calls to other nodes' services and actions, which always end: in a reply, or in a ServiceError."""

import math
import time
from collections.abc import Callable
from typing import Any

from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from calib_msgs.msg import Error

from ...model.errors import ServiceError
from .serving import DEEP_QUEUE
from .waiting import until

DISCOVERY_S = 5.0  # how long a call waits for its server's node to appear
STARTING_S = 60.0  # how long it waits for a node that is there to get ready: the JCU's first start compiles
SILENCE_S = 15.0  # an action server that says nothing for this long has stalled, or died and been replaced
FLICKER_S = 1.0  # a live server seems absent for a moment while DDS adds or removes another node's endpoints
ACCEPT_S = 60.0  # for a goal of many images to cross a slow link


def node_names(node: Node) -> list[str]:
    """Return the full names of the running nodes. One that was killed stays listed until its DDS lease ends."""
    return [f"{namespace.rstrip('/')}/{name}" for name, namespace in node.get_node_names_and_namespaces()]


def _never() -> bool:
    return False


class _ServerWatch:
    """Waits for another node's service or action, and notices when that node dies.

    A name such as "jcu/solve" starts with that of the node that serves it. `suffix` leads from an action's name to one
    of its services.
    """

    def __init__(self, node: Node, name: str, is_ready: Callable[[], bool], suffix: str = "") -> None:
        self._node = node
        self._name = name
        self._is_ready = is_ready
        self._service = node.resolve_topic_name(name) + suffix
        self._server_node = node.resolve_topic_name(name.rpartition("/")[0] or name)

    @property
    def ready(self) -> bool:
        """Return whether the server can be called."""
        # A killed node still seems ready for a while, so every listed node of that name must offer the service.
        return self._is_ready() and self._node.count_services(self._service) >= self._server_node_count()

    def _server_node_count(self) -> int:
        return node_names(self._node).count(self._server_node)

    async def _wait_until_ready(self, timeout: float, cancelled: Callable[[], bool]) -> None:
        started, is_ready = time.monotonic(), self.ready

        def is_decided() -> bool:
            nonlocal is_ready
            is_ready = self.ready
            is_missing = time.monotonic() - started > DISCOVERY_S and not self._server_node_count()
            return is_ready or is_missing or cancelled()

        if is_ready:
            return
        await until(self._node, is_decided, min(timeout, STARTING_S))
        if cancelled():
            raise ServiceError(Error.CANCELLED, "cancelled")
        if not is_ready:
            raise ServiceError(Error.UNAVAILABLE, f"{self._name} is not available: is its node running?")

    async def _wait_for_result(self, future: Any, started: float, timeout: float, cancelled: Callable[[], bool]) -> Any:
        """Return the future's result, or raise a ServiceError that says why none came by `started` + `timeout`."""
        time_left = started + timeout - time.monotonic()
        fewest_nodes, last_ready = self._server_node_count(), time.monotonic()

        def is_gone() -> bool:
            # A node that is killed and started again at once is never missing: for a while it is listed twice.
            nonlocal fewest_nodes, last_ready
            nodes = self._server_node_count()
            fewest_nodes = min(fewest_nodes, nodes)
            if self._is_ready():
                last_ready = time.monotonic()
            return time.monotonic() - last_ready > FLICKER_S or nodes > max(fewest_nodes, 1)

        await until(self._node, lambda: future.done() or cancelled() or is_gone(), time_left, wake=future)
        if future.done():
            return future.result()
        if cancelled():
            raise ServiceError(Error.CANCELLED, "cancelled")
        if is_gone():
            raise ServiceError(Error.UNAVAILABLE, f"{self._name} went away during the request")
        raise ServiceError(Error.TIMEOUT, f"{self._name} did not answer within {timeout:.3g} s")


def _checked_reply(reply: Any) -> Any:
    """Return the reply, or raise the error that it carries."""
    if reply.error.code:
        raise ServiceError(reply.error.code, reply.error.message)
    return reply


class RemoteService(_ServerWatch):
    """A client of another node's service."""

    def __init__(self, node: Node, service: Any, name: str) -> None:
        self._client = node.create_client(
            service, name, qos_profile=DEEP_QUEUE, callback_group=ReentrantCallbackGroup()
        )
        super().__init__(node, name, self._client.service_is_ready)

    async def call(self, request: Any, timeout: float, cancelled: Callable[[], bool] = _never) -> Any:
        """Return the response. Raise a ServiceError if it carries an error, or does not come within `timeout`."""
        started = time.monotonic()
        await self._wait_until_ready(timeout, cancelled)
        future = self._client.call_async(request)
        try:
            return _checked_reply(await self._wait_for_result(future, started, timeout, cancelled))
        finally:
            self._client.remove_pending_request(future)


class RemoteAction(_ServerWatch):
    """A client of another node's action."""

    def __init__(self, node: Node, action: Any, name: str) -> None:
        self._client = ActionClient(
            node,
            action,
            name,
            callback_group=ReentrantCallbackGroup(),
            goal_service_qos_profile=DEEP_QUEUE,
            result_service_qos_profile=DEEP_QUEUE,
            cancel_service_qos_profile=DEEP_QUEUE,
        )
        super().__init__(node, name, self._client.server_is_ready, "/_action/send_goal")

    async def call(
        self,
        goal: Any,
        timeout: float = math.inf,
        feedback: Callable[[Any], None] | None = None,
        cancelled: Callable[[], bool] = _never,
    ) -> Any:
        """Return the result, or raise as for a service. A goal that is given up on is cancelled."""
        started = time.monotonic()
        await self._wait_until_ready(timeout, cancelled)
        last_sign_of_life = time.monotonic()

        def on_feedback(message: Any) -> None:
            nonlocal last_sign_of_life
            last_sign_of_life = time.monotonic()
            if feedback:
                feedback(message.feedback)

        def check_silence_and_cancel() -> bool:
            if time.monotonic() - last_sign_of_life > SILENCE_S:
                raise ServiceError(Error.UNAVAILABLE, f"{self._name} has been silent for {SILENCE_S:g} s")
            return cancelled()

        acceptance = self._client.send_goal_async(goal, on_feedback)
        accept_timeout = min(timeout, time.monotonic() - started + ACCEPT_S)
        try:
            handle = await self._wait_for_result(acceptance, started, accept_timeout, cancelled)
            last_sign_of_life = time.monotonic()
            reply = await self._wait_for_result(handle.get_result_async(), started, timeout, check_silence_and_cancel)
        except ServiceError:
            acceptance.add_done_callback(lambda future: future.result().cancel_goal_async())
            raise
        if reply.status == GoalStatus.STATUS_UNKNOWN:
            raise ServiceError(Error.UNAVAILABLE, f"{self._name} was restarted during the request")
        return _checked_reply(reply.result)
