"""A simulated rig in a scenario: its frames, which are rendered when they are read, and the ground truth."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..model.data import Frame, Image, Lazy, Scan
from ..model.errors import InputError, require
from ..model.keys import CAMERA_LIDAR, LIDAR_LIDAR
from ..model.pose import inverse, retract
from ..model.result import Quality, Result
from ..model.rig import TRIGGERED_S, AnySensor, Rig, Sensor
from ..model.stamps import now_ns
from .camera import CameraRenderer
from .demo_rig import demo_rig
from .lidar import LidarRenderer
from .scenario import SWEEP_S, Scenario
from .scenes import SceneGenerator
from .world import Triple

FIRST_STAMP_NS = 1_700_000_000 * 10**9
FRAME_GAP_NS = 5 * 10**9
DARK_EXPOSURE = 0.002  # under one grey level
EDGE_SAMPLES, BOARD_EDGE_SAMPLES = 5, 17

_cached_camera_renderer = lru_cache(8)(CameraRenderer)
_cached_lidar_renderer = lru_cache(8)(LidarRenderer)


class Simulation:
    """The frames of a rig, `model`, whose mounts are the true poses.

    `rig` is what a user would have: that rig without its mounts, and with a `sync_tolerance` if its clocks agree.
    `truth` is T_root_child of every other sensor, and `true_intrinsics` are each camera's, by id.
    """

    def __init__(self, model: Rig, seed: int, count: int, scenario: Scenario) -> None:
        self.model = model
        self.seed = seed
        self.scenario = scenario
        root = model.root
        self._scenes = SceneGenerator(model, seed, scenario)
        self._T_root_vehicle = inverse(self._scenes.lidar_mounts[root])
        self._child_lidar_mounts = {name: mount for name, mount in self._scenes.lidar_mounts.items() if name != root}
        child_mounts = self._child_lidar_mounts | self._scenes.camera_mounts
        self.truth = {name: self._T_root_vehicle @ mount for name, mount in child_mounts.items()}
        self.true_intrinsics = self._scenes.lenses
        self.rig = replace(model, cameras=self._without_truth(model.cameras), lidars=self._without_truth(model.lidars))
        has_one_clock = not any(scenario.camera(name).time_offset_s for name in model.cameras)
        if has_one_clock and model.settings.sync_tolerance is None:
            self.rig = replace(self.rig, settings=model.settings.with_sync_tolerance(TRIGGERED_S))
        self.frames = [self.frame(index) for index in range(count)]

    def frame(self, index: int) -> Frame:
        """Return any frame, also past the end of `frames`. It is the same each time it is read."""
        lidars = self.model.lidars
        has_neighbours = self.scenario.neighbours and self.scenario.scene != "board"
        return Frame(
            f"{index:06d}",
            Lazy(self.model.cameras, lambda name: self._image(index, name)),
            Lazy(lidars, lambda name: self._scan(index, name, sweep=0)),
            Lazy(lidars if has_neighbours else (), lambda name: self._scan(index, name, sweep=1)),
        )

    def knocked(
        self, sensor_id: str, degrees: float = 1.0, axis: Triple = (0, 1, 0), shift: Triple = (0, 0, 0)
    ) -> "Simulation":
        """Return the same drive with that sensor rotated about its own `axis`, and moved by `shift` metres."""
        increment = np.r_[np.radians(degrees) * _unit(axis), shift]
        if sensor_id in self.model.cameras:
            model = replace(self.model, cameras=_with_one_moved(self.model.cameras, sensor_id, increment))
        elif sensor_id in self.model.lidars:
            model = replace(self.model, lidars=_with_one_moved(self.model.lidars, sensor_id, increment))
        else:
            raise InputError(f"the rig has no sensor {sensor_id!r}")
        return Simulation(model, self.seed, len(self.frames), self.scenario)

    def true_results(self) -> list[Result]:
        """Return the results that a flawless calibration would give now: the cameras', and then the LiDARs'."""
        quality = Quality("scene", assumptions=("this is a simulation's truth, not a calibration",))
        stamp_ns = now_ns()

        def result(pair_type: str, name: str, mount: np.ndarray) -> Result:
            extrinsic = self._T_root_vehicle @ mount
            return Result(self.model.root, name, extrinsic, quality, stamp_ns, pair_type, self.model.vehicle_id)

        cameras = [
            replace(result(CAMERA_LIDAR, name, mount), intrinsics=self._scenes.lenses[name])
            for name, mount in self._scenes.camera_mounts.items()
        ]
        return cameras + [result(LIDAR_LIDAR, name, mount) for name, mount in self._child_lidar_mounts.items()]

    def velocity(self, index: int, lidar_id: str) -> np.ndarray:
        """Return the true `Scan.velocity` of that frame's scan."""
        return self._scenes.motion(index).velocity(self._scenes.lidar_mounts[lidar_id])

    def board_pose(self, index: int) -> np.ndarray:
        """Return the true T_root_board of the pattern's centre, with x along its rows, y down and z into the board."""
        T_world_root = self._scenes.motion(index).pose(0) @ self._scenes.lidar_mounts[self.model.root]
        return inverse(T_world_root) @ self._scenes.board_pose(index)

    def _image(self, index: int, name: str) -> Image:
        model = self.scenario.camera(name)
        scene = self.scenario.scene
        trigger_delay = 0.0
        if model.triggered:
            optical_axis = self.truth[name][:3, 2]
            trigger_delay = self._lidar_renderer(self.model.root).time_towards(optical_axis)
        time = trigger_delay + model.time_offset_s
        scene_index = -1 - index if scene == "mismatched" else index
        rng = self._noise_rng(index, "image", name)
        exposure = DARK_EXPOSURE if scene == "darkness" else rng.uniform(0.9, 1.15)
        motion, mount = self._scenes.motion(scene_index), self._scenes.camera_mounts[name]
        samples = BOARD_EDGE_SAMPLES if scene == "board" else EDGE_SAMPLES
        renderer = _cached_camera_renderer(self._scenes.lenses[name], model, samples)
        pixels = renderer.render(self._scenes.shader(scene_index), motion, mount, time, exposure, rng)
        return Image(pixels, _stamp_ns(index, trigger_delay))

    def _scan(self, index: int, name: str, sweep: int) -> Scan:
        """Render the frame's own sweep (0), or the one that follows it (1)."""
        time = sweep * SWEEP_S
        rng = self._noise_rng(index, "scan", name, sweep)
        world, motion = self._scenes.world(index), self._scenes.motion(index)
        points, times = self._lidar_renderer(name).render(world, motion, self._scenes.lidar_mounts[name], time, rng)
        return Scan(points, _stamp_ns(index, time), times, deskewed=self.model.lidars[name].deskewed)

    def _lidar_renderer(self, name: str) -> LidarRenderer:
        return _cached_lidar_renderer(self.scenario.lidar(name), self._scenes.beams[name])

    def _noise_rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(self._scenes.rng(*purpose).getrandbits(64))

    def _without_truth(self, sensors: Mapping[str, AnySensor]) -> dict[str, AnySensor]:
        """Return the sensors with no hints, and with no mounts unless the scenario keeps rough ones."""
        return {
            name: replace(sensor, mount=self._rough_mount(name, sensor), hint=None) for name, sensor in sensors.items()
        }

    def _rough_mount(self, name: str, sensor: Sensor) -> np.ndarray | None:
        """Return the mount with the scenario's error in a random direction. The root's stays exact."""
        if not self.scenario.rough_mounts or sensor.mount is None:
            return None
        if sensor is self.model.lidars[self.model.root]:
            return sensor.mount
        degrees, metres = self.scenario.rough_mounts
        axis, direction = map(_unit, self._noise_rng("mount", name).standard_normal((2, 3)))
        return retract(sensor.mount, np.r_[np.radians(degrees) * axis, metres * direction])


def simulate(model: Rig | None = None, seed: int = 0, frames: int = 10, scenario: Scenario | None = None) -> Simulation:
    """Simulate a rig whose sensors' `mount`s are their true poses; by default the demo's, standing in streets."""
    return Simulation(model or demo_rig(), seed, frames, scenario or Scenario())


def _with_one_moved(sensors: Mapping[str, AnySensor], sensor_id: str, increment: np.ndarray) -> dict[str, AnySensor]:
    """Return the sensors, with a pose increment (rotation vector, translation) applied to that one's mount."""
    require(np.isfinite(increment).all(), "a knock needs a finite angle and shift, and an axis that is not zero")
    sensor = sensors[sensor_id]
    assert sensor.mount is not None
    return {**sensors, sensor_id: replace(sensor, mount=retract(sensor.mount, increment))}


def _stamp_ns(index: int, seconds: float) -> int:
    return FIRST_STAMP_NS + index * FRAME_GAP_NS + round(seconds * 1e9)


def _unit(vector: Any) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.divide(vector, np.linalg.norm(vector))
