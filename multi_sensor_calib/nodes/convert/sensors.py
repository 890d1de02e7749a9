"""Images and scans as messages. Reading a message copies none of its data."""

from collections.abc import Sequence

import numpy as np

from calib_msgs import msg

from ...model.data import Image, Scan
from ...model.errors import InputError, require
from ...model.keys import CAMERA, LIDAR
from ...model.lens import Intrinsics
from ...model.records import CameraRecord, LidarRecord, beam_field
from .fields import from_message, message_fields, optional_from_message
from .values import packed


def camera_msg(record: CameraRecord) -> msg.CameraData:
    return msg.CameraData(
        data=packed(record.image.pixels, "B"),
        **message_fields(record, exclude=("image", "intrinsics")),
        **message_fields(record.image, exclude=("pixels",)),
        **message_fields(record.intrinsics),
    )


def camera_from(message: msg.CameraData) -> CameraRecord:
    require(message.sensor_type in ("", CAMERA), 'a camera\'s sensor_type must be "0"')
    intrinsics = optional_from_message(message, Intrinsics)
    if intrinsics is None:
        raise InputError(f"camera {message.sensor_id!r} has no resolution and intrinsic")
    width, height = intrinsics.resolution
    size = len(message.data)
    is_rgb = size == 3 * width * height
    is_grey = size == width * height
    require(is_rgb or is_grey, f"data has {size} values, which is neither grey nor RGB at resolution {width}×{height}")
    pixels = np.asarray(message.data).reshape((height, width, 3) if is_rgb else (height, width))
    image = from_message(message, Image, pixels=pixels)
    return from_message(message, CameraRecord, image=image, intrinsics=intrinsics)


def lidar_msg(record: LidarRecord) -> msg.LidarData:
    scan = record.scan
    return msg.LidarData(
        num=len(scan.points),
        data=packed(scan.points, "f"),
        point_times=packed(scan.point_times, "f"),
        beam=beam_field(record.beam),
        **message_fields(record, exclude=("scan", "beam")),
        **message_fields(scan, exclude=("points", "point_times")),
    )


def lidar_from(message: msg.LidarData) -> LidarRecord:
    require(message.sensor_type in ("", LIDAR), 'a LiDAR\'s sensor_type must be "1"')
    require(len(message.data), f"data of LiDAR {message.sensor_id!r} is empty")
    require(len(message.data) == 4 * message.num, f"num is {message.num}, but data has {len(message.data)} values")
    points = np.asarray(message.data).reshape(-1, 4)
    point_times = np.asarray(message.point_times) if len(message.point_times) else None
    scan = from_message(message, Scan, points=points, point_times=point_times)
    return from_message(message, LidarRecord, scan=scan)


def data_bytes(*lists: Sequence[msg.CameraData | msg.LidarData]) -> int:
    """Return the total size of the pixels and points in these lists of messages."""
    return sum(len(message.data) * message.data.itemsize for messages in lists for message in messages)
