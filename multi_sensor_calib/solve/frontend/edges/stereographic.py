"""The stereographic image in which every camera is compared with scans, whatever its lens.

The projection keeps angles, so an edge has the same direction as on the sphere, and it reaches past 180°.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ....model.lens import Intrinsics
from ....model.lenses.base import FISHEYE_MAX_ANGLE
from ....model.pose import inverse

LENS_STRIDE = 8  # a lens is smooth, so it is evaluated at every eighth pixel and interpolated


def camera_points(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return points (N, 3) of the cloud as float32 (3, N) in the frame of a camera at T_cloud_camera."""
    T_camera_cloud = inverse(pose).astype(np.float32)
    return T_camera_cloud[:3, :3] @ points.T + T_camera_cloud[:3, 3:]


def plane_to_rays(plane: np.ndarray) -> np.ndarray:
    """Return the unit rays (..., 3) of coordinates (..., 2) on the plane, which near the axis are radians."""
    quarter = (plane**2).sum(-1, keepdims=True) / 4
    return np.concatenate([plane, 1 - quarter], -1) / (1 + quarter)


def image_rays(intrinsics: Intrinsics) -> np.ndarray:
    """Return the optical axis, and rays spread over the image, as (N, 3). A panorama's back is left out."""
    axes = (np.linspace(0, side - 1, 48) for side in intrinsics.resolution)
    rays = intrinsics.unproject(np.stack(np.meshgrid(*axes), -1).reshape(-1, 2))
    return np.vstack([[0, 0, 1], rays[rays[:, 2] >= np.cos(FISHEYE_MAX_ANGLE)]])


class StereographicGrid(NamedTuple):
    """A grid of square pixels on the plane, each `pixel_angle` wide, whose outer corner is at `corner`."""

    corner: np.ndarray
    pixel_angle: float
    size: tuple[int, int]

    @staticmethod
    def covering(intrinsics: Intrinsics, pixel_angle: float) -> "StereographicGrid":
        """Return the grid that holds the whole image. Its sides can be halved four times."""
        plane = StereographicGrid(np.full(2, -0.5), 1, (0, 0)).project(image_rays(intrinsics))
        width, height = 16 * ((np.ptp(plane, axis=0) / pixel_angle + LENS_STRIDE) // 16 + 1).astype(int)
        return StereographicGrid(plane.min(0) - LENS_STRIDE * pixel_angle / 2, pixel_angle, (int(width), int(height)))

    def coarser(self, factor: int) -> "StereographicGrid":
        size = self.size[0] // factor, self.size[1] // factor
        return StereographicGrid(self.corner, self.pixel_angle * factor, size)

    @property
    def centre(self) -> np.ndarray:
        """The pixel of the optical axis."""
        return -self.corner / self.pixel_angle - 0.5

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the pixels (..., 2) of points (..., 3) in the optical frame, in the points' type."""
        (x, y, z), (u, v) = np.moveaxis(points, -1, 0), self.centre.tolist()
        scale = float(2 / self.pixel_angle) / (np.sqrt(x * x + y * y + z * z) + z + 1e-6)
        return np.moveaxis(np.stack([x * scale + u, y * scale + v]), 0, -1)

    def projection_gradient(self, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return the gradient (3, N) by each point (3, N) of its pixel's component along a direction (2, N)."""
        x, y, z = points
        ranges = np.sqrt(x * x + y * y + z * z)
        scale = 1 / (ranges + z)
        by_x, by_y = directions * (float(2 / self.pixel_angle) * scale)
        radial = (by_x * x + by_y * y) / ranges
        return np.stack([by_x - radial * scale * x, by_y - radial * scale * y, -radial])

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        return plane_to_rays((pixels - self.centre) * self.pixel_angle)

    def all_rays(self) -> np.ndarray:
        return self.unproject(np.stack(np.meshgrid(*map(np.arange, self.size)), -1))

    def source_pixels(self, intrinsics: Intrinsics) -> np.ndarray:
        """Return where each pixel lies in the camera's image, as float32 (height, width, 2); far outside if nowhere."""
        sparse = self.coarser(LENS_STRIDE)
        padded_size = sparse.size[0] + 2, sparse.size[1] + 2
        padded = StereographicGrid(sparse.corner - sparse.pixel_angle, sparse.pixel_angle, padded_size)
        source = np.nan_to_num(intrinsics.project(padded.all_rays()), nan=-1e7).astype(np.float32)
        dense = cv2.resize(source, None, fx=LENS_STRIDE, fy=LENS_STRIDE, interpolation=cv2.INTER_LINEAR)
        return dense[LENS_STRIDE:-LENS_STRIDE, LENS_STRIDE:-LENS_STRIDE]
