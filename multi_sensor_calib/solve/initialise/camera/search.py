"""Finds a camera with no guess, stage by stage, and restarts along the ridges where rotation offsets translation."""

import logging
from collections.abc import Callable, Iterable

import numpy as np

from ....compute.sampling import evenly
from ....model.pose import distance, frame_about, retract
from ...frontend.edges.image_edges import COARSE, MIDDLE, SEARCH
from ...options import SolverOptions
from ...problem.edges.alignment import AlignmentLevel, EdgeAlignment, Hypothesis, ProjectedEdges
from .headings import best_headings
from .maximise import distinct, highest, maximise
from .ranking import DISTINCT_DEG, SearchResult, rank, usual_position
from .stages import MAX_BASELINE_M, SearchSpace, SearchStage, far_positions

STARTS_TIMES_FRAMES, MIN_STARTS = 400, 50  # with few frames, the right start ranks lower and costs less
MAX_DRIFT_M = 2.0  # a start that ends further away has run off along a ridge
MAX_MAXIMA, SAME_MAXIMUM = 150, (0.3, 0.1)  # how many are kept, and within how many degrees and metres two are one
PROMISING_SHARE = 0.6  # of the best score: from a maximum this high, a higher one may be a hop away
MAX_HOPS, MIN_HOP_GAIN = 3, 1.02
AXIS_SHARES = np.diag([0.6, 0.4, 1])  # the optical axis allows the longest moves
MAX_EDGES, MAX_FINALISTS, VIEW_MARGIN = 7000, 8, np.radians(6)  # with more edges, only the best restarts use them all
HOP_TRANSLATIONS, HOP_ROTATIONS = (0.035, 0.07), np.radians([1.2, 2.8])  # shares of the depth; pitches and rolls
RANDOM_STARTS = 48
RANDOM_TRANSLATIONS, RANDOM_ROTATIONS = np.array([0.025, 0.018, 0.03]), np.radians([1.0, 0.4, 1.0])  # σ, likewise

logger = logging.getLogger(__name__)


