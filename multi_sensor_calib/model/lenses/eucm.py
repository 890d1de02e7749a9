"""Khomutenko, Garcia and Martinet's extended unified camera model: Kalibr's and Basalt's `eucm`."""

from typing import ClassVar

import numpy as np

from .base import RadialLens


class ExtendedUnified(RadialLens):
    """The unified model with an ellipsoid, whose shape is `beta`, in place of the sphere."""

    name = "eucm"
    coefficient_names = ("alpha", "beta")
    radial_names = ("alpha", "beta")
    typical: ClassVar = {"alpha": 0.62, "beta": 1.0}
    limits: ClassVar = {"alpha": (0.0, 1.0), "beta": (0.001, 100.0)}

    def radius(self, angle: np.ndarray) -> np.ndarray:
        alpha, beta = self.coefficients
        across, along = np.sin(angle), np.cos(angle)
        return across / (alpha * np.sqrt(beta * across**2 + along**2) + (1 - alpha) * along)
