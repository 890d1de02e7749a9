"""What every node shares: the main loop, parameters and QoS."""

import os
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from ..model.errors import InputError, require

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SMALL_PROFILE = Path(__file__).with_name("small_messages.xml")
LARGE_PROFILE = Path(__file__).with_name("large_messages.xml")
PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
SHARED_MEMORY = Path("/dev/shm")
SHARED_MEMORY_NEEDED = 2**30  # room for every node's segment; Docker's default of 64 MB has none


def parameter(node: Node, name: str, default: Any, description: str) -> Any:
    """Declare a parameter that is read once, at the start. A number will do for a text, and an integer for a float."""
    descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
    value, kind = node.declare_parameter(name, default, descriptor).value, type(default)
    if type(value) is int and kind in (str, float):
        return kind(value)
    require(type(value) is kind, f"parameter {name} must be of type {kind.__name__}, not {value!r}")
    return value


def choose_profile(large_messages: bool) -> None:
    """Before `rclpy.init`, and unless the user has a Fast DDS profile. Large messages get a segment that holds them."""
    if os.environ.get(PROFILE_VARIABLE, "") in ("", str(SMALL_PROFILE), str(LARGE_PROFILE)):
        has_room = SHARED_MEMORY.is_dir() and shutil.disk_usage(SHARED_MEMORY).free >= SHARED_MEMORY_NEEDED
        os.environ[PROFILE_VARIABLE] = str(LARGE_PROFILE if large_messages and has_room else SMALL_PROFILE)


def spin(executor: SingleThreadedExecutor, node: Node) -> None:
    while node.context.ok():
        try:
            executor.spin_once()
        except ExternalShutdownException:
            return
        except rclpy_implementation.RCLError as error:  # a reply to a caller that has gone
            if node.context.ok():
                node.get_logger().warning(str(error))


def run(make_node: Callable[[], Node], large_messages: bool = True) -> None:
    """Spin one node until SIGINT or SIGTERM. Bad parameters end it with a message and status 2."""
    choose_profile(large_messages)
    node = None
    try:
        rclpy.init()
        node = make_node()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        spin(executor, node)
    except KeyboardInterrupt:
        pass
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal's Ctrl-C and the launcher's both arrive
        if node is not None:
            node.destroy_node()
        rclpy.try_shutdown()
