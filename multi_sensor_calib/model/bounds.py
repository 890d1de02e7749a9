"""95% bounds from the covariance of a pose."""

import numpy as np

NORMAL_95 = 1.959964


def bounds_95(covariance: np.ndarray) -> tuple[float, float]:
    """The angle in degrees, and the distance in metres, that the error stays under 95 times in 100."""
    return float(np.degrees(radius_95(covariance[:3, :3]))), radius_95(covariance[3:6, 3:6])


def radius_95(covariance: np.ndarray) -> float:
    """The 95th percentile of a Gaussian vector's length: a three-moment chi-square fit, good to 2%."""
    variances = np.clip(np.linalg.eigvalsh(covariance), 0, None)
    largest = variances.max()
    if largest == 0:
        return 0.0
    first, second, third = (((variances / largest) ** n).sum() for n in (1, 2, 3))
    freedom = second**3 / third**2
    chi_square = np.interp(freedom, (1, 2, 3), (3.8415, 5.9915, 7.8147))
    return float(np.sqrt(largest * (first + (chi_square - freedom) * third / second)))
