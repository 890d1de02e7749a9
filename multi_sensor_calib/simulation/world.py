"""A scene as a table of solids. The ground is z = 0, and the sensors are near x = y = 0."""

import math
import random
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

Triple = tuple[float, float, float]
BOX, CYLINDER, ELLIPSOID, FOLIAGE = range(4)
# Where each property starts in a solid's row. AXES are its own three unit axes, in the world.
CENTRE, AXES, HALF, VELOCITY, SHAPE = 0, 3, 12, 15, 18
COLOUR, REFLECTIVITY, GRAIN, ECHO_GRAIN = 19, 22, 23, 24
INLAY_COLOUR, INLAY_REFLECTIVITY, PERIOD, DUTY, PICTURE = 25, 28, 29, 31, 33
SENSOR_CLEARANCE_M = 0.9


class Paint(NamedTuple):
    colour: Triple
    reflectivity: float
    grain: float = 0.06  # how much the colour is mottled
    echo_grain: float = 0.03  # how much of that same mottling the LiDAR sees


class Inlay(NamedTuple):
    """A grid of rectangles on a box's upright faces, such as windows; or else the world's picture, on its z faces."""

    colour: Triple = (0, 0, 0)
    reflectivity: float = 0.0
    period: tuple[float, float] = (0, 0)  # metres across and up; for the picture, its size
    duty: tuple[float, float] = (0, 0)  # the share of a period that a rectangle fills
    picture: bool = False


PLAIN = Inlay()


@dataclass(frozen=True, eq=False)
class World:
    solids: np.ndarray  # float32, one row each, nearest first
    casts_shadow: np.ndarray
    sun: np.ndarray  # the unit vector towards the light
    sunshine: float  # 0 for an overcast day
    picture: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), np.uint8))  # 1 where there is ink


class Builder:
    """Collects solids. `place` sets where the following ones stand, so that a prop is built around its own origin."""

    def __init__(self, rng: random.Random, sensors: np.ndarray) -> None:
        self.rng = rng
        self._sensors = sensors[:, :2].tolist()
        self._rows: list[tuple[float, ...]] = []
        self._shadows: list[bool] = []
        self._taken: list[Triple] = []
        self.place(0, 0)

    def place(self, x: float, y: float, yaw: float = 0, speed: float = 0) -> None:
        self._place = x, y, math.cos(yaw), math.sin(yaw), speed

    def claim(self, x: float, y: float, radius: float, yaw: float = 0, speed: float = 0) -> bool:
        """Like `place`, but only if no sensor or earlier claim is in the way."""
        if any(math.hypot(x - a, y - b) < radius + SENSOR_CLEARANCE_M for a, b in self._sensors):
            return False
        if any(abs(x - a) < radius + r and math.hypot(x - a, y - b) < 0.6 * (radius + r) for a, b, r in self._taken):
            return False
        self._taken.append((x, y, radius))
        self.place(x, y, yaw, speed)
        return True

    def add(
        self,
        shape: int,
        centre: Triple,
        size: Triple,
        paint: Paint,
        inlay: Inlay = PLAIN,
        turn: np.ndarray | None = None,
        shadow: bool = True,
    ) -> None:
        """A solid of that full size along its own axes, which `turn` rotates. A cylinder's axis is its z."""
        x, y, cos, sin, speed = self._place
        axes = [cos, sin, 0, -sin, cos, 0, 0, 0, 1]
        if turn is not None:
            axes = (turn.T @ np.reshape(axes, (3, 3))).ravel().tolist()
        at = x + cos * centre[0] - sin * centre[1], y + sin * centre[0] + cos * centre[1], centre[2]
        geometry = *at, *axes, size[0] / 2, size[1] / 2, size[2] / 2, speed * cos, speed * sin, 0, shape
        inlaid = *inlay.colour, inlay.reflectivity, *inlay.period, *inlay.duty, inlay.picture
        self._rows.append((*geometry, *paint.colour, *paint[1:], *inlaid))
        self._shadows.append(shadow)

    def paint(self, darkest: float = 0.15, lightest: float = 0.85, tint: float = 0.12, grain: float = 0.06) -> Paint:
        """A random paint. Half of its reflectivity follows its brightness, and half is chance."""
        grey, uniform = self.rng.uniform(darkest, lightest), self.rng.uniform
        warmth = uniform(-tint, 1.5 * tint)
        colour = grey * (1 + warmth), grey * (1 + uniform(-tint, tint) / 3), grey * (1 - warmth)
        return Paint(colour, 0.04 + 0.35 * grey + uniform(0, 0.35), grain, grain / 2)

    def world(self, sunshine: float, lowest_sun_deg: float = 25) -> World:
        azimuth, elevation = self.rng.uniform(0, math.tau), math.radians(self.rng.uniform(lowest_sun_deg, 70))
        sun = np.array([math.cos(azimuth), math.sin(azimuth), math.tan(elevation)]) * math.cos(elevation)
        solids = np.array(self._rows, np.float32)
        origin = np.einsum("nij,nj->ni", solids[:, AXES:HALF].reshape(-1, 3, 3), solids[:, CENTRE:AXES])
        gaps = np.maximum(np.abs(origin) - solids[:, HALF:VELOCITY], 0)
        order = np.argsort(np.linalg.norm(gaps, axis=1), kind="stable")
        return World(solids[order], np.array(self._shadows)[order], sun, sunshine)
