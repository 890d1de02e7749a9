"""Times are integer Unix nanoseconds in the code, seconds in the standard's tables, and UTC+8 dates for people."""

import re
import time
from datetime import datetime, timedelta, timezone
from decimal import Decimal

from .errors import require

SECOND_NS = 10**9
DAY_NS = 86_400 * SECOND_NS
STAMP_RESOLUTION_NS = 100  # the standard's stamps have seven decimals
MAX_STAMP_NS = 2**63 - 1
UTC_PLUS_8 = timezone(timedelta(hours=8))
_SECONDS = re.compile(r"[0-9]{1,20}(\.[0-9]{0,30})?([eE][-+]?[0-9]{1,2})?")


def now_ns() -> int:
    """Return the wall-clock time, at the resolution of the standard's stamps."""
    return time.time_ns() // STAMP_RESOLUTION_NS * STAMP_RESOLUTION_NS


def seconds_between(start_ns: int | None, end_ns: int | None) -> float:
    """Return the seconds from one stamp to another, or zero if either is unknown.

    They are rounded to the microsecond, so that every interface gives the same value.
    """
    return 0.0 if start_ns is None or end_ns is None else round((end_ns - start_ns) * 1e-9, 6)


def stamp_text(stamp_ns: int) -> str:
    """Return the standard's TIMESTAMP, which drops the last two digits of the nanoseconds."""
    seconds, nanoseconds = divmod(stamp_ns, SECOND_NS)
    return f"{seconds}.{nanoseconds // STAMP_RESOLUTION_NS:07d}"


def parse_stamp(seconds: str | float, field: str = "timestamp") -> int:
    """Return the nanoseconds of a time in Unix seconds, without floating-point rounding."""
    text = str(seconds).strip()
    require(_SECONDS.fullmatch(text), f'{field} {text[:40]!r} must be Unix seconds, like "1625635733.3377777"')
    stamp_ns = int(Decimal(text).scaleb(9))
    require(stamp_ns <= MAX_STAMP_NS, f"{field} {text} is too large for Unix seconds; is it in milliseconds?")
    return stamp_ns


def date_text(stamp_ns: int) -> str:
    date = datetime.fromtimestamp(stamp_ns // SECOND_NS, UTC_PLUS_8)
    return f"{date:%Y-%m-%d %H:%M:%S} UTC+8"
