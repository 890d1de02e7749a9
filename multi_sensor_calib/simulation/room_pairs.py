"""Two LiDARs in a plain room, where one part of the scene is easily taken for another."""

import math
import random
from typing import NamedTuple

import numpy as np

from ..model.data import Frame, Scan
from ..model.pose import inverse
from ..model.rig import Lidar, Rig
from .demo_rig import body_mount
from .lidar import LidarRenderer
from .motion import VehicleMotion
from .rooms import plain_room
from .scenario import LidarModel

PATHS = ("one place", "along the aisle", "straight", "turning")
PLACES, BEAMS = 3, 32


class Layout(NamedTuple):
    """The mounts of the LiDARs `a` and `b`, and the widths of their views in degrees."""

    mounts: tuple[np.ndarray, np.ndarray]
    views_deg: tuple[float, float]
    overlaps: bool


LAYOUTS = {
    "roof and bonnet": Layout((body_mount((0, 0, 1.9)), body_mount((1.5, 0.5, 1.2), (0, 5, 35))), (360, 360), True),
    "roof and side": Layout((body_mount((0, 0, 1.9)), body_mount((0.5, 0.9, 1.1), (0, 5, 90))), (360, 120), True),
    "front and rear": Layout((body_mount((1, 0, 1.7)), body_mount((-1, 0, 1.5), (0, 3, 180))), (120, 120), False),
    "two halves": Layout((body_mount((1, 0, 1.6)), body_mount((-1, 0, 1.6), (0, 0, 180))), (180, 180), False),
    "left and right": Layout(
        (body_mount((0, 0.8, 1.4), (0, 0, 90)), body_mount((0, -0.8, 1.4), (0, 0, -90))), (140, 140), False
    ),
}


class RoomRecording(NamedTuple):
    rig: Rig
    frames: list[Frame]
    truth: np.ndarray  # T_a_b


def record_room(seed: int, room: str, layout: str, path: str, has_mounts: bool = False) -> RoomRecording:
    """Record a rig of one of the `LAYOUTS` in one of the `PLAIN_ROOMS`, at each place of one of the `PATHS`."""
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    (mounts, views_deg, _), renderer = LAYOUTS[layout], LidarRenderer(LidarModel(elevation_deg=(-25, 15)), BEAMS)
    x, y = rng.uniform(-2, 0), rng.uniform(-0.7, 0.7)
    heading = 0 if path == "along the aisle" else rng.uniform(-0.5, 0.5)
    frames = []
    for index in range(1 if path == "one place" else PLACES):
        world, scans = plain_room(random.Random(f"room {seed}"), room, (x, y)), {}
        motion = VehicleMotion(body_mount((0, 0, 0), (0, 0, math.degrees(heading))))
        for name, mount, view_deg in zip("ab", mounts, views_deg, strict=True):
            points = renderer.render(world, motion, mount, 0.0, noise)[0]
            scans[name] = Scan(points[np.degrees(np.abs(np.arctan2(points[:, 1], points[:, 0]))) <= view_deg / 2])
        frames.append(Frame(f"{index:06d}", {}, scans))
        travel = rng.uniform(0.8, 1.4)
        x, y = x + travel * math.cos(heading), y + travel * math.sin(heading)
        heading += rng.uniform(0.3, 0.7) if path == "turning" else 0
    lidars = {name: Lidar(BEAMS, mount=mount if has_mounts else None) for name, mount in zip("ab", mounts, strict=True)}
    return RoomRecording(Rig({}, lidars), frames, inverse(mounts[0]) @ mounts[1])
