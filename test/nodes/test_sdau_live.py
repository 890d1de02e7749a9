"""The SDAU on real topics, with no configuration."""

import signal
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from drivers import Drivers, lens, picture, room
from geometry_msgs.msg import TransformStamped
from process_probe import footprint
from tf2_msgs.msg import TFMessage

from calib_msgs.msg import Settings
from calib_msgs.srv import GetRig, GetRigData, GetSensorData
from multi_sensor_calib import Camera, Lidar, Rig
from multi_sensor_calib.formats.rig_file import rig_text
from multi_sensor_calib.model.keys import camera_key
from multi_sensor_calib.nodes import convert, names
from multi_sensor_calib.nodes.common import dds
from multi_sensor_calib.nodes.common.runtime import LATCHED
from multi_sensor_calib.nodes.processes import node_command

START = 1_700_000_000
NAMES = (f"car{number}" for number in count())


@pytest.fixture(scope="module")
def sdau(module_ros):
    module_ros.process = module_ros.start("sdau", silence=2.0)
    return module_ros


def found(ros):
    return convert.rig_from(ros.call(GetRig, names.GET_FOUND_RIG).rig)


def drivers(ros, **options):
    return Drivers(ros.node, next(NAMES), **options)


def ask(ros, source, frames=2, **fields):
    ros.until(lambda: source.ids["lidar_id"] in found(ros).lidars)
    return ros.call(GetSensorData, names.GET_SENSOR_DATA, frames=frames, timeout=60.0, **source.ids | fields)


def pairs(reply):
    assert not reply.error.code, reply.error.message
    return list(zip(map(convert.camera_from, reply.camera), map(convert.lidar_from, reply.lidar), strict=True))


def tick_of(stamp_ns, start=START):
    return round((stamp_ns / 1e9 - start) * 20)


@pytest.mark.parametrize("options", [{}, {"compressed": True}, {"best_effort": True}], ids=str)
def test_frames_are_the_published_ones_and_synchronised(sdau, options):
    with drivers(sdau, **options) as source:
        frames = pairs(ask(sdau, source))
    assert len({camera.image.stamp_ns for camera, _ in frames}) == 2
    for camera, lidar in frames:
        assert camera.image.stamp_ns == lidar.scan.stamp_ns
        assert np.array_equal(camera.image.pixels, picture(tick_of(camera.image.stamp_ns)))
        assert np.array_equal(lidar.scan.points, room().points)
        assert camera.intrinsics.matches(lens())
        assert camera.frame_id.endswith("_optical") and lidar.frame_id.endswith("_laser")
        assert lidar.sync_tolerance == 0


@pytest.mark.skipif(int(Path("/proc/sys/net/core/rmem_max").read_text()) < 2**22, reason="net.core.rmem_max is small")
def test_a_best_effort_driver_with_stock_settings_gets_its_images_through(sdau):
    stock = sdau.folder / "stock.xml"
    stock.write_text("<profiles/>")
    command = node_command("simulator", {"best_effort": True, "hold": 60, "rate": 5}, "stock")
    process = sdau.run(*command, env=sdau.env | {dds.PROFILE_VARIABLE: str(stock)})
    request = GetSensorData.Request(cam_id="stock_front", lidar_id="stock_top", frames=1)
    [image] = sdau.until(lambda: sdau.call(GetSensorData, names.GET_SENSOR_DATA, request).camera)
    assert len(image.data) == 3 * 1440 * 912
    sdau.kill(process, signal.SIGINT)


