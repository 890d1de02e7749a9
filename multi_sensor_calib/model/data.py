"""Sensor data: images, scans, and the synchronised frames that hold them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

import numpy as np

from .errors import finite_array, require
from .keys import SensorKey
from .schema import External, Stamp

MAX_POINTS = 20_000_000
MAX_FRAMES = 1000
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Image:
    """An image of uint8 pixels, (height, width, 3) in RGB order or (height, width).

    `stamp_ns` is in Unix nanoseconds, or None if it is unknown.
    """

    pixels: np.ndarray
    stamp_ns: Stamp | None = None

    def __post_init__(self) -> None:
        pixels = self.pixels
        is_grey_or_rgb = pixels.ndim == 2 or pixels.shape[2:] == (3,)
        is_usable = is_grey_or_rgb and pixels.size > 0 and pixels.dtype == np.uint8
        require(is_usable, "an image's data must be uint8 pixels, grey or RGB")

    @property
    def resolution(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


@dataclass(frozen=True, eq=False)
class Scan:
    """A scan of float32 points (N, 4): x, y, z in metres, and reflectivity at any scale. No-returns may be NaN or zero.

    `point_times` (N,) are seconds after the stamp. `velocity` is that of the cloud's frame along its own axes: three
    values in m/s, then three in rad/s. `deskewed` says whether the sweep is already corrected for that motion; None
    is unknown.
    """

    points: np.ndarray
    stamp_ns: Stamp | None = None
    point_times: np.ndarray | None = None
    velocity: Annotated[np.ndarray, External(shape=(6,))] | None = None
    deskewed: bool | None = None

    def __post_init__(self) -> None:
        require(self.points.ndim == 2 and self.points.shape[1] == 4, "a scan's data must have four values a point")
        require(len(self.points) <= MAX_POINTS, f"a scan's data is over the limit of {MAX_POINTS:,} points")
        object.__setattr__(self, "points", np.ascontiguousarray(self.points, np.float32))
        if self.point_times is not None:
            times = np.ascontiguousarray(self.point_times, np.float32)
            require(times.shape == (len(self.points),), "point_times must have one value a point")
            require(np.isfinite(times).all(), "point_times holds a value that is not a finite number")
            object.__setattr__(self, "point_times", times)
        if self.velocity is not None:
            object.__setattr__(self, "velocity", finite_array(self.velocity, (6,), "velocity"))

    @property
    def returned(self) -> np.ndarray:
        """Return a mask (N,) of the points that are real returns."""
        x, y, z = self.points.T[:3]
        with np.errstate(over="ignore", invalid="ignore"):
            size = np.abs(x) + np.abs(y) + np.abs(z)
            return (size > 0) & (size < np.inf)


@dataclass(frozen=True, eq=False)
class Frame:
    """The synchronised data of one instant, by sensor id. A sensor may be missing from it.

    `neighbours` holds, for a LiDAR, the sweep just after or before its scan, from which ego-motion is estimated.
    Without stamps, it must be the one after, and is not used if the rig states a `sync_tolerance`.
    The mappings may be `Lazy`: solvers read each item once where they can, keep only its features, and may read
    from several threads.
    """

    name: str
    images: Mapping[str, Image]
    scans: Mapping[str, Scan]
    neighbours: Mapping[str, Scan] = field(default_factory=dict)

    def __contains__(self, sensor: SensorKey) -> bool:
        return sensor.id in getattr(self, sensor.kind.frame_field)


class Lazy(Mapping[str, T]):
    """A mapping that loads a value each time it is asked for, and keeps none."""

    def __init__(self, keys: Iterable[str], load: Callable[[str], T]) -> None:
        self._keys = tuple(keys)
        self._load = load

    def __getitem__(self, key: str) -> T:
        if key not in self._keys:
            raise KeyError(key)
        return self._load(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
