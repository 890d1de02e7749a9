"""Which of the maxima that a search found is the answer, by its score and a prior of usual mounts, and how clearly."""

from typing import NamedTuple

import numpy as np

from ...frontend.edges.image_edges import MIDDLE
from ...options import SolverOptions
from ...problem.edges.alignment import EdgeAlignment, Hypothesis, ProjectedEdges
from .stages import pitch_and_roll
from .timing import search_timing

DISTINCT_DEG = 4.0  # a pose that is rotated this far is another answer, not a neighbouring maximum
SHIFTS, SHIFT_RANGE_DEG, SHIFTED_EDGES = 48, (1.5, 15), 8000  # of the images, to sample the scores of wrong poses
MAX_PEAK_RATIO = 10.0
WRONG_POSE_SIGMAS = 5  # the best wrong pose scores about this many standard deviations
AHEAD_M, BELOW_M = 0.25, 0.25  # of the scanner, so that neither is in the other's way
# Student-t distributions of the horizontal distance, height, pitch and roll: their scales, and their tails' exponents.
SCALES, EXPONENTS = np.array([0.45, 0.3, np.radians(4), np.radians(2.5)]), np.array([2.5, 2.0, 1.5, 1.5])
NOT_UPRIGHT = 3.0  # minus the log odds of a camera on its side or upside down


class SearchResult(NamedTuple):
    """The best hypothesis, the maxima near it, and the stage after which the search gave it.

    `significance` is its score in standard deviations of wrong poses' scores, and `peak_ratio` is its score over that
    of the best distinct pose.
    """

    best: Hypothesis
    neighbours: list[Hypothesis]
    significance: float
    peak_ratio: float
    stage: str

    def is_unambiguous(self, options: SolverOptions) -> bool:
        return self._reaches(options.unambiguous)

    def is_conclusive(self, options: SolverOptions) -> bool:
        """Return whether further stages of the search could hardly find a better pose."""
        return self._reaches(options.conclusive)

    def _reaches(self, limits: tuple[tuple[float, float], ...]) -> bool:
        return any(self.significance >= least and self.peak_ratio >= ratio for least, ratio in limits)


def rank(alignment: EdgeAlignment, maxima: list[Hypothesis], stage: str) -> SearchResult:
    """Choose among maxima, which are sorted best first, and find the chosen one's timing."""
    leader = _most_probable(alignment, maxima)
    nearby, competing_score = _split(maxima, leader)
    best, *neighbours = search_timing(alignment, leader)
    if best.deskew.sweep_model == leader.deskew.sweep_model:
        neighbours += nearby
    peak_ratio = best.score / max(competing_score, best.score / MAX_PEAK_RATIO, 1e-9)
    return SearchResult(best, neighbours, significance(alignment, best), peak_ratio, stage)


def _split(maxima: list[Hypothesis], leader: Hypothesis) -> tuple[list[Hypothesis], float]:
    """Return the maxima that look the leader's way, and the best score among the others."""
    traces = np.einsum("kij,ij->k", np.array([one.pose[:3, :3] for one in maxima]), leader.pose[:3, :3])
    is_near = traces > 1 + 2 * np.cos(np.radians(DISTINCT_DEG))
    competing_score = max((maxima[n].score for n in np.flatnonzero(~is_near)), default=0.0)
    return [maxima[n] for n in np.flatnonzero(is_near)], competing_score


def _most_probable(alignment: EdgeAlignment, maxima: list[Hypothesis]) -> Hypothesis:
    """Return the maximum a posteriori: the highest or, where none stands out, one that is also a usual mount."""
    sigma = _split(maxima, maxima[0])[1] / WRONG_POSE_SIGMAS + 1e-6
    return max(maxima, key=lambda one: (max(one.score, 0) / sigma) ** 2 / 2 - negative_log_prior(alignment, one.pose))


def significance(alignment: EdgeAlignment, maximum: Hypothesis) -> float:
    """Return the score over its RMS when all the images are shifted together, so that a repeated scene counts once."""
    level = alignment.at(MIDDLE, maximum.deskew).in_view(maximum.pose, 0).subsampled(SHIFTED_EDGES)
    view, random = ProjectedEdges(level, maximum.pose), np.random.default_rng(0)
    if not len(view.edges):
        return 0.0
    corner, size = view.pixels.min(1, keepdims=True), np.ptp(view.pixels, axis=1, keepdims=True) + 1
    lengths = np.radians(random.uniform(*SHIFT_RANGE_DEG, SHIFTS)) / view.grid.pixel_angle
    angles, wrong_scores = random.uniform(0, 2 * np.pi, SHIFTS), []
    for shift in (lengths * [np.cos(angles), np.sin(angles)]).astype(np.float32).T:
        shifted = view.pixels + shift[:, None]
        wrong_scores.append(view.scores(shifted - np.floor((shifted - corner) / size) * size).sum())
    return float(view.scores().sum() / (np.sqrt(np.mean(np.square(wrong_scores))) + 1e-6))


def usual_position(alignment: EdgeAlignment, pose: np.ndarray) -> np.ndarray:
    """Return the hint's position or, without one, the usual position of a camera that looks this way."""
    scanner, hint = alignment.motion.scanner, alignment.hint
    return scanner.position + AHEAD_M * pose[:3, 2] - BELOW_M * scanner.up if hint is None else hint[:3, 3]


def negative_log_prior(alignment: EdgeAlignment, pose: np.ndarray) -> float:
    offset, up = pose[:3, 3] - usual_position(alignment, pose), alignment.motion.scanner.up
    pitch, roll = pitch_and_roll(up @ pose[:3, :3])
    roll_from_square = (roll + np.pi / 4) % (np.pi / 2) - np.pi / 4
    errors = np.linalg.norm(offset - (offset @ up) * up), offset @ up, pitch, roll_from_square
    return float(np.log1p((errors / SCALES) ** 2) @ EXPONENTS + (NOT_UPRIGHT if abs(roll) > np.pi / 4 else 0))
