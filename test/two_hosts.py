"""A vehicle and a workstation: two network namespaces with one link between them, and none to anything else.

Run as a script, it is a client of the bridge.
"""

import json
import os
import shutil
import subprocess
import sys
import time

from multi_sensor_calib.model.errors import ServiceError
from multi_sensor_calib.wire.client import Client

ADDRESSES = {"vehicle": "10.51.56.1/30", "workstation": "10.51.56.2/30"}
NODES = {"vehicle": ("cfsu", "sdau"), "workstation": ("jcu", "bridge")}
OWN_SHARED_MEMORY = 'mount -t tmpfs tmpfs /dev/shm && exec "$@"'


def is_possible():
    """Return whether this process may make network namespaces."""
    if not shutil.which("ip") or os.geteuid() != 0:
        return False
    return subprocess.run(["unshare", "-nm", "true"]).returncode == 0


def address_of(host):
    return ADDRESSES[host].partition("/")[0]


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


def _has_link(name):
    return b"state UP" in subprocess.check_output(["ip", "-n", name, "link", "show", "link0"])


class TwoHosts:
    def __init__(self, ros, capture, *bridge_options):
        self._ros = ros
        self._capture = capture
        self._bridge_options = bridge_options
        self._names = {host: f"calib-{host}-{os.getpid()}" for host in ADDRESSES}
        self._env = ros.env | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}  # whose only subnet is our link
        self._running = {}

    def __enter__(self):
        for name in self._names.values():
            _ip("netns", "add", name)
        vehicle, workstation = self._names.values()
        _ip("-n", vehicle, "link", "add", "link0", "type", "veth", "peer", "name", "link0", "netns", workstation)
        for host, name in self._names.items():
            _ip("-n", name, "address", "add", ADDRESSES[host], "dev", "link0")
            for link in ("lo", "link0"):
                _ip("-n", name, "link", "set", link, "up")
        self._ros.until(lambda: all(map(_has_link, self._names.values())))  # DDS looks only once, at its start
        for host, nodes in NODES.items():
            up = "-m", "multi_sensor_calib", "up", "--input", self._capture, "--only", *nodes, *self._bridge_options
            self._running[host] = self._ros.run(*self._on(host, *up), env=self._env)
        return self

    def __exit__(self, *_):
        for name in self._names.values():
            _ip("netns", "delete", name)

    def _on(self, host, *arguments):
        return "ip", "netns", "exec", self._names[host], "sh", "-c", OWN_SHARED_MEMORY, "-", sys.executable, *arguments

    def wait_until_ready(self):
        self._ros.until(lambda: "listening" in self._ros.log(self._running["workstation"]))

    def link(self, state):
        _ip("-n", self._names["vehicle"], "link", "set", "link0", state)

    def exchanges(self, frames, host="workstation"):
        """Get a configuration, data and a calibration through the bridge from that host, and return the outcome."""
        address = "127.0.0.1" if host == "workstation" else address_of("workstation")
        return json.loads(subprocess.check_output(self._on(host, __file__, str(frames), address)))


def _exchanges(frames, address):
    started = time.monotonic()
    try:
        with Client(address) as client:
            [config] = client.get_config()
            images, scans = client.get_sensor_data(config, frames)
            transfer_s = time.monotonic() - started
            result = client.calibrate(config, images, scans).result
    except ServiceError as error:
        return {"error": error.message, "seconds": time.monotonic() - started}
    size = sum(record.image.pixels.nbytes for record in images) + sum(record.scan.points.nbytes for record in scans)
    return {"error": "", "seconds": transfer_s, "bytes": size, "estimate": result.estimate.tolist()}


if __name__ == "__main__":
    print(json.dumps(_exchanges(int(sys.argv[1]), sys.argv[2])))
