"""Each imperfection of real sensors changes the simulated data by as much as it should."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from multi_sensor_calib import Intrinsics
from multi_sensor_calib.model.pose import transform
from multi_sensor_calib.simulation import CameraModel, LidarModel, Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import camera_mount

LENS = Intrinsics((320, 240), np.array([[260.0, 0, 160], [0, 260, 120], [0, 0, 1]]))
CAMERA = replace(demo_rig().cameras["front"], intrinsics=LENS, mount=camera_mount((1, 0.5, 1.5), (0, 0, 90)))
RIG = replace(demo_rig(), cameras={"front": CAMERA})


def image(**model):
    scenario = Scenario(speed=(12, 12), cameras={"front": CameraModel(noise=0, blur_px=0, **model)})
    return simulate(RIG, 2, 1, scenario).frames[0].images["front"].pixels.astype(float)


def points(slope=0.0, **model):
    scenario = Scenario(slope=slope, lidars={"top": LidarModel(range_noise_m=0, no_return=np.nan, **model)})
    return simulate(RIG, 2, 1, scenario).frames[0].scans["top"].points[:, :3]


def test_each_row_of_a_rolling_shutter_is_that_of_its_own_moment():
    rolling = image(readout_s=0.04)
    for row in (20, 200):
        at_that_time = image(time_offset_s=0.04 * ((row + 0.5) / 240 - 0.5))
        assert np.abs(rolling - at_that_time)[row].mean() < 0.2 * np.abs(rolling - image())[row].mean()


def test_motion_blur_is_the_mean_over_the_exposure():
    mean = np.mean([image(time_offset_s=time) for time in np.linspace(-0.007, 0.007, 8)], 0)
    assert np.abs(image(exposure_s=0.016) - mean).mean() < 0.5 * np.abs(image() - mean).mean()


def test_the_images_have_the_true_intrinsics_and_the_rig_the_nominal_ones():
    errors = (0, 0, 0, 0, 0, 0, 5 / 320, 0)
    simulation = simulate(RIG, 2, 1, Scenario(cameras={"front": CameraModel(intrinsics_errors=errors)}))
    assert (
        simulation.rig.cameras["front"].intrinsics is LENS and simulation.true_intrinsics["front"].matrix[0, 2] == 165
    )
    shift, _ = cv2.phaseCorrelate(image()[..., 1], image(intrinsics_errors=errors)[..., 1])
    assert shift == pytest.approx((5, 0), abs=0.2)


def test_each_beam_has_a_range_error_of_its_own():
    errors = (np.linalg.norm(points(range_error_m=0.02), axis=1) - np.linalg.norm(points(), axis=1)).reshape(1800, -1)
    assert np.nanstd(errors, 0).max() < 1e-4 and np.nanmean(errors, 0).std() == pytest.approx(0.02, rel=0.3)


def test_an_error_of_elevation_lifts_or_sinks_a_ring_of_the_ground():
    ideal, wrong = points(), points(elevation_error_deg=0.1)
    heights = np.nanmedian((wrong - ideal)[:, 2].reshape(1800, -1), 0)[:20]
    reach = np.nanmedian(np.linalg.norm(ideal, axis=1).reshape(1800, -1), 0)[:20]
    assert np.degrees(np.std(heights / reach)) == pytest.approx(0.1, rel=0.4)


def test_a_wide_beam_only_brings_returns_nearer():
    changes = np.linalg.norm(points(divergence_rad=0.004), axis=1) - np.linalg.norm(points(), axis=1)
    assert 100 < (changes < -0.3).sum() < 0.02 * len(changes) and not (changes > 0.3).any()


def test_a_slope_leaves_the_ground_and_leans_what_stands_on_it():
    level, sloping = points(), points(slope=0.1)
    heights, is_moved = transform(RIG.lidars["top"].mount, level)[:, 2], np.linalg.norm(sloping - level, axis=1) > 0.01
    assert is_moved[heights > 1].mean() > 0.3 and is_moved[np.abs(heights) < 0.03].mean() < 0.05
