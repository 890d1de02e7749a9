"""Pass or fail: the one rule for every method."""

import numpy as np

from ..model.bounds import bounds_95
from ..model.result import Quality
from ..model.rig import Tolerance
from .estimate import Estimate


def judge(estimate: Estimate, tolerance: Tolerance) -> tuple[np.ndarray | None, Quality]:
    """The extrinsic, if the estimate is unambiguous and both bounds are within the tolerance, and its quality."""
    reason, degrees, metres, covariance = estimate.objection, None, None, estimate.covariance
    if estimate.pose is None or covariance is None or not np.isfinite(covariance).all():
        reason, covariance = reason or f"the data does not determine the pose: {estimate.advice}", None
    else:
        degrees, metres = bounds_95(covariance)
        if not reason and (degrees > tolerance.rotation_deg or metres > tolerance.translation_m):
            reason = (
                f"the 95% bounds, {degrees:.2f}° and {metres:.3f} m, exceed the tolerance of "
                f"{tolerance.rotation_deg:g}° and {tolerance.translation_m:g} m; {estimate.advice}"
            )
    quality = Quality(
        method=estimate.method,
        rotation_deg=degrees,
        translation_m=metres,
        reason=reason,
        warnings=estimate.warnings,
        best_estimate=estimate.pose if reason else None,
        covariance=covariance,
        assumptions=estimate.assumptions,
        wants_more=bool(reason) and not estimate.final,
        time_offset_s=estimate.time_offset_s,
        time_offset_bound_s=estimate.time_offset_bound_s,
        frames_used=estimate.frames_used,
        profiles=estimate.profiles,
    )
    return (None if reason else estimate.pose), quality
