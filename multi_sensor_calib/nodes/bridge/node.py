"""The bridge node, which reads its parameters and opens its port once the three units answer."""

import time

from rclpy.node import Node

from ...wire import arrays
from ...wire.framing import DEFAULT_PORT
from ...wire.limits import Limits
from ...wire.server import Server
from ..common.memory import give_memory_back
from ..common.runtime import parameter, run
from ..common.waiting import background, every
from .clients import UnitClients
from .operations import Operations

RELEASE_MEMORY_EVERY_S = 10.0
WARN_AFTER_S = 20.0  # then the log says which nodes the bridge is waiting for


class Bridge(Node):
    def __init__(self) -> None:
        super().__init__("bridge")
        self._host = parameter(self, "host", "127.0.0.1", "The address to listen on; beyond loopback it needs `allow`")
        port = parameter(self, "port", DEFAULT_PORT, "The TCP port")
        allow = parameter(self, "allow", "", "Addresses and networks that may connect beside loopback, with commas")
        allow_write = parameter(self, "allow_write", False, "Whether a request's `apply` may store its result")
        self._units = UnitClients(self)
        self._server = Server(Operations(self._units, allow_write), self._host, port, allow, self._limits())
        self._warm_up = background(arrays.warm_up)
        self._warn_at = time.monotonic() + WARN_AFTER_S
        self._opening = every(self, 0.05, self._open_when_ready)
        every(self, RELEASE_MEMORY_EVERY_S, self._release_memory)

    def _limits(self) -> Limits:
        defaults = Limits()
        return Limits(
            parameter(self, "max_message_mib", defaults.message_bytes >> 20, "The longest request") << 20,
            parameter(self, "max_buffered_mib", defaults.buffered_bytes >> 20, "What all requests may hold") << 20,
            parameter(self, "max_connections", defaults.connections, "How many clients may be connected"),
            parameter(self, "stall_timeout", defaults.stall_s, "Seconds that a message may stand still"),
            parameter(self, "idle_timeout", defaults.idle_s, "Seconds after which a silent connection is closed"),
        )

    def _open_when_ready(self) -> None:
        missing = self._units.missing()
        if missing and time.monotonic() > self._warn_at:
            self.get_logger().warning(f"the port stays closed until these nodes answer: {', '.join(missing)}")
            self._warn_at = float("inf")
        if not missing and self._warm_up.done():
            self._opening.cancel()
            self._warm_up.result()
            self._server.start()
            self.get_logger().info(f"listening on {self._host}:{self._server.port}")

    def _release_memory(self) -> None:
        if self._server.used.is_set():
            self._server.used.clear()
            give_memory_back()

    def destroy_node(self) -> None:
        self._server.close()
        super().destroy_node()


def main() -> None:
    run(Bridge)
