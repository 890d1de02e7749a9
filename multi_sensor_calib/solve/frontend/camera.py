"""One camera's front end: its edge maps and board detections, each computed once for all LiDARs."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...compute.parallel import parallel_map
from ...compute.sampling import evenly
from ...model.keys import camera_key
from ...model.lens import Intrinsics
from ..problem.lens_uncertainty import LensPrior, RefinedLens
from .board.corners import find_corner_grid, to_grey
from .board.detection import BoardCorners, BoardDetection, find_corners, locate_board
from .edges.image_edges import EdgeMapBuilder, EdgeMaps
from .sensor_data import SensorData

QUICK_LOOKS, STILL_LOOKS = 2, 6  # images that are searched for a board, and further ones if the camera stands still
THUMBNAIL_SIZE, STILL_GREY_LEVELS = (32, 24), 8  # most of a still camera's view changes by less between two images


class CameraFrontend:
    """`frames` are the positions of the frames with an image, and `scene_frames` those that any LiDAR has chosen."""

    def __init__(self, data: SensorData, camera_id: str, scene_frames: Sequence[int] = ()) -> None:
        intrinsics = data.rig.cameras[camera_id].intrinsics
        assert intrinsics is not None
        self.key, self.intrinsics = camera_key(camera_id), intrinsics
        self.readout_time = data.rig.cameras[camera_id].readout_time
        self.lens_prior: LensPrior | None = None  # of the intrinsics' errors, once they have been estimated
        self.board_lens: RefinedLens | None = None  # if they were estimated from the corners of a board
        self.all_frames, self.frames = data.frames, data.frames_with(self.key)
        self.stamps_ns: dict[int, int | None] = {}  # of the images that have edge maps
        self.tile_angle: float | None = None  # of the covariance's clusters, which all the camera's pairs must share
        self._data, self._scene_frames = data, list(scene_frames)
        self._edge_maps: EdgeMaps | None = None
        self._corners: dict[int, BoardCorners] | None = None
        self._boards: dict[int, BoardDetection] | None = None

    def use_estimated(self, intrinsics: Intrinsics, prior: LensPrior) -> None:
        """Read the images through these intrinsics from now on."""
        self.intrinsics, self.lens_prior, self._edge_maps, self._boards = intrinsics, prior, None, None
        self.board_lens = None

    def use_board_lens(self, lens: RefinedLens) -> None:
        """Read the images through a lens that a board's corners gave, which is then the prior of any scene."""
        self.use_estimated(lens.base, LensPrior(lens.errors, np.sqrt(np.diag(lens.covariance))))
        self.board_lens = lens

    def edge_maps(self, frames: list[int], other_intrinsics: Intrinsics | None = None) -> EdgeMaps:
        """Return the edge maps of some of the scene frames. Those through other intrinsics are not kept."""
        if other_intrinsics is not None:
            return self._build_edge_maps(frames, other_intrinsics)
        self._edge_maps = self._edge_maps or self._build_edge_maps(self._scene_frames, self.intrinsics)
        return self._edge_maps.select([self._scene_frames.index(index) for index in frames])

    def boards(self) -> dict[int, BoardDetection]:
        """Return the board in each frame that shows one."""
        if self._boards is None:
            located = {index: locate_board(corners, self.intrinsics) for index, corners in self.corners().items()}
            self._boards = {index: detection for index, detection in located.items() if detection}
        return self._boards

    def corners(self) -> dict[int, BoardCorners]:
        """Return the board's corners in each frame that shows one."""
        if self._corners is None:
            board, images = self._data.rig.settings.board, self._data.image
            found = parallel_map(lambda index: find_corners(images(self.key.id, index), board), self.frames)
            self._corners = {index: corners for index, corners in zip(self.frames, found, strict=True) if corners}
        return self._corners

    def starts_with_board(self) -> bool:
        """Return whether a quick look finds a checkerboard. A camera that stands still gets more looks."""
        early = evenly(self.frames[: len(self.frames) // 2 + 1], QUICK_LOOKS)
        greys = [to_grey(self._data.image(self.key.id, index, hold=True)) for index in early]
        if any(find_corner_grid(grey, thorough=False) for grey in greys):
            return True
        thumbnails = [cv2.resize(grey[::4, ::4], THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA) for grey in greys]
        is_still = len(greys) > 1 and np.median(cv2.absdiff(*thumbnails)) < STILL_GREY_LEVELS
        return bool(is_still) and self.shows_board([n for n in self.frames if n not in early], STILL_LOOKS)

    def shows_board(self, frames: Sequence[int], count: int) -> bool:
        """Return whether a quick look, of about 10 ms an image, finds a checkerboard in `count` of these frames."""
        images = (self._data.image(self.key.id, index) for index in evenly(frames, count))
        return any(find_corner_grid(to_grey(image), thorough=False) for image in images)

    def _build_edge_maps(self, frames: list[int], intrinsics: Intrinsics) -> EdgeMaps:
        builder = EdgeMapBuilder(intrinsics, len(frames))

        def add(slot: int) -> None:
            image = self._data.image(self.key.id, frames[slot])
            self.stamps_ns[frames[slot]] = image.stamp_ns
            builder.add(slot, to_grey(image))

        parallel_map(add, range(len(frames)))
        return builder.edge_maps
