"""The JCU and its worker as real processes. A stopped worker stands for a calibration that takes long."""

import os
import signal
from array import array
from copy import deepcopy

import numpy as np
import pytest
import rclpy
from process_probe import children, is_running

from calib_msgs import msg
from calib_msgs.action import Solve
from calib_msgs.srv import Calibrate, CalibrateRig, CheckDrift
from multi_sensor_calib.model.errors import ServiceError
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.nodes import convert, names
from multi_sensor_calib.nodes.common.calls import RemoteAction
from multi_sensor_calib.nodes.common.waiting import submit
from multi_sensor_calib.simulation import simulate


@pytest.fixture(scope="module")
def jcu(module_ros):
    module_ros.process = module_ros.start("jcu", queue=1)
    module_ros.client(Calibrate, names.CALIBRATE)
    module_ros.solve = RemoteAction(module_ros.node, Solve, names.SOLVE)
    return module_ros


@pytest.fixture(scope="module")
def street():
    simulation = simulate(frames=4)
    return simulation, [convert.frame_msg(simulation.rig, frame) for frame in simulation.frames]


def pair_fields(frames):
    config = msg.Config(cam_id="front", lidar_id="top")
    return {"config": config, "camera": [f.camera[0] for f in frames], "lidar": [f.lidar[0] for f in frames]}


@pytest.fixture
def tiny():
    """A sound request that fails at once: a black image and a few points."""
    camera = msg.CameraData(sensor_id="front", data=array("B", bytes(32 * 32)), resolution=[32, 32])
    camera.intrinsic = np.array([30.0, 0, 16, 0, 30, 16, 0, 0, 1])
    lidar = msg.LidarData(sensor_id="top", num=50, data=convert.packed(np.random.default_rng(0).random(200), "f"))
    return pair_fields([msg.Frame(camera=[camera], lidar=[lidar])])


def assert_serves(jcu, tiny):
    reply = jcu.call(Calibrate, names.CALIBRATE, **tiny)
    assert not reply.error.code, reply.error.message
    assert (reply.result.calib_status, list(reply.result.extrinsic)) == (1, []) and reply.result.quality.reason


def stalled_worker(jcu, tiny):
    assert_serves(jcu, tiny)
    [worker] = children(jcu.process.pid)
    os.kill(worker, signal.SIGSTOP)
    return worker


def test_service_action_and_rig_give_the_same_right_answer(jcu, street):
    simulation, frames = street
    result = convert.result_from(jcu.call(Calibrate, names.CALIBRATE, **pair_fields(frames)).result)
    degrees, metres = distance(result.extrinsic, simulation.truth["front"])
    assert degrees < 0.3 and metres < 0.1
    stages = []
    goal = Solve.Goal(frames=frames)
    [other] = submit(jcu.node, jcu.solve.call(goal, feedback=lambda one: stages.append(one.stage))).result().results
    assert np.array_equal(convert.result_from(other).extrinsic, result.extrinsic)
    assert len(set(stages)) > 1
    [check] = jcu.call(CheckDrift, names.CHECK_DRIFT, frames=frames, results=[other]).checks
    assert check.child_id == "front" and check.state != "drifted"


