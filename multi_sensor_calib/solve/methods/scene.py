"""The scene method: one camera against one LiDAR, from the edges of ordinary scenes. See docs/method.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...compute.sampling import evenly
from ...model.bounds import NORMAL_95
from ...model.lens import Intrinsics
from ...model.pose import distance, retract
from ...model.result import Diagnostics, Profile
from ...model.rig import Settings
from ...model.stamps import seconds_between
from ..estimate import Estimate
from ..frontend.camera import CameraFrontend
from ..frontend.edges.image_edges import COARSE
from ..frontend.edges.pyramid import ViewCone
from ..frontend.lidar import LidarFrontend
from ..initialise.camera.maximise import maximise
from ..initialise.camera.ranking import SearchResult
from ..initialise.camera.search import search_camera
from ..initialise.camera.stages import AT_HINT, LEVEL_MOUNTS, STAGES
from ..options import SolverOptions
from ..problem import RelativePose
from ..problem.blocks import SceneBlocks
from ..problem.edges.alignment import EdgeAlignment, Hypothesis
from ..problem.edges.deskew import EgoMotion
from ..verdict import scene as advice
from ..verdict.intrinsics import common_mistakes, contradiction, nearby_intrinsics
from .scene_solution import SceneSolution, solve_scene

METHOD = "scene"
MIN_VIEW_DEG = 2.0
MAX_DELAY_S = 1.0  # stamps that are further apart are on different clocks, and say nothing
HINT_SIGNIFICANCE, HINT_PEAK_RATIO = 9.0, 2.0  # a search at the hint meets few wrong poses, so it must lead by more
HINT_DISTANCE_M = 0.6  # a pose further from the hint is on a ridge, which may hold a higher maximum
TRIAL_FRAMES, TRIAL_STAGE = 4, LEVEL_MOUNTS._replace(starts=24)  # for a search under other intrinsics
TRIAL_SIGNIFICANCE = 11.0  # the right intrinsics give 12 to 25; in a narrow overlap, wrong ones reach 8 by chance
TRIAL_GAIN = 1.08  # a focal length that is 2% off costs about a tenth of the score
PROFILE_OFFSETS = np.outer([2, 2, 2, 0.6, 0.6, 0.6], np.linspace(-1, 1, 13))  # degrees and metres


@dataclass(frozen=True, eq=False)
class SceneMethod:
    """`hint` is a likely T_cloud_camera. `announce` may raise to cancel. Only what lies in `cones` is read at first."""

    camera: CameraFrontend
    lidar: LidarFrontend
    hint: np.ndarray | None
    settings: Settings
    options: SolverOptions
    announce: Callable[[str], None]
    cones: Sequence[ViewCone] = ()

    def estimate(self) -> Estimate:
        """Look at the hint first, and then everywhere."""
        if failure := self._obstacle():
            return Estimate(METHOD, reason=failure, wants_more=False)
        self.announce("reading images")
        alignment = self.alignment()
        if search := search_camera(alignment, [AT_HINT], self.options, self.announce):
            is_clear = search.significance >= HINT_SIGNIFICANCE and search.peak_ratio >= HINT_PEAK_RATIO
            if is_clear and self.hint is not None and distance(search.best.pose, self.hint)[1] <= HINT_DISTANCE_M:
                return self._conclude(alignment, search)
        everywhere = replace(self, cones=())
        alignment = everywhere.alignment() if self.cones else alignment
        blank = advice.blank_images(alignment)
        if not blank and (search := search_camera(alignment, STAGES, self.options, self.announce)):
            return everywhere._conclude(alignment, search)
        return Estimate(METHOD, reason=blank or advice.no_match(alignment), frames=tuple(alignment.frames))

    def _obstacle(self) -> str:
        """Return why no search can be made, if none can."""
        camera, lidar, intrinsics = self.camera.key.id, self.lidar.key.id, self.camera.intrinsics
        view_deg = np.degrees(min(intrinsics.resolution) / intrinsics.matrix[:2, :2].max())
        if not self.lidar.scene_frames[camera]:
            return f"no frame has both an image of {camera!r} and a scan of {lidar!r}: record them together"
        if view_deg < MIN_VIEW_DEG:
            return f"the intrinsics give a view of only {view_deg:.1f}°: check that the focal length is in pixels"
        if self.lidar.scanner is None:
            return f"the scans of {lidar!r} have next to no returns: check the LiDAR, and that its unit is metres"
        return ""

    def alignment(self, trial: Intrinsics | None = None, max_frames: int | None = None) -> EdgeAlignment:
        """Pair the two sensors' edges: by default with the camera's own intrinsics, and on all the chosen frames."""
        assert self.lidar.scanner is not None
        features, frames = self.lidar.features(self.cones), self.lidar.scene_frames[self.camera.key.id]
        frames = evenly(frames, max_frames or len(frames))
        twists = {n: twist for n in frames if (twist := features[n].twist) is not None}
        if 2 * len(twists) > len(frames) and np.any(list(twists.values())):
            frames = list(twists)  # on a moving rig, a frame without odometry would only mislead
        images, scans = self.camera.edge_maps(frames, trial), [features[n] for n in frames]
        delays = np.array([seconds_between(features[n].stamp_ns, self.camera.stamps_ns[n]) for n in frames])
        motion = EgoMotion(self.lidar.scanner, scans, np.where(np.abs(delays) < MAX_DELAY_S, delays, 0))
        pair = RelativePose(self.lidar.key, self.camera.key)
        return EdgeAlignment(pair, images, self.lidar.pyramid(scans), motion, frames, self.hint)

    def _solve(self, alignment: EdgeAlignment, search: SearchResult) -> SceneSolution:
        blocks = SceneBlocks(alignment.pair, self.options, self.settings.clock_error_s, self.camera.tile_angle)
        return solve_scene(alignment, search, blocks)

    def _conclude(self, alignment: EdgeAlignment, search: SearchResult) -> Estimate:
        self.announce("refining")
        diagnostics = Diagnostics(search.stage, search.significance, search.peak_ratio, residual_unit="px")
        frames = tuple(alignment.frames)
        ambiguous = Estimate(METHOD, reason=advice.no_match(alignment), frames=frames, diagnostics=diagnostics)
        try:
            solution = self._solve(alignment, search)
            wrong_intrinsics = self._test_intrinsics(alignment, search, solution)
        except np.linalg.LinAlgError:  # a handful of edges, which determine no pose
            return ambiguous
        failure = wrong_intrinsics or ("" if search.is_unambiguous(self.options) else ambiguous.reason)
        if not failure:
            self.camera.tile_angle = solution.factor.tile_angle
        # Unless the scans say when their points were measured, the offset is from an instant that nobody can name.
        deskew = solution.hypothesis.deskew
        has_offset = solution.motion.is_offset_observable and alignment.motion.scans_confirm(deskew)
        return replace(
            ambiguous,
            pose=solution.hypothesis.pose,
            covariance=solution.covariance,
            solved=solution.solved,
            reason=failure,
            advice=advice.weakest_axis(alignment, solution, self.settings),
            wants_more=not wrong_intrinsics,
            assumptions=advice.assumptions(alignment, solution, self.settings),
            time_offset_s=deskew.offset if has_offset else None,
            time_offset_bound_s=NORMAL_95 * solution.offset_sigma_s if has_offset else None,
            residuals=solution.residuals,
            profiles=_profiles(alignment, solution.hypothesis),
            diagnostics=replace(diagnostics, timing=advice.timing(alignment, solution)),
        )

    def _test_intrinsics(self, alignment: EdgeAlignment, search: SearchResult, solution: SceneSolution) -> str:
        """Return how the data contradicts the intrinsics, if it does."""
        given = self.camera.intrinsics
        if not search.is_unambiguous(self.options):
            return next(filter(None, map(self._trial, common_mistakes(given))), "")
        nearby = nearby_intrinsics(alignment, solution.hypothesis)
        at_solution = replace(self, hint=solution.hypothesis.pose)
        found = at_solution._trial(nearby, search) if nearby else ""
        return found or contradiction(given, given, solution)

    def _trial(self, other: Intrinsics, old: SearchResult | None = None) -> str:
        """Return the contradiction, if the camera is conclusively found with these intrinsics, and better."""
        stage, max_frames = (TRIAL_STAGE, TRIAL_FRAMES) if self.hint is None else (AT_HINT, None)
        alignment = self.alignment(other, max_frames)
        search = search_camera(alignment, [stage._replace(name="other intrinsics")], self.options, self.announce)
        if search is None or not search.is_conclusive(self.options):
            return ""
        is_better = search.peak_ratio >= HINT_PEAK_RATIO and search.significance >= TRIAL_SIGNIFICANCE
        if old:
            is_better = search.best.score >= TRIAL_GAIN * old.best.score and search.significance >= old.significance
        return contradiction(self.camera.intrinsics, other, self._solve(alignment, search)) if is_better else ""


def _profiles(alignment: EdgeAlignment, best: Hypothesis) -> tuple[Profile, ...]:
    """Return the score along each axis of a step, as a share of its highest value."""
    units = np.diag(np.repeat([np.radians(1), 1], 3))
    poses = [retract(best.pose, offset * units[axis]) for (axis, _), offset in np.ndenumerate(PROFILE_OFFSETS)]
    level = alignment.at(COARSE, best.deskew).in_view(best.pose, np.radians(3)).subsampled(3000)
    scores = np.reshape([scored.score for scored in maximise(level, poses, 0)], PROFILE_OFFSETS.shape)
    rows = zip(PROFILE_OFFSETS.round(3).tolist(), (scores / max(scores.max(), 1e-9)).round(3).tolist(), strict=True)
    return tuple(Profile(tuple(offsets), tuple(shares)) for offsets, shares in rows)
