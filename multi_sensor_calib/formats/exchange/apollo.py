"""Reads and writes Apollo's extrinsics. Each file holds the pose of one child in `header.frame_id`, as in TF.

Apollo projects with a camera's matrix, and not with R or P, so a camera's pose is that of its image's axes.
"""

import json
import re
from typing import Any

from ...model.pose import quaternion_xyzw
from ...model.rig import Camera, Lidar
from ..frame_tree import Link, pose_from_quaternion
from ..values import convert, get, required
from .guesses import ExchangeContext
from .job import ExportedSensor, ExportJob, Files, format_decimal
from .ros_camera import message_text
from .source import ImportedSensors, SourceFile, is_lidar_name

_CAMERA_NAME = re.compile(r"cam|[0-9]mm|fisheye")
_EXTRINSICS = """\
header:
  seq: 0
  stamp:
    secs: 0
    nsecs: 0
  frame_id: {parent}
child_frame_id: {child}
transform:
  translation:
    x: {xyz[0]}
    y: {xyz[1]}
    z: {xyz[2]}
  rotation:
    x: {xyzw[0]}
    y: {xyzw[1]}
    z: {xyzw[2]}
    w: {xyzw[3]}
"""


def recognises(source: SourceFile) -> bool:
    return "child_frame_id" in source.document


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    transform = required(source.document, "transform")
    parent = get(required(source.document, "header"), "frame_id", str)
    child = get(source.document, "child_frame_id", str)
    xyz = _components(transform, "translation", "xyz")
    xyzw = _components(transform, "rotation", "xyzw")
    cameras = {name: Camera() for name in (parent, child) if _CAMERA_NAME.search(name.lower())}
    lidars = {name: Lidar() for name in (parent, child) if is_lidar_name(name) and name not in cameras}
    return ImportedSensors(cameras, lidars, [Link(parent, child, pose_from_quaternion(xyz, xyzw, "rotation"))])


def write(job: ExportJob) -> Files:
    camera_ids = {child.id for child in job.children if child.key.is_camera}
    files = {}
    for child in job.children:
        name = f"lidar_{child.id}" if child.key.is_lidar and child.id in camera_ids else child.id
        files[f"{name}_extrinsics.yaml"] = _extrinsics_text(job.root_frame, child).encode()
        if child.has_new_intrinsics:
            files[f"{name}_intrinsics.yaml"] = message_text(child.required_intrinsics(), child.frame).encode()
    return files


def _components(transform: Any, key: str, axes: str) -> list[float]:
    vector = required(transform, key)
    return [convert(required(vector, axis), float, f"{key}.{axis}") for axis in axes]


def _extrinsics_text(parent_frame: str, child: ExportedSensor) -> str:
    # The TF frame of a stereo pair's second camera is the first one's, and this pose is the camera's own.
    child_frame = child.id if child.intrinsics and child.intrinsics.has_baseline else child.frame
    return _EXTRINSICS.format(
        parent=json.dumps(parent_frame, ensure_ascii=False),  # a JSON string is a quoted YAML string
        child=json.dumps(child_frame, ensure_ascii=False),
        xyz=[format_decimal(value) for value in child.rectified_pose[:3, 3]],
        xyzw=[format_decimal(value) for value in quaternion_xyzw(child.rectified_pose)],
    )
