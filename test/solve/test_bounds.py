"""That the stated bounds cover the true errors: in simulation, and against the real captures' reference poses."""

import json
from dataclasses import replace

import numpy as np
import pytest
from held_frames import held
from real_data import real
from solve.scenes import SMALL_LENS, with_camera

from multi_sensor_calib import calibrate
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.simulation import demo_rig, simulate

KITTI_ERROR = (0.1, 0.02)  # degrees and metres by which its own calibration may be off


def test_the_bounds_cover_the_errors_of_simulated_streets_and_are_not_idle():
    """With true 95% bounds, over 4 misses in 24 come less than once in a hundred."""
    ratios, lens = [], replace(SMALL_LENS, exact_principal_point=True)
    for seed in range(100, 112):
        simulation = simulate(with_camera(demo_rig(), intrinsics=lens), seed, 4)
        [result] = calibrate(simulation.rig, held(simulation))
        error = distance(result.estimate, simulation.truth["front"])
        ratios.append(np.divide(error, (result.quality.rotation_deg, result.quality.translation_m)))
    assert np.sum(np.greater(ratios, 1)) <= 4
    assert np.max(ratios) < 2
    assert (np.median(ratios, 0) > 0.1).all()


def errors_against_the_reference(capture, frames=None):
    """Each result that the capture has a reference for, with its error in degrees and metres."""
    recording = open_recording(real(capture))
    results = {result.child_id: result for result in calibrate(recording.rig, recording.frames(frames))}
    pairs = json.loads(real(capture, "reference.json").read_text())["pairs"]
    return [
        (results[p["child_id"]], np.array(distance(results[p["child_id"]].estimate, np.array(p["extrinsic"]))))
        for p in pairs
    ]


@pytest.mark.parametrize("capture", ["kitti_mixed", "kitti_moving", "kitti_queue"])
def test_kitti_passes_near_its_reference_and_within_the_bounds(capture):
    [(result, error)] = errors_against_the_reference(f"scenes/{capture}", 10)
    assert result.passed and (error < (0.25, 0.06)).all()
    assert (error < np.add(KITTI_ERROR, (result.quality.rotation_deg, result.quality.translation_m))).all()


@pytest.mark.parametrize("capture", ["lyft_7cam", "pandaset_3cam"])
def test_no_camera_of_a_loosely_referenced_rig_passes_far_from_its_reference(capture):
    passes = [error for result, error in errors_against_the_reference(f"scenes/{capture}") if result.passed]
    assert passes and np.less(passes, (0.6, 0.2)).all()


def test_two_real_lidars_pass_near_their_reference():
    [(result, error)] = errors_against_the_reference("lidars/argoverse_2lidar")
    assert result.passed and (error < (0.15, 0.02)).all()
