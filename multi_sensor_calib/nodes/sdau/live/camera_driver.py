"""Hands new intrinsics to a camera's driver, through its set_camera_info service."""

import posixpath

from rclpy.node import Node
from sensor_msgs.srv import SetCameraInfo
from std_msgs.msg import Header

from calib_msgs.msg import Error

from ....formats.camera_info import require_replaceable
from ....model.errors import ServiceError, require, suggestion
from ....model.lens import Intrinsics
from ....model.rig import Camera
from ...common.limits import DRIVER_TIMEOUT_S
from ...common.waiting import until
from ...convert.drivers import camera_info_message
from .discovery import SensorDiscovery

SERVICE_TYPE = "sensor_msgs/srv/SetCameraInfo"


async def set_intrinsics(node: Node, found: SensorDiscovery, name: str, intrinsics: Intrinsics, service: str) -> None:
    """Return once the camera reports these intrinsics. Nothing is sent unless they can replace the driver's own."""
    if name not in found.rig.cameras:
        raise ServiceError(Error.NOT_FOUND, f"the SDAU has no camera {name!r}; {suggestion(name, found.rig.cameras)}")
    camera, info = found.rig.cameras[name], found.latest_info(name)
    require(intrinsics.is_calibrated, "intrinsics has no intrinsic matrix")
    require(not found.is_described(name), f"the SDAU's rig overrides the intrinsics of {name!r}: change them there")
    if info is None:
        raise ServiceError(Error.MISSING_DATA, f"camera {name!r} publishes no CameraInfo")
    require_replaceable(camera, info, intrinsics)
    service = _driver_service(node, camera, service)
    request = SetCameraInfo.Request(camera_info=camera_info_message(intrinsics, Header(frame_id=camera.frame)))
    client = node.create_client(SetCameraInfo, service)
    try:
        is_ready = await until(node, client.service_is_ready, DRIVER_TIMEOUT_S)
        reply = client.call_async(request) if is_ready else None
        if reply is None or not await until(node, reply.done, DRIVER_TIMEOUT_S, wake=reply):
            raise ServiceError(Error.TIMEOUT, f"{service} did not answer within {DRIVER_TIMEOUT_S:g} s")
    finally:
        node.destroy_client(client)
    if not reply.result().success:
        raise ServiceError(Error.UNAVAILABLE, f"{service} refused the intrinsics: {reply.result().status_message}")

    def is_reported() -> bool:
        found.watch_info(name)
        found.refresh()
        reported = found.rig.cameras[name].intrinsics
        return reported is not None and reported.matches(intrinsics)

    if not await until(node, is_reported, DRIVER_TIMEOUT_S):
        problem = f"{service} took the intrinsics, but {camera.info_topic} does not show them: restart the driver"
        raise ServiceError(Error.TIMEOUT, problem)


def _driver_service(node: Node, camera: Camera, named: str) -> str:
    """Return the service that was named, or else the one beside the camera's CameraInfo or under its publisher's name.

    No other is guessed, since a wrong guess would overwrite another camera's calibration.
    """
    offered = [name for name, types in node.get_service_names_and_types() if SERVICE_TYPE in types]
    namespace = posixpath.dirname(camera.info_topic).rstrip("/")
    beside = f"{namespace}/set_camera_info"
    if named or beside in offered:
        candidates = [name for name in offered if name == ("/" + named.lstrip("/") if named else beside)]
    else:
        publishers = node.get_publishers_info_by_topic(camera.info_topic)
        own = {posixpath.join(one.node_namespace, one.node_name, "set_camera_info") for one in publishers}
        candidates = [name for name in offered if name in own]
    if len(candidates) != 1:
        choices = f"name one of {', '.join(offered)} as service" if offered else "no node offers one"
        raise ServiceError(Error.NOT_FOUND, f"the set_camera_info of {camera.info_topic} was not found: {choices}")
    return str(candidates[0])
