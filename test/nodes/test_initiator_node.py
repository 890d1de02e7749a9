"""The whole system: the initiator with the real CFSU, SDAU and JCU."""

import json
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from calib_msgs.action import Collect
from calib_msgs.srv import GetResult, Initiate, SetRig
from multi_sensor_calib import Lidar
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.model.errors import ServiceError
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.model.rig import PoseDistance
from multi_sensor_calib.nodes import convert, names
from multi_sensor_calib.nodes.common.calls import RemoteAction
from multi_sensor_calib.nodes.common.waiting import submit
from multi_sensor_calib.simulation import Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount
from multi_sensor_calib.wire.client import Client

PAIR = {"cam_id": "front", "lidar_id": "top"}


def assert_near(result, truth):
    assert result.calib_status == 0, result.quality.reason
    degrees, metres = distance(convert.result_from(result).extrinsic, truth[result.child_id])
    assert degrees < 0.5 and metres < 0.15


def collect(ros, namespace, cancel_when=lambda feedback: False, **goal):
    """Send a goal. Return the action's result or error, and all of its feedback."""
    feedbacks = []
    action = RemoteAction(ros.node, Collect, f"/{namespace}/{names.COLLECT}")
    ros.until(lambda: action.ready)
    call = action.call(
        Collect.Goal(**goal), feedback=feedbacks.append, cancelled=lambda: any(map(cancel_when, feedbacks))
    )
    outcome = submit(ros.node, call)
    return outcome.exception() or outcome.result(), feedbacks


@pytest.fixture(scope="class")
def drive(module_ros):
    """A moving vehicle with a camera and two LiDARs, served by `up`."""
    ros = module_ros
    model = demo_rig()
    model = replace(model, lidars={**model.lidars, "left": Lidar(32, mount=body_mount((1.4, 0.7, 1.7), (0, 5, 40)))})
    simulation = simulate(model, 3, 5, Scenario(speed=(4, 10)))
    write_capture(ros.folder / "drive", simulation.rig, simulation.frames)
    ros.port = ros.free_port()
    process = ros.command("up", "--input", ros.folder / "drive", "--port", ros.port, "--namespace", "car")
    ros.until(lambda: "listening" in ros.log(process))
    yield simulation
    assert ros.kill(process, signal.SIGINT) == 0 and "Traceback" not in ros.log(process)


class TestRecording:
    def test_command_ros_and_tcp_give_one_answer(self, module_ros, drive):
        ros = module_ros
        only = ("--camera", "front", "--lidar", "top")
        command = ros.command("calibrate", ros.folder / "drive", "--json", *only, stdout=subprocess.PIPE)
        [by_command] = json.loads(command.communicate()[0])["results"]
        with Client(port=ros.port) as client:
            [config] = client.get_config()
            images, scans = client.get_sensor_data(config, 5)
            by_tcp = client.calibrate(config, images, scans).result
        assert all(np.linalg.norm(record.scan.velocity[:3]) > 3 for record in scans)
        reply = ros.call(Initiate, f"/car/{names.INITIATE}", **PAIR)
        assert reply.passed and reply.receipts[0].applied, reply.summary or reply.error.message
        assert_near(reply.results[0], drive.truth)
        in_force = ros.call(GetResult, f"/car/{names.GET_RESULT}", **PAIR).result
        for extrinsic in (by_tcp.extrinsic, in_force.extrinsic):
            np.testing.assert_allclose(np.ravel(extrinsic), np.ravel(by_command["extrinsic"]), rtol=0, atol=1e-9)

    def test_two_lidars_and_then_the_whole_rig(self, module_ros, drive):
        pair = module_ros.call(Initiate, f"/car/{names.INITIATE}", child_lidar_id="left")
        assert [(one.type, one.child_id) for one in pair.results] == [("1_1", "left")], pair.error.message
        assert_near(pair.results[0], drive.truth)
        whole, _ = collect(module_ros, "car")
        assert whole.passed and [one.child_id for one in whole.results] == ["front", "left"], whole.summary
        for result in whole.results:
            assert_near(result, drive.truth)
        assert not whole.receipts[1].applied and whole.receipts[1].change.known, "a valid result is not replaced"

    def test_bad_requests_are_named(self, module_ros, drive):
        error = module_ros.call(Initiate, f"/car/{names.INITIATE}", cam_id="rear", timeout=0.1).error
        assert error.code == "not_found" and "rear" in error.message
        for goal, named in (({"cam_id": "../x"}, "cam_id"), ({"save_as": "../x"}, "save_as")):
            error, _ = collect(module_ros, "car", **goal)
            assert error.code == "bad_request" and named in error.message

    def test_a_pair_is_tested_against_the_mounts_of_the_cfsus_rig(self, module_ros, drive):
        def calibrated(**lidars):
            rig = replace(drive.rig, lidars={"top": Lidar(mount=np.eye(4)), **lidars})
            assert not module_ros.call(SetRig, f"/car/{names.SET_RIG}", rig=convert.rig_msg(rig)).error.code
            return module_ros.call(Initiate, f"/car/{names.INITIATE}", child_lidar_id="left")

        truth, elsewhere = drive.truth["left"], body_mount((0.4, -0.7, -0.2), (0, 5, -40))
        swapped = calibrated(left=Lidar(mount=elsewhere), right=Lidar(mount=truth))
        assert not swapped.passed and "is at the mount of LiDAR 'right'" in swapped.summary
        sound = calibrated(left=Lidar(mount=truth, mount_tolerance=PoseDistance(1, 0.05)))
        assert sound.passed and "from its mount" in sound.summary
        assert "mount_tolerance" in sound.results[0].quality.assumptions[-1]


@pytest.fixture(scope="class")
def live(module_ros):
    ros = module_ros
    only = ("--only", "cfsu", "sdau", "jcu", "initiator", "--store", ros.folder / "live")
    process = ros.command("up", "--namespace", "live", "--captures", ros.folder / "captures", *only)
    yield ros
    ros.kill(process, signal.SIGINT)


class TestLiveTopics:
    @pytest.fixture
    def simulator(self, live, request):
        process = live.start("simulator", namespace="live", **request.param)
        yield simulate(scenario=Scenario(request.param["scene"]))
        live.kill(process, signal.SIGINT)

    @pytest.mark.parametrize("simulator", [{"scene": "street"}], indirect=True)
    def test_it_collects_until_the_result_passes_and_saves_the_frames(self, live, simulator):
        result, feedbacks = collect(live, "live", frames=4, save_as="first drive")
        assert result.passed, result.summary
        assert_near(result.results[0], simulator.truth)
        assert {"collecting"} < {one.stage for one in feedbacks}
        assert len(open_recording(result.saved_to).frames()) == feedbacks[-1].frames >= 4

        error, _ = collect(live, "live", lambda one: one.frames, frames=50, save_as="cancelled", **PAIR)
        assert isinstance(error, ServiceError) and error.code == "cancelled"
        live.until((live.folder / "captures/cancelled/rig.yaml").exists)

    @pytest.mark.parametrize("simulator", [{"scene": "board", "hold": 1.2}], indirect=True)
    def test_a_board_gives_one_frame_a_pose(self, live, simulator):
        result, _ = collect(live, "live", frames=5, **PAIR)
        assert result.passed and result.results[0].quality.method == "board", result.summary
        assert_near(result.results[0], simulator.truth)

    def test_stopped_topics_are_an_error_that_names_them(self, live):
        error = live.call(Initiate, f"/live/{names.INITIATE}", **PAIR).error
        assert error.code == "no_data" and "/live/top/points" in error.message
