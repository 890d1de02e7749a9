"""Kill or stall each node during a request, and drop the link between two hosts: how soon does the caller hear?

    python benchmarks/node_faults.py [kill] [stall] [link]

`link` needs the right to make network namespaces. Most of the time is spent waiting for time-outs.
"""

import os
import signal
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))  # for the harness that starts real nodes

import two_hosts
from process_probe import children, nodes_under
from ros_system import System

from calib_msgs.action import Collect
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.model.errors import ServiceError
from multi_sensor_calib.nodes import names
from multi_sensor_calib.nodes.common.calls import RemoteAction
from multi_sensor_calib.nodes.common.waiting import submit
from multi_sensor_calib.simulation import Scenario, simulate

OUTAGE_S = 30  # longer than DDS's lease, so that the hosts forget each other


def faults(ros: System, capture: Path, fault: signal.Signals) -> None:
    """Send the signal to each node in turn. It is stopped first, so that the request is sure to be with it by then."""
    up = ros.command("up", "--input", capture, "--only", "cfsu", "sdau", "jcu", "initiator")
    action = RemoteAction(ros.node, Collect, names.COLLECT)

    def calibrate() -> bool:
        with suppress(ServiceError):
            return bool(submit(ros.node, action.call(Collect.Goal(frames=2))).result().results)
        return False

    ros.until(calibrate)
    for name in ("cfsu", "sdau", "jcu", "worker", "initiator"):
        nodes = nodes_under(up.pid)
        victim = nodes.get(name) or children(nodes["jcu"])[0]
        os.kill(victim, signal.SIGSTOP)
        started = time.monotonic()
        pending = submit(ros.node, action.call(Collect.Goal(frames=2)))
        time.sleep(3)
        os.kill(victim, fault)
        error = pending.exception()
        ended = time.monotonic()
        with suppress(ProcessLookupError):
            os.kill(victim, signal.SIGCONT)
        ros.until(calibrate)
        again_s = time.monotonic() - ended
        print(f"{fault.name} {name:10} after {ended - started:3.0f} s: {error}; calibrated again {again_s:.0f} s later")
    ros.kill(up, signal.SIGINT)


def link(ros: System, capture: Path) -> None:
    """Calibrate across two hosts before, during and after an outage of their link."""
    with two_hosts.TwoHosts(ros, capture) as hosts:
        hosts.wait_until_ready()
        hosts.exchanges(1)
        first = hosts.exchanges(10)
        assert not first["error"], first["error"]
        print(f"link up: {first['bytes'] / 1e6:.0f} MB from the SDAU in {first['seconds']:.1f} s")
        hosts.link("down")
        dropped = time.monotonic()
        outcome = hosts.exchanges(10)
        print(f"link down: after {outcome['seconds']:.0f} s: {outcome['error']}")
        time.sleep(max(dropped + OUTAGE_S - time.monotonic(), 0))
        hosts.link("up")
        returned = time.monotonic()
        again = ros.poll(lambda: hosts.exchanges(10), lambda answer: not answer["error"])
        same = again["estimate"] == first["estimate"]
        print(f"link back: calibrated again after {time.monotonic() - returned:.0f} s; the same answer: {same}")


def main() -> None:
    runs = {
        "kill": lambda ros, capture: faults(ros, capture, signal.SIGKILL),
        "stall": lambda ros, capture: faults(ros, capture, signal.SIGSTOP),
        "link": link,
    }
    if not set(sys.argv[1:]) <= set(runs):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        simulation = simulate(scenario=Scenario(neighbours=False))
        capture = Path(folder, "capture")
        write_capture(capture, simulation.rig, simulation.frames)
        for name in sys.argv[1:] or runs:
            with closing(System(tempfile.mkdtemp(dir=folder))) as ros:
                runs[name](ros, capture)


if __name__ == "__main__":
    main()
