from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from held_frames import assert_right, held

from multi_sensor_calib import Camera, Frame, Image, InputError, Lidar, Rig, calibrate
from multi_sensor_calib.model.data import Lazy
from multi_sensor_calib.model.keys import lidar_key
from multi_sensor_calib.model.pose import distance, inverse
from multi_sensor_calib.model.relate import transform_between
from multi_sensor_calib.simulation import LidarModel, Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount, camera_mount
from multi_sensor_calib.solve.estimate import Estimate
from multi_sensor_calib.solve.frontend.sensor_data import SensorData
from multi_sensor_calib.solve.methods.rig import solve_rig
from multi_sensor_calib.solve.problem import RelativePose


@pytest.fixture(scope="module")
def drive():
    """The root looks only ahead, so the rear camera overlaps only the second LiDAR."""
    front = demo_rig().cameras["front"]
    cameras = {"front": front, "rear": replace(front, mount=camera_mount((0.2, 0, 1.6), (0, 3, 178)))}
    lidars = {
        "nose": Lidar(mount=body_mount((1.8, 0, 1.7))),
        "roof": Lidar(64, mount=body_mount((1, 0, 2), (0, 0, 50))),
    }
    simulation = simulate(Rig(cameras, lidars, vehicle_id="van"), 2, 4, Scenario(lidars={"nose": LidarModel("raster")}))
    return simulation.rig, held(simulation), simulation.truth


def only(rig, cameras=(), lidars=("nose",)):
    return replace(rig, cameras={c: rig.cameras[c] for c in cameras}, lidars={n: rig.lidars[n] for n in lidars})


def failing(mapping, bad):
    def load(key):
        if key in bad:
            raise InputError(f"{key}.dat is cut short")
        return mapping[key]

    return Lazy(mapping, load)


def test_one_tree_reaches_a_camera_through_a_side_lidar(drive):
    rig, frames, truth = drive
    shares = []
    results = calibrate(rig, frames, lambda _, share: shares.append(share))
    assert [(r.parent_id, r.child_id, r.vehicle_id) for r in results] == [
        ("nose", c, "van") for c in ("front", "rear", "roof")
    ]
    for result in results:
        assert_right(result, truth[result.child_id], 0.25, 0.08)
    assert "measured against LiDAR 'roof'" in " ".join(results[1].quality.assumptions)
    assert 0 <= min(shares) < 0.5 < shares[-1] == max(shares) == 1
    between = transform_between(results, "front", "rear")
    assert np.less(
        distance(between.pose, inverse(truth["front"]) @ truth["rear"]), np.multiply(2, between.bounds)
    ).all()


def test_bad_data_of_some_sensors_does_not_fail_the_others(drive):
    rig, frames, truth = drive
    small = {"rear": Image(np.zeros((456, 720), np.uint8))}
    front, rear, roof = calibrate(rig, [replace(f, images=failing(f.images | small, ["front"])) for f in frames[:2]])
    assert "camera 'front' cannot be read: front.dat is cut short" in front.quality.reason
    assert "intrinsics of camera 'rear' are for 1440×912 pixels" in rear.quality.reason
    assert not (front.quality.wants_more or rear.quality.wants_more)
    assert_right(roof, truth["roof"], 0.1, 0.02)


def test_an_unreadable_side_lidar_fails_alone_and_streets_are_decoded_once(drive):
    rig, frames, truth = drive
    reads = Counter()

    def counted(frame):
        return Lazy(frame.images, lambda name: (reads.update([frame.name]), frame.images[name])[1])

    frames = [Frame(f.name, counted(f), failing(f.scans, ["nose"]), f.neighbours) for f in frames]
    front, nose = calibrate(only(rig, ["front"], ["roof", "nose"]), frames)
    assert_right(front, inverse(truth["roof"]) @ truth["front"], 0.25, 0.08)
    assert "LiDAR 'nose' cannot be read" in nose.quality.reason
    assert set(reads.values()) == {1}


def test_a_chequered_wall_in_a_street_leaves_the_camera_to_the_scene(drive):
    rig, frames, truth = drive
    pixels = frames[0].images["front"].pixels.copy()
    pixels[20:170, 20:200] = np.kron(np.indices((5, 6)).sum(0) % 2 * 200, np.ones((30, 30)))[..., None]
    first = replace(frames[0], images={"front": replace(frames[0].images["front"], pixels=pixels)})
    [result] = calibrate(only(rig, ["front"], ["roof"]), [first, *frames[1:]])
    assert result.quality.method == "scene"
    assert_right(result, inverse(truth["roof"]) @ truth["front"], 0.25, 0.08)


def test_input_that_cannot_be_used_is_refused_by_name(drive):
    rig, frames, _ = drive
    cases = [
        (only(rig), frames, "only the LiDAR 'nose'"),
        (replace(rig, cameras={"blind": Camera()}), frames, "'blind' has no intrinsics"),
        (rig, [], "no frames with a scan of LiDAR 'nose'"),
        (only(rig, ["rear"]), [replace(frames[0], images={})], "no frames with data of 'rear'"),
        (rig, frames * 1000, "over the limit"),
        (rig, [replace(frames[0], scans=failing(frames[0].scans, ["nose"]))], r"nose\.dat is cut short"),
        (only(rig, ["rear"]), [replace(frames[0], images=failing(frames[0].images, ["rear"]))], r"rear\.dat"),
    ]
    for some_rig, some_frames, words in cases:
        with pytest.raises(InputError, match=words):
            calibrate(some_rig, some_frames)


def test_equal_ids_get_different_frames_and_small_sensors_a_warning(drive):
    lens = replace(drive[0].cameras["front"].intrinsics, resolution=(640, 480))
    frame = Frame("0", {"1": drive[1][0].images["front"]}, {"1": drive[1][0].scans["roof"]})
    [result] = calibrate(Rig({"1": Camera(lens)}, {"1": Lidar(8)}), [frame])
    assert (result.parent_frame, result.child_frame, result.intrinsics) == ("lidar_1", "camera_1", lens)
    assert ["1.3 megapixels" in result.quality.warnings[0], "8 beams" in result.quality.warnings[1]] == [True, True]


def test_progress_cancels(drive):
    def cancel(stage, share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        calibrate(drive[0], drive[1], cancel)


def test_a_side_lidar_that_moved_fails_alone():
    root, moved, other = map(lidar_key, ("top", "left", "right"))
    sound = Estimate("lidar", pose=np.eye(4), covariance=1e-6 * np.eye(6))
    knocked = replace(sound, reason="the sensor moved", wants_more=False)
    estimates = {
        RelativePose(root, moved): knocked,
        RelativePose(root, other): sound,
        RelativePose(moved, other): knocked,
    }
    results = solve_rig(SensorData(Rig({}, dict.fromkeys(("top", "left", "right"), Lidar())), []), estimates)
    assert (results[moved].reason, results[other].reason) == ("the sensor moved", "")
