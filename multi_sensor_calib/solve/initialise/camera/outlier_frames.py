"""Finds the frames that do not fit a camera's pose as the others do, as after a knock."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...frontend.edges.image_edges import COARSE, MIDDLE
from ...problem.edges.alignment import EdgeAlignment, Hypothesis, ProjectedEdges
from .maximise import distinct, maximise

VIEW_MARGIN = np.radians(3)
MAX_EDGES, MAX_CANDIDATES = 12_000, 6
SWITCH_COST = 0.1  # of a well-fitting frame's score, for each change of pose from one frame to the next
MIN_GAIN_SHARE = 0.3  # of the frames' score at their own pose; fitting noise alone gains less
FITTING_SHARE = 0.3  # of the typical score for each edge: a frame that has less fits no better than by chance
WELL_FITTING = 0.8  # the quantile of the frames that is taken as typical, since most may have been knocked


class FrameGroup(NamedTuple):
    """Positions in the input, the pose that those frames prefer or None if they only fit badly, and what they gain."""

    frames: list[int]
    pose: np.ndarray | None
    gain: float


def outlier_groups(
    alignment: EdgeAlignment, best: Hypothesis, poses: list[np.ndarray] | None = None
) -> list[FrameGroup]:
    """Return the frames that gain most from one of these poses, or by default from any pose nearby.

    By default, the frames that fit no better than by chance are a group too. The group that gains more comes first. A
    lone frame before the last is only an outlier, which says nothing against the pose.
    """
    count = len(alignment.frames)
    level = alignment.at(MIDDLE, best.deskew).in_view(best.pose, VIEW_MARGIN).subsampled(MAX_EDGES)

    def by_frame(pose: np.ndarray) -> list[np.ndarray]:
        view = ProjectedEdges(level, pose)
        return [np.bincount(view.edges.frames, values, count) for values in (view.scores(), view.weights)]

    scores, weights = by_frame(best.pose)
    expected = weights * np.quantile(scores / (weights + 1e-9), WELL_FITTING)

    def group(pose: np.ndarray | None) -> FrameGroup:
        other_scores = FITTING_SHARE * expected if pose is None else by_frame(pose)[0]
        gains = other_scores - scores
        prefers = best_labels(gains, SWITCH_COST * float(np.median(expected)))
        is_group = not prefers.all() and (prefers[-1] or prefers.sum() > 1)
        gain = gains[prefers].sum() * (is_group and gains[prefers].sum() > MIN_GAIN_SHARE * other_scores[prefers].sum())
        return FrameGroup(np.array(alignment.frames)[prefers].tolist(), pose, float(gain))

    groups = [max(map(group, poses or _own_poses(alignment, best)), key=lambda one: one.gain)]
    if not poses:
        groups.append(group(None))
    return sorted((one for one in groups if one.gain > 0), key=lambda one: -one.gain)


def _own_poses(alignment: EdgeAlignment, best: Hypothesis) -> list[np.ndarray]:
    """Return the maxima nearest to the pose of stretches at the start and the end, of ever fewer frames."""
    levels = [alignment.at(level, best.deskew).in_view(best.pose, VIEW_MARGIN) for level in (COARSE, MIDDLE)]
    count, maxima = len(alignment.frames), []
    lengths = {max(1, count // share) for share in (2, 4, count)}
    for first, last in [ends for length in lengths for ends in ((0, length), (count - length, count))]:
        own = best
        for level in levels:
            in_stretch = np.arange(*np.searchsorted(level.edges.frames, (first, last)))
            [own] = maximise(replace(level, edges=level.edges[in_stretch]).subsampled(MAX_EDGES // 3), [own.pose], 10)
        maxima.append(own)
    return [maximum.pose for maximum in distinct(maxima, MAX_CANDIDATES, 0.1, 0.03)]


def best_labels(gains: np.ndarray, switch_cost: float) -> np.ndarray:
    """Return which frames take the other pose, so that their gains less the cost of each switch are most (Viterbi)."""
    leads = np.zeros(len(gains))  # of the best labelling that ends on the other pose, over the best that does not
    for n, gain in enumerate(gains):
        leads[n] = gain + np.clip(leads[n - 1], -switch_cost, switch_cost) if n else gain
    labels = leads > 0
    for n in reversed(range(len(gains) - 1)):
        labels[n] = leads[n] > (-switch_cost if labels[n + 1] else switch_cost)
    return labels
