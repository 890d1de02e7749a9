"""Draws the newest frames for the viewer node."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..model.data import Frame
from ..model.lens import Intrinsics
from ..model.result import Result
from ..model.rig import Rig
from ..solve.frontend.odometry import moving_scans
from .clouds import exposure_ns, lidar_poses, merge_scans
from .overlay import as_rgb, overlay, point_colours

MOSAIC_WIDTH = 1920
UNSEEN_GREY = 70


class LiveView:
    """Shows each camera with the last frame that has its image. Nothing is drawn until it is asked for."""

    def __init__(self, rig: Rig, frames: Sequence[Frame], results: Sequence[Result]) -> None:
        self._rig = rig
        self._poses = lidar_poses(rig.root, results)
        self._results = {
            result.child_id: result
            for result in results
            if result.pair.child.is_camera and result.parent_id == rig.root
        }
        self._newest_frames = {name: frame for name in self._results for frame in frames if name in frame.images}
        self._scans = {frame: moving_scans(frame, self._poses) for frame in frames}

    @property
    def cameras(self) -> list[str]:
        return list(self._newest_frames)

    def overlay(self, camera_id: str, size: tuple[int, int] | None = None) -> np.ndarray:
        """Return the RGB image with the scans drawn on it, scaled to fit `size` (width, height)."""
        frame = self._newest_frames[camera_id]
        image = frame.images[camera_id]
        pixels = as_rgb(image.pixels)
        if size:
            scale = min(np.divide(size, image.resolution))
            fitted = [max(1, int(side * scale)) for side in image.resolution]
            pixels = cv2.resize(pixels, fitted, interpolation=cv2.INTER_AREA)
        points = merge_scans(self._scans[frame], self._poses, exposure_ns(image, self._results[camera_id]))
        return overlay(pixels, points, *self._calibration(camera_id))

    def mosaic(self) -> np.ndarray:
        """Return every camera's overlay, tiled in one RGB image."""
        columns = math.ceil(math.sqrt(len(self.cameras)))
        rows = math.ceil(len(self.cameras) / columns)
        widths, heights = np.array([frame.images[name].resolution for name, frame in self._newest_frames.items()]).T
        width = int(min(MOSAIC_WIDTH // columns, widths.max()))
        height = math.ceil(width * min(1, (heights / widths).max()))
        mosaic = np.zeros((rows * height, columns * width, 3), np.uint8)
        for number, name in enumerate(self.cameras):
            tile = self.overlay(name, (width, height))
            _draw_caption(tile, name if name.isascii() else f"camera {number + 1}")  # OpenCV's fonts have only ASCII
            row, column = divmod(number, columns)
            top, left = row * height, column * width
            mosaic[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
        return mosaic

    def coloured_cloud(self) -> tuple[np.ndarray, np.ndarray]:
        """Return points (N, 3) in the root's frame and their RGB colours (N, 3): grey where no camera sees them."""
        clouds, cloud_colours = [], []
        for frame, scans in self._scans.items():
            cloud = merge_scans(scans, self._poses, scans[self._rig.root].stamp_ns)[:, :3]
            colours = np.full((len(cloud), 3), UNSEEN_GREY, np.uint8)
            for name, newest in self._newest_frames.items():
                if newest is not frame:
                    continue
                image = frame.images[name]
                at_exposure = merge_scans(scans, self._poses, exposure_ns(image, self._results[name]))
                seen, seen_colours = point_colours(image.pixels, at_exposure, *self._calibration(name))
                colours[seen] = seen_colours
            clouds.append(cloud)
            cloud_colours.append(colours)
        return np.concatenate(clouds), np.concatenate(cloud_colours)

    def _calibration(self, camera_id: str) -> tuple[Intrinsics, np.ndarray]:
        """Return the camera's intrinsics and T_root_camera."""
        intrinsics = self._rig.cameras[camera_id].intrinsics
        extrinsic = self._results[camera_id].extrinsic
        assert intrinsics is not None and extrinsic is not None
        return intrinsics, extrinsic


def _draw_caption(picture: np.ndarray, text: str) -> None:
    """Write white text with a black outline in the picture's top left corner."""
    for colour, thickness in (((0, 0, 0), 5), ((255, 255, 255), 2)):
        cv2.putText(picture, text, (12, 32), cv2.FONT_HERSHEY_SIMPLEX, 0.9, colour, thickness, cv2.LINE_AA)
