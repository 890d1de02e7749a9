"""Outdoor scenes. The main road runs along x."""

import math
import random
from dataclasses import dataclass

import numpy as np

from . import props
from .world import BOX, Builder, Paint, World

REACH_M = 75  # how far the street is furnished, each way
LANE_M, PARKING_M, KERB_M = 3.4, 2.2, 0.13
PAVEMENT_PROPS = (props.tree, props.tree, props.lamp_post, props.sign, props.person, props.street_furniture, props.bush)
TRAFFIC_SPEED = 10  # m/s at most
ROADSIDE_HEADING = math.radians(25)  # a roadside unit looks along the road and a little across it


@dataclass(frozen=True)
class Road:
    right: float  # y of the kerbs
    left: float
    lanes: int
    crossing: float  # x of the side street's middle

    def lane(self, number: int) -> float:
        return self.right + PARKING_M + (number + 0.5) * LANE_M


def street(rng: random.Random, sensors: np.ndarray) -> World:
    """A new street, with the sensors in one of its lanes."""
    b, lanes = Builder(rng, sensors), rng.choice((2, 2, 3, 4))
    right = -PARKING_M - (rng.randrange(lanes // 2 + lanes % 2) + rng.uniform(0.35, 0.65)) * LANE_M
    road = Road(right, right + lanes * LANE_M + 2 * PARKING_M, lanes, rng.uniform(-70, 70))
    _furnish(b, road)
    _traffic(b, road, rng.randrange(5))
    return b.world(rng.choice((0, 0.6, 1, 1)))


def roadside(rng: random.Random, moment: random.Random, sensors: np.ndarray) -> World:
    """The street that `rng` gives, seen from its kerb, with the traffic that `moment` gives."""
    b, lanes = Builder(rng, sensors), rng.choice((3, 4))
    road = Road(0.5, 0.5 + lanes * LANE_M + 2 * PARKING_M, lanes, rng.uniform(15, 30))
    _furnish(b, road)
    b.rng = moment
    _traffic(b, road, moment.randrange(8, 16))
    b.rng = rng
    return b.world(rng.choice((0, 0.6, 1, 1)))


def bare_ground(rng: random.Random, sensors: np.ndarray) -> World:
    b = Builder(rng, sensors)
    ground(b, b.paint(0.3, 0.5)._replace(echo_grain=0))
    return b.world(1)


def ground(b: Builder, paint: Paint) -> None:
    b.add(BOX, (0, 0, -0.5), (1200 + b.rng.random(), 1200 + b.rng.random(), 1), paint, shadow=False)


def _furnish(b: Builder, road: Road) -> None:
    grey = b.rng.uniform(0.27, 0.42)
    ground(b, Paint((grey, grey, grey * 1.04), b.rng.uniform(0.08, 0.2), 0.06, 0.03))
    _road_paint(b, road)
    built_up, parked = b.rng.uniform(0.55, 1), b.rng.uniform(0.1, 0.7)
    for side, kerb in ((-1, road.right), (1, road.left)):
        width, slabs = b.rng.uniform(2.5, 5), b.paint(0.38, 0.56, 0.05)
        for start, end in ((-REACH_M - 15, road.crossing - 5), (road.crossing + 5, REACH_M + 15)):
            b.place((start + end) / 2, kerb)
            b.add(BOX, (0, side * 20, 0), (end - start, 40, 2 * KERB_M), slabs, shadow=False)
            _frontage(b, start, end, kerb + side * width, side, built_up)
            _kerbside(b, start, end, kerb, side, width, parked)
        b.place(side * (REACH_M + 20), 0, -side * math.pi / 2 + b.rng.uniform(-0.4, 0.4))
        props.building(b, 45, 12)
        b.place(road.crossing, kerb + side * 45, 0 if side > 0 else math.pi)
        props.building(b, 30, 12)


def _frontage(b: Builder, x: float, end: float, y: float, side: int, built_up: float) -> None:
    """Buildings, with gardens between them."""
    uniform = b.rng.uniform
    while end - x > 5:
        length = min(uniform(7, 22), end - x)
        if b.rng.random() < built_up:
            b.place(x + length / 2, y + side * uniform(0, 3), (0 if side > 0 else math.pi) + b.rng.gauss(0, 0.03))
            props.building(b, length, uniform(8, 14))
        else:
            b.place(x + length / 2, y)
            b.add(BOX, (0, side * 10, 0.1), (length, 20, 0.14), Paint((0.3, 0.42, 0.2), 0.5, 0.15, 0.08), shadow=False)
            if b.rng.random() < 0.5:
                b.add(BOX, (0, 0, 0.3), (length, 0.25, uniform(1, 3)), b.paint())
            for prop in (props.tree, props.tree, props.bush):
                if b.claim(x + uniform(0, length), y + side * uniform(1.5, 10), 1.5):
                    prop(b)
        x += length + b.rng.choice((0, 0, uniform(1, 5)))


def _kerbside(b: Builder, start: float, end: float, kerb: float, side: int, width: float, parked: float) -> None:
    uniform, facing = b.rng.uniform, 0 if side > 0 else math.pi
    x = start + uniform(0, 4)
    while x < end:
        prop = b.rng.choice(PAVEMENT_PROPS)
        y, radius = kerb + side * uniform(0.4, width - 1), 2.5 if prop is props.tree else 0.5
        if abs(x) < REACH_M and b.claim(x, y, radius, facing + b.rng.gauss(0, 0.3)):
            prop(b)
        x += uniform(2, 8)
    for x in np.arange(max(start, -55) + 3, min(end, 55) - 3, 6.2).tolist():
        at = x + uniform(-0.5, 0.5), kerb - side * uniform(1, 1.3)
        if b.rng.random() < parked and b.claim(*at, 1.3, math.pi - facing + b.rng.gauss(0, 0.04)):
            props.car(b)


def _road_paint(b: Builder, road: Road) -> None:
    uniform = b.rng.uniform
    white = uniform(0.6, 0.88)
    paint = Paint((white, white, white * b.rng.choice((1, 1, 0.4))), uniform(0.3, 0.8), 0.08, 0.06)

    def mark(x: float, y: float, length: float, width: float, paint: Paint = paint, top: float = 0.002) -> None:
        b.add(BOX, (x, y, top - 0.05), (length, width, 0.1), paint, shadow=False)

    b.place(0, 0)
    for y in (road.right + PARKING_M, road.left - PARKING_M):
        if b.rng.random() < 0.6:
            mark(0, y, 2 * REACH_M, 0.12)
    period = uniform(6, 12)
    for lane in range(road.lanes - 1):
        for x in np.arange(uniform(0, period) - 60, 60, period).tolist():
            if abs(x - road.crossing) > 11:
                mark(x, road.lane(lane) + LANE_M / 2, 0.4 * period, 0.15)
    for y in np.arange(road.right + 0.8, road.left - 0.5, 1.0).tolist():
        mark(road.crossing - 7.5, y, 3, 0.5)
    for _ in range(6):  # repairs and covers, whose reflectivity has little to do with their shade
        patch = b.paint(0.22, 0.42, 0.02)._replace(reflectivity=uniform(0.08, 0.25))
        mark(
            uniform(-30, 30), uniform(road.right, road.left), uniform(0.6, 5), uniform(0.6, 2), patch, uniform(0, 1e-3)
        )


def _traffic(b: Builder, road: Road, count: int) -> None:
    for _ in range(count):
        lane = b.rng.randrange(road.lanes)
        heading = (0 if lane < road.lanes / 2 else math.pi) + b.rng.gauss(0, 0.03)
        speed = b.rng.choice((0, b.rng.uniform(0, TRAFFIC_SPEED)))  # half of it waits at the lights
        if b.claim(b.rng.uniform(-45, 55), road.lane(lane) + b.rng.uniform(-0.4, 0.4), 4, heading, speed):
            props.car(b)
