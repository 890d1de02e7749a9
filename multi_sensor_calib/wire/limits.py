"""The server's limits on sizes, memory and time, and the addresses that may connect."""

import ipaddress
import threading
from dataclasses import dataclass

from ..model.errors import InputError, ServiceError, require

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
# So much of each request is not counted, so that small ones are served whatever the others hold.
FREE_BYTES = 1 << 18


@dataclass(frozen=True)
class Limits:
    message_bytes: int = 1 << 30  # ten 2-megapixel frames take about 0.3 GiB as plain arrays
    buffered_bytes: int = 2 << 30  # all connections' requests and replies together
    connections: int = 256
    stall_s: float = 30.0  # within a message
    idle_s: float = 3600.0  # between messages

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(value > 0, f"the limit {name} must be positive")


class MemoryBudget:
    """Counts the bytes that each request holds, and limits their total."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._bytes_by_request: dict[object, int] = {}
        self._lock = threading.Lock()

    def charge(self, request: object, count: int) -> None:
        """Add to a request's bytes or, if there is no room, release them all and raise ServiceError."""
        with self._lock:
            own = self._bytes_by_request.get(request, -FREE_BYTES) + count
            self._bytes_by_request[request] = own
            if own <= 0 or sum(max(size, 0) for size in self._bytes_by_request.values()) <= self._total:
                return
            del self._bytes_by_request[request]
        limit = f"the bridge's {self._total >> 20} MiB of buffers"
        if own > self._total:
            raise ServiceError("too_large", f"this request needs more than {limit}: use base64 or fewer frames")
        raise ServiceError("busy", f"other requests hold {limit}: try again")

    def release(self, request: object) -> None:
        with self._lock:
            self._bytes_by_request.pop(request, None)


class Access:
    """Admits this machine's loopback, and the addresses or networks in a comma-separated list."""

    def __init__(self, allow: str = "") -> None:
        self._networks = [_network(entry) for entry in allow.replace(",", " ").split()]

    def check_listening(self, address: str) -> None:
        """Refuse to listen beyond loopback unless clients are listed."""
        require(
            self._networks or self.admits(address),
            f"host {address} is beyond loopback, and the bridge serves camera images: list the clients in `allow`",
        )

    def admits(self, address: str) -> bool:
        peer = ipaddress.ip_address(address.partition("%")[0])
        peer = getattr(peer, "ipv4_mapped", None) or peer
        return peer.is_loopback or any(peer in network for network in self._networks)


def _network(entry: str) -> Network:
    try:
        network = ipaddress.ip_network(entry)
    except ValueError:
        raise InputError(f"allow: {entry!r} is neither an IP address nor a network such as 10.0.3.0/24") from None
    require(network.prefixlen, f"allow: {entry} is every address; list the clients, or their network")
    return network
