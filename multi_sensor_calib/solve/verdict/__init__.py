"""Pass or fail, by one rule for every method, and the reasons and advice that go with it."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from ...model.bounds import bounds_95, length_95
from ...model.data import Frame
from ...model.result import FrameResidual, Quality
from ...model.rig import Tolerance
from ..estimate import Estimate


class Bounds(NamedTuple):
    """The 95% bounds of a result, and the covariance of its physical pose. The names are those of `Quality`."""

    rotation_deg: float
    translation_m: float
    projection_deg: float
    covariance: np.ndarray


def bounds_of(estimate: Estimate) -> Bounds | None:
    """Return the bounds, or None if the estimate is ambiguous, contradicted or undetermined."""
    if estimate.reason or estimate.covariance is None or not estimate.is_determined:
        return None
    physical = estimate.covariance + estimate.lens_uncertainty.pose
    variances = np.r_[np.linalg.eigvalsh(estimate.covariance[:3, :3]), estimate.lens_uncertainty.projection]
    return Bounds(*bounds_95(physical), float(np.degrees(length_95(variances))), physical)


def failure_reason(estimate: Estimate, tolerance: Tolerance) -> str:
    """Return why the estimate fails, or nothing if it is unambiguous and its bounds are within the tolerance."""
    bounds = bounds_of(estimate)
    if bounds is None:
        return estimate.reason or f"the data does not determine the pose: {estimate.advice}"
    exceeded = []
    if bounds.projection_deg > tolerance.rotation_deg:
        exceeded.append(f"on the direction is {bounds.projection_deg:.2f}°, over the {tolerance.rotation_deg:g}°")
    if bounds.translation_m > tolerance.translation_m:
        exceeded.append(f"on the position is {bounds.translation_m:.3f} m, over the {tolerance.translation_m:g} m")
    if not exceeded:
        return ""
    return f"the 95% bound {' tolerance, and that '.join(exceeded)} tolerance; {estimate.advice}"


def judge(estimate: Estimate, tolerance: Tolerance, frames: Sequence[Frame]) -> Quality:
    reason, bounds = failure_reason(estimate, tolerance), bounds_of(estimate)
    residuals = tuple(FrameResidual(frames[n].name, round(value, 4)) for n, value in estimate.residuals.items())
    verdict = {field.name: getattr(estimate, field.name) for field in fields(Quality)}
    verdict |= {"reason": reason, "wants_more": bool(reason) and estimate.wants_more}
    verdict |= bounds._asdict() if bounds else dict.fromkeys(Bounds._fields)
    verdict["intrinsics_bounds"] = estimate.refined_lens.bounds if estimate.refined_lens and bounds else None
    verdict["best_estimate"] = estimate.pose if reason else None
    verdict["frames_used"] = tuple(frames[n].name for n in estimate.frames)
    verdict["diagnostics"] = replace(estimate.diagnostics, residuals=residuals)
    return Quality(**verdict)
