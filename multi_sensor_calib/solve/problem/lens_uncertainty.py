"""How far a camera's intrinsics are trusted, and what their errors add to the bounds. See docs/method.md.

The errors are those of `model.lens_errors`.
"""

from typing import NamedTuple

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.lens import Intrinsics
from ...model.lens_errors import DISTORTION, ERROR_COUNT, FOCAL, PRINCIPAL_POINT, with_errors
from ...model.result import IntrinsicsBounds

# Standard deviations of the principal point: from a careful calibration, from a data sheet, and after a crop or a slip.
CALIBRATED_CENTRE, NOMINAL_CENTRE, WRONG_CENTRE = 0.0015, 0.01, 0.025
WRONG_CENTRE_PROBABILITY = 0.25  # before the data is seen; calibrating a narrow lens seldom finds the principal point
LEAST_WRONG_PROBABILITY = 0.1  # after it is seen, since a fit tends to stay where it starts
CENTRE_BIAS = 0.005  # of a principal point that is fitted to real data, whose lens is never quite its model
ROUGH_FIT = 2.0  # times a fit's own variance: it stops at a lesser maximum on the way to a wrong principal point
FIXED_CENTRE = 1e-5  # holds the principal point where it was given, as the result does
DIFFERENCE_STEP = 1e-3


class LensUncertainty(NamedTuple):
    """What the errors that a camera's intrinsics may have add to its pose's covariance, and to its projection's.

    `pose` (6, 6) is from the principal point, whose error turns the camera's frame and mostly cancels in projection.
    `projection` holds the variances, in square radians, of independent parts of the RMS error that does not cancel.
    """

    pose: np.ndarray = np.zeros((6, 6))
    projection: np.ndarray = np.zeros(0)


class LensPrior(NamedTuple):
    """The mean and the standard deviations of the errors of intrinsics that are being estimated."""

    mean: np.ndarray
    sigmas: np.ndarray


class RefinedLens(NamedTuple):
    """Estimated intrinsics: those that the data was last read through, and their fitted errors with a covariance."""

    base: Intrinsics
    errors: np.ndarray
    covariance: np.ndarray

    @property
    def intrinsics(self) -> Intrinsics:
        return with_errors(self.base, self.errors)

    @property
    def bounds(self) -> IntrinsicsBounds:
        bounds = NORMAL_95 * np.sqrt(np.diag(self.covariance))
        cx_px, cy_px = (bounds[PRINCIPAL_POINT] * self.base.resolution[0]).tolist()
        return IntrinsicsBounds(float(bounds[FOCAL]), float(bounds[DISTORTION]), cx_px, cy_px)


def centre_sigma(intrinsics: Intrinsics) -> float:
    """Return the standard deviation of the principal point, if it is as good as the rig says."""
    if intrinsics.exact_principal_point:
        return FIXED_CENTRE
    return NOMINAL_CENTRE if intrinsics.has_nominal_principal_point else CALIBRATED_CENTRE


def centre_moment(intrinsics: Intrinsics, probability: float, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the mean square (2, 2) of the principal point's error.

    With this posterior `probability` it is wrong. A fit under that prior gave this `mean` and `covariance`.
    """
    probability = max(probability, LEAST_WRONG_PROBABILITY) * (not intrinsics.exact_principal_point)
    variances, axes = np.linalg.eigh(covariance)
    data_shares = np.clip(1 - variances / WRONG_CENTRE**2, 1e-3, 1)  # these take that prior out of the fit again
    prior = centre_sigma(intrinsics) ** 2
    gains = prior / (prior + variances / data_shares + CENTRE_BIAS**2)
    trusted_mean = axes @ (gains * (mean @ axes) / data_shares)
    if_trusted = axes * (prior * (1 - gains)) @ axes.T + np.outer(trusted_mean, trusted_mean)
    if_wrong = axes * np.minimum(ROUGH_FIT * variances, WRONG_CENTRE**2) @ axes.T + np.outer(mean, mean)
    return (1 - probability) * if_trusted + probability * if_wrong


def lens_uncertainty(
    intrinsics: Intrinsics, rays: np.ndarray, moment: np.ndarray, by_centre: np.ndarray
) -> LensUncertainty:
    """Return the uncertainty from the mean square (8, 8) of the errors, over the unit rays (N, 3) that the data covers.

    `by_centre` (6, 2) is the step from the estimated pose to the true one, for a unit error of the principal point.
    """
    pixels = intrinsics.project(rays)
    given = intrinsics.unproject(pixels)
    others = [with_errors(intrinsics, errors).unproject(pixels) for errors in DIFFERENCE_STEP * np.eye(ERROR_COUNT)]
    by_error = (np.array(others) - given) / DIFFERENCE_STEP
    by_error[PRINCIPAL_POINT] += np.cross(by_centre[:3].T[:, None], given)
    by_error = by_error[:, np.isfinite(by_error).all((0, 2))]
    mean_squares = np.einsum("ink,jnk->ij", by_error, by_error) / max(1, by_error.shape[1])
    pose = by_centre @ moment[PRINCIPAL_POINT, PRINCIPAL_POINT] @ by_centre.T
    return LensUncertainty(pose, np.linalg.eigvals(mean_squares @ moment).real)
