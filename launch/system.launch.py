"""Starts the three units, the initiator and the TCP bridge; and, on request, the monitor, the viewer and rviz2."""

from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription
from multi_sensor_calib.nodes.processes import MALLOC_TUNING

PACKAGE = "multi_sensor_calib"
ARGUMENTS = {  # each one's default and description
    "namespace": ("", "The namespace of every node."),
    "nodes": ("cfsu,sdau,jcu,initiator,bridge", "Which of these run on this machine."),
    "rig": ("", "A rig.yaml. Without one, the sensors are found on the live topics."),
    "input": ("", "A capture folder or bag for the SDAU to serve, in place of live topics."),
    "from": ("", "The input's first frame to serve: its name, seconds from the start, or a Unix time."),
    "to": ("", "The input's last frame to serve, likewise."),
    "store": ("", "The CFSU's folder. By default, under the user's data folder."),
    "captures": ("", "The folder in which the initiator may save captures. By default, beside the default store."),
    "host": ("127.0.0.1", "The address that the bridge listens on."),
    "port": ("5156", "The bridge's TCP port."),
    "allow": ("", "Addresses and networks that may connect beside loopback, with commas."),
    "allow_write": ("false", "Whether a TCP client may store a result."),
    "monitor": ("false", "Report expiry and drift on /diagnostics."),
    "recalibrate": ("false", "Let the monitor have a new result calibrated and stored."),
    "viewer": ("false", "Publish overlays, the coloured cloud and markers."),
    "rviz": ("false", "Open rviz2 with the saved layout. Starts the viewer too."),
    "use_sim_time": ("false", "Follow /clock."),
}
PARAMETERS: dict[str, dict[str, type]] = {
    "cfsu": {"store": str, "rig": str, "input": str},
    "sdau": {"rig": str, "input": str, "from": str, "to": str},
    "jcu": {},
    "initiator": {"captures": str},
    "bridge": {"host": str, "port": int, "allow": str, "allow_write": bool},
    "monitor": {"recalibrate": bool},
    "viewer": {},
}
# Only these stamp what they publish; the others would pay for every /clock message to no purpose.
FOLLOW_THE_CLOCK = ("monitor", "viewer")


def nodes(context: LaunchContext) -> list[Node]:
    """Return the actions that start the nodes which the launch arguments select."""
    given = context.launch_configurations

    def is_on(name: str) -> bool:
        return IfCondition(LaunchConfiguration(name)).evaluate(context)

    names = given["nodes"].replace(",", " ").split()
    if unknown := set(names) - set(PARAMETERS):
        raise ValueError(f"nodes: {', '.join(sorted(unknown))} is not one of {', '.join(PARAMETERS)}")
    if is_on("monitor"):
        names.append("monitor")
    if is_on("viewer") or is_on("rviz"):
        names.append("viewer")
    namespace = given["namespace"].strip("/")
    clock = {"use_sim_time": is_on("use_sim_time")}
    shared: dict[str, Any] = {"namespace": namespace, "output": "screen", "additional_env": MALLOC_TUNING}
    actions = []
    for name in dict.fromkeys(names):
        parameters: dict[str, Any] = {
            key: ParameterValue(LaunchConfiguration(key), value_type=kind) for key, kind in PARAMETERS[name].items()
        }
        if name in FOLLOW_THE_CLOCK:
            parameters |= clock
        actions.append(
            Node(package=PACKAGE, executable=name, parameters=[parameters], respawn=True, respawn_delay=1.0, **shared)
        )
    if is_on("rviz"):
        layout = PathJoinSubstitution([FindPackageShare(PACKAGE), "launch", "calibration.rviz"])
        arguments = ["-d", layout, "-f", f"{namespace}/calibration_view".lstrip("/")]
        actions.append(Node(package="rviz2", executable="rviz2", arguments=arguments, parameters=[clock], **shared))
    return actions


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
