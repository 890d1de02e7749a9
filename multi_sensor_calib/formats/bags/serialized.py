"""Deserializes a bag's messages."""

import struct
from functools import cache
from types import SimpleNamespace
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ...model.errors import InputError
from ..messages import serialized_frame, serialized_stamp
from ..topics import LIVOX_TYPES
from .storage import Topic

TF_TYPE = "tf2_msgs/msg/TFMessage"
# Livox's CustomPoint, as PointCloud2 would describe it: name, offset and datatype.
_LIVOX_FIELDS = (("offset_time", 0, 6), ("x", 4, 7), ("y", 8, 7), ("z", 12, 7), ("reflectivity", 16, 2))
_LIVOX_CDR_POINT_BYTES = 20
_LIVOX_PREAMBLE_BYTES = 16  # timebase, point_num, lidar_id and three spare bytes


def deserialize(topic: Topic, data: bytes) -> Any:
    store = _type_store(topic.is_cdr)
    try:
        if topic.type in LIVOX_TYPES:
            return _livox_point_cloud(data, topic.is_cdr)
        if topic.is_cdr:
            return store.deserialize_cdr(data, topic.type)
        return store.deserialize_ros1(data, topic.type)
    except Exception:  # rosbags' generated code raises whatever the bad bytes lead to
        raise InputError(f"the message is not a valid {topic.type}") from None


@cache
def _type_store(is_ros2: bool) -> Any:
    store = get_typestore(Stores.ROS2_HUMBLE if is_ros2 else Stores.ROS1_NOETIC)
    if TF_TYPE not in store.fielddefs:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_TYPE))
    return store


def _livox_point_cloud(data: bytes, is_cdr: bool) -> Any:
    """Return a CustomMsg with the attributes of a PointCloud2, which avoids making an object for each point."""
    frame, offset = serialized_frame(data, is_cdr)
    if is_cdr:
        offset += -(offset - 4) % 8  # timebase is aligned to eight bytes, counted from after the encapsulation
    offset += _LIVOX_PREAMBLE_BYTES
    (count,) = struct.unpack_from("<I", data, offset)
    points = data[offset + 4 :]
    # ROS 1 does not pad the points, and those of early drivers have one byte less.
    point_step = _LIVOX_CDR_POINT_BYTES if is_cdr else len(points) // max(count, 1)
    stamp = SimpleNamespace(sec=0, nanosec=serialized_stamp(data, is_cdr))
    return SimpleNamespace(
        header=SimpleNamespace(stamp=stamp, frame_id=frame),
        fields=[SimpleNamespace(name=name, offset=start, datatype=datatype) for name, start, datatype in _LIVOX_FIELDS],
        height=1,
        width=count,
        point_step=point_step,
        row_step=0,
        is_bigendian=False,
        data=points + b"\0\0",  # the last point has no padding
    )
