import logging
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from held_frames import assert_right, held
from real_data import real
from solve.scenes import SMALL_LENS, street, with_camera

from multi_sensor_calib import Image, Scan, Settings, Tolerance, calibrate
from multi_sensor_calib.compute import parallel
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.model.pose import distance, retract, rigid, rotation_from_rpy, transform
from multi_sensor_calib.simulation.rigs import random_case
from multi_sensor_calib.solve.options import SolverOptions


def changed(frames, scan=lambda scan: scan, image=lambda image: image):
    return [
        replace(
            frame,
            scans={name: scan(one) for name, one in frame.scans.items()},
            images={name: image(one) for name, one in frame.images.items()},
            neighbours={},
        )
        for frame in frames
    ]


def test_a_street_is_calibrated_with_no_guess_and_the_same_on_any_number_of_threads(monkeypatch):
    rig, frames, truth = street()
    [result] = calibrate(rig, frames)
    assert_right(result, truth, result.quality.rotation_deg, result.quality.translation_m)
    assert result.quality.frames_used == tuple(frame.name for frame in frames)
    assert [np.argmax(profile.scores) for profile in result.quality.profiles] == [6] * 6
    monkeypatch.setattr(parallel, "MAX_THREADS", 1)
    assert np.array_equal(calibrate(rig, frames)[0].extrinsic, result.extrinsic)


def test_the_result_says_how_it_was_reached_and_shows_a_frame_that_does_not_fit(caplog):
    rig, frames, _ = street()
    mixed = [*frames[:4], replace(frames[4], images=frames[0].images)]
    with caplog.at_level(logging.INFO, "multi_sensor_calib"):
        diagnostics = calibrate(rig, mixed, options=SolverOptions(max_scene_frames=5))[0].quality.diagnostics
    assert (diagnostics.stage, diagnostics.timing, diagnostics.residual_unit) == (
        "level mounts",
        "standing still",
        "px",
    )
    assert diagnostics.significance > 6 and diagnostics.peak_ratio > 1.45
    assert diagnostics.options == ("max_scene_frames=5",)
    assert [one.frame for one in diagnostics.residuals] == [frame.name for frame in frames]
    *sound, wrong = (one.residual for one in diagnostics.residuals)
    assert wrong > 1.3 * max(sound)
    assert f"significance {diagnostics.significance:.1f}" in caplog.text and f"{wrong:.3g}" in caplog.text


def test_the_clouds_frame_order_and_rubbish_do_not_matter():
    rig, frames, truth = street()
    turn, random = rigid(rotation_from_rpy(2.2, -0.7, 1.9)), np.random.default_rng(0)

    def messy(scan):
        points = np.c_[transform(turn, scan.points[:, :3]), 255 * scan.points[:, 3]]
        rubbish = np.repeat([[0, 0, 0, 0], [np.nan] * 4, [np.inf, 1, 1, 1], [1e30, 0, 0, np.nan]], 500, 0)
        return Scan(random.permutation(np.vstack([points, points[::3], rubbish])))

    assert_right(calibrate(rig, changed(frames, scan=messy))[0], turn @ truth)


@pytest.mark.parametrize("step", [(0, 0.02, 0, 0.05, 0, 0.1), (0, 0.02, 0, 0, 0, 1.2), (0.3, 2, 0, 3, 0, -4)])
def test_a_hint_right_or_wrong_gives_the_true_pose(step):
    rig, frames, truth = street()
    assert_right(calibrate(with_camera(rig, hint=retract(truth, np.array(step))), frames)[0], truth)


@pytest.mark.parametrize(
    ("lens", "words"),
    [
        (replace(SMALL_LENS, matrix=SMALL_LENS.matrix * [1.05, 1.05, 1]), r"focal length of fx 5(1[7-9]|2[0-3])"),
        (replace(SMALL_LENS, matrix=SMALL_LENS.matrix * [[2], [2], [1]]), r"another resolution.*fx 5(1[7-9]|2[0-3])"),
        (replace(SMALL_LENS, distortion=()), "distortion does not fit"),
    ],
)
def test_wrong_intrinsics_fail_and_the_preferred_value_is_named(lens, words):
    rig, frames, _ = street()
    [result] = calibrate(with_camera(rig, intrinsics=lens), frames)
    assert not result.passed and not result.quality.wants_more
    assert re.search(f"intrinsics contradict.*{words}.*--refine-intrinsics", result.quality.reason)
    corrected = result.quality.corrected_intrinsics
    assert corrected.focal_length == pytest.approx(520, rel=0.006)
    assert corrected.distortion[0] == pytest.approx(SMALL_LENS.distortion[0], abs=0.02)


