"""Puts two sensors' stamps on one clock, and pairs their messages by time. All times are int64 nanoseconds."""

from dataclasses import dataclass

import numpy as np

from ..model.stamps import SECOND_NS

# An offset between two sensors' stamps is driver latency up to the first of these, and a clock error beyond the
# second. Between them, it may be either.
USUAL_LATENCY_NS = SECOND_NS // 4
MAX_LATENCY_NS = SECOND_NS // 2
MAX_OFFSET_JITTER_NS = SECOND_NS // 10  # an offset that varies more shows that the receive times are meaningless
UTC_8_NS = 28_800 * SECOND_NS
PAIR_GAP_LIMITS_NS = (60_000_000, SECOND_NS)  # paired stamps may be half a period apart, within these limits
NEIGHBOUR_GAP_NS = 310_000_000  # ego-motion is constant for about this long
MIN_DISTINCT_STAMP_FRACTION = 0.9  # of the stamps, which must differ from the one before


@dataclass(frozen=True, eq=False)
class Times:
    """The header stamps of a sensor's messages in order of arrival, and their receive times where those are known."""

    stamps: np.ndarray
    received: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class AlignedStamps:
    """A sensor's stamps on the reference sensor's clock."""

    stamps: np.ndarray
    note: str = ""  # what was assumed, for the user
    approximate: bool = False  # whether they are no better than unsynchronised stamps, whatever the rig says


def usable_stamps(times: Times, name: str) -> AlignedStamps:
    """Return a sensor's own stamps, or its receive times if the stamps are zero or stuck."""
    stamps = times.stamps
    # Where there are several stamps, zero is valid, since simulated time may start there.
    valid = np.diff(stamps) != 0 if len(stamps) > 1 else stamps > 0
    if times.received is None or valid.sum() >= MIN_DISTINCT_STAMP_FRACTION * len(valid):
        return AlignedStamps(stamps)
    fault = "zero" if np.median(stamps) <= 0 else "repeated"
    note = f"{name} has {fault} stamps, so it is paired by receive time"
    return AlignedStamps(times.received, note, approximate=True)


def align_clock(reference: Times, other: Times, reference_name: str, name: str) -> AlignedStamps:
    """Return the other sensor's stamps on the clock that `usable_stamps` gives the reference."""
    base = usable_stamps(reference, reference_name)
    own = usable_stamps(other, name)
    if not len(base.stamps) or not len(own.stamps):
        return own
    offset, is_constant = clock_offset(Times(base.stamps, reference.received), Times(own.stamps, other.received))
    if base.approximate or own.approximate:
        return AlignedStamps(own.stamps - offset, own.note or base.note, approximate=True)
    if is_constant and USUAL_LATENCY_NS < abs(offset) <= MAX_LATENCY_NS:
        note = (
            f"{name}'s stamps are {offset / SECOND_NS:+.3f} s against {reference_name}'s, by a slow driver or its "
            "clock: they are paired as stamped, but not trusted"
        )
        return AlignedStamps(own.stamps, note, approximate=True)
    if abs(offset) <= MAX_LATENCY_NS or (not is_constant and _spans_overlap(base.stamps, own.stamps)):
        return own

    direction = "ahead of" if offset > 0 else "behind"
    zone_offset = UTC_8_NS if offset > 0 else -UTC_8_NS
    overlaps_without_zone = _spans_overlap(base.stamps, own.stamps - zone_offset)
    if abs(offset - zone_offset) <= MAX_LATENCY_NS or (not is_constant and overlaps_without_zone):
        note = f"{name}'s clock is 28,800 s {direction} {reference_name}'s: one stamps in UTC+8, and that is taken out"
        return AlignedStamps(own.stamps - zone_offset, note)
    note = f"{name}'s clock is {abs(offset) / SECOND_NS:,.3f} s {direction} {reference_name}'s"
    if reference.received is not None and other.received is not None:
        return AlignedStamps(own.stamps - offset, f"{note}, so they are paired by receive time", approximate=True)
    return AlignedStamps(own.stamps, f"{note}, so their data does not overlap in time")


def clock_offset(reference: Times, other: Times) -> tuple[int, bool]:
    """Return how far the other's stamps are ahead, in messages that arrive together, and whether that is constant.

    Without receive times, it is the difference of the median stamps, and does not count as constant.
    """
    if reference.received is None or other.received is None:
        return _median(other.stamps) - _median(reference.stamps), False
    reference_latencies = reference.received - reference.stamps
    other_latencies = other.received - other.stamps
    offsets = reference_latencies[nearest_indices(reference.received, other.received)] - other_latencies
    offset = _median(offsets)
    jitter = _median(np.abs(offsets - offset))
    recorded_together = _spans_overlap(reference.received, other.received, MAX_OFFSET_JITTER_NS)
    return offset, jitter < MAX_OFFSET_JITTER_NS and recorded_together


def nearest_indices(stamps: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the index of the stamp nearest to each query. Of equal stamps, as in a bag that loops, it is the first."""
    ordered, first_indices = np.unique(stamps, return_index=True)
    after = np.searchsorted(ordered, queries).clip(0, len(ordered) - 1)
    before = (after - 1).clip(0)
    before_is_nearer = np.abs(queries - ordered[before]) <= np.abs(ordered[after] - queries)
    return first_indices[np.where(before_is_nearer, before, after)]


def pair_stamps(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return, for each reference stamp, the index of the other's matching stamp, or -1.

    Matching stamps are mutual nearest neighbours, at most half the faster sensor's period apart.
    """
    if not len(reference) or not len(other):
        return np.full(len(reference), -1)
    max_gap_ns = int(np.clip(min(period(reference), period(other)) / 2, *PAIR_GAP_LIMITS_NS))
    matches = nearest_indices(other, reference)
    is_mutual = nearest_indices(reference, other)[matches] == np.arange(len(reference))
    is_close = np.abs(other[matches] - reference) <= max_gap_ns
    return np.where(is_mutual & is_close, matches, -1)


def neighbour_index(stamps: np.ndarray, index: int) -> int | None:
    """Return the index of the next message, or else of the previous one, if it is within NEIGHBOUR_GAP_NS."""
    for gaps in (stamps - stamps[index], stamps[index] - stamps):
        near = np.flatnonzero((gaps > 0) & (gaps <= NEIGHBOUR_GAP_NS))
        if len(near):
            return int(near[gaps[near].argmin()])
    return None


def period(stamps: np.ndarray) -> float:
    """Return the median nanoseconds between messages, or infinity if there is only one."""
    intervals = np.diff(np.unique(stamps))
    return float(np.median(intervals)) if len(intervals) else np.inf


def _spans_overlap(a: np.ndarray, b: np.ndarray, margin_ns: int = SECOND_NS) -> bool:
    return int(a.min()) - margin_ns <= int(b.max()) and int(b.min()) - margin_ns <= int(a.max())


def _median(times: np.ndarray) -> int:
    """Return the upper median. numpy's median is a float, which would lose the nanoseconds."""
    return int(np.sort(times)[len(times) // 2])
