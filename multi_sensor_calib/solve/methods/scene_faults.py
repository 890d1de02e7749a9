"""Tests whether a scene fits better once a usual mistake is undone: wrong intrinsics, or mirrored data."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...model.lens import Intrinsics
from ..initialise.camera.ranking import SearchResult
from ..initialise.camera.stages import AT_HINT, LEVEL_MOUNTS
from ..problem.edges.alignment import EdgeAlignment
from ..verdict.intrinsics import Contradiction, common_mistakes, contradiction, nearby_intrinsics
from .scene_intrinsics import corrected_intrinsics
from .scene_pair import ScenePair
from .scene_solution import SceneSolution

TRIAL_FRAMES, TRIAL_STAGE = 4, LEVEL_MOUNTS._replace(starts=24)  # for a search with no hint
# The right description gives a significance of 12 to 25; in a narrow overlap, a wrong one reaches 8 by chance.
TRIAL_SIGNIFICANCE, TRIAL_PEAK_RATIO = 11.0, 2.0
TRIAL_GAIN = 1.08  # a focal length that is 2% off costs about a tenth of the score
OR_MOTION = "Wrong velocities, point times or a wrong readout_time can look the same, so check those too"
MIRRORED = (
    "the data fits only as a mirror image: either the images are flipped, or the cloud is left-handed, as some "
    "simulators give it. Flip the images back, or negate the cloud's y"
)


def description_fault(
    pair: ScenePair, alignment: EdgeAlignment, search: SearchResult, solution: SceneSolution
) -> Contradiction | None:
    """Return how the data contradicts the sensors' description, if it does."""
    given = pair.camera.intrinsics
    if search.significance < TRIAL_SIGNIFICANCE and _is_mirrored(pair):
        return Contradiction(MIRRORED)
    if pair.settings.refine_intrinsics:
        return None
    if not pair.is_clear(search, solution):
        return next(filter(None, (_trial(pair, other) for other in common_mistakes(given))), None)
    nearby = nearby_intrinsics(alignment, solution.hypothesis)
    found = _trial(replace(pair, hint=solution.hypothesis.pose), nearby, search) if nearby else None
    found = found or _with_correction(pair, contradiction(given, given, solution), search)
    return found._replace(reason=f"{found.reason}. {OR_MOTION}") if found and alignment.motion.is_moving else found


def _with_correction(pair: ScenePair, found: Contradiction | None, search: SearchResult) -> Contradiction | None:
    """Return the contradiction with intrinsics that are estimated in full, since the first fit may stop short."""
    if found is None or found.corrected is None:
        return found
    corrected = corrected_intrinsics(pair, found.corrected, search)
    return (corrected and contradiction(pair.camera.intrinsics, *corrected)) or found


def _trial(pair: ScenePair, other: Intrinsics, before: SearchResult | None = None) -> Contradiction | None:
    """Return the contradiction, if the camera is conclusively found with these intrinsics, and better than before."""
    stage, frames = (TRIAL_STAGE, pair.few_frames(TRIAL_FRAMES)) if pair.hint is None else (AT_HINT, [])
    alignment = pair.alignment(frames, other)
    search = pair.search(alignment, [stage._replace(name="other intrinsics")])
    if search is None or not search.is_conclusive(pair.options):
        return None
    if before:
        is_better = search.best.score >= TRIAL_GAIN * before.best.score and search.significance >= before.significance
    else:
        is_better = _is_beyond_chance(search)
    with suppress(np.linalg.LinAlgError):
        found = contradiction(pair.camera.intrinsics, other, pair.solve(alignment, search)) if is_better else None
        return _with_correction(pair, found, search)
    return None


def _is_mirrored(pair: ScenePair) -> bool:
    """Return whether the camera is found among the mirrored scans."""
    alignment = pair.alignment(pair.few_frames(2 * TRIAL_FRAMES))
    motion, deskew = alignment.motion, alignment.motion.initial_deskew()
    pyramid = [motion.mirrored(edges, deskew) for edges in alignment.pyramid]
    still = motion.with_velocities(np.zeros((len(alignment.frames), 2)))
    mirrored = replace(alignment, pyramid=pyramid, motion=still, hint=None)
    search = pair.search(mirrored, [LEVEL_MOUNTS._replace(name="mirrored scans")])
    return search is not None and _is_beyond_chance(search)


def _is_beyond_chance(search: SearchResult) -> bool:
    return search.significance >= TRIAL_SIGNIFICANCE and search.peak_ratio >= TRIAL_PEAK_RATIO
