"""Waiting inside a single-threaded executor's coroutines. All times are on the steady clock, never simulated time."""

import concurrent.futures
import math
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.task import Future
from rclpy.timer import Timer

T = TypeVar("T")
POLL_S = 0.1
_STEADY = Clock(clock_type=ClockType.STEADY_TIME)


def every(node: Node, seconds: float, callback: Callable[[], Any]) -> Timer:
    """Start a periodic timer."""
    return node.create_timer(seconds, callback, ReentrantCallbackGroup(), _STEADY)


async def until(node: Node, condition: Callable[[], object], timeout: float = math.inf, wake: Any = None) -> bool:
    """Return whether the condition comes true in time. It is tested every POLL_S, and once the future `wake` ends."""
    deadline = time.monotonic() + timeout
    tick = Future()

    def resume(*_: Any) -> None:
        if not tick.done():
            tick.set_result(None)
        if node.executor is not None:
            node.executor.wake()

    timer = every(node, max(min(POLL_S, timeout), 0.001), resume)
    if wake is not None:
        wake.add_done_callback(resume)
    try:
        while not condition():
            if time.monotonic() >= deadline:
                return False
            await tick
            tick = Future()
        return True
    finally:
        node.destroy_timer(timer)


async def sleep(node: Node, seconds: float) -> None:
    await until(node, lambda: False, seconds)


def background(function: Callable[[], T]) -> "concurrent.futures.Future[T]":
    """Start the function on a thread that does not hold up the node's exit."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def work() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome


async def in_thread(node: Node, function: Callable[[], T]) -> T:
    """Run a slow function on a thread and return its result, while the node goes on answering."""
    outcome = background(function)
    await until(node, outcome.done, wake=outcome)
    return outcome.result()


def submit(node: Node, coroutine: Coroutine[Any, Any, T]) -> "concurrent.futures.Future[T]":
    """From another thread, run a coroutine in the node's executor. Its outcome cannot be cancelled."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    async def work() -> None:
        try:
            outcome.set_result(await coroutine)
        except Exception as error:
            outcome.set_exception(error)

    assert node.executor is not None, "the node is not being spun"
    node.executor.create_task(work)
    return outcome
