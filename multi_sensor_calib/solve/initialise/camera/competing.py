"""The maxima around the best pose, and how firmly the data rules each one out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....model.pose import distance, local_coordinates
from ...frontend.edges.image_edges import FINE, MIDDLE
from ...problem import Alternative
from ...problem.edges.alignment import EdgeAlignment, Hypothesis, ProjectedEdges
from .maximise import distinct, highest, maximise
from .motion import MotionEstimate
from .ranking import SearchResult, negative_log_prior
from .search import restart_randomly
from .timing import best_of_each_sweep_model, with_offset

KEPT, KEPT_IF_WEAK = (12, 0.08, 0.02), (60, 0.3, 0.06)  # how many maxima, and how many degrees or metres apart
WEAK_RATIO, MIN_SIGNIFICANCE = 1.8, 6.0  # under this peak ratio, and over this significance, more starts pay off
CONTENDER_SHARE, TIE_SHARE = 0.75, 0.85  # of the best score
RULED_OUT_SIGMAS = (1.3, 2.3)  # a maximum that trails by the first still counts in full, and by the second not at all
SHARP_SCORE = 1.0  # the mean score on the fine map, under which the sensors are too blunt for it
FAR_M, AS_HIGH = 0.15, (0.93, 0.97)  # a maximum this far away also counts by its score, as a share of the best


class CompetingMaxima(NamedTuple):
    """The maxima, highest first, on the finest `level` that the sensors allow, and the z-scores by which they trail.

    `alignment` is the one on which they were compared: it has the fitted velocities in place of missing odometry.
    """

    alignment: EdgeAlignment
    maxima: list[Hypothesis]
    z_scores: np.ndarray
    level: int

    def mean_step(self, is_conclusive: bool) -> np.ndarray:
        """Return the step from the highest maximum to the posterior mean of all, under the prior of usual mounts.

        After a conclusive search, a usual mount no longer makes up for a clearly lower score.
        """
        best, is_possible = self.maxima[0], self.z_scores < RULED_OUT_SIGMAS[1] + 1
        if is_conclusive:
            is_possible &= [one.deskew != best.deskew or one.score >= TIE_SHARE * best.score for one in self.maxima]
        logs = -(self.z_scores**2) / 2 - [negative_log_prior(self.alignment, one.pose) for one in self.maxima]
        weights = np.where(is_possible, np.exp(logs - logs.max()), 0) + 1e-12
        return np.average([local_coordinates(best.pose, one.pose) for one in self.maxima], 0, weights)

    def alternatives(self, pose: np.ndarray) -> list[Alternative]:
        """Return all the maxima, as seen from this pose."""
        best, alternatives = self.maxima[0], []
        for one, weight in zip(self.maxima, np.interp(self.z_scores, RULED_OUT_SIGMAS, (1, 0)), strict=True):
            # Along a corridor the score is flat, and the best of many equal maxima leads the rest by luck alone.
            if one.deskew == best.deskew and distance(one.pose, best.pose)[1] > FAR_M:
                weight = max(weight, np.interp(one.score / best.score, AS_HIGH, (0, 1)))
            alternatives.append(Alternative(local_coordinates(pose, one.pose), weight))
        return alternatives


def competing_maxima(alignment: EdgeAlignment, search: SearchResult, motion: MotionEstimate) -> CompetingMaxima:
    """Compare the maxima that the search met, and those nearby, under the motion that has been estimated."""
    start, others, options = motion.start, [], motion.blocks.options
    for other in search.neighbours:
        other = replace(other, deskew=replace(other.deskew, readout=start.deskew.readout))
        keeps_offset = motion.is_offset_observable and other.deskew.sweep_model != start.deskew.sweep_model
        others.append(other if keeps_offset else with_offset(alignment, other, start.deskew.offset))
    if motion.is_driving and not alignment.motion.is_moving:
        deskew = replace(alignment.motion.deskew_without_odometry(start.pose), readout=start.deskew.readout)
        alignment = replace(alignment, motion=alignment.motion.with_velocities(motion.velocities))
        start, *others = (replace(one, deskew=deskew) for one in (start, *others))

    middle, sweep_model = alignment.at(MIDDLE, start.deskew), start.deskew.sweep_model
    maxima = maximise(middle, [one.pose for one in (start, *others) if one.deskew.sweep_model == sweep_model], 15)
    is_weak = search.peak_ratio < WEAK_RATIO and search.significance > MIN_SIGNIFICANCE
    if is_weak:
        for seed in range(options.random_restart_rounds):
            maxima += restart_randomly(alignment, highest(maxima) if seed else start, seed)
    maxima = _contenders(maxima, is_weak)
    level = FINE if _sharpness(alignment, maxima[0]) > SHARP_SCORE else MIDDLE
    if level == FINE:
        fine = maximise(alignment.at(FINE, start.deskew), [one.pose for one in maxima], 8)
        on_both = zip(fine, maximise(middle, [one.pose for one in fine], 0), strict=True)
        maxima = _contenders([replace(one, score=one.score + coarser.score) for one, coarser in on_both], is_weak)
    for other in best_of_each_sweep_model(others):
        if other.deskew.sweep_model != sweep_model and other.score > CONTENDER_SHARE * start.score:
            maxima += maximise(alignment.at(level, other.deskew), [other.pose], 8)
    return CompetingMaxima(alignment, maxima, _z_scores(alignment, maxima, level), level)


def _sharpness(alignment: EdgeAlignment, maximum: Hypothesis) -> float:
    """Return the mean score, on the fine map, of the edges that the scans place precisely."""
    level = alignment.at(FINE, maximum.deskew)
    view = ProjectedEdges(level, maximise(level, [maximum.pose], 6)[0].pose)
    return float(view.scores()[view.coarsening == 0].sum() / (view.weights[view.coarsening == 0].sum() + 1e-9))


def _contenders(maxima: list[Hypothesis], is_weak: bool) -> list[Hypothesis]:
    best, *rest = distinct(maxima, *(KEPT_IF_WEAK if is_weak else KEPT))
    return [best, *(one for one in rest if one.score > CONTENDER_SHARE * best.score)]


def _z_scores(alignment: EdgeAlignment, maxima: list[Hypothesis], level: int) -> np.ndarray:
    """Return by how many standard errors each maximum trails the first, clustered by tile or by tile and frame."""
    best, z_scores = maxima[0], np.zeros(len(maxima))
    view = ProjectedEdges(alignment.at(level, best.deskew), best.pose)
    measured, best_scores, tiles = alignment.pyramid[level][view.index], view.scores(), view.tiles()
    for n, other in enumerate(maxima[1:], 1):
        edges = view.edges if other.deskew == best.deskew else alignment.motion.deskewed(measured, other.deskew)
        differences, variance = best_scores - view.scores_at(edges.points, other.pose), 1e-12
        for clusters in (tiles, tiles * len(alignment.frames) + view.edges.frames):
            sums, weights = np.bincount(clusters, differences), np.bincount(clusters, view.weights)
            variance = max(variance, ((sums - weights * sums.sum() / (weights.sum() + 1e-12)) ** 2).sum())
        z_scores[n] = max(0, differences.sum() / np.sqrt(variance))
    return z_scores
