"""Intrinsics estimated from scenes and from boards, with a LiDAR and without one."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from held_frames import assert_right, held
from scenes import SMALL_LENS, street, with_camera

from multi_sensor_calib import (
    Camera,
    Frame,
    InputError,
    Intrinsics,
    Lidar,
    Rig,
    Tolerance,
    calibrate,
    calibrate_intrinsics,
)
from multi_sensor_calib.cli.main import main
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.formats.exchange.guesses import ExchangeContext
from multi_sensor_calib.formats.exchange.importing import import_rig
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.simulation import Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount
from multi_sensor_calib.solve.drift import check

UNKNOWN = Intrinsics.uncalibrated(SMALL_LENS.resolution)
BOARD_LENS = Intrinsics((1024, 768), np.array([[760.0, 0, 520], [0, 760, 376], [0, 0, 1]]), (-0.2, 0.05, 0.001))
FISHEYE = np.array([[1.0, 0, 404], [0, 1, 297], [0, 0, 1]])


def fisheye(model, distortion, focal):
    return Intrinsics((800, 600), FISHEYE * [focal, focal, 1], distortion, model)


def refining(rig, intrinsics, **settings):
    return replace(
        with_camera(rig, intrinsics=intrinsics), settings=replace(rig.settings, refine_intrinsics=True, **settings)
    )


@cache
def simulated(lens, scene="street", frames=6):
    simulation = simulate(with_camera(demo_rig(), intrinsics=lens), 3, frames, Scenario(scene))
    return simulation.rig, held(simulation), simulation.truth["front"]


def assert_projects_alike(result, lens, truth, degrees):
    """It passed, its pixels look where they truly do, and its bounds say so."""
    assert result.passed and result.has_new_intrinsics, result.quality.reason
    pixels = np.random.default_rng(0).uniform(0.25, 0.75, (200, 2)) * lens.resolution
    apart = result.intrinsics.unproject(pixels) @ result.extrinsic[:3, :3].T - lens.unproject(pixels) @ truth[:3, :3].T
    assert np.degrees(np.sqrt((apart**2).sum(1).mean())) < min(degrees, result.quality.projection_deg)
    assert np.less(distance(result.extrinsic, truth), (result.quality.rotation_deg, result.quality.translation_m)).all()
    assert (
        abs(result.intrinsics.focal_length / lens.focal_length - 1)
        < result.quality.intrinsics_bounds.focal_length
        < 0.01
    )


@pytest.mark.parametrize("given", [UNKNOWN.with_focal_length(560), UNKNOWN], ids=["data sheet", "resolution"])
def test_a_barrel_lens_is_found_from_scenes(given):
    rig, frames, truth = street()
    [result] = calibrate(refining(rig, given), frames)
    assert_projects_alike(result, SMALL_LENS, truth, 0.08)
    assert result.intrinsics.distortion[0] == pytest.approx(-0.18, abs=0.02)
    assert "new intrinsics" in check(refining(rig, SMALL_LENS), frames, [result])[0].message
    assert check(refining(rig, result.intrinsics), frames, [result])[0].state == "aligned"


@pytest.mark.parametrize(
    ("lens", "named"),
    [(fisheye("equidistant", (0.03, -0.004), 310), "plumb_bob"), (fisheye("eucm", (0.58, 1.1), 300), "eucm")],
)
def test_a_fisheye_is_found_from_its_resolution(lens, named):
    rig, frames, truth = simulated(lens)
    [result] = calibrate(refining(rig, Intrinsics.uncalibrated(lens.resolution, named)), frames)
    assert result.intrinsics.model == lens.model
    assert_projects_alike(result, lens, truth, 0.15)


@pytest.mark.parametrize(
    "lens",
    [
        fisheye("unified", (1.6, -0.1, 0.2), 760),
        fisheye("double_sphere", (-0.2, 0.6), 240),
        Intrinsics.uncalibrated((1536, 768), "equirectangular"),
    ],
    ids=lambda lens: lens.model,
)
def test_the_pose_is_found_through_each_wide_lens(lens):
    rig, frames, truth = simulated(lens, frames=4)
    assert_right(calibrate(rig, frames)[0], truth)


def test_a_camera_that_two_lidars_see_gets_one_lens():
    rig = with_camera(demo_rig(), intrinsics=SMALL_LENS)
    rig = replace(rig, lidars={**rig.lidars, "low": Lidar(32, mount=body_mount((1.9, 0.4, 1.5)))})
    simulation = simulate(rig, 3, 5)
    result, _ = calibrate(refining(simulation.rig, UNKNOWN.with_focal_length(540)), held(simulation))
    assert_projects_alike(result, SMALL_LENS, simulation.truth["front"], 0.08)
    assert "LiDAR 'low'" in result.quality.assumptions[-1]


def test_a_free_lens_does_not_make_unrelated_images_fit():
    rig, frames, _ = simulated(SMALL_LENS, "mismatched", 3)
    [result] = calibrate(refining(rig, SMALL_LENS), frames)
    assert not result.passed and not result.quality.has_bounds and not result.has_new_intrinsics


def test_an_uncalibrated_camera_fails_alone_unless_its_intrinsics_are_refined():
    rig, frames, truth = street()
    with pytest.raises(InputError, match="--refine-intrinsics"):
        calibrate(with_camera(rig, intrinsics=UNKNOWN), frames)
    both = [replace(frame, images=dict.fromkeys(("front", "bare"), frame.images["front"])) for frame in frames]
    front, bare = calibrate(replace(rig, cameras={**rig.cameras, "bare": Camera(UNKNOWN)}), both)
    assert_right(front, truth)
    assert "--refine-intrinsics" in bare.quality.reason and bare.intrinsics is None


def test_a_board_gives_the_lens_and_the_pose():
    rig, frames, truth = simulated(BOARD_LENS, "board", 12)
    [result] = calibrate(refining(rig, Intrinsics.uncalibrated(BOARD_LENS.resolution)), frames)
    assert result.quality.method == "board"
    assert_projects_alike(result, BOARD_LENS, truth, 0.08)


def test_the_room_around_a_board_narrows_its_bounds():
    rig, frames, truth = simulated(BOARD_LENS, "board", 12)
    strict = replace(rig.settings, tolerance=Tolerance(0.01, 0.001))
    alone, joined = (
        calibrate(replace(rig, settings=replace(strict, method=method)), frames[:4])[0] for method in ("board", "auto")
    )
    assert "scene around the board was used" in joined.quality.assumptions[-1]
    assert distance(joined.estimate, truth)[1] < joined.quality.translation_m < alone.quality.translation_m


def camera_alone(frames, model="plumb_bob"):
    rig = Rig({"front": Camera(Intrinsics.uncalibrated(BOARD_LENS.resolution, model))}, {})
    return rig, [Frame(frame.name, frame.images, {}) for frame in frames]


def test_a_board_needs_no_lidar_and_the_result_is_exported(tmp_path, capfd):
    write_capture(tmp_path / "capture", *camera_alone(simulated(BOARD_LENS, "board", 12)[1]))
    assert main(["calibrate", str(tmp_path / "capture")]) == 2 and "--refine-intrinsics" in capfd.readouterr().err
    assert main(["calibrate", str(tmp_path / "capture"), "--refine-intrinsics"]) == 0
    assert "the board was not seen in the image's" in capfd.readouterr().out
    assert main(["calibrate", str(tmp_path / "capture"), "--refine-intrinsics", "--json"]) == 0
    (tmp_path / "lens.json").write_text(capfd.readouterr().out)
    [table] = json.loads((tmp_path / "lens.json").read_text())["intrinsics"]
    assert "centre" not in table["uncovered"] and table["reprojection_px"] < 0.15
    assert main(["export", str(tmp_path / "lens.json"), "--to", "ros", "-o", str(tmp_path / "front.yaml")]) == 0
    lens = import_rig([("", tmp_path / "front.yaml")], ExchangeContext({"images": "raw"})).cameras["front"].intrinsics
    assert lens.matrix == pytest.approx(BOARD_LENS.matrix, abs=1.5)
    assert (
        main(["export", str(tmp_path / "lens.json"), "--to", "urdf"]) == 2
        and "only intrinsics" in capfd.readouterr().err
    )


@pytest.mark.parametrize("model", ["rational_polynomial", "equidistant", "unified", "double_sphere", "eucm"])
def test_any_model_is_fitted_to_a_board(model):
    [result] = calibrate_intrinsics(*camera_alone(simulated(BOARD_LENS, "board", 12)[1], model))
    assert result.passed, result.reason
    assert abs(result.intrinsics.focal_length / 760 - 1) < result.bounds.focal_length


def test_too_few_poses_give_no_lens():
    frames = simulated(BOARD_LENS, "board", 12)[1]
    for some, words in ((frames[:2] * 4, "different poses"), (street()[1], "for 1024×768 pixels")):
        [result] = calibrate_intrinsics(*camera_alone(some))
        assert not result.passed and words in result.reason
