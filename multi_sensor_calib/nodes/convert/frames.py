"""A rig's synchronised frames as messages, and requests to calibrate as a rig with its frames."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from calib_msgs import msg

from ...model.config import Config
from ...model.data import Frame
from ...model.errors import require
from ...model.records import CameraRecord, LidarRecord
from ...model.rig import Camera, Lidar, Rig
from .sensors import camera_from, camera_msg, lidar_from, lidar_msg
from .setup import config_from, rig_from, sync_tolerance_field


def records_of(rig: Rig, frame: Frame) -> tuple[list[CameraRecord], list[LidarRecord]]:
    """Return the frame's images and scans of the rig's sensors, skipping cameras that have no intrinsics."""
    cameras = [
        CameraRecord(name, frame.images[name], camera.intrinsics, camera.frame, frame.name, camera.readout_time)
        for name, camera in rig.cameras.items()
        if name in frame.images and camera.intrinsics
    ]
    tolerance = sync_tolerance_field(rig.settings)
    lidars = [
        LidarRecord(sensor_id, lidar.described(frame.scans[sensor_id]), lidar.beam, lidar.frame, frame.name, tolerance)
        for sensor_id, lidar in rig.lidars.items()
        if sensor_id in frame.scans
    ]
    return cameras, lidars


def frame_msg(rig: Rig, frame: Frame) -> msg.Frame:
    cameras, lidars = records_of(rig, frame)
    return msg.Frame(name=frame.name, camera=list(map(camera_msg, cameras)), lidar=list(map(lidar_msg, lidars)))


def frames_from(rig: msg.Rig, frames: Sequence[msg.Frame]) -> tuple[Rig, list[Frame]]:
    """Read a rig and its frames. What the rig leaves out about a sensor comes from that sensor's records."""
    return _read_frames(rig_from(rig), frames)


def pair_from(request: Any) -> tuple[Config, Rig, list[Frame]]:
    """Read a request to calibrate one pair as its configuration, a rig of two sensors, and frames."""
    config = config_from(request.config)
    child = config.pair.child
    field = child.kind.list_field
    children = getattr(request, field)
    require(len(children) == len(request.lidar), f"{field} and lidar must be equally long: they pair by position")
    _check_sensor_ids(children, field, config.child_id)
    _check_sensor_ids(request.lidar, "lidar", config.lidar_id)

    frames = [msg.Frame(name=scan.name, lidar=[scan]) for scan in request.lidar]
    cameras = {}
    lidars = {config.lidar_id: Lidar()}
    if child.is_camera:
        cameras[child.id] = Camera(hint=config.hint)
        for frame, image in zip(frames, children, strict=True):
            frame.camera.append(image)
    elif child.is_lidar:
        lidars[child.id] = Lidar(hint=config.hint)
        for frame, scan in zip(frames, children, strict=True):
            frame.lidar.append(scan)
    # A client that knows only the standard passes a configuration on unread, and could not use new intrinsics.
    settings = replace(config.settings, refine_intrinsics=request.refine_intrinsics)
    rig = Rig(cameras, lidars, settings, config.vehicle_id, config.time_to_live)
    return config, *_read_frames(rig, frames)


def _check_sensor_ids(messages: Sequence[msg.CameraData | msg.LidarData], field: str, wanted: str) -> None:
    for message in messages:
        require(message.sensor_id == wanted, f"{field} has sensor_id {message.sensor_id!r}, but config has {wanted!r}")


def _read_frames(rig: Rig, messages: Sequence[msg.Frame]) -> tuple[Rig, list[Frame]]:
    require(messages, "there are no frames: the sensor data is empty")
    cameras = dict(rig.cameras)
    lidars = dict(rig.lidars)
    settings = rig.settings
    frames = []
    for index, message in enumerate(messages):
        images = list(map(camera_from, message.camera))
        scans = list(map(lidar_from, message.lidar))
        for image in images:
            cameras[image.sensor_id] = _completed_camera(cameras.get(image.sensor_id, Camera()), image)
        for scan in scans:
            lidar = lidars.get(scan.sensor_id, Lidar())
            lidars[scan.sensor_id] = replace(lidar, beam=lidar.beam or scan.beam, frame=lidar.frame or scan.frame_id)
            if scan.sync_tolerance:
                settings = settings.with_sync_tolerance(scan.sync_tolerance)
        frames.append(_frame(message.name or str(index), images, scans))
    return replace(rig, cameras=cameras, lidars=lidars, settings=settings), frames


def _completed_camera(camera: Camera, record: CameraRecord) -> Camera:
    intrinsics = camera.intrinsics or record.intrinsics
    require(intrinsics.matches(record.intrinsics), f"camera {record.sensor_id!r} has two different intrinsics")
    readout_time = record.readout_time if camera.readout_time is None else camera.readout_time
    return replace(camera, intrinsics=intrinsics, frame=camera.frame or record.frame_id, readout_time=readout_time)


def _frame(name: str, cameras: Sequence[CameraRecord], lidars: Sequence[LidarRecord]) -> Frame:
    images = {record.sensor_id: record.image for record in cameras}
    scans = {record.sensor_id: record.scan for record in lidars}
    require(len(images) == len(cameras) and len(scans) == len(lidars), f"frame {name!r} has a sensor_id twice")
    return Frame(name, images, scans)
