"""A scan from named columns, whichever file or message held them."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..model.data import MAX_POINTS, Scan
from ..model.errors import require

INTENSITY_NAMES = ("intensity", "i", "reflectivity", "reflectance", "remission", "signal", "intensities")
TIME_NAMES = ("time", "t", "timestamp", "time_stamp", "offset_time", "time_offset", "timestamps", "stamp", "gps_time")
SWEEP_SECONDS = (0.005, 0.6)  # narrower than a factor of 1000, so that a sweep's length tells its unit
MIN_DISTINCT_TIMES = 4  # fewer are flags, or absolute times that float32 has rounded away
NEAR_STAMP_SECONDS = 1.0
Columns = Mapping[str, np.ndarray]


def check_point_count(count: int) -> None:
    require(0 <= count <= MAX_POINTS, f"{count:,} points are not within the limit of {MAX_POINTS:,}")


def columns_of(
    data: bytes | memoryview | np.ndarray,
    layout: Iterable[tuple[str, str, int]],
    shape: tuple[int, int],
    steps: tuple[int, int],
) -> Columns:
    """Views of packed points. `layout` holds each field's name, dtype and offset; `steps` are a row's and a point's."""
    (rows, width), (row_step, point_step) = shape, steps
    check_point_count(rows * width)
    size = (rows - 1) * row_step + width * point_step if rows * width else 0
    require(len(data) >= size, f"the data ends early: {len(data):,} of {size:,} bytes")
    columns: dict[str, np.ndarray] = {}
    for name, dtype, offset in layout:
        if not size:
            columns.setdefault(name, np.empty(0, dtype))
        elif offset + np.dtype(dtype).itemsize <= point_step:
            columns.setdefault(name, np.ndarray(shape, dtype, data, offset, steps))
    return columns


def scan_from_columns(columns: Columns, stamp_ns: int | None) -> Scan:
    """Points keep their order and their no-returns. Without an intensity the fourth value is zero."""
    named = {name.lower().removeprefix("scalar_"): column for name, column in columns.items()}
    require({"x", "y", "z"} <= named.keys(), f"the cloud needs the fields x, y and z, and has {', '.join(columns)}")
    points = np.zeros((named["x"].size, 4), np.float32)
    with np.errstate(all="ignore"):
        intensities = (named[name] for name in INTENSITY_NAMES if name in named and named[name].any())
        for axis, column in enumerate([named["x"], named["y"], named["z"], next(intensities, None)]):
            if column is not None:
                points[:, axis] = column.reshape(-1)
        points[~np.isfinite(points[:, 3]), 3] = 0
        scan = Scan(points, stamp_ns)
        for name in TIME_NAMES:
            if name in named and (times := _point_times(named[name].reshape(-1), scan)) is not None:
                return Scan(points, stamp_ns, times)
    return scan


def _point_times(column: np.ndarray, scan: Scan) -> np.ndarray | None:
    """Seconds after the stamp, from times in any unit, absolute or relative. None if they describe no sweep."""
    if column.dtype.kind == "u" and column.itemsize == 4 and np.ptp(column if len(column) else [0]) >= 2**31:
        column = column.astype(np.int32)  # negative offsets in an unsigned field
    times = column.astype(np.float64)
    valid = scan.returned & np.isfinite(times)
    known = times[valid]
    if len(np.unique(known[:: 1 + len(known) // 1000])) < MIN_DISTINCT_TIMES:
        return None
    first, span = known.min(), np.ptp(known)
    unit = next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if SWEEP_SECONDS[0] < span * unit <= SWEEP_SECONDS[1]), None)
    if unit is None:
        return None
    # Relative to the stamp, absolute on the stamp's clock, or else on a clock of the sensor's own.
    starts = (first * unit - (scan.stamp_ns or 0) / 1e9, first * unit)
    start = min(starts, key=abs)
    return np.where(valid, (times - first) * unit, 0) + (start if abs(start) < NEAR_STAMP_SECONDS else 0)
