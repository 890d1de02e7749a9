import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from raw_wire import ask, code, connect, framed, reply

from multi_sensor_calib.model.errors import InputError, ServiceError
from multi_sensor_calib.wire.client import Client
from multi_sensor_calib.wire.limits import Access, Limits
from multi_sensor_calib.wire.server import Server

MIB = 1 << 20


class Handler:
    def __init__(self):
        self.released, self.left = threading.Event(), threading.Event()

    def __call__(self, call):
        if call.request["op"] == "wait":
            while not self.released.wait(0.01):
                if call.abandoned():
                    self.left.set()
                    break
        return {"data": np.zeros(call.request.get("size", 0), np.uint8), "share": 1 / call.request.get("over", 1)}


@pytest.fixture
def serve():
    servers = []

    def start(handler=None, **limits):
        servers.append(Server(handler or Handler(), "127.0.0.1", 0, limits=Limits(**limits)))
        servers[-1].start()
        return servers[-1].port

    yield start
    for server in servers:
        server.close()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_requests_are_answered_in_order_and_errors_do_not_end_the_connection(serve):
    bodies = [{"op": "a", "id": "中"}, b"\xff{", b"", {"id": [2]}, {"op": "a", "over": 0}, {"op": "a", "id": None}]
    with connect(serve()) as link:
        for byte in b"".join(map(framed, bodies)):
            link.sendall(bytes([byte]))
        replies = [reply(link) for _ in bodies]
    assert list(map(code, replies)) == ["ok", "bad_request", "bad_request", "bad_request", "internal", "ok"]
    assert [each.get("id", "none") for each in replies] == ["中", "none", "none", [2], "none", None]
    assert "op" in replies[3]["error"]["message"]


@pytest.mark.parametrize("start", [b"\xff\xff\xff\xf0", b"POST / HTTP/1.1\r\n", b"GET ", b'{"op": "get_config"}'])
def test_a_length_over_the_limit_is_refused_unread(serve, start):
    with connect(serve()) as link:
        link.sendall(start)
        assert code(reply(link)) == "too_large" and reply(link) is None


def test_the_client_learns_why_it_was_refused(serve):
    with Client(port=serve(message_bytes=MIB)) as client:
        with pytest.raises(ServiceError, match="over the limit"):
            client.request("a", data=np.zeros(20 * MIB, np.uint8))
        assert client.request("a")["ok"]


def test_a_half_closed_client_gets_its_reply_and_one_that_left_is_noticed(serve):
    port = serve(handler := Handler())
    with connect(port) as staying:
        staying.sendall(framed({"op": "wait", "id": 1}))
        staying.shutdown(socket.SHUT_WR)
        assert staying.recv(1, socket.MSG_PEEK) == b"\0" and not handler.left.wait(0.1)
        with connect(port) as leaving:
            leaving.sendall(framed({"op": "wait"}))
        assert handler.left.wait(60)
        handler.released.set()
        assert reply(staying)["id"] == 1 and reply(staying) is None


def test_a_message_that_stops_or_ends_early_is_an_error(serve):
    port = serve(stall_s=0.2)
    with connect(port) as stalled, connect(port) as short:
        stalled.sendall(framed({"op": "a"})[:-1])
        short.sendall(framed({"op": "a"})[:-1])
        short.shutdown(socket.SHUT_WR)
        assert (code(reply(stalled)), code(reply(short))) == ("timeout", "bad_request")


def test_a_trickle_does_not_keep_a_connection_for_ever(serve):
    with connect(serve(stall_s=0.3)) as link, pytest.raises(ConnectionError):
        for byte in framed(b" " * 3000):
            link.sendall(bytes([byte]))
            time.sleep(0.02)


def test_fifty_clients_are_served_beside_slow_ones(serve):
    port = serve()
    with connect(port) as unfinished, connect(port) as unread, ThreadPoolExecutor(50) as pool:
        unfinished.sendall(b"\x30\0\0\0{")
        unread.sendall(framed({"op": "a", "size": 8 * MIB}))
        assert list(pool.map(lambda number: ask(port, op="a", id=number)["id"], range(200))) == list(range(200))


def test_connections_are_limited_and_idle_ones_closed(serve):
    port = serve(connections=2)
    with connect(port), connect(port), connect(port) as third:
        assert code(reply(third)) == "busy"
    eventually(lambda: ask(port, op="a")["ok"])
    with connect(serve(idle_s=0.05)) as idle:
        assert reply(idle) is None


def test_a_connection_that_gets_no_thread_is_told_so_and_frees_its_slot(serve, monkeypatch):
    port = serve(connections=1)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", Mock(side_effect=RuntimeError("can't start new thread")))
        with connect(port) as link:
            assert "memory" in reply(link)["error"]["message"]
    assert ask(port, op="a")["ok"]


def test_the_client_connects_again_after_an_idle_time(serve):
    with Client(port=serve(idle_s=0.3)) as client:
        assert client.request("a")["ok"]
        client._link.recv(1, socket.MSG_PEEK)  # until the server closes it
        assert client.request("a")["ok"]


def test_buffers_are_limited_but_small_requests_are_always_served(serve):
    port = serve(handler := Handler(), buffered_bytes=10 * MIB)
    large = {"op": "a", "data": "A" * 6 * MIB}
    assert code(ask(port, op="a", data="A" * 11 * MIB)) == code(ask(port, op="a", size=6 * MIB)) == "too_large"
    with connect(port) as holder, connect(port) as other:
        holder.sendall(framed(large | {"op": "wait"}))
        holder.shutdown(socket.SHUT_WR)
        holder.recv(1, socket.MSG_PEEK)
        other.sendall(framed(large) + framed({"op": "a"}))
        assert (code(reply(other)), code(reply(other))) == ("busy", "ok")
        handler.released.set()
        assert reply(holder)["ok"] and reply(holder) is None
    assert ask(port, **large)["ok"]


def test_the_port_is_closed_until_the_start_and_a_taken_one_is_named(serve):
    server = Server(Handler(), "localhost", 0)
    with pytest.raises(ServiceError, match=str(server.port)):
        Client("localhost", server.port).get_config()
    server.close()
    with pytest.raises(InputError, match="in use"):
        Server(Handler(), "127.0.0.1", serve())


def test_beyond_loopback_only_listed_addresses_are_served():
    with pytest.raises(InputError, match="allow"):
        Server(Handler(), "0.0.0.0", 0)
    for entry in ("0.0.0.0/0", "::/0", "*", "workstation", "10.0.3.7/24"):
        with pytest.raises(InputError, match="allow"):
            Access(entry)
    access = Access("192.0.2.7, 198.51.100.0/24")
    assert all(map(access.admits, ["127.0.0.1", "::1", "192.0.2.7", "::ffff:198.51.100.9"]))
    assert not any(map(access.admits, ["192.0.2.8", "fe80::1%eth0", "::ffff:203.0.113.1"]))


def test_an_address_that_is_not_listed_is_told_so_and_not_heard():
    server = Server(Handler(), "127.0.0.1", 0, "192.0.2.7")
    ours, theirs = socket.socketpair()
    with server, ours, theirs:
        assert not server.verify_request(ours, ("192.0.2.8", 4000))
        assert code(reply(theirs)) == "forbidden"
