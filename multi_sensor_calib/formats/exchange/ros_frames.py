"""Writes results as ROS frames: a launch file of static transforms, or URDF joints."""

from xml.etree import ElementTree

from ...model.errors import require
from ...model.pose import quaternion_xyzw, rpy
from .job import ExportJob, Files, format_decimal

_LAUNCH = '''\
"""Calibrated static transforms. Cameras' frames are optical: x right, y down, z forward."""

from launch import LaunchDescription
from launch_ros.actions import Node

TRANSFORMS = [
{rows}
]


def generate_launch_description():
    return LaunchDescription(
        [Node(package="tf2_ros", executable="static_transform_publisher", arguments=row) for row in TRANSFORMS]
    )
'''


def write_launch(job: ExportJob) -> Files:
    """Return a Python launch file. An XML one would expand $(…) in a frame's name."""
    rows = []
    for child in job.children:
        values = map(format_decimal, (*child.frame_pose[:3, 3], *quaternion_xyzw(child.frame_pose)))
        options = {"--frame-id": job.root_frame, "--child-frame-id": child.frame}
        options.update(zip(("--x", "--y", "--z", "--qx", "--qy", "--qz", "--qw"), values, strict=True))
        rows.append("    [")
        rows.extend(f"        {option!r}, {value!r}," for option, value in options.items())
        rows.append("    ],")
    return {"calibration.launch.py": _LAUNCH.format(rows="\n".join(rows)).encode()}


def write_urdf(job: ExportJob) -> Files:
    frames = [job.root_frame, *(child.frame for child in job.children)]
    for frame in frames:
        require("${" not in frame and "$(" not in frame, f"xacro would run the frame name {frame!r} as code: rename it")
    robot = ElementTree.Element("robot", name="calibration")
    for frame in frames:
        ElementTree.SubElement(robot, "link", name=frame)
    for child in job.children:
        joint = ElementTree.SubElement(robot, "joint", name=f"{child.frame}_joint", type="fixed")
        ElementTree.SubElement(joint, "parent", link=job.root_frame)
        ElementTree.SubElement(joint, "child", link=child.frame)
        xyz = " ".join(map(format_decimal, child.frame_pose[:3, 3]))
        angles = " ".join(map(format_decimal, rpy(child.frame_pose)))
        ElementTree.SubElement(joint, "origin", xyz=xyz, rpy=angles)
    ElementTree.indent(robot)
    return {"calibration.urdf": ElementTree.tostring(robot, "utf-8", xml_declaration=True) + b"\n"}
