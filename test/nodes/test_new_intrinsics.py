"""Estimated intrinsics through the live system: from the request, to the camera's driver, and into force."""

import signal
from dataclasses import replace

import numpy as np
import pytest
from raw_wire import ask, code

from calib_msgs import msg
from calib_msgs.srv import ApplyResult, GetResult, Initiate
from multi_sensor_calib import Intrinsics
from multi_sensor_calib.formats.rig_file import read_rig, rig_text
from multi_sensor_calib.model.errors import ServiceError
from multi_sensor_calib.model.records import CameraRecord
from multi_sensor_calib.nodes import convert, names
from multi_sensor_calib.simulation import Scenario, demo_rig, simulate
from multi_sensor_calib.wire.client import Client
from multi_sensor_calib.wire.rig_tables import FrameRecords

LENS = Intrinsics((800, 480), np.array([[520.0, 0, 402], [0, 520, 236], [0, 0, 1]]), (-0.18, 0.03))
RIG = replace(demo_rig(), cameras={"front": replace(demo_rig().cameras["front"], intrinsics=LENS)})
PAIR = {"cam_id": "front", "lidar_id": "top"}


@pytest.fixture(scope="module")
def ports(module_ros):
    """The simulator as a camera's driver, and the units. Of the two bridges' ports, only the second may write."""
    ros = module_ros
    (ros.folder / "rig.yaml").write_text(rig_text(RIG))
    ports = ros.free_port(), ros.free_port()
    ros.start("simulator", rig=ros.folder / "rig.yaml", seed=3, rate=5.0)
    units = ros.command("up", "--port", ports[0])
    writer = ros.start("bridge", port=ports[1], allow_write=True)
    ros.until(lambda: all("listening" in ros.log(process) for process in (units, writer)), 300)
    yield ports
    assert ros.kill(units, signal.SIGINT) == 0 and "Traceback" not in ros.logs()


def test_a_result_comes_into_force_once_the_driver_has_its_intrinsics(module_ros, ports):
    ros = module_ros
    reply = ros.call(Initiate, names.INITIATE, refine_intrinsics=True, apply=True, frames=5, timeout=90.0, **PAIR)
    assert reply.passed, reply.summary or reply.error.message
    [receipt], result = reply.receipts, convert.result_from(reply.results[0])
    assert result.has_new_intrinsics and result.intrinsics.focal_length == pytest.approx(520, rel=0.01)
    assert not receipt.applied and "set_camera_info" in receipt.message
    assert ros.call(GetResult, names.GET_RESULT, **PAIR).error.code == msg.Error.NOT_FOUND

    misdirected = ApplyResult.Request(result_id=receipt.result_id, set_camera_info=True, service="none")
    wrong = ros.call(ApplyResult, names.APPLY_RESULT, misdirected)
    assert wrong.error.code == msg.Error.NOT_FOUND and "/front/set_camera_info" in wrong.error.message
    assert code(ask(ports[0], op="apply_result", result_id=receipt.result_id, set_camera_info=True)) == "forbidden"
    with Client(port=ports[1]) as client:
        with pytest.raises(ServiceError, match="does not report its new intrinsics"):
            client.apply_result(receipt.result_id)
        assert client.apply_result(receipt.result_id, set_camera_info=True).applied
        [config] = client.get_config()
        assert client.get_result(config).result.intrinsics.matches(result.intrinsics)
        assert client.get_sensor_data(config, 1)[0][0].intrinsics.matches(result.intrinsics)
    kept = max(ros.folder.glob("data/*/old_rigs/*.yaml"))
    assert read_rig(kept).cameras["front"].intrinsics.matches(LENS)


def test_only_the_request_itself_asks_for_new_intrinsics(ports):
    [config] = ask(ports[0], op="get_config")["configs"]
    data = ask(ports[0], op="get_sensor_data", frames=1, array_encoding="base64", **PAIR)
    cameras = [camera | {"intrinsic": [0] * 9} for camera in data["camera"]]
    request = {
        "op": "calibrate",
        "config": config | {"refine_intrinsics": True},
        "camera": cameras,
        "lidar": data["lidar"],
    }
    assert "no intrinsic matrix" in ask(ports[0], **request)["error"]["message"]


def test_a_camera_alone_is_calibrated_over_tcp(ports):
    frames = simulate(RIG, 3, 8, Scenario("board")).frames
    records = [
        CameraRecord("front", frame.images["front"], Intrinsics.uncalibrated(LENS.resolution)) for frame in frames
    ]
    with Client(port=ports[0]) as client:
        [result] = client.calibrate_intrinsics([FrameRecords(str(n), [one], []) for n, one in enumerate(records)])
    assert result.passed, result.reason
    assert abs(result.intrinsics.focal_length / 520 - 1) < result.bounds.focal_length and result.uncovered
