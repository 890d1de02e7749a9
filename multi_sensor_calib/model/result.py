"""What a calibration found."""

from dataclasses import dataclass

import numpy as np

from .keys import CAMERA_LIDAR, Pair
from .lens import Intrinsics
from .pose import checked_pose


@dataclass(frozen=True, eq=False)
class Profile:
    """The score, as a share of its peak, while the child moves along one axis of a step (degrees or metres)."""

    offsets: tuple[float, ...]
    scores: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class FrameResidual:
    """The typical distance between what the two sensors show in one frame, at the estimated pose."""

    frame: str
    residual: float


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How a result was reached. A value that the method does not have, or did not get to, is empty or None."""

    stage: str = ""  # the search stage that found the pose
    significance: float | None = None  # the score, in standard deviations of the scores of wrong poses
    peak_ratio: float | None = None  # the score over that of the best competing pose
    timing: str = ""  # the de-skew hypothesis that was used
    residual_unit: str = ""  # "px" for a camera, "m" for a LiDAR
    residuals: tuple[FrameResidual, ...] = ()
    options: tuple[str, ...] = ()  # the solver options that differ from their defaults, as "name=value"


@dataclass(frozen=True, eq=False)
class Quality:
    """How far a result can be trusted."""

    method: str  # "scene", "board" or "lidar"
    rotation_deg: float | None = None  # 95% bounds on the error; None without an estimate
    translation_m: float | None = None
    reason: str = ""  # why it failed, and what to do next
    warnings: tuple[str, ...] = ()
    best_estimate: np.ndarray | None = None  # only of a failure
    covariance: np.ndarray | None = None  # 6×6, of a step of the child (see pose.py)
    assumptions: tuple[str, ...] = ()  # what the bounds rest on, and the data could not show
    wants_more: bool = False  # whether more frames could turn this failure into a pass
    time_offset_s: float | None = None  # add to the camera's stamps to get the LiDAR's clock; None if unobservable
    time_offset_bound_s: float | None = None
    frames_used: tuple[str, ...] = ()
    profiles: tuple[Profile, ...] = ()  # none, or one for each of a step's six axes
    diagnostics: Diagnostics | None = None  # None in a result that was stored without them


@dataclass(frozen=True, eq=False)
class Result:
    """Table 5 of the standard. `p_parent = extrinsic · p_child`; the parent is a LiDAR. A failure has no extrinsic."""

    parent_id: str
    child_id: str
    extrinsic: np.ndarray | None
    quality: Quality
    stamp_ns: int
    type: str = CAMERA_LIDAR
    vehicle_id: str = ""
    parent_frame: str = ""
    child_frame: str = ""
    intrinsics: Intrinsics | None = None

    def __post_init__(self) -> None:
        self.pair.check()
        if self.extrinsic is not None:
            object.__setattr__(self, "extrinsic", checked_pose(self.extrinsic, "extrinsic"))

    @property
    def pair(self) -> Pair:
        return Pair(self.type, self.parent_id, self.child_id)

    @property
    def passed(self) -> bool:
        return self.extrinsic is not None

    @property
    def estimate(self) -> np.ndarray | None:
        """The extrinsic, or a failure's best estimate: for showing, never for use."""
        return self.extrinsic if self.passed else self.quality.best_estimate
