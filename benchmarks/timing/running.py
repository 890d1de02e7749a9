"""Measures the speed targets of the running nodes."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from multi_sensor_calib.wire import framing

from . import cost
from .bench import Bench

SETTLE_S, IDLE_S = 5, 10
FLAT_MB = 20  # a few messages
TIMEOUT_S = 120


def single(bench: Bench) -> None:
    """One image and one scan, to a running JCU."""
    if bench.nodes:
        spent = bench.call("ROS service", bench.nodes.ready().calibrations(bench.real.first(1))["ROS service"])
        if baseline := bench.baseline:
            bench.at_least("the baseline's time for ten frames over ours for one", baseline.wall / spent.wall, 30)


def services(bench: Bench) -> None:
    """Ten 2-megapixel frames through ROS and TCP, against the warm Python call."""
    if bench.nodes:
        calibrations = bench.nodes.ready().calibrations(bench.large)
        python = bench.python("Python", bench.large)
        for interface in ("ROS service", "TCP, base64"):
            spent = bench.call(interface, calibrations[interface])
            bench.at_most(f"{interface} over Python", spent.wall / python.wall, 1.4)


def plain(bench: Bench) -> None:
    """Plain JSON arrays from and to the real bridge, whose memory is shown."""
    if not bench.nodes:
        return
    bridge = [bench.nodes.ready().bridge.pid]
    pair = {"cam_id": "front", "lidar_id": "top"}
    with socket.create_connection(("127.0.0.1", bench.nodes.port)) as link:

        def exchange(request: bytes) -> bytearray:
            framing.send(link, framing.framed([request]), TIMEOUT_S)
            reply = bytearray()
            for chunk in framing.receive_chunks(link, framing.receive_length(link, TIMEOUT_S, TIMEOUT_S), TIMEOUT_S):
                reply += chunk
            return reply

        def timed(label: str, request: bytes) -> cost.Cost:
            return bench.median(label, lambda: cost.of_call(lambda: exchange(request), bridge))

        fetch = {"op": "get_sensor_data", **pair, "frames": 10}
        down = timed("ten 2-megapixel frames, from the SDAU's files", json.dumps(fetch).encode())
        # Sent back under another camera's id, all of it is read and handed on, but nothing is solved.
        config = json.dumps({"op": "calibrate", "config": {"type": "0_1", **pair, "cam_id": "other"}}).encode()
        up = timed("the same to the JCU, which refuses them", config[:-1] + b"," + down.outcome[1:])
        assert b"other" in up.outcome, up.outcome[:200]
    size = len(down.outcome) / 1e6
    for direction, spent in (("from", down), ("to", up)):
        bench.at_least(f"MB/s {direction} the bridge, for {size:.0f} MB", size / spent.wall, 100)
        bench.at_most(f"its memory over the message {direction} it", spent.megabytes / size, 3)


def idle(bench: Bench) -> None:
    """An idle SDAU on a 10 Hz camera and LiDAR."""
    with _live(bench) as (ros, sdau):
        if ros:
            time.sleep(SETTLE_S)
            before = cost.megabytes(sdau.pid)
            spent = bench.show("the SDAU", cost.of_call(lambda: time.sleep(IDLE_S), cost.family(sdau.pid)))
            bench.at_most("its % of a core", 100 * spent.cpu / spent.wall, 10)
            bench.at_most("its growth in MB", cost.megabytes(sdau.pid) - before, FLAT_MB)


def monitor(bench: Bench) -> None:
    """The monitor, with its default settings, on one camera."""
    with _live(bench) as (ros, sdau):
        if not ros:
            return
        from diagnostic_msgs.msg import DiagnosticArray

        from calib_msgs.srv import StoreResults
        from multi_sensor_calib.nodes.convert import result_msg

        latest: dict[str, str] = {}

        def note(report: DiagnosticArray) -> None:
            latest.update({item.key: item.value for item in report.status[0].values})

        ros.start("cfsu", store=ros.folder / "store")
        ros.call(StoreResults, "cfsu/store_results", results=[result_msg(replace(bench.usual.truth[0], vehicle_id=""))])
        ros.node.create_subscription(DiagnosticArray, "/diagnostics", note, 10)
        node = ros.start("monitor")
        first = ros.until(lambda: latest.get("last_verdict"))
        sdau_cpu_before = cost.cpu_seconds([sdau.pid])
        spent = cost.of_call(lambda: ros.until(lambda: latest["last_verdict"] != first), cost.family(node.pid))
        bench.show("from one verdict to the next", spent)
        sdau_cpu_s = cost.cpu_seconds([sdau.pid]) - sdau_cpu_before
        bench.note(f"the SDAU that serves it takes {sdau_cpu_s / spent.wall:.1%} of a core")
        bench.at_most("its % of a core", 100 * spent.cpu / spent.wall, 10)


@contextmanager
def _live(bench: Bench) -> Iterator[tuple[Any, Any]]:
    """Start a separate system whose SDAU has just served a simulated frame. Yield it and the SDAU's process."""
    if not bench.has_ros():
        yield None, None
        return
    from ros_system import System

    from calib_msgs.srv import GetRigData

    with closing(System(Path(mkdtemp(dir=bench.scratch)))) as ros:
        ros.start("simulator", hold=2.0)
        sdau = ros.start("sdau")
        ros.until(lambda: ros.call(GetRigData, "sdau/get_rig_data", frames=1).frames)
        yield ros, sdau
