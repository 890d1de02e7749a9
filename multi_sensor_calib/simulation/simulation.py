"""A rig in a scenario: its frames, made when they are read, and the truth."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..model.data import Frame, Image, Lazy, Scan
from ..model.errors import require
from ..model.keys import CAMERA_LIDAR, LIDAR_LIDAR
from ..model.pose import inverse, retract
from ..model.result import Quality, Result
from ..model.rig import Rig
from ..model.stamps import now_ns
from .camera import Imager
from .demo_rig import demo_rig
from .lidar import Scanner
from .scenario import SWEEP_S, Scenario
from .stage import Stage
from .world import Triple

FIRST_STAMP_NS = 1_700_000_000 * 10**9
FRAME_GAP_NS = 5 * 10**9
DARK_EXPOSURE = 0.002  # under one grey level
EDGE_SAMPLES, BOARD_EDGE_SAMPLES = 5, 17

_imager, _scanner = lru_cache(8)(Imager), lru_cache(8)(Scanner)


class Simulation:
    """`rig` is what a user would have: no mounts. `truth` is T_root_child of every other sensor, by id."""

    def __init__(self, model: Rig, seed: int, count: int, scenario: Scenario) -> None:
        self.model, self.seed, self.scenario = model, seed, scenario
        root = model.root
        self._stage = stage = Stage(model, seed, scenario)
        children = {name: mount for name, mount in stage.lidar_mounts.items() if name != root} | stage.camera_mounts
        self.truth = {name: inverse(stage.lidar_mounts[root]) @ mount for name, mount in children.items()}
        self.rig = replace(model, cameras=self._as_known(model.cameras), lidars=self._as_known(model.lidars))
        self.frames = [self.frame(index) for index in range(count)]

    def frame(self, index: int) -> Frame:
        """Any frame, also past the end of `frames`. It is the same each time it is read."""
        lidars = self.model.lidars
        following = lidars if self.scenario.neighbours and self.scenario.scene != "board" else ()
        return Frame(
            f"{index:06d}",
            Lazy(self.model.cameras, lambda name: self._image(index, name)),
            Lazy(lidars, lambda name: self._scan(index, name, 0)),
            Lazy(following, lambda name: self._scan(index, name, 1)),
        )

    def knocked(
        self, sensor_id: str, degrees: float = 1.0, axis: Triple = (0, 1, 0), shift: Triple = (0, 0, 0)
    ) -> "Simulation":
        """The same drive after that sensor has turned about, and moved along, its own axes."""
        kind = "cameras" if sensor_id in self.model.cameras else "lidars"
        changed: dict[str, Any] = {kind: dict(getattr(self.model, kind))}
        require(sensor_id in changed[kind], f"the rig has no sensor {sensor_id!r}")
        sensor, step = changed[kind][sensor_id], np.r_[np.radians(degrees) * _unit(axis), shift]
        require(np.isfinite(step).all(), "a knock needs a finite angle and shift, and an axis that is not zero")
        changed[kind][sensor_id] = replace(sensor, mount=retract(sensor.mount, step))
        return Simulation(replace(self.model, **changed), self.seed, len(self.frames), self.scenario)

    def true_results(self) -> list[Result]:
        """The truth as a flawless calibration would give it, just now."""
        stage, root, now = self._stage, self.model.root, now_ns()
        back, vehicle = inverse(stage.lidar_mounts[root]), self.model.vehicle_id
        quality = Quality("scene", assumptions=("this is a simulation's truth, not a calibration",))
        cameras = [(name, mount, CAMERA_LIDAR, stage.lenses[name]) for name, mount in stage.camera_mounts.items()]
        lidars = [(name, mount, LIDAR_LIDAR, None) for name, mount in stage.lidar_mounts.items() if name != root]
        return [
            Result(root, name, back @ mount, quality, now, kind, vehicle, intrinsics=lens)
            for name, mount, kind, lens in (*cameras, *lidars)
        ]

    def velocity(self, index: int, lidar_id: str) -> np.ndarray:
        """The true `Scan.velocity` of that frame's scan."""
        return self._stage.motion(index).velocity(self._stage.lidar_mounts[lidar_id])

    def board_pose(self, index: int) -> np.ndarray:
        """The true T_root_board: the pattern's centre, with x along its rows, y down and z into the board."""
        stage = self._stage
        return inverse(stage.motion(index).pose(0) @ stage.lidar_mounts[self.model.root]) @ stage.board(index)

    def _image(self, index: int, name: str) -> Image:
        stage, model, scene = self._stage, self.scenario.camera(name), self.scenario.scene
        delay = self._scanner(self.model.root).time_towards(self.truth[name][:3, 2]) if model.triggered else 0.0
        shown = -1 - index if scene == "mismatched" else index
        time, rng = delay + model.time_offset_s, self._noise(index, "image", name)
        exposure = DARK_EXPOSURE if scene == "darkness" else rng.uniform(0.9, 1.15)
        pose = stage.motion(shown).pose(time) @ stage.camera_mounts[name]
        imager = _imager(stage.lenses[name], model, BOARD_EDGE_SAMPLES if scene == "board" else EDGE_SAMPLES)
        return Image(imager.render(stage.light(shown), pose, time, exposure, rng), _stamp(index, delay))

    def _scan(self, index: int, name: str, sweep: int) -> Scan:
        stage, time, rng = self._stage, sweep * SWEEP_S, self._noise(index, "scan", name, sweep)
        world, motion = stage.world(index), stage.motion(index)
        points, times = self._scanner(name).scan(world, motion, stage.lidar_mounts[name], time, rng)
        return Scan(points, _stamp(index, time), times, deskewed=self.model.lidars[name].deskewed)

    def _scanner(self, name: str) -> Scanner:
        return _scanner(self.scenario.lidar(name), self._stage.beams[name])

    def _noise(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(self._stage.chance(*purpose).getrandbits(64))

    def _as_known(self, sensors: Any) -> dict[str, Any]:
        """The sensors without their true poses."""
        known = {}
        for name, sensor in sensors.items():
            mount = None
            if self.scenario.rough_mounts:
                degrees, metres = self.scenario.rough_mounts
                axis, shift = map(_unit, self._noise("mount", name).standard_normal((2, 3)))
                error = np.r_[np.radians(degrees) * axis, metres * shift]
                mount = retract(sensor.mount, error * (sensor is not self.model.lidars[self.model.root]))
            known[name] = replace(sensor, mount=mount, hint=None)
        return known


def simulate(model: Rig | None = None, seed: int = 0, frames: int = 10, scenario: Scenario | None = None) -> Simulation:
    """Simulate a rig whose sensors' `mount`s are their true poses; by default the demo's, standing in streets."""
    return Simulation(model or demo_rig(), seed, frames, scenario or Scenario())


def _stamp(index: int, seconds: float) -> int:
    return FIRST_STAMP_NS + index * FRAME_GAP_NS + round(seconds * 1e9)


def _unit(vector: Any) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.divide(vector, np.linalg.norm(vector))
