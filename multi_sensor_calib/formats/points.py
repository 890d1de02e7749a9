"""Builds a scan from named columns, whichever file or message held them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..model.data import MAX_POINTS, Scan
from ..model.errors import require

INTENSITY_NAMES = ("intensity", "i", "reflectivity", "reflectance", "remission", "signal", "intensities")
TIME_NAMES = ("time", "t", "timestamp", "time_stamp", "offset_time", "time_offset", "timestamps", "stamp", "gps_time")
TIME_UNITS_S = (1, 1e-3, 1e-6, 1e-9)
# These differ by less than a factor of 1000, so a sweep's duration tells the unit of its times.
MIN_SWEEP_S = 0.005
MAX_SWEEP_S = 0.6
MIN_DISTINCT_TIMES = 4  # fewer are flags, or absolute times that float32 has rounded away
MAX_SWEEP_START_S = 1.0  # a sweep that starts further from its stamp is timed by another clock
Columns = Mapping[str, np.ndarray]


class PackedField(NamedTuple):
    name: str
    dtype: str
    offset: int  # in bytes, from the start of a point


def check_point_count(count: int) -> None:
    require(0 <= count <= MAX_POINTS, f"{count:,} points are not within the limit of {MAX_POINTS:,}")


def unpack_columns(
    data: bytes | memoryview | np.ndarray,
    layout: Iterable[PackedField],
    shape: tuple[int, int],
    strides: tuple[int, int],
) -> Columns:
    """Return a view of each field of packed points. `strides` are the bytes from row to row and from point to point."""
    height, width = shape
    row_step, point_step = strides
    check_point_count(height * width)
    size = (height - 1) * row_step + width * point_step if height and width else 0
    require(len(data) >= size, f"the data ends early: {len(data):,} of {size:,} bytes")
    columns: dict[str, np.ndarray] = {}
    for name, dtype, offset in layout:
        if not size:
            columns.setdefault(name, np.empty(0, dtype))
        elif offset + np.dtype(dtype).itemsize <= point_step:
            columns.setdefault(name, np.ndarray(shape, dtype, data, offset, strides))
    return columns


def scan_from_columns(columns: Columns, stamp_ns: int | None) -> Scan:
    """Return the scan, with its points in order and its no-returns kept. A missing intensity is zero."""
    by_name = {name.lower().removeprefix("scalar_"): column for name, column in columns.items()}
    require({"x", "y", "z"} <= by_name.keys(), f"the cloud needs the fields x, y and z, and has {', '.join(columns)}")
    points = np.zeros((by_name["x"].size, 4), np.float32)
    with np.errstate(all="ignore"):
        for axis, name in enumerate("xyz"):
            points[:, axis] = by_name[name].reshape(-1)
        for name in INTENSITY_NAMES:
            if name in by_name and by_name[name].any():
                points[:, 3] = by_name[name].reshape(-1)
                break
        points[~np.isfinite(points[:, 3]), 3] = 0
        scan = Scan(points, stamp_ns)
        for name in TIME_NAMES:
            times = _point_times(by_name[name].reshape(-1), scan) if name in by_name else None
            if times is not None:
                return Scan(points, stamp_ns, times)
    return scan


def _point_times(column: np.ndarray, scan: Scan) -> np.ndarray | None:
    """Return seconds after the stamp, from absolute or relative times in any unit; None if they are not a sweep's."""
    is_uint32 = column.dtype.kind == "u" and column.itemsize == 4
    if is_uint32 and len(column) and np.ptp(column) >= 2**31:
        column = column.astype(np.int32)  # negative offsets in an unsigned field
    times = column.astype(np.float64)
    valid = scan.returned & np.isfinite(times)
    valid_times = times[valid]
    sample = valid_times[:: 1 + len(valid_times) // 1000]
    if len(np.unique(sample)) < MIN_DISTINCT_TIMES:
        return None
    duration = np.ptp(valid_times)
    unit_s = next((unit for unit in TIME_UNITS_S if MIN_SWEEP_S < duration * unit <= MAX_SWEEP_S), None)
    if unit_s is None:
        return None
    first = valid_times.min()
    start_if_relative = first * unit_s
    start_if_absolute = start_if_relative - (scan.stamp_ns or 0) / 1e9
    start_s = min(start_if_absolute, start_if_relative, key=abs)
    if abs(start_s) >= MAX_SWEEP_START_S:
        start_s = 0
    return np.where(valid, (times - first) * unit_s, 0) + start_s
