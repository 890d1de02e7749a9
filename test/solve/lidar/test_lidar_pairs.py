from dataclasses import replace

import numpy as np
import pytest
from held_frames import assert_right, held, with_points

from multi_sensor_calib import Lidar, Result, Rig, Settings, calibrate
from multi_sensor_calib.model.pose import distance, inverse, retract, rigid, rotation_from_xyzw, transform
from multi_sensor_calib.model.result import Quality
from multi_sensor_calib.simulation import LidarModel, Scenario, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount
from multi_sensor_calib.simulation.room_pairs import record_room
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


def with_child(frames, change, which=None):
    """Return the frames with the child's scans changed, in all of them or in those at the given positions."""

    def changed(scans):
        return {name: change(scan) if name == "b" else scan for name, scan in scans.items()}

    return [
        replace(f, scans=changed(f.scans), neighbours=changed(f.neighbours)) if which is None or n in which else f
        for n, f in enumerate(frames)
    ]


def early(milliseconds):
    return lambda scan: replace(scan, stamp_ns=scan.stamp_ns - milliseconds * 10**6)


def knock(degrees):
    return retract(np.eye(4), np.r_[0, np.radians(degrees), 0, 0, 0, 0])


def knocked(degrees):
    return lambda s: replace(s, points=np.c_[transform(inverse(knock(degrees)), s.points[:, :3]), s.points[:, 3]])


@pytest.fixture(scope="module")
def driving():
    return pair(3, 4, speed=(2, 15), point_times=True)


def test_a_clock_that_contradicts_its_tolerance_is_fitted_and_named(driving):
    rig, frames, truth = driving
    [result] = calibrate(rig, with_child(frames, early(100)))
    assert_right(result, truth, 0.1, 0.03)
    assert result.quality.time_offset_s == pytest.approx(0.1, abs=0.003)
    assert "more than the 5 ms that sync_tolerance allows" in result.quality.warnings[0]


def test_scans_without_stamps_have_no_offset(driving):
    rig, frames, truth = driving

    def unstamped(scans):
        return {name: replace(scan, stamp_ns=None) for name, scan in scans.items()}

    frames = [replace(f, scans=unstamped(f.scans), neighbours=unstamped(f.neighbours)) for f in frames]
    [result] = calibrate(replace(rig, settings=Settings()), frames)
    assert_right(result, truth, 0.1, 0.03)
    assert result.quality.time_offset_s is None


def test_at_one_speed_an_unstated_clock_is_in_the_bounds(driving):
    rig, frames, truth = driving
    assert_right(calibrate(rig, frames[:1])[0], truth, 0.1, 0.03)
    [result] = calibrate(replace(rig, settings=Settings()), with_child(frames[:1], early(80)))
    assert "state sync_tolerance" in result.quality.reason
    assert 0.15 < distance(result.estimate, truth)[1] < result.quality.translation_m


def test_the_stamp_of_an_untimed_sweep_may_lie_anywhere_in_it():
    rig, frames, truth = pair(3, 1, speed=(10, 10), stamp_phase=0)
    [result] = calibrate(rig, with_child(frames, early(-80)))
    assert "record the points' times" in result.quality.reason
    assert 0.5 < distance(result.estimate, truth)[1] < result.quality.translation_m


@pytest.fixture(scope="module")
def parked():
    return pair(1, 4)


@pytest.mark.parametrize(("which", "degrees", "after"), [([3], 0.5, 3), ([0], 2, 1), ([2, 3], 60, 2)])
def test_a_knock_fails_and_says_when(parked, which, degrees, after):
    rig, frames, truth = parked
    [result] = calibrate(rig, with_child(frames, knocked(degrees), which))
    assert f"moved by about {degrees:.1f}°" in result.quality.reason
    assert f"--from {frames[after].name}" in result.quality.reason
    assert np.less(distance(result.estimate, truth @ knock(degrees * (3 in which))), (0.1, 0.02)).all()


def test_check_judges_the_frames_after_a_knock(parked):
    rig, frames, truth = parked
    [found] = check(rig, with_child(frames, knocked(1), [3]), [Result("a", "b", truth, Quality("lidar"), 0, "1_1")])
    assert found.state == "drifted"


def test_one_bad_frame_between_others_is_left_out(parked):
    rig, frames, truth = parked
    [result] = calibrate(rig, with_child(frames, knocked(1), [1]))
    assert_right(result, truth, 0.08, 0.015)
    assert result.quality.warnings == ("left out frame 000001: the two scans do not fit the pose of the other frames",)


@pytest.mark.parametrize(
    ("seed", "room", "layout"),
    [(1, "cabinet", "front and rear"), (22, "cabinet", "left and right"), (1, "pillars", "left and right")],
)
def test_parts_of_a_room_that_look_alike_are_ambiguous(seed, room, layout):
    [result] = calibrate(*record_room(seed, room, layout, "one place")[:2])
    assert "symmetric" in result.quality.reason
    assert result.quality.rotation_deg is None


def test_a_mount_that_the_data_does_not_rule_out_competes():
    [result] = calibrate(*record_room(17, "garage", "front and rear", "one place", has_mounts=True)[:2])
    assert "do not rule the mount out" in result.quality.reason


def test_turning_the_rig_settles_a_symmetric_room():
    rig, frames, truth = record_room(1, "pillars", "roof and bonnet", "turning")
    assert_right(calibrate(rig, frames)[0], truth, 0.1, 0.02)


def test_one_cloud_under_two_names_fails(still):
    frames = [replace(f, scans=dict.fromkeys("ab", f.scans["a"]), neighbours={}) for f in still[1]]
    assert "the same data" in calibrate(still[0], frames)[0].quality.reason


def test_a_mirrored_cloud_is_named(still):
    [result] = calibrate(still[0], with_points(still[1][:1], "b", lambda points: points * [1, -1, 1, 1]))
    assert "left-handed" in result.quality.reason


@pytest.mark.parametrize(("scene", "cause"), [("ground", "but the ground"), ("corridor", "can slide")])
def test_scenes_that_cannot_pin_the_pose_fail(scene, cause):
    [result] = calibrate(*pair(4, 1, scene=scene)[:2])
    assert not result.passed
    assert cause in result.quality.reason and "poles, corners" in result.quality.reason


def test_no_overlap_fails():
    rig, frames, _ = pair(5, 1, body_mount((-0.5, 0, 1.5), (0, 0, 180)), pattern="raster")
    assert "too little in common" in calibrate(rig, frames)[0].quality.reason


@pytest.mark.parametrize("change", [lambda p: p[:0], lambda p: p * np.nan])
def test_scans_without_usable_returns_fail(still, change):
    [result] = calibrate(still[0], with_points(still[1], "b", change))
    assert "next to no returns" in result.quality.reason


def test_stamps_that_differ_count_although_nothing_shows_the_motion(driving):
    rig, frames, _ = driving
    child = list(rig.lidars)[1]
    apart = [
        replace(
            f,
            neighbours={},
            scans={**f.scans, child: replace(f.scans[child], stamp_ns=f.scans[child].stamp_ns + 4 * 10**7)},
        )
        for f in frames[:1]
    ]
    [result] = calibrate(rig, apart)
    assert not result.passed and "consecutive sweeps" in result.quality.reason
