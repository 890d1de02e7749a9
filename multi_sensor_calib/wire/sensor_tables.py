"""Images and scans as the standard's tables 2 and 3. Their large arrays stay numpy arrays, for `documents` to write."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from ..model.data import Image, Scan
from ..model.errors import require
from ..model.keys import CAMERA, LIDAR
from ..model.lens import Intrinsics
from ..model.records import MAX_BEAM, CameraRecord, LidarRecord, beam_field
from ..model.schema import parsed
from .arrays import FLOAT32, PLAIN, UINT8, read_array
from .fields import Count, Table, from_table, to_table


class _CameraFields(msgspec.Struct):
    sensor_type: Literal["0", 0]
    data: Any


class _LidarFields(msgspec.Struct):
    sensor_type: Literal["1", 1]
    num: Count
    data: Any
    point_times: Any = None


class _BeamField(msgspec.Struct):
    beam: Annotated[int, msgspec.Meta(ge=0, le=MAX_BEAM)] = 0


def camera_table(record: CameraRecord) -> Table:
    return {
        **to_table(record, exclude=("image", "intrinsics")),
        "sensor_type": CAMERA,
        **to_table(record.image, exclude=("pixels",)),
        **to_table(record.intrinsics),
        "data": record.image.pixels,
    }


def read_camera(table: Any) -> CameraRecord:
    given = parsed(table, _CameraFields)
    intrinsics = from_table(table, Intrinsics)
    image = from_table(table, Image, pixels=_read_pixels(given.data, *intrinsics.resolution))
    return from_table(table, CameraRecord, image=image, intrinsics=intrinsics)


def lidar_table(record: LidarRecord, array_encoding: str = PLAIN) -> Table:
    scan = record.scan
    return {
        **to_table(record, exclude=("scan", "beam")),
        "sensor_type": LIDAR,
        "num": len(scan.points),
        "beam": beam_field(record.beam),
        **to_table(scan, exclude=("points", "point_times")),
        "data": _finite_points(scan) if array_encoding == PLAIN else scan.points,
        "point_times": scan.point_times,
    }


def read_lidar(table: Any) -> LidarRecord:
    given = parsed(table, _LidarFields)
    points = _read_points(given.data, given.num)
    point_times = None
    if given.point_times not in (None, [], ""):
        point_times, _ = read_array(given.point_times, FLOAT32, "point_times")
    scan = from_table(table, Scan, points=points, point_times=point_times)
    return from_table(table, LidarRecord, scan=scan, beam=read_beam(table))


def read_beam(table: Any) -> int | None:
    """Return a table's number of beams, or None if it is zero or absent."""
    return parsed(table, _BeamField).beam or None


def _read_pixels(data: Any, width: int, height: int) -> np.ndarray:
    pixels, row_length = read_array(data, UINT8, "data")
    channels, remainder = divmod(len(pixels), width * height)
    require(
        channels in (1, 3) and not remainder,
        f"data has {len(pixels)} values, but resolution {width}×{height} takes {width * height} (grey) "
        f"or {3 * width * height} (RGB)",
    )
    require(row_length in (1, channels, channels * width, len(pixels)), "nested data must be rows of pixels")
    return pixels.reshape((height, width, 3) if channels == 3 else (height, width))


def _read_points(data: Any, count: int) -> np.ndarray:
    values, row_length = read_array(data, FLOAT32, "data")
    require(len(values) == 4 * count, f"num is {count}, but data has {len(values)} values, not four a point")
    require(count, "data is empty: the scan has no points")
    require(row_length in (1, 4, len(values)), "nested data must be rows of x, y, z and reflectivity")
    return values.reshape(-1, 4)


def _finite_points(scan: Scan) -> np.ndarray:
    """Return the points with zeros, the other form of a no-return, in place of NaN, which JSON does not have."""
    finite = np.isfinite(scan.points)
    if finite.all():
        return scan.points
    return np.where(finite & scan.returned[:, None], scan.points, np.float32(0))
