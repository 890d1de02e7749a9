"""The result of a calibration, with its quality and diagnostics."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from .errors import require
from .keys import CAMERA_LIDAR, Pair
from .lens import Intrinsics
from .pose import checked_pose
from .rig import PoseDistance
from .schema import Bound, Covariance, External, Pose, Seconds, Stamp, Text

CheckedPose = Annotated[np.ndarray, External(shape=(4, 4), check=checked_pose)]
NOTABLE_RATIO = 1.2  # of two bounds; a smaller difference changes no decision


@dataclass(frozen=True, eq=False)
class Profile:
    """The score, as a fraction of its peak, while the child moves about or along one axis (degrees or metres)."""

    offsets: tuple[float, ...]
    scores: tuple[float, ...]

    def __post_init__(self) -> None:
        require(len(self.offsets) == len(self.scores), "profiles need one score for each offset")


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

    def __str__(self) -> str:
        parts = [f"stage {self.stage or 'none'}"]
        if self.significance is not None:
            parts.append(f"significance {self.significance:.1f}")
        if self.peak_ratio is not None:
            parts.append(f"peak ratio {self.peak_ratio:.2f}")
        if self.timing:
            parts.append(self.timing)
        if self.residuals:
            by_frame = ", ".join(f"{one.frame}: {one.residual:.3g}" for one in self.residuals)
            parts.append(f"residuals in {self.residual_unit} by frame: {by_frame}")
        return "; ".join([*parts, *self.options])


@dataclass(frozen=True, eq=False)
class IntrinsicsBounds:
    """The 95% bounds on intrinsics that were estimated."""

    focal_length: float  # as a share of it
    distortion: float  # as a share of the distance from the principal point to the image's corner
    cx_px: float
    cy_px: float

    def __str__(self) -> str:
        return (
            f"focal length ± {self.focal_length:.2%}, cx ± {self.cx_px:.1f} px, cy ± {self.cy_px:.1f} px, "
            f"distortion at the corners ± {self.distortion:.2%}"
        )


@dataclass(frozen=True, eq=False)
class Quality:
    """How far a result can be trusted."""

    method: Text  # "scene", "board" or "lidar"
    rotation_deg: Bound | None = None  # 95% bounds on the error of the physical pose; None without a clear estimate
    translation_m: Bound | None = None
    reason: str = ""  # why it failed, and what to do next
    warnings: tuple[str, ...] = ()
    best_estimate: CheckedPose | None = None  # the pose of a failure, for display only
    covariance: Covariance | None = None  # 6×6, of an increment of the child's pose (see pose.py)
    assumptions: tuple[str, ...] = ()  # what the bounds assume, because the data could not show it
    wants_more: bool = False  # whether more frames could turn this failure into a pass
    time_offset_s: Seconds | None = None  # add to the camera's stamps to get the LiDAR's clock; None if unobservable
    time_offset_bound_s: Bound | None = None
    frames_used: tuple[str, ...] = ()
    profiles: tuple[Profile, ...] = ()  # none, or one for each of the pose's six axes
    diagnostics: Diagnostics | None = None  # None in a result that was stored without them
    # The 95% bound on the direction in which a pixel looks, by the extrinsic and the intrinsics together. It is this,
    # and not `rotation_deg`, that the tolerance limits.
    projection_deg: Bound | None = None
    mount_deviation: PoseDistance | None = None  # from the mount; None without one, or without a clear pose
    # The seconds from the exposure of the image's top row to that of its bottom row; None if stated or unobservable.
    readout_time_s: Seconds | None = None
    readout_time_bound_s: Bound | None = None
    intrinsics_bounds: IntrinsicsBounds | None = None  # if the result's intrinsics are estimated, and not the camera's
    corrected_intrinsics: Intrinsics | None = None  # what the data prefers, in a failure that blames the intrinsics

    @property
    def has_bounds(self) -> bool:
        return self.rotation_deg is not None and self.translation_m is not None

    @property
    def direction_deg(self) -> float | None:
        """Return the angle that the tolerance limits: `projection_deg`, or `rotation_deg` in a result without one."""
        return self.rotation_deg if self.projection_deg is None else self.projection_deg

    @property
    def has_own_projection(self) -> bool:
        """Return whether the bound on projection differs from that on rotation, to the three decimals that we show."""
        return round(self.direction_deg or 0, 3) != round(self.rotation_deg or 0, 3)

    @property
    def doubts_principal_point(self) -> bool:
        """Return whether the physical rotation is notably less certain than the projection."""
        return (self.rotation_deg or 0) > NOTABLE_RATIO * (self.direction_deg or 0)


@dataclass(frozen=True, eq=False)
class Result:
    """Table 5 of the standard. `p_parent = extrinsic · p_child`; the parent is a LiDAR. A failure has no extrinsic."""

    parent_id: Text
    child_id: Text
    extrinsic: Pose | None
    quality: Quality
    stamp_ns: Stamp
    type: Text = CAMERA_LIDAR
    vehicle_id: Text = ""
    parent_frame: Text = ""
    child_frame: Text = ""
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
    def has_new_intrinsics(self) -> bool:
        """Return whether the intrinsics were estimated. The extrinsic then holds only together with them."""
        return self.intrinsics is not None and self.quality.intrinsics_bounds is not None

    @property
    def estimate(self) -> np.ndarray | None:
        """Return the extrinsic, or a failure's best estimate, which is fit for display only."""
        return self.extrinsic if self.passed else self.quality.best_estimate

    @property
    def bounded_estimate(self) -> np.ndarray | None:
        """Return the estimate, unless it is that of a failure without bounds, which may be wrong by any amount."""
        return self.estimate if self.passed or self.quality.has_bounds else None

    def failed(self, reason: str) -> "Result":
        """Return this result as a failure that has no bounds, and that more frames would not mend."""
        unbounded = replace(self.quality, rotation_deg=None, translation_m=None, projection_deg=None, covariance=None)
        quality = replace(unbounded, reason=reason, wants_more=False, best_estimate=self.estimate)
        return replace(self, extrinsic=None, quality=quality)
