"""Scans that are not in metres are named, and unusual ones that are in metres are not."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from held_frames import held
from real_data import real
from solve.scenes import street

from multi_sensor_calib import Lidar, Rig, Scan, calibrate
from multi_sensor_calib.compute.sampling import evenly
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.model.pose import transform
from multi_sensor_calib.model.rig import PoseDistance
from multi_sensor_calib.simulation import LidarModel, Scenario, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount
from multi_sensor_calib.solve.frontend.sizes import measure_sizes
from multi_sensor_calib.solve.frontend.units import METRES_PER_UNIT, wrong_unit

PLACES = {
    "car": ("street", body_mount((0, 0, 1.75))),
    "robot": ("indoor", body_mount((0, 0, 0.35))),
    "pole": ("roadside", body_mount((0, 0, 6), (0, 10, 0))),
}
FOOT = METRES_PER_UNIT["feet"]


@cache
def clouds(place):
    scene, mount = PLACES[place]
    scenario = Scenario(scene, lidars={"top": LidarModel(range_noise_m=0.02)})
    return [
        frame.scans["top"].points for frame in simulate(Rig({}, {"top": Lidar(32, mount=mount)}), 4, 2, scenario).frames
    ]


def in_unit(points, metres):
    return points / [metres, metres, metres, 1]


def reason(all_points, metres=1.0, mount=None, **rig_keys):
    scans = [Scan(in_unit(points, metres)) for points in all_points]
    return wrong_unit(Rig({}, {"top": Lidar(mount=mount)}, **rig_keys), "top", measure_sizes(scans))


def ranges(points):
    return np.linalg.norm(points[:, :3], axis=1, keepdims=True)


@pytest.mark.parametrize("place", PLACES)
def test_each_unit_is_named(place):
    assert not reason(clouds(place))
    for unit, metres in list(METRES_PER_UNIT.items())[1:]:
        assert f"seem to be in {unit}" in reason(clouds(place), metres)


def test_the_sizes_are_the_scenes_own_in_any_unit():
    metres, other = (measure_sizes([Scan(in_unit(points, unit)) for points in clouds("car")]) for unit in (1, 1 / 64))
    assert metres.height == pytest.approx(1.75, abs=0.1) and metres.noise == pytest.approx(0.02, rel=0.4)
    for name in ("nearest", "farthest", "noise", "height", "tops"):
        assert getattr(other, name) == pytest.approx(64 * getattr(metres, name))


def test_unusual_scans_in_metres_are_not_refused():
    pole, random = clouds("pole"), np.random.default_rng(0)
    variants = {
        "long range": [np.where(ranges(points) > 50, 4 * points, points) for points in pole],
        "over water": [points[transform(PLACES["pole"][1], points[:, :3])[:, 2] > 0.3] for points in pole],
        "accumulated": [np.vstack([pole[0] + random.normal(0, 0.03, 4) for _ in range(6)])],
        "no echo at one far range": [np.vstack([points, 65535 * points / ranges(points)]) for points in pole],
        "in a map's frame": [points + np.array([5000, 3000, 0, 0]) for points in pole],
        "empty": [pole[0][:0], pole[0] * np.nan, pole[0] * 0],
    }
    assert [name for name, variant in variants.items() if reason(variant)] == []


def test_a_mount_whose_height_agrees_confirms_metres():
    assert "a mount with its height" in reason(clouds("car"), FOOT, mount=PLACES["car"][1])
    assert reason(clouds("car"), FOOT, mount=np.eye(4), mount_tolerance=PoseDistance(2, 0.2))
    assert not reason(clouds("car"), FOOT, mount=body_mount((0, 0, 5.5)))


def test_a_cloud_in_the_vehicle_frame_is_left_to_the_mount_tolerance():
    lifted = [points + np.array([0, 0, 1.75, 0]) for points in clouds("car")]
    assert "mount_tolerance" in reason(lifted, FOOT, mount=np.eye(4))
    assert not reason(lifted, FOOT, mount=np.eye(4), mount_tolerance=PoseDistance(2, 0.2))


def test_a_root_in_feet_fails_every_result_before_any_search():
    rig, frames, _ = street()
    frames, stages = [replace(one, scans={"top": Scan(in_unit(one.scans["top"].points, FOOT))}) for one in frames], []
    [result] = calibrate(rig, frames, lambda stage, _: stages.append(stage))
    assert "LiDAR 'top' seem to be in feet" in result.quality.reason and not result.quality.wants_more
    assert stages == ["done"]


def test_a_further_lidar_in_another_unit_fails_alone():
    positions = {"top": (0, 0, 1.9), "left": (1.5, 0.8, 1.4), "right": (1.5, -0.8, 1.4)}
    simulation = simulate(Rig({}, {name: Lidar(16, mount=body_mount(xyz)) for name, xyz in positions.items()}), 1, 2)
    frames = [
        replace(frame, scans={**frame.scans, "left": Scan(in_unit(frame.scans["left"].points, 0.01))})
        for frame in held(simulation)
    ]
    left, right = calibrate(simulation.rig, frames)
    assert "LiDAR 'left' seem to be in centimetres" in left.quality.reason and right.passed


def test_no_real_capture_is_refused():
    for path in sorted(real("scenes").parent.glob("*/*/rig.yaml")):
        for lidar in open_recording(path).lidars.values():
            all_points = [lidar.stream.load(n).points for n in evenly(range(len(lidar.stream.names)), 3)]
            assert not reason(all_points), path
            assert reason(all_points, 0.001), path
