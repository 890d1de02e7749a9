"""Where each scan edge lands on the edge maps, as a function of the pose and of everything that could bias it."""

import numpy as np

from ...frontend.edges.scan_edges import EDGE_KINDS
from ...frontend.edges.stereographic import camera_points
from ..factor import Values
from ..trajectory import point_velocities
from .alignment import EdgeAlignment, Hypothesis, ProjectedEdges
from .lens_jacobian import intrinsics_jacobian


class PixelModel:
    """Predicts the pixels (2, N) of the edges in view at a hypothesis, from seven values.

    They are: T_cloud_camera; the errors of the intrinsics; the beam-divergence bias of each kind of edge, in radians;
    the clock offset; the relative error of the sweep's period; the shutter's readout time; and two horizontal
    velocities for each frame, which count only where it has no odometry. The model is linear in each but the pose.
    """

    def __init__(self, alignment: EdgeAlignment, hypothesis: Hypothesis, view: ProjectedEdges) -> None:
        motion, deskew, frames = alignment.motion, hypothesis.deskew, view.edges.frames
        measured = alignment.pyramid[view.level.level][view.index]
        self._grid, self._frames, self._deskew, self._rows = view.grid, frames, deskew, measured.rows
        self._points = np.ascontiguousarray(view.edges.points.T)
        self._by_intrinsics = intrinsics_jacobian(alignment.images, view.level.level, view.pixels)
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
        self._skew_times, self._skew_rows = (has_unknown_skew * np.array([seconds, self._rows])).astype(np.float32)

    def project(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the edges' points (3, N) in the camera's frame, and their pixels (2, N)."""
        intrinsics, divergence, offset, period, readout, velocities = (value.astype(np.float32) for value in values[1:])
        seconds = period * self._sweep_times - (readout - self._deskew.readout) * self._rows
        points = self._points + self._point_velocities * seconds + self._by_offset * (offset - self._deskew.offset)
        if velocities.any():
            points += self._fitted_velocities(velocities) * (self._skew_times - readout * self._skew_rows)
        points = camera_points(points.T, values[0])
        biases = intrinsics @ self._by_intrinsics + self._by_divergence * (divergence @ self._is_kind)
        return points, self._grid.project(points.T).T + biases

    def derivatives(self, values: Values, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return how fast each pixel moves along its direction (2, N), as rows (unknowns, N) in the values' order.

        The last two rows are for the velocity of the edge's own frame. `points` are those that `project` gave.
        """
        x, y, z = points
        by_point = by_x, by_y, by_z = self._grid.projection_gradient(points, directions)
        by_cloud_point = values[0][:3, :3].astype(np.float32) @ by_point
        readout, velocities = (value.astype(np.float32) for value in values[-2:])
        by_time = (by_cloud_point * self._point_velocities).sum(0)
        by_readout = -by_time * self._rows
        if velocities.any():
            by_readout -= (by_cloud_point * self._fitted_velocities(velocities)).sum(0) * self._skew_rows
        return np.vstack([
            by_y * z - by_z * y, by_z * x - by_x * z, by_x * y - by_y * x,
            -by_point,
            self._by_intrinsics[0] * directions[0] + self._by_intrinsics[1] * directions[1],
            self._is_kind * (self._by_divergence * directions).sum(0),
            (by_cloud_point * self._by_offset).sum(0),
            by_time * self._sweep_times,
            by_readout,
            self._horizontal_axes @ by_cloud_point * (self._skew_times - readout * self._skew_rows),
        ])  # fmt: skip

    def _fitted_velocities(self, velocities: np.ndarray) -> np.ndarray:
        """Return the velocity (3, N) of each edge's frame, in the cloud's frame."""
        return (self._horizontal_axes.T @ velocities.reshape(-1, 2).T).take(self._frames, 1)
