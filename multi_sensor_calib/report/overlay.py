"""Draws a scan over an image, and colours a scan from an image."""

import math

import cv2
import numpy as np

from ..model.lens import Intrinsics
from ..model.pose import inverse, transform

NEAR_M, FAR_M = 2.0, 60.0  # the ends of the colour scale, which is logarithmic
MAX_DRAWN = 150_000
DIMMING = 0.75  # so that points show on a white wall
DEPTH_BUFFER_CELL_DEG = 0.4
OCCLUSION_RATIO = 0.7  # a point is occluded by one in its cell that is nearer than this share of its range


def _rgba_palette() -> np.ndarray:
    """Return packed RGBA colours by level: 0 is transparent, and 1 to 255 run from blue to red."""
    shades = np.linspace(245, 25, 256).astype(np.uint8)[::-1, None]  # the colour map's very ends are too dark
    rgb = cv2.applyColorMap(np.ascontiguousarray(shades), cv2.COLORMAP_TURBO)[:, 0, ::-1]
    rgba = np.column_stack([rgb, np.full(256, 255, np.uint8)])
    rgba[0] = 0
    return rgba.view(np.uint32)[:, 0]


_PALETTE = _rgba_palette()


def overlay(pixels: np.ndarray, points: np.ndarray, intrinsics: Intrinsics, T_lidar_camera: np.ndarray) -> np.ndarray:
    """Return the image in RGB with the points (N, 3 or 4) drawn on it, from red when near to blue when far."""
    picture = cv2.convertScaleAbs(as_rgb(pixels), alpha=DIMMING)
    layer = scan_layer(points, intrinsics, T_lidar_camera, image_size(pixels))
    cv2.copyTo(np.ascontiguousarray(layer[..., :3]), np.ascontiguousarray(layer[..., 3]), picture)
    return picture


def scan_layer(
    points: np.ndarray,
    intrinsics: Intrinsics,
    T_lidar_camera: np.ndarray,
    size: tuple[int, int],
    by_reflectivity: bool = False,
) -> np.ndarray:
    """Draw the points on a transparent RGBA image of `size` (width, height), which need not be the camera's.

    Colours run from red when near to blue when far or, with `by_reflectivity`, from red for bright to blue for dark.
    """
    indices, projections, ranges = visible_points(points, intrinsics, T_lidar_camera)
    step = max(1, math.ceil(len(indices) / MAX_DRAWN))
    columns, rows = _pixel_indices(projections[::step], intrinsics, size)
    if by_reflectivity and len(indices):
        reflectivity = np.nan_to_num(points[indices[::step], 3])
        darkest, brightest = np.percentile(reflectivity, (1, 99))
        blueness = ((brightest - reflectivity) / max(brightest - darkest, 1e-9)).clip(0, 1)
    else:
        blueness = np.log(ranges[::step].clip(NEAR_M, FAR_M) / NEAR_M) / np.log(FAR_M / NEAR_M)
    levels = np.zeros(size[::-1], np.uint8)
    np.maximum.at(levels, (rows, columns), (255 - 254 * blueness).astype(np.uint8))
    # Dots are odd in size, to stay centred, and shrink when they would hide the image.
    mean_spacing = np.sqrt(levels.size / max(len(rows), 1))
    diameter = 2 * int(min(max(size) / 1600 + 0.7, mean_spacing / 4)) + 1
    levels = cv2.dilate(levels, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)))
    return _PALETTE.take(levels)[..., None].view(np.uint8)


def visible_points(
    points: np.ndarray, intrinsics: Intrinsics, T_lidar_camera: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices (M,), projections (M, 2) and ranges (M,) of the points that are in view and not occluded."""
    with np.errstate(invalid="ignore", over="ignore"):
        in_camera = transform(inverse(T_lidar_camera), points[:, :3])
        projections = intrinsics.project(in_camera)
    indices = np.flatnonzero(intrinsics.contains(projections) & points[:, :3].any(1))
    projections = projections[indices]
    ranges = np.linalg.norm(in_camera[indices], axis=1)

    cell_px = max(2.0, intrinsics.focal_length * np.radians(DEPTH_BUFFER_CELL_DEG))
    columns, rows = ((projections + 0.5) // cell_px).astype(int).T
    depth_buffer = np.full((rows.max(initial=0) + 1, columns.max(initial=0) + 1), np.inf)
    np.minimum.at(depth_buffer, (rows, columns), ranges)
    visible = depth_buffer[rows, columns] > OCCLUSION_RATIO * ranges
    return indices[visible], projections[visible], ranges[visible]


def point_colours(
    pixels: np.ndarray, points: np.ndarray, intrinsics: Intrinsics, T_lidar_camera: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices (M,) of the points that the camera sees, and their RGB colours (M, 3)."""
    indices, projections, _ = visible_points(points, intrinsics, T_lidar_camera)
    columns, rows = _pixel_indices(projections, intrinsics, image_size(pixels))
    return indices, as_rgb(pixels)[rows, columns]


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def image_size(pixels: np.ndarray) -> tuple[int, int]:
    """Return the width and the height."""
    return pixels.shape[1], pixels.shape[0]


def _pixel_indices(projections: np.ndarray, intrinsics: Intrinsics, size: tuple[int, int]) -> np.ndarray:
    """Return the columns and rows (2, N) on which the projections fall once the camera's image is scaled to `size`."""
    scaled = (projections + 0.5) * np.divide(size, intrinsics.resolution)
    return scaled.astype(int).clip(0, np.subtract(size, 1)).T
