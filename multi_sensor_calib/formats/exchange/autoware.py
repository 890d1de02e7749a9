"""Reads and writes Autoware's sensor_kit_calibration.yaml, and reads its sensors_calibration.yaml.

Both map a parent frame to child frames, and each of those to its pose in metres and radians. A camera's entry is its
`camera_link`, which looks along +x. A LiDAR's is often its base link, which the vehicle's URDF puts some centimetres
from the frame of its cloud.
"""

import json
from collections.abc import Collection

import numpy as np
import yaml

from ...model.errors import InputError, require, suggestion, within
from ...model.keys import CAMERA, LIDAR
from ...model.pose import T_BODY_OPTICAL, inverse, rigid, rotation_from_rpy, rpy
from ...model.rig import Camera, Lidar
from ..documents import YamlLoader
from ..frame_tree import Link
from ..values import get, to_mapping
from .guesses import ExchangeContext
from .job import ExportedSensor, ExportJob, Files, format_decimal
from .source import ImportedSensors, SourceFile, is_lidar_name

FILE_NAME = "sensor_kit_calibration.yaml"
KIT_FRAME = "sensor_kit_base_link"
_AXES = ("x", "y", "z", "roll", "pitch", "yaw")
_BASE_LINK = "_base_link"
_CAMERA_LINK = "/camera_link"
_OPTICAL_LINK = "/camera_optical_link"
_Entries = dict[str, np.ndarray]  # T_entry_sensor, by the entry's frame


def recognises(source: SourceFile) -> bool:
    return any(parent.endswith("base_link") for parent in source.document)


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    cameras = {}
    lidars = {}
    links = _read_links(source)
    for entry in [link.child for link in links]:
        if entry.endswith(_CAMERA_LINK):
            name = entry.removesuffix(_CAMERA_LINK)
            cameras[name.replace("/", "_")] = Camera(frame=name + _OPTICAL_LINK)
            links.append(Link(entry, name + _OPTICAL_LINK, T_BODY_OPTICAL))
        elif is_lidar_name(entry):
            frame = entry.removesuffix(_BASE_LINK)
            lidars[frame.replace("/", "_")] = Lidar(frame=frame)
            if frame != entry:
                links.append(Link(entry, frame, np.eye(4)))
                context.note("a LiDAR's mount is that of its base link, some centimetres from its cloud's frame")
    return ImportedSensors(cameras, lidars, links)


def write(job: ExportJob) -> Files:
    text = _corrected_text(job, job.base) if job.base else _new_text(job)
    return {FILE_NAME: text.encode()}


def _read_links(source: SourceFile) -> list[Link]:
    links = []
    for parent, children in source.document.items():
        for child, entry in to_mapping(children, parent).items():
            with within(child):
                values = [get(entry, axis, float) for axis in _AXES]
                require(max(map(abs, values)) < 1e6, "a value is over a million")
            links.append(Link(parent, child, rigid(rotation_from_rpy(*values[3:]), values[:3])))
    return links


def _new_text(job: ExportJob) -> str:
    """Return the file of a new kit, whose frame is the root LiDAR's."""
    sensors = list(job.children)
    if job.root_frame != KIT_FRAME:
        require(
            job.root_mount_in_rig is None,
            f"the mounts of --rig are in the vehicle frame, and do not say where {KIT_FRAME} is: give the vehicle's "
            f"{FILE_NAME} as --base, or leave out --rig to put a new kit's frame at {job.root_id!r}",
        )
        job.context.note(f"{KIT_FRAME} is put at {job.root_id!r}: give it that pose in sensors_calibration.yaml")
        sensors.insert(0, job.root)
    lines = [f"{KIT_FRAME}:"]
    for sensor in sensors:
        entry, T_entry_sensor = _find_entry(job, sensor, existing=())
        lines.append(f"  {json.dumps(entry, ensure_ascii=False)}:")
        for axis, value in _format_pose(sensor.frame_pose @ inverse(T_entry_sensor)).items():
            lines.append(f"    {axis}: {value}")
    return "\n".join(lines) + "\n"


