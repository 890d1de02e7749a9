"""Run the real bridge under a memory cap, with mutated messages from 50 clients, and past each of its limits."""

import argparse
import resource
import socket
import struct
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from raw_wire import ask, code, connect, framed, is_open, mutations, reply, small_requests
from ros_system import System
from timing.cost import megabytes
from timing.workloads import simulated, with_resolution

CLIENTS = 50
MESSAGE_MIB, BUFFERED_MIB = 128, 256
CAP_MIB = 4 * BUFFERED_MIB  # of resident memory beyond the idle bridge's, as the docs tell users to allow
STACK_MIB = 8  # a thread's stack counts against RLIMIT_DATA, though it is hardly used


class Running(NamedTuple):
    ros: System
    port: int
    pid: int


@contextmanager
def running() -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as scratch, closing(System(scratch)) as ros:
        capture = simulated(ros.folder, with_resolution((320, 240)), 1).capture
        port = ros.free_port()
        ros.start("cfsu", store=ros.folder / "store", input=capture)
        ros.start("sdau", input=capture)
        ros.start("jcu")
        limits = {"max_message_mib": MESSAGE_MIB, "max_buffered_mib": BUFFERED_MIB, "stall_timeout": 10.0}
        bridge = ros.start("bridge", port=port, **limits)
        ros.until(lambda: is_open(port), 600)
        yield Running(ros, port, bridge.pid)
        assert bridge.poll() is None and "Traceback" not in ros.log(bridge), ros.log(bridge)


@contextmanager
def watched(system: Running, label: str) -> Iterator[Counter[str]]:
    """Yield a counter for replies, then print it with a sound client's slowest answer and the bridge's resources."""
    counts: Counter[str] = Counter()
    finished = False

    def sound_client(link: socket.socket) -> float:
        slowest = 0.0
        while not finished:
            started = time.monotonic()
            link.sendall(framed({"op": "get_config"}))
            assert reply(link)["ok"]
            slowest = max(slowest, time.monotonic() - started)
            time.sleep(0.1)
        return slowest

    process = Path(f"/proc/{system.pid}")
    (process / "clear_refs").write_text("5")  # forget the earlier peak
    with connect(system.port) as link, ThreadPoolExecutor(1) as pool:
        slowest = pool.submit(sound_client, link)
        try:
            yield counts
        finally:
            finished = True
    time.sleep(1)
    threads, descriptors = (len(list((process / folder).iterdir())) for folder in ("task", "fd"))
    print(
        f"{label}: {dict(counts)}\n  others waited at most {slowest.result():.2f} s; "
        f"peak {megabytes(system.pid, 'VmHWM'):.0f} MB, then {megabytes(system.pid):.0f} MB "
        f"({megabytes(system.pid, 'RssAnon'):.0f} its own), {threads} threads, {descriptors} descriptors",
        flush=True,
    )
    assert not counts["internal"], system.ros.logs()


def together(client: Callable[[int], list[str]], count: int = CLIENTS) -> list[str]:
    with ThreadPoolExecutor(count) as pool:
        return [found for codes in pool.map(client, range(count)) for found in codes]


def exchange(port: int, messages: list[bytes]) -> list[str]:
    codes = []
    with connect(port) as link:
        for message in messages:
            link.sendall(message)
            codes.append(code(reply(link)))
    return codes


def mutated(system: Running, count: int, seed: int) -> None:
    def client(number: int) -> list[str]:
        return exchange(system.port, [*map(framed, mutations(small_requests(), count // CLIENTS, seed + number))])

    with watched(system, f"{count} mutated messages") as counts, connect(system.port) as unread:
        unread.sendall(framed({"op": "get_sensor_data", "cam_id": "front", "lidar_id": "top"}))
        counts.update(together(client))


def past_the_limits(system: Running) -> None:
    large = b'{"op": "get_config", "data": "' + b"A" * (100 << 20) + b'"}'
    for label, body in (
        ("50 messages of 100 MiB", large),
        ("50 messages of a million lists", b'{"op": "get_config", "x": [' + b"[]," * 10**6 + b"0]}"),
        ("50 messages nested a million deep", b"[" * 10**6),
    ):
        with watched(system, label) as counts:
            counts.update(together(lambda _, message=framed(body): exchange(system.port, [message])))  # noqa: B008

    with watched(system, "400 connections that claim 128 MiB and stall") as counts, ExitStack() as stack:
        links = [stack.enter_context(connect(system.port)) for _ in range(400)]
        for link in links:
            link.sendall(struct.pack(">I", MESSAGE_MIB << 20))
        counts.update(code(reply(link)) for link in links)
    assert ask(system.port, op="get_config")["ok"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000)
    count = parser.parse_args().messages
    with running() as system:
        cap = int(megabytes(system.pid, "VmData") * 1e6) + ((CAP_MIB + 256 * STACK_MIB) << 20)
        resource.prlimit(system.pid, resource.RLIMIT_DATA, (cap, cap))
        print(f"idle: {megabytes(system.pid):.0f} MB; buffers: {BUFFERED_MIB} MiB; data capped at {cap >> 20} MiB")
        for quarter in range(4):
            mutated(system, count // 4, seed=quarter * CLIENTS)
        past_the_limits(system)


if __name__ == "__main__":
    main()
