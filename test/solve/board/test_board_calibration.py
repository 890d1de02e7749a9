import random
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from held_frames import assert_right, held, with_points

from multi_sensor_calib import Board, Image, Settings, calibrate
from multi_sensor_calib.model.pose import distance, rigid, rotation_from_vector, rotation_from_xyzw, transform
from multi_sensor_calib.simulation import Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.rigs import random_lens

BOARD = Scenario().board


def recorded(seed, count, beams=32, lens=None, **scenario):
    model = demo_rig()
    camera = replace(model.cameras["front"], intrinsics=lens or model.cameras["front"].intrinsics)
    model = replace(model, cameras={"front": camera}, lidars={"top": replace(model.lidars["top"], beam=beams)})
    simulation = simulate(model, seed, count, Scenario("board", **scenario))
    return simulation.rig, held(simulation), simulation.truth["front"]


def solved(rig, frames, board=BOARD, **settings):
    [result] = calibrate(replace(rig, settings=Settings(board=board, **settings)), frames)
    return result


@pytest.fixture(scope="module")
def session():
    return recorded(3, 8)


def test_a_described_board_with_the_lidar_turned_any_way(session):
    rig, frames, truth = session
    turn = rigid(rotation_from_xyzw([0.3, -0.8, 0.4, 0.2]))
    result = solved(rig, with_points(frames, "top", lambda p: np.c_[transform(turn, p[:, :3]), p[:, 3]]))
    assert_right(result, turn @ truth, 0.05, 0.003)
    assert (result.quality.method, len(result.quality.frames_used)) == ("board", 8)
    diagnostics = result.quality.diagnostics
    assert (diagnostics.stage, diagnostics.residual_unit, len(diagnostics.residuals)) == ("pattern", "px", 8)
    assert all(0 < one.residual < 1 for one in diagnostics.residuals)


def test_a_board_is_noticed_and_measured_and_gives_the_same_on_any_number_of_threads(session, monkeypatch):
    rig, frames, truth = session
    result = solved(rig, frames, None)
    assert_right(result, truth, 0.05, 0.005)
    assert "9×7 inner corners and squares of 100." in " ".join(result.quality.assumptions).replace(" 99.9", " 100.")
    monkeypatch.setattr("multi_sensor_calib.compute.parallel.MAX_THREADS", 1)
    assert np.array_equal(solved(rig, frames, None).extrinsic, result.extrinsic)


def test_the_outline_serves_without_intensity(session):
    rig, frames, truth = session
    result = solved(rig, with_points(frames, "top", lambda points: points * [1, 1, 1, 0]))
    assert_right(result, truth, 0.3, 0.02)
    assert "outline" in " ".join(result.quality.assumptions)


def test_inverted_intensity_does_not_slip_a_square(session):
    rig, frames, truth = session
    assert_right(solved(rig, with_points(frames, "top", lambda points: points * [1, 1, 1, -1])), truth, 0.05, 0.003)


def test_a_range_offset_is_named_and_within_the_bounds(session):
    rig, frames, truth = session

    def further(points):
        return np.c_[points[:, :3] * (1 + 0.03 / np.linalg.norm(points[:, :3], axis=1, keepdims=True)), points[:, 3]]

    result = solved(rig, with_points(frames, "top", further))
    assert_right(result, truth, 0.5, result.quality.translation_m)
    assert "ranges seem to be +" in result.quality.warnings[0]


def test_bad_poses_are_dropped_and_named(session):
    rig, frames, truth = session
    blank = replace(frames[0], images={"front": Image(np.zeros_like(frames[0].images["front"].pixels))})
    [moved] = with_points(frames[3:4], "top", lambda points: np.add(points, [0.03, 0.02, 0, 0]))
    result = solved(rig, [blank, *frames[1:3], moved, *frames[4:], replace(frames[2], name="again")])
    assert_right(result, truth, 0.05, 0.003)
    assert result.quality.frames_used == tuple(frame.name for frame in frames[1:3] + frames[4:])
    for words in ("000000: the camera shows no board", "000003: the board disagrees", "again: the board is where"):
        assert any(words in warning for warning in result.quality.warnings)


@pytest.mark.parametrize(("start", "stop", "degrees"), [(7, 8, 0.5), (6, 8, 20), (0, 1, 1), (4, 8, 0.5), (4, 8, 30)])
def test_a_knock_fails_and_says_when(session, start, stop, degrees):
    rig, frames, _ = session
    knock = rigid(rotation_from_vector([0, 0, np.radians(degrees)]))
    knocked = with_points(frames[start:stop], "top", lambda p: np.c_[transform(knock, p[:, :3]), p[:, 3]])
    quality = solved(rig, frames[:start] + knocked + frames[stop:]).quality
    assert "moved" in quality.reason and f"--from {frames[start or stop].name}" in quality.reason
    assert not quality.wants_more


