"""The running nodes, and a calibration through each of their interfaces."""

import socket
from collections.abc import Callable
from pathlib import Path

from ros_system import System, free_port

from calib_msgs.srv import CalibrateRig, CheckDrift
from multi_sensor_calib.nodes import names
from multi_sensor_calib.nodes.convert import frame_msg, records_of, result_msg, rig_msg
from multi_sensor_calib.wire.arrays import BASE64, PLAIN
from multi_sensor_calib.wire.client import Client
from multi_sensor_calib.wire.rig_tables import FrameRecords

from .workloads import Workload


class RunningNodes:
    """Calibrates from arrays in memory to results, so that a timing includes making and reading the messages."""

    def __init__(self, scratch: Path, recording: Path) -> None:
        self.ros = System(scratch)
        self.port = free_port()
        self.ros.start("cfsu", store=scratch / "store", input=recording)
        self.ros.start("sdau", input=recording)
        self.ros.start("jcu")
        self.bridge = self.ros.start("bridge", port=self.port)

    def ready(self) -> "RunningNodes":
        """Wait until the bridge and the JCU serve."""

        def listening() -> bool:
            with socket.socket() as link:
                return link.connect_ex(("127.0.0.1", self.port)) == 0

        self.ros.until(listening)
        self.ros.client(CalibrateRig, names.CALIBRATE_RIG)
        return self

    def calibrations(self, workload: Workload) -> dict[str, Callable[[], list[bool]]]:
        """Return, by interface, a function that calibrates the workload and says which results passed."""
        return {
            "ROS service": lambda: self._by_service(workload),
            "TCP, base64": lambda: self._by_tcp(workload, BASE64),
            "TCP, plain": lambda: self._by_tcp(workload, PLAIN),
        }

    def check(self, workload: Workload) -> list[bool]:
        results = list(map(result_msg, workload.truth))
        reply = self.ros.call(CheckDrift, names.CHECK_DRIFT, results=results, **_fields(workload))
        assert not reply.error.code, reply.error.message
        return [check.state == "aligned" for check in reply.checks]

    def _by_service(self, workload: Workload) -> list[bool]:
        reply = self.ros.call(CalibrateRig, names.CALIBRATE_RIG, **_fields(workload))
        assert not reply.error.code, reply.error.message
        return [not result.calib_status for result in reply.results]

    def _by_tcp(self, workload: Workload, encoding: str) -> list[bool]:
        frames = [FrameRecords(frame.name, *records_of(workload.rig, frame)) for frame in workload.frames]
        with Client(port=self.port, array_encoding=encoding) as client:
            return [calibration.result.passed for calibration in client.calibrate_rig(workload.rig, frames)]


def _fields(workload: Workload) -> dict:
    return {"rig": rig_msg(workload.rig), "frames": [frame_msg(workload.rig, frame) for frame in workload.frames]}
