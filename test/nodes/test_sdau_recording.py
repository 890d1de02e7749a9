"""The SDAU on a capture folder."""

import numpy as np
import pytest
from drivers import lens, picture, room

from calib_msgs.srv import GetRigData, GetSensorData
from multi_sensor_calib import Camera, Frame, Image, Intrinsics, Lidar, Rig
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.nodes import convert, names

FISHEYE = Intrinsics(lens().resolution, lens().matrix, (0.1, 0, 0, 0), "equidistant")
RIG = Rig({"前": Camera(lens()), "wide": Camera(FISHEYE)}, {"top": Lidar(300, deskewed=True), "left": Lidar()})


@pytest.fixture(scope="module")
def sdau(module_ros):
    frames = [
        Frame("", dict.fromkeys(RIG.cameras, Image(picture(n))), {"top": room(n), "left": room(n + 10)})
        for n in range(3)
    ]
    write_capture(module_ros.folder / "capture", RIG, frames)
    module_ros.start("sdau", input=module_ros.folder / "capture")
    return module_ros


def ask(sdau, **fields):
    return sdau.call(GetSensorData, names.GET_SENSOR_DATA, **{"lidar_id": "top"} | fields)


def test_a_pair_gets_the_recorded_data(sdau):
    reply = ask(sdau, cam_id="前", frames=9)
    assert (len(reply.camera), len(reply.lidar), len(reply.child_lidar)) == (3, 3, 0)
    assert np.array_equal(convert.camera_from(reply.camera[2]).image.pixels, picture(2))
    record = convert.lidar_from(reply.lidar[2])
    assert np.array_equal(record.scan.points, room(2).points) and (record.beam, record.scan.deskewed) == (255, True)


def test_from_and_to_select_a_stretch(sdau):
    sdau.start("sdau", namespace="stretch", input=sdau.folder / "capture", **{"from": "000001", "to": "000001"})
    reply = sdau.call(GetRigData, f"/stretch/{names.GET_RIG_DATA}")
    assert [frame.name for frame in reply.frames] == ["000001"]


def test_two_lidars_may_have_either_as_the_parent(sdau):
    reply = ask(sdau, lidar_id="left", child_lidar_id="top", frames=2)
    assert [one.sensor_id for one in (*reply.lidar, *reply.child_lidar)] == ["left", "left", "top", "top"]


def test_the_whole_rig_comes_with_its_lenses_or_undistorted(sdau):
    for undistort, model in ((False, "equidistant"), (True, "plumb_bob")):
        reply = sdau.call(GetRigData, names.GET_RIG_DATA, undistort=undistort)
        rig, frames = convert.frames_from(reply.rig, reply.frames)
        assert (list(rig.lidars), rig.cameras["wide"].intrinsics.model, reply.live) == (["top", "left"], model, False)
        assert np.array_equal(frames[0].images["前"].pixels, picture(0))
        assert np.array_equal(frames[0].images["wide"].pixels, picture(0)) != undistort


@pytest.mark.parametrize(
    ("fields", "code", "named"),
    [
        ({"cam_id": "wife"}, "not_found", "wife"),
        ({"cam_id": "../x"}, "bad_request", "cam_id"),
        ({}, "bad_request", "cam_id"),
        ({"cam_id": "wide", "frames": 2**32 - 1}, "bad_request", "frames"),
        ({"cam_id": "wide", "timeout": float("nan")}, "bad_request", "timeout"),
    ],
)
def test_bad_requests_are_named(sdau, fields, code, named):
    error = ask(sdau, **fields).error
    assert error.code == code and named in error.message


@pytest.mark.parametrize("parameters", [{"input": "no/such"}, {"silence": "long"}], ids=str)
def test_a_bad_parameter_ends_it_with_a_message(sdau, parameters):
    process = sdau.start("sdau", namespace="bad", **parameters)
    assert process.wait(60) == 2
    assert str(*parameters.values()) in sdau.log(process) and "Traceback" not in sdau.log(process)
