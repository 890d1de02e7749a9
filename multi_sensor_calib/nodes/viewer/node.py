"""The viewer's topics.

A topic without subscribers costs nothing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from ...model.errors import ServiceError, require
from ...model.history import Record
from ...model.keys import camera_key
from ...model.result import Result
from ..common.feed import Feed, LatestData
from ..common.runtime import LATCHED, parameter, run
from ..common.waiting import every, in_thread
from ..convert.drivers import cloud_message, image_message, topic_word
from ..monitor.health import EXPIRED, STATES_TOPIC
from .markers import UNCHECKED, sensor_markers

MOSAIC, CLOUD, FRUSTA = "viewer/overlay", "viewer/cloud", "viewer/frusta"
# A saved layout cannot know the root LiDAR's frame, so this one is made to coincide with it.
VIEW_FRAME = "calibration_view"
IDLE_REFRESH_TICKS = 10  # how often the results are looked at, for new cameras' topics, while nobody watches
WARN_EVERY_S = 30.0


class Viewer(Node):
    def __init__(self) -> None:
        super().__init__("viewer")
        rate = parameter(self, "rate", 2.0, "Pictures a second, at most.")
        require(0 < rate <= 100, "parameter rate must be above 0 and at most 100")
        self._feed = Feed(self)
        self._frame = f"{self.get_namespace()}/{VIEW_FRAME}".lstrip("/")
        self._mosaic = self.create_publisher(Image, MOSAIC, 1)
        self._cloud = self.create_publisher(PointCloud2, CLOUD, 1)
        self._frusta = self.create_publisher(MarkerArray, FRUSTA, 1)
        self._overlays: dict[str, Any] = {}
        self._tf = self.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._anchor = ""  # the root LiDAR's frame, once VIEW_FRAME hangs from it
        self._states: dict[str, str] = {}  # by result id
        self._monitor = self.create_subscription(DiagnosticArray, STATES_TOPIC, self._on_monitor_states, LATCHED)
        self._busy = False
        self._idle_ticks = 0
        every(self, 1 / rate, self._tick)

    def _on_monitor_states(self, report: DiagnosticArray) -> None:
        statuses = [{item.key: item.value for item in status.values} for status in report.status]
        self._states = {status["result_id"]: status["state"] for status in statuses if "result_id" in status}

    async def _tick(self) -> None:
        if self._busy:
            return
        watched = any(map(_has_subscribers, (self._mosaic, self._cloud, self._frusta, *self._overlays.values())))
        if self._anchor and not watched:
            self._idle_ticks += 1
            if self._idle_ticks < IDLE_REFRESH_TICKS:
                return
        self._idle_ticks = 0
        self._busy = True
        try:
            await self._show(await self._feed.in_force())
        except ServiceError as error:
            self._warn_nothing_to_show(str(error))
        finally:
            self._busy = False

    async def _show(self, records: Sequence[Record]) -> None:
        """Publish whatever has a subscriber."""
        records = _against_root(records)
        results = [record.result for record in records]
        header = Header(frame_id=self._frame, stamp=self.get_clock().now().to_msg())
        if results:
            root_frame = results[0].parent_frame or results[0].parent_id
            self._anchor_to(root_frame.lstrip("/"), header)
        cameras = {result.child_id for result in results if result.pair.child.is_camera}
        for name in cameras - self._overlays.keys():
            self._overlays[name] = self.create_publisher(Image, f"viewer/{topic_word(name)}/overlay", 1)
        if _has_subscribers(self._frusta):
            self._frusta.publish(sensor_markers({record.result: self._state(record) for record in records}, header))
        if not _has_subscribers(self._mosaic) and not _has_subscribers(self._cloud):
            unwatched = {camera_key(name) for name in cameras if not _has_subscribers(self._overlays[name])}
            if len(unwatched) == len(cameras):
                return
            results = [result for result in results if result.pair.child not in unwatched]
        data = await self._feed.latest_data(results)
        if data.no_data_reasons:
            self._warn_nothing_to_show("; ".join(dict.fromkeys(data.no_data_reasons.values())))
        if data.frames:
            await in_thread(self, lambda: self._draw(data, results, header))

    def _draw(self, data: LatestData, results: list[Result], header: Header) -> None:
        from ...report.live import LiveView  # loads the solver's compiled code, which an unwatched viewer never needs

        view = LiveView(data.rig, data.frames, results)
        if view.cameras and _has_subscribers(self._mosaic):
            self._mosaic.publish(image_message(view.mosaic(), header))
        for name in view.cameras:
            if _has_subscribers(self._overlays[name]):
                self._overlays[name].publish(image_message(view.overlay(name), header))
        if _has_subscribers(self._cloud):
            points, colours = view.coloured_cloud()
            rgb = (colours @ np.array([1 << 16, 1 << 8, 1], np.uint32)).view(np.float32)  # packed, as PCL has it
            x, y, z = points.T
            self._cloud.publish(cloud_message({"x": x, "y": y, "z": z, "rgb": rgb}, header))

    def _state(self, record: Record) -> str:
        """Return the state that a running monitor reports, or else what the record itself shows."""
        reported = self._states.get(str(record.result_id))
        if reported and self._monitor.get_publisher_count():
            return reported
        return EXPIRED if record.expired else UNCHECKED

    def _anchor_to(self, root_frame: str, header: Header) -> None:
        """Make the view's frame coincide with the root LiDAR's."""
        if root_frame != self._anchor:
            link = TransformStamped(header=Header(frame_id=root_frame, stamp=header.stamp), child_frame_id=self._frame)
            self._tf.publish(TFMessage(transforms=[link]))
            self._anchor = root_frame

    def _warn_nothing_to_show(self, message: str) -> None:
        self.get_logger().warning(f"nothing to show: {message}", throttle_duration_sec=WARN_EVERY_S)


def _against_root(records: Sequence[Record]) -> list[Record]:
    """Return the records whose parent is the root: the first parent that is not itself the child in a result."""
    pairs = [record.result.pair for record in records]
    children = {pair.child for pair in pairs}
    root = next((pair.parent for pair in pairs if pair.parent not in children), None)
    return [record for record in records if record.result.pair.parent == root]


def _has_subscribers(publisher: Any) -> bool:
    return publisher.get_subscription_count() > 0


def main() -> None:
    run(Viewer)
