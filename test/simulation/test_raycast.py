import random

import numpy as np
import pytest

from multi_sensor_calib.simulation.raycast import PACKET, cast, tiled, untiled
from multi_sensor_calib.simulation.streets import street
from multi_sensor_calib.simulation.world import BOX, CYLINDER, ELLIPSOID, Material, WorldBuilder

SENSORS = np.zeros((1, 3))


@pytest.mark.parametrize(("shape", "expected"), [(BOX, 9.0), (CYLINDER, 9.2), (ELLIPSOID, 10 - np.sqrt(0.28))])
def test_distance_to_each_shape_where_it_has_moved_to(shape, expected):
    builder = WorldBuilder(random.Random(0), SENSORS)
    builder.move_to(8, 0, speed=4)
    builder.add(shape, (0, 0, 0), (2, 2, 2), Material((1, 1, 1), 1))
    origin = np.array([[0], [0.6], [0.6], [0.5]], np.float32)
    distances, rows = cast(builder.build(0).solids, origin, np.array([[1, -1], [0, 0], [0, 0]], np.float32))
    assert distances[0] == pytest.approx(expected, abs=1e-4)
    assert rows.tolist() == [0, -1]


@pytest.mark.parametrize("seed", range(3))
def test_culling_by_packet_loses_no_hit(seed):
    rng, solids = np.random.default_rng(seed), street(random.Random(seed), SENSORS).solids
    count = 8 * PACKET - 5
    directions = np.repeat(rng.normal(0, (1, 1, 0.1), (8, 3)), PACKET, 0)[:count] + rng.normal(0, 0.02, (count, 3))
    directions = np.ascontiguousarray((directions / np.linalg.norm(directions, axis=1, keepdims=True)).T, np.float32)
    origins = np.ascontiguousarray(rng.normal((0, 0, 2, 0), 0.05, (count, 4)).T, np.float32)
    order = rng.permutation(count)  # packets of unrelated rays, which rule out nothing
    together = cast(solids, origins, directions)[1]
    assert len(set(together)) > 8
    assert (cast(solids, origins.take(order, 1), directions.take(order, 1))[1] == together[order]).all()


def test_tiles_round_trip():
    grid = np.arange(32 * 48).reshape(32, 48)
    assert (untiled(tiled(grid), 48) == grid).all()
