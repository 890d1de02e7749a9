"""Indoor scenes. `sensors` are the positions (N, 3) that must stay clear."""

import itertools
import math
import random

import numpy as np

from . import props
from .streets import add_ground
from .world import BOX, CYLINDER, NO_DECAL, Decal, World, WorldBuilder

# The lamps are modelled as a weak, high sun, of which walls and ceiling cast no shadow.
LAMPLIGHT, LOWEST_LAMP_DEG = 0.45, 55
FLOOR_AREA_PER_PROP_M2 = 7
CORRIDOR_LENGTH_M = 1200
PLAIN_ROOMS = ("bare", "cabinet", "pillars", "garage")
GARAGE_HALF_SIZE_M = 70


def hall(rng: random.Random, sensors: np.ndarray) -> World:
    """Build a workshop or warehouse around the sensors."""
    builder = WorldBuilder(rng, sensors)
    add_hall(builder, sensors, clear_radius=0)
    return builder.build(LAMPLIGHT, LOWEST_LAMP_DEG)


def add_hall(builder: WorldBuilder, sensors: np.ndarray, clear_radius: float) -> None:
    """Add a hall and its furniture, of which none stands within `clear_radius` metres of the origin."""
    rng = builder.rng
    nearest_wall = math.ceil(max(clear_radius, np.abs(sensors[:, :2]).max() + 0.5)) + 1
    back, front, right, left = (sign * (nearest_wall + rng.uniform(0.5, 10)) for sign in (-1, 1, -1, 1))
    height = max(rng.uniform(3, 6), sensors[:, 2].max() + 1)
    add_ground(builder, builder.random_material(0.35, 0.6, tint=0.05, texture=0.04))
    ceiling = builder.random_material(0.75, 0.95, tint=0.02, texture=0.02)
    builder.add(BOX, (0, 0, height + 0.1), (100, 100, 0.2), ceiling, shadow=False)
    for x in np.arange(back + 1, front, rng.uniform(3, 5)).tolist():
        joist = builder.random_material(0.4, 0.8, tint=0.02)
        builder.add(BOX, (x, 0, height - 0.15), (0.25, 100, 0.3), joist, shadow=False)
    for quarter_turns, distance in enumerate((front, left, -back, -right)):
        builder.move_to(0, 0, quarter_turns * math.pi / 2)
        _add_wall(builder, distance, height)
    furniture = _shelf, _table, _crates, _crates, _pillar, props.person, props.street_furniture
    for _ in range(int((front - back) * (left - right) / FLOOR_AREA_PER_PROP_M2)):
        x, y = rng.uniform(back + 1, front - 1), rng.uniform(right + 1, left - 1)
        yaw = rng.choice((0, rng.uniform(0, math.pi)))
        if math.hypot(x, y) > clear_radius + 1 and builder.try_occupy(x, y, radius=1.2, yaw=yaw):
            add_prop = rng.choice(furniture)
            add_prop(builder)


def corridor(rng: random.Random, sensors: np.ndarray) -> World:
    """Build a tunnel along x that looks the same all the way, so that a position along it is unobservable."""
    builder = WorldBuilder(rng, sensors)
    half_width = np.abs(sensors[:, 1]).max() + rng.uniform(1.5, 3)
    height = sensors[:, 2].max() + rng.uniform(0.8, 2)
    add_ground(builder, builder.random_material(0.3, 0.5, texture=0))
    ceiling = builder.random_material(0.6, 0.9, texture=0)
    builder.add(BOX, (0, 0, height + 0.1), (CORRIDOR_LENGTH_M, 100, 0.2), ceiling)
    for side in (-1, 1):
        wall = builder.random_material(0.5, 0.9, texture=0)
        builder.add(BOX, (0, side * (half_width + 0.1), height / 2), (CORRIDOR_LENGTH_M, 0.2, height), wall)
        for _ in range(2):  # ducts and rails
            size = CORRIDOR_LENGTH_M, rng.uniform(0.05, 0.6), rng.uniform(0.1, 0.4)
            builder.add(BOX, (0, side * half_width, rng.uniform(0, height)), size, builder.random_material(texture=0))
    return builder.build(sunshine=0)


