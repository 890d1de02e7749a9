"""Repeated calibrations of live topics through every node, and what each process holds after each."""

from process_probe import children, footprint, nodes_under

from calib_msgs.srv import Initiate
from multi_sensor_calib.nodes import names
from multi_sensor_calib.wire.client import Client


class Soak:
    def __init__(self, ros, frames):
        self._ros, self._frames, self._port = ros, frames, ros.free_port()
        self._up = ros.command("up", "--port", self._port, "--allow-write")
        ros.until(lambda: "listening" in ros.log(self._up) and "LiDARs" in ros.log(self._up))
        self.processes = self._processes()

    def _processes(self):
        nodes = nodes_under(self._up.pid)
        return nodes | {"worker": children(nodes["jcu"])[0]}

    def by_ros(self):
        """Whether it passed. With a short time-out, the initiator solves what one round of collecting brings."""
        reply = self._ros.call(Initiate, names.INITIATE, frames=self._frames, timeout=0.01)
        assert not reply.error.code, reply.error.message
        return reply.passed

    def by_tcp(self):
        with Client(port=self._port) as client:
            config = self._ros.until(client.get_config)[0]
            return client.calibrate(config, *client.get_sensor_data(config, self._frames), apply=True).result.passed

    def footprints(self):
        """Of each process: MiB, threads and descriptors."""
        assert self._processes() == self.processes, f"a process was replaced\n{self._ros.logs()}"
        return {name: footprint(pid) for name, pid in self.processes.items()}
