"""Sensor data as it travels between the units: tables 2 and 3 of the standard."""

from dataclasses import dataclass

from .data import Image, Scan
from .errors import checked_id, require
from .lens import Intrinsics
from .schema import StatedSeconds, Text

MAX_BEAM = 255


def beam_field(beam: int | None) -> int:
    """Return a number of beams as the standard's uint8: zero if it is unknown, and at most 255."""
    return min(int(beam or 0), MAX_BEAM)


@dataclass(frozen=True, eq=False)
class CameraRecord:
    """One image with its camera's description.

    `frame_id` is the TF frame. `name` is the name of the synchronised frame, as `quality.frames_used` lists it.
    `readout_time` is as in `Camera`.
    """

    sensor_id: Text
    image: Image
    intrinsics: Intrinsics
    frame_id: Text = ""
    name: Text = ""
    readout_time: StatedSeconds | None = None

    def __post_init__(self) -> None:
        checked_id(self.sensor_id, "sensor_id")
        require(self.image.resolution == self.intrinsics.resolution, "resolution is not that of the image's data")


@dataclass(frozen=True, eq=False)
class LidarRecord:
    """One scan with its LiDAR's description.

    `frame_id` and `name` are as for a camera. `beam` is None where it is unknown. `sync_tolerance`, in seconds, is how
    well the scan and its image are known to be synchronised, or zero if that is unknown.
    """

    sensor_id: Text
    scan: Scan
    beam: int | None = None
    frame_id: Text = ""
    name: Text = ""
    sync_tolerance: float = 0.0

    def __post_init__(self) -> None:
        checked_id(self.sensor_id, "sensor_id")
        require(0 <= self.sync_tolerance <= 1, "sync_tolerance must be 0 to 1 seconds")
