"""The real nodes on a simulated recording, for the wire's benchmarks."""

import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

import numpy as np
from raw_wire import ask
from ros_system import System

from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.simulation import demo_rig, simulate


@dataclass
class Running:
    ros: System
    port: int
    capture: Path
    bridge: Any

    def status(self, field: str) -> int:
        """A number from the bridge's /proc status, where sizes are in KiB."""
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.bridge.pid}/status").read_text())[0])

    def forget_peak(self) -> int:
        """Start the peak afresh from the memory now in use, and return that in KiB."""
        Path(f"/proc/{self.bridge.pid}/clear_refs").write_text("5")
        return self.status("VmRSS")

    def answers(self) -> bool:
        with suppress(ConnectionError):
            return ask(self.port, op="get_config")["ok"]
        return False


@contextmanager
def running(frames: int, resolution: tuple[int, int], **bridge: Any) -> Iterator[Running]:
    rig, (width, height) = demo_rig(), resolution
    camera = rig.cameras["front"]
    matrix = np.array([[0.68 * width, 0, width / 2], [0, 0.68 * width, height / 2], [0, 0, 1]])
    lens = replace(camera.intrinsics, resolution=resolution, matrix=matrix)
    simulation = simulate(replace(rig, cameras={"front": replace(camera, intrinsics=lens)}), 0, frames)
    with tempfile.TemporaryDirectory() as scratch:
        ros, capture = System(scratch), Path(scratch, "capture")
        try:
            write_capture(capture, simulation.rig, simulation.frames)
            ros.start("cfsu", store=Path(scratch, "store"), input=capture)
            ros.start("sdau", input=capture)
            ros.start("jcu")
            port = ros.free_port()
            system = Running(ros, port, capture, ros.start("bridge", port=port, **bridge))
            ros.until(system.answers, 600)
            yield system
        finally:
            ros.close()
