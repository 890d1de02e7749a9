"""Keeps the results in force on /tf_static, and listens to what others publish there and on /tf."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from ...formats.sensor_frames import transform_frames, transform_pose
from ...model.pose import quaternion_xyzw
from ...model.result import Result
from ...model.rig import Rig
from ..common.rclpy_internals import PolledSubscription
from ..common.runtime import ALL_LATCHED, LATCHED
from ..convert import time_msg
from .tf_tree import ExternalLinks, ParentLink, TfLayout, Tree, lay_out

# Discovery gives no sign of being complete, so others' links are awaited for a time before ours go out.
SHORTEST_LISTENING_S = 2.0
LONGEST_LISTENING_S = 6.0  # while some publisher that is known has not been heard
# /tf may come at a kilohertz, and its latest few messages are enough to show its frames.
TF_SAMPLE_QOS = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)


class TfPublisher:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._started = time.monotonic()
        self._external = ExternalLinks()
        self._published: Tree = {}
        self._claimed_frames: set[str] = set()
        self._own_stamps: set[tuple[int, int]] = set()  # rclpy does not say who sent a message
        self._logged_notes: set[str] = set()
        self._external_message_count = 0
        self._publisher = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._tf_static = node.create_subscription(TFMessage, "/tf_static", self._on_tf_static, ALL_LATCHED)
        self._tf = PolledSubscription(node, TFMessage, "/tf", TF_SAMPLE_QOS)

    def layout(self, results: Iterable[Result], rig: Rig) -> TfLayout:
        """Return the links that these results would have in the TF tree as it is now."""
        return lay_out(results, rig, self._external.tree, self._claimed_frames)

    def update(self, results: Iterable[Result], rig: Rig) -> None:
        """Publish the results' links if they have changed. Call this regularly."""
        for message in self._tf.take():
            self._add_external_links(message, static=False)
        if self._is_still_listening():
            return
        layout = self.layout(results, rig)
        notes = set(layout.notes.values())
        for note in notes - self._logged_notes:
            self._node.get_logger().warning(note)
        self._logged_notes = notes
        # A listener keeps the last link that it hears for a frame, which may be ours: repeat the other one, once.
        external = self._external.tree
        taken_over = (self._claimed_frames - layout.links.keys()) & external.keys()
        links = layout.links | {frame: external[frame] for frame in taken_over if external[frame].pose is not None}
        self._claimed_frames = set(layout.links)
        if not _same_links(links, self._published):
            self._publish(links)

    def _is_still_listening(self) -> bool:
        waited = time.monotonic() - self._started
        has_published = bool(self._own_stamps)
        if has_published or waited > LONGEST_LISTENING_S:
            return False
        other_publishers = self._tf_static.get_publisher_count() - 1
        return waited < SHORTEST_LISTENING_S or self._external_message_count < other_publishers

    def _publish(self, links: Tree) -> None:
        stamp = time_msg(time.time_ns())
        self._own_stamps.add((stamp.sec, stamp.nanosec))
        transforms = [_transform_msg(frame, link, stamp) for frame, link in links.items()]
        self._publisher.publish(TFMessage(transforms=transforms))
        self._published = links

    def _on_tf_static(self, message: TFMessage) -> None:
        stamps = {(transform.header.stamp.sec, transform.header.stamp.nanosec) for transform in message.transforms}
        if stamps.isdisjoint(self._own_stamps):
            self._external_message_count += 1
            self._add_external_links(message, static=True)

    def _add_external_links(self, message: TFMessage, static: bool) -> None:
        for transform in message.transforms:
            parent, child = transform_frames(transform)
            if parent and child and parent != child:
                self._external.add(child, ParentLink(parent, transform_pose(transform) if static else None))


def _transform_msg(frame: str, link: ParentLink, stamp: Any) -> TransformStamped:
    assert link.pose is not None
    message = TransformStamped(child_frame_id=frame)
    message.header.stamp = stamp
    message.header.frame_id = link.frame
    translation, rotation = message.transform.translation, message.transform.rotation
    translation.x, translation.y, translation.z = link.pose[:3, 3].tolist()
    rotation.x, rotation.y, rotation.z, rotation.w = quaternion_xyzw(link.pose).tolist()
    return message


def _same_links(a: Any, b: Any) -> bool:
    if a.keys() != b.keys():
        return False
    return all(a[child].frame == b[child].frame and np.array_equal(a[child].pose, b[child].pose) for child in a)
