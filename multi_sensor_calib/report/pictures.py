"""Draws the report's pictures, and encodes them as data URLs."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..compute.sampling import evenly
from ..model.data import Frame
from ..model.keys import CAMERA, LIDAR
from ..model.pose import rigid, transform
from ..model.result import Result
from ..model.rig import Rig
from ..solve.frontend.odometry import moving_scans
from .clouds import exposure_ns, level_rotation, merge_scans
from .overlay import as_rgb, image_size, scan_layer

MAX_PICTURES = 3  # frames shown in full for each sensor; each adds about half a megabyte
MAX_THUMBNAILS = 24
LONGEST_SIDE, THUMBNAIL_SIDE = 2048, 180
TOP_VIEW_SIZE = (1600, 1000)
BACKGROUND_COLOUR = (15, 23, 42)
PARENT_COLOUR = (125, 211, 252)
CHILD_COLOUR = (251, 146, 60)
OPACITY_BY_POINT_COUNT = np.array([0, 120, 190, 255], np.uint8)


@dataclass(frozen=True)
class FramePicture:
    """One frame's picture, and the transparent layers of points that lie over it. A missing one is empty."""

    name: str
    size: tuple[int, int]
    base: str
    after: str  # the points at the estimated pose
    before: str  # the points at the earlier pose
    aside: str  # the other sensor's data, where no pose lays one over the other


def frame_pictures(
    rig: Rig, frames: Sequence[Frame], result: Result, earlier: np.ndarray | None, poses: Mapping[str, np.ndarray]
) -> list[FramePicture]:
    """Draw a few of the frames that the result used.

    `earlier` is the child's pose before this calibration, and `poses` are T_root_lidar by LiDAR id.
    """
    frames = frames_with_child(frames, result)
    used = [frame for frame in frames if frame.name in result.quality.frames_used]
    draw = {CAMERA: _camera_picture, LIDAR: _lidar_picture}[result.pair.child.type]
    return [draw(rig, frame, result, earlier, poses) for frame in evenly(used or frames, MAX_PICTURES)]


def frames_with_child(frames: Sequence[Frame], result: Result) -> list[Frame]:
    return [frame for frame in frames if result.pair.child in frame]


def thumbnails(frames: Sequence[Frame], result: Result) -> dict[str, str]:
    """Return a camera's thumbnails by frame name. Unused frames have priority, since they are the ones to look at."""
    if not result.pair.child.is_camera:
        return {}
    unused_first = sorted(frames_with_child(frames, result), key=lambda frame: frame.name in result.quality.frames_used)
    return {
        frame.name: _jpeg_url(_downscale(frame.images[result.child_id].pixels, THUMBNAIL_SIDE))
        for frame in unused_first[:MAX_THUMBNAILS]
    }


def _camera_picture(
    rig: Rig, frame: Frame, result: Result, earlier: np.ndarray | None, poses: Mapping[str, np.ndarray]
) -> FramePicture:
    """Draw the camera's image, with the merged scans projected into it."""
    image = frame.images[result.child_id]
    lens = result.intrinsics or rig.cameras[result.child_id].intrinsics
    points = merge_scans(moving_scans(frame, poses), poses, exposure_ns(image, result))
    pixels = _downscale(image.pixels, LONGEST_SIDE)
    size = image_size(pixels)
    by_reflectivity = result.quality.method == "board" and bool(points[:, 3].any())

    def layer(pose: np.ndarray | None) -> str:
        if pose is None or lens is None or not lens.is_calibrated:
            return ""
        return _png_url(scan_layer(points, lens, pose, size, by_reflectivity))

    after = layer(result.bounded_estimate)
    aside = "" if after else _jpeg_url(_top_view(points, rig.lidars[rig.root].mount, PARENT_COLOUR))
    return FramePicture(frame.name, size, _jpeg_url(pixels), after, layer(earlier), aside)


