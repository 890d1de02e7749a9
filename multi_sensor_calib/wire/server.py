"""The TCP server: a thread for each connection, within stated limits. What requests mean is left to a handler."""

import logging
import select
import socket
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import msgspec

from ..model.errors import InputError, ServiceError, require
from ..model.schema import parsed
from . import documents, framing
from .arrays import PLAIN
from .fields import Table
from .limits import Access, Limits, MemoryBudget

MAX_ID_BYTES = 4096
LINGER_S = 1.0  # for a refused client to read why, before the connection is reset
_log = logging.getLogger(__name__)


class _RequestHeader(msgspec.Struct):
    op: str
    array_encoding: Literal["json", "base64"] = "json"


class Call:
    """One request, as its handler sees it."""

    def __init__(self, link: socket.socket, budget: MemoryBudget) -> None:
        self.request: Table = {}
        self.array_encoding = PLAIN
        self.bytes_sent = 0
        self._link = link
        self._budget = budget

    def charge(self, count: int) -> None:
        """Count memory that is held for this request. Raises ServiceError if there is no room for it."""
        self._budget.charge(self, count)

    def abandoned(self) -> bool:
        """Return whether the client has gone. Call this only for requests whose reply is under 16 MiB.

        A client that has closed looks like one that has only finished sending, until something is sent to it. So
        such a client is sent the first byte of the reply's length, which is zero, ahead of the rest.
        """
        poll = select.poll()
        poll.register(self._link, select.POLLRDHUP)
        events = sum(event for _, event in poll.poll(0))
        if events and not self.bytes_sent:
            with suppress(OSError):
                self.bytes_sent = self._link.send(b"\0")
        return bool(events & (select.POLLERR | select.POLLHUP))


Handler = Callable[[Call], Table]


class Server(socketserver.ThreadingTCPServer):
    """A server that binds its port at once, and accepts clients after `start`."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, handler: Handler, host: str, port: int, allow: str = "", limits: Limits | None = None) -> None:
        self._handler = handler
        self._access = Access(allow)
        self._limits = limits or Limits()
        self._budget = MemoryBudget(self._limits.buffered_bytes)
        self._connection_slots = threading.Semaphore(self._limits.connections)
        self.used = threading.Event()  # set after each request, so that the owner can return free memory to the system
        self._serving = threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True)
        require(0 <= port <= 65535, f"port {port} is not from 0 to 65535")
        try:
            self.address_family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self._access.check_listening(str(address[0]))
            super().__init__(address, socketserver.BaseRequestHandler, bind_and_activate=False)  # type: ignore[arg-type]
            self.server_bind()
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot listen on host {host!r}, port {port}: {error}") from None
        self.port: int = self.server_address[1]

    def start(self) -> None:
        try:
            self.server_activate()
        except OSError as error:
            raise InputError(f"cannot listen on port {self.port}: {error}") from None
        self._serving.start()

    def close(self) -> None:
        if self._serving.is_alive():
            self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        if not self._access.admits(client_address[0]):
            refusal = ServiceError("forbidden", f"{client_address[0]} is not in the bridge's `allow` list")
        elif not self._connection_slots.acquire(blocking=False):
            refusal = ServiceError("busy", f"the bridge has its limit of {self._limits.connections} connections")
        else:
            return True
        _send_error(request, refusal)
        return False

    def process_request(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request(request, client_address)
        except (RuntimeError, MemoryError):
            self._connection_slots.release()
            _send_error(request, ServiceError("busy", "the bridge has no memory for another connection"))
            self.shutdown_request(request)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError, EOFError):
                request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                request.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                while self._serve_one(request):
                    pass
        finally:
            self._connection_slots.release()

    def _serve_one(self, link: socket.socket) -> bool:
        """Answer one request, and return whether the connection can carry another."""
        limits = self._limits
        call = Call(link, self._budget)
        length = framing.receive_length(link, limits.idle_s, limits.stall_s)
        if length is None:
            return False
        if length > limits.message_bytes:
            over = f"a length of {length:,} bytes is over the limit of {limits.message_bytes:,}"
            advice = "each message starts with a 4-byte big-endian length"
            _send_error_and_drain(link, ServiceError("too_large", f"{over}; {advice}"))
            return False
        try:
            first, *rest = self._answer(call, link, length)
            framing.send(link, [bytes(first)[call.bytes_sent :], *rest], limits.stall_s)
            return True
        except _BrokenMessage as broken:
            _send_error_and_drain(link, ServiceError(*broken.args))
            return False
        finally:
            self._budget.release(call)
            self.used.set()

    def _answer(self, call: Call, link: socket.socket, length: int) -> list[framing.Piece]:
        """Receive and handle a request, and return the framed reply or error."""
        echo: Table = {}
        try:
            call.request = documents.decode(self._receive(call, link, length), call.charge)
            echo = _echo(call.request)
            call.array_encoding = parsed(call.request, _RequestHeader).array_encoding
            reply = {"ok": True, **echo, **self._handler(call)}
            pieces = []
            for piece in documents.encode(reply, call.array_encoding):
                call.charge(len(piece))
                pieces.append(piece)
            return framing.framed(pieces)
        except _BrokenMessage:
            raise
        except Exception as error:
            return _error_message(error, echo)
        finally:
            call.request = {}

    def _receive(self, call: Call, link: socket.socket, length: int) -> framing.Message:
        try:
            return framing.receive(link, length, self._limits.stall_s, call.charge)
        except TimeoutError:
            raise _BrokenMessage("timeout", f"the message of {length:,} bytes stopped, or came too slowly") from None
        except (EOFError, OSError):
            raise _BrokenMessage("bad_request", f"the message ended before its length of {length:,} bytes") from None


class _BrokenMessage(Exception):
    """A message that did not arrive whole, after which the stream has no meaning. Holds a code and a text."""


def _echo(request: Table) -> Table:
    """Return the request's `id`, if it has one, as fields for the reply."""
    if "id" not in request:
        return {}
    with suppress(TypeError, ValueError):
        if len(msgspec.json.encode(request["id"])) <= MAX_ID_BYTES:
            return {"id": request["id"]}
    raise InputError(f"id must be a value of at most {MAX_ID_BYTES} bytes")


def _error_message(error: Exception, echo: Table) -> list[framing.Piece]:
    if isinstance(error, ServiceError):
        code, text = error.code, error.message
    elif isinstance(error, InputError):
        code, text = "bad_request", str(error)
    elif isinstance(error, MemoryError):
        code, text = "busy", "the bridge is out of memory: try again, with base64 or fewer frames"
    else:
        _log.error("a request failed", exc_info=error)
        code, text = "internal", f"the bridge failed with {type(error).__name__}; see its log"
    return framing.framed([*documents.encode({"ok": False, **echo, "error": {"code": code, "message": text}})])


def _send_error(link: socket.socket, error: ServiceError) -> None:
    with suppress(OSError):
        framing.send(link, _error_message(error, {}), LINGER_S)


def _send_error_and_drain(link: socket.socket, error: ServiceError) -> None:
    """Send an error, then discard input for a moment: closing on unread input would reset the connection first."""
    _send_error(link, error)
    link.shutdown(socket.SHUT_WR)
    deadline = time.monotonic() + LINGER_S
    while time.monotonic() < deadline and link.recv(framing.CHUNK_BYTES):
        pass
