"""Who may use the wire, and how much of it."""

import ipaddress
import threading
from dataclasses import dataclass

from ..model.errors import InputError, ServiceError, require

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
FREE_BYTES = 1 << 18  # of each request are not counted, so that small ones are served whatever the others hold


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


class Budget:
    """The bytes that all requests together may hold."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._held: dict[object, int] = {}
        self._lock = threading.Lock()

    def charge(self, holder: object, count: int) -> None:
        with self._lock:
            mine = self._held[holder] = self._held.get(holder, -FREE_BYTES) + count
            if mine <= 0 or sum(max(held, 0) for held in self._held.values()) <= self._total:
                return
            del self._held[holder]
        limit = f"the bridge's {self._total >> 20} MiB of buffers"
        if mine > self._total:
            raise ServiceError("too_large", f"this request needs more than {limit}: use base64 or fewer frames")
        raise ServiceError("busy", f"other requests hold {limit}: try again")

    def release(self, holder: object) -> None:
        with self._lock:
            self._held.pop(holder, None)


class Access:
    """This machine's loopback, and the addresses or networks of a comma-separated list."""

    def __init__(self, allow: str = "") -> None:
        self._networks = [_network(entry) for entry in allow.replace(",", " ").split()]

    def check_listening(self, address: str) -> None:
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