def test_rectified_images_with_the_raw_distortion_fail():
    rig, frames, _ = street()
    lens = SMALL_LENS.matrix, np.array(SMALL_LENS.distortion)
    [result] = calibrate(rig, changed(frames, image=lambda image: Image(cv2.undistort(image.pixels, *lens))))
    assert not result.passed and "rectified" in result.quality.reason.lower()


@pytest.mark.parametrize(
    ("scene", "words"), [("darkness", "dark"), ("ground", "no upright edges"), ("mismatched", "same moment")]
)
def test_data_that_cannot_tell_fails_and_says_what_to_do(scene, words):
    [result] = calibrate(*street(3, scene=scene)[:2])
    assert not result.passed and words in result.quality.reason


@pytest.mark.parametrize("points", [np.empty((0, 4)), np.zeros((500, 4)), np.ones((500, 4)), np.eye(4).repeat(200, 0)])
def test_empty_scans_fail_without_an_error(points):
    rig, frames, _ = street()
    [result] = calibrate(rig, changed(frames[:2], scan=lambda _: Scan(points)))
    assert not result.passed and "scans" in result.quality.reason


def test_a_peak_that_rests_on_far_things_alone_is_left_for_the_true_one():
    simulation = random_case(10_042).simulate(10)  # the camera is 2.4 m from the scanner, and first found 2 m off
    assert_right(calibrate(simulation.rig, held(simulation))[0], simulation.truth["camera"])


def test_a_right_lens_is_not_blamed_for_a_narrow_overlap():
    simulation = random_case(40_003).simulate(10)
    [result] = calibrate(simulation.rig, held(simulation))
    assert "intrinsics" not in result.quality.reason
    if result.passed:
        assert_right(result, simulation.truth["camera"], degrees=0.5, metres=0.15)
    else:
        assert result.quality.wants_more


def test_an_absurd_focal_length_is_named():
    rig, frames, _ = street()
    [result] = calibrate(with_camera(rig, intrinsics=replace(SMALL_LENS, matrix=np.diag([5e4, 5e4, 1]))), frames[:1])
    assert not result.passed and "intrinsics" in result.quality.reason


def test_a_hint_does_not_make_a_corridor_pass():
    rig, frames, truth = street(8, scene="corridor")
    [result] = calibrate(with_camera(rig, hint=retract(truth, 0.3 * np.eye(6)[5])), frames)
    assert not result.passed and (result.quality.translation_m is None or result.quality.translation_m > 0.15)


def test_bounds_over_the_tolerance_fail_and_name_the_weak_axis():
    rig, frames, truth = street()
    [result] = calibrate(replace(rig, settings=Settings(tolerance=Tolerance(0.5, 0.001))), frames)
    assert not result.passed and result.quality.wants_more
    assert "position along" in result.quality.reason and "add scenes with" in result.quality.reason
    assert distance(result.quality.best_estimate, truth)[0] < 0.15


def test_repeating_one_scene_does_not_narrow_the_bounds():
    rig, frames, _ = street()
    once, often = (calibrate(rig, [replace(frames[0], name=str(n)) for n in range(count)])[0] for count in (1, 8))
    assert often.quality.rotation_deg > 0.7 * once.quality.rotation_deg
    assert often.quality.translation_m > 0.7 * once.quality.translation_m


@pytest.mark.parametrize(
    ("seed", "trait"), [(11, "roadside"), (13, "offset 62 ms"), (18, "indoor; rosette"), (40, "roll 90°"), (46, "189°")]
)
def test_rigs_drawn_at_random(seed, trait):
    case = random_case(seed)
    assert trait in case.description
    simulation = case.simulate(10)
    [result] = calibrate(simulation.rig, held(simulation))
    assert_right(result, simulation.truth["camera"])
    lidar = case.scenario.lidar("lidar")
    if case.moving and (lidar.point_times or lidar.compensated):
        assert result.quality.time_offset_s == pytest.approx(case.time_offset_s, abs=0.003)
    else:
        assert result.quality.time_offset_s is None


def test_a_steady_drive_shows_no_clock_offset_and_says_so():
    recording = open_recording(real("scenes/kitti_moving"))
    [result] = calibrate(recording.rig, recording.frames(10))
    assert result.passed and result.quality.time_offset_s is None
    assert any("synchronised as stamped" in assumption for assumption in result.quality.assumptions)
