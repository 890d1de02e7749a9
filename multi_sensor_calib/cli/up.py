"""The `up` command runs the nodes and the bridge, where `ros2 launch` is not installed."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..model.errors import require
from ..nodes.processes import Processes, require_ros
from ..wire.framing import DEFAULT_PORT
from .terminal import PASSED

CORE_NODES = ("cfsu", "sdau", "jcu", "initiator", "bridge")
# The options that each node takes as parameters of the same name.
NODE_OPTIONS = {
    "cfsu": ("store", "rig", "input"),
    "sdau": ("rig", "input", "from", "to"),
    "initiator": ("captures",),
    "bridge": ("host", "port", "allow", "allow_write"),
    "monitor": ("recalibrate",),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input", type=Path, help="a capture folder or bag to serve, in place of live topics")
    parser.add_argument("--from", metavar="WHEN", help="the input's first frame to serve, as for calibrate")
    parser.add_argument("--to", metavar="WHEN", help="its last frame to serve")
    parser.add_argument("--rig", type=Path, metavar="FILE", help="a rig.yaml that supplies or overrides what is found")
    parser.add_argument("--store", type=Path, metavar="DIR", help="where configurations and results are kept")
    parser.add_argument("--captures", type=Path, metavar="DIR", help="where the initiator may save what it collects")
    parser.add_argument("--namespace", default="", help="the ROS namespace of every node")
    parser.add_argument(
        "--only", nargs="+", choices=CORE_NODES, default=CORE_NODES, help="the nodes to run on this machine"
    )
    parser.add_argument("--monitor", action="store_true", help="report expiry and drift on /diagnostics")
    parser.add_argument("--recalibrate", action="store_true", help="and then have a new result calibrated and stored")
    parser.add_argument("--viewer", action="store_true", help="publish overlays and markers for rviz2")
    bridge = parser.add_argument_group("the TCP bridge")
    bridge.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="N")
    bridge.add_argument("--host", default="127.0.0.1", help="the address to listen on; beyond loopback, needs --allow")
    bridge.add_argument("--allow", default="", metavar="ADDRESSES", help="other hosts that may connect, with commas")
    bridge.add_argument("--allow-write", action="store_true", help="let a client's `apply` store its result")


def run(arguments: argparse.Namespace) -> int:
    require_ros()
    for path in (arguments.input, arguments.rig):
        require(path is None or path.exists(), f"{path}: no such file or folder")
    with suppress(KeyboardInterrupt), Processes(_node_parameters(arguments), arguments.namespace) as processes:
        while True:
            processes.restart_dead_nodes()
    return PASSED


def _node_parameters(arguments: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """Return the nodes to start, each with its ROS parameters."""
    nodes = list(arguments.only)
    if arguments.monitor or arguments.recalibrate:
        nodes.append("monitor")
    if arguments.viewer:
        nodes.append("viewer")
    given = {option: value for option, value in vars(arguments).items() if value is not None}
    return {node: {name: given[name] for name in NODE_OPTIONS.get(node, ()) if name in given} for node in nodes}
