"""Numbers, arrays and times in the types that rclpy needs.

Without its field checks, rclpy silently sends a numpy scalar or an int in a float field as about 0.
"""

import math
from array import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time

from ...model.errors import require
from ...model.stamps import SECOND_NS

MAX_SECONDS = 2**31 - 1


def packed(values: Any, typecode: str) -> array:
    """Copy values into a flat array for a sequence field. Assigning an ndarray would convert each value in Python."""
    out = array(typecode)
    if values is not None:
        out.frombytes(np.ascontiguousarray(values, typecode).reshape(-1).view(np.uint8).data)
    return out


def floats(values: Any) -> array:
    """Return values for a float64[] field, which is empty for None."""
    return packed(values, "d")


def number(value: float | None) -> float:
    """Return a value for a float64 field, which is NaN for None."""
    return math.nan if value is None else float(value)


def time_msg(stamp_ns: int | None) -> Time:
    seconds, nanoseconds = divmod(int(stamp_ns or 0), SECOND_NS)
    require(0 <= seconds <= MAX_SECONDS, f"timestamp {seconds} s is outside ROS time, which spans 1970 to 2038")
    return Time(sec=seconds, nanosec=nanoseconds)


def time_from(message: Time) -> int | None:
    """Return Unix nanoseconds, or None for the zero time."""
    require(message.sec >= 0 and message.nanosec < SECOND_NS, "timestamp must be a time after 1970")
    stamp_ns = message.sec * SECOND_NS + message.nanosec
    return stamp_ns or None
