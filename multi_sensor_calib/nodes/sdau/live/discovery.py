"""Discovers the rig in the running system: its sensors by message type, and their intrinsics, frames and mounts."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from ....formats.camera_info import intrinsics_from_info, with_frame_offset
from ....formats.frame_tree import VEHICLE_FRAME, Link
from ....formats.messages import decode_cloud, why_not_lidar
from ....formats.sensor_frames import tf_links, with_mounts, with_unique_frames
from ....formats.topics import IMAGE_TYPES, INFO_TYPE, POINT_CLOUD_TYPE, discover
from ....model.errors import InputError, require
from ....model.rig import AnySensor, Camera, Lidar, Rig
from ...common.runtime import ALL_LATCHED
from .buffer import CameraInfoBuffer, TopicBuffer

SENSOR_TYPES = (*IMAGE_TYPES, POINT_CLOUD_TYPE, INFO_TYPE)
OWN_OUTPUT = "/viewer/"
TOPIC_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


class SensorDiscovery:
    """Follows the ROS graph, and keeps a buffer for each sensor. The user's `described` rig overrides what is found."""

    def __init__(self, node: Node, described: Rig, budget_bytes: int) -> None:
        self.rig = Rig({}, {})
        self.buffers: dict[str, TopicBuffer] = {}  # by topic
        self.notes: list[str] = []
        self.omissions: list[str] = []  # why topics were left out of the rig
        self.intrinsics_problems: dict[str, str] = {}  # by camera id
        self._node = node
        self._budget_bytes = budget_bytes
        self._namespace = node.get_namespace().rstrip("/")
        self._described = _with_renamed_topics(described, lambda topic: self._without_namespace(_checked_topic(topic)))
        self._topic_types: dict[str, str] = {}  # a topic that has stopped stays, so that it can be named as silent
        self._info_buffers: dict[str, CameraInfoBuffer] = {}
        self._rejection_reasons: dict[str, str] = {}  # by topic, why a cloud is not a LiDAR's
        self._static_links: dict[str, Link] = {}  # by child frame
        node.create_subscription(TFMessage, "/tf_static", self._on_tf_static, ALL_LATCHED)

    def keep_subscribed(self, rig: Rig) -> None:
        """Buffer the topics of these sensors for the next few seconds."""
        for sensor in (*rig.cameras.values(), *rig.lidars.values()):
            self.buffers[sensor.topic].keep_subscribed()
        for name in rig.cameras:
            self.watch_info(name)

    def watch_info(self, camera_id: str) -> None:
        """Follow the camera's CameraInfo for the next few seconds."""
        if buffer := self._info_buffers.get(self.rig.cameras[camera_id].info_topic):
            buffer.keep_subscribed()

    def latest_info(self, camera_id: str) -> Any:
        """Return the camera's latest CameraInfo message, or None if there has been none."""
        buffer = self._info_buffers.get(self.rig.cameras[camera_id].info_topic)
        return buffer.latest.deserialize() if buffer and buffer.latest else None

    def is_described(self, camera_id: str) -> bool:
        """Return whether the user's rig gives the camera's intrinsics, in place of its CameraInfo's."""
        intrinsics = self._described.cameras.get(camera_id, Camera()).intrinsics
        return intrinsics is not None and intrinsics.is_calibrated

    def refresh(self) -> None:
        """Work out `rig` again from the graph and the messages so far, and update the subscriptions."""
        rig, self.omissions = discover(self._sensor_topics(), self._described)
        rig = _with_renamed_topics(rig, self._resolve_topic)
        for sensor in (*rig.cameras.values(), *rig.lidars.values()):
            if sensor.topic not in self.buffers:
                self.buffers[sensor.topic] = TopicBuffer(self._node, sensor.topic, self._budget_bytes, self._clear)
        self.notes = []
        self.intrinsics_problems = {}
        cameras = {name: self._with_frame(self._with_intrinsics(name, camera)) for name, camera in rig.cameras.items()}
        rig = replace(rig, cameras=cameras, lidars=self._real_lidars(rig))
        rig = with_mounts(rig, list(self._static_links.values()), self.notes)
        self.rig = with_unique_frames(rig, self.notes)
        for buffer in (*self.buffers.values(), *self._info_buffers.values()):
            buffer.sample = None
            buffer.update_subscription()

    def _sensor_topics(self) -> dict[str, str]:
        """Return the types of the sensors' topics. If our namespace has any, the others are another vehicle's."""
        for topic, type_names in self._node.get_topic_names_and_types():
            is_sensor = type_names[0] in SENSOR_TYPES and OWN_OUTPUT not in topic
            if is_sensor and topic not in self._topic_types and self._node.count_publishers(topic):
                self._topic_types[topic] = type_names[0]
        in_namespace = {
            self._without_namespace(topic): type_name
            for topic, type_name in self._topic_types.items()
            if topic.startswith(f"{self._namespace}/")
        }
        return in_namespace or self._topic_types

    def _real_lidars(self, rig: Rig) -> dict[str, Lidar]:
        """Return the LiDARs without radars, maps and filtered copies of a cloud, unless the user named the topic."""
        kept: dict[str, Lidar] = {}
        for name, lidar in rig.lidars.items():
            buffer = self.buffers[lidar.topic]
            is_named_by_user = self._described.lidars.get(name, Lidar()).topic
            if buffer.sample and not is_named_by_user:
                earlier = [self.buffers[other.topic] for other in kept.values()]
                self._rejection_reasons[lidar.topic] = _rejection_reason(buffer, earlier)
            if reason := self._rejection_reasons.get(lidar.topic):
                self.omissions.append(f"{lidar.topic} is left out: {reason}")
            else:
                kept[name] = self._with_frame(lidar)
        return kept

    def _without_namespace(self, topic: str) -> str:
        return topic.removeprefix(self._namespace) if topic.startswith(f"{self._namespace}/") else topic

    def _resolve_topic(self, topic: str) -> str:
        """Return the topic's absolute name: in our namespace if it is published there, and else from the root."""
        if not topic:
            return ""
        from_root = "/" + topic.lstrip("/")
        in_namespace = self._namespace + from_root
        return in_namespace if in_namespace in self._topic_types else from_root

    def _with_frame(self, sensor: AnySensor) -> AnySensor:
        return replace(sensor, frame=sensor.frame or self.buffers[sensor.topic].frame_id)

    def _with_intrinsics(self, name: str, camera: Camera) -> Camera:
        """Return the camera with its CameraInfo's intrinsics if it has none, or record why there are none."""
        topic = camera.info_topic
        info = self._info_buffer(topic).latest if topic else None
        if camera.intrinsics:
            return camera if info is None else with_frame_offset(camera, info.deserialize())
        if not topic:
            cause = "it has no CameraInfo topic"
        elif info is None:
            cause = f"no message has come on {topic}"
        else:
            try:
                intrinsics, note = intrinsics_from_info(camera, info.deserialize())
                self.notes.append(note)
                return replace(camera, intrinsics=intrinsics)
            except InputError as error:
                cause = f"{topic}: {error}"
        problem = f"camera {name!r} has no intrinsics ({cause}): publish them, or give them in the rig"
        self.intrinsics_problems[name] = problem
        return camera

    def _info_buffer(self, topic: str) -> CameraInfoBuffer:
        if topic not in self._info_buffers:
            self._info_buffers[topic] = CameraInfoBuffer(self._node, topic, 0, self._clear)
        return self._info_buffers[topic]

    def _clear(self) -> None:
        """Empty every buffer, so that no message from before a restart is paired with one from after it."""
        for buffer in self.buffers.values():
            buffer.messages.clear()

    def _on_tf_static(self, message: TFMessage) -> None:
        self._static_links |= {link.child: link for link in tf_links(message)}