def _corrected_text(job: ExportJob, base: SourceFile) -> str:
    """Return the user's file with only the calibrated numbers replaced, so its comments and other sensors stay."""
    poses = {link.child: link.pose for link in _read_links(base) if link.parent == KIT_FRAME}
    require(poses, f"--base must be a {FILE_NAME}, with sensors under {KIT_FRAME}")
    uses_aliases = any(isinstance(token, yaml.AliasToken) for token in yaml.scan(base.text, YamlLoader))
    require(not uses_aliases, "--base uses YAML aliases")
    T_kit_root = np.eye(4)
    if job.root_frame != KIT_FRAME:
        entry, T_entry_root = _find_entry(job, job.root, poses)
        T_kit_root = job.root_mount(poses[entry] @ T_entry_root)
    document_node = next(yaml.compose_all(base.text, YamlLoader))
    entry_nodes = _child_nodes(_child_nodes(document_node)[KIT_FRAME])
    replacements = {}
    for sensor in job.children:
        entry, T_entry_sensor = _find_entry(job, sensor, poses)
        for axis, value in _format_pose(T_kit_root @ sensor.frame_pose @ inverse(T_entry_sensor)).items():
            node = _child_nodes(entry_nodes[entry])[axis]
            replacements[node.start_mark.index, node.end_mark.index] = value
    text = base.text
    for (start, end), value in sorted(replacements.items(), reverse=True):
        text = text[:start] + value + text[end:]
    return text


def _child_nodes(mapping_node: yaml.Node) -> dict[str, yaml.Node]:
    return {key.value: value for key, value in mapping_node.value}


def _find_entry(job: ExportJob, sensor: ExportedSensor, existing: Collection[str]) -> tuple[str, np.ndarray]:
    """Return the sensor's entry and T_entry_sensor. The entry is one of those `existing`, unless the file is new."""
    candidates = _CANDIDATE_ENTRIES[sensor.key.type](job, sensor, existing)
    for entry, T_entry_sensor in candidates.items():
        if not existing or entry in existing:
            return entry, T_entry_sensor
    wanted = next(iter(candidates))
    raise InputError(f"--base has no {wanted!r} for {sensor.id!r}; {suggestion(wanted, existing)}")


def _camera_entries(job: ExportJob, camera: ExportedSensor, existing: Collection[str]) -> _Entries:
    names = [camera.id]
    if camera.frame.endswith(_OPTICAL_LINK):
        names.insert(0, camera.frame.removesuffix(_OPTICAL_LINK))
    return {name + _CAMERA_LINK: T_BODY_OPTICAL for name in names}


def _lidar_entries(job: ExportJob, lidar: ExportedSensor, existing: Collection[str]) -> _Entries:
    cloud_frames = [lidar.frame, lidar.id]
    base_links = [name + _BASE_LINK for name in cloud_frames]
    T_base_cloud = job.scan_origins.get(lidar.id, job.scan_origins.get(lidar.frame))
    if T_base_cloud is not None:
        return dict.fromkeys(base_links, T_base_cloud)
    if any(name in existing for name in base_links) and not any(name in existing for name in cloud_frames):
        raise InputError(
            f"--base places {base_links[0]}, but the cloud is in {lidar.frame}: give the joint between them, "
            f'from the URDF, as --scan-origin {lidar.id} "X Y Z ROLL PITCH YAW"'
        )
    return dict.fromkeys(cloud_frames, np.eye(4))


# By kind of sensor, the function that lists the entries which could describe it, the preferred one first.
_CANDIDATE_ENTRIES = {CAMERA: _camera_entries, LIDAR: _lidar_entries}


def _format_pose(pose: np.ndarray) -> dict[str, str]:
    values = (*pose[:3, 3], *rpy(pose))
    return {axis: format_decimal(value) for axis, value in zip(_AXES, values, strict=True)}
