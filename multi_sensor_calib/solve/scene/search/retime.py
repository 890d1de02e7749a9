"""Finds, from the images, how a moving vehicle's sweeps lie in time, and the camera's clock offset."""

from dataclasses import replace
from itertools import product

import numpy as np

from ....model.pose import retract
from ...motion.sweep import travelled
from ..features.image_edges import COARSE, MIDDLE
from ..score.pairing import Candidate, Pairing
from ..score.timing import Timing
from ..score.view import View

MOST_OFFSET_S = 0.16  # a clock 100 ms off, and a stamp at either end of the sweep
OFFSET_STEP_RANGE_S = (0.012, 0.2)
OFFSET_STEP_ANGLE = np.radians(0.35)  # how far one step moves the frames against each other
VIEW_MARGIN = np.radians(20)
STRETCHES = np.outer((0, 0.2, -0.2), np.eye(6)[5])  # a sweep's skew can pass for a shift along the viewing axis
FINALIST = 0.8  # of the best score
SEAM_GAIN = 0.02  # of the score; less may be luck


def retimed(pairing: Pairing, start: Candidate) -> list[Candidate]:
    """The candidate under each timing that was tried, best first."""
    motion = pairing.motion
    if not motion.moving:
        return [start]
    pairing = pairing.around(start.pose, VIEW_MARGIN)
    allowed = any(reading.reading == start.timing.reading for reading in motion.readings(start.pose))
    tried = [start] * allowed + _other_sweeps(pairing, start) or [start]
    step = _offset_step(pairing, start)
    if step < MOST_OFFSET_S:
        base, offsets = _best(tried), step * np.arange(-(MOST_OFFSET_S // step), MOST_OFFSET_S // step + 1)
        rough = [_climbed(pairing, base, replace(base.timing, offset=offset), (COARSE,)) for offset in offsets]
        tried += [_climbed(pairing, c, c.timing, (MIDDLE,)) for c in sorted(rough, key=lambda c: -c.score)[:3]]
        if _best(tried).timing.offset != base.timing.offset:
            tried += _other_sweeps(pairing, _best(tried))
        # Readings differ by less than a step of the offset does: compare each at its own best.
        if len(finalists := _finalists(tried)) > 1:
            for base, share in product(finalists, (-0.75, -0.35, 0.35, 0.75)):
                nudged = replace(base.timing, offset=base.timing.offset + share * step)
                tried.append(_climbed(pairing, base, nudged, (COARSE, MIDDLE)))
    for base in best_of_each_reading(tried):
        if base.timing.sweep == "azimuth" and (seam := _seam(pairing, base)) is not None:
            tried.append(_climbed(pairing, base, replace(base.timing, seam=seam), (COARSE, MIDDLE)))
    return sorted(tried, key=lambda candidate: -candidate.score)


def best_of_each_reading(candidates: list[Candidate]) -> list[Candidate]:
    return list({one.timing.reading: one for one in sorted(candidates, key=lambda one: one.score)}.values())


def offset_doubt(candidates: list[Candidate]) -> float:
    """The most that the clock offset differs under a reading of the sweeps that fits nearly as well as the best."""
    best = _best(candidates)
    return max(abs(one.timing.offset - best.timing.offset) for one in [best, *_finalists(candidates)])


def _finalists(candidates: list[Candidate]) -> list[Candidate]:
    return [one for one in best_of_each_reading(candidates) if one.score > FINALIST * _best(candidates).score]


def _best(candidates: list[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.score)


def _other_sweeps(pairing: Pairing, start: Candidate) -> list[Candidate]:
    """The other readings, each with the offset that leaves the edges in view where they are on average."""
    motion, seen = pairing.motion, View(pairing.match(COARSE, start.timing), start.pose).samples
    if not len(seen.frames):
        return []

    def middle(timing: Timing) -> float:
        return float(np.median(motion.sweep_times(seen, timing)))

    others = []
    for reading in motion.readings(start.pose):
        if reading.reading != start.timing.reading:
            in_place = replace(reading, offset=start.timing.offset + middle(reading) - middle(start.timing))
            stretches = [replace(start, pose=retract(start.pose, step), timing=in_place) for step in STRETCHES]
            others.append(_best([_climbed(pairing, one, in_place, (COARSE, MIDDLE)) for one in stretches]))
    return others


def with_offset(pairing: Pairing, candidate: Candidate, offset: float) -> Candidate:
    """Under another clock offset, with the camera moved by what the average motion makes of the change."""
    change = travelled(pairing.motion.velocities.mean(0), candidate.timing.offset - offset)
    return Candidate(change @ candidate.pose, replace(candidate.timing, offset=offset), candidate.score)


def _climbed(pairing: Pairing, start: Candidate, timing: Timing, levels: tuple[int, ...]) -> Candidate:
    pose = with_offset(pairing, start, timing.offset).pose
    for level in levels:
        [peak] = pairing.match(level, timing).climb([pose], 10)
        pose = peak.pose
    return Candidate(pose, timing, peak.score)


def _offset_step(pairing: Pairing, start: Candidate) -> float:
    """Only differences between the frames' motions show an offset: what they share looks like another mount."""
    velocities = pairing.motion.velocities
    spread, depth = velocities.std(0), View(pairing.match(COARSE, start.timing), start.pose).depth
    flow = np.hypot(0.6 * np.linalg.norm(spread[:3]) / depth, np.linalg.norm(spread[3:]))
    return float(np.clip(OFFSET_STEP_ANGLE / (flow + 1e-9), *OFFSET_STEP_RANGE_S))


def _seam(pairing: Pairing, start: Candidate) -> float | None:
    """The bearing, if any is in view, beyond which the edges fit better as a whole turn earlier or later."""
    match = pairing.match(COARSE, start.timing)
    view = View(match, start.pose)
    measured = pairing.samples[COARSE][view.index]
    bearings, scores = pairing.motion.bearings(measured, start.timing), view.scores()[0]
    best, seam = SEAM_GAIN * scores.sum(), None
    for side in (1, -1):
        turned = replace(start.timing, offset=start.timing.offset + side * start.timing.period, seam=np.pi)
        gains = view.scores_of(pairing.motion.corrected(measured, turned).points, start.pose) - scores
        order = np.argsort(-side * bearings)
        order = order[side * bearings[order] > 0]
        if len(order) and (total := np.cumsum(gains[order])).max() > best:
            best, seam = total.max(), float(bearings[order[total.argmax()]])
    return seam
