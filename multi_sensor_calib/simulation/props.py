"""Things that stand in a street. Each function adds one at the builder's local origin, facing +x."""

from ..model.pose import rotation_from_rpy
from .world import BOX, CYLINDER, ELLIPSOID, FOLIAGE, Decal, Material, WorldBuilder

TYRE = Material((0.07, 0.07, 0.08), 0.05)
NUMBER_PLATE = Material((0.85, 0.85, 0.8), 0.95)
TAIL_LAMP = Material((0.65, 0.1, 0.08), 0.7)
SKIN = Material((0.7, 0.53, 0.42), 0.35)
AXLE_ROTATION = rotation_from_rpy(1.5708, 0, 0)
CAR_COLOURS = ((0.85, 0.85, 0.86), (0.1, 0.1, 0.12), (0.55, 0.57, 0.6), (0.6, 0.12, 0.1), (0.13, 0.25, 0.52))
SIGN_COLOURS = ((0.1, 0.3, 0.7), (0.8, 0.15, 0.12), (0.9, 0.75, 0.15), (0.9, 0.9, 0.9), (0.1, 0.45, 0.25))
GLASS_COLOUR = (0.17, 0.22, 0.28)


def building(builder: WorldBuilder, length: float, depth: float) -> None:
    """Add a building whose front runs along x at y = 0, and which extends towards +y."""
    rng = builder.rng
    storey_height = rng.uniform(2.8, 3.8)
    wall = builder.random_material(0.4, 0.85, tint=0.16, texture=0.04)
    height = storey_height * rng.choice((1, 2, 2, 3, 3, 4, 6))
    has_blinds = rng.random() >= 0.7
    window_reflectivity = wall.reflectivity if has_blinds else rng.uniform(0.02, 0.1)
    period = rng.uniform(1.8, 4), storey_height
    fill = rng.uniform(0.35, 0.7), rng.uniform(0.35, 0.6)
    windows = Decal(GLASS_COLOUR, window_reflectivity, period, fill)
    builder.add(BOX, (0, depth / 2, height / 2), (length, depth, height), wall, windows)

    trim = builder.random_material()
    builder.add(BOX, (0, depth / 2, height + 0.15), (length + 0.5, depth + 0.6, 0.3), trim)  # the roof
    if rng.random() < 0.5:
        builder.add(BOX, (0, depth / 2, 0.3), (length + 0.08, depth + 0.08, 0.6), trim)  # a plinth
    door_x = rng.uniform(-0.4, 0.4) * length
    door_width = rng.uniform(1, 2.4)
    builder.add(BOX, (door_x, 0, 1.1), (door_width, 0.16, 2.2), builder.random_material(0.1, 0.5, tint=0.3))
    for _ in range(rng.randrange(3)):  # awnings, balconies and shop signs
        size = rng.uniform(1.5, 4), rng.uniform(0.2, 2), rng.uniform(0.2, 0.9)
        centre = rng.uniform(-0.35, 0.35) * length, 0, rng.uniform(2.6, height)
        builder.add(BOX, centre, size, builder.random_material(tint=0.4))


def car(builder: WorldBuilder) -> None:
    rng = builder.rng
    paint = Material(rng.choice(CAR_COLOURS), rng.uniform(0.05, 0.5), 0.02, 0)
    length, width, body_top = rng.uniform(3.9, 4.8), rng.uniform(1.7, 1.9), rng.uniform(0.85, 1.05)
    builder.add(BOX, (0, 0, (body_top + 0.25) / 2), (length, width, body_top - 0.25), paint)
    cabin_height = rng.uniform(0.5, 0.65)
    is_van = rng.random() < 0.18
    if is_van:
        cargo_height = rng.uniform(1.1, 1.9)
        cargo_centre = -0.2 * length, 0, body_top + cargo_height / 2
        builder.add(BOX, cargo_centre, (0.62 * length, width + 0.06, cargo_height), builder.random_material(0.5, 0.9))
    windows = Decal(GLASS_COLOUR, 0.03, (1.3, cabin_height), (0.94, 0.72))
    cabin_centre = -0.05 * length, 0, body_top + cabin_height / 2
    builder.add(BOX, cabin_centre, (0.55 * length, width - 0.18, cabin_height), paint, windows)
    builder.add(BOX, (0, 0, 0.5), (length + 0.04, 0.5, 0.12), NUMBER_PLATE)
    for side in (-1, 1):
        builder.add(BOX, (-length / 2, side * (width / 2 - 0.22), body_top - 0.16), (0.05, 0.34, 0.13), TAIL_LAMP)
        builder.add(CYLINDER, (side * 0.31 * length, 0, 0.32), (0.64, 0.64, width + 0.04), TYRE, rotation=AXLE_ROTATION)


