"""Selects a stretch of a recording, from one frame or time to another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..model.errors import InputError, require
from ..model.stamps import MAX_STAMP_NS, SECOND_NS, parse_stamp
from .capture import MIN_STAMP_S, stamp_from_name
from .keyframes import AlignedStream, frame_table
from .pairing import Times, align_clock, usable_stamps
from .streams import Contents, Data, Stream

Limit = str | float | None  # a frame's name, seconds from the recording's start, or a Unix time; None is open
UNPLACED = -1  # the position of a message that has no stamp, and belongs to no frame


def select_stretch(contents: Contents, start: Limit, end: Limit) -> Contents:
    """Return the contents with only the frames from `start` to `end`, both included."""
    root = next(iter(contents.lidars.values()), None)
    if (start is None and end is None) or root is None or not root.names:
        return contents
    timeline = _Timeline(root, contents)
    first = 0 if start is None else timeline.position_of(str(start), "--from")
    last = MAX_STAMP_NS if end is None else timeline.position_of(str(end), "--to")
    require(first <= last, f"--from {start} is after --to {end}")

    def cut(streams: Mapping[str, Stream[Data]]) -> dict[str, Stream[Data]]:
        positions = {name: timeline.positions[stream] for name, stream in streams.items()}
        return {name: _subset(streams[name], (first <= own) & (own <= last)) for name, own in positions.items()}

    stretch = replace(contents, cameras=cut(contents.cameras), lidars=cut(contents.lidars))
    limits = " ".join(f"{option} {limit}" for option, limit in (("--from", start), ("--to", end)) if limit is not None)
    require(next(iter(stretch.lidars.values())).names, f"{limits} selects no frame: {timeline.extent}")
    return stretch


class _Timeline:
    """Holds each message's position: its stamp on the root LiDAR's clock or, if that has none, its frame's number.

    A message that is paired with a scan of the root takes that scan's position, so that no frame is cut in two.
    """

    def __init__(self, root: Stream[Any], contents: Contents) -> None:
        self._names = root.names
        self._stamps = None if root.times is None else usable_stamps(root.times, "").stamps
        self._of_root = np.arange(len(root.names)) if self._stamps is None else self._stamps
        self.positions = {root: self._of_root}
        streams: list[Stream[Any]] = [*contents.lidars.values(), *contents.cameras.values()]
        for stream in streams:
            if stream is not root:
                self.positions[stream] = self._positions_against(root, stream)

    @property
    def extent(self) -> str:
        """Return a sentence that names the first and the last frame."""
        first, last = self._names[int(self._of_root.argmin())], self._names[int(self._of_root.argmax())]
        text = f"the frames run from {first} to {last}"
        return text if self._stamps is None else f"{text}, over {np.ptp(self._stamps) / SECOND_NS:.1f} s"

    def position_of(self, limit: str, option: str) -> int:
        """Return the position that a limit stands for. A frame's name wins over a time that is written alike."""
        limit = limit.strip()
        for stream, positions in self.positions.items():  # any LiDAR can be chosen as the root, which names the frames
            if limit in stream.names and positions[stream.names.index(limit)] != UNPLACED:
                return int(positions[stream.names.index(limit)])
        unknown = f"{option} {limit[:40]!r} is not the name of a frame"
        if self._stamps is None:
            numbers = [name.lstrip("0") if name.isdecimal() else None for name in self._names]
            is_number = limit.isdecimal() and limit.lstrip("0") in numbers
            require(is_number, f"{unknown}, and without stamps no time can be given: {self.extent}")
            return numbers.index(limit.lstrip("0"))
        is_padded = limit.isdecimal() and limit.startswith("0") and len(limit) > 1  # a mistaken name, and not a time
        require(not is_padded, f"{unknown}: {self.extent}")
        stamp_ns = stamp_from_name(limit)  # this also reads Unix times in ms, µs and ns
        if stamp_ns is None:
            try:
                stamp_ns = parse_stamp(limit)
            except InputError:
                raise InputError(f"{unknown}, seconds from the start, or a Unix time: {self.extent}") from None
        return stamp_ns if stamp_ns >= MIN_STAMP_S * SECOND_NS else int(self._stamps.min()) + stamp_ns

    def _positions_against(self, root: Stream[Any], stream: Stream[Any]) -> np.ndarray:
        stamps = None
        if root.times is not None and stream.times is not None:
            stamps = align_clock(root.times, stream.times, "", "").stamps
        positions = np.full(len(stream.names), UNPLACED) if stamps is None else stamps.copy()
        scans, messages = frame_table([AlignedStream(root, self._stamps), AlignedStream(stream, stamps)]).T
        positions[messages] = self._of_root[scans]
        return positions


def _subset(stream: Stream[Data], is_kept: np.ndarray) -> Stream[Data]:
    kept, times = np.flatnonzero(is_kept).tolist(), stream.times
    if times is not None:
        times = Times(times.stamps[kept], None if times.received is None else times.received[kept])
    return Stream(stream.source, [stream.names[n] for n in kept], times, lambda index: stream.load(kept[index]))
