"""Runs nodes as child processes, and restarts those that die: a launcher for machines without `ros2 launch`."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from ..model.errors import BAD_INPUT, InputError, require

RESPAWN_DELAY_S = 1.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
STOP_TIMEOUT_S = 10.0
POLL_S = 0.1
NAMESPACE = re.compile(r"/?([A-Za-z_]\w*(/|$))*", re.ASCII)
# Nodes use huge pages, unless the user has tuned malloc: page faults are otherwise over half the cost of moving images.
MALLOC_TUNING = {"GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")}


def node_command(name: str, parameters: Mapping[str, Any], namespace: str = "") -> list[str]:
    """Return the command line that runs the node with these parameters."""
    command = [sys.executable, "-m", __package__, name, "--ros-args"]
    for key, value in parameters.items():
        # ROS reads each value as YAML, where JSON's quotes keep a string such as "007" from becoming a number.
        text = json.dumps(value, ensure_ascii=False, default=os.fspath)
        command += ["-p", f"{key}:={text}"]
    namespace = namespace.strip("/")
    if namespace:
        command += ["-r", f"__ns:=/{namespace}"]
    return command


class Processes:
    """A context manager within which the nodes run. `nodes` gives each one's parameters, by its name."""

    def __init__(
        self,
        nodes: Mapping[str, Mapping[str, Any]],
        namespace: str = "",
        log_level: str = "info",
        env: Mapping[str, str] = os.environ,
    ) -> None:
        require(NAMESPACE.fullmatch(namespace), f"namespace {namespace!r} must be words of letters, digits and _")
        self._commands = {
            name: [*node_command(name, parameters, namespace), "--log-level", log_level]
            for name, parameters in nodes.items()
        }
        self._env = {**env, **MALLOC_TUNING}
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._restarted: set[str] = set()

    def __enter__(self) -> "Processes":
        for number in STOP_SIGNALS:  # a script's background job starts with SIGINT ignored
            signal.signal(number, signal.default_int_handler)
        for name in self._commands:
            self._start(name)
        return self

    def __exit__(self, *_: object) -> None:
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in STOP_SIGNALS}
        for process in self._running.values():
            process.terminate()
        deadline = time.monotonic() + STOP_TIMEOUT_S
        for process in self._running.values():
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def restart_dead_nodes(self) -> None:
        """Wait briefly, and restart any node that has died. Raise if one refuses its input on its first start."""
        time.sleep(POLL_S)
        for name, process in self._running.items():
            status = process.poll()
            if status == BAD_INPUT and name not in self._restarted:
                raise InputError(f"the {name} node could not start")
            if status is not None:
                time.sleep(RESPAWN_DELAY_S)
                print(f"The {name} node ended with status {status}; starting it again.", file=sys.stderr)
                self._restarted.add(name)
                self._start(name)

    def _start(self, name: str) -> None:
        self._running[name] = subprocess.Popen(self._commands[name], stdin=subprocess.DEVNULL, env=self._env)


def require_ros() -> None:
    """Raise an InputError unless rclpy and our built messages can be imported."""
    messages = find_spec("calib_msgs")
    messages_are_built = messages and messages.origin  # the folder of their definitions has no origin
    found = find_spec("rclpy") and messages_are_built
    require(found, "this needs rclpy and calib_msgs: source the workspace, or install the package with pip")
