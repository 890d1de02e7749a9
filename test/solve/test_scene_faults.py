"""Faults that users really have: the scene method fails and names them, or its bounds cover them."""

import re
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from held_frames import assert_right, held
from solve.scenes import SMALL_LENS, street, with_camera

from multi_sensor_calib import Image, Settings, calibrate
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.model.lens_errors import with_errors
from multi_sensor_calib.model.pose import distance, retract
from multi_sensor_calib.simulation import CameraModel, LidarModel, Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.faults import random_faulty_case
from multi_sensor_calib.solve.drift import check
from multi_sensor_calib.solve.initialise.camera.outlier_frames import best_labels
from multi_sensor_calib.solve.problem.lens_uncertainty import lens_uncertainty

STEADY = {"speed": (10, 10), "yaw_rate": 0}
TIMED = LidarModel(stamp_phase=0, point_times=True)
UNTIMED_ROWS = LidarModel(stamp_phase=0, row_ordered=True)


@cache
def drive(lidar=TIMED, late_s=0.0, **motion):
    scenario = Scenario(**motion, lidars={"top": lidar}, cameras={"front": CameraModel(time_offset_s=-late_s)})
    simulation = simulate(with_camera(demo_rig(), intrinsics=SMALL_LENS), 3, 6, scenario)
    return simulation, held(simulation)


def with_scans(frames, **changes):
    def changed(scans):
        return {name: replace(scan, **changes) for name, scan in scans.items()}

    return [replace(frame, scans=changed(frame.scans), neighbours=changed(frame.neighbours)) for frame in frames]


def assert_fails_within_its_bounds(result, truth, words):
    assert not result.passed and words in result.quality.reason and "direction" not in result.quality.reason
    assert 0.2 < distance(result.estimate, truth)[1] < 1.2 * result.quality.translation_m


@pytest.mark.parametrize(("degrees", "first"), [(5.0, 3), (0.8, 2), (3.0, 4)])
def test_a_knock_fails_and_says_when(degrees, first):
    (rig, before, _), (_, after, truth) = street(), street(knock_deg=degrees)
    [result] = calibrate(rig, before[:first] + after[first:])
    assert not result.passed and not result.quality.wants_more and result.quality.rotation_deg is None
    assert f"between frames {first - 1:06} and {first:06}: calibrate with --from {first:06}" in result.quality.reason
    assert float(re.search(r"by about (\S+)°", result.quality.reason)[1]) == pytest.approx(degrees, abs=0.35)
    assert distance(result.quality.best_estimate, truth)[0] < 0.35


def test_a_loose_mount_is_named():
    (rig, before, _), (_, after, _) = street(), street(knock_deg=3.0)
    [result] = calibrate(rig, [before[0], after[1], after[2], before[3], before[4]])
    assert not result.passed and "and back" in result.quality.reason


def test_a_lens_that_zooms_fails_and_says_when():
    rig, frames, truth = street()
    [before] = calibrate(rig, frames)
    zoom = cv2.getRotationMatrix2D(tuple(SMALL_LENS.matrix[:2, 2]), 0, 1.025)
    images = [Image(cv2.warpAffine(frame.images["front"].pixels, zoom, SMALL_LENS.resolution)) for frame in frames]
    zoomed = [replace(frame, images={"front": image}) for frame, image in zip(frames, images, strict=True)]
    [result] = calibrate(rig, frames[:3] + zoomed[3:])
    assert_right(before, truth)
    assert not result.passed and result.quality.rotation_deg is None and "--from 000003" in result.quality.reason
    change = float(re.search(r"focal length changed by about (\S+)%", result.quality.reason)[1])
    assert change == pytest.approx(2.5, abs=0.7)
    assert check(rig, frames[:3] + zoomed[3:], [before])[0].state == "unsure"


def test_last_frames_that_fit_no_pose_fail_but_one_stray_frame_does_not():
    rig, frames, truth = street()
    strays = [replace(frame, images=other.images) for frame, other in zip(frames, street(seed=8)[1], strict=True)]
    assert "--to 000002" in calibrate(rig, frames[:3] + strays[3:])[0].quality.reason
    assert_right(calibrate(rig, [*frames[:2], strays[2], *frames[3:]])[0], truth)


def test_check_judges_the_latest_frames():
    (rig, before, _), (_, after, _) = street(), street(knock_deg=3.0)
    old, new = calibrate(rig, before) + calibrate(rig, after)
    states = [check(rig, before[:3] + after[3:], [result])[0].state for result in (old, new)]
    assert states == ["drifted", "aligned"]


