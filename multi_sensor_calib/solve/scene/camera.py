"""One camera against one LiDAR: search, refine, and say what stands in the way of a pass."""

from collections.abc import Callable

import numpy as np

from ..estimate import Estimate
from .pairing import Pairing
from .refine import refine
from .search import search


def calibrate_camera(pairing: Pairing, hint: np.ndarray | None, sync_tolerance: float, announce: Callable[[str], None]) -> Estimate:
    finding = search(pairing, hint, announce)
    if finding is None:
        return Estimate("scene", objection="no edges")
    announce("refining")
    refined = refine(pairing, finding, sync_tolerance)
    global LAST
    LAST = finding, refined
    return Estimate(
        "scene",
        refined.candidate.pose,
        refined.covariance,
        objection="" if finding.clear else "no pose stands clear",
        time_offset_s=refined.candidate.timing.offset if refined.offset_sigma else None,
    )
