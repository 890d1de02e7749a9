"""The simulator's topics and parameters.

The vehicle stands in one scene for a while, and then in the next, which has been rendered meanwhile.
"""

import math
import posixpath
import time
from functools import partial
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from sensor_msgs.srv import SetCameraInfo
from std_msgs.msg import Header

from ...formats.rig_file import read_rig
from ...model.errors import InputError, require
from ...simulation import Scenario, Simulation, simulate
from ..common.runtime import parameter, run
from ..common.waiting import background, every
from ..convert.drivers import camera_info_message, image_message, scan_message, topic_word

KNOCK_PARAMETERS = {
    "knock_deg": (0.0, "How far the knocked sensor is rotated about its own y axis. May be set while running."),
    "knock_sensor": ("", "The id of the knocked sensor; empty for the first camera. May be set while running."),
}


class Simulator(Node):
    def __init__(self) -> None:
        super().__init__("simulator")
        rig_file = parameter(self, "rig", "", "A rig.yaml whose mounts are the truth; empty for the demo's vehicle.")
        seed = parameter(self, "seed", 0, "The same seed gives the same scenes.")
        scene = parameter(self, "scene", "street", "street, indoor, roadside, board, or one that cannot be calibrated.")
        rate = parameter(self, "rate", 10.0, "Messages a second on each topic.")
        self._hold = parameter(self, "hold", 0.5, "Seconds for which the vehicle stands in each scene, at least.")
        best_effort = parameter(self, "best_effort", False, "Publish best-effort, as many drivers do.")
        require(0 < rate <= 1000, "parameter rate must be above 0 and at most 1000")
        self._nominal = simulate(read_rig(Path(rig_file)) if rig_file else None, seed, 0, Scenario(scene))
        for name, (default, description) in KNOCK_PARAMETERS.items():
            self.declare_parameter(name, default, ParameterDescriptor(description=description, dynamic_typing=True))
        self._simulation = self._knocked({})
        self.add_on_set_parameters_callback(self._on_set_parameters)
        reliability = ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE
        self._advertise(QoSProfile(depth=2, reliability=reliability))
        self._index = 0  # of the frame that is being rendered
        self._scene_started_at = -math.inf
        self._messages: list[tuple[Any, Any]] = []  # each after its publisher
        self._render_next()
        every(self, 1 / rate, self._publish)

    def _advertise(self, qos: QoSProfile) -> None:
        rig = self._nominal.rig
        self._camera_publishers = {}
        self._lidar_publishers = {}
        self._infos = {}  # what each camera reports, which set_camera_info replaces as it does in a driver
        for name, camera in rig.cameras.items():
            topic = camera.topic or f"{topic_word(name)}/image_raw"
            info_topic = camera.info_topic or posixpath.join(posixpath.dirname(topic), "camera_info")
            images = self.create_publisher(Image, topic, qos)
            infos = self.create_publisher(CameraInfo, info_topic, qos)
            self._camera_publishers[name] = images, infos
            assert camera.intrinsics is not None
            self._infos[infos] = camera_info_message(
                camera.intrinsics, Header(frame_id=camera.frame or f"{name}_optical")
            )
            service = posixpath.join(posixpath.dirname(info_topic), "set_camera_info")
            self.create_service(SetCameraInfo, service, partial(self._set_camera_info, infos))
        for name, lidar in rig.lidars.items():
            topic = lidar.topic or f"{topic_word(name)}/points"
            self._lidar_publishers[name] = self.create_publisher(PointCloud2, topic, qos)

    def _set_camera_info(self, publisher: Any, request: Any, response: Any) -> Any:
        request.camera_info.header = self._infos[publisher].header
        self._infos[publisher], response.success = request.camera_info, True
        return response

    def _knocked(self, changes: dict[str, Any]) -> Simulation:
        """Return the simulation as the knock parameters would make it, with these changes to them."""
        degrees, sensor = (changes.get(name, self.get_parameter(name).value) for name in KNOCK_PARAMETERS)
        require(type(degrees) in (int, float), "parameter knock_deg must be a number")
        rig = self._nominal.rig
        default_sensor = next(iter(rig.cameras), rig.root)
        return self._nominal.knocked(str(sensor) or default_sensor, degrees)

    def _on_set_parameters(self, parameters: list[Any]) -> SetParametersResult:
        changes = {item.name: item.value for item in parameters if item.name in KNOCK_PARAMETERS}
        if changes:
            try:
                self._simulation = self._knocked(changes)
            except InputError as error:
                return SetParametersResult(successful=False, reason=str(error))
            self._scene_started_at = -math.inf
            self._render_next()
        return SetParametersResult(successful=True)

    def _render_next(self) -> None:
        self._next_messages = background(partial(self._render, self._simulation, self._index))

    def _render(self, simulation: Simulation, index: int) -> list[tuple[Any, Any]]:
        """Return that frame's messages, each after its publisher."""
        frame = simulation.frame(index)
        messages = []
        for name, (images, infos) in self._camera_publishers.items():
            header = Header(frame_id=self._infos[infos].header.frame_id)
            messages.append((images, image_message(frame.images[name].pixels, header)))
        for name, clouds in self._lidar_publishers.items():
            header = Header(frame_id=simulation.rig.lidars[name].frame or name)
            messages.append((clouds, scan_message(frame.scans[name], header)))
        return messages

    def _publish(self) -> None:
        if self._next_messages.done() and time.monotonic() - self._scene_started_at >= self._hold:
            self._messages = self._next_messages.result()
            self._scene_started_at = time.monotonic()
            self._index += 1
            self._render_next()
        stamp = self.get_clock().now().to_msg()
        for publisher, message in [*self._infos.items(), *self._messages] if self._messages else []:
            message.header.stamp = stamp
            publisher.publish(message)


def main() -> None:
    run(Simulator)
