"""Pass or fail, by one rule for every method, and the reasons and advice that go with it."""

from collections.abc import Sequence
from dataclasses import fields, replace

from ...model.bounds import bounds_95
from ...model.data import Frame
from ...model.result import FrameResidual, Quality
from ...model.rig import Tolerance
from ..estimate import Estimate


def failure_reason(estimate: Estimate, tolerance: Tolerance) -> str:
    """Return why the estimate fails, or nothing if it is unambiguous and both bounds are within the tolerance."""
    if estimate.reason:
        return estimate.reason
    if estimate.covariance is None or not estimate.is_determined:
        return f"the data does not determine the pose: {estimate.advice}"
    degrees, metres = bounds_95(estimate.covariance)
    if degrees <= tolerance.rotation_deg and metres <= tolerance.translation_m:
        return ""
    return (
        f"the 95% bounds, {degrees:.2f}° and {metres:.3f} m, exceed the tolerance of "
        f"{tolerance.rotation_deg:g}° and {tolerance.translation_m:g} m; {estimate.advice}"
    )


def judge(estimate: Estimate, tolerance: Tolerance, frames: Sequence[Frame]) -> Quality:
    reason = failure_reason(estimate, tolerance)
    residuals = tuple(FrameResidual(frames[n].name, round(value, 4)) for n, value in estimate.residuals.items())
    verdict = {field.name: getattr(estimate, field.name) for field in fields(Quality)}
    verdict |= {"reason": reason, "wants_more": bool(reason) and estimate.wants_more}
    verdict["best_estimate"] = estimate.pose if reason else None
    verdict["frames_used"] = tuple(frames[n].name for n in estimate.frames)
    verdict["diagnostics"] = replace(estimate.diagnostics, residuals=residuals)
    if estimate.covariance is not None and estimate.is_determined:
        verdict["rotation_deg"], verdict["translation_m"] = bounds_95(estimate.covariance)
    else:
        verdict["covariance"] = None
    return Quality(**verdict)
