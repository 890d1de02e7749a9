"""Usenko, Demmel and Cremers' double sphere model: Kalibr's and Basalt's `ds`."""

from typing import ClassVar

import numpy as np

from .base import RadialLens


class DoubleSphere(RadialLens):
    """A ray is projected onto two unit spheres `xi` apart, and then into a pinhole that `alpha` shifts back."""

    name = "double_sphere"
    coefficient_names = ("xi", "alpha")
    radial_names = ("alpha", "xi")
    typical: ClassVar = {"xi": -0.2, "alpha": 0.58}
    limits: ClassVar = {"xi": (-0.99, 10.0), "alpha": (0.0, 1.0)}

    def radius(self, angle: np.ndarray) -> np.ndarray:
        xi, alpha = self.coefficients
        across, along = np.sin(angle), np.cos(angle) + xi
        return across / (alpha * np.hypot(across, along) + (1 - alpha) * along)
