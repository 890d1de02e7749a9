import json
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import stored_results
from process_probe import children, is_running
from raw_wire import ask, code, connect, framed, is_open, mutations, reply, small_requests

from calib_msgs.action import Solve
from calib_msgs.srv import StoreResults
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.model import pose
from multi_sensor_calib.model.errors import ServiceError
from multi_sensor_calib.model.result import Diagnostics, FrameResidual
from multi_sensor_calib.model.rig import Lidar
from multi_sensor_calib.nodes import convert, names
from multi_sensor_calib.simulation import LidarModel, Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount
from multi_sensor_calib.solve.calibrate import calibrate
from multi_sensor_calib.wire.client import Client

FRAMES = 4
IDS = {"cam_id": "front", "lidar_id": "top"}


@pytest.fixture(scope="module")
def system(module_ros, tmp_path_factory):
    """The units on a moving vehicle's recording, with one bridge that may write and one that may not."""
    ros, folder, rig = module_ros, tmp_path_factory.mktemp("bridge"), demo_rig()
    camera = rig.cameras["front"]
    fisheye = replace(camera.intrinsics, model="equidistant", distortion=(0.1, 0.01, 0, 0))
    side = Lidar(32, mount=body_mount((1.4, 0.6, 1.8), (5, 0, 60)))
    rig = replace(rig, cameras={"front": replace(camera, intrinsics=fisheye)}, lidars={**rig.lidars, "side": side})
    timed = dict.fromkeys(rig.lidars, LidarModel(point_times=True))
    sim = simulate(rig, 1, FRAMES, Scenario(speed=(3, 8), lidars=timed))
    write_capture(folder / "capture", sim.rig, sim.frames)

    port, writing_port = ros.free_port(), ros.free_port()
    bridge = ros.start("bridge", port=port)
    ros.start("bridge", port=writing_port, allow_write=True)
    cfsu = ros.start("cfsu", store=folder / "store", input=folder / "capture")
    ros.start("sdau", input=folder / "capture")
    ros.until(lambda: {"bridge", "cfsu", "sdau"} <= set(ros.node.get_node_names()))
    assert not is_open(port)
    jcu = ros.start("jcu")
    ros.until(lambda: is_open(port) and is_open(writing_port), 300)
    return SimpleNamespace(**locals())


def test_plain_json_and_base64_give_the_answer_of_the_python_call(system):
    recording = open_recording(system.folder / "capture")
    pair = replace(recording.rig, lidars={"top": recording.rig.lidars["top"]})
    [direct] = calibrate(pair, recording.frames(FRAMES, pair.cameras, pair.lidars))
    assert direct.passed and np.all(np.less(pose.distance(direct.extrinsic, system.sim.truth["front"]), (0.5, 0.15)))

    [config] = ask(system.port, op="get_config")["configs"]
    data = ask(system.port, op="get_sensor_data", frames=FRAMES, lens_models=True, **IDS)
    assert data["lidar"][0]["point_times"] and any(data["lidar"][0]["velocity"])
    plain = ask(system.port, op="calibrate", config=config, camera=data["camera"], lidar=data["lidar"])["result"]
    assert np.array_equal(plain["extrinsic"], direct.extrinsic)
    assert plain["quality"]["rotation_deg"] == direct.quality.rotation_deg

    with Client(port=system.port) as client:
        [config] = client.get_config()
        assert np.array_equal(
            client.calibrate(config, *client.get_sensor_data(config, FRAMES))[0].extrinsic, direct.extrinsic
        )
    assert not (system.folder / "store/results").exists()


def test_five_values_always_mean_what_the_standard_says(system):
    [camera] = ask(system.port, op="get_sensor_data", frames=1, array_encoding="base64", **IDS)["camera"]
    assert (camera["model"], camera["distortion"]) == ("plumb_bob", [0] * 5)


def test_a_whole_rig_is_applied_only_where_that_is_allowed(system):
    with Client(port=system.port) as reader, Client(port=system.writing_port) as writer:
        rig, (_, frames) = reader.get_rig(), reader.get_rig_data(FRAMES)
        with pytest.raises(ServiceError, match="allow_write"):
            reader.calibrate_rig(rig, frames, apply=True)
        assert code(ask(system.port, op="get_result", **IDS)) == "not_found"
        assert [receipt.applied for _, receipt in writer.calibrate_rig(rig, frames, apply=True)] == [True, True]

        truth, found = system.sim.truth, reader.get_transform("side", "front")
        error = pose.distance(found.pose, pose.inverse(truth["side"]) @ truth["front"])
        assert np.all(np.less(error, (0.5, 0.15))) and np.all(np.less(found.bounds, (1, 0.3)))

        [lidars] = reader.get_config(type="1_1")
        result, receipt = writer.calibrate(lidars, *reader.get_sensor_data(lidars, 2), apply=True)
        assert (receipt.applied, receipt.previous_id) == (True, 2) and receipt.change.rotation_deg < 0.5
        in_force, expired = reader.get_result(lidars)
        assert np.array_equal(in_force.extrinsic, result.extrinsic) and not expired