def test_large_images_arrive_whole(sdau):
    size = (3840, 2160)
    with drivers(sdau, images=lambda tick: picture(tick, size), intrinsics=lens(*size), rate=5) as source:
        for camera, _ in pairs(ask(sdau, source)):
            assert np.array_equal(camera.image.pixels, picture(tick_of(camera.image.stamp_ns) // 4, size))


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        (lambda tick: (START + tick / 20 + 1234.5, START + tick / 20), "ahead of"),
        (lambda tick: (0, 0), "zero stamps"),
        (lambda tick: (START, START + tick / 20), "repeated stamps"),
    ],
    ids=["another clock", "zero", "repeated"],
)
def test_bad_clocks_pair_by_receive_time_and_widen_the_bounds(sdau, stamps, expected):
    with drivers(sdau, stamps=stamps) as source:
        reply = ask(sdau, source, frames=1)
    [(camera, lidar)] = pairs(reply)
    assert abs(camera.image.stamp_ns - lidar.scan.stamp_ns) < 0.07e9
    assert lidar.sync_tolerance >= 0.1
    assert any(expected in warning for warning in reply.warnings), reply.warnings


def test_a_looping_bag_in_simulated_time_pairs_by_stamp(sdau):
    def looping(tick):
        return 1 + tick % 15

    with drivers(sdau, images=lambda t: picture(looping(t)), stamps=lambda t: (3 + looping(t) / 20,) * 2) as source:
        for camera, lidar in pairs(ask(sdau, source, frames=3)):
            assert camera.image.stamp_ns == lidar.scan.stamp_ns
            assert np.array_equal(camera.image.pixels, picture(tick_of(lidar.scan.stamp_ns, 3)))


def test_a_topic_that_starts_late_stops_and_returns(sdau):
    source = drivers(sdau)
    source.camera_on = False
    with source:
        for _ in range(2):
            started = time.monotonic()
            error = sdau.poll(lambda: ask(sdau, source, frames=1).error, lambda error: error.code)
            assert error.code == "no_data" and f"/{source.ids['cam_id']}/image" in error.message
            assert time.monotonic() - started < 30, "it waited for the request's time-out"
            tick = source.tick
            source.camera_on = True
            [(camera, _)] = pairs(sdau.poll(lambda: ask(sdau, source, frames=1), lambda reply: not reply.error.code))
            assert tick_of(camera.image.stamp_ns) >= tick
            source.camera_on = False


def test_a_silent_camera_does_not_hold_up_the_others(sdau):
    silent = drivers(sdau)
    silent.camera_on = False
    with silent, drivers(sdau) as source:
        sdau.until(lambda: source.ids["lidar_id"] in found(sdau).lidars)
        ids = {"cam_ids": [silent.ids["cam_id"], source.ids["cam_id"]], "lidar_ids": [source.ids["lidar_id"]]}
        reply = sdau.call(GetRigData, names.GET_RIG_DATA, frames=1, timeout=60.0, **ids)
    assert [one.sensor_id for one in reply.frames[0].camera] == [source.ids["cam_id"]]
    assert silent.ids["cam_id"] in reply.lacking


def test_a_rig_file_names_the_sensors_and_a_bad_topic_in_it_is_refused(sdau):
    rig = sdau.folder / "rig.yaml"
    with drivers(sdau, intrinsics=None) as source:
        camera = Camera(lens(), topic=f"{source.ids['cam_id']}/image")
        rig.write_text(rig_text(Rig({"前": camera}, {"1": Lidar(topic=f"/{source.ids['lidar_id']}/points")})))
        process = sdau.start("sdau", namespace="described", rig=rig)
        request = GetSensorData.Request(cam_id="前", lidar_id="1", frames=1, timeout=60.0)
        name = f"/described/{names.GET_SENSOR_DATA}"
        [(record, _)] = pairs(sdau.poll(lambda: sdau.call(GetSensorData, name, request), lambda reply: reply.camera))
    assert record.sensor_id == "前" and record.intrinsics.matches(lens())
    sdau.kill(process, signal.SIGINT)
    rig.write_text("lidars: {top: {topic: my points}}")
    process = sdau.start("sdau", namespace="described", rig=rig)
    assert process.wait(60) == 2 and "'my points'" in sdau.log(process)


def test_an_unknown_sensor_and_an_uncalibrated_camera_are_named(sdau):
    with drivers(sdau, intrinsics=None) as source:
        unknown, uncalibrated = ask(sdau, source, cam_id="nope").error, ask(sdau, source).error
    assert unknown.code == "not_found" and "'nope'" in unknown.message
    assert uncalibrated.code == "no_data" and "uncalibrated" in uncalibrated.message


