from dataclasses import replace

import numpy as np
import pytest

from multi_sensor_calib import Lidar, Rig
from multi_sensor_calib.model.pose import inverse, rigid, rotation_from_rpy, transform
from multi_sensor_calib.simulation import LidarModel, Scenario, simulate
from multi_sensor_calib.simulation.rigs import random_case
from multi_sensor_calib.solve.frontend.odometry import with_odometry
from multi_sensor_calib.solve.frontend.scanner import locate_scanner
from multi_sensor_calib.solve.frontend.sweep import points_at, seems_compensated
from multi_sensor_calib.solve.problem.trajectory import displacements, pose_at, twist_between

ROOF = rigid(rotation_from_rpy(0.02, 0.05, 0.7), (1.2, 0.2, 1.9))


def drive(frame_pose=ROOF, scene="street", speed=(0.0, 0.0), **model):
    """Three frames of a scanner on the roof, with its cloud in another frame of the vehicle."""
    lidar = LidarModel(scanners=(inverse(frame_pose) @ ROOF,), **model)
    rig = Rig({}, {"top": Lidar(32, mount=frame_pose)})
    return simulate(rig, 5, 3, Scenario(scene, speed, lidars={"top": lidar}))


@pytest.mark.parametrize("frame_pose", [ROOF, np.eye(4), ROOF @ rigid(rotation_from_rpy(2.5, 1.0, -0.4))])
def test_a_spinning_scanner_is_found_in_any_frame(frame_pose):
    scanner, truth = locate_scanner([f.scans["top"] for f in drive(frame_pose).frames]), inverse(frame_pose) @ ROOF
    assert scanner.has_rings
    assert np.linalg.norm(scanner.position - truth[:3, 3]) < 0.03
    assert scanner.axis @ truth[:3, 2] > np.cos(np.radians(0.2))
    assert scanner.ups[0] @ frame_pose[2, :3] > np.cos(np.radians(2))


@pytest.mark.parametrize("pattern", ["spinning", "raster"])
@pytest.mark.parametrize("origin_height", [0.0, -0.2, 0.9])
def test_a_tilted_scanner_is_found_from_a_frame_on_under_or_above_the_road(pattern, origin_height):
    tilted, frame_pose = ROOF @ rigid(rotation_from_rpy(0, 0.35, 0)), rigid(translation=(0, 0, origin_height))
    truth, rig = inverse(frame_pose) @ tilted, Rig({}, {"top": Lidar(16, mount=frame_pose)})
    frames = simulate(rig, 5, 3, Scenario(lidars={"top": LidarModel(pattern, (truth,))})).frames
    scanner = locate_scanner([frame.scans["top"] for frame in frames])
    assert np.linalg.norm(scanner.ray_origin - truth[:3, 3]) < 0.05
    assert scanner.axis @ truth[:3, 2] > np.cos(np.radians(3))
    assert scanner.ups[0][2] > np.cos(np.radians(2))


def test_up_is_up_where_the_origin_lies_under_the_road():
    scans = [frame.scans["top"] for frame in drive(rigid(translation=(0, 0, -0.2)), pattern="dense").frames]
    assert locate_scanner(scans).ups[0][2] > 0.99


def test_a_scanner_without_rings_keeps_its_origin_or_is_found_above_a_vehicles():
    own, vehicles = (
        locate_scanner([f.scans["top"] for f in drive(pose, pattern="dense").frames]) for pose in (ROOF, np.eye(4))
    )
    assert not own.has_rings and not own.position.any()
    assert np.linalg.norm(vehicles.position - ROOF[:3, 3]) < 0.3


@pytest.mark.parametrize(("seed", "trait"), [(30_107, "shuffled"), (30_168, "duplicates"), (30_081, "raster")])
def test_chance_segments_and_rings_do_not_move_a_scanner_off_its_origin(seed, trait):
    case = random_case(seed)
    assert trait in case.description
    frames = case.simulate(10).frames
    assert not locate_scanner([frames[n].scans["lidar"] for n in (0, 4, 9)]).position.any()


def test_displacements_follow_the_trajectory():
    random = np.random.default_rng(6)
    for twist, seconds in zip(
        random.normal(size=(20, 6)) * [0.1, 0.1, 0.4, 10, 2, 1], random.uniform(-0.1, 0.1, 20), strict=True
    ):
        points = random.normal(size=(30, 3)) * 20
        moved = points + displacements(points, twist, np.full(30, seconds))
        assert np.allclose(moved, transform(pose_at(twist, seconds), points), atol=5e-3)
        assert np.allclose(twist_between(pose_at(twist, seconds), seconds), twist)


@pytest.mark.parametrize("point_times", [True, False])
def test_a_raw_sweep_is_de_skewed_and_a_compensated_one_never(point_times):
    raw, done = (drive(speed=(12.0, 12.0), point_times=point_times, compensated=flag) for flag in (False, True))
    raw_scan, done_scan = (with_odometry(s.frames[0].scans["top"], s.frames[0].neighbours, "top") for s in (raw, done))
    assert np.abs(raw_scan.velocity - raw.velocity(0, "top")).max() < 0.2
    assert [seems_compensated(scan, locate_scanner([scan])) for scan in (raw_scan, done_scan)] == [False, True]
    assert np.array_equal(points_at(done_scan), done_scan.points)
    assert np.quantile(np.abs(raw_scan.points - done_scan.points)[:, :3], 0.95) > 0.3
    assert np.quantile(np.abs(points_at(raw_scan) - done_scan.points)[:, :3], 0.95) < 0.03


@pytest.mark.parametrize("model", [{"point_times": True}, {}, {"point_times": True, "compensated": True}])
def test_a_rosette_that_smears_its_surfaces_still_gives_its_velocity(model):
    simulation = drive(speed=(12.0, 12.0), pattern="rosette", **model)
    for index, frame in enumerate(simulation.frames):
        found = with_odometry(frame.scans["top"], frame.neighbours, "top").velocity
        assert np.abs(found - simulation.velocity(index, "top")).max() < 0.2


def test_no_velocity_is_made_up():
    frame = drive(scene="ground", speed=(10.0, 10.0)).frames[0]
    assert with_odometry(frame.scans["top"], frame.neighbours, "top").velocity is None
    frame = drive(speed=(10.0, 10.0)).frames[0]
    assert with_odometry(replace(frame.scans["top"], stamp_ns=None), frame.neighbours, "top").velocity is None
