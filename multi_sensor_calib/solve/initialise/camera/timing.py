"""What the images show of the timing: a search over de-skew hypotheses and clock offsets."""

from dataclasses import replace
from itertools import product

import numpy as np

from ....model.pose import retract
from ...frontend.edges.image_edges import COARSE, MIDDLE
from ...problem.edges.alignment import EdgeAlignment, Hypothesis, ProjectedEdges
from ...problem.edges.deskew import Deskew
from ...problem.trajectory import pose_at
from .maximise import highest, maximise

MAX_OFFSET_S = 0.52  # beyond half a second, a recording's stamps are taken to be on different clocks
OFFSET_ROUNDS, SETTLED_OFFSET_S = 3, 0.12  # a pose that was found further from its offset is a poor start
OFFSET_STEP_ANGLE, OFFSET_STEP_RANGE_S = np.radians(0.35), (0.012, 0.2)  # a step moves the frames this far apart
VIEW_MARGIN = np.radians(20)
AXIAL_STEPS = np.outer((0, 0.2, -0.2), np.eye(6)[5])  # a sweep's skew can pass for a move along the optical axis
FINALIST_SHARE = 0.8  # of the best score
MIN_SEAM_GAIN = 0.02  # of the score; less may be luck


def search_timing(alignment: EdgeAlignment, start: Hypothesis) -> list[Hypothesis]:
    """Return the maximum under each timing that was tried, best first."""
    if not alignment.motion.is_moving:
        return [start]
    alignment = alignment.in_view(start.pose, VIEW_MARGIN)
    tried = _other_sweep_models(alignment, start)
    possible = [deskew.sweep_model for deskew in alignment.motion.possible_deskews(start.pose)]
    if start.deskew.sweep_model in possible or not tried:
        tried.insert(0, start)
    step = _offset_step(alignment, start)
    if alignment.motion.twist_changes.any():
        base = highest(tried)
        for _ in range(OFFSET_ROUNDS):
            before = highest(tried)
            tried += _best_offsets(alignment, before, step)
            if abs(highest(tried).deskew.offset - before.deskew.offset) < SETTLED_OFFSET_S:
                break
        if highest(tried).deskew.offset != base.deskew.offset:
            tried += _other_sweep_models(alignment, highest(tried))
        # Sweep models differ by less than a step of the offset does, so each is compared at its own best offset.
        if len(finalists := _finalists(tried)) > 1:
            for base, share in product(finalists, (-0.75, -0.35, 0.35, 0.75)):
                tried.append(_maximum(alignment, with_offset(alignment, base, base.deskew.offset + share * step)))
    for base in best_of_each_sweep_model(tried):
        if base.deskew.source == "azimuth" and (seam := _find_seam(alignment, base)) is not None:
            tried.append(_maximum(alignment, replace(base, deskew=replace(base.deskew, seam=seam))))
    return sorted(tried, key=lambda one: -one.score)


def best_of_each_sweep_model(maxima: list[Hypothesis]) -> list[Hypothesis]:
    return list({one.deskew.sweep_model: one for one in sorted(maxima, key=lambda one: one.score)}.values())


def offset_ambiguity(maxima: list[Hypothesis]) -> float:
    """Return the most that the clock offset differs under a sweep model that fits nearly as well as the best."""
    return max((abs(one.deskew.offset - highest(maxima).deskew.offset) for one in _finalists(maxima)), default=0.0)


def with_offset(alignment: EdgeAlignment, start: Hypothesis, offset: float) -> Hypothesis:
    """Return the hypothesis under another clock offset, with the camera moved by the mean motion in that time."""
    travel = pose_at(alignment.motion.twists.mean(0), start.deskew.offset - offset)
    return Hypothesis(travel @ start.pose, replace(start.deskew, offset=offset), start.score)


def _best_offsets(alignment: EdgeAlignment, start: Hypothesis, step: float) -> list[Hypothesis]:
    """Return the three highest maxima under the offsets, `step` apart, within `MAX_OFFSET_S` of zero."""
    offsets = step * np.arange(-(MAX_OFFSET_S // step), MAX_OFFSET_S // step + 1)
    rough = [_maximum(alignment, with_offset(alignment, start, offset), (COARSE,)) for offset in offsets]
    return [_maximum(alignment, one, (MIDDLE,)) for one in sorted(rough, key=lambda one: -one.score)[:3]]


def _finalists(maxima: list[Hypothesis]) -> list[Hypothesis]:
    return [one for one in best_of_each_sweep_model(maxima) if one.score > FINALIST_SHARE * highest(maxima).score]


def _maximum(alignment: EdgeAlignment, start: Hypothesis, levels: tuple[int, ...] = (COARSE, MIDDLE)) -> Hypothesis:
    for level in levels:
        [start] = maximise(alignment.at(level, start.deskew), [start.pose], 10)
    return start


def _other_sweep_models(alignment: EdgeAlignment, start: Hypothesis) -> list[Hypothesis]:
    """Return the maximum under each other sweep model, at the offset that leaves the visible edges in place."""
    motion, edges = alignment.motion, ProjectedEdges(alignment.at(COARSE, start.deskew), start.pose).edges
    if not len(edges):
        return []

    def median_time(deskew: Deskew) -> float:
        return float(np.median(motion.sweep_times(edges, deskew)))

    maxima = []
    for deskew in motion.possible_deskews(start.pose):
        if deskew.sweep_model != start.deskew.sweep_model:
            deskew = replace(deskew, offset=start.deskew.offset + median_time(deskew) - median_time(start.deskew))
            starts = [Hypothesis(retract(start.pose, step), deskew, start.score) for step in AXIAL_STEPS]
            maxima.append(highest([_maximum(alignment, one) for one in starts]))
    return maxima


def _offset_step(alignment: EdgeAlignment, start: Hypothesis) -> float:
    """Return the offsets' spacing. Only differences between the frames' twists show an offset."""
    sigmas, depth = alignment.motion.twists.std(0), ProjectedEdges(alignment.at(COARSE, start.deskew), start.pose).depth
    angular_rate = np.hypot(0.6 * np.linalg.norm(sigmas[3:]) / depth, np.linalg.norm(sigmas[:3]))
    return float(np.clip(OFFSET_STEP_ANGLE / (angular_rate + 1e-9), *OFFSET_STEP_RANGE_S))


def _find_seam(alignment: EdgeAlignment, start: Hypothesis) -> float | None:
    """Return the azimuth, if any is in view, beyond which the edges fit better as a whole turn earlier or later."""
    view = ProjectedEdges(alignment.at(COARSE, start.deskew), start.pose)
    measured = alignment.pyramid[COARSE][view.index]
    azimuths, scores = alignment.motion.azimuths(measured, start.deskew), view.scores()
    best_gain, seam = MIN_SEAM_GAIN * scores.sum(), None
    for side in (1, -1):
        next_turn = replace(start.deskew, offset=start.deskew.offset + side * start.deskew.period, seam=np.pi)
        gains = view.scores_at(alignment.motion.deskewed(measured, next_turn).points, start.pose) - scores
        inward = np.argsort(-side * azimuths)
        inward = inward[side * azimuths[inward] > 0]
        totals = np.cumsum(gains[inward])
        if len(totals) and totals.max() > best_gain:
            best_gain, seam = totals.max(), float(azimuths[inward[totals.argmax()]])
    return seam
