"""The eight errors by which any lens model's intrinsics may differ from the truth.

In order:

- both focal lengths longer, and fx longer while fy is shorter, as shares of them;
- the image's corners further out by the first radial coefficient, as a share of their distance from the centre;
- the same by the second, with the first undoing it at the corners, so that only the profile in between changes;
- the tangential coefficients p1 and p2, in a model that has them;
- the principal point further right and further down, as shares of the image's width.
"""

from dataclasses import replace

import numpy as np

from .lens import Intrinsics
from .lenses.base import LensModel, RadialLens

ERROR_COUNT = 8
FOCAL, ASPECT, DISTORTION, PROFILE = range(4)
TANGENTIAL, PRINCIPAL_POINT = slice(4, 6), slice(6, 8)
SHAPE = slice(0, 6)  # all but the principal point
COEFFICIENT_STEP = 1e-6  # of the finite differences
FOLD_MARGIN = 0.9  # of the angle at which the lens model ends, for an image whose corners lie beyond it


def with_errors(given: Intrinsics, errors: np.ndarray) -> Intrinsics:
    """Return the true intrinsics, if the given ones have these errors."""
    lens = given.lens
    if isinstance(lens, RadialLens) and (errors[DISTORTION] or errors[PROFILE]):
        first, second = (np.array(lens.coefficient_names) == name for name in lens.radial_names)
        by_first, by_second = (_corner_stretch(given, lens, step) for step in (first, second))
        change = first * (errors[DISTORTION] - errors[PROFILE]) / by_first + second * errors[PROFILE] / by_second
        lens = within_limits(lens, lens.coefficients + change)
    if errors[TANGENTIAL].any():
        changes = dict(zip(("p1", "p2"), errors[TANGENTIAL], strict=True))
        lens = within_limits(lens, np.add(lens.coefficients, [changes.get(name, 0) for name in lens.coefficient_names]))
    scale = given.lens.central_scale / lens.central_scale
    focal, aspect = errors[FOCAL], errors[ASPECT]
    matrix = given.matrix * [scale * (1 + focal + aspect), scale * (1 + focal - aspect), 1]
    matrix[:2, 2] += given.resolution[0] * errors[PRINCIPAL_POINT]
    return replace(given, matrix=matrix, distortion=lens.coefficients)


def with_error(given: Intrinsics, which: int | slice, size: float | np.ndarray) -> Intrinsics:
    """Return the true intrinsics, if the given ones have only this error."""
    errors = np.zeros(ERROR_COUNT)
    errors[which] = size
    return with_errors(given, errors)


def within_limits(lens: LensModel, coefficients: np.ndarray) -> LensModel:
    """Return a lens of the same model, with the valid coefficients that are nearest to these."""
    limits = np.reshape([lens.limits.get(name, (-1e5, 1e5)) for name in lens.coefficient_names], (-1, 2))
    return type(lens)(tuple(np.clip(coefficients, *limits.T).tolist()))


def corner_stretch(given: Intrinsics, other: Intrinsics) -> float:
    """Return the share by which the other distortion puts the image's corners further out, at one focal length."""
    if not isinstance(given.lens, RadialLens) or not isinstance(other.lens, RadialLens):
        return 0.0
    angle = _corner_angle(given, given.lens)
    return _relative_radius(other.lens, angle) / _relative_radius(given.lens, angle) - 1


def as_equidistant(given: Intrinsics) -> Intrinsics:
    """Return the fisheye that projects most like this lens, over the inner half of its image."""
    assert isinstance(given.lens, RadialLens)
    angles = np.linspace(0, _corner_angle(given, given.lens) / 2, 32)
    k1 = np.linalg.lstsq(angles[:, None] ** 3, given.lens.radius(angles) - angles, rcond=None)[0]
    return replace(given, model="equidistant", distortion=tuple(k1))


def _corner_stretch(given: Intrinsics, lens: RadialLens, step: np.ndarray) -> float:
    """Return the derivative of the corners' relative radius along a step of the coefficients, kept clear of zero."""
    angle, other = _corner_angle(given, lens), type(lens)(tuple(lens.coefficients + COEFFICIENT_STEP * step))
    derivative = (_relative_radius(other, angle) / _relative_radius(lens, angle) - 1) / COEFFICIENT_STEP
    return float(np.copysign(max(abs(derivative), 1e-4), derivative))


def _corner_angle(given: Intrinsics, lens: RadialLens) -> np.ndarray:
    angles = np.linspace(0, FOLD_MARGIN * lens.max_angle, 256)
    return np.array(np.interp(np.hypot(*given.resolution) / 2 / given.matrix[0, 0], lens.radius(angles), angles))


def _relative_radius(lens: RadialLens, angle: np.ndarray) -> float:
    """Return the radius at this angle, in focal lengths at the axis."""
    return float(lens.radius(angle)) / lens.central_scale
