import numpy as np
import pytest
from solve.scenes import SMALL_LENS, street

from multi_sensor_calib import Intrinsics
from multi_sensor_calib.model.pose import distance, retract
from multi_sensor_calib.solve.scene.features.canvas import Canvas, image_rays
from multi_sensor_calib.solve.scene.features.image_edges import COARSE, MIDDLE
from multi_sensor_calib.solve.scene.features.panorama import EAST, NORTH, SOUTH, WEST, panorama
from multi_sensor_calib.solve.scene.reading import Reader
from multi_sensor_calib.solve.scene.refine.fit import FOCAL, Fit
from multi_sensor_calib.solve.scene.score.pairing import Candidate
from multi_sensor_calib.solve.scene.score.timing import Timing
from multi_sensor_calib.solve.scene.search.tilts import pitch_and_roll, tilt_grid

FISHEYE = Intrinsics((1280, 1024), np.array([[380.0, 0, 640], [0, 380, 512], [0, 0, 1]]), (0.01,), "equidistant")
RANDOM = np.random.default_rng(4)


@pytest.fixture(scope="module")
def pairing():
    rig, frames, _ = street()
    reader = Reader(rig, "top", ["front"], frames)
    reader.read_scans((), lambda _: None)
    return reader.pairing("front")


@pytest.mark.parametrize("lens", [SMALL_LENS, FISHEYE])
def test_the_canvas_holds_the_whole_image_and_maps_back_into_it(lens):
    canvas, rays = Canvas.around(lens, np.radians(0.4)), image_rays(lens)
    pixels = canvas.pixels(rays)
    assert (pixels > 0).all() and (pixels < canvas.size).all()
    assert np.allclose(canvas.rays(pixels), rays, atol=1e-4)
    assert np.allclose(canvas.coarser(4).pixels(rays), (pixels + 0.5) / 4 - 0.5)
    whole = np.rint(pixels).astype(int)
    source = canvas.source_pixels(lens)[whole[:, 1], whole[:, 0]]
    assert np.quantile(np.abs(source - lens.project(canvas.rays(whole))), 0.95) < 0.5


def test_tilts_are_rotations_with_the_pitch_and_roll_asked_for():
    pitches, rolls = RANDOM.uniform(-60, 60, 5), RANDOM.uniform(-170, 170, 4)
    for (row, column), _ in np.ndenumerate(np.zeros((5, 4))):
        tilt = tilt_grid(0, pitches, rolls)[row, column]
        assert np.allclose(tilt @ tilt.T, np.eye(3))
        assert np.allclose(np.degrees(pitch_and_roll(tilt[2])), (pitches[row], rolls[column]))


def test_a_panorama_finds_the_neighbours_of_a_shuffled_grid():
    azimuth, elevation = np.radians(np.meshgrid(np.arange(-20.05, 20, 0.3), np.arange(-10.05, 10, 2)))
    rays = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    order, width = RANDOM.permutation(azimuth.size), azimuth.shape[1]
    view = panorama((10 * rays).reshape(3, -1)[:, order].astype(np.float32), 1, 100, True)
    place, inner = order[view.source], (view.neighbours >= 0).all(1)
    assert inner.sum() == (len(azimuth) - 2) * (width - 2)
    for side, step in ((EAST, 1), (WEST, -1), (NORTH, width), (SOUTH, -width)):
        assert (place[view.neighbours[inner, side]] - place[inner] == step).all()


def test_climbs_from_nearby_end_at_the_true_pose(pairing):
    truth = street()[2]
    starts = [retract(truth, step) for step in RANDOM.normal(size=(12, 6)) * [0.003, 0.003, 0.003, 0.03, 0.03, 0.05]]
    coarse = pairing.match(COARSE, Timing()).climb(starts)
    peaks = pairing.match(MIDDLE, Timing()).climb([peak.pose for peak in coarse])
    assert (np.median([distance(peak.pose, truth) for peak in peaks], 0) < (0.15, 0.04)).all()


def test_the_fits_flows_are_the_derivatives_of_the_pixels(pairing):
    truth = street()[2]
    fit = Fit(pairing, Candidate(truth, Timing(), 0), MIDDLE)
    view, canvas = fit.view, fit.view.match.canvas
    for step in RANDOM.normal(size=(5, 6)) * 1e-3:
        pose = retract(truth, step)
        exact = canvas.pixels((view.samples.points - pose[:3, 3]) @ pose[:3, :3]).T
        assert np.abs(fit.pixels(np.r_[step, np.zeros(fit.size - 6)]) - exact).max() < 0.01
    longer = Intrinsics(SMALL_LENS.resolution, SMALL_LENS.matrix * [1.002, 1.002, 1], SMALL_LENS.distortion)
    exact = canvas.pixels(SMALL_LENS.unproject(longer.project(view.points.T.astype(float)))).T
    assert np.abs(fit.pixels(0.002 * np.eye(fit.size)[FOCAL]) - exact).max() < 0.02
