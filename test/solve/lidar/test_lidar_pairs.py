from dataclasses import replace

import numpy as np
import pytest
from held_frames import assert_right, held, with_points

from multi_sensor_calib import Lidar, Result, Rig, calibrate
from multi_sensor_calib.model.pose import distance, inverse, retract, rigid, rotation_from_xyzw
from multi_sensor_calib.model.result import Quality
from multi_sensor_calib.simulation import LidarModel, Scenario, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount
from multi_sensor_calib.solve.drift import check

SIDE = body_mount((1.5, 0.8, 1.4), (-30, 10, 70))


def pair(seed, count, scanner=SIDE, scene="street", speed=(0, 0), **model):
    """The second LiDAR's cloud has arbitrary axes."""
    frame = scanner @ rigid(rotation_from_xyzw(np.random.default_rng(seed).normal(size=4)))
    rig = Rig({}, {"a": Lidar(32, mount=body_mount((0, 0, 1.9))), "b": Lidar(16, mount=frame)})
    models = {"a": LidarModel(**model), "b": LidarModel(scanners=(inverse(frame) @ scanner,), cut_deg=40, **model)}
    simulation = simulate(rig, seed, count, Scenario(scene, speed, lidars=models))
    return simulation.rig, held(simulation), simulation.truth["b"]


@pytest.fixture(scope="module")
def still():
    return pair(1, 2)


def test_any_orientation_with_no_guess_and_the_same_on_any_number_of_threads(still, monkeypatch):
    rig, frames, truth = still
    [result] = calibrate(rig, frames)
    assert_right(result, truth, 0.08, 0.015)
    assert (result.type, result.quality.method, result.intrinsics) == ("1_1", "lidar", None)
    diagnostics = result.quality.diagnostics
    assert (diagnostics.stage, diagnostics.residual_unit, len(diagnostics.residuals)) == ("plane search", "m", 2)
    assert diagnostics.peak_ratio > 2 and all(0 < one.residual < 0.03 for one in diagnostics.residuals)
    monkeypatch.setattr("multi_sensor_calib.compute.parallel.MAX_THREADS", 1)
    assert np.array_equal(calibrate(rig, frames)[0].extrinsic, result.extrinsic)


def test_a_wrong_hint_does_no_harm(still):
    rig, frames, truth = still
    hinted = replace(rig.lidars["b"], hint=truth @ body_mount((4, 0, 0), (0, 0, 120)))
    assert_right(calibrate(replace(rig, lidars={**rig.lidars, "b": hinted}), frames[:1])[0], truth, 0.1, 0.02)


@pytest.mark.parametrize("degrees", [1, 60])
def test_a_pair_is_measured_again_from_an_old_pose(still, degrees):
    rig, frames, truth = still
    old = retract(truth, np.r_[0, np.radians(degrees), 0, 0.1, 0, 0])
    [found] = check(rig, frames[:1], [Result("a", "b", old, Quality("lidar"), 0, "1_1")])
    assert found.state == "drifted"
    assert np.less(distance(retract(old, found.change.step), truth), (0.1, 0.02)).all()


def test_a_small_overlap():
    rig, frames, truth = pair(2, 2, body_mount((-0.4, 0.6, 1.5), (0, 0, 85)), pattern="raster")
    assert_right(calibrate(rig, frames)[0], truth, 0.15, 0.03)


def test_moving_with_a_clock_that_is_off():
    rig, frames, truth = pair(3, 4, speed=(2, 15), point_times=True)

    def early(scans):
        return {**scans, "b": replace(scans["b"], stamp_ns=scans["b"].stamp_ns - 30_000_000)}

    [result] = calibrate(rig, [replace(f, scans=early(f.scans), neighbours=early(f.neighbours)) for f in frames])
    assert_right(result, truth, 0.1, 0.03)
    assert result.quality.time_offset_s == pytest.approx(0.03, abs=0.003)


@pytest.mark.parametrize("scene", ["ground", "corridor"])
def test_scenes_that_cannot_pin_the_pose_fail(scene):
    [result] = calibrate(*pair(4, 1, scene=scene)[:2])
    assert not result.passed
    assert "poles, corners" in result.quality.reason


def test_no_overlap_fails():
    rig, frames, _ = pair(5, 1, body_mount((-0.5, 0, 1.5), (0, 0, 180)), pattern="raster")
    assert "too little in common" in calibrate(rig, frames)[0].quality.reason


@pytest.mark.parametrize("change", [lambda p: p[:0], lambda p: p * np.nan])
def test_scans_without_usable_returns_fail(still, change):
    [result] = calibrate(still[0], with_points(still[1], "b", change))
    assert "next to no returns" in result.quality.reason
