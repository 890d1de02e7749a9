"""One camera's front end: its edge maps and board detections, each computed once for all LiDARs."""

from collections.abc import Sequence

from ...compute.parallel import parallel_map
from ...compute.sampling import evenly
from ...model.keys import camera_key
from ...model.lens import Intrinsics
from .board.corners import find_corner_grid, to_grey
from .board.detection import BoardDetection, detect_board
from .edges.image_edges import EdgeMapBuilder, EdgeMaps
from .sensor_data import SensorData


class CameraFrontend:
    """`frames` are the positions of the frames with an image, and `scene_frames` those that any LiDAR has chosen."""

    def __init__(self, data: SensorData, camera_id: str, scene_frames: Sequence[int] = ()) -> None:
        intrinsics = data.rig.cameras[camera_id].intrinsics
        assert intrinsics is not None
        self.key, self.intrinsics = camera_key(camera_id), intrinsics
        self.all_frames, self.frames = data.frames, data.frames_with(self.key)
        self.stamps_ns: dict[int, int | None] = {}  # of the images that have edge maps
        self.tile_angle: float | None = None  # of the covariance's clusters, which all the camera's pairs must share
        self._data, self._scene_frames = data, list(scene_frames)
        self._edge_maps: EdgeMaps | None = None
        self._boards: dict[int, BoardDetection] | None = None

    def edge_maps(self, frames: list[int], other_intrinsics: Intrinsics | None = None) -> EdgeMaps:
        """Return the edge maps of some of the scene frames. Those through other intrinsics are not kept."""
        if other_intrinsics is not None:
            return self._build_edge_maps(frames, other_intrinsics)
        self._edge_maps = self._edge_maps or self._build_edge_maps(self._scene_frames, self.intrinsics)
        return self._edge_maps.select([self._scene_frames.index(index) for index in frames])

    def boards(self) -> dict[int, BoardDetection]:
        """Return the board in each frame that shows one."""
        if self._boards is None:
            board, images = self._data.rig.settings.board, self._data.image
            found = parallel_map(lambda n: detect_board(images(self.key.id, n), self.intrinsics, board), self.frames)
            self._boards = {index: detection for index, detection in zip(self.frames, found, strict=True) if detection}
        return self._boards

    def shows_board(self, frames: Sequence[int], count: int, hold: bool = False) -> bool:
        """Return whether a quick look, of about 10 ms an image, finds a checkerboard in `count` of these frames."""
        images = (self._data.image(self.key.id, index, hold) for index in evenly(frames, count))
        return any(find_corner_grid(to_grey(image), thorough=False) for image in images)

    def _build_edge_maps(self, frames: list[int], intrinsics: Intrinsics) -> EdgeMaps:
        builder = EdgeMapBuilder(intrinsics, len(frames))

        def add(slot: int) -> None:
            image = self._data.image(self.key.id, frames[slot])
            self.stamps_ns[frames[slot]] = image.stamp_ns
            builder.add(slot, to_grey(image))

        parallel_map(add, range(len(frames)))
        return builder.edge_maps
