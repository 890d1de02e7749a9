"""The real bridge under a memory cap, with mutated messages from 50 clients, and with each of its limits exceeded."""

import argparse
import resource
import socket
import struct
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from wire_system import Running, running

# isort: split
from raw_wire import ask, code, connect, framed, mutations, reply, small_requests

CLIENTS = 50
MESSAGE_MIB, BUFFERED_MIB = 128, 256
CAP_MIB = 4 * BUFFERED_MIB  # of resident memory beyond the idle bridge's, as the docs tell users to allow
STACK_MIB = 8  # a thread's stack counts against RLIMIT_DATA, though it is hardly used


@contextmanager
def watched(system: Running, label: str) -> Iterator[Counter[str]]:
    """Counts of replies, the slowest answer to a sound client meanwhile, and what the bridge holds afterwards."""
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

    system.forget_peak()
    with connect(system.port) as link, ThreadPoolExecutor(1) as pool:
        slowest = pool.submit(sound_client, link)
        try:
            yield counts
        finally:
            finished = True
    time.sleep(1)
    descriptors = len(list(Path(f"/proc/{system.bridge.pid}/fd").iterdir()))
    print(
        f"{label}: {dict(counts)}; others waited at most {slowest.result():.2f} s; peak {system.status('VmHWM') >> 10} "
        f"MiB, then {system.status('VmRSS') >> 10} MiB, {system.status('Threads')} threads, {descriptors} descriptors"
    )
    assert not counts["internal"], system.ros.logs()


def together(client: Callable[[int], list[str]], count: int = CLIENTS) -> list[str]:
    with ThreadPoolExecutor(count) as pool:
        return [found for codes in pool.map(client, range(count)) for found in codes]


def exchange(port: int, messages: list[bytes]) -> list[str]:
    with connect(port) as link:
        return [link.sendall(message) or code(reply(link)) for message in messages]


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
    limits = {"max_message_mib": MESSAGE_MIB, "max_buffered_mib": BUFFERED_MIB, "stall_timeout": 10.0}
    with running(1, (320, 240), **limits) as system:
        cap = (system.status("VmData") << 10) + ((CAP_MIB + 256 * STACK_MIB) << 20)
        resource.prlimit(system.bridge.pid, resource.RLIMIT_DATA, (cap, cap))
        idle_mib = system.status("VmRSS") >> 10
        print(f"idle: {idle_mib} MiB; buffers limited to {BUFFERED_MIB} MiB, and the data segment to {cap >> 20} MiB")
        for quarter in range(4):
            mutated(system, count // 4, seed=quarter * CLIENTS)
        past_the_limits(system)
        assert system.bridge.poll() is None and "Traceback" not in system.ros.log(system.bridge)


if __name__ == "__main__":
    main()
