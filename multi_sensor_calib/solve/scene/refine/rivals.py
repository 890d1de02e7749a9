"""The peaks around the best pose, and how firmly the data rules each one out."""

from dataclasses import dataclass, replace

import numpy as np

from ....model.pose import distance, local_coordinates
from ..features.image_edges import FINE, MIDDLE
from ..score.match import Peak, distinct
from ..score.pairing import Candidate, Pairing
from ..score.timing import Timing
from ..score.view import View
from ..search.hops import SHORT_HOPS, hop, scatter
from ..search.mounts import oddness
from ..search.retime import best_of_each_reading
from .alternatives import Alternative

PEAKS, WEAK_PEAKS = (12, 0.08, 0.02), (60, 0.3, 0.06)  # how many are kept, and how many degrees or metres apart
CONTENDER, TIED = 0.75, 0.85  # of the best score
RULED_IN, RULED_OUT = 1.3, 2.3  # standard deviations by which a rival trails: up to the first it counts in full
SHARP = 1.0  # standard deviations of the fine map: sensors that score less there are refined on the middle one
FAR_M, AS_HIGH = 0.15, (0.93, 0.97)  # a peak this far away counts if its score is that share of the best
WEAK_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Contest:
    """The highest peak, its rivals, and the standard deviations by which each trails it."""

    best: Candidate
    rivals: list[Candidate]
    trails: np.ndarray
    level: int  # the finest that the sensors are sharp enough for

    def centre(self, pairing: Pairing, hint: np.ndarray | None, is_sure: bool) -> np.ndarray:
        """The step from the highest peak to the mean of all, weighed by the data and by how usual each mount is.

        Once the search is sure of the camera, a usual mount no longer makes up for a clearly lower score.
        """
        peaks = (self.best, *self.rivals)
        poses = [peak.pose for peak in peaks]
        is_low = [is_sure and one.timing == self.best.timing and one.score < TIED * self.best.score for one in peaks]
        logs = -(np.r_[0, self.trails] ** 2) / 2 - [oddness(pairing.motion.scanner, pose, hint) for pose in poses]
        weights = np.exp(logs - logs.max()) * (np.r_[0, self.trails] < RULED_OUT + 1) * np.logical_not(is_low)
        return np.average([local_coordinates(self.best.pose, pose) for pose in poses], 0, weights + 1e-12)

    def alternatives(self, pose: np.ndarray) -> list[Alternative]:
        """All the peaks, seen from this pose."""
        weights = [float(np.interp(trail, (RULED_IN, RULED_OUT), (1, 0))) for trail in (0, *self.trails)]
        # Along a corridor the score is flat, and the best of many equal peaks leads the rest by luck alone.
        for n, rival in enumerate(self.rivals, 1):
            if rival.timing == self.best.timing and distance(rival.pose, self.best.pose)[1] > FAR_M:
                weights[n] = max(weights[n], float(np.interp(rival.score / self.best.score, AS_HIGH, (0, 1))))
        peaks = zip((self.best, *self.rivals), weights, strict=True)
        return [Alternative(local_coordinates(pose, peak.pose), weight) for peak, weight in peaks]


def contest(
    pairing: Pairing, start: Candidate, others: list[Candidate], hint: np.ndarray | None, weak: bool
) -> Contest:
    """`others` are peaks that the search met. Where the evidence is `weak`, many more starts are tried."""
    timing, middle = start.timing, pairing.match(MIDDLE, start.timing)
    starts = [start.pose, *(other.pose for other in others if other.timing.reading == timing.reading)]
    peaks = middle.climb(starts)
    for seed in range(WEAK_ROUNDS * weak):
        peaks += scatter(
            pairing, timing, max(peaks, key=lambda peak: peak.score).pose if seed else start.pose, hint, seed
        )
    peaks = _contenders(peaks + hop(pairing, timing, max(peaks, key=lambda peak: peak.score).pose, SHORT_HOPS), weak)
    level = FINE if _sharpness(pairing, timing, peaks[0].pose) > SHARP else MIDDLE
    if level == FINE:
        fine = pairing.match(FINE, timing).climb([peak.pose for peak in peaks], 8)
        both = zip(fine, middle.climb([peak.pose for peak in fine], 0), strict=True)
        peaks = _contenders([Peak(a.pose, a.score + b.score) for a, b in both], weak)
    best, *rivals = (Candidate(peak.pose, timing, peak.score) for peak in peaks)
    for other in best_of_each_reading(others):
        if other.timing.reading != timing.reading and other.score > CONTENDER * start.score:
            rivals.append(replace(other, pose=pairing.match(level, other.timing).climb([other.pose], 8)[0].pose))
    return Contest(best, rivals, _trails(pairing, best, rivals, level), level)


def _sharpness(pairing: Pairing, timing: Timing, pose: np.ndarray) -> float:
    """The mean score of the precisely placed edges on the fine map."""
    match = pairing.match(FINE, timing)
    view = View(match, match.climb([pose], 6)[0].pose)
    return float(view.scores()[0, view.blurs == 0].sum() / (view.weights[view.blurs == 0].sum() + 1e-9))


def _contenders(peaks: list[Peak], weak: bool) -> list[Peak]:
    best, *rest = distinct(peaks, *(WEAK_PEAKS if weak else PEAKS))
    return [best, *(peak for peak in rest if peak.score > CONTENDER * best.score)]


def _trails(pairing: Pairing, best: Candidate, rivals: list[Candidate], level: int) -> np.ndarray:
    """A lead counts by how evenly it is spread over the image's tiles, and over the frames' tiles."""
    if not rivals:
        return np.empty(0)
    view = View(pairing.match(level, best.timing), best.pose)
    measured, own, trails = pairing.samples[level][view.index], view.scores()[0], []
    for rival in rivals:
        points = (
            view.samples.points
            if rival.timing == best.timing
            else pairing.motion.corrected(measured, rival.timing).points
        )
        lead, variance = own - view.scores_of(points, rival.pose), 1e-12
        for groups in (view.tiles, view.tiles * pairing.frame_count + view.samples.frames):
            sums, shares = np.bincount(groups, lead), np.bincount(groups, view.weights)
            variance = max(variance, ((sums - shares * sums.sum() / (shares.sum() + 1e-12)) ** 2).sum())
        trails.append(max(0, lead.sum() / np.sqrt(variance)))
    return np.array(trails)
