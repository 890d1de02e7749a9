"""What every kind of recording is read into: for each sensor, a list of messages that load on demand."""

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
    """`load` may be called from several threads. Streams without `times` pair by their `names`."""

    source: str  # the folder or topic, to show
    names: Sequence[str]
    times: Times | None
    load: Callable[[int], Data]


@dataclass(frozen=True, eq=False)
class Contents:
    """`notes` say what was assumed or left out; `lacks` why a sensor that the user may expect is of no use."""

    kind: str
    rig: Rig
    cameras: Mapping[str, Stream[Image]]
    lidars: Mapping[str, Stream[Scan]]
    notes: Sequence[str] = ()
    lacks: Sequence[str] = ()


def stamp_name(stamp_ns: int) -> str:
    return f"{stamp_ns // SECOND_NS}.{stamp_ns % SECOND_NS:09d}"