def _lidar_picture(
    rig: Rig, frame: Frame, result: Result, earlier: np.ndarray | None, poses: Mapping[str, np.ndarray]
) -> FramePicture:
    """Draw the other LiDARs' scans from above, with the child's scan over them."""
    child = result.child_id
    others = {name: pose for name, pose in poses.items() if name != child}
    scans = moving_scans(frame, [*others, child])
    stamp_ns = scans[child].stamp_ns
    other_points = merge_scans(scans, others, stamp_ns)
    child_points = merge_scans(scans, {child: np.eye(4)}, stamp_ns)
    R_level_root = level_rotation(other_points, rig.lidars[rig.root].mount)
    radius_m = min(_view_radius_m(other_points), 3 * _view_radius_m(child_points))

    def layer(pose: np.ndarray | None) -> str:
        if pose is None:
            return ""
        levelled = transform(rigid(R_level_root) @ pose, child_points[:, :3])
        return _png_url(_top_view_layer(levelled, radius_m, CHILD_COLOUR))

    base = _on_background(_top_view_layer(other_points[:, :3] @ R_level_root.T, radius_m, PARENT_COLOUR))
    after = layer(result.bounded_estimate)
    aside = "" if after else _jpeg_url(_top_view(child_points, rig.lidars[child].mount, CHILD_COLOUR))
    return FramePicture(frame.name, TOP_VIEW_SIZE, _png_url(base), after, layer(earlier), aside)


def _view_radius_m(points: np.ndarray) -> float:
    """Return half the height of a top view that shows most of these points."""
    if not len(points):
        return 10.0
    ranges = np.linalg.norm(points[:, :3], axis=1)
    return max(2.0, float(np.percentile(ranges, 75)))


def _top_view(points: np.ndarray, mount: np.ndarray | None, colour: tuple[int, int, int]) -> np.ndarray:
    """Draw one cloud (N, 4) from above, as an RGB image."""
    levelled = points[:, :3] @ level_rotation(points, mount).T
    return _on_background(_top_view_layer(levelled, _view_radius_m(points), colour))


def _top_view_layer(points: np.ndarray, radius_m: float, colour: tuple[int, int, int]) -> np.ndarray:
    """Draw levelled points from above as RGBA, with x to the right. Walls and poles pile up, and so stand out."""
    width, height = TOP_VIEW_SIZE
    pixels_per_m = height / 2 / radius_m
    pixels = np.floor(points[:, :2] * pixels_per_m * (1, -1) + (width / 2, height / 2))
    inside = ((pixels >= 0) & (pixels < TOP_VIEW_SIZE)).all(1)
    columns, rows = pixels[inside].astype(int).T
    counts = np.bincount(rows * width + columns, minlength=width * height).reshape(height, width)
    alpha = cv2.dilate(OPACITY_BY_POINT_COUNT.take(counts, mode="clip"), np.ones((2, 2)))
    return np.dstack([np.full((height, width, 3), colour, np.uint8), alpha])


def _on_background(layer: np.ndarray) -> np.ndarray:
    alpha = layer[..., 3:] / np.float32(255)
    return (layer[..., :3] * alpha + BACKGROUND_COLOUR * (1 - alpha)).astype(np.uint8)


def _downscale(pixels: np.ndarray, longest_side: int) -> np.ndarray:
    """Return the image in RGB, with no side longer than that."""
    scale = min(1, longest_side / max(pixels.shape[:2]))
    size = [max(1, round(side * scale)) for side in image_size(pixels)]
    return as_rgb(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def _jpeg_url(pixels: np.ndarray) -> str:
    return _data_url(pixels, "jpeg", [cv2.IMWRITE_JPEG_QUALITY, 85])


def _png_url(pixels: np.ndarray) -> str:
    return _data_url(pixels, "png", [cv2.IMWRITE_PNG_COMPRESSION, 3])


def _data_url(pixels: np.ndarray, image_format: str, options: list[int]) -> str:
    """Encode RGB or RGBA pixels."""
    conversion = cv2.COLOR_RGBA2BGRA if pixels.shape[2] == 4 else cv2.COLOR_RGB2BGR
    _, encoded = cv2.imencode(f".{image_format}", cv2.cvtColor(pixels, conversion), options)
    return f"data:image/{image_format};base64,{base64.b64encode(encoded).decode()}"
