"""The configuration of one pair of sensors: table 4 of the standard."""

from dataclasses import dataclass, field

from .keys import CAMERA_LIDAR, Pair
from .pose import checked_pose
from .rig import DEFAULT_TIME_TO_LIVE_DAYS, Settings, check_time_to_live
from .schema import Pose, Stamp, Text


@dataclass(frozen=True, eq=False)
class Config:
    """How to calibrate one pair.

    The child is a camera for type "0_1" and a second LiDAR for "1_1". `time_to_live` is in days, `stamp_ns` is the
    time of the last edit, and `hint` is a likely T_lidar_child.
    """

    lidar_id: Text
    child_id: Text
    type: Text = CAMERA_LIDAR
    time_to_live: int = DEFAULT_TIME_TO_LIVE_DAYS
    stamp_ns: Stamp = 0
    vehicle_id: Text = ""
    settings: Settings = field(default_factory=Settings)
    hint: Pose | None = None

    def __post_init__(self) -> None:
        self.pair.check()
        check_time_to_live(self.time_to_live)
        if self.hint is not None:
            object.__setattr__(self, "hint", checked_pose(self.hint, "hint"))

    @property
    def pair(self) -> Pair:
        return Pair(self.type, self.lidar_id, self.child_id)
