"""Indoor scenes."""

import math
import random

import numpy as np

from . import props
from .streets import ground
from .world import BOX, CYLINDER, PLAIN, Builder, Inlay, World

LAMPLIGHT = 0.45


def hall(rng: random.Random, sensors: np.ndarray) -> World:
    """A workshop or warehouse around the sensors."""
    b = Builder(rng, sensors)
    furnish_hall(b, sensors, clear=0)
    return b.world(LAMPLIGHT, lowest_sun_deg=55)


def furnish_hall(b: Builder, sensors: np.ndarray, clear: float) -> None:
    """Nothing stands within `clear` metres of the origin."""
    uniform = b.rng.uniform
    room = math.ceil(max(clear, np.abs(sensors[:, :2]).max() + 0.5)) + 1
    back, front, right, left = (sign * (room + uniform(0.5, 10)) for sign in (-1, 1, -1, 1))
    height = max(uniform(3, 6), sensors[:, 2].max() + 1)
    ground(b, b.paint(0.35, 0.6, 0.05, 0.04))
    b.add(BOX, (0, 0, height + 0.1), (100, 100, 0.2), b.paint(0.75, 0.95, 0.02, 0.02), shadow=False)
    for x in np.arange(back + 1, front, uniform(3, 5)).tolist():
        b.add(BOX, (x, 0, height - 0.15), (0.25, 100, 0.3), b.paint(0.4, 0.8, 0.02), shadow=False)
    for quarter, distance in enumerate((front, left, -back, -right)):
        b.place(0, 0, quarter * math.pi / 2)
        windows = Inlay((0.9, 0.95, 1), 0.04, (uniform(2.5, 5), height), (uniform(0.3, 0.6), 0.35))
        wall, inlay = b.paint(0.6, 0.9, 0.06, 0.02), b.rng.choice((PLAIN, windows))
        b.add(BOX, (distance + 0.1, 0, height / 2), (0.2, 100, height), wall, inlay, shadow=False)
        for _ in range(7):  # doors, posters and cupboards
            size = b.rng.choice((0.02, 0.1, 0.9)) + uniform(0, 0.02), uniform(0.6, 1.8), uniform(0.6, 2.1)
            centre = distance, uniform(-14, 14), b.rng.choice((size[2] / 2, uniform(1.3, 2)))
            b.add(BOX, centre, size, b.paint(tint=0.4))
    for _ in range(int((front - back) * (left - right) / 7)):
        x, y, yaw = uniform(back + 1, front - 1), uniform(right + 1, left - 1), b.rng.choice((0, uniform(0, math.pi)))
        if math.hypot(x, y) > clear + 1 and b.claim(x, y, 1.2, yaw):
            b.rng.choice((_shelf, _table, _crates, _crates, _pillar, props.person, props.street_furniture))(b)


def corridor(rng: random.Random, sensors: np.ndarray) -> World:
    """A tunnel along x that looks the same all the way, so nothing shows a position along it."""
    b = Builder(rng, sensors)
    half, height = np.abs(sensors[:, 1]).max() + rng.uniform(1.5, 3), sensors[:, 2].max() + rng.uniform(0.8, 2)
    ground(b, b.paint(0.3, 0.5, grain=0))
    b.add(BOX, (0, 0, height + 0.1), (1200, 100, 0.2), b.paint(0.6, 0.9, grain=0))
    for side in (-1, 1):
        b.add(BOX, (0, side * (half + 0.1), height / 2), (1200, 0.2, height), b.paint(0.5, 0.9, grain=0))
        for _ in range(2):  # ducts and rails
            size = 1200, rng.uniform(0.05, 0.6), rng.uniform(0.1, 0.4)
            b.add(BOX, (0, side * half, rng.uniform(0, height)), size, b.paint(grain=0))
    return b.world(0)


def _shelf(b: Builder) -> None:
    length, height, steel = b.rng.uniform(1.2, 2.2), b.rng.uniform(1.6, 2.6), b.paint(0.2, 0.6, 0.5)
    for side in (-1, 1):
        b.add(BOX, (side * length / 2, 0, height / 2), (0.06, 0.6, height), steel)
    for level in np.linspace(0.2, height - 0.4, 3).tolist():
        b.add(BOX, (0, 0, level), (length, 0.58, 0.05), steel)
        b.add(BOX, (b.rng.uniform(-0.3, 0.3) * length, 0, level + 0.2), (0.45, 0.45, 0.36), b.paint(tint=0.3))


def _table(b: Builder) -> None:
    length, wood = b.rng.uniform(1.2, 2), b.paint(tint=0.2)
    b.add(BOX, (0, 0, 0.76), (length, 0.8, 0.05), wood)
    for side in (-1, 1):
        b.add(BOX, (side * (length / 2 - 0.1), 0, 0.37), (0.05, 0.7, 0.74), wood)
    b.add(BOX, (b.rng.uniform(-0.3, 0.3), 0, 1.0), (0.55, 0.06, 0.42), b.paint(0.05, 0.3))


def _crates(b: Builder) -> None:
    top = 0.0
    for _ in range(b.rng.randint(1, 3)):
        size = b.rng.uniform(0.5, 1.2), b.rng.uniform(0.5, 1), b.rng.uniform(0.4, 0.8)
        b.add(BOX, (b.rng.uniform(-0.1, 0.1), 0, top + size[2] / 2), size, b.paint(0.3, 0.75, 0.25))
        top += size[2]


def _pillar(b: Builder) -> None:
    side = b.rng.uniform(0.25, 0.55)
    b.add(b.rng.choice((BOX, CYLINDER)), (0, 0, 4), (side, side, 8), b.paint(0.35, 0.8, 0.05))
