"""One camera and one LiDAR as the scene method sees them, and its two steps: searching and solving."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...compute.sampling import evenly
from ...model.bounds import NORMAL_95, bounds_95
from ...model.lens import Intrinsics
from ...model.result import Diagnostics
from ...model.rig import Settings
from ...model.stamps import seconds_between
from ..estimate import Estimate
from ..frontend.camera import CameraFrontend
from ..frontend.edges.pyramid import ViewCone
from ..frontend.lidar import LidarFrontend
from ..initialise.camera.ranking import SearchResult
from ..initialise.camera.search import search_camera
from ..initialise.camera.stages import SearchStage
from ..options import SolverOptions
from ..problem import RelativePose
from ..problem.blocks import SceneBlocks
from ..problem.edges.alignment import EdgeAlignment
from ..problem.edges.deskew import EgoMotion
from ..verdict import scene as advice
from .scene_solution import SceneSolution, solve_scene

METHOD = "scene"
SHARP_MAXIMUM_DEG = 1.0  # a 95% bound; around a maximum that is due to chance, others lie further apart
CERTAIN_SIGNIFICANCE = 12.0  # beyond chance, even where the clock offset is searched for too
MAX_DELAY_S = 1.0  # stamps that are further apart are on different clocks, and say nothing


@dataclass(frozen=True, eq=False)
class ScenePair:
    """`hint` is a likely T_cloud_camera. `announce` may raise to cancel. Only what lies in `cones` is read."""

    camera: CameraFrontend
    lidar: LidarFrontend
    hint: np.ndarray | None
    settings: Settings
    options: SolverOptions
    announce: Callable[[str], None]
    cones: Sequence[ViewCone] = ()

    def alignment(self, frames: Sequence[int] = (), trial: Intrinsics | None = None) -> EdgeAlignment:
        """Pair the two sensors' edges: by default on all the chosen frames, and with the camera's own intrinsics."""
        assert self.lidar.scanner is not None
        features, frames = self.lidar.features(self.cones), list(frames or self.lidar.scene_frames[self.camera.key.id])
        twists = {n: twist for n in frames if (twist := features[n].twist) is not None}
        if 2 * len(twists) > len(frames) and np.any(list(twists.values())):
            frames = list(twists)  # on a moving rig, a frame without odometry would only mislead
        images, scans = self.camera.edge_maps(frames, trial), [features[n] for n in frames]
        delays = np.array([seconds_between(features[n].stamp_ns, self.camera.stamps_ns[n]) for n in frames])
        motion = EgoMotion(self.lidar.scanner, scans, np.where(np.abs(delays) < MAX_DELAY_S, delays, 0))
        pair = RelativePose(self.lidar.key, self.camera.key)
        return EdgeAlignment(pair, images, self.lidar.pyramid(scans), motion, frames, self.hint)

    def few_frames(self, count: int) -> list[int]:
        return evenly(self.lidar.scene_frames[self.camera.key.id], count)

    def search(self, alignment: EdgeAlignment, stages: Sequence[SearchStage]) -> SearchResult | None:
        return search_camera(alignment, stages, self.options, self.announce)

    def solve(self, alignment: EdgeAlignment, search: SearchResult) -> SceneSolution:
        """Refine the search's pose. It raises `LinAlgError` on a handful of edges, which determine no pose."""
        blocks = SceneBlocks(alignment.pair, self.options, self.camera.tile_angle, lens_prior=self.camera.lens_prior)
        readout_s = self.camera.readout_time if self.options.models_shutter else 0.0
        return solve_scene(alignment, search, blocks, self.settings, readout_s)

    def is_clear(self, search: SearchResult, solution: SceneSolution) -> bool:
        """Return whether the pose is unambiguous. One that chance could give must also be a sharp maximum."""
        is_sharp = bounds_95(solution.covariance - solution.by_cause["timing"])[0] < SHARP_MAXIMUM_DEG
        return search.is_unambiguous(self.options) and (is_sharp or search.significance > CERTAIN_SIGNIFICANCE)

    def estimate(self, alignment: EdgeAlignment, search: SearchResult, solution: SceneSolution | None) -> Estimate:
        """Return what the search and its solution give, before any test for faults."""
        diagnostics = Diagnostics(search.stage, search.significance, search.peak_ratio, residual_unit="px")
        reason = advice.no_match(alignment, search)
        ambiguous = Estimate(METHOD, reason=reason, frames=tuple(alignment.frames), diagnostics=diagnostics)
        if solution is None:
            return ambiguous
        motion = alignment.motion
        has_offset = solution.motion.is_offset_observable and motion.stamps_name_an_instant and motion.has_stamps
        readout_s, readout_bound_s = solution.readout or (None, None)
        return replace(
            ambiguous,
            pose=solution.hypothesis.pose,
            covariance=solution.covariance,
            lens_uncertainty=solution.lens.uncertainty,
            solved=solution.solved,
            reason=advice.parallel_edges(solution) if self.is_clear(search, solution) else reason,
            advice=advice.remedy(alignment, solution, self.settings),
            assumptions=advice.assumptions(alignment, solution, self.settings),
            time_offset_s=solution.hypothesis.deskew.offset if has_offset else None,
            time_offset_bound_s=NORMAL_95 * solution.offset_sigma_s if has_offset else None,
            readout_time_s=readout_s,
            readout_time_bound_s=readout_bound_s,
            refined_lens=solution.lens.refined,
            residuals=solution.residuals,
            diagnostics=replace(diagnostics, timing=advice.timing(alignment, solution)),
            timing_covariance=solution.by_cause["timing"],
        )
