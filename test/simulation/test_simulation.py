import random
from dataclasses import replace

import cv2
import numpy as np
import pytest

from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.keys import camera_key
from multi_sensor_calib.model.pose import distance, inverse, rigid, rotation_from_vector, transform
from multi_sensor_calib.model.rig import Board, Camera, Lidar, Rig
from multi_sensor_calib.simulation import CameraModel, LidarModel, Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount
from multi_sensor_calib.simulation.rigs import random_case, random_lens
from multi_sensor_calib.simulation.scenario import PATTERNS


def true_corners(simulation, index):
    board, lens = simulation.scenario.board, simulation.rig.cameras["front"].intrinsics
    columns, rows = ((np.arange(count) - (count - 1) / 2) * board.square for count in board.inner_corners)
    corners = np.stack(np.meshgrid(columns, rows, [0.0]), -1).reshape(-1, 3)
    return lens.project(transform(inverse(simulation.truth["front"]) @ simulation.board_pose(index), corners))


def test_the_rig_hides_the_truth_and_a_seed_gives_the_same_frames():
    first, again, other = simulate(seed=3), simulate(seed=3), simulate(seed=4)
    assert first.rig.hint("top", camera_key("front")) is None
    pixels, points = first.frames[2].images["front"].pixels, first.frames[2].scans["top"].points
    assert pixels.shape[0] * pixels.shape[1] >= 1.3e6
    assert np.array_equal(pixels, again.frames[2].images["front"].pixels)
    assert np.array_equal(points, again.frames[2].scans["top"].points)
    assert np.abs(pixels.astype(int) - other.frames[2].images["front"].pixels).mean() > 10


@pytest.mark.parametrize(("model", "width"), [("plumb_bob", 30), ("rational_polynomial", 100), ("equidistant", 180)])
def test_images_put_corners_where_the_truth_says(model, width):
    rig = demo_rig()
    camera = replace(rig.cameras["front"], intrinsics=random_lens(random.Random(1), model, width))
    simulation = simulate(replace(rig, cameras={"front": camera}), 1, 1, Scenario("board"))
    grey = cv2.cvtColor(simulation.frames[0].images["front"].pixels, cv2.COLOR_RGB2GRAY)
    truth = true_corners(simulation, 0)
    start = np.ascontiguousarray(truth[:, None] + 0.7, np.float32)
    errors = cv2.cornerSubPix(grey, start, (4, 4), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 30, 0)).reshape(-1, 2) - truth
    assert np.abs(errors.mean(0)).max() < 0.04
    assert np.abs(errors).max() < 0.3


