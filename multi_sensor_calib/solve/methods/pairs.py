"""Which pairs of a rig are measured, and by which method."""

from itertools import combinations

import numpy as np

from ...compute.parallel import parallel_map
from ...model.keys import SensorKey, camera_key, lidar_key
from ...model.pose import inverse, transform
from ..estimate import Estimate, Progress
from ..frontend.camera import CameraFrontend
from ..frontend.edges.pyramid import ViewCone
from ..frontend.edges.stereographic import image_rays
from ..frontend.lidar import LidarFrontend
from ..frontend.sensor_data import SensorData
from ..initialise.pose_graph import solve_pose_graph
from ..options import SolverOptions
from ..problem import RelativePose
from ..verdict import bounds_of, failure_reason
from .board import measure_boards
from .board_and_scene import fuse_board_and_scene
from .rig import usable_edges
from .scene import measure_scene
from .scene_pair import ScenePair

MIN_SHARED_RETURNS = 2000  # in a camera's view: with fewer, a further LiDAR is not worth its time
HINT_MARGIN = np.radians(6)  # around a hinted camera's view, beyond which scans are not read at first
TOUR_FRAMES, TOUR_LOOKS = 12, 16  # a board that is carried round a vehicle is in few of each camera's many frames
READING_SHARE = 0.3  # of the cameras' time, for the progress


