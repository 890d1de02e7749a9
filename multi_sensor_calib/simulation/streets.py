"""Outdoor scenes. The main road runs along x. `sensors` are the positions (N, 3) that must stay clear."""

import math
import random
from dataclasses import dataclass

import numpy as np

from . import props
from .world import BOX, Material, World, WorldBuilder

HALF_LENGTH_M = 75  # how far the street is furnished, each way
LANE_M, PARKING_M, KERB_M = 3.4, 2.2, 0.13
PAVEMENT_PROPS = (props.tree, props.tree, props.lamp_post, props.sign, props.person, props.street_furniture, props.bush)
TRAFFIC_SPEED = 10  # m/s at most
SUNSHINE_CHOICES = (0, 0.6, 1, 1)
GRASS = Material((0.3, 0.42, 0.2), 0.5, 0.15, 0.08)
ROADSIDE_HEADING = math.radians(25)  # a roadside unit looks along the road and a little across it


@dataclass(frozen=True)
class Road:
    right: float  # y of the kerbs
    left: float
    lanes: int
    crossing: float  # x of the side street's middle

    def lane_y(self, number: int) -> float:
        """Return y of a lane's middle. Lane 0 is on the right."""
        return self.right + PARKING_M + (number + 0.5) * LANE_M


def street(rng: random.Random, sensors: np.ndarray) -> World:
    """Build a street, with the sensors in one of its lanes."""
    builder = WorldBuilder(rng, sensors)
    lanes = rng.choice((2, 2, 3, 4))
    own_lane = rng.randrange(math.ceil(lanes / 2))
    right = -PARKING_M - (own_lane + rng.uniform(0.35, 0.65)) * LANE_M
    road = Road(right, right + lanes * LANE_M + 2 * PARKING_M, lanes, rng.uniform(-70, 70))
    _add_street(builder, road)
    _add_traffic(builder, road, rng.randrange(5))
    return builder.build(rng.choice(SUNSHINE_CHOICES))


def roadside(street_rng: random.Random, traffic_rng: random.Random, sensors: np.ndarray) -> World:
    """Build a street with the sensors at its kerb. The traffic has its own generator, so that only it need change."""
    builder = WorldBuilder(street_rng, sensors)
    lanes = street_rng.choice((3, 4))
    road = Road(0.5, 0.5 + lanes * LANE_M + 2 * PARKING_M, lanes, street_rng.uniform(15, 30))
    _add_street(builder, road)
    builder.rng = traffic_rng
    _add_traffic(builder, road, traffic_rng.randrange(8, 16))
    builder.rng = street_rng
    return builder.build(street_rng.choice(SUNSHINE_CHOICES))


def bare_ground(rng: random.Random, sensors: np.ndarray) -> World:
    """Build an empty plane, whose texture the LiDAR does not see."""
    builder = WorldBuilder(rng, sensors)
    add_ground(builder, builder.random_material(0.3, 0.5)._replace(reflectivity_texture=0))
    return builder.build(sunshine=1)


def add_ground(builder: WorldBuilder, material: Material) -> None:
    """Add the ground. Its size is slightly random, because a solid's size selects its patch of the texture."""
    size = 1200 + builder.rng.random(), 1200 + builder.rng.random(), 1
    builder.add(BOX, (0, 0, -0.5), size, material, shadow=False)


def _add_street(builder: WorldBuilder, road: Road) -> None:
    """Add everything but the traffic. Here and below, `side` is -1 on the right of the road and 1 on its left."""
    rng = builder.rng
    grey = rng.uniform(0.27, 0.42)
    add_ground(builder, Material((grey, grey, grey * 1.04), rng.uniform(0.08, 0.2), 0.06, 0.03))
    _add_road_markings(builder, road)
    built_share = rng.uniform(0.55, 1)
    parked_share = rng.uniform(0.1, 0.7)
    blocks = (-HALF_LENGTH_M - 15, road.crossing - 5), (road.crossing + 5, HALF_LENGTH_M + 15)
    for side, kerb in ((-1, road.right), (1, road.left)):
        pavement_width = rng.uniform(2.5, 5)
        paving = builder.random_material(0.38, 0.56, tint=0.05)
        for start, end in blocks:
            builder.move_to((start + end) / 2, kerb)
            builder.add(BOX, (0, side * 20, 0), (end - start, 40, 2 * KERB_M), paving, shadow=False)
            _add_frontage(builder, start, end, kerb + side * pavement_width, side, built_share)
            _add_pavement_props(builder, start, end, kerb, side, pavement_width)
            _add_parked_cars(builder, start, end, kerb, side, parked_share)
        # Buildings close the view at the ends of the road and of the side street.
        builder.move_to(side * (HALF_LENGTH_M + 20), 0, -side * math.pi / 2 + rng.uniform(-0.4, 0.4))
        props.building(builder, 45, 12)
        builder.move_to(road.crossing, kerb + side * 45, _frontage_yaw(side))
        props.building(builder, 30, 12)


def _frontage_yaw(side: int) -> float:
    """Return the yaw of a local frame whose +y points away from the road."""
    return 0 if side > 0 else math.pi


