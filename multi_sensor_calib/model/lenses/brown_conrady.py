"""OpenCV's pinhole camera, with 5, 8, 12 or 14 distortion coefficients."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from .base import RadialLens, tangential


class PlumbBob(RadialLens):
    name = "plumb_bob"
    coefficient_names: ClassVar[tuple[str, ...]] = ("k1", "k2", "p1", "p2", "k3")
    is_pinhole = True
    radial_names = ("k1", "k2")

    def radius(self, angle: np.ndarray) -> np.ndarray:
        k1, k2, _, _, k3, *denominator = self.coefficients[:8]
        tangent = np.tan(angle)
        return tangent * np.polyval([k3, k2, k1, 1], tangent**2) / np.polyval([*denominator[::-1], 1], tangent**2)

    def decentring(self, angle: np.ndarray, direction: np.ndarray) -> np.ndarray | None:
        (p1, p2), prism = self.coefficients[2:4], self.coefficients[8:12]
        if not any((p1, p2, *prism)):
            return None
        tangent = np.tan(angle)[..., None]
        offset = tangential(direction * tangent, p1, p2)
        return offset + tangent**2 * prism[0::2] + tangent**4 * prism[1::2] if prism else offset


class RationalPolynomial(PlumbBob):
    name = "rational_polynomial"
    coefficient_names: ClassVar[tuple[str, ...]] = (*PlumbBob.coefficient_names, "k4", "k5", "k6")


class ThinPrism(PlumbBob):
    name = "thin_prism"
    coefficient_names: ClassVar[tuple[str, ...]] = (*RationalPolynomial.coefficient_names, "s1", "s2", "s3", "s4")


class TiltedSensor(PlumbBob):
    """The sensor is rotated by `tauX` and `tauY` radians against the lens, as in a Scheimpflug camera."""

    name = "tilted_sensor"
    coefficient_names = (*ThinPrism.coefficient_names, "tauX", "tauY")
    limits: ClassVar = {"tauX": (-1.0, 1.0), "tauY": (-1.0, 1.0)}

    def project(self, points: np.ndarray) -> np.ndarray:
        return _homography(self._tilt, super().project(points))

    def unproject(self, plane: np.ndarray) -> np.ndarray:
        return super().unproject(_homography(np.linalg.inv(self._tilt), plane))

    @cached_property
    def _tilt(self) -> np.ndarray:
        """Return the homography from the plane across the optical axis to the sensor's."""
        (cos_x, cos_y), (sin_x, sin_y) = np.cos(self.coefficients[12:]), np.sin(self.coefficients[12:])
        return np.array([[cos_x, 0, 0], [-sin_x * sin_y, cos_y, 0], [sin_y, -sin_x * cos_y, cos_x * cos_y]])


def _homography(matrix: np.ndarray, plane: np.ndarray) -> np.ndarray:
    mapped = plane @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / np.where(mapped[..., 2:] > 0, mapped[..., 2:], np.nan)
