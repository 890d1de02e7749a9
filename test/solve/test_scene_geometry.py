import numpy as np
import pytest
from solve.scenes import SMALL_LENS, edge_alignment, street

from multi_sensor_calib import Intrinsics
from multi_sensor_calib.model.lens_errors import with_errors
from multi_sensor_calib.model.pose import distance, retract
from multi_sensor_calib.solve.frontend.edges.image_edges import COARSE, MIDDLE, EdgeMapBuilder
from multi_sensor_calib.solve.frontend.edges.range_image import EAST, NORTH, SOUTH, WEST, range_image
from multi_sensor_calib.solve.frontend.edges.stereographic import StereographicGrid, image_rays
from multi_sensor_calib.solve.initialise.camera.maximise import maximise
from multi_sensor_calib.solve.initialise.camera.stages import pitch_and_roll, tilt_grid
from multi_sensor_calib.solve.problem.edges.deskew import Deskew
from multi_sensor_calib.solve.problem.edges.lens_jacobian import intrinsics_jacobian

FISHEYE = Intrinsics((1280, 1024), np.array([[380.0, 0, 640], [0, 380, 512], [0, 0, 1]]), (0.01,), "equidistant")
RANDOM = np.random.default_rng(4)


@pytest.mark.parametrize("lens", [SMALL_LENS, FISHEYE])
def test_the_grid_holds_the_whole_image_and_maps_back_into_it(lens):
    grid, rays = StereographicGrid.covering(lens, np.radians(0.4)), image_rays(lens)
    pixels = grid.project(rays)
    assert (pixels > 0).all() and (pixels < grid.size).all()
    assert np.allclose(grid.unproject(pixels), rays, atol=1e-4)
    assert np.allclose(grid.coarser(4).project(rays), (pixels + 0.5) / 4 - 0.5)
    whole = np.rint(pixels).astype(int)
    source = grid.source_pixels(lens)[whole[:, 1], whole[:, 0]]
    assert np.quantile(np.abs(source - lens.project(grid.unproject(whole))), 0.95) < 0.5


def test_tilts_are_rotations_with_the_pitch_and_roll_asked_for():
    pitches, rolls = RANDOM.uniform(-60, 60, 5), RANDOM.uniform(-170, 170, 4)
    for (row, column), _ in np.ndenumerate(np.zeros((5, 4))):
        tilt = tilt_grid(0, pitches, rolls).reshape(5, 4, 3, 3)[row, column]
        assert np.allclose(tilt @ tilt.T, np.eye(3))
        assert np.allclose(np.degrees(pitch_and_roll(tilt[2])), (pitches[row], rolls[column]))


def test_a_range_image_finds_the_neighbours_of_a_shuffled_grid():
    azimuth, elevation = np.radians(np.meshgrid(np.arange(-20.05, 20, 0.3), np.arange(-10.05, 10, 2)))
    rays = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    order, width = RANDOM.permutation(azimuth.size), azimuth.shape[1]
    view = range_image((10 * rays).reshape(3, -1)[:, order].astype(np.float32), 1, 100, True)
    place, inner = order[view.source], (view.neighbours >= 0).all(1)
    assert inner.sum() == (len(azimuth) - 2) * (width - 2)
    for side, step in ((EAST, 1), (WEST, -1), (NORTH, width), (SOUTH, -width)):
        assert (place[view.neighbours[inner, side]] - place[inner] == step).all()


def test_maximising_from_nearby_ends_at_the_true_pose():
    rig, frames, truth = street()
    alignment = edge_alignment(rig, frames)
    starts = [retract(truth, step) for step in RANDOM.normal(size=(12, 6)) * [0.003, 0.003, 0.003, 0.03, 0.03, 0.05]]
    coarse = maximise(alignment.at(COARSE, Deskew()), starts, 15)
    maxima = maximise(alignment.at(MIDDLE, Deskew()), [maximum.pose for maximum in coarse], 15)
    assert (np.median([distance(maximum.pose, truth) for maximum in maxima], 0) < (0.15, 0.04)).all()


@pytest.mark.parametrize("lens", [SMALL_LENS, FISHEYE])
def test_the_intrinsics_jacobian_is_a_projection_through_another_lens_and_back(lens):
    maps, rays = EdgeMapBuilder(lens, 1).edge_maps, image_rays(lens)
    grid, rays = maps.grids[MIDDLE], rays[rays[:, 2] > np.cos(np.radians(100))]
    pixels = grid.project(rays).T
    for errors in 0.0005 * np.eye(8):
        exact = grid.project(lens.unproject(with_errors(lens, errors).project(rays))).T
        assert np.abs(pixels + errors @ intrinsics_jacobian(maps, MIDDLE, pixels) - exact).max() < 0.03