def plain_room(rng: random.Random, kind: str, position: tuple[float, float]) -> World:
    """Build one of `PLAIN_ROOMS`, whose parts look alike. The world's origin is `position` from the room's middle.

    A room is bare, has a cabinet in one corner, or has four pillars. A garage has a regular grid of pillars.
    """
    builder = WorldBuilder(rng, np.zeros((1, 3)))
    concrete, height = builder.random_material(0.4, 0.8, texture=0), rng.uniform(2.8, 4)
    add_ground(builder, concrete)
    builder.move_to(-position[0], -position[1])
    builder.add(BOX, (0, 0, height + 0.1), (2 * GARAGE_HALF_SIZE_M, 2 * GARAGE_HALF_SIZE_M, 0.2), concrete)
    half_length, half_width, bay = rng.uniform(8, 13), rng.uniform(5.5, 8), rng.uniform(7, 9)
    if kind != "garage":
        for side in (-1, 1):
            builder.add(BOX, (side * (half_length + 0.1), 0, height / 2), (0.2, 100, height), concrete)
            builder.add(BOX, (0, side * (half_width + 0.1), height / 2), (100, 0.2, height), concrete)
    if kind == "cabinet":
        builder.add(BOX, (half_length - 1.5, half_width - 0.5, 1), (1.5, 1, 2), concrete)
    rows = {"pillars": 1, "garage": int(GARAGE_HALF_SIZE_M / bay)}.get(kind, 0)
    for x, y in itertools.product((bay * (np.arange(-rows, rows) + 0.5)).tolist(), repeat=2):
        builder.add(BOX, (x, y, height / 2), (0.6, 0.6, height), concrete)
    return builder.build(sunshine=0)


def _add_wall(builder: WorldBuilder, distance: float, height: float) -> None:
    """Add a wall across the local x axis, with doors, posters and cupboards on it."""
    rng = builder.rng
    windows = Decal((0.9, 0.95, 1), 0.04, period=(rng.uniform(2.5, 5), height), fill=(rng.uniform(0.3, 0.6), 0.35))
    plaster = builder.random_material(0.6, 0.9, tint=0.06, texture=0.02)
    decal = rng.choice((NO_DECAL, windows))
    builder.add(BOX, (distance + 0.1, 0, height / 2), (0.2, 100, height), plaster, decal, shadow=False)
    for _ in range(7):
        thickness = rng.choice((0.02, 0.1, 0.9)) + rng.uniform(0, 0.02)
        size = thickness, rng.uniform(0.6, 1.8), rng.uniform(0.6, 2.1)
        y = rng.uniform(-14, 14)
        z = rng.choice((size[2] / 2, rng.uniform(1.3, 2)))  # it stands on the floor, or hangs
        builder.add(BOX, (distance, y, z), size, builder.random_material(tint=0.4))


def _shelf(builder: WorldBuilder) -> None:
    rng = builder.rng
    length, height = rng.uniform(1.2, 2.2), rng.uniform(1.6, 2.6)
    steel = builder.random_material(0.2, 0.6, tint=0.5)
    for side in (-1, 1):
        builder.add(BOX, (side * length / 2, 0, height / 2), (0.06, 0.6, height), steel)
    for level in np.linspace(0.2, height - 0.4, 3).tolist():
        builder.add(BOX, (0, 0, level), (length, 0.58, 0.05), steel)
        parcel_x = rng.uniform(-0.3, 0.3) * length
        builder.add(BOX, (parcel_x, 0, level + 0.2), (0.45, 0.45, 0.36), builder.random_material(tint=0.3))


def _table(builder: WorldBuilder) -> None:
    length = builder.rng.uniform(1.2, 2)
    wood = builder.random_material(tint=0.2)
    builder.add(BOX, (0, 0, 0.76), (length, 0.8, 0.05), wood)
    for side in (-1, 1):
        builder.add(BOX, (side * (length / 2 - 0.1), 0, 0.37), (0.05, 0.7, 0.74), wood)
    screen_x = builder.rng.uniform(-0.3, 0.3)
    builder.add(BOX, (screen_x, 0, 1.0), (0.55, 0.06, 0.42), builder.random_material(0.05, 0.3))


def _crates(builder: WorldBuilder) -> None:
    rng = builder.rng
    top = 0.0
    for _ in range(rng.randint(1, 3)):
        size = rng.uniform(0.5, 1.2), rng.uniform(0.5, 1), rng.uniform(0.4, 0.8)
        centre = rng.uniform(-0.1, 0.1), 0, top + size[2] / 2
        builder.add(BOX, centre, size, builder.random_material(0.3, 0.75, tint=0.25))
        top += size[2]


def _pillar(builder: WorldBuilder) -> None:
    width = builder.rng.uniform(0.25, 0.55)
    shape = builder.rng.choice((BOX, CYLINDER))
    builder.add(shape, (0, 0, 4), (width, width, 8), builder.random_material(0.35, 0.8, tint=0.05))
