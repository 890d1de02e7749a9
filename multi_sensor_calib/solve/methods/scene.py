"""The scene method: one camera against one LiDAR, from the edges of ordinary scenes. See docs/method.md."""

from dataclasses import replace

import numpy as np

from ...model.pose import distance, retract
from ...model.result import Profile
from ..estimate import Estimate
from ..frontend.edges.image_edges import COARSE
from ..initialise.camera.maximise import maximise
from ..initialise.camera.ranking import SearchResult
from ..initialise.camera.stages import AT_HINT, STAGES
from ..problem.edges.alignment import EdgeAlignment, Hypothesis
from ..verdict import scene as advice
from ..verdict.intrinsics import focal_length_fault
from .scene_faults import description_fault
from .scene_intrinsics import estimate_intrinsics
from .scene_moves import checked_for_moves
from .scene_pair import METHOD, ScenePair

HINT_SIGNIFICANCE, HINT_PEAK_RATIO = 9.0, 2.0  # a search at the hint meets few wrong poses, so it must lead by more
HINT_DISTANCE_M = 0.6  # a pose further from the hint is on a ridge, which may hold a higher maximum
PROFILE_OFFSETS = np.outer([2, 2, 2, 0.6, 0.6, 0.6], np.linspace(-1, 1, 13))  # degrees and metres


def measure_scene(pair: ScenePair) -> Estimate:
    """Look at the hint first, and then everywhere."""
    if failure := _obstacle(pair):
        return Estimate(METHOD, reason=failure, wants_more=False)
    pair.announce("reading images")
    if pair.settings.refine_intrinsics and pair.camera.lens_prior is None:
        pose = estimate_intrinsics(pair)
        if pose is None:
            return Estimate(
                METHOD, reason=advice.NO_LENS_FITS, frames=tuple(pair.lidar.scene_frames[pair.camera.key.id])
            )
        pair = replace(pair, hint=pose)
    alignment = pair.alignment()
    if search := pair.search(alignment, [AT_HINT]):
        is_clear = search.significance >= HINT_SIGNIFICANCE and search.peak_ratio >= HINT_PEAK_RATIO
        if is_clear and pair.hint is not None and distance(search.best.pose, pair.hint)[1] <= HINT_DISTANCE_M:
            return _conclude(pair, alignment, search)
    everywhere = replace(pair, cones=())
    alignment = everywhere.alignment() if pair.cones else alignment
    blank = advice.blank_images(alignment)
    if not blank and (search := pair.search(alignment, STAGES)):
        return _conclude(everywhere, alignment, search)
    return Estimate(METHOD, reason=blank or advice.no_match(alignment, None), frames=tuple(alignment.frames))


def _obstacle(pair: ScenePair) -> str:
    """Return why no search can be made, if none can."""
    camera, lidar = pair.camera.key.id, pair.lidar.key.id
    if not pair.lidar.scene_frames[camera]:
        return f"no frame has both an image of {camera!r} and a scan of {lidar!r}: record them together"
    if not pair.settings.refine_intrinsics and (fault := focal_length_fault(pair.camera.intrinsics)):
        return fault
    if pair.lidar.scanner is None:
        return f"the scans of {lidar!r} have next to no returns: check the LiDAR, and that its unit is metres"
    return ""


def _conclude(pair: ScenePair, alignment: EdgeAlignment, search: SearchResult) -> Estimate:
    """Refine the pose, and test the frames against each other and then the sensors' description against them."""
    pair.announce("refining")
    try:
        solution = pair.solve(alignment, search)
    except np.linalg.LinAlgError:
        return pair.estimate(alignment, search, None)
    estimate = checked_for_moves(pair, solution, search, pair.estimate(alignment, search, solution))
    if estimate.wants_more and (fault := description_fault(pair, alignment, search, solution)):
        estimate = replace(estimate, reason=fault.reason, corrected_intrinsics=fault.corrected, wants_more=False)
    if not estimate.reason:
        pair.camera.tile_angle = solution.factor.tile_angle
    return estimate if estimate.latest else replace(estimate, profiles=_profiles(alignment, solution.hypothesis))


def _profiles(alignment: EdgeAlignment, best: Hypothesis) -> tuple[Profile, ...]:
    """Return the score along each axis of a step, as a share of its highest value."""
    units = np.diag(np.repeat([np.radians(1), 1], 3))
    poses = [retract(best.pose, offset * units[axis]) for (axis, _), offset in np.ndenumerate(PROFILE_OFFSETS)]
    level = alignment.at(COARSE, best.deskew).in_view(best.pose, np.radians(3)).subsampled(3000)
    scores = np.reshape([scored.score for scored in maximise(level, poses, 0)], PROFILE_OFFSETS.shape)
    rows = zip(PROFILE_OFFSETS.round(3).tolist(), (scores / max(scores.max(), 1e-9)).round(3).tolist(), strict=True)
    return tuple(Profile(tuple(offsets), tuple(shares)) for offsets, shares in rows)