def tree(builder: WorldBuilder) -> None:
    rng = builder.rng
    height, crown, diameter = rng.uniform(2.4, 4), rng.uniform(2, 4), rng.uniform(0.18, 0.45)
    bark = Material((0.27, 0.21, 0.15), rng.uniform(0.2, 0.4), 0.2)
    lean = rotation_from_rpy(rng.gauss(0, 0.06), 0, 0)
    builder.add(CYLINDER, (0, 0, height * 0.6), (diameter, diameter, height * 1.2), bark, rotation=lean)
    for _ in range(3):
        x, y = rng.uniform(-0.3, 0.3) * crown, rng.uniform(-0.3, 0.3) * crown
        z = height + rng.uniform(0.35, 0.8) * crown
        size = crown * rng.uniform(0.8, 1.1), crown * rng.uniform(0.8, 1.1), crown * 0.85
        builder.add(FOLIAGE, (x, y, z), size, _leaves(builder))


def bush(builder: WorldBuilder) -> None:
    rng = builder.rng
    size = rng.uniform(1, 3), rng.uniform(0.9, 1.5), rng.uniform(1.2, 2.6)
    builder.add(FOLIAGE, (0, 0, 0.2 * size[2]), size, _leaves(builder))


def lamp_post(builder: WorldBuilder) -> None:
    height, diameter = builder.rng.uniform(5, 8), builder.rng.uniform(0.12, 0.24)
    metal = builder.random_material(0.15, 0.6, tint=0.04)
    builder.add(CYLINDER, (0, 0, height / 2), (diameter, diameter, height), metal)
    builder.add(BOX, (0, -0.7, height), (0.18, 1.6, 0.1), metal)


def sign(builder: WorldBuilder) -> None:
    rng = builder.rng
    height, width = rng.uniform(2, 3), rng.uniform(0.5, 0.9)
    builder.add(CYLINDER, (0, 0, height / 2), (0.07, 0.07, height), builder.random_material(0.3, 0.6, tint=0.02))
    plate_size = 0.09, width, rng.uniform(0.5, 0.9)
    builder.add(BOX, (0, 0, height), plate_size, Material(rng.choice(SIGN_COLOURS), 0.95, 0.01))


def person(builder: WorldBuilder) -> None:
    scale = builder.rng.uniform(0.9, 1.08)
    trousers = builder.random_material(0.08, 0.4, tint=0.3)
    for side in (-1, 1):
        stride = builder.rng.uniform(0, 0.15)
        builder.add(CYLINDER, (side * stride, side * 0.1, 0.5 * scale), (0.16, 0.16, scale), trousers)
    builder.add(ELLIPSOID, (0, 0, 1.2 * scale), (0.32, 0.52, 0.8 * scale), builder.random_material(tint=0.5))
    builder.add(ELLIPSOID, (0, 0, 1.68 * scale), (0.2, 0.18, 0.25), SKIN)


def street_furniture(builder: WorldBuilder) -> None:
    """Add a bin, a bollard or a cabinet."""
    rng = builder.rng
    size = rng.uniform(0.2, 1.1), rng.uniform(0.2, 0.6), rng.uniform(0.7, 1.5)
    shape = rng.choice((BOX, CYLINDER))
    builder.add(shape, (0, 0, size[2] / 2), size, builder.random_material(0.1, 0.7, tint=0.25))


def _leaves(builder: WorldBuilder) -> Material:
    """Draw a material that is dark to the eye, and bright in the infrared."""
    green = builder.rng.uniform(0.28, 0.45)
    red = green * builder.rng.uniform(0.5, 0.85)
    return Material((red, green, green * 0.4), builder.rng.uniform(0.35, 0.6), 0.25, 0.1)