def _add_frontage(builder: WorldBuilder, start: float, end: float, y: float, side: int, built_share: float) -> None:
    """Add a row of buildings, with gardens between them."""
    rng = builder.rng
    x = start
    while end - x > 5:
        length = min(rng.uniform(7, 22), end - x)
        if rng.random() < built_share:
            setback = rng.uniform(0, 3)
            builder.move_to(x + length / 2, y + side * setback, _frontage_yaw(side) + rng.gauss(0, 0.03))
            props.building(builder, length, rng.uniform(8, 14))
        else:
            _add_garden(builder, x, length, y, side)
        gap = rng.choice((0, 0, rng.uniform(1, 5)))
        x += length + gap


def _add_garden(builder: WorldBuilder, start: float, length: float, y: float, side: int) -> None:
    rng = builder.rng
    builder.move_to(start + length / 2, y)
    builder.add(BOX, (0, side * 10, 0.1), (length, 20, 0.14), GRASS, shadow=False)
    has_wall = rng.random() < 0.5
    if has_wall:
        builder.add(BOX, (0, 0, 0.3), (length, 0.25, rng.uniform(1, 3)), builder.random_material())
    for add_prop in (props.tree, props.tree, props.bush):
        if builder.try_occupy(start + rng.uniform(0, length), y + side * rng.uniform(1.5, 10), radius=1.5):
            add_prop(builder)


def _add_pavement_props(builder: WorldBuilder, start: float, end: float, kerb: float, side: int, width: float) -> None:
    rng = builder.rng
    x = start + rng.uniform(0, 4)
    while x < end:
        add_prop = rng.choice(PAVEMENT_PROPS)
        y = kerb + side * rng.uniform(0.4, width - 1)
        radius = 2.5 if add_prop is props.tree else 0.5
        if abs(x) < HALF_LENGTH_M and builder.try_occupy(x, y, radius, _frontage_yaw(side) + rng.gauss(0, 0.3)):
            add_prop(builder)
        x += rng.uniform(2, 8)


def _add_parked_cars(builder: WorldBuilder, start: float, end: float, kerb: float, side: int, share: float) -> None:
    rng = builder.rng
    heading = math.pi - _frontage_yaw(side)
    for bay_x in np.arange(max(start, -55) + 3, min(end, 55) - 3, 6.2).tolist():
        x = bay_x + rng.uniform(-0.5, 0.5)
        y = kerb - side * rng.uniform(1, 1.3)
        if rng.random() < share and builder.try_occupy(x, y, radius=1.3, yaw=heading + rng.gauss(0, 0.04)):
            props.car(builder)


def _add_road_markings(builder: WorldBuilder, road: Road) -> None:
    rng = builder.rng
    brightness = rng.uniform(0.6, 0.88)
    blue = brightness * rng.choice((1, 1, 0.4))  # white or yellow
    paint = Material((brightness, brightness, blue), rng.uniform(0.3, 0.8), 0.08, 0.06)

    def mark(x: float, y: float, length: float, width: float, material: Material = paint, top: float = 0.002) -> None:
        builder.add(BOX, (x, y, top - 0.05), (length, width, 0.1), material, shadow=False)

    builder.move_to(0, 0)
    for y in (road.right + PARKING_M, road.left - PARKING_M):  # the edge lines
        if rng.random() < 0.6:
            mark(0, y, 2 * HALF_LENGTH_M, 0.12)
    period = rng.uniform(6, 12)
    for lane in range(road.lanes - 1):  # the dashes between lanes
        for x in np.arange(rng.uniform(0, period) - 60, 60, period).tolist():
            if abs(x - road.crossing) > 11:
                mark(x, road.lane_y(lane) + LANE_M / 2, 0.4 * period, 0.15)
    for y in np.arange(road.right + 0.8, road.left - 0.5, 1.0).tolist():  # a zebra crossing
        mark(road.crossing - 7.5, y, 3, 0.5)
    for _ in range(6):  # repairs and covers, whose reflectivity has little to do with their shade
        patch = builder.random_material(0.22, 0.42, tint=0.02)._replace(reflectivity=rng.uniform(0.08, 0.25))
        x, y = rng.uniform(-30, 30), rng.uniform(road.right, road.left)
        length, width = rng.uniform(0.6, 5), rng.uniform(0.6, 2)
        mark(x, y, length, width, patch, top=rng.uniform(0, 1e-3))


def _add_traffic(builder: WorldBuilder, road: Road, count: int) -> None:
    rng = builder.rng
    for _ in range(count):
        lane = rng.randrange(road.lanes)
        lane_heading = 0 if lane < road.lanes / 2 else math.pi
        heading = lane_heading + rng.gauss(0, 0.03)
        speed = rng.choice((0, rng.uniform(0, TRAFFIC_SPEED)))  # half of the cars wait at the lights
        x = rng.uniform(-45, 55)
        y = road.lane_y(lane) + rng.uniform(-0.4, 0.4)
        if builder.try_occupy(x, y, radius=4, yaw=heading, speed=speed):
            props.car(builder)