class PairMeasurer:
    """Measures each sensor against the root, and then whatever reaches the rest or closes a loop."""

    def __init__(self, data: SensorData, options: SolverOptions, progress: Progress) -> None:
        self.estimates: dict[RelativePose, Estimate] = {}
        self.lidars = {name: LidarFrontend(data, name, options.max_scene_frames) for name in data.rig.lidars}
        self._data, self._rig, self._options, self._progress = data, data.rig, options, progress
        self._done = 0.0  # each child counts as one
        self._tries_boards, self._cones = data.rig.settings.needs_board, self._hinted_cones()
        self._exclude_wrong_units()

    def measure_lidars(self) -> None:
        from .lidar import measure_clouds  # it loads scipy, which cameras do not need

        waiting = list(combinations(self.lidars.values(), 2))
        while waiting:
            poses = self._poses(self.estimates)
            parent, child = next((two for two in waiting if two[0].key in poses or two[1].key in poses), waiting[0])
            waiting.remove((parent, child))
            self._report(f"{child.key.id}: aligning with {parent.key.id}", 2 / len(self.lidars))
            if not (self._data.fault(parent.key) or self._data.fault(child.key)):
                hint = self._rig.with_hints(poses).hint(parent.key.id, child.key)
                closes_loop = parent.key in poses and child.key in poses
                estimate = measure_clouds(self._data, parent, child, hint, is_global=not closes_loop)
                self.estimates[RelativePose(parent.key, child.key)] = estimate

    def measure_cameras(self) -> None:
        root = self.lidars[self._rig.root]
        if self._rig.settings.method == "auto" and not self._tries_boards:
            cameras = [CameraFrontend(self._data, name) for name in self._rig.cameras]
            self._tries_boards = any(parallel_map(CameraFrontend.starts_with_board, cameras))
        if not self._tries_boards:  # here, and not within a camera's thread, the scans are read on every core
            work = READING_SHARE * len(self._rig.cameras) / max(1, len(root.edge_frames))
            root.features(self._cones, lambda: self._report(f"{root.key.id}: reading scans", work))
        for estimates in parallel_map(self._measure_camera, self._rig.cameras):
            self.estimates |= estimates
        self._exclude_wrong_units()

    def _exclude_wrong_units(self) -> None:
        """Take out each LiDAR whose scans are not in metres, and fail its result. All results rest on the root."""
        faults = {}
        for lidar in self.lidars.values():
            cameras = [one for pair, one in self.estimates.items() if pair.parent == lidar.key and pair.child.is_camera]
            if fault := lidar.unit_fault([one.pose for one in cameras if one.pose is not None and not one.reason]):
                faults[lidar.key] = fault
        self.estimates = {pair: one for pair, one in self.estimates.items() if not faults.keys() & set(pair)}
        root, camera_method = lidar_key(self._rig.root), "board" if self._rig.settings.needs_board else "scene"
        for child in self._rig.children:
            if reason := "; ".join(faults[key] for key in (root, child) if key in faults):
                method = "lidar" if child.is_lidar else camera_method
                self.estimates[RelativePose(root, child)] = Estimate(method, reason=reason, wants_more=False)
        self.lidars = {name: lidar for name, lidar in self.lidars.items() if not faults.keys() & {root, lidar.key}}

    def _measure_camera(self, camera_id: str) -> dict[RelativePose, Estimate]:
        """Measure one camera against each LiDAR in turn. Its edge maps are freed on return."""
        frames = {index for lidar in self.lidars.values() for index in lidar.scene_frames[camera_id]}
        camera, own = CameraFrontend(self._data, camera_id, sorted(frames)), dict[RelativePose, Estimate]()
        for lidar_id, lidar in self.lidars.items():
            if self._data.fault(camera.key) or any(one.contradicts_description for one in own.values()):
                break
            poses = self._poses(self.estimates | own)
            if lidar_id == self._rig.root or self._may_overlap(camera, lidar, poses):
                hint = self._rig.with_hints(poses).hint(lidar_id, camera.key)
                own[RelativePose(lidar.key, camera.key)] = self._measure_pair(camera, lidar, hint)
        self._report(f"{camera_id}: finished", 1 - READING_SHARE)
        return own

    def _measure_pair(self, camera: CameraFrontend, lidar: LidarFrontend, hint: np.ndarray | None) -> Estimate:
        """Choose the method. A board that was only noticed, and gives no pose, leaves the camera to the scene."""
        settings, by_board = self._rig.settings, None

        def announce(stage: str) -> None:
            self._report(f"{camera.key.id}: {stage}", 0)

        def by_scene_at(hint: np.ndarray | None, cones: list[ViewCone]) -> Estimate:
            return measure_scene(ScenePair(camera, lidar, hint, settings, self._options, announce, cones))

        if self._tries_boards:
            announce("finding the board")
            by_board = measure_boards(self._data, camera, lidar, hint)
            if not failure_reason(by_board, settings.tolerance) or by_board.contradicts_description:
                return by_board
            if bounds_of(by_board) and settings.method == "auto" and not settings.refine_intrinsics:
                return fuse_board_and_scene(
                    RelativePose(lidar.key, camera.key), by_board, by_scene_at(by_board.pose, [])
                )
            if bounds_of(by_board) or settings.needs_board:
                return by_board
        by_scene = by_scene_at(hint, self._cones if lidar.key.id == self._rig.root else [])
        if not failure_reason(by_scene, settings.tolerance):
            return by_scene
        may_be_tour = by_board is None and settings.method == "auto" and len(camera.frames) > TOUR_FRAMES
        if may_be_tour and camera.shows_board(camera.frames, TOUR_LOOKS):
            by_board = measure_boards(self._data, camera, lidar, hint)
        if by_board and (by_board.pose is not None or 2 * len(camera.corners()) > len(camera.frames)):
            return by_board  # this is a board session, so the board's verdict is the more useful
        return by_scene

    def _poses(self, estimates: dict[RelativePose, Estimate]) -> dict[SensorKey, np.ndarray]:
        return solve_pose_graph(lidar_key(self._rig.root), usable_edges(self._data, estimates)).poses

    def _hinted_cones(self) -> list[ViewCone]:
        """Return each camera's view in the root's frame, if all of them have hints."""
        rig, cones = self._rig, []
        if rig.settings.refine_intrinsics:  # the fields of view are not known yet
            return []
        for camera_id, camera in rig.cameras.items():
            hint = rig.hint(rig.root, camera_key(camera_id))
            if hint is None or camera.intrinsics is None or self._data.fault(camera_key(camera_id)):
                return []
            cones.append(ViewCone(hint, np.arccos(image_rays(camera.intrinsics)[:, 2].min()) + HINT_MARGIN))
        return cones

    def _may_overlap(self, camera: CameraFrontend, lidar: LidarFrontend, poses: dict[SensorKey, np.ndarray]) -> bool:
        frames = lidar.scene_frames[camera.key.id]
        has_moved = any(pair.child == lidar.key and one.contradicts_description for pair, one in self.estimates.items())
        if not frames or has_moved or self._data.fault(lidar.key):
            return False
        if lidar.key not in poses or camera.key not in poses:
            return True
        scan, stride = lidar.scan(frames[0]), 7
        points = transform(inverse(poses[camera.key]) @ poses[lidar.key], scan.points[scan.returned, :3][::stride])
        return bool(stride * camera.intrinsics.contains(camera.intrinsics.project(points)).sum() >= MIN_SHARED_RETURNS)

    def _report(self, stage: str, work: float) -> None:
        self._progress(stage, min(1.0, self._done / len(self._rig.children)))
        self._done += work
