"""Mei and Rives' unified model: Kalibr's `omni`, camodocal's MEI and OpenCV's `omnidir`."""

from typing import ClassVar

import numpy as np

from .base import RadialLens, tangential


class Unified(RadialLens):
    """A pinhole with radial and tangential distortion looks at the unit sphere, from `xi` behind its centre."""

    name = "unified"
    coefficient_names = ("xi", "k1", "k2", "p1", "p2")
    radial_names = ("k1", "k2")
    typical: ClassVar = {"xi": 1.5}
    limits: ClassVar = {"xi": (0.0, 100.0)}

    def radius(self, angle: np.ndarray) -> np.ndarray:
        _, k1, k2, _, _ = self.coefficients
        undistorted = self._undistorted_radius(angle)
        return undistorted * np.polyval([k2, k1, 1], undistorted**2)

    def decentring(self, angle: np.ndarray, direction: np.ndarray) -> np.ndarray | None:
        p1, p2 = self.coefficients[3:]
        return tangential(direction * self._undistorted_radius(angle)[..., None], p1, p2) if p1 or p2 else None

    def _undistorted_radius(self, angle: np.ndarray) -> np.ndarray:
        return np.sin(angle) / (np.cos(angle) + self.coefficients[0])
