"""Where each scan edge lands on the edge maps, as a function of the pose and of everything that could bias it."""

from dataclasses import replace

import numpy as np

from ....model.lens import Intrinsics
from ...frontend.edges.scan_edges import EDGE_KINDS
from ...frontend.edges.stereographic import StereographicGrid, camera_points, plane_to_rays
from ..factor import Values
from ..trajectory import point_velocities
from .alignment import EdgeAlignment, Hypothesis, ProjectedEdges

RADIAL_SAMPLES = 64  # a lens is smooth, so its radial profile is tabulated and interpolated


class PixelModel:
    """Predicts the pixels (2, N) of the edges in view at a hypothesis, from six values.

    They are: T_cloud_camera; the five errors of the intrinsics (see lens_doubt.py); the beam-divergence bias
    of each kind of edge, in radians; the clock offset; the relative error of the sweep's period; and two horizontal
    velocities for each frame, which count only where it has no odometry. The model is linear in all but the pose.
    """

    def __init__(self, alignment: EdgeAlignment, hypothesis: Hypothesis, view: ProjectedEdges) -> None:
        motion, deskew, frames = alignment.motion, hypothesis.deskew, view.edges.frames
        measured = alignment.pyramid[view.level.level][view.index]
        self._grid, self._frames, self._offset = view.grid, frames, deskew.offset
        self._points = np.ascontiguousarray(view.edges.points.T)
        self._by_intrinsics = intrinsics_jacobian(alignment.images.intrinsics, view.grid, view.pixels)
        pixels_per_radian = 2 * view.ranges / (view.ranges + view.points[2]) / np.float32(view.grid.pixel_angle)
        self._by_divergence = -view.normals * pixels_per_radian
        self._is_kind = (measured.kinds == np.array(EDGE_KINDS)[:, None]).astype(np.float32)
        self._point_velocities = np.ascontiguousarray(point_velocities(measured.points, motion.twists[frames]).T)
        without_sway = (motion.mean_twist + motion.twist_changes).astype(np.float32)
        self._by_offset = np.ascontiguousarray(-point_velocities(measured.points, without_sway[frames]).T)
        self._sweep_times = motion.sweep_times(measured, deskew).astype(np.float32)
        self._horizontal_axes = motion.horizontal_axes.astype(np.float32)
        seconds = motion.sweep_times(measured, motion.deskew_without_odometry(hypothesis.pose))
        if motion.has_point_times:
            seconds = seconds - motion.image_delays[frames]
        has_unknown_skew = motion.lacks_odometry[frames] & motion.has_unknown_skew
        self._skew_times = np.where(has_unknown_skew, seconds, 0).astype(np.float32)

    def project(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the edges' points (3, N) in the camera's frame, and their pixels (2, N)."""
        intrinsics, divergence, offset, period, velocities = (value.astype(np.float32) for value in values[1:])
        points = self._points + self._point_velocities * (period * self._sweep_times)
        points += self._by_offset * (offset - self._offset)
        if velocities.any():
            frame_velocities = self._horizontal_axes.T @ velocities.reshape(-1, 2).T
            points += frame_velocities.take(self._frames, 1) * self._skew_times
        points = camera_points(points.T, values[0])
        biases = intrinsics @ self._by_intrinsics + self._by_divergence * (divergence @ self._is_kind)
        return points, self._grid.project(points.T).T + biases

    def derivatives(self, pose: np.ndarray, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return how fast each pixel moves along its direction (2, N), as rows (unknowns, N) in the values' order.

        The last two rows are for the velocity of the edge's own frame. `points` are those that `project` gave.
        """
        x, y, z = points
        by_point = by_x, by_y, by_z = self._grid.projection_gradient(points, directions)
        by_cloud_point = pose[:3, :3].astype(np.float32) @ by_point
        return np.vstack([
            by_y * z - by_z * y, by_z * x - by_x * z, by_x * y - by_y * x,
            -by_point,
            self._by_intrinsics[0] * directions[0] + self._by_intrinsics[1] * directions[1],
            self._is_kind * (self._by_divergence * directions).sum(0),
            (by_cloud_point * self._by_offset).sum(0),
            (by_cloud_point * self._point_velocities).sum(0) * self._sweep_times,
            self._horizontal_axes @ by_cloud_point * self._skew_times,
        ])  # fmt: skip


def intrinsics_jacobian(intrinsics: Intrinsics, grid: StereographicGrid, pixels: np.ndarray) -> np.ndarray:
    """Return the Jacobian (2, 5, N) of projecting through a slightly different lens and back through the given one."""
    plane = (pixels - grid.centre[:, None]) * grid.pixel_angle
    radius = np.sqrt((plane**2).sum(0))
    on_plane, on_image = radial_profile(intrinsics, radius)
    gain = np.nan_to_num(on_image / np.gradient(on_image, on_plane) / on_plane)
    radial_gain = np.interp(radius, on_plane, np.clip(gain, 0, 3))  # of a move outward, against one around the axis
    by_focal = plane * radial_gain / grid.pixel_angle
    image_radius = np.interp(radius, on_plane, np.nan_to_num(on_image, nan=1e9))
    by_distortion = by_focal * np.minimum(image_radius / (np.hypot(*intrinsics.resolution) / 2), 1.5) ** 2
    outward = plane / (radius + 1e-9)
    scale = intrinsics.resolution[0] * np.maximum(radius, on_plane[0]) / image_radius / grid.pixel_angle
    by_centre = scale * (np.eye(2)[:, :, None] + (radial_gain - 1) * outward[:, None] * outward)
    return np.stack([by_focal, by_focal * [[1], [-1]], by_distortion, *by_centre], 1).astype(np.float32)


def radial_profile(intrinsics: Intrinsics, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return radii on the stereographic plane up to the largest given, and their radii in the image, in pixels."""
    on_plane = np.linspace(1e-4, radius.max(initial=0) + 1e-3, RADIAL_SAMPLES)
    rays = plane_to_rays(np.c_[on_plane, np.zeros_like(on_plane)])
    return on_plane, replace(intrinsics, rectification=None).project(rays)[:, 0] - intrinsics.matrix[0, 2]
