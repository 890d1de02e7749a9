"""Where the rig is, and what is around it, at each frame."""

import math
import random
from functools import lru_cache

import numpy as np

from ..model.errors import InputError, require
from ..model.lens import Intrinsics
from ..model.pose import inverse, rigid, rotation_from_rpy, transform
from ..model.rig import Rig, Sensor
from . import boards, rooms, streets
from .light import Light
from .motion import Motion
from .patterns import DEFAULT_BEAMS, covers
from .scenario import Scenario
from .world import World

LOWEST_SENSOR_M = 0.25  # a rig whose origin is not on the ground is lifted until its sensors are clear of it
BODY_SWAY = math.radians(0.7)
SHARPEST_CURVATURE = 1 / 8


class Stage:
    def __init__(self, model: Rig, seed: int, scenario: Scenario) -> None:
        self._seed, self._scenario = int(seed), scenario
        self.lidar_mounts = {name: _mount(name, lidar) for name, lidar in model.lidars.items()}
        self.camera_mounts = {name: _mount(name, camera) for name, camera in model.cameras.items()}
        self.lenses = {name: _lens(name, camera.intrinsics) for name, camera in model.cameras.items()}
        self.beams = {name: lidar.beam or DEFAULT_BEAMS for name, lidar in model.lidars.items()}
        self._scanners = [
            (name, mount @ pose) for name, mount in self.lidar_mounts.items() for pose in scenario.lidar(name).scanners
        ]
        poses = (*(pose for _, pose in self._scanners), *self.camera_mounts.values())
        self._positions = np.array([pose[:3, 3] for pose in poses])

    def chance(self, *purpose: object) -> random.Random:
        """The same random numbers whenever they are for the same purpose."""
        return random.Random(repr((self._seed, *map(str, purpose))))

    def motion(self, index: int) -> Motion:
        scene, rng = self._scenario.scene, self.chance("motion", index)
        x, y, _ = self._positions[0]
        centred = rigid(translation=(-x, -y, max(0, LOWEST_SENSOR_M - self._positions[:, 2].min())))
        if scene in ("roadside", "board"):
            return Motion(rigid(rotation_from_rpy(0, 0, streets.ROADSIDE_HEADING)) @ centred)
        speed = rng.uniform(*self._scenario.speed)
        if scene == "corridor":
            return Motion(centred, speed)
        heading = rng.uniform(-math.pi, math.pi) if scene == "indoor" else rng.gauss(0, 0.12)
        pose = rigid(rotation_from_rpy(rng.gauss(0, BODY_SWAY), rng.gauss(0, BODY_SWAY), heading)) @ centred
        curvature = rng.gauss(0, self._scenario.yaw_rate) / max(speed, 1e-9)
        curvature = min(max(curvature, -SHARPEST_CURVATURE), SHARPEST_CURVATURE)
        return Motion(pose, speed, curvature, rng.uniform(-1, 1) * min(1, speed / 5))

    @lru_cache(32)  # noqa: B019 (one bound on memory, however many stages there are)
    def world(self, index: int) -> World:
        scene, motion = self._scenario.scene, self.motion(index)
        sensors = np.concatenate([transform(motion.pose(time), self._positions) for time in (-0.15, 0, 0.15)])
        here, always = self.chance("scene", index), self.chance("scene")
        if scene == "roadside":
            return streets.roadside(always, here, sensors)
        if scene == "board":
            return boards.board_hall(always, sensors, self._scenario.board, self.board(index))
        if scene == "corridor":
            return rooms.corridor(always, sensors)
        return {"indoor": rooms.hall, "ground": streets.bare_ground}.get(scene, streets.street)(here, sensors)

    @lru_cache(12)  # noqa: B019
    def light(self, index: int) -> Light:
        return Light(self.world(index))

    def board(self, index: int) -> np.ndarray:
        """T_world_board. The board is shown to each camera in turn."""
        require(self.lenses, "a board scene needs a camera")
        name, vehicle = list(self.lenses)[index % len(self.lenses)], self.motion(index).pose(0)

        def scanned(points: np.ndarray) -> np.ndarray:
            views = [
                covers(self._scenario.lidar(lidar), self.beams[lidar], transform(inverse(vehicle @ pose), points))
                for lidar, pose in self._scanners
            ]
            return np.any(views, 0)

        camera = vehicle @ self.camera_mounts[name]
        return boards.board_pose(self.chance("board", index), self._scenario, self.lenses[name], camera, scanned)


def _mount(name: str, sensor: Sensor) -> np.ndarray:
    if sensor.mount is None:
        raise InputError(f"sensor {name!r} needs a mount to be simulated")
    return sensor.mount


def _lens(name: str, intrinsics: Intrinsics | None) -> Intrinsics:
    if intrinsics is None:
        raise InputError(f"camera {name!r} needs intrinsics to be simulated")
    return intrinsics
