"""The interface of a lens model, and the projection of all lenses that are symmetric about their axis."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

# The largest angle from the optical axis at which each kind of lens can see.
PINHOLE_MAX_ANGLE = np.radians(85)
FISHEYE_MAX_ANGLE = np.radians(125)
INVERSE_SAMPLES = 16384  # of the table that inverts the radial distortion, to a thousandth of a pixel
DECENTRING_ITERATIONS = 10
SMALL_ANGLE = 1e-4


@dataclass(frozen=True)
class LensModel(ABC):
    """Maps rays of the optical frame to normalised image coordinates, which the intrinsic matrix turns into pixels."""

    name: ClassVar[str]
    coefficient_names: ClassVar[tuple[str, ...]]
    is_pinhole: ClassVar[bool] = False  # whether straight lines stay straight while all coefficients are zero
    radial_names: ClassVar[tuple[str, ...]] = ()  # the two coefficients that shape the radial distortion most
    typical: ClassVar[Mapping[str, float]] = {}  # where a calibration starts, for coefficients that do not start at 0
    limits: ClassVar[Mapping[str, tuple[float, float]]] = {}  # of the coefficients that have any

    coefficients: tuple[float, ...]

    @abstractmethod
    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the normalised coordinates (..., 2) of points (..., 3), or NaN where the lens cannot see."""

    @abstractmethod
    def unproject(self, plane: np.ndarray) -> np.ndarray:
        """Return the unit rays (..., 3) of normalised coordinates (..., 2), or NaN where no ray lands."""

    @cached_property
    def central_scale(self) -> float:
        """Return the normalised distance that one radian spans at the optical axis."""
        across = self.project(np.array([[SMALL_ANGLE, 0, 1], [-SMALL_ANGLE, 0, 1]]))[:, 0]
        return float(across[0] - across[1]) / (2 * SMALL_ANGLE)


class RadialLens(LensModel):
    """A lens whose image radius depends on a ray's angle to the axis, apart from small decentring terms."""

    @abstractmethod
    def radius(self, angle: np.ndarray) -> np.ndarray:
        """Return the normalised distance from the principal point at which a ray at this angle to the axis lands."""

    def decentring(self, angle: np.ndarray, direction: np.ndarray) -> np.ndarray | None:
        """Return what tangential terms add (..., 2) for rays with these unit directions (..., 2), if there are any."""
        return None

    def project(self, points: np.ndarray) -> np.ndarray:
        off_axis = np.hypot(points[..., 0], points[..., 1])
        angle = np.arctan2(off_axis, points[..., 2])
        angle = np.where(angle < self.max_angle, angle, np.nan)
        direction = points[..., :2] / np.maximum(off_axis, 1e-12)[..., None]
        plane, offset = direction * self.radius(angle)[..., None], self.decentring(angle, direction)
        return plane if offset is None else plane + offset

    def unproject(self, plane: np.ndarray) -> np.ndarray:
        """The radial term is inverted by a table, and the decentring by fixed-point iteration."""
        radial = plane
        for _ in range(DECENTRING_ITERATIONS):
            radius = np.linalg.norm(radial, axis=-1)
            angle = np.interp(radius, *self._inverse_table, right=np.nan)
            direction = radial / np.maximum(radius, 1e-12)[..., None]
            offset = self.decentring(angle, direction)
            if offset is None:
                break
            radial = plane - offset
        return np.concatenate([direction * np.sin(angle)[..., None], np.cos(angle)[..., None]], -1)

    @cached_property
    def max_angle(self) -> float:
        """Return the angle at which the radius folds back. Past it, points out of view would land in the image."""
        angles = np.linspace(0, PINHOLE_MAX_ANGLE if self.is_pinhole else FISHEYE_MAX_ANGLE, 2048)
        with np.errstate(all="ignore"):
            rising = np.diff(self.radius(angles)) > 0
        return float(angles[-1] if rising.all() else angles[max(1, int(rising.argmin()) - 1)])

    @cached_property
    def _inverse_table(self) -> tuple[np.ndarray, np.ndarray]:
        angles = np.linspace(0, self.max_angle, INVERSE_SAMPLES)
        return self.radius(angles), angles


def tangential(undistorted: np.ndarray, p1: float, p2: float) -> np.ndarray:
    """Return Brown's tangential distortion (..., 2) at undistorted normalised coordinates (..., 2)."""
    x, y = np.moveaxis(undistorted, -1, 0)
    return np.stack([2 * p1 * x * y + p2 * (3 * x * x + y * y), p1 * (x * x + 3 * y * y) + 2 * p2 * x * y], -1)
