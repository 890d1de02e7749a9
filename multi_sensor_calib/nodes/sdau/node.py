"""The SDAU's services."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rclpy.node import Node

from calib_msgs import msg, srv

from ...formats.rig_file import read_rig, rig_text
from ...model.data import MAX_FRAMES, Frame
from ...model.errors import ServiceError, checked_id, require
from ...model.lens import Intrinsics
from ...model.rig import Rig
from ...wire.plain_lens import with_plain_lenses
from .. import convert, names
from ..common.limits import LIVE_WAIT_S
from ..common.memory import give_memory_back
from ..common.runtime import LATCHED, parameter, run
from ..common.serving import request_timeout, serve
from ..common.waiting import every, in_thread
from ..convert.fields import from_message
from .live.buffer import LINGER_S
from .live.camera_driver import set_intrinsics
from .live.discovery import SensorDiscovery
from .live.source import LiveSource
from .recorded import RecordedSource
from .request import AcquiredFrames, FrameRequest

REFRESH_S = 1.0
MAX_REQUESTS = 8


class Sdau(Node):
    def __init__(self) -> None:
        super().__init__("sdau")
        rig_file = parameter(self, "rig", "", "A rig.yaml that supplies or overrides what the topics or the input say.")
        recording = parameter(self, "input", "", "A capture folder or bag to serve, in place of live topics.")
        start = parameter(self, "from", "", "The input's first frame: a name, seconds from the start, or a Unix time.")
        end = parameter(self, "to", "", "The input's last frame, likewise.")
        require(recording or not (start or end), "from and to select a stretch of an input, and there is none")
        silence_s = parameter(self, "silence", 3.0, "Seconds without a message after which a topic is reported.")
        buffer_mib = parameter(self, "buffer_mib", 256, "The most that is buffered of one topic, beyond four messages.")
        require(silence_s > 0 and buffer_mib > 0, "silence and buffer_mib must be positive")
        self._rig_publisher = self.create_publisher(msg.Rig, names.FOUND_RIG, LATCHED)
        self._announced_text = ""
        self._request_count = 0
        self._idle_timer = every(self, LINGER_S + 2 * REFRESH_S, self._release_memory)
        self._found: RecordedSource | SensorDiscovery
        self._source: RecordedSource | LiveSource
        if recording:
            self._found = self._source = RecordedSource(recording, rig_file, start, end)
        else:
            described = read_rig(rig_file) if rig_file else Rig({}, {})
            self._found = SensorDiscovery(self, described, buffer_mib << 20)
            self._source = LiveSource(self, self._found, silence_s)
            every(self, REFRESH_S, self._announce)
        self._announce()
        serve(self, srv.GetSensorData, names.GET_SENSOR_DATA, self._get_sensor_data)
        serve(self, srv.GetRigData, names.GET_RIG_DATA, self._get_rig_data)
        serve(self, srv.GetRig, names.GET_FOUND_RIG, self._get_rig)
        serve(self, srv.SetIntrinsics, names.SET_INTRINSICS, self._set_intrinsics)

    def _announce(self) -> None:
        """Publish and log the rig that has been found, if it has changed."""
        if isinstance(self._found, SensorDiscovery):
            self._found.refresh()
        rig = self._found.rig
        if not rig.cameras and not rig.lidars:
            return
        text = rig_text(rig)
        if text != self._announced_text:
            self._announced_text = text
            self._rig_publisher.publish(convert.rig_msg(rig))
            sensors = f"cameras: {', '.join(rig.cameras) or 'none'}; LiDARs: {', '.join(rig.lidars) or 'none'}"
            self.get_logger().info("; ".join([sensors, *self._found.notes]))

    def _release_memory(self) -> None:
        """Return memory to the system, once the buffers of the last request have been emptied."""
        self._idle_timer.cancel()
        give_memory_back()

    def _get_rig(self, _: Any, response: Any) -> None:
        self._announce()
        response.rig = convert.rig_msg(self._found.rig)

    async def _set_intrinsics(self, request: Any, _: Any) -> None:
        if not isinstance(self._found, SensorDiscovery):
            raise ServiceError(msg.Error.UNAVAILABLE, "the SDAU serves a recording, which has no camera driver")
        intrinsics = from_message(request.intrinsics, Intrinsics)
        await set_intrinsics(self, self._found, checked_id(request.cam_id, "cam_id"), intrinsics, request.service)
        self._announce()

    async def _get_sensor_data(self, request: Any, response: Any) -> None:
        pair = convert.pair_of(request)
        cameras = [sensor.id for sensor in (pair.parent, pair.child) if sensor.is_camera]
        lidars = [sensor.id for sensor in (pair.parent, pair.child) if sensor.is_lidar]

        def fill(acquired: AcquiredFrames) -> None:
            _, frames = _to_messages(acquired.rig, acquired.frames, request.undistort)
            response.camera = [camera for frame in frames for camera in frame.camera]
            response.lidar = [frame.lidar[0] for frame in frames]
            response.child_lidar = [lidar for frame in frames for lidar in frame.lidar[1:]]
            response.warnings = list(acquired.warnings)
            if acquired.lacking:
                response.warnings.append(acquired.lacking)

        await self._answer(_frame_request(request, cameras, lidars), fill)

    async def _get_rig_data(self, request: Any, response: Any) -> None:
        cameras = [checked_id(name, "cam_ids") for name in request.cam_ids]
        lidars = [checked_id(name, "lidar_ids") for name in request.lidar_ids]
        names_sensors = cameras or lidars
        frame_request = _frame_request(request, cameras if names_sensors else None, lidars or None)

        def fill(acquired: AcquiredFrames) -> None:
            response.rig, response.frames = _to_messages(acquired.rig, acquired.frames, request.undistort)
            response.live = isinstance(self._source, LiveSource)
            response.board = acquired.board
            response.lacking = acquired.lacking
            response.warnings = list(acquired.warnings)

        settings = convert.settings_from(request.settings)
        await self._answer(replace(frame_request, settings=settings, collection=request.collection), fill)

    async def _answer(self, frame_request: FrameRequest, fill: Callable[[AcquiredFrames], None]) -> None:
        """Acquire the frames, and have `fill` write them into the response on another thread."""
        if self._request_count >= MAX_REQUESTS:
            raise ServiceError(msg.Error.BUSY, f"the SDAU is busy with {MAX_REQUESTS} requests: try again shortly")
        self._request_count += 1
        try:
            source = self._source
            if isinstance(source, LiveSource):
                acquired = await source.acquire(frame_request)
            else:
                acquired = await in_thread(self, lambda: source.acquire(frame_request))
            await in_thread(self, lambda: fill(acquired))
        finally:
            self._request_count -= 1
            self._idle_timer.reset()


def _frame_request(request: Any, cameras: list[str] | None, lidars: list[str] | None) -> FrameRequest:
    require(request.frames <= MAX_FRAMES, f"frames must be at most {MAX_FRAMES}")
    return FrameRequest(cameras, lidars, request.frames or None, request_timeout(request.timeout, LIVE_WAIT_S))


def _to_messages(rig: Rig, frames: Sequence[Frame], undistort: bool) -> tuple[msg.Rig, list[msg.Frame]]:
    if undistort:
        rig, frames = with_plain_lenses(rig, frames)
    return convert.rig_msg(rig), [convert.frame_msg(rig, frame) for frame in frames]


def main() -> None:
    run(Sdau)
