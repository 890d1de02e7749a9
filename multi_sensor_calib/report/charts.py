"""The bars and curves that the report draws for each axis of a pose. The templates turn them into SVG."""

import math
from dataclasses import dataclass

import numpy as np

from ..model.bounds import NORMAL_95
from ..model.keys import CAMERA, LIDAR
from ..model.result import Profile, Result
from ..model.rig import Tolerance

AXIS_NAMES = {
    CAMERA: ("Tilt, about x", "Pan, about y", "Roll, about z", "Right, along x", "Down, along y", "Forward, along z"),
    LIDAR: ("About x", "About y", "About z", "Along x", "Along y", "Along z"),
}
CURVE_SIZE = (160, 64)
CURVE_HEADROOM = 4  # pixels above the peak, for the line's width
CM_PER_M = 100


@dataclass(frozen=True)
class ScoreCurve:
    points: str  # of an SVG polyline
    zero_x: float  # where the result lies on the curve, in pixels
    offset_range: tuple[float, float]  # in the axis's unit


@dataclass(frozen=True)
class AxisChart:
    name: str
    unit: str
    bound: float | None  # 95%, in that unit
    share_of_tolerance: float
    curve: ScoreCurve | None
    is_limited: bool = True  # whether the tolerance applies to this bound


def axis_charts(result: Result, tolerance: Tolerance) -> list[AxisChart]:
    """Return a chart for each of the child's axes: three of rotation in degrees, then three of translation in cm.

    Where the bound on projection differs from that on rotation, it comes first, and is the angle that is limited.
    """
    quality = result.quality
    charts = []
    for index, name in enumerate(AXIS_NAMES[result.pair.child.type]):
        # The covariance is in radians and metres, and the profiles are in degrees and metres.
        if index < 3:
            unit, limit = "°", tolerance.rotation_deg
            sigma_scale, profile_scale = math.degrees(1), 1
        else:
            unit, limit = " cm", CM_PER_M * tolerance.translation_m
            sigma_scale = profile_scale = CM_PER_M
        bound = None
        if quality.covariance is not None:
            bound = NORMAL_95 * math.sqrt(max(quality.covariance[index, index], 0)) * sigma_scale
        curve = _score_curve(quality.profiles[index], profile_scale) if quality.profiles else None
        is_limited = index >= 3 or not quality.has_own_projection
        charts.append(AxisChart(name, unit, bound, (bound or 0) / limit, curve, is_limited))
    if quality.projection_deg is not None and quality.has_own_projection:
        share = quality.projection_deg / tolerance.rotation_deg
        charts.insert(0, AxisChart("Projection", "°", quality.projection_deg, share, None))
    return charts


def svg_points(points: np.ndarray) -> str:
    """Format points (N, 2) for the `points` attribute of an SVG polygon or polyline."""
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _score_curve(profile: Profile, offset_scale: float) -> ScoreCurve | None:
    """Scale the profile to fill CURVE_SIZE. Return None if it has no extent."""
    offsets = np.array(profile.offsets) * offset_scale
    if len(offsets) < 2 or not np.ptp(offsets):
        return None
    scores = np.nan_to_num(profile.scores)
    width, height = CURVE_SIZE
    low, high = min(0, scores.min()), max(1, scores.max())
    x = (offsets - offsets.min()) / np.ptp(offsets) * width
    y = height - (scores - low) / (high - low) * (height - CURVE_HEADROOM)
    zero_x = (0 - offsets.min()) / np.ptp(offsets) * width
    return ScoreCurve(svg_points(np.column_stack([x, y])), round(zero_x, 1), (offsets.min(), offsets.max()))
