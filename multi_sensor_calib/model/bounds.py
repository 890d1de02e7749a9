"""95% bounds from the covariance of a pose."""

import numpy as np

NORMAL_95 = 1.959964  # the two-sided 95% quantile of the standard normal
# For 1 to 9 degrees of freedom.
_CHI_SQUARE_95 = (3.8415, 5.9915, 7.8147, 9.4877, 11.0705, 12.5916, 14.0671, 15.5073, 16.919)


def bounds_95(covariance: np.ndarray) -> tuple[float, float]:
    """Return the 95% bounds on the rotation (degrees) and translation (metres), from a pose's 6×6 covariance."""
    return float(np.degrees(radius_95(covariance[:3, :3]))), radius_95(covariance[3:6, 3:6])


def covariance_with_bounds(rotation_deg: float, translation_m: float) -> np.ndarray:
    """Return the 6×6 covariance that has these 95% bounds, and is the same along every axis."""
    deviations = np.array([np.radians(rotation_deg), translation_m]) / radius_95(np.eye(3))
    return np.diag(np.repeat(deviations, 3) ** 2)


def radius_95(covariance: np.ndarray) -> float:
    """Return the 95th percentile of the length of a zero-mean Gaussian vector with this covariance."""
    return length_95(np.linalg.eigvalsh(covariance))


def length_95(variances: np.ndarray) -> float:
    """Return the 95th percentile of the length of several independent zero-mean Gaussians.

    The squared length is approximated by a chi-square with the same first three moments, which is good to 2% while no
    more than nine of them matter.
    """
    variances = np.clip(variances, 0, None)
    largest = variances.max()
    if largest == 0:
        return 0.0
    weights = variances / largest
    first, second, third = ((weights**power).sum() for power in (1, 2, 3))
    degrees_of_freedom = second**3 / third**2
    quantile = np.interp(degrees_of_freedom, range(1, len(_CHI_SQUARE_95) + 1), _CHI_SQUARE_95)
    return float(np.sqrt(largest * (first + (quantile - degrees_of_freedom) * third / second)))