def test_a_collection_gets_each_scene_once_and_says_what_it_lacks(sdau):
    scene = [1]
    with drivers(sdau, images=lambda _: picture(scene[0])) as source:
        repeats = ask(sdau, source)
        assert len(pairs(repeats)) == 2 and "already taken" in repeats.warnings[-1]

        def collect(timeout):
            ids = {"cam_ids": [source.ids["cam_id"]], "lidar_ids": [source.ids["lidar_id"]]}
            request = GetRigData.Request(frames=1, timeout=timeout, collection="mine", **ids)
            request.settings = Settings(method="scene")
            return sdau.call(GetRigData, names.GET_RIG_DATA, request)

        assert len(collect(60.0).frames) == 1
        again = sdau.poll(lambda: collect(0.7), lambda reply: reply.lacking)
        assert again.live and not again.frames and "move the vehicle" in again.lacking
        scene[0] = 2
        [frame] = collect(60.0).frames
        assert np.array_equal(convert.camera_from(frame.camera[0]).image.pixels, picture(2))


def test_sparse_scans_of_a_still_lidar_are_accumulated(sdau):
    with drivers(sdau, scans=room, rate=10) as source:
        [(_, lidar)] = pairs(ask(sdau, source, frames=1))
    assert len(lidar.scan.points) >= 5 * len(room().points)


def test_static_transforms_give_the_mounts(sdau):
    with drivers(sdau) as source:
        sdau.poll(lambda: found(sdau), lambda rig: source.ids["lidar_id"] in rig.lidars and rig.lidars[rig.root].frame)
        rig = sdau.poll(lambda: found(sdau), lambda rig: rig.cameras[source.ids["cam_id"]].frame)
        link = TransformStamped(child_frame_id=rig.cameras[source.ids["cam_id"]].frame)
        link.header.frame_id = rig.lidars[rig.root].frame
        link.transform.translation.x = 1.5
        sdau.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[link]))
        rig = sdau.poll(lambda: found(sdau), lambda rig: rig.cameras[source.ids["cam_id"]].mount is not None)
    assert rig.hint(rig.root, camera_key(source.ids["cam_id"]))[0, 3] == 1.5


def test_an_idle_sdau_holds_no_subscription_and_no_more_threads(sdau):
    with drivers(sdau) as source:
        pairs(ask(sdau, source, frames=1))
        _, threads, descriptors = footprint(sdau.process.pid)
        for _ in range(5):
            pairs(ask(sdau, source, frames=1))
        sdau.until(lambda: not sdau.node.count_subscribers(f"/{source.ids['cam_id']}/image"))
        assert np.less_equal(footprint(sdau.process.pid)[1:], (threads, descriptors)).all()


def test_a_namespace_keeps_to_its_own_sensors(sdau):
    with Drivers(sdau.node, "own", namespace="/truck"), drivers(sdau):
        process = sdau.start("sdau", namespace="truck")
        sdau.until(lambda: sdau.call(GetRig, f"/truck/{names.GET_FOUND_RIG}").rig.cameras)
        reply = sdau.call(GetRigData, f"/truck/{names.GET_RIG_DATA}", frames=1, timeout=60.0)
    assert [one.sensor_id for one in (*reply.rig.cameras, *reply.rig.lidars)] == ["own_cam", "own_lidar"]
    assert sdau.kill(process, signal.SIGINT) == 0 and "Traceback" not in sdau.log(process)


def test_a_stereo_baseline_travels_with_the_images(sdau):
    with drivers(sdau, baseline=0.3) as source:
        [(camera, _)] = pairs(ask(sdau, source, frames=1))
        reported = found(sdau).cameras[source.ids["cam_id"]]
    for intrinsics in (camera.intrinsics, reported.intrinsics):
        assert intrinsics.frame_offset[:3, 3] == pytest.approx([-0.3, 0, 0])