@pytest.mark.skipif(not hasattr(getattr(cv2, "aruco", None), "CharucoDetector"), reason="needs OpenCV 4.7")
def test_opencv_reads_the_charuco_board():
    board = Board((6, 4), 0.15, 0.11, "DICT_4X4_50")
    simulation = simulate(frames=1, scenario=Scenario("board", board=board))
    printed = cv2.aruco.CharucoBoard((7, 5), 0.15, 0.11, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
    corners, ids, *_ = cv2.aruco.CharucoDetector(printed).detectBoard(simulation.frames[0].images["front"].pixels)
    assert len(ids) >= 20
    assert np.abs(corners.reshape(-1, 2) - true_corners(simulation, 0)[ids.ravel()]).max() < 1


def test_the_scan_shows_the_printed_pattern_blurred_by_the_beam():
    simulation = simulate(frames=1, scenario=Scenario("board"))
    points = simulation.frames[0].scans["top"].points
    x, y, z = transform(inverse(simulation.board_pose(0)), points[:, :3]).T
    on = (np.abs(x) < 0.5) & (np.abs(y) < 0.4) & (np.abs(z) < 0.06)
    white = (np.floor((x + 0.5) / 0.1) + np.floor((y + 0.4) / 0.1)) % 2
    assert abs(z[on].mean()) < 0.002
    assert np.corrcoef(white[on], points[on, 3])[0, 1] > 0.8
    assert 0.05 < ((points[on, 3] > 0.22) & (points[on, 3] < 0.45)).mean() < 0.4


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_merged_cloud_in_the_vehicle_frame_has_its_ground_at_zero(pattern):
    scanners = body_mount((1, 0, 2), (5, 10, 70)), body_mount((0, 1, 1.5), (180, 20, 0))
    scenario = Scenario("corridor", lidars={"top": LidarModel(pattern, scanners, range_noise_m=0)})
    points = simulate(Rig({}, {"top": Lidar(32, mount=np.eye(4))}), scenario=scenario).frames[0].scans["top"].points
    assert points[:, 2].min() == pytest.approx(0, abs=1e-4)
    assert (np.abs(points[:, 2]) < 1e-4).sum() > 1000


@pytest.mark.parametrize(("clockwise", "phase"), [(True, 0.5), (False, 0.0)])
def test_the_true_velocity_undoes_the_skew(clockwise, phase):
    raw = LidarModel(clockwise=clockwise, cut_deg=40, stamp_phase=phase, point_times=True)
    skewed, straight = (
        simulate(scenario=Scenario(speed=(15, 15), yaw_rate=0.5, lidars={"top": model}))
        for model in (raw, replace(raw, compensated=True))
    )
    scan, expected = skewed.frames[0].scans["top"], straight.frames[0].scans["top"].points
    velocity = skewed.velocity(0, "top")
    assert scan.point_times.min() == pytest.approx(-0.1 * phase, abs=1e-3)
    assert np.abs(scan.points - expected).max() > 0.5
    for point, time, truth in list(zip(scan.points, scan.point_times, expected, strict=True))[::997]:
        moved = rigid(rotation_from_vector(velocity[3:] * time), velocity[:3] * time)
        assert np.linalg.norm(transform(moved, point[:3]) - truth[:3]) < 0.06


def test_a_late_clock_is_a_camera_further_along_the_road():
    def image(rig, offset):
        scenario = Scenario("indoor", (2, 2), 0, cameras={"front": CameraModel(time_offset_s=offset)})
        return simulate(rig, scenario=scenario).frames[0].images["front"]

    rig, late = demo_rig(), image(demo_rig(), 0.05)
    differences = []
    for metres in (0.1, 0, -0.1):
        camera = replace(rig.cameras["front"], mount=rigid(translation=(metres, 0, 0)) @ rig.cameras["front"].mount)
        early = image(replace(rig, cameras={"front": camera}), 0)
        differences.append(np.abs(early.pixels.astype(int) - late.pixels).mean())
    assert early.stamp_ns == late.stamp_ns
    assert differences[0] < 0.2 * min(differences[1:])


def test_untidy_clouds():
    untidy = LidarModel(intensity_scale=0, shuffled=True, duplicates=0.5, no_return=np.nan)
    tidy, scan = (simulate(scenario=Scenario(lidars={"top": m})).frames[0].scans["top"] for m in (LidarModel(), untidy))
    assert not scan.points[:, 3].any()
    assert not scan.returned.all()
    assert scan.returned.sum() == pytest.approx(1.5 * len(tidy.points), rel=0.02)
    assert np.array_equal(np.unique(scan.points[scan.returned, :3], axis=0), np.unique(tidy.points[:, :3], axis=0))


def test_a_knock_moves_only_that_sensor():
    before = simulate()
    after = before.knocked("front", 1.0)
    assert distance(before.truth["front"], after.truth["front"]) == pytest.approx((1, 0), abs=1e-9)
    assert np.array_equal(before.frames[0].scans["top"].points, after.frames[0].scans["top"].points)
    with pytest.raises(InputError, match="no sensor 'rear'"):
        before.knocked("rear")


def test_a_sensor_without_a_mount_is_named():
    with pytest.raises(InputError, match="'side' needs a mount"):
        simulate(replace(demo_rig(), cameras={"side": Camera()}))


def test_random_cases_keep_their_shares_and_their_overlap():
    cases = [random_case(seed) for seed in range(15)]
    assert (sum(case.moving for case in cases), sum(not case.sound for case in cases)) == (5, 3)
    assert random_case(7).description == cases[7].description
    for case in (case for case in cases if case.sound):
        simulation, seen = case.simulate(2), 0
        lens = simulation.rig.cameras["camera"].intrinsics
        for scan in (frame.scans["lidar"] for frame in simulation.frames):
            points = transform(inverse(simulation.truth["camera"]), scan.points[scan.returned, :3])
            seen += lens.contains(lens.project(points)).sum()
        assert seen > 1000, case.description
        assert (simulation.rig.cameras["camera"].mount is not None) == (case.scenario.scene == "roadside")
