"""A scene as a table of solids, and its builder. The ground is z = 0, and the sensors are near x = y = 0."""

import math
import random
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

Triple = tuple[float, float, float]
BOX, CYLINDER, ELLIPSOID, FOLIAGE = range(4)

# The column at which each property starts in a solid's row.
CENTRE = 0
AXES = 3  # its own three unit axes, in the world
HALF_SIZE = 12
VELOCITY = 15
SHAPE = 18
COLOUR = 19  # from here on, the fields of Material
REFLECTIVITY = 22
COLOUR_TEXTURE = 23
REFLECTIVITY_TEXTURE = 24
DECAL_COLOUR = 25  # from here on, the fields of Decal
DECAL_REFLECTIVITY = 28
DECAL_PERIOD = 29
DECAL_FILL = 31
DECAL_IS_IMAGE = 33

SENSOR_CLEARANCE_M = 0.9
CLOSEST_SPACING = 0.6  # of two props, as a share of the sum of their radii
HIGHEST_SUN_DEG = 70


class Material(NamedTuple):
    colour: Triple
    reflectivity: float
    colour_texture: float = 0.06  # the relative standard deviation that the noise texture gives the colour
    reflectivity_texture: float = 0.03  # and that the same texture gives the reflectivity


class Decal(NamedTuple):
    """A pattern on a box: a grid of rectangles on its sides, such as windows, or the world's image on its -z face."""

    colour: Triple = (0, 0, 0)
    reflectivity: float = 0.0
    period: tuple[float, float] = (0, 0)  # metres across and up; for the image, its size
    fill: tuple[float, float] = (0, 0)  # the share of a period that a rectangle fills
    is_image: bool = False


NO_DECAL = Decal()


@dataclass(frozen=True, eq=False)
class World:
    solids: np.ndarray  # float32, one row each, nearest first
    casts_shadow: np.ndarray
    sun: np.ndarray  # the unit vector towards the light
    sunshine: float  # 0 for an overcast day
    decal_image: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), np.uint8))  # 1 where there is ink
    slope: float = 0.0  # the ground's gradient along x; it stays the plane z = 0, so upright things lean by this much

    def to_upright(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Shear rays (4, N) and (3, N) into the frame of the solids. Also return the factor on their lengths."""
        if not self.slope:
            return origins, directions, np.ones(1, np.float32)
        origins, directions = origins.copy(), directions.copy()
        for vectors in (origins, directions):
            vectors[0] -= np.float32(self.slope) * vectors[2]
        lengths = np.sqrt((directions * directions).sum(0))
        return origins, directions / lengths, lengths


class WorldBuilder:
    """Collects solids. Each is given in a local frame, so that a prop is built around its own origin.

    `sensors` are the positions (N, 3) that props must keep clear of.
    """

    def __init__(self, rng: random.Random, sensors: np.ndarray) -> None:
        self.rng = rng
        self._sensors = sensors[:, :2].tolist()
        self._rows: list[tuple[float, ...]] = []
        self._casts_shadow: list[bool] = []
        self._occupied: list[Triple] = []  # x, y and radius
        self.move_to(0, 0)

    def move_to(self, x: float, y: float, yaw: float = 0, speed: float = 0) -> None:
        """Set the local frame of the solids that follow, and their speed along its x axis."""
        self._origin = x, y
        self._yaw = yaw
        self._speed = speed

    def try_occupy(self, x: float, y: float, radius: float, yaw: float = 0, speed: float = 0) -> bool:
        """Reserve a circle and move to its centre, unless a sensor or a prop is in the way. Return whether it did."""
        for sensor_x, sensor_y in self._sensors:
            if math.hypot(x - sensor_x, y - sensor_y) < radius + SENSOR_CLEARANCE_M:
                return False
        for other_x, other_y, other_radius in self._occupied:
            spacing = CLOSEST_SPACING * (radius + other_radius)
            if abs(x - other_x) < spacing and math.hypot(x - other_x, y - other_y) < spacing:
                return False
        self._occupied.append((x, y, radius))
        self.move_to(x, y, yaw, speed)
        return True

    def add(
        self,
        shape: int,
        centre: Triple,
        size: Triple,
        material: Material,
        decal: Decal = NO_DECAL,
        rotation: np.ndarray | None = None,
        shadow: bool = True,
    ) -> None:
        """Add a solid of that full size along its own axes. `rotation` is R_local_solid. A cylinder's axis is its z."""
        x, y = self._origin
        cos, sin = math.cos(self._yaw), math.sin(self._yaw)
        position = x + cos * centre[0] - sin * centre[1], y + sin * centre[0] + cos * centre[1], centre[2]
        axes = [cos, sin, 0, -sin, cos, 0, 0, 0, 1]
        if rotation is not None:
            axes = (rotation.T @ np.reshape(axes, (3, 3))).ravel().tolist()
        half_size = size[0] / 2, size[1] / 2, size[2] / 2
        velocity = self._speed * cos, self._speed * sin, 0
        material_fields = *material.colour, *material[1:]
        decal_fields = *decal.colour, decal.reflectivity, *decal.period, *decal.fill, decal.is_image
        self._rows.append((*position, *axes, *half_size, *velocity, shape, *material_fields, *decal_fields))
        self._casts_shadow.append(shadow)

    def random_material(
        self, darkest: float = 0.15, lightest: float = 0.85, tint: float = 0.12, texture: float = 0.06
    ) -> Material:
        """Draw a material. Half of its reflectivity follows its brightness, and half is random."""
        uniform = self.rng.uniform
        grey = uniform(darkest, lightest)
        warmth = uniform(-tint, 1.5 * tint)
        colour = grey * (1 + warmth), grey * (1 + uniform(-tint, tint) / 3), grey * (1 - warmth)
        reflectivity = 0.04 + 0.35 * grey + uniform(0, 0.35)
        return Material(colour, reflectivity, texture, texture / 2)

    def build(self, sunshine: float, lowest_sun_deg: float = 25) -> World:
        """Return the world, under a random sun. The nearest solids come first, so that the ray caster can skip more."""
        azimuth = self.rng.uniform(0, math.tau)
        elevation = math.radians(self.rng.uniform(lowest_sun_deg, HIGHEST_SUN_DEG))
        sun = np.array([math.cos(azimuth), math.sin(azimuth), math.tan(elevation)]) * math.cos(elevation)
        solids = np.array(self._rows, np.float32)
        axes = solids[:, AXES : AXES + 9].reshape(-1, 3, 3)
        centres_along_axes = np.einsum("nij,nj->ni", axes, solids[:, CENTRE : CENTRE + 3])
        gaps_to_origin = np.maximum(np.abs(centres_along_axes) - solids[:, HALF_SIZE : HALF_SIZE + 3], 0)
        order = np.argsort(np.linalg.norm(gaps_to_origin, axis=1), kind="stable")
        return World(solids[order], np.array(self._casts_shadow)[order], sun, sunshine)
