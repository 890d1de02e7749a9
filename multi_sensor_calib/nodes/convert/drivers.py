"""Images, scans and intrinsics as the messages that sensor drivers publish."""

import re
import zlib
from collections.abc import Mapping

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from ...model.data import Scan
from ...model.lens import Intrinsics
from .values import floats, packed


def topic_word(sensor_id: str) -> str:
    """Return the id as one part of a topic's name. An id that ROS would refuse is rewritten, and stays distinct."""
    if re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", sensor_id):
        return sensor_id
    return "_".join(["sensor", *re.findall(r"[A-Za-z0-9]+", sensor_id), f"{zlib.crc32(sensor_id.encode()):08x}"])


def image_message(pixels: np.ndarray, header: Header) -> Image:
    height, width = pixels.shape[:2]
    encoding = "rgb8" if pixels.ndim == 3 else "mono8"
    step = pixels.size // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=packed(pixels, "B"))


def camera_info_message(lens: Intrinsics, header: Header) -> CameraInfo:
    width, height = lens.resolution
    info = CameraInfo(header=header, height=height, width=width, distortion_model=lens.model, d=floats(lens.distortion))
    rectification = np.eye(3) if lens.rectification is None else lens.rectification
    info.k = lens.matrix.ravel()
    info.r = rectification.ravel()
    info.p = np.column_stack([lens.pinhole().matrix, np.zeros(3)]).ravel()
    return info


def scan_message(scan: Scan, header: Header) -> PointCloud2:
    columns = dict(zip(("x", "y", "z", "intensity"), scan.points.T, strict=True))
    if scan.point_times is not None:
        columns["time"] = scan.point_times
    return cloud_message(columns, header)


def cloud_message(columns: Mapping[str, np.ndarray], header: Header) -> PointCloud2:
    """Return a cloud with one float32 field for each named column."""
    table = np.column_stack(list(columns.values())).astype("<f4", copy=False)
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate(columns)
    ]
    message = PointCloud2(header=header, height=1, width=len(table), fields=fields, point_step=4 * len(fields))
    message.row_step = table.nbytes
    message.data = packed(table.view(np.uint8), "B")
    return message
