"""The main loop, the parameters and the QoS profiles that every node shares."""

import signal
import sys
from collections.abc import Callable
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from ...model.errors import BAD_INPUT, InputError, require
from . import dds
from .rclpy_internals import RCLError

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ALL_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # of every publisher, as on /tf_static


def parameter(node: Node, name: str, default: Any, description: str) -> Any:
    """Declare a read-only parameter, and return its value. An integer is also taken for a string or a float."""
    descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
    value = node.declare_parameter(name, default, descriptor).value
    expected_type = type(default)
    if type(value) is int and expected_type in (str, float):
        return expected_type(value)
    require(type(value) is expected_type, f"parameter {name} must be of type {expected_type.__name__}, not {value!r}")
    return value


def spin(executor: SingleThreadedExecutor, node: Node) -> None:
    """Run the node's callbacks until ROS shuts down."""
    while node.context.ok():
        try:
            executor.spin_once()
        except ExternalShutdownException:
            return
        except RCLError as error:  # a reply to a caller that has gone
            if node.context.ok():
                node.get_logger().warning(str(error))


def run(make_node: Callable[[], Node]) -> None:
    """Spin one node until SIGINT or SIGTERM. Bad parameters end it with a message and status 2."""
    node = None

    def interrupt(*_: Any) -> None:
        """Interrupt the node's start. Later, rclpy ends the loop: an exception inside its C code would be a crash."""
        if node is None:
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)  # before rclpy's handler, which goes on to call this one
    try:
        with dds.profile():
            rclpy.init()
            node = make_node()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        spin(executor, node)
    except KeyboardInterrupt:
        pass
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(BAD_INPUT) from None
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal's Ctrl-C and the launcher's both arrive
        if node is not None:
            node.destroy_node()
        rclpy.try_shutdown()
