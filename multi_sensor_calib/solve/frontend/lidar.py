"""One LiDAR's front end: its geometry, motion, edges and surfels, each computed once for all methods and cameras."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from ...compute.parallel import parallel_map
from ...compute.sampling import evenly
from ...model.data import Lazy, Scan
from ...model.keys import camera_key, lidar_key
from ..problem.trajectory import swap_halves
from .edges.image_edges import LEVELS
from .edges.pyramid import ScanEdges, ScanFeatures, ViewCone, scan_features, stacked_edges
from .odometry import with_odometry
from .scanner import locate_scanner
from .sensor_data import SensorData
from .sizes import measure_sizes
from .units import wrong_unit

if TYPE_CHECKING:
    from .surfels import SurfelCloud

SURVEY_SCANS = 3  # enough for the ground to stand out from walls, which move from scene to scene
COMPENSATION_VOTERS = 5  # scans whose rings are tested for whether the driver de-skews
SAME_TWIST = np.repeat([0.003, 0.03], 3)  # rad/s and m/s that move a sweep's points by a millimetre or two


class LidarFrontend:
    """`scanner` is None if the scans have next to no returns. `scene_frames` are those chosen for each camera."""

    def __init__(self, data: SensorData, lidar_id: str, max_scene_frames: int) -> None:
        self.key, self._data = lidar_key(lidar_id), data
        shared = {name: data.frames_with(self.key, camera_key(name)) for name in data.rig.cameras}
        self.scene_frames = {name: evenly(frames, max_scene_frames) for name, frames in shared.items()}
        self.edge_frames = sorted({index for frames in self.scene_frames.values() for index in frames})
        surveyed = evenly(self.edge_frames or data.frames_with(self.key), SURVEY_SCANS)
        self._held = {index: data.scan(lidar_id, index) for index in surveyed}  # so that each is decoded only once
        self.scanner = locate_scanner(list(self._held.values())) if surveyed else None
        self._sizes = measure_sizes(list(self._held.values()))
        self._velocities: dict[int, np.ndarray | None] = {}
        self._clouds: dict[int, SurfelCloud | None] = {}
        self._features: dict[bool, dict[int, ScanFeatures]] = {}  # of whole scans, and of those cut to cones
        self._latest_pyramid: tuple[list[ScanFeatures], list[ScanEdges]] = [], []
        self._lock = Lock()

    def unit_fault(self, camera_poses: Sequence[np.ndarray] = ()) -> str:
        """Return the failure reason if the scans are not in metres. Each T_cloud_camera is further evidence."""
        sizes = self._sizes
        if sizes and self.scanner and camera_poses:
            baseline = min(np.linalg.norm(pose[:3, 3] - self.scanner.position) for pose in camera_poses)
            sizes = sizes._replace(baseline=float(baseline))
        return wrong_unit(self._data.rig, self.key.id, sizes)

    def scan(self, index: int) -> Scan:
        """Return the scan of the frame at this position, as it was recorded."""
        return self._held.pop(index, None) or self._data.scan(self.key.id, index)

    def moving_scan(self, index: int) -> Scan:
        """Return the scan with its velocity, where that is known."""
        scan = self.scan(index)
        if index not in self._velocities:
            neighbours = Lazy(self._data.frames[index].neighbours, lambda name: self._data.scan(name, index, True))
            # Numbered files only seem to be a drive. That they are stated to be simultaneous counts for more.
            is_simultaneous = scan.stamp_ns is None and self._data.rig.settings.sync_tolerance is not None
            self._velocities[index] = with_odometry(scan, {} if is_simultaneous else neighbours, self.key.id).velocity
        return replace(scan, velocity=self._velocities[index])

    def features(self, cones: Sequence[ViewCone], tick: Callable[[], None] = lambda: None) -> dict[int, ScanFeatures]:
        """Return the features of every scan that a camera needs. All calls that give cones must give the same."""
        scanner, voters = self.scanner, evenly(self.edge_frames, COMPENSATION_VOTERS)
        if scanner is None:
            return {}

        def read(index: int) -> tuple[int, ScanFeatures]:
            features = scan_features(self.moving_scan(index), scanner, cones, index in voters)
            tick()
            return index, features

        with self._lock:
            if bool(cones) not in self._features:
                self._features[bool(cones)] = dict(parallel_map(read, self.edge_frames))
            return self._features[bool(cones)]

    def pyramid(self, scans: list[ScanFeatures]) -> list[ScanEdges]:
        """Return these scans' edges as one table a level. Most cameras ask for the same scans."""
        latest_scans, pyramid = self._latest_pyramid
        if latest_scans != scans:
            pyramid = parallel_map(lambda level: stacked_edges(scans, level), LEVELS)
            self._latest_pyramid = scans, pyramid
        return pyramid

    def cloud(self, index: int, twist: np.ndarray | None = None) -> "SurfelCloud | None":
        """Return a frame's surfel cloud. A twist that another LiDAR has measured replaces this one's own for good."""
        from .surfels import surfel_cloud

        if twist is not None:
            self._velocities[index] = swap_halves(twist)
            known = self._clouds.pop(index, None)
            if known and np.allclose(0 if known.twist is None else known.twist, twist, rtol=0, atol=SAME_TWIST):
                self._clouds[index] = replace(known, twist=twist)
        if index not in self._clouds:
            self._clouds[index] = surfel_cloud(self.moving_scan(index), self.scanner) if self.scanner else None
        return self._clouds[index]
