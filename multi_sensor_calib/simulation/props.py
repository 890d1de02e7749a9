"""Things that stand in a street. Each is built around the builder's place, facing +x."""

import numpy as np

from ..model.pose import rotation_from_rpy
from .world import BOX, CYLINDER, ELLIPSOID, FOLIAGE, Builder, Inlay, Paint

TYRE = Paint((0.07, 0.07, 0.08), 0.05)
AXLE = rotation_from_rpy(1.5708, 0, 0)
CAR_COLOURS = ((0.85, 0.85, 0.86), (0.1, 0.1, 0.12), (0.55, 0.57, 0.6), (0.6, 0.12, 0.1), (0.13, 0.25, 0.52))
SIGN_COLOURS = ((0.1, 0.3, 0.7), (0.8, 0.15, 0.12), (0.9, 0.75, 0.15), (0.9, 0.9, 0.9), (0.1, 0.45, 0.25))
GLASS = (0.17, 0.22, 0.28)


def building(b: Builder, length: float, depth: float) -> None:
    """Its front runs along x, at y = 0, and it stands towards +y."""
    uniform, chance = b.rng.uniform, b.rng.random
    storey, wall = uniform(2.8, 3.8), b.paint(0.4, 0.85, 0.16, 0.04)
    height = storey * b.rng.choice((1, 2, 2, 3, 3, 4, 6))
    pane = uniform(0.02, 0.1) if chance() < 0.7 else wall.reflectivity  # blinds may echo like the wall
    windows = Inlay(GLASS, pane, (uniform(1.8, 4), storey), (uniform(0.35, 0.7), uniform(0.35, 0.6)))
    b.add(BOX, (0, depth / 2, height / 2), (length, depth, height), wall, windows)
    trim = b.paint()
    b.add(BOX, (0, depth / 2, height + 0.15), (length + 0.5, depth + 0.6, 0.3), trim)
    if chance() < 0.5:
        b.add(BOX, (0, depth / 2, 0.3), (length + 0.08, depth + 0.08, 0.6), trim)
    b.add(BOX, (uniform(-0.4, 0.4) * length, 0, 1.1), (uniform(1, 2.4), 0.16, 2.2), b.paint(0.1, 0.5, 0.3))
    for _ in range(b.rng.randrange(3)):  # awnings, balconies and shop signs
        size = uniform(1.5, 4), uniform(0.2, 2), uniform(0.2, 0.9)
        b.add(BOX, (uniform(-0.35, 0.35) * length, 0, uniform(2.6, height)), size, b.paint(tint=0.4))


def car(b: Builder) -> None:
    uniform = b.rng.uniform
    body = Paint(b.rng.choice(CAR_COLOURS), uniform(0.05, 0.5), 0.02, 0)
    length, width, waist = uniform(3.9, 4.8), uniform(1.7, 1.9), uniform(0.85, 1.05)
    b.add(BOX, (0, 0, (waist + 0.25) / 2), (length, width, waist - 0.25), body)
    cabin = uniform(0.5, 0.65)
    glass = Inlay(GLASS, 0.03, (1.3, cabin), (0.94, 0.72))
    if b.rng.random() < 0.18:  # a van
        tall = uniform(1.1, 1.9)
        b.add(BOX, (-0.2 * length, 0, waist + tall / 2), (0.62 * length, width + 0.06, tall), b.paint(0.5, 0.9))
    b.add(BOX, (-0.05 * length, 0, waist + cabin / 2), (0.55 * length, width - 0.18, cabin), body, glass)
    b.add(BOX, (0, 0, 0.5), (length + 0.04, 0.5, 0.12), Paint((0.85, 0.85, 0.8), 0.95))
    for side in (-1, 1):
        lamp = Paint((0.65, 0.1, 0.08), 0.7)
        b.add(BOX, (-length / 2, side * (width / 2 - 0.22), waist - 0.16), (0.05, 0.34, 0.13), lamp)
        b.add(CYLINDER, (side * 0.31 * length, 0, 0.32), (0.64, 0.64, width + 0.04), TYRE, turn=AXLE)


def tree(b: Builder) -> None:
    uniform = b.rng.uniform
    height, crown, girth = uniform(2.4, 4), uniform(2, 4), uniform(0.18, 0.45)
    bark = Paint((0.27, 0.21, 0.15), uniform(0.2, 0.4), 0.2)
    b.add(CYLINDER, (0, 0, height * 0.6), (girth, girth, height * 1.2), bark, turn=_lean(b, 0.06))
    for _ in range(3):
        at = uniform(-0.3, 0.3) * crown, uniform(-0.3, 0.3) * crown, height + uniform(0.35, 0.8) * crown
        b.add(FOLIAGE, at, (crown * uniform(0.8, 1.1), crown * uniform(0.8, 1.1), crown * 0.85), _leaves(b))


def bush(b: Builder) -> None:
    size = b.rng.uniform(1, 3), b.rng.uniform(0.9, 1.5), b.rng.uniform(1.2, 2.6)
    b.add(FOLIAGE, (0, 0, 0.2 * size[2]), size, _leaves(b))


def lamp_post(b: Builder) -> None:
    height, girth, metal = b.rng.uniform(5, 8), b.rng.uniform(0.12, 0.24), b.paint(0.15, 0.6, 0.04)
    b.add(CYLINDER, (0, 0, height / 2), (girth, girth, height), metal)
    b.add(BOX, (0, -0.7, height), (0.18, 1.6, 0.1), metal)


def sign(b: Builder) -> None:
    height, width = b.rng.uniform(2, 3), b.rng.uniform(0.5, 0.9)
    b.add(CYLINDER, (0, 0, height / 2), (0.07, 0.07, height), b.paint(0.3, 0.6, 0.02))
    b.add(BOX, (0, 0, height), (0.09, width, b.rng.uniform(0.5, 0.9)), Paint(b.rng.choice(SIGN_COLOURS), 0.95, 0.01))


def person(b: Builder) -> None:
    scale, legs = b.rng.uniform(0.9, 1.08), b.paint(0.08, 0.4, 0.3)
    for side in (-1, 1):
        b.add(CYLINDER, (side * b.rng.uniform(0, 0.15), side * 0.1, 0.5 * scale), (0.16, 0.16, scale), legs)
    b.add(ELLIPSOID, (0, 0, 1.2 * scale), (0.32, 0.52, 0.8 * scale), b.paint(tint=0.5))
    b.add(ELLIPSOID, (0, 0, 1.68 * scale), (0.2, 0.18, 0.25), Paint((0.7, 0.53, 0.42), 0.35))


def street_furniture(b: Builder) -> None:
    """A bin, a bollard or a cabinet."""
    uniform = b.rng.uniform
    size = uniform(0.2, 1.1), uniform(0.2, 0.6), uniform(0.7, 1.5)
    b.add(b.rng.choice((BOX, CYLINDER)), (0, 0, size[2] / 2), size, b.paint(0.1, 0.7, 0.25))


def _leaves(b: Builder) -> Paint:
    """Dark to the eye, and bright in the infrared."""
    green = b.rng.uniform(0.28, 0.45)
    return Paint((green * b.rng.uniform(0.5, 0.85), green, green * 0.4), b.rng.uniform(0.35, 0.6), 0.25, 0.1)


def _lean(b: Builder, radians: float) -> np.ndarray:
    return rotation_from_rpy(b.rng.gauss(0, radians), 0, 0)
