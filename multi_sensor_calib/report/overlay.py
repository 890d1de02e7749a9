"""A scan drawn over an image, and an image's colours put on a scan."""

import cv2
import numpy as np

from ..model.lens import Intrinsics
from ..model.pose import inverse, transform

NEAR_M, FAR_M = 2.0, 60.0  # the ends of the colour scale, which is logarithmic
MAX_DRAWN = 150_000
DIMMING = 0.75  # so that points show on a white wall
HIDING_CELL_DEG = 0.4
HIDING_SHARE = 0.7  # a point is hidden by one in its cell that is nearer than this share of its range
_SHADES = np.linspace(245, 25, 256).astype(np.uint8)[:, None]
PALETTE = cv2.applyColorMap(_SHADES, cv2.COLORMAP_TURBO)[:, 0, ::-1]  # RGB, from near to far


def overlay(pixels: np.ndarray, points: np.ndarray, intrinsics: Intrinsics, T_lidar_camera: np.ndarray) -> np.ndarray:
    """The image in RGB with the points (N, 3 or 4) on it, from red when near to blue when far."""
    picture = cv2.convertScaleAbs(as_rgb(pixels), alpha=DIMMING)
    layer = scan_layer(points, intrinsics, T_lidar_camera, pixels.shape[1::-1])
    cv2.copyTo(np.ascontiguousarray(layer[..., :3]), np.ascontiguousarray(layer[..., 3]), picture)
    return picture


def scan_layer(
    points: np.ndarray, intrinsics: Intrinsics, T_lidar_camera: np.ndarray, size: tuple[int, ...], echo: bool = False
) -> np.ndarray:
    """The points alone, as RGBA of that width and height; the image may be scaled to it.

    With `echo`, the colours run from blue for the darkest reflectivity to red for the brightest.
    """
    indices, at, ranges = visible(points, intrinsics, T_lidar_camera)
    step = max(1, -(-len(at) // MAX_DRAWN))
    at = ((at[::step] + 0.5) * np.divide(size, intrinsics.resolution)).astype(int).clip(0, np.subtract(size, 1))
    nearness = np.zeros(size[::-1], np.uint8)
    far = np.log(ranges[::step].clip(NEAR_M, FAR_M) / NEAR_M) / np.log(FAR_M / NEAR_M)
    if echo and len(at):
        reflectivity = np.nan_to_num(points[indices[::step], 3])
        darkest, brightest = np.percentile(reflectivity, (1, 99))
        far = ((brightest - reflectivity) / max(brightest - darkest, 1e-9)).clip(0, 1)
    np.maximum.at(nearness, (at[:, 1], at[:, 0]), (255 - 254 * far).astype(np.uint8))
    # Dots are odd in size, to stay centred, and shrink when they would hide the image.
    radius = int(min(max(size) / 1600 + 0.7, np.sqrt(nearness.size / max(len(at), 1)) / 4))
    nearness = cv2.dilate(nearness, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2))
    table = np.column_stack([PALETTE[::-1], np.full(256, 255, np.uint8)])
    table[0] = 0
    return table.view(np.uint32)[:, 0].take(nearness)[..., None].view(np.uint8)


def visible(
    points: np.ndarray, intrinsics: Intrinsics, T_lidar_camera: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices, pixels and ranges of the points that are in the camera's view, and not behind others."""
    with np.errstate(invalid="ignore", over="ignore"):
        local = transform(inverse(T_lidar_camera), points[:, :3])
        pixels = intrinsics.project(local)
    indices = np.flatnonzero(intrinsics.contains(pixels) & points[:, :3].any(1))
    pixels, ranges = pixels[indices], np.linalg.norm(local[indices], axis=1)
    cell = max(2.0, intrinsics.matrix[0, 0] * np.radians(HIDING_CELL_DEG))
    columns, rows = ((pixels + 0.5) // cell).astype(int).T
    nearest = np.full((rows.max(initial=0) + 1, columns.max(initial=0) + 1), np.inf)
    np.minimum.at(nearest, (rows, columns), ranges)
    shown = nearest[rows, columns] > HIDING_SHARE * ranges
    return indices[shown], pixels[shown], ranges[shown]


def point_colours(
    pixels: np.ndarray, points: np.ndarray, intrinsics: Intrinsics, T_lidar_camera: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the points that the camera sees, and their RGB colours."""
    indices, at, _ = visible(points, intrinsics, T_lidar_camera)
    size = pixels.shape[1::-1]
    columns, rows = ((at + 0.5) * np.divide(size, intrinsics.resolution)).astype(int).clip(0, np.subtract(size, 1)).T
    return indices, as_rgb(pixels)[rows, columns]


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
