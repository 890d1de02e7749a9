"""Calibrates live topics again and again through every node, and measures each process's resources."""

from process_probe import children, footprint, nodes_under

from calib_msgs.srv import Initiate
from multi_sensor_calib.nodes import names
from multi_sensor_calib.wire.client import Client


class Soak:
    def __init__(self, ros, frames):
        self._ros = ros
        self._frames = frames
        self._port = ros.free_port()
        self._up = ros.command("up", "--port", self._port, "--allow-write")
        ros.until(lambda: "listening" in ros.log(self._up) and "LiDARs" in ros.log(self._up))
        self.processes = self._processes()

    def _processes(self):
        nodes = nodes_under(self._up.pid)
        return nodes | {"worker": children(nodes["jcu"])[0]}

    def by_ros(self):
        """Return whether a calibration passes. With a short time-out, the initiator collects for only one round."""
        reply = self._ros.call(Initiate, names.INITIATE, frames=self._frames, timeout=0.01)
        assert not reply.error.code, reply.error.message
        return reply.passed

    def by_tcp(self):
        with Client(port=self._port) as client:
            config = self._ros.until(client.get_config)[0]
            return client.calibrate(config, *client.get_sensor_data(config, self._frames), apply=True).result.passed

    def footprints(self):
        """Return each process's memory in MiB, threads and descriptors, by its name."""
        assert self._processes() == self.processes, f"a process was replaced\n{self._ros.logs()}"
        return {name: footprint(pid) for name, pid in self.processes.items()}
