"""Starts a simulated vehicle and the whole system, and calibrates once. It takes system.launch.py's arguments too."""

import atexit
import shutil
import tempfile

from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, ThisLaunchFileDir
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    store = tempfile.mkdtemp(prefix="multi_sensor_calib-demo-")  # a simulated result must not enter a real store
    atexit.register(shutil.rmtree, store, ignore_errors=True)
    namespace = LaunchConfiguration("namespace")
    simulator = Node(
        package="multi_sensor_calib",
        executable="simulator",
        namespace=namespace,
        output="screen",
        parameters=[
            {"seed": ParameterValue(LaunchConfiguration("seed"), value_type=int), "scene": LaunchConfiguration("scene")}
        ],
    )
    call = ["ros2", "service", "call", [namespace, "/initiator/calibrate"], "calib_msgs/srv/Initiate", "{timeout: 120}"]
    return LaunchDescription(
        [
            DeclareLaunchArgument("seed", default_value="0", description="The same seed gives the same scenes."),
            DeclareLaunchArgument("scene", default_value="street", description="street, indoor, roadside or board."),
            DeclareLaunchArgument("calibrate", default_value="true", description="Calibrate once the nodes are up."),
            DeclareLaunchArgument("store", default_value=store, description="By default, a temporary folder."),
            IncludeLaunchDescription([ThisLaunchFileDir(), "/system.launch.py"]),
            simulator,
            ExecuteProcess(cmd=call, output="screen", condition=IfCondition(LaunchConfiguration("calibrate"))),
        ]
    )