def search_camera(
    alignment: EdgeAlignment, stages: Iterable[SearchStage], options: SolverOptions, announce: Callable[[str], None]
) -> SearchResult | None:
    """Return the best pose that the stages find, or None if the images and the scans have no edges to compare."""
    if not len(alignment.pyramid[MIDDLE]):
        return None
    space, deskew = SearchSpace(alignment), alignment.motion.initial_deskew()
    frame_count, maxima, result = len(alignment.frames), list[Hypothesis](), None
    for stage in stages:
        if stage.name in options.skipped_stages or space.step >= stage.max_step:
            continue
        for grid in stage.grids(space):
            announce(stage.name)
            level, frames = alignment.at(stage.level, deskew), np.array(evenly(range(frame_count), stage.frames))
            count = stage.starts or max(MIN_STARTS, STARTS_TIMES_FRAMES // frame_count)
            starts = best_headings(level, grid, frames, count)
            found = _narrow_down(alignment, level, starts, options.basin_hopping)
            maxima = distinct(maxima + found, MAX_MAXIMA, *SAME_MAXIMUM)
            if not maxima or maxima[0].score <= 0:
                continue
            result = rank(alignment, maxima, stage.name)
            if result.is_conclusive(options) and options.position_restarts:
                top_score, origin = maxima[0].score, Hypothesis(result.best.pose, deskew, 0)
                maxima = distinct(maxima + restart_positions(alignment, origin), MAX_MAXIMA, *SAME_MAXIMUM)
                if maxima[0].score > top_score and distance(maxima[0].pose, origin.pose)[1] > SAME_MAXIMUM[1]:
                    maxima = distinct(maxima + basin_hop(alignment, maxima[0]), MAX_MAXIMA, *SAME_MAXIMUM)
                    result = rank(alignment, maxima, stage.name)
            evidence = stage.name, result.significance, result.peak_ratio
            logger.info("%s: searched %s: significance %.1f, peak ratio %.2f", alignment.pair.child, *evidence)
            if result.is_conclusive(options):
                return result
    return result


def _narrow_down(alignment: EdgeAlignment, level: AlignmentLevel, starts: np.ndarray, hops: bool) -> list[Hypothesis]:
    """Maximise from many starts on a coarse level, from ever fewer on finer ones, and then hop from the best."""

    def on_level(number: int, maxima: list[Hypothesis], iterations: int) -> list[Hypothesis]:
        return maximise(alignment.at(number, level.deskew), [maximum.pose for maximum in maxima], iterations)

    maxima = [Hypothesis(pose, level.deskew, 0) for pose in starts]
    if level.level > COARSE + 1:
        maxima = on_level(level.level - 1, on_level(level.level, maxima, 5), 6)
    ends = zip(on_level(COARSE, maxima, 8), starts, strict=True)
    maxima = [end for end, start in ends if np.linalg.norm(end.pose[:3, 3] - start[:3, 3]) < MAX_DRIFT_M]
    count = len(starts) // 8
    maxima = distinct(maxima, count, 0.5, 0.15) + distinct(maxima, count, DISTINCT_DEG, np.inf)[1:]
    maxima = distinct(on_level(MIDDLE, maxima, 10), len(maxima), *SAME_MAXIMUM)
    if not maxima or not hops:
        return maxima
    best = maxima[0]
    for leader in distinct(maxima, max(2, len(starts) // 30), DISTINCT_DEG / 2, np.inf):
        if leader.score > PROMISING_SHARE * best.score:
            maxima += basin_hop(alignment, leader)
    for _ in range(MAX_HOPS):
        if highest(maxima).score < MIN_HOP_GAIN * best.score:
            break
        best = highest(maxima)
        maxima += basin_hop(alignment, best)
    return maxima


def basin_hop(alignment: EdgeAlignment, start: Hypothesis) -> list[Hypothesis]:
    """Return the maxima that fixed hops along the ridges lead to."""
    depth = ProjectedEdges(alignment.at(COARSE, start.deskew), start.pose).depth
    translations = np.vstack([sign * share * depth * AXIS_SHARES for share in HOP_TRANSLATIONS for sign in (1, -1)])
    axes = _level_axes(alignment, start.pose)[[0, 2]]  # vertical edges outnumber the rest, and leave these two weak
    rotations = np.vstack([sign * angle * axes for angle in HOP_ROTATIONS for sign in (1, -1)])
    steps = np.vstack([_ridge_steps(translations, depth), np.c_[rotations, np.zeros_like(rotations)]])
    return _maxima(alignment, start, [retract(start.pose, step) for step in steps], depth, (COARSE, MIDDLE))


def restart_positions(alignment: EdgeAlignment, start: Hypothesis) -> list[Hypothesis]:
    """Return the maxima from every position within reach: far things alone give a clear one that is metres off."""
    scanner, level = alignment.motion.scanner, alignment.at(SEARCH, start.deskew).in_view(start.pose, np.radians(15))
    depth = ProjectedEdges(level, start.pose).depth
    offsets = far_positions(0.04 * depth, 100)[0] @ frame_about(scanner.up).T
    positions = scanner.position + offsets
    if np.linalg.norm(start.pose[:3, 3] - scanner.position) > MAX_BASELINE_M:
        positions = np.vstack([positions, start.pose[:3, 3] + offsets])
    poses = np.tile(start.pose, (len(positions), 1, 1))
    poses[:, :3, 3] = positions
    finalists = distinct(maximise(level.subsampled(3000), poses, 8), 12, 0.5, 0.2)
    return _maxima(alignment, start, [finalist.pose for finalist in finalists], depth, (COARSE, MIDDLE))


def restart_randomly(alignment: EdgeAlignment, start: Hypothesis, seed: int) -> list[Hypothesis]:
    """Return the maxima from random starts, half around the pose and half around a camera's usual position."""
    pose, random = start.pose, np.random.default_rng(seed)
    depth = ProjectedEdges(alignment.at(COARSE, start.deskew), pose).depth
    translations = random.normal(size=(RANDOM_STARTS, 3)) * RANDOM_TRANSLATIONS * min(depth, 15)
    translations[::2] += (usual_position(alignment, pose) - pose[:3, 3]) @ pose[:3, :3]
    steps = _ridge_steps(translations, depth)
    steps[:, :3] += (random.normal(size=translations.shape) * RANDOM_ROTATIONS) @ _level_axes(alignment, pose)
    poses, third = [retract(pose, step) for step in steps], RANDOM_STARTS // 3
    direct = _maxima(alignment, start, poses[:third], depth, (MIDDLE,))
    return direct + _maxima(alignment, start, poses[third:], depth, (COARSE, MIDDLE))


def _level_axes(alignment: EdgeAlignment, pose: np.ndarray) -> np.ndarray:
    """Return, in the camera's frame, the image's horizontal axis, its vertical axis, and the optical axis."""
    x, y, _ = np.abs(alignment.motion.scanner.up @ pose[:3, :3])
    return np.eye(3)[[0, 1, 2] if y >= x else [1, 0, 2]]


def _ridge_steps(translations: np.ndarray, depth: float) -> np.ndarray:
    """Return steps that translate the camera, and rotate it so that what lies at this depth stays put."""
    return np.c_[translations[:, [1, 0, 2]] * [1, -1, 0] / depth, translations]


def _maxima(
    alignment: EdgeAlignment, origin: Hypothesis, poses: list[np.ndarray], depth: float, levels: tuple[int, ...]
) -> list[Hypothesis]:
    """Return the distinct maxima above poses that lie around `origin`, from coarse to fine."""
    for number in levels:
        level = alignment.at(number, origin.deskew)
        is_large = len(level.edges) > MAX_EDGES
        sample = level.in_view(origin.pose, VIEW_MARGIN).subsampled(MAX_EDGES) if is_large else level
        count = MAX_FINALISTS if is_large else len(poses)
        maxima = distinct(maximise(sample, poses, 10), count, 0.06 * 2**number, 0.001 * 2**number * depth)
        poses = [maximum.pose for maximum in maxima]
    return maximise(level, poses, 4) if is_large else maxima
