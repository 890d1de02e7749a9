"""A rolling shutter is measured where the motion shows it, and is otherwise in the bounds."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from held_frames import assert_right, held
from scenes import SMALL_LENS, street, with_camera

from multi_sensor_calib import Camera, InputError, calibrate
from multi_sensor_calib.model.pose import distance, rigid, rotation_from_rpy
from multi_sensor_calib.simulation import CameraModel, LidarModel, Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import camera_mount
from multi_sensor_calib.solve.options import SolverOptions


@cache
def sideways_drive(readout_s):
    rig = with_camera(demo_rig(), intrinsics=SMALL_LENS, mount=camera_mount((1.2, 0.6, 1.6), (0, 3, 70)))
    cameras, lidars = {"front": CameraModel(readout_s=readout_s)}, {"top": LidarModel(point_times=True)}
    simulation = simulate(rig, 3, 6, Scenario(speed=(4, 14), cameras=cameras, lidars=lidars))
    return simulation.rig, held(simulation), simulation.truth["front"]


@pytest.mark.parametrize("readout_s", [0.0, 0.03, -0.02])
def test_the_readout_time_is_measured(readout_s):
    rig, frames, truth = sideways_drive(readout_s)
    [result] = calibrate(rig, frames)
    assert_right(result, truth)
    assert abs(result.quality.readout_time_s - readout_s) < result.quality.readout_time_bound_s < 0.003


def test_a_stated_readout_time_is_used_and_ignoring_it_would_be_wrong():
    rig, frames, truth = sideways_drive(0.03)
    [stated] = calibrate(with_camera(rig, readout_time=0.03), frames)
    assert_right(stated, truth)
    assert stated.quality.readout_time_s is None and "readout 30.0 ms" in stated.quality.diagnostics.timing
    [ignored] = calibrate(rig, frames, options=SolverOptions(models_shutter=False))
    assert distance(ignored.estimate, truth)[0] > 3 * distance(stated.extrinsic, truth)[0]


def test_a_rig_that_stands_still_reports_none():
    rig, frames, _ = street()
    assert calibrate(rig, frames)[0].quality.readout_time_s is None


def test_a_readout_time_in_milliseconds_is_refused():
    with pytest.raises(InputError, match="readout_time must be in seconds"):
        replace(Camera(), readout_time=30)


def test_an_image_that_was_turned_on_its_side_was_read_out_by_columns():
    rig, frames, truth = sideways_drive(0.03)
    (fx, _, cx), (_, fy, cy), _ = SMALL_LENS.matrix
    lens = replace(SMALL_LENS, resolution=(480, 800), matrix=[[fy, 0, cy], [0, fx, 799 - cx], [0, 0, 1]])
    images = [replace(frame.images["front"], pixels=np.rot90(frame.images["front"].pixels).copy()) for frame in frames]
    turned = [replace(frame, images={"front": image}) for frame, image in zip(frames, images, strict=True)]
    [result] = calibrate(with_camera(rig, intrinsics=lens), turned)
    assert_right(result, truth @ rigid(rotation_from_rpy(0, 0, np.pi / 2)))
    assert result.quality.readout_time_s == pytest.approx(0.03, abs=0.003)