def _checked_topic(topic: str) -> str:
    require(not topic or TOPIC_NAME.fullmatch(topic), f"the rig's topic {topic!r} is not a ROS topic's name")
    return topic


def _rejection_reason(buffer: TopicBuffer, lidars: list[TopicBuffer]) -> str:
    """Return why this topic's clouds are not those of a further LiDAR beside `lidars`, or "" if they are."""
    assert buffer.sample is not None
    has_own_frame = buffer.frame_id not in ("", VEHICLE_FRAME)
    stamps = set(buffer.first_stamps) - {0}
    for other in lidars:
        if has_own_frame and other.frame_id == buffer.frame_id and not stamps.isdisjoint(other.first_stamps):
            return f"it has the frame and the stamps of {other.topic}"
    try:
        return why_not_lidar(decode_cloud(buffer.sample.deserialize()), buffer.frame_id)
    except InputError as error:
        return str(error)


def _with_renamed_topics(rig: Rig, rename: Callable[[str], str]) -> Rig:
    cameras = {
        name: replace(camera, topic=rename(camera.topic), info_topic=rename(camera.info_topic))
        for name, camera in rig.cameras.items()
    }
    lidars = {name: replace(lidar, topic=rename(lidar.topic)) for name, lidar in rig.lidars.items()}
    return replace(rig, cameras=cameras, lidars=lidars)
