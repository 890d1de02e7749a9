"""Whether two groups of frames agree on a pose, and what to say of a sensor that moved between them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...model.data import Frame
from ...model.pose import local_coordinates, step_size
from ..estimate import Estimate
from ..problem import diagonal

# Of six degrees of freedom. The groups are chosen to differ, so sound data reaches more than the usual 22.
MOVED_CHI_SQUARE = 35.0
# Standard deviations by which real sensors' groups of frames differ with no move: flexing, heat, a rolling shutter.
NO_MOVE = diagonal(np.repeat([np.radians(0.04), 0.008], 3))
# A change of the focal length counts from this share, by which real lenses' fits differ between scenes, and from
# this many standard deviations.
MIN_ZOOM, MIN_ZOOM_SIGMAS = 0.01, 4.0


def squared_distance(first: Estimate, second: Estimate) -> float:
    """Return the squared Mahalanobis distance between two estimates from different frames, or 0 if one has no pose.

    Errors that the frames share count in both, since a wrong lens or clock moves each by its own depth and speed.
    """
    if first.pose is None or second.pose is None or not (first.is_determined and second.is_determined):
        return 0.0
    assert first.covariance is not None and second.covariance is not None
    step = local_coordinates(first.pose, second.pose)
    return float(step @ np.linalg.solve(first.covariance + second.covariance + NO_MOVE, step))


def moved(first: Estimate, second: Estimate, frames: Sequence[Frame]) -> Estimate | None:
    """Return the failure of a pair whose estimates from two groups of frames contradict each other, if they do."""
    if first.pose is None or second.pose is None or squared_distance(first, second) < MOVED_CHI_SQUARE:
        return None
    degrees, metres = step_size(local_coordinates(first.pose, second.pose))
    change = f"the sensor moved by about {degrees:.1f}° and {metres:.2f} m"
    advice = "tighten its mount, and check that the two sensors' data is paired rightly"
    return _changed(first, second, frames, change, advice)


def zoomed(first: Estimate, second: Estimate, frames: Sequence[Frame], share: float, sigma: float) -> Estimate | None:
    """Return the failure of a camera whose focal length differs by this share between the groups, if that is real."""
    if abs(share) < max(MIN_ZOOM, MIN_ZOOM_SIGMAS * sigma):
        return None
    change = f"the focal length changed by about {abs(share):.1%}"
    return replace(_changed(first, second, frames, change, "lock the lens's zoom and focus"), latest=None)


def _changed(first: Estimate, second: Estimate, frames: Sequence[Frame], change: str, advice: str) -> Estimate:
    """Return a failure that says when the change came. The advice is for one that came and went."""
    earlier, latest = sorted((first, second), key=lambda estimate: max(estimate.frames))
    last_before = max(earlier.frames)
    before, after = frames[last_before].name, frames[min(n for n in latest.frames if n > last_before)].name
    if min(latest.frames) > last_before:
        reason = f"{change} between frames {before} and {after}: calibrate with --from {after}"
    else:
        reason = f"{change} and back, last between frames {before} and {after}: {advice}"
    both = tuple(sorted({*first.frames, *second.frames}))
    return replace(latest, reason=reason, wants_more=False, latest=latest, frames=both)
