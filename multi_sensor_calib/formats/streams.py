"""Defines what every kind of recording is read into: for each sensor, a stream of messages that load on demand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..model.data import Image, Scan
from ..model.rig import Rig
from ..model.stamps import SECOND_NS
from .pairing import Times

Data = TypeVar("Data", Image, Scan)


@dataclass(frozen=True, eq=False)
class Stream(Generic[Data]):
    """One sensor's messages."""

    source: str  # the folder or topic, for messages to the user
    names: Sequence[str]  # one for each message
    times: Times | None  # without them, messages are paired by name
    load: Callable[[int], Data]  # takes a message's index, and may be called from several threads


@dataclass(frozen=True, eq=False)
class Contents:
    """A recording's rig, and its streams by sensor id."""

    kind: str  # such as "capture folder", for messages to the user
    rig: Rig
    cameras: Mapping[str, Stream[Image]]
    lidars: Mapping[str, Stream[Scan]]
    notes: Sequence[str] = ()  # what was assumed or left out
    problems: Sequence[str] = ()  # why a sensor that the user may expect cannot be used


def stamp_name(stamp_ns: int) -> str:
    """Return the stamp as seconds with nine decimals, which is how frames and their files are named."""
    seconds, nanoseconds = divmod(stamp_ns, SECOND_NS)
    return f"{seconds}.{nanoseconds:09d}"
