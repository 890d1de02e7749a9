import os
from importlib.util import find_spec

import pytest

# rclpy would send an int in a float field as about 0, silently.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

collect_ignore = [] if find_spec("rclpy") else ["nodes"]


def _system(tmp_path_factory):
    pytest.importorskip("rclpy")
    from ros_system import System

    system = System(tmp_path_factory.mktemp("ros"))
    yield system
    system.close()


ros = pytest.fixture(_system, name="ros")
module_ros = pytest.fixture(_system, name="module_ros", scope="module")
