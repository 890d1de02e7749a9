"""`up`, `demo` and, where it is installed, the real `ros2 launch`."""

import os
import re
import shutil
import signal

import cv2
import pytest
from process_probe import is_running, nodes_under

from calib_msgs.srv import GetConfig
from multi_sensor_calib.nodes import names

needs_ros2 = pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")


def test_the_demo_finds_the_truth_and_draws_it(ros):
    demo = ros.command("demo", "--frames", 5, cwd=ros.folder)
    assert demo.wait(400) == 0, ros.log(demo)
    degrees, centimetres = re.search(r"truth: ([\d.]+)° and ([\d.]+) cm", ros.log(demo)).groups()
    assert float(degrees) < 0.2 and float(centimetres) < 5
    assert cv2.imread(str(ros.folder / "multi-sensor-calib-demo.jpg")).shape == (912, 1440, 3)
    assert "Traceback" not in ros.log(demo)


@pytest.mark.parametrize("launcher", ["up", pytest.param("ros2 launch", marks=needs_ros2)])
def test_a_killed_node_comes_back_and_ctrl_c_ends_them_all(ros, launcher):
    store = ros.folder / "007: 'a' #库"
    if launcher == "up":
        process = ros.command("up", "--only", "cfsu", "initiator", "--namespace", "a/b", "--store", store)
    else:
        arguments = "nodes:=cfsu,initiator", "namespace:=a/b", f"store:={store}"
        process = ros.run("ros2", "launch", "multi_sensor_calib", "system.launch.py", *arguments)
    assert not ros.call(GetConfig, f"/a/b/{names.GET_CONFIG}").error.code
    killed = nodes_under(process.pid)["cfsu"]
    os.kill(killed, signal.SIGKILL)
    ros.until(lambda: ros.log(process).count(f"the store is {store}") == 2)
    answers = []

    def is_answered():
        answers.append(ros.send(GetConfig, f"/a/b/{names.GET_CONFIG}"))
        return any(answer.done() for answer in answers)

    ros.until(is_answered)
    running = nodes_under(process.pid)
    assert running["cfsu"] != killed
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(30) == 0
    assert not any(map(is_running, running.values())) and "Traceback" not in ros.log(process)


def test_up_ends_when_a_node_cannot_start(ros):
    (ros.folder / "rig.yaml").write_text("camras: {}")
    process = ros.command("up", "--only", "cfsu", "initiator", "--rig", ros.folder / "rig.yaml")
    assert process.wait(60) == 2
    assert "camras" in ros.log(process) and "Traceback" not in ros.log(process)


@needs_ros2
def test_the_demo_launch_file_and_a_service_call(ros):
    launch = ros.run("ros2", "launch", "multi_sensor_calib", "demo.launch.py", f"port:={ros.free_port()}")
    ros.until(lambda: "Initiate_Response" in ros.log(launch), 300)
    assert "passed=True" in ros.log(launch)
    request = "{cam_id: front, lidar_id: top}"
    call = ros.run("ros2", "service", "call", "/initiator/calibrate", "calib_msgs/srv/Initiate", request)
    assert call.wait(120) == 0
    assert "passed=True" in ros.log(call)
