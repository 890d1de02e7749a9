"""Generates each frame's scene: the vehicle's motion, and the world around it."""

import math
import random
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..model.errors import InputError, require
from ..model.lens import Intrinsics
from ..model.lens_errors import with_errors
from ..model.pose import inverse, rigid, rotation_from_rpy, transform
from ..model.rig import Rig, Sensor
from . import boards, rooms, streets
from .motion import VehicleMotion
from .patterns import DEFAULT_BEAMS, in_field_of_view
from .scenario import Scenario
from .shading import Shader
from .world import World

LOWEST_SENSOR_M = 0.25  # a rig whose origin is not on the ground is lifted until its sensors are clear of it
BODY_SWAY = math.radians(0.7)  # the standard deviation of the vehicle's roll and pitch
SHARPEST_CURVATURE = 1 / 8
CLEAR_TIMES_S = (-0.15, 0, 0.15)  # props keep clear of where the sensors are at these times around a frame


class SceneGenerator:
    """Gives the same scene for the same seed and frame index, in whatever order frames are asked for."""

    def __init__(self, model: Rig, seed: int, scenario: Scenario) -> None:
        self._seed = int(seed)
        self._scenario = scenario
        self.lidar_mounts = {name: _required_mount(name, lidar) for name, lidar in model.lidars.items()}
        self.camera_mounts = {name: _required_mount(name, camera) for name, camera in model.cameras.items()}
        self.lenses = {name: _true_lens(name, camera.intrinsics, scenario) for name, camera in model.cameras.items()}
        self.beams = {name: lidar.beam or DEFAULT_BEAMS for name, lidar in model.lidars.items()}
        self._scanners = [  # each scanner's LiDAR id and T_vehicle_scanner
            (name, mount @ pose) for name, mount in self.lidar_mounts.items() for pose in scenario.lidar(name).scanners
        ]
        poses = [pose for _, pose in self._scanners] + list(self.camera_mounts.values())
        self._sensor_positions = np.array([pose[:3, 3] for pose in poses])

    def rng(self, *purpose: object) -> random.Random:
        """Return a generator whose numbers depend only on the seed and the purpose."""
        return random.Random(repr((self._seed, *map(str, purpose))))

    def motion(self, index: int) -> VehicleMotion:
        """Return the vehicle's motion in that frame. The root's scanner is above the world's origin."""
        scene = self._scenario.scene
        x, y, _ = self._sensor_positions[0]
        lift = max(0, LOWEST_SENSOR_M - self._sensor_positions[:, 2].min())
        centred = rigid(translation=(-x, -y, lift))
        if scene in ("roadside", "board"):
            return VehicleMotion(rigid(rotation_from_rpy(0, 0, streets.ROADSIDE_HEADING)) @ centred)
        rng = self.rng("motion", index)
        speed = rng.uniform(*self._scenario.speed)
        if scene == "corridor":
            return VehicleMotion(centred, speed)
        heading = rng.uniform(-math.pi, math.pi) if scene == "indoor" else rng.gauss(0, 0.12)
        roll, pitch = rng.gauss(0, BODY_SWAY), rng.gauss(0, BODY_SWAY)
        pose = rigid(rotation_from_rpy(roll, pitch, heading)) @ centred
        curvature = rng.gauss(0, self._scenario.yaw_rate) / max(speed, 1e-9)
        curvature = min(max(curvature, -SHARPEST_CURVATURE), SHARPEST_CURVATURE)
        acceleration = rng.uniform(-1, 1) * min(1, speed / 5)
        return VehicleMotion(pose, speed, curvature, acceleration)

    @lru_cache(32)  # noqa: B019 (one bound on memory, however many generators there are)
    def world(self, index: int) -> World:
        scene = self._scenario.scene
        motion = self.motion(index)
        sensors = np.concatenate([transform(motion.pose(time), self._sensor_positions) for time in CLEAR_TIMES_S])
        per_frame_rng = self.rng("scene", index)
        fixed_rng = self.rng("scene")
        if scene == "roadside":
            return streets.roadside(fixed_rng, per_frame_rng, sensors)
        if scene == "board":
            return boards.board_hall(fixed_rng, sensors, self._scenario.board, self.board_pose(index))
        if scene == "corridor":
            return rooms.corridor(fixed_rng, sensors)
        if scene == "indoor":
            return rooms.hall(per_frame_rng, sensors)
        if scene == "ground":
            return streets.bare_ground(per_frame_rng, sensors)
        slope = self.rng("slope", index).gauss(0, self._scenario.slope)
        return replace(streets.street(per_frame_rng, sensors), slope=slope)

    @lru_cache(12)  # noqa: B019
    def shader(self, index: int) -> Shader:
        return Shader(self.world(index))

    def board_pose(self, index: int) -> np.ndarray:
        """Return T_world_board in that frame. The board is shown to each camera in turn."""
        require(self.lenses, "a board scene needs a camera")
        camera_id = list(self.lenses)[index % len(self.lenses)]
        T_world_vehicle = self.motion(index).pose(0)

        def is_scanned(points: np.ndarray) -> np.ndarray:
            scanned = np.zeros(len(points), bool)
            for lidar_id, T_vehicle_scanner in self._scanners:
                in_scanner = transform(inverse(T_world_vehicle @ T_vehicle_scanner), points)
                scanned |= in_field_of_view(self._scenario.lidar(lidar_id), self.beams[lidar_id], in_scanner)
            return scanned

        rng = self.rng("board", index)
        T_world_camera = T_world_vehicle @ self.camera_mounts[camera_id]
        return boards.random_board_pose(rng, self._scenario, self.lenses[camera_id], T_world_camera, is_scanned)


def _required_mount(name: str, sensor: Sensor) -> np.ndarray:
    if sensor.mount is None:
        raise InputError(f"sensor {name!r} needs a mount to be simulated")
    return sensor.mount


def _true_lens(name: str, intrinsics: Intrinsics | None, scenario: Scenario) -> Intrinsics:
    if intrinsics is None:
        raise InputError(f"camera {name!r} needs intrinsics to be simulated")
    errors = scenario.camera(name).intrinsics_errors
    return with_errors(intrinsics, np.array(errors)) if errors else intrinsics
