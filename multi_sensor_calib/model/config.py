"""The configuration of one pair of sensors: table 4 of the standard."""

from dataclasses import dataclass, field

import numpy as np

from .errors import checked_id, require
from .pose import checked_pose
from .rig import DEFAULT_TIME_TO_LIVE_DAYS, Settings, check_time_to_live

CAMERA_LIDAR = "0_1"
LIDAR_LIDAR = "1_1"


@dataclass(frozen=True, eq=False)
class Config:
    """The child is a camera for type "0_1" and a second LiDAR for "1_1". `hint` is a likely T_lidar_child."""

    lidar_id: str
    child_id: str
    type: str = CAMERA_LIDAR
    time_to_live: int = DEFAULT_TIME_TO_LIVE_DAYS
    stamp_ns: int = 0
    vehicle_id: str = ""
    settings: Settings = field(default_factory=Settings)
    hint: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_pair(self.type, self.lidar_id, self.child_id)
        check_time_to_live(self.time_to_live)
        if self.hint is not None:
            object.__setattr__(self, "hint", checked_pose(self.hint, "hint"))


def check_pair(pair_type: str, lidar_id: str, child_id: str) -> None:
    require(pair_type in (CAMERA_LIDAR, LIDAR_LIDAR), f'type {pair_type!r} must be "0_1" or "1_1"')
    checked_id(lidar_id, "lidar_id")
    checked_id(child_id, "cam_id" if pair_type == CAMERA_LIDAR else "child_lidar_id")
    require(pair_type == CAMERA_LIDAR or lidar_id != child_id, "child_lidar_id must differ from lidar_id")
