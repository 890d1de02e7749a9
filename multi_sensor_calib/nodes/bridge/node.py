"""The bridge's parameters, and when its port opens."""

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

TIDY_S = 10.0
PATIENCE_S = 20.0  # before it says which nodes it is waiting for


class Bridge(Node):
    def __init__(self) -> None:
        super().__init__("bridge")
        self._host = parameter(self, "host", "127.0.0.1", "The address to listen on; beyond loopback it needs `allow`")
        port = parameter(self, "port", DEFAULT_PORT, "The TCP port")
        allow = parameter(self, "allow", "", "Addresses and networks that may connect beside loopback, with commas")
        allow_write = parameter(self, "allow_write", False, "Whether a request's `apply` may store its result")
        self._units = UnitClients(self)
        self._server = Server(Operations(self._units, allow_write), self._host, port, allow, self._limits())
        self._warm, self._complain_at = background(arrays.warm_up), time.monotonic() + PATIENCE_S
        self._opening = every(self, 0.05, self._open_when_ready)
        every(self, TIDY_S, self._tidy)

    def _limits(self) -> Limits:
        usual = Limits()
        return Limits(
            parameter(self, "max_message_mib", usual.message_bytes >> 20, "The longest request") << 20,
            parameter(self, "max_buffered_mib", usual.buffered_bytes >> 20, "What all requests may hold") << 20,
            parameter(self, "max_connections", usual.connections, "How many clients may be connected"),
            parameter(self, "stall_timeout", usual.stall_s, "Seconds that a message may stand still"),
            parameter(self, "idle_timeout", usual.idle_s, "Seconds after which a silent connection is closed"),
        )

    def _open_when_ready(self) -> None:
        missing = self._units.missing()
        if missing and time.monotonic() > self._complain_at:
            self.get_logger().warning(f"the port stays closed until these nodes answer: {', '.join(missing)}")
            self._complain_at = float("inf")
        if not missing and self._warm.done():
            self._opening.cancel()
            self._warm.result()
            self._server.start()
            self.get_logger().info(f"listening on {self._host}:{self._server.port}")

    def _tidy(self) -> None:
        if self._server.used.is_set():
            self._server.used.clear()
            give_memory_back()

    def destroy_node(self) -> None:
        self._server.close()
        super().destroy_node()


def main() -> None:
    run(Bridge)
