"""Services and actions whose replies carry an error in place of an exception."""

import inspect
import traceback
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile

from calib_msgs.msg import Error

from ...model.errors import InputError, ServiceError, require

DEEP_QUEUE = QoSProfile(depth=256)  # the default keeps 10 requests, and silently drops those of a larger burst
HEARTBEAT_S = 1.0  # action servers give feedback at least this often
KEEP_GOALS_S = 60
MAX_TIMEOUT_S = 86_400.0
MAX_MESSAGE_LENGTH = 2000


def request_timeout(timeout: float, default: float) -> float:
    """Check a request's `timeout` field, and return it, or the default if it is zero."""
    require(0 <= timeout <= MAX_TIMEOUT_S, f"timeout must be 0 to {MAX_TIMEOUT_S:g} seconds")
    return timeout or default


async def _answer(node: Node, handler: Callable[[Any, Any], Any], request: Any, reply: Any) -> Any:
    """Return the reply that the handler fills or, if it raises, an empty one with the error."""
    try:
        pending = handler(request, reply)
        if inspect.isawaitable(pending):
            await pending
        return reply
    except Exception as error:
        if isinstance(error, ServiceError):
            code, message = error.code, error.message
        elif isinstance(error, InputError):
            code, message = Error.BAD_REQUEST, str(error)
        else:
            node.get_logger().error(traceback.format_exc())
            code, message = Error.INTERNAL, f"{node.get_name()} failed: {error!r}"
        traceback.clear_frames(error.__traceback__)  # they hold the request's images until the next full collection
    valid_utf8 = message[:MAX_MESSAGE_LENGTH].encode(errors="replace").decode()
    return type(reply)(error=Error(code=code, message=valid_utf8))


def _clear(message: Any) -> None:
    """Set every field of the message to its default."""
    empty = type(message)()
    for name in message.get_fields_and_field_types():
        setattr(message, name, getattr(empty, name))


def serve(node: Node, service: Any, name: str, handler: Callable[[Any, Any], Any]) -> None:
    """Offer a service. `handler(request, response)`, plain or async, fills the response or raises."""

    async def callback(request: Any, response: Any) -> Any:
        return await _answer(node, handler, request, response)

    node.create_service(service, name, callback, qos_profile=DEEP_QUEUE, callback_group=ReentrantCallbackGroup())


def serve_action(node: Node, action: Any, name: str, handler: Callable[[Any, Any], Any]) -> None:
    """Offer an action. `handler(goal_handle, result)` is as for a service, and raises "cancelled" if asked to stop."""

    async def execute(handle: Any) -> Any:
        result = await _answer(node, handler, handle, action.Result())
        _clear(handle.request)  # rclpy keeps a finished goal, and this one may hold many images
        if result.error.code == Error.CANCELLED and handle.is_cancel_requested:
            handle.canceled()
        elif result.error.code:
            handle.abort()
        else:
            handle.succeed()
        return result

    ActionServer(
        node,
        action,
        name,
        execute,
        callback_group=ReentrantCallbackGroup(),
        cancel_callback=lambda _: CancelResponse.ACCEPT,
        goal_service_qos_profile=DEEP_QUEUE,
        result_service_qos_profile=DEEP_QUEUE,
        cancel_service_qos_profile=DEEP_QUEUE,
        result_timeout=KEEP_GOALS_S,
    )
