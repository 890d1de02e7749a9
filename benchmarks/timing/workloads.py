"""The inputs that are timed: simulated, and held in memory so that making them costs the timings nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from multi_sensor_calib import Frame, Intrinsics, Lidar, Result, Rig
from multi_sensor_calib.compute.parallel import parallel_map
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.simulation import Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount, camera_mount

TWO_MEGAPIXELS, EIGHT_MEGAPIXELS = (1920, 1080), (3840, 2160)


@dataclass(eq=False)
class Workload:
    rig: Rig
    frames: Sequence[Frame]
    truth: list[Result]
    scratch: Path

    def first(self, count: int) -> "Workload":
        return replace(self, frames=self.frames[:count])

    @cached_property
    def capture(self) -> Path:
        folder = Path(mkdtemp(dir=self.scratch))
        write_capture(folder, self.rig, self.frames)
        return folder


def loaded(frame: Frame) -> Frame:
    """Return the frame with all of its data in memory."""
    return Frame(frame.name, dict(frame.images), dict(frame.scans), dict(frame.neighbours))


def simulated(scratch: Path, model: Rig, frames: int, scenario: Scenario | None = None) -> Workload:
    simulation = simulate(model, 1, frames, replace(scenario or Scenario(), neighbours=False))
    return Workload(simulation.rig, parallel_map(loaded, simulation.frames), simulation.true_results(), scratch)


def with_resolution(resolution: tuple[int, int]) -> Rig:
    """Return the demo's rig at that resolution, with the same horizontal field of view."""
    rig = demo_rig()
    width, height = resolution
    camera = rig.cameras["front"]
    focal = camera.intrinsics.matrix[0, 0] * width / camera.intrinsics.resolution[0]
    matrix = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    lens = Intrinsics(resolution, matrix, camera.intrinsics.distortion)
    return replace(rig, cameras={"front": replace(camera, intrinsics=lens)})


def surround() -> Rig:
    """Return the demo's rig with six cameras, 60° apart."""
    rig = demo_rig()
    cameras = dict(rig.cameras)
    for yaw in range(60, 360, 60):
        position = 1.1 + 0.6 * np.cos(np.radians(yaw)), 0.6 * np.sin(np.radians(yaw)), 1.6
        cameras[f"at{yaw}"] = replace(cameras["front"], mount=camera_mount(position, (0, 2, yaw)))
    return replace(rig, cameras=cameras)


def two_lidars() -> Rig:
    rig = demo_rig()
    side = Lidar(32, mount=body_mount((2, 0.9, 1.3), (0, 8, 70)))
    return replace(rig, cameras={}, lidars={**rig.lidars, "side": side})
