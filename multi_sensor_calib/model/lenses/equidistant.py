"""Kannala and Brandt's fisheye, as in OpenCV's `fisheye` module."""

import numpy as np

from .base import RadialLens


class Equidistant(RadialLens):
    name = "equidistant"
    coefficient_names = ("k1", "k2", "k3", "k4")
    radial_names = ("k1", "k2")

    def radius(self, angle: np.ndarray) -> np.ndarray:
        return angle * np.polyval([*self.coefficients[::-1], 1], angle**2)
