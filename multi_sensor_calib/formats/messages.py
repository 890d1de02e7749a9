"""Decodes ROS sensor messages. They are duck-typed, so those from rclpy and those from bags decode alike."""

import struct
from typing import Any

import numpy as np

from ..model.data import Image, Scan
from ..model.errors import require
from ..model.stamps import SECOND_NS
from .pixels import ENCODINGS, decode_compressed, decode_raw
from .points import PackedField, scan_from_columns, unpack_columns

MIN_LIDAR_POINTS = 1000
WORLD_FRAMES = ("map", "odom", "world", "camera_init")
_MAX_PLANAR_RATIO = 1e-8  # of the smallest to the largest second moment of points that lie in one plane
_VIDEO_FORMATS = {"h264", "h265", "hevc"}
# numpy's type for each of PointField's datatype constants.
_FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8"}
# A serialized header starts with four bytes: ROS 1's sequence number, or CDR's encapsulation. The stamp follows, then
# the length of the frame id, and then its text.
_STAMP_OFFSET = 4
_FRAME_LENGTH_OFFSET = 12
_FRAME_OFFSET = 16


def header_stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * SECOND_NS + message.header.stamp.nanosec


def header_frame(message: Any) -> str:
    """Return the header's frame id, without the leading slash that ROS 1 allowed."""
    return message.header.frame_id.lstrip("/")


def serialized_stamp(head: bytes, is_cdr: bool) -> int:
    """Return the header's stamp in nanoseconds from a message's first bytes, or zero if it has none."""
    if len(head) < _FRAME_LENGTH_OFFSET:
        return 0
    layout = _cdr_byte_order(head) + "iI" if is_cdr else "<II"
    seconds, nanoseconds = struct.unpack_from(layout, head, _STAMP_OFFSET)
    return max(0, seconds * SECOND_NS + nanoseconds)


def serialized_frame(data: bytes, is_cdr: bool) -> tuple[str, int]:
    """Return the header's frame id from a message's bytes, and the offset at which the header ends."""
    byte_order = _cdr_byte_order(data) if is_cdr else "<"
    (length,) = struct.unpack_from(byte_order + "I", data, _FRAME_LENGTH_OFFSET)
    end = _FRAME_OFFSET + length
    frame = data[_FRAME_OFFSET:end].rstrip(b"\0").decode(errors="replace")
    return frame.lstrip("/"), end


def decode_image(message: Any) -> Image:
    """Decode an `Image` or a `CompressedImage`."""
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        pixels = decode_compressed(data, _compressed_encoding(message.format))
    else:
        resolution = message.width, message.height
        pixels = decode_raw(data, message.encoding, resolution, message.step, message.is_bigendian)
    return Image(pixels, header_stamp_ns(message) or None)


def decode_cloud(message: Any) -> Scan:
    """Decode a `PointCloud2`."""
    byte_order = ">" if message.is_bigendian else "<"
    layout = [
        PackedField(field.name, byte_order + _FIELD_TYPES[field.datatype], field.offset)
        for field in message.fields
        if field.datatype in _FIELD_TYPES
    ]
    data = np.frombuffer(message.data, np.uint8)
    row_size = message.width * message.point_step
    # Drivers often leave row_step wrong, so it is used only if the data is long enough for it.
    rows_are_padded = message.row_step > row_size and message.row_step * (message.height - 1) + row_size <= len(data)
    row_step = message.row_step if rows_are_padded else row_size
    columns = unpack_columns(data, layout, (message.height, message.width), (row_step, message.point_step))
    return scan_from_columns(columns, header_stamp_ns(message) or None)


def why_not_lidar(scan: Scan, frame: str) -> str:
    """Return the reason why a cloud cannot be a 3D LiDAR's scan, or "" if it can be."""
    points = scan.points[scan.returned, :3]
    if frame in WORLD_FRAMES:
        return f"its points are in the world frame {frame!r}, not in a sensor's"
    if len(points) < MIN_LIDAR_POINTS:
        return f"it has {len(points)} points a message, like a radar or a 2D scanner"
    sample = points[:: len(points) // MIN_LIDAR_POINTS].astype(np.float64)
    smallest, _, largest = np.linalg.eigvalsh(sample.T @ sample)
    if smallest < _MAX_PLANAR_RATIO * largest:
        return "its points lie in one plane, like a 2D scanner's"
    return ""


def _cdr_byte_order(data: bytes) -> str:
    return "<" if data[1] & 1 else ">"


def _compressed_encoding(image_format: str) -> str:
    """Return the encoding of the pixels that were compressed, or "" if they are OpenCV's grey or BGR.

    image_transport's format is "ORIGINAL; CODEC compressed CONVERTED", such as "rgb8; jpeg compressed bgr8". It leaves
    CONVERTED out if it compressed the original pixels as they were. Other publishers write a codec, such as "jpeg".
    """
    words = image_format.lower().replace(";", " ").split()
    require(_VIDEO_FORMATS.isdisjoint(words), f"{image_format} is video: record JPEG, PNG or raw images")
    if not words:
        return ""
    original, last = words[0], words[-1]
    if last in ENCODINGS:
        return last
    return original if last == "compressed" or original.startswith("bayer") else ""
