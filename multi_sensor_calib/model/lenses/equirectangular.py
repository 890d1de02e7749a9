"""The stitched panorama of a 360° camera."""

import numpy as np

from .base import LensModel


class Equirectangular(LensModel):
    """The normalised coordinates are the longitude, to the right of the optical axis, and the latitude, downwards."""

    name = "equirectangular"
    coefficient_names = ()

    def project(self, points: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(points, -1, 0)
        return np.stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))], -1)

    def unproject(self, plane: np.ndarray) -> np.ndarray:
        is_on_sphere = (np.abs(plane) <= np.array([np.pi, np.pi / 2]) + 1e-9).all(-1, keepdims=True)
        longitude, latitude = np.moveaxis(np.where(is_on_sphere, plane, np.nan), -1, 0)
        across = np.cos(latitude)
        return np.stack([across * np.sin(longitude), np.sin(latitude), across * np.cos(longitude)], -1)