@pytest.mark.parametrize(
    ("part", "field", "value", "named"),
    [
        ("camera", "intrinsic", np.full(9, np.nan), "intrinsic"),
        ("camera", "intrinsic", np.array([0.0] * 8 + [1]), "intrinsic"),
        ("camera", "resolution", [2**32 - 1] * 2, "resolution"),
        ("camera", "data", array("B"), "data"),
        ("camera", "distortion", [float("inf")], "distortion"),
        ("camera", "model", "fishy", "model"),
        ("camera", "sensor_id", "rear", "sensor_id"),
        ("camera", "sensor_type", "1", "sensor_type"),
        ("lidar", "num", 2**32 - 1, "num"),
        ("lidar", "data", array("f"), "data"),
        ("lidar", "point_times", [0.0], "point_times"),
        ("lidar", "velocity", [float("nan")] * 6, "velocity"),
        ("lidar", "deskewed", 7, "deskewed"),
        ("config", "cam_id", "../x", "cam_id"),
        ("config", "hint", [0.0] * 16, "hint"),
        ("config", "method", "magic", "method"),
        ("config", "tolerance", msg.Tolerance(rotation_deg=float("nan")), "tolerance"),
        ("config", "sync_tolerance", -1.0, "sync_tolerance"),
        ("", "timeout", float("nan"), "timeout"),
        ("", "lidar", [], "lidar"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_values_are_refused_by_name(jcu, tiny, part, field, value, named):
    request = Calibrate.Request(**deepcopy(tiny))
    holder = {"": request, "config": request.config, "camera": request.camera[0], "lidar": request.lidar[0]}[part]
    setattr(holder, field, value)
    reply = jcu.call(Calibrate, names.CALIBRATE, request)
    assert reply.error.code == "bad_request" and named in reply.error.message
    assert reply.result.calib_status == 1


def test_empty_requests_are_refused(jcu):
    assert "lidar_id" in jcu.call(Calibrate, names.CALIBRATE).error.message
    assert "no frames" in jcu.call(CalibrateRig, names.CALIBRATE_RIG).error.message
    assert "results" in jcu.call(CheckDrift, names.CHECK_DRIFT).error.message


def test_a_full_queue_is_busy_and_a_crash_fails_only_its_own_request(jcu, tiny):
    worker = stalled_worker(jcu, tiny)
    running, waiting, extra = (jcu.send(Calibrate, names.CALIBRATE, **tiny) for _ in range(3))
    assert jcu.outcome(extra).error.code == "busy"
    assert "lidar_id" in jcu.call(Calibrate, names.CALIBRATE).error.message, "it answers while it works"
    os.kill(worker, signal.SIGKILL)
    assert "died" in jcu.outcome(running).error.message
    assert not jcu.outcome(waiting).error.code


def test_a_cancel_ends_the_work(jcu, tiny):
    worker = stalled_worker(jcu, tiny)
    stages = []
    call = jcu.solve.call(Solve.Goal(**tiny), 60, lambda one: stages.append(one.stage), lambda: "starting" in stages)
    with pytest.raises(ServiceError, match="cancelled"):
        submit(jcu.node, call).result()
    jcu.until(lambda: not is_running(worker))


def test_a_time_out_ends_the_work(jcu, tiny):
    worker = stalled_worker(jcu, tiny)
    assert jcu.call(Calibrate, names.CALIBRATE, timeout=0.5, **tiny).error.code == "timeout"
    jcu.until(lambda: not is_running(worker))


def test_a_caller_that_goes_ends_the_work(jcu, tiny):
    caller = rclpy.create_node("caller", context=jcu.context)
    worker = stalled_worker(jcu, tiny)
    pending = jcu.send(Calibrate, names.CALIBRATE, caller="/caller", **tiny)
    jcu.call(Calibrate, names.CALIBRATE)  # answered after the first has been taken up
    caller.destroy_node()
    assert "/caller has gone" in jcu.outcome(pending).error.message
    jcu.until(lambda: not is_running(worker))


def test_a_killed_jcu_takes_its_worker_along_fails_its_request_and_is_replaced(jcu, tiny):
    assert_serves(jcu, tiny)
    [worker] = children(jcu.process.pid)
    jcu.process.send_signal(signal.SIGSTOP)
    pending = submit(jcu.node, jcu.solve.call(Solve.Goal(**tiny)))
    jcu.kill(jcu.process)
    jcu.until(lambda: not is_running(worker))
    jcu.start("jcu")
    assert pending.exception().code == "unavailable"
    # Until its lease ends the dead one is still listed, and a request may go to it.
    jcu.until(lambda: submit(jcu.node, jcu.solve.call(Solve.Goal(**tiny))).exception() is None)
    assert len(submit(jcu.node, jcu.solve.call(Solve.Goal(**tiny))).result().results) == 1
