"""Calibration of one LiDAR against another, with no guess: see docs/rigs.md."""

from collections.abc import Sequence

import numpy as np

from ...model.data import Frame
from ...model.rig import Rig
from ..estimate import Estimate
from .pair import LidarPairs

__all__ = ["LidarPairs", "remeasure"]


def remeasure(rig: Rig, parent_id: str, child_id: str, frames: Sequence[Frame], T_parent_child: np.ndarray) -> Estimate:
    """The pose that these frames show, starting from a known one; searched for afresh only if that no longer fits."""
    pairs = LidarPairs(rig, frames)
    near = pairs.calibrate(parent_id, child_id, T_parent_child, search=False)
    return pairs.calibrate(parent_id, child_id, T_parent_child) if near.objection else near
