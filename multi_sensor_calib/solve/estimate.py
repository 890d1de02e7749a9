"""What each method hands to the verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..model.result import Profile

# Called with what is being done and the share that is finished. It may raise, to cancel.
Progress = Callable[[str, float], None]


def silent(stage: str, share: float) -> None:
    """The progress callback that shows nothing."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """One pair's pose T_parent_child, with the 6×6 covariance of a step of the child."""

    method: str
    pose: np.ndarray | None = None
    covariance: np.ndarray | None = None
    objection: str = ""  # why it must fail whatever its bounds are, and what to do
    advice: str = ""  # what to do should the bounds be too wide
    final: bool = False  # more frames would not lift the objection
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    time_offset_s: float | None = None
    time_offset_bound_s: float | None = None
    frames_used: tuple[str, ...] = ()
    profiles: tuple[Profile, ...] = ()
