"""Which stretch of frames disagrees most with the rest, and what to say of frames that do not fit a pose."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...model.data import Frame
from ..estimate import Estimate

MAX_NAMES = 12  # of frames, in one warning
SUSPECT_CHI_SQUARE = 20.0  # of six degrees of freedom: well under that of a move, since this test is only a rough one


def suspect_stretch(steps: np.ndarray, informations: np.ndarray, least: int = 1) -> range:
    """Return the run of frames that is worth a solve of its own, or an empty range if all agree.

    Each frame alone would change the pose by its step (N, 6), which it knows with this information (N, 6, 6). The run
    and the rest have at least `least` frames each.
    """
    starts, stops = np.triu_indices(len(steps) + 1, least)
    is_allowed = stops - starts <= len(steps) - least
    starts, stops = starts[is_allowed], stops[is_allowed]
    if not len(starts):
        return range(0)
    terms = np.concatenate([informations, informations @ steps[..., None]], 2)
    sums = np.cumsum([np.zeros((6, 7)), *terms], 0)
    within = sums[stops] - sums[starts]
    groups = np.array([within, sums[-1] - within])
    covariances = np.linalg.inv(groups[..., :6])
    differences = np.subtract(*covariances @ groups[..., 6:])
    chi_squares = (differences * np.linalg.solve(covariances.sum(0), differences)).sum((1, 2))
    best = chi_squares.argmax()
    return range(starts[best], stops[best]) if chi_squares[best] > SUSPECT_CHI_SQUARE else range(0)


def contradicted_later(estimate: Estimate, first_contrary: int, frames: Sequence[Frame]) -> Estimate:
    """Return the failure of a pose that the last frames contradict, though they give no pose of their own."""
    before, after = frames[max(estimate.frames)].name, frames[first_contrary].name
    reason = (
        f"the frames from {after} on do not fit the pose that the earlier ones give, and give no other: if the sensor "
        f"moved, record again or calibrate with --from {after}; if its view was dark or blocked, with --to {before}"
    )
    return replace(estimate, reason=reason, wants_more=False)


def seems_moved(estimate: Estimate, last_before: int, first_after: int, frames: Sequence[Frame]) -> Estimate:
    """Return the failure of a sensor that moved between these two frames, by an amount that was not measured."""
    before, after = frames[last_before].name, frames[first_after].name
    reason = (
        f"the sensor moved between frames {before} and {after}, as the background shows: calibrate with --from "
        f"{after}, or record again if too few poses follow"
    )
    return replace(estimate, reason=reason, wants_more=False)


def left_out_warnings(left_out: dict[int, str], frames: Sequence[Frame]) -> list[str]:
    """Return a warning for each reason, which names the frames that were left out for it."""
    names_by_reason, warnings = defaultdict(list), []
    for index, reason in left_out.items():
        names_by_reason[reason].append(frames[index].name)
    for reason, names in names_by_reason.items():
        noun = "frames" if len(names) > 1 else "frame"
        more = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
        warnings.append(f"left out {noun} {', '.join(names[:MAX_NAMES])}{more}: {reason}")
    return warnings