def test_a_board_that_moved_in_the_last_frame_is_no_knock(session):
    rig, frames, truth = session
    result = solved(rig, [*frames[:6], replace(frames[6], scans=frames[7].scans)])
    assert_right(result, truth, 0.05, 0.003)
    assert "left out frame 000006" in result.quality.warnings[0]


def off_centre(rig, right, down):
    camera = rig.cameras["front"]
    matrix = camera.intrinsics.matrix + np.array([[0, 0, right], [0, 0, down], [0, 0, 0]])
    lens = replace(camera.intrinsics, matrix=matrix, exact_principal_point=False)
    return replace(rig, cameras={"front": replace(camera, intrinsics=lens)})


def test_a_wrong_principal_point_is_named(session):
    rig, frames, _ = session
    reason = solved(off_centre(rig, 40, 0), frames).quality.reason
    preferred = re.search(r"prefers about cx (\d+), cy (\d+)", reason).groups()
    assert np.array(preferred, float) == pytest.approx(rig.cameras["front"].intrinsics.matrix[:2, 2], abs=4)


def test_a_principal_point_that_is_a_little_off_is_in_the_bounds_of_the_pose_but_not_of_projection(session):
    rig, frames, truth = session
    result = solved(off_centre(rig, 10, -6), frames)
    (degrees, metres), quality = distance(result.extrinsic, truth), result.quality
    assert quality.projection_deg < 0.4 < degrees < quality.rotation_deg
    assert metres < quality.translation_m


@pytest.mark.parametrize(
    ("board", "cause"),
    [
        (Board((10, 8), 0.1), "not the squares"),
        (Board((9, 7), 100), "not millimetres"),
        (Board((9, 7), 0.11), "the LiDAR measures 0.100"),
    ],
)
def test_a_wrong_description_is_named(session, board, cause):
    result = solved(session[0], session[1][:5], board)
    assert not result.passed
    assert cause in result.quality.reason.replace("0.099", "0.100")
    assert not result.quality.wants_more


@pytest.mark.parametrize("factor", [1.06, 2])
def test_a_wrong_focal_length_is_named(session, factor):
    rig, frames, _ = session
    camera = rig.cameras["front"]
    lens = replace(camera.intrinsics, matrix=camera.intrinsics.matrix @ np.diag([factor, factor, 1]))
    reason = solved(replace(rig, cameras={"front": replace(camera, intrinsics=lens)}), frames[:5]).quality.reason
    assert "intrinsics" in reason
    assert int(reason.split("prefers about ")[1].split(";")[0]) == pytest.approx(980, rel=0.04)


def test_a_missing_distortion_is_named(session):
    rig, frames, _ = session
    camera = rig.cameras["front"]
    undistorted = replace(camera, intrinsics=replace(camera.intrinsics, distortion=()))
    assert "prefers k1 -0.1" in solved(replace(rig, cameras={"front": undistorted}), frames).quality.reason


def test_scans_of_other_poses_fail(session):
    rig, frames, _ = session
    result = solved(rig, [replace(frame, scans=frames[n + 3].scans) for n, frame in enumerate(frames[:5])])
    assert not result.passed
    assert "paired" in result.quality.reason


def test_too_few_poses_ask_for_more(session):
    result = solved(session[0], session[1][:2])
    assert result.quality.wants_more
    assert "3 or more different poses" in result.quality.reason


def test_a_board_that_is_never_tilted_is_told_to_be():
    rig, frames, _ = recorded(4, 4, board_tilt_deg=(0, 30, 20))
    reason = solved(rig, frames, tolerance=replace(Settings().tolerance, rotation_deg=1e-4)).quality.reason
    assert "tilt the board up and down" in reason


def test_with_a_board_configured_a_street_fails():
    simulation = simulate(frames=1)
    assert "no checkerboard was found" in solved(simulation.rig, simulation.frames).quality.reason


@pytest.mark.parametrize(("model", "width"), [("equidistant", 170), ("rational_polynomial", 110)])
def test_wide_lenses_with_16_beams(model, width):
    rig, frames, truth = recorded(5, 6, 16, random_lens(random.Random(0), model, width))
    assert_right(solved(rig, frames), truth, 0.15, 0.008)


@pytest.mark.skipif(not hasattr(getattr(cv2, "aruco", None), "CharucoDetector"), reason="needs OpenCV 4.7")
def test_a_charuco_board_partly_in_view():
    board = Board((9, 7), 0.1, 0.07, "DICT_4X4_50")
    rig, frames, truth = recorded(8, 6, board=board, board_in_view=0.5)
    half_hidden = [frame.images["front"].pixels.copy() for frame in frames]
    for pixels in half_hidden:
        pixels[:200] = 90
    frames = [replace(f, images={"front": Image(pixels)}) for f, pixels in zip(frames, half_hidden, strict=True)]
    assert_right(solved(rig, frames, replace(board, inner_corners=(7, 9))), truth, 0.1, 0.005)