def test_the_labels_are_the_best_of_all():
    random = np.random.default_rng(0)
    every = np.indices((2,) * 6).reshape(6, -1).T
    for _ in range(50):
        gains, cost = random.normal(size=6), random.uniform(0, 2)
        totals = every @ gains - cost * np.abs(np.diff(every)).sum(1)
        assert np.array_equal(best_labels(gains, cost), every[totals.argmax()])


def test_late_images_at_a_steady_speed_are_in_the_bounds_and_are_no_drift():
    simulation, frames = drive(late_s=0.07, **STEADY)
    [result] = calibrate(simulation.rig, frames)
    assert_fails_within_its_bounds(result, simulation.truth["front"], "state a sync_tolerance")
    [truth] = simulation.true_results()
    knocked = replace(truth, extrinsic=retract(truth.extrinsic, 0.02 * np.eye(6)[1]))
    assert [check(simulation.rig, frames, [one])[0].state for one in (truth, knocked)] == ["unsure", "drifted"]


def test_synchronised_sensors_pass_at_a_steady_speed():
    simulation, frames = drive(**STEADY)
    assert_right(calibrate(simulation.rig, frames)[0], simulation.truth["front"])


@pytest.mark.parametrize(("stated", "late_s"), [(None, 0.2), (0.005, 0.2), (None, 0.45)])
def test_an_ordinary_drive_shows_late_images_whatever_is_stated(stated, late_s):
    simulation, frames = drive(late_s=late_s, speed=(0, 12))
    [result] = calibrate(replace(simulation.rig, settings=Settings(sync_tolerance=stated)), frames)
    assert_right(result, simulation.truth["front"], metres=0.02 + 0.15 * late_s)
    assert result.quality.time_offset_s == pytest.approx(-late_s, rel=0.04)


def test_numbered_files_that_are_consecutive_sweeps_show_motion(tmp_path):
    simulation, frames = drive(**STEADY)
    sweeps = [simulation._scan(0, "top", sweep) for sweep in range(4)]
    for name, scans, count in (("drive", sweeps, 3), ("scenes", [frame.scans["top"] for frame in frames], 0)):
        images = {"front": Image(frames[0].images["front"].pixels)}
        numbered = [replace(frames[0], images=images, scans={"top": scan}, neighbours={}) for scan in scans]
        write_capture(
            tmp_path / name, replace(simulation.rig, settings=Settings()), with_scans(numbered, stamp_ns=None)
        )
        assert sum(bool(frame.neighbours) for frame in open_recording(tmp_path / name).frames()) == count


def test_a_drive_with_no_stamps_allows_for_a_frame_of_delay():
    simulation, frames = drive(late_s=0.07, **STEADY)
    frames = [replace(frame, images={"front": Image(frame.images["front"].pixels)}) for frame in frames]
    [result] = calibrate(simulation.rig, with_scans(frames, stamp_ns=None))
    assert_fails_within_its_bounds(result, simulation.truth["front"], "steady speed")


@pytest.mark.parametrize("deskewed", [None, True])
def test_an_untimed_sweep_may_be_stamped_anywhere(deskewed):
    simulation, frames = drive(UNTIMED_ROWS, **STEADY)
    [result] = calibrate(simulation.rig, with_scans(frames, deskewed=deskewed))
    assert_fails_within_its_bounds(result, simulation.truth["front"], "no point times")


def test_stamps_that_differ_count_although_nothing_shows_the_motion():
    simulation, frames = drive(LidarModel(compensated=True), 0.05, **STEADY)
    earlier = [
        replace(f, neighbours={}, images={"front": Image(i.pixels, i.stamp_ns - 50_000_000)})
        for f in with_scans(frames, deskewed=True)
        for i in f.images.values()
    ]
    [result] = calibrate(simulation.rig, earlier)
    assert not result.passed and "nothing shows the motion" in result.quality.reason


def test_a_crop_fails_and_names_the_principal_point():
    rig, frames, _ = street()
    cropped = [replace(frame, images={"front": Image(frame.images["front"].pixels[:, 40:].copy())}) for frame in frames]
    [result] = calibrate(with_camera(rig, intrinsics=replace(SMALL_LENS, resolution=(760, 480))), cropped)
    assert not result.passed
    assert int(re.search(r"principal point of cx (\d+)", result.quality.reason)[1]) == pytest.approx(362, abs=12)


