"""Finds a bag's cameras and LiDARs, and completes them from its CameraInfo and its static transforms."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...model.errors import InputError, require, suggestion, within
from ...model.rig import AnySensor, Camera, Lidar, Rig
from ..camera_info import intrinsics_from_info, with_frame_offset
from ..frame_tree import VEHICLE_FRAME, Link
from ..messages import decode_cloud, decode_image, header_frame, why_not_lidar
from ..pairing import usable_stamps
from ..sensor_frames import tf_links, with_mounts, with_unique_frames
from ..streams import Contents, Data, Stream, stamp_name
from ..topics import CLOUD_TYPES, IMAGE_TYPES, INFO_TYPE, discover
from .index import BagIndex
from .serialized import TF_TYPE

_PACKET_TYPES = ("Packet", "VelodyneScan", "PandarScan", "rslidarScan", "UdpFrame")
MAX_STATIC_MESSAGES = 200  # some recorders repeat /tf_static throughout the bag


def read_bag(files: list[Path], described: Rig | None) -> Contents:
    """Return the contents of a bag's files. `described` is the user's rig, which overrides what the bag says."""
    index = BagIndex(files)
    rig, problems = discover(index.types, described)
    notes = list(index.damage)
    # A cloud topic that the user names is taken as a LiDAR's, whatever it looks like.
    user_lidars = described.lidars if described else {}
    named_topics = {rig.lidars[name].topic for name, lidar in user_lidars.items() if lidar.topic}
    cameras = _complete_each(rig.cameras, partial(_complete_camera, index, notes), problems)
    lidars = _complete_each(rig.lidars, partial(_complete_lidar, index, named_topics), problems)
    lidars = _without_copies(index, lidars, named_topics, notes)
    problems += _missing_sensor_problems(index, len(cameras), len(lidars))
    rig = replace(rig, cameras=cameras, lidars=lidars)
    rig = with_mounts(rig, _static_links(index), notes)
    rig = with_unique_frames(rig, notes)
    camera_streams = {name: _stream(index, camera.topic, decode_image) for name, camera in cameras.items()}
    lidar_streams = {name: _stream(index, lidar.topic, decode_cloud) for name, lidar in lidars.items()}
    return Contents(index.kind, rig, camera_streams, lidar_streams, notes, problems)


def _complete_each(
    sensors: Mapping[str, AnySensor], complete: Callable[[AnySensor], AnySensor], problems: list[str]
) -> dict[str, AnySensor]:
    """Return the sensors that `complete` accepts, and add to `problems` why it refused the others."""
    completed = {}
    for name, sensor in sensors.items():
        try:
            completed[name] = complete(sensor)
        except InputError as error:
            problems.append(f"{sensor.topic} is left out: {error}")
    return completed


def _complete_camera(index: BagIndex, notes: list[str], camera: Camera) -> Camera:
    """Return the camera with its frame and intrinsics."""
    image_message, _ = _sample(index, camera.topic, IMAGE_TYPES, decode_image)
    camera = replace(camera, frame=camera.frame or header_frame(image_message))
    info_topic = "/" + camera.info_topic.lstrip("/")
    if camera.intrinsics:
        with suppress(InputError):  # such a camera needs no CameraInfo
            _, camera = _sample(index, info_topic, (INFO_TYPE,), partial(with_frame_offset, camera))
        return camera
    require(camera.info_topic, "it has no CameraInfo, so give its intrinsics with --rig")
    info_message, (intrinsics, note) = _sample(index, info_topic, (INFO_TYPE,), partial(intrinsics_from_info, camera))
    notes.append(note)
    return replace(camera, intrinsics=intrinsics, frame=camera.frame or header_frame(info_message))


def _complete_lidar(index: BagIndex, named_topics: set[str], lidar: Lidar) -> Lidar:
    """Return the LiDAR with its frame, or refuse it if its cloud is not a 3D LiDAR's."""
    message, scan = _sample(index, lidar.topic, CLOUD_TYPES, decode_cloud)
    if lidar.topic not in named_topics:
        reason = why_not_lidar(scan, header_frame(message))
        require(not reason, reason)
    return replace(lidar, frame=lidar.frame or header_frame(message))


