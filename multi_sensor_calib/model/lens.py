"""A camera's intrinsics, and the three lens models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from .errors import InputError, finite_array, require, suggestion
from .pose import checked_pose, checked_rotation, rigid
from .schema import External, Text

COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
OPENCV_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4", "tauX", "tauY")
LENS_ALIASES = {"radtan": "plumb_bob", "pinhole": "plumb_bob", "fisheye": "equidistant", "equi": "equidistant"}
MAX_PIXELS = 64_000_000
MIN_SIDE = 16
# The largest angle from the optical axis at which each kind of lens can see.
PINHOLE_MAX_ANGLE = np.radians(85)
FISHEYE_MAX_ANGLE = np.radians(125)


@dataclass(frozen=True, eq=False)
class Intrinsics:
    """A camera model, which maps the optical frame (x right, y down, z forward) to pixels.

    Pixel centres are at whole numbers. `distortion` is k1 k2 p1 p2 k3 for plumb_bob, those and k4 k5 k6 for
    rational_polynomial, and k1 k2 k3 k4 for equidistant. `rectification` rotates the optical frame into that of a
    rectified image (CameraInfo's R). `exact_principal_point` says that it has no error, as in a simulator.

    `frame_offset` plays no part in projection. It is the pose of the camera's TF frame in the axes of its image, where
    CameraInfo's R and P set the two apart: for a raw image of a stereo pair, and for either image of its second camera.
    """

    resolution: Annotated[tuple[int, int], External(shape=(2,))]
    matrix: Annotated[np.ndarray, External("intrinsic", shape=(3, 3))]
    distortion: Annotated[tuple[float, ...], External(shape=(-1,), json_required=True)] = ()
    model: Text = "plumb_bob"
    rectification: Annotated[np.ndarray, External(shape=(3, 3), json_omits_none=True)] | None = None
    exact_principal_point: bool = False
    frame_offset: Annotated[np.ndarray, External(shape=(4, 4), json_omits_none=True)] | None = None

    def __post_init__(self) -> None:
        require(self.model in COEFFICIENTS, f"model {self.model!r} is not one of {', '.join(COEFFICIENTS)}")
        object.__setattr__(self, "resolution", _checked_resolution(self.resolution))
        object.__setattr__(self, "matrix", _checked_matrix(self.matrix))
        object.__setattr__(self, "distortion", _checked_distortion(self.distortion, self.model))
        if self.rectification is not None:
            object.__setattr__(self, "rectification", checked_rotation(self.rectification, "rectification"))
        if self.frame_offset is not None:
            object.__setattr__(self, "frame_offset", checked_pose(self.frame_offset, "frame_offset"))

    def matches(self, other: "Intrinsics") -> bool:
        """Return whether both project alike, to within rounding. `frame_offset` does not count."""
        if (self.resolution, self.model) != (other.resolution, other.model):
            return False
        return bool(np.allclose(self._parameters(), other._parameters(), rtol=1e-5, atol=1e-6))

    @property
    def T_optical_frame(self) -> np.ndarray:
        """Return the pose, in the optical frame, of the TF frame whose points CameraInfo's P projects."""
        T_optical_image = rigid(self._rectifying_rotation.T)
        return T_optical_image if self.frame_offset is None else T_optical_image @ self.frame_offset

    @property
    def has_baseline(self) -> bool:
        """Return whether this is the second camera of a stereo pair, whose TF frame is at the first one's centre."""
        return self.frame_offset is not None and bool(self.frame_offset[:3, 3].any())

    @property
    def fits_plumb_bob(self) -> bool:
        """Return whether plumb_bob's five coefficients describe this lens exactly."""
        return self.model != "equidistant" and not any(self.distortion[5:])

    @property
    def has_nominal_principal_point(self) -> bool:
        """Return whether the principal point is at the image's very centre, as a data sheet gives it."""
        from_centre = np.abs(self.matrix[:2, 2] - np.array(self.resolution) / 2 + 0.25)  # w/2 or (w - 1)/2
        return bool((from_centre <= 0.25 + 1e-6).all()) and not self.exact_principal_point

    def as_plumb_bob(self) -> "Intrinsics":
        """Return this lens as plumb_bob or, if that does not fit, the intrinsics of its undistorted image.

        The matrix and the optical frame stay as they are.
        """
        return replace(self, model="plumb_bob", distortion=self.distortion[:5] if self.fits_plumb_bob else ())

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the pixels (..., 2) of points (..., 3): NaN where the lens cannot see, and possibly off the image."""
        x, y, z = np.moveaxis(points @ self._rectifying_rotation.T, -1, 0)
        off_axis = np.hypot(x, y)
        angle = np.arctan2(off_axis, z)
        angle = np.where(angle < self._max_angle, angle, np.nan)
        scale = self._radius(angle) / np.maximum(off_axis, 1e-12)
        plane = np.stack([x * scale, y * scale], -1) + self._tangential(x, y, z)
        return plane @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """Return the unit rays (..., 3) of pixels (..., 2), or NaN where no ray reaches the pixel."""
        plane = (pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        angles = np.linspace(0, self._max_angle, 16384)
        radii = self._radius(angles)
        # The radial term is inverted by that table, and the tangential one by fixed-point iteration.
        iterations = 8 if self._has_tangential_terms else 1
        radial = plane
        for _ in range(iterations):
            radius = np.linalg.norm(radial, axis=-1)
            angle = np.interp(radius, radii, angles, right=np.nan)
            x, y = np.moveaxis(radial, -1, 0) * (np.sin(angle) / np.maximum(radius, 1e-12))
            z = np.cos(angle)
            radial = plane - self._tangential(x, y, z)
        return np.stack([x, y, z], -1) @ self._rectifying_rotation

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        """Return a mask of the pixels (..., 2) that lie on the image."""
        return ((pixels >= -0.5) & (pixels < np.array(self.resolution) - 0.5)).all(-1)

    def _parameters(self) -> np.ndarray:
        return np.concatenate([self.matrix.ravel(), self.distortion, self._rectifying_rotation.ravel()])

    @property
    def _rectifying_rotation(self) -> np.ndarray:
        return np.eye(3) if self.rectification is None else self.rectification

    @property
    def _has_tangential_terms(self) -> bool:
        return self.model != "equidistant" and any(self.distortion[2:4])

    def _radius(self, angle: np.ndarray) -> np.ndarray:
        """Return how far from the principal point, in focal lengths, a ray at this angle to the axis lands."""
        if self.model == "equidistant":
            return angle * np.polyval([*self.distortion[::-1], 1], angle**2)
        k1, k2, _, _, k3, *denominator = self.distortion
        tangent = np.tan(angle)
        return tangent * np.polyval([k3, k2, k1, 1], tangent**2) / np.polyval([*denominator[::-1], 1], tangent**2)

    def _tangential(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return the tangential distortion (..., 2) of rays, in focal lengths."""
        if not self._has_tangential_terms:
            return np.zeros(2)
        p1, p2 = self.distortion[2:4]
        offset = [2 * p1 * x * y + p2 * (3 * x * x + y * y), p1 * (x * x + 3 * y * y) + 2 * p2 * x * y]
        return np.stack(offset, -1) / np.maximum(z * z, 1e-12)[..., None]

    @cached_property
    def _max_angle(self) -> float:
        """Return the angle at which the polynomial folds back. Past it, points out of view would land in the image."""
        angles = np.linspace(0, FISHEYE_MAX_ANGLE if self.model == "equidistant" else PINHOLE_MAX_ANGLE, 2048)
        with np.errstate(all="ignore"):
            rising = np.diff(self._radius(angles)) > 0
        if rising.all():
            return float(angles[-1])
        first_falling = int(rising.argmin())
        return float(angles[max(1, first_falling - 1)])


def lens_model(name: str, distortion: np.ndarray) -> str:
    """Return our name for another tool's lens model. Some tools also call eight coefficients plumb_bob."""
    model = LENS_ALIASES.get(name.lower(), name.lower()) or "plumb_bob"
    require(model in COEFFICIENTS, f"the lens model {name!r} is not supported; {suggestion(name, COEFFICIENTS)}")
    return "rational_polynomial" if model == "plumb_bob" and distortion[5:].any() else model


def _checked_resolution(value: Any) -> tuple[int, int]:
    width, height = finite_array(value, (2,), "resolution")
    whole = width.is_integer() and height.is_integer() and min(width, height) >= MIN_SIDE
    require(whole, f"resolution must be two whole numbers of at least {MIN_SIDE}")
    require(width <= MAX_PIXELS / height, f"resolution is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return int(width), int(height)


def _checked_matrix(value: Any) -> np.ndarray:
    matrix = finite_array(value, (3, 3), "intrinsic")
    require(matrix.any(), "intrinsic is all zeros: the camera is uncalibrated")
    require(np.allclose(matrix[2], [0, 0, 1]), "intrinsic must end in the row 0, 0, 1; is it transposed?")
    require(min(matrix[0, 0], matrix[1, 1]) > 1 and matrix[1, 0] == 0, "intrinsic needs focal lengths in pixels")
    require(np.abs(matrix).max() < 1e6, "intrinsic holds a value of over a million pixels")
    return matrix


def _checked_distortion(value: Any, model: str) -> tuple[float, ...]:
    """Return exactly the model's number of coefficients, adding or dropping trailing zeros."""
    given = finite_array(value, (-1,), "distortion")
    count = COEFFICIENTS[model]
    if given[count:].any():
        problem = f"distortion has {len(given)} values, but the model {model} takes {count}"
        lost = [name for name, term in zip(OPENCV_TERMS[count:], given[count:], strict=False) if term]
        if lost and model != "equidistant":
            problem += f", without {', '.join(lost)}"
        raise InputError(problem)
    require(np.abs(given).max(initial=0) < 1e6, "distortion holds a value of over a million")
    padded = given.tolist() + [0.0] * count
    return tuple(padded[:count])