def test_a_data_sheets_principal_point_widens_the_rotation_and_hardly_the_projection():
    rig, frames, truth = street()
    centred = replace(SMALL_LENS, matrix=np.array([[520.0, 0, 400], [0, 520, 240], [0, 0, 1]]))
    [result] = calibrate(with_camera(rig, intrinsics=centred), frames)
    assert result.passed and 0.3 < distance(result.extrinsic, truth)[0] < result.quality.rotation_deg
    assert result.quality.rotation_deg > 2 * result.quality.projection_deg
    [exact] = calibrate(with_camera(rig, intrinsics=replace(SMALL_LENS, exact_principal_point=True)), frames)
    assert exact.quality.rotation_deg <= exact.quality.projection_deg < 0.2


@pytest.mark.parametrize("seed", range(5))
def test_the_lens_uncertainty_is_the_error_of_direction_that_the_rotation_leaves(seed):
    random = np.random.default_rng(seed)
    errors, by_centre = 0.002 * random.normal(size=8), random.normal(size=(6, 2))
    pixels = random.uniform((0, 0), SMALL_LENS.resolution, (200, 2))
    rays, step = SMALL_LENS.unproject(pixels), by_centre @ errors[6:]
    true_rays = with_errors(SMALL_LENS, errors).unproject(pixels) @ retract(np.eye(4), step)[:3, :3].T
    doubt = lens_uncertainty(SMALL_LENS, rays, np.outer(errors, errors), by_centre)
    assert doubt.projection.sum() == pytest.approx(((true_rays - rays) ** 2).sum(1).mean(), rel=0.05)
    assert np.allclose(doubt.pose, np.outer(step, step))


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (SMALL_LENS.matrix * [1, 1.05, 1], "contradict"),
        (SMALL_LENS.matrix * [1.03, 1.03, 1], "focal length"),
        (SMALL_LENS.matrix * [0.008, 0.008, 1], "millimetres"),
    ],
)
def test_the_advice_names_a_wrong_focal_length(matrix, words):
    rig, frames, _ = street()
    [result] = calibrate(with_camera(rig, intrinsics=replace(SMALL_LENS, matrix=matrix)), frames)
    assert not result.passed and words in result.quality.reason and "add scenes" not in result.quality.reason


def test_a_mirrored_cloud_is_named_and_gets_no_bounds():
    rig, frames, _ = street()
    mirrored = [with_scans([frame], points=frame.scans["top"].points * [1, -1, 1, 1])[0] for frame in frames]
    [result] = calibrate(rig, [replace(frame, neighbours={}) for frame in mirrored])
    assert "mirror image" in result.quality.reason and not result.quality.wants_more
    assert result.quality.rotation_deg is result.quality.translation_m is result.quality.covariance is None


@pytest.mark.parametrize(
    ("seed", "fault", "words"), [(70_068, "knock", "moved"), (70_076, "wrong centre", "principal")]
)
def test_faults_drawn_at_random(seed, fault, words):
    faulty = random_faulty_case(seed)
    assert faulty.fault == fault
    assert words in calibrate(faulty.rig, held(faulty))[0].quality.reason


def test_one_frame_of_wrong_odometry_shows_no_clock_offset():
    simulation, frames = drive(late_s=0.15, **STEADY)
    wrong = replace(frames[1].scans["top"], velocity=simulation.velocity(1, "top") * 1.5)
    [result] = calibrate(simulation.rig, [frames[0], replace(frames[1], scans={"top": wrong}), *frames[2:]])
    assert not result.passed and result.quality.time_offset_s is None and "clocks" in result.quality.reason


def test_a_tele_lens_on_a_merged_cloud_with_no_point_times_stays_within_its_bounds():
    faulty = random_faulty_case(210_016)
    assert "merged" in faulty.case.description and "27°" in faulty.case.description
    [result] = calibrate(faulty.rig, held(faulty))
    assert distance(result.estimate, faulty.truth)[1] < result.quality.translation_m


def test_a_corridor_fails_although_a_step_back_raises_the_score():
    faulty = random_faulty_case(230_044)
    [result] = calibrate(faulty.rig, held(faulty))
    assert "all run one way" in result.quality.reason and result.quality.translation_m is None


def test_odometry_that_fails_in_most_frames_shows_no_clock_offset():
    simulation, frames = drive(late_s=0.15, **STEADY)
    wrong = replace(frames[1].scans["top"], velocity=simulation.velocity(1, "top") / 4)
    sparse = [frames[0], replace(frames[1], scans={"top": wrong}), *(replace(f, neighbours={}) for f in frames[2:])]
    assert not calibrate(simulation.rig, sparse)[0].passed