def _sample(index: BagIndex, topic: str, types: tuple[str, ...], decode: Callable[[Any], Any]) -> tuple[Any, Any]:
    """Return one message of the topic and its decoded data.

    The middle message is tried first, since the first and last of a recording are often incomplete.
    """
    choices = index.topics(*types)
    require(topic in choices, f"the bag has no {types[0]} messages on {topic}; {suggestion(topic, choices)}")
    count = index.count(topic)
    *first_tries, last_try = dict.fromkeys([count // 2, 0, count - 1])
    for number in first_tries:
        with suppress(InputError):
            message = index.message(topic, number)
            return message, decode(message)
    message = index.message(topic, last_try)
    return message, decode(message)


def _without_copies(
    index: BagIndex, lidars: dict[str, Lidar], named_topics: set[str], notes: list[str]
) -> dict[str, Lidar]:
    """Return the LiDARs without the filtered copies of a cloud that drivers publish, and note those."""
    kept: dict[str, Lidar] = {}
    for name, lidar in lidars.items():
        original = next((other for other in kept.values() if _is_copy(index, lidar, other)), None)
        if original and lidar.topic not in named_topics:
            notes.append(f"{lidar.topic} is left out: it has the frame and the stamps of {original.topic}")
        else:
            kept[name] = lidar
    return kept


def _is_copy(index: BagIndex, lidar: Lidar, original: Lidar) -> bool:
    """Return whether the two share a sensor's frame, and most of the first one's stamps."""
    if lidar.frame != original.frame or lidar.frame in ("", VEHICLE_FRAME):
        return False
    stamps = index.times(lidar.topic).stamps
    return bool(stamps.any() and np.isin(stamps, index.times(original.topic).stamps).mean() > 0.5)


def _missing_sensor_problems(index: BagIndex, camera_count: int, lidar_count: int) -> list[str]:
    if not index.counts:
        return [*index.damage, "the bag has no messages"]
    problems = []
    if lidar_count == 0:
        problems.append(_explain_no_lidar(index))
    if camera_count == 0 and lidar_count < 2 and not index.topics(*IMAGE_TYPES):
        problem = "the bag has no camera (no Image or CompressedImage)"
        if lidar_count == 1:
            problem += " and no second LiDAR"
        problems.append(problem)
    return problems


def _explain_no_lidar(index: BagIndex) -> str:
    packet_topics = [
        topic.name
        for topic in index.counts
        if any(word in topic.type for word in _PACKET_TYPES) and "imu" not in topic.name
    ]
    if packet_topics and not index.topics(*CLOUD_TYPES):
        return (
            f"the bag has only raw LiDAR packets ({', '.join(packet_topics)}): play them through the LiDAR's driver, "
            "and record its PointCloud2"
        )
    return "the bag has no PointCloud2 from a 3D LiDAR"


def _static_links(index: BagIndex) -> list[Link]:
    """Return the latest static transform of each child frame. They are only hints, so damaged ones are skipped."""
    links: dict[str, Link] = {}
    for topic in index.topics(TF_TYPE):
        for number in range(min(index.count(topic), MAX_STATIC_MESSAGES)):
            with suppress(InputError):
                links |= {link.child: link for link in tf_links(index.message(topic, number))}
    return list(links.values())


def _stream(index: BagIndex, topic: str, decode: Callable[[Any], Data]) -> Stream[Data]:
    times = index.times(topic)
    names = [stamp_name(stamp) for stamp in usable_stamps(times, topic).stamps.tolist()]

    def load(number: int) -> Data:
        with within(f"{topic} at {names[number]}"):
            return decode(index.message(topic, number))

    return Stream(topic, names, times, load)
