"""Tests a scene's frames against each other, since a sensor may have moved while they were recorded."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...model.lens_errors import FOCAL
from ...model.pose import distance, local_coordinates
from ..estimate import Estimate
from ..frontend.edges.image_edges import MIDDLE
from ..initialise.camera.outlier_frames import outlier_groups
from ..initialise.camera.ranking import DISTINCT_DEG, SearchResult, significance
from ..initialise.camera.stages import AT_HINT, NEAR_HINT, SearchStage
from ..problem import Alternative, inflated
from ..problem.edges.alignment import ProjectedEdges
from ..verdict.consistency import MOVED_CHI_SQUARE, moved, squared_distance, zoomed
from ..verdict.scene import REAL_SIGNIFICANCE
from ..verdict.stretches import contradicted_later
from .scene_lens import LensFit
from .scene_pair import ScenePair
from .scene_solution import SceneSolution

MIN_SIGNIFICANCE = 6.0  # frames that would reach less at the right pose prove nothing by not fitting
CHANCE_SIGNIFICANCE = 2.0  # frames with less do not fit the pose at all
SUSPECT_CHI_SQUARES = (17.0, MOVED_CHI_SQUARE)  # the bounds start to reach a group's own pose, and reach it in full

logger = logging.getLogger(__name__)


def checked_for_moves(pair: ScenePair, solution: SceneSolution, search: SearchResult, whole: Estimate) -> Estimate:
    """Return the failure of a sensor that moved, or else the whole estimate, with bounds that allow for a move."""
    alignment, best = solution.maxima.alignment, replace(solution.maxima.maxima[0], pose=solution.hypothesis.pose)
    if len(alignment.frames) < 2 or search.significance < MIN_SIGNIFICANCE:
        return whole
    groups = outlier_groups(alignment, best)
    if not groups:
        return whole
    pair.announce("comparing frames")
    if solution.motion.is_offset_observable:  # fewer frames may not show it, and must not fall back on the stamps
        pair = replace(pair, settings=replace(pair.settings, sync_tolerance=None))
    for group in groups[:1] if groups[0].frames == groups[-1].frames else groups:
        hint = best.pose if group.pose is None else group.pose
        found = _from_frames(replace(pair, hint=hint), group.frames, [AT_HINT, NEAR_HINT])
        logger.info("%s: frames %s fit otherwise: %s", pair.camera.key, group.frames, found and found[0].diagnostics)
        if found:
            theirs, their_lens = found
            break
    else:
        return _without_pose(pair, solution, search, sorted({n for group in groups for n in group.frames}), whole)
    assert theirs.pose is not None and whole.pose is not None and whole.covariance is not None
    [group] = outlier_groups(alignment, best, [theirs.pose]) or [group]  # their own pose tells the frames apart best
    theirs = replace(theirs, frames=tuple(group.frames))
    other_frames = [frame for frame in alignment.frames if frame not in group.frames]
    found = _from_frames(replace(pair, hint=best.pose), other_frames, [AT_HINT])
    if found is None:
        return whole
    others, other_lens = found
    chi_square = squared_distance(theirs, others)
    logger.info("%s: the two groups of frames differ by a chi-square of %.0f", pair.camera.key, chi_square)
    frames, zoom = pair.camera.all_frames, their_lens.errors[FOCAL] - other_lens.errors[FOCAL]
    zoom_sigma = np.sqrt((their_lens.covariance + other_lens.covariance)[FOCAL, FOCAL])
    logger.info("%s: their focal lengths differ by %.4f ± %.4f", pair.camera.key, zoom, zoom_sigma)
    if failure := moved(theirs, others, frames) or zoomed(theirs, others, frames, zoom, zoom_sigma):
        return replace(failure, residuals=whole.residuals)
    latest = max(theirs, others, key=lambda estimate: max(estimate.frames))
    # Groups that agree with each other and not with the whole show that the whole lies on a lesser maximum.
    doubts = [(latest, chi_square), *((group, squared_distance(group, whole)) for group in (theirs, others))]
    alternatives = [
        Alternative(local_coordinates(whole.pose, group.pose), float(np.interp(doubt, SUSPECT_CHI_SQUARES, (0, 1))))
        for group, doubt in doubts
        if group.pose is not None
    ]
    return whole.with_covariance(inflated(whole.covariance, alternatives))


def _from_frames(pair: ScenePair, frames: list[int], stages: list[SearchStage]) -> tuple[Estimate, LensFit] | None:
    """Return the estimate and the lens from these frames alone, if they give an unambiguous pose."""
    alignment = pair.alignment(frames)
    search = pair.search(alignment, stages)
    if search is None or not search.is_unambiguous(pair.options):
        return None
    assert pair.hint is not None
    if search.significance < REAL_SIGNIFICANCE and distance(search.best.pose, pair.hint)[0] > DISTINCT_DEG:
        return None  # among all headings, a few frames find such a pose by chance
    with suppress(np.linalg.LinAlgError):
        solution = pair.solve(alignment, search)
        estimate = pair.estimate(alignment, search, solution)
        return None if estimate.reason else (estimate, solution.lens)
    return None


def _without_pose(
    pair: ScenePair, solution: SceneSolution, search: SearchResult, frames: list[int], whole: Estimate
) -> Estimate:
    """Return a failure if the last frames fit neither a pose of their own nor that of the others."""
    alignment = solution.maxima.alignment
    fitting = [frame for frame in alignment.frames if frame not in frames]
    trailing = [frame for frame in frames if frame > max(fitting, default=np.inf)]
    edges = ProjectedEdges(alignment.at(MIDDLE, solution.hypothesis.deskew), solution.hypothesis.pose).edges
    share = edges.weights[np.isin(np.array(alignment.frames)[edges.frames], trailing)].sum() / edges.weights.sum()
    expected = search.significance * np.sqrt(share / (1 - share))  # the other frames alone gave the whole's
    if whole.reason or expected < MIN_SIGNIFICANCE:
        return whole
    if significance(pair.alignment(trailing), solution.hypothesis) > CHANCE_SIGNIFICANCE:
        return whole
    return contradicted_later(replace(whole, frames=tuple(fitting)), trailing[0], pair.camera.all_frames)
