"""Which messages of two sensors belong together, whatever their clocks do. Times are int64 nanoseconds."""

from dataclasses import dataclass

import numpy as np

from ..model.stamps import SECOND_NS

MAX_LATENCY_NS = SECOND_NS // 2  # a larger gap between two sensors' delays is a gap between their clocks
USUAL_LATENCY_NS = SECOND_NS // 4  # and between the two, it may be either
STEADY_NS = SECOND_NS // 10  # a gap that wanders by more than this says that the receive times mean nothing
UTC_8_NS = 28_800 * SECOND_NS
RECEIVE_SYNC_TOLERANCE = 0.1  # seconds: drivers' delays differ by up to about one sweep
PAIR_GAP_NS = (60_000_000, SECOND_NS)  # the least and the most that half a period may allow
NEIGHBOUR_GAP_NS = 310_000_000  # ego-motion is steady for about this long
MIN_DISTINCT_STAMPS = 0.9  # the share of stamps that must differ from the one before


@dataclass(frozen=True, eq=False)
class Times:
    """A sensor's messages in order of arrival: their own stamps and, where known, when they were received."""

    stamps: np.ndarray
    received: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Alignment:
    """`stamps` are on the reference's clock. If `rough`, they are only as good as RECEIVE_SYNC_TOLERANCE."""

    stamps: np.ndarray
    note: str = ""
    rough: bool = False


def own_clock(times: Times, name: str) -> Alignment:
    """A sensor's stamps, or its receive times where the stamps are zero or stuck."""
    stamps = times.stamps
    usable = np.diff(stamps) != 0 if len(stamps) > 1 else stamps > 0  # simulated time may start at zero
    if times.received is None or usable.sum() >= MIN_DISTINCT_STAMPS * len(usable):
        return Alignment(stamps)
    fault = "zero" if np.median(stamps) <= 0 else "repeated"
    return Alignment(times.received, f"{name} has {fault} stamps, so it is paired by receive time", rough=True)


def align(reference: Times, other: Times, reference_name: str, name: str) -> Alignment:
    """The other sensor's stamps on the clock that `own_clock` gives the reference."""
    base, own = own_clock(reference, reference_name), own_clock(other, name)
    if not len(base.stamps) or not len(own.stamps):
        return own
    gap, steady = clock_gap(Times(base.stamps, reference.received), Times(own.stamps, other.received))
    apart = not _overlap(base.stamps, own.stamps)
    if base.rough or own.rough:
        return Alignment(own.stamps - gap, own.note or base.note, rough=True)
    if steady and USUAL_LATENCY_NS < abs(gap) <= MAX_LATENCY_NS:
        doubt = (
            f"{name}'s stamps are {gap / SECOND_NS:+.3f} s against {reference_name}'s, by a slow driver or its clock"
        )
        return Alignment(own.stamps, f"{doubt}: they are paired as stamped, but not trusted", rough=True)
    if abs(gap) <= MAX_LATENCY_NS or not (steady or apart):
        return own
    direction, zone = ("ahead of", UTC_8_NS) if gap > 0 else ("behind", -UTC_8_NS)
    by_receive = reference.received is not None and other.received is not None
    if abs(gap - zone) <= MAX_LATENCY_NS or (not steady and _overlap(base.stamps, own.stamps - zone)):
        note = f"{name}'s clock is 28,800 s {direction} {reference_name}'s: one stamps in UTC+8, and that is taken out"
        return Alignment(own.stamps - zone, note)
    note = f"{name}'s clock is {abs(gap) / SECOND_NS:,.3f} s {direction} {reference_name}'s"
    if by_receive:
        return Alignment(own.stamps - gap, f"{note}, so they are paired by receive time", rough=True)
    return Alignment(own.stamps, f"{note}, so they have no moment in common")


def clock_gap(reference: Times, other: Times) -> tuple[int, bool]:
    """How far the other's stamps are ahead for messages that arrive together, and whether that gap is steady."""
    if reference.received is None or other.received is None:
        return _median(other.stamps) - _median(reference.stamps), False
    beside = nearest(reference.received, other.received)
    gaps = (other.stamps - other.received) - (reference.stamps - reference.received)[beside]
    gap = _median(gaps)
    return gap, _median(np.abs(gaps - gap)) < STEADY_NS and _overlap(reference.received, other.received, STEADY_NS)


def nearest(stamps: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted time, the index of the nearest stamp; of equal stamps, as in a bag that loops, the first."""
    ordered, first = np.unique(stamps, return_index=True)
    after = np.searchsorted(ordered, wanted).clip(0, len(ordered) - 1)
    before = (after - 1).clip(0)
    return first[np.where(np.abs(wanted - ordered[before]) <= np.abs(ordered[after] - wanted), before, after)]


def pair(reference: np.ndarray, other: np.ndarray, max_gap_ns: int | None = None) -> np.ndarray:
    """For each reference stamp, the index of the other's message, or -1. Partners are each other's nearest.

    By default they may be half the faster sensor's period apart.
    """
    if not len(reference) or not len(other):
        return np.full(len(reference), -1)
    if max_gap_ns is None:
        max_gap_ns = int(np.clip(min(period(reference), period(other)) / 2, *PAIR_GAP_NS))
    partner = nearest(other, reference)
    mutual = nearest(reference, other)[partner] == np.arange(len(reference))
    return np.where(mutual & (np.abs(other[partner] - reference) <= max_gap_ns), partner, -1)


def neighbour(stamps: np.ndarray, index: int) -> int | None:
    """The sweep just after this one or else just before it, if it is near enough to show the ego-motion."""
    for gaps in (stamps - stamps[index], stamps[index] - stamps):
        near = np.flatnonzero((gaps > 0) & (gaps <= NEIGHBOUR_GAP_NS))
        if len(near):
            return int(near[gaps[near].argmin()])
    return None


def period(stamps: np.ndarray) -> float:
    """The usual nanoseconds between messages; infinite for a single one."""
    steps = np.diff(np.unique(stamps))
    return float(np.median(steps)) if len(steps) else np.inf


def _overlap(a: np.ndarray, b: np.ndarray, slack: int = SECOND_NS) -> bool:
    return int(a.min()) - slack <= int(b.max()) and int(b.min()) - slack <= int(a.max())


def _median(times: np.ndarray) -> int:
    """Exact, where a float would lose the nanoseconds."""
    return int(np.sort(times)[len(times) // 2])