def test_diagnostics_pass_through_ros_and_the_store_to_a_tcp_client(system):
    diagnostics = Diagnostics("global", 9.5, None, "clockwise", "px", (FrameResidual("a", 0.8),), ("restarts=2",))
    with Client(port=system.port) as client:
        [config] = client.get_config()
    stored = stored_results.result(vehicle_id=config.vehicle_id, intrinsics=None)
    stored = replace(stored, quality=replace(stored.quality, diagnostics=diagnostics))
    answer = system.ros.call(StoreResults, names.STORE_RESULTS, results=[convert.result_msg(stored)], apply=True)
    assert answer.receipts[0].applied
    assert ask(system.port, op="get_result", **IDS)["result"]["quality"]["diagnostics"] == {
        "stage": "global",
        "significance": 9.5,
        "peak_ratio": None,
        "timing": "clockwise",
        "residual_unit": "px",
        "residuals": [{"frame": "a", "residual": 0.8}],
        "options": ["restarts=2"],
    }


def test_bad_requests_are_refused_by_name(system):
    job = small_requests()[2]
    [camera], lidar = job["camera"], job["lidar"]
    for request, name in [
        ({"op": "dance"}, "dance"),
        ({"op": "get_config", "cam_id": 1}, "cam_id"),
        ({"op": "get_sensor_data", **IDS, "cam_id": "nope"}, "nope"),
        ({"op": "get_sensor_data", **IDS, "cam_id": "../x"}, "../x"),
        ({"op": "get_sensor_data", **IDS, "frames": 10**9}, "frames"),
        ({"op": "get_sensor_data", **IDS, "timeout": float("nan")}, "timeout"),
        ({"op": "get_sensor_data", **IDS, "array_encoding": "hex"}, "array_encoding"),
        ({"op": "get_result", "cam_id": "front"}, "lidar_id"),
        ({"op": "get_transform", "parent_id": "nope", "child_id": "front"}, "nope"),
        ({"op": "calibrate"}, "config"),
        ({"op": "calibrate_rig", "rig": {"lidars": []}}, "lidars"),
        (job | {"camera": [], "lidar": []}, "empty"),
        (job | {"camera": [camera, camera]}, "camera and lidar"),
        (job | {"camera": camera | {"sensor_id": "rear"}}, "sensor_id"),
        (job | {"camera": camera | {"intrinsic": [[1, 1, 1]] * 3}}, "camera[0]: intrinsic"),
        (job | {"lidar": lidar | {"num": 0, "data": []}}, "lidar[0]: data"),
        (job | {"apply": True}, "apply"),
    ]:
        answer = ask(system.port, **request, id=7)
        assert (answer["ok"], answer["id"]) == (False, 7) and name in answer["error"]["message"]
    failed = ask(system.port, **job)["result"]
    assert (failed["calib_status"], failed["extrinsic"]) == (1, []) and failed["quality"]["reason"]


def test_mutated_messages_beside_fifty_clients(system):
    def client(seed):
        with connect(system.port) as link:
            link.sendall(b"".join(map(framed, mutations(small_requests(), 6, seed))) + framed({"op": "get_config"}))
            link.shutdown(socket.SHUT_WR)
            return [reply(link) for _ in range(7)]

    with ThreadPoolExecutor(50) as pool:
        for *answers, last in pool.map(client, range(50)):
            assert last["ok"] and "internal" not in map(code, answers), json.dumps(answers)[:3000]
    assert "Traceback" not in system.ros.logs()


def test_a_unit_that_stalls_is_an_error_in_time_and_then_serves_again(system):
    system.cfsu.send_signal(signal.SIGSTOP)
    started, answer = time.monotonic(), ask(system.port, op="get_config")
    system.cfsu.send_signal(signal.SIGCONT)
    assert code(answer) in ("timeout", "unavailable") and "cfsu" in answer["error"]["message"]
    assert time.monotonic() - started < 30
    system.ros.until(lambda: ask(system.port, op="get_config")["ok"])


def test_a_client_that_leaves_stops_the_work_and_a_unit_that_dies_is_an_error(system):
    ros, heard = system.ros, []
    ros.node.create_subscription(Solve.Impl.FeedbackMessage, "jcu/solve/_action/feedback", heard.append, 10)

    def start_endless_job(link):
        [worker] = ros.until(lambda: children(system.jcu.pid))
        os.kill(worker, signal.SIGSTOP)
        earlier = {bytes(one.goal_id.uuid) for one in heard}
        link.sendall(framed(small_requests()[2]))
        ros.until(lambda: heard and bytes(heard[-1].goal_id.uuid) not in earlier)
        return worker

    with connect(system.port) as link:
        worker = start_endless_job(link)
    ros.until(lambda: not is_running(worker))

    with connect(system.port) as link:
        worker = start_endless_job(link)
        ros.kill(system.jcu)
        os.kill(worker, signal.SIGKILL)
        system.jcu = ros.start("jcu")
        answer = reply(link)
    assert code(answer) == "unavailable" and "jcu" in answer["error"]["message"]
    ros.until(lambda: ask(system.port, **small_requests()[2])["ok"], 300)  # DDS may still list the dead JCU


def test_ctrl_c_is_clean_with_a_client_connected(system):
    with connect(system.port) as link:
        link.sendall(framed({"op": "get_config"}))
        assert reply(link)["ok"]
        assert system.ros.kill(system.bridge, signal.SIGINT) == 0 and reply(link) is None
    assert "Traceback" not in system.ros.log(system.bridge)
