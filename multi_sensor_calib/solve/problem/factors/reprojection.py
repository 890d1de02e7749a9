"""The reprojection factor: a board's corners in images, against where a lens projects them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ....model.lens import Intrinsics
from ....model.lens_errors import within_limits
from ....model.pose import retract
from ..factor import Factor, GradientNoise, Linearisation, Values, Variable

MATRIX_PARAMETERS = 4  # the logarithms of the focal length and of the aspect ratio, and cx and cy in image widths
STEP = 1e-6  # of the finite differences
DAMPING = 1e-10
POSE_ITERATIONS = 2  # of Gauss-Newton, from the poses of the last update
CAUCHY_SIGMAS = 3.5  # a corner that is this far off has half the weight
MIN_SIGMA_PX = 0.02
UNSEEN_SIGMAS = 1e3  # the residual of a corner that the lens cannot see


def parameters_of(intrinsics: Intrinsics) -> np.ndarray:
    """Return the vector that the factor optimises: the matrix's four parameters, and then the coefficients.

    A coefficient that has limits is given by its logit, so that no step can leave them.
    """
    (fx, _, cx), (_, fy, cy), _ = intrinsics.matrix
    lens, width = intrinsics.lens, intrinsics.resolution[0]
    coefficients = dict(zip(lens.coefficient_names, lens.coefficients, strict=True))
    for name, (low, high) in lens.limits.items():
        coefficients[name] = np.log(max(coefficients[name] - low, STEP) / max(high - coefficients[name], STEP))
    matrix = np.log(intrinsics.focal_length), np.log(fx / fy) / 2, cx / width, cy / width
    return np.array([*matrix, *coefficients.values()])


def with_parameters(intrinsics: Intrinsics, parameters: np.ndarray) -> Intrinsics:
    """Return the intrinsics with the values of this vector. Absurd ones, as of a wild trial step, are clipped."""
    model = intrinsics.lens
    coefficients = dict(zip(model.coefficient_names, parameters[MATRIX_PARAMETERS:], strict=True))
    for name, (low, high) in model.limits.items():
        coefficients[name] = low + (high - low) * (1 + np.tanh(coefficients[name] / 2)) / 2
    lens = within_limits(model, np.array(list(coefficients.values())))
    focal, aspect = np.exp(parameters[:2].clip([3, -0.5], [11, 0.5])) / [np.clip(lens.central_scale, 0.2, 5), 1]
    cx, cy = parameters[2:MATRIX_PARAMETERS].clip(-5, 5) * intrinsics.resolution[0]
    matrix = np.array([[focal * aspect, 0, cx], [0, focal / aspect, cy], [0, 0, 1]])
    return replace(intrinsics, matrix=matrix, distortion=lens.coefficients)


def parameter_jacobian(intrinsics: Intrinsics, points: np.ndarray) -> np.ndarray:
    """Return the Jacobian (N, 2, parameters) of the pixels of points (N, 3). It is zero where the lens cannot see."""
    parameters = parameters_of(intrinsics)
    steps = [0, *STEP * np.eye(len(parameters))]
    pixels, *others = (with_parameters(intrinsics, parameters + step).project(points) for step in steps)
    return np.nan_to_num(np.stack(others, -1) - pixels[..., None]) / STEP


class _Fit(NamedTuple):
    """Each board's pose T_camera_board, and its corners' points, residuals and Jacobians (N, 2, 6) by that pose."""

    poses: np.ndarray
    points: np.ndarray
    residuals: np.ndarray
    by_pose: np.ndarray


@dataclass(frozen=True, eq=False)
class ReprojectionFactor(Factor):
    """The one variable is a vector of `parameters_of`. The boards' poses are eliminated: each is kept at its optimum.

    Corners are in order of `boards` (N,), which index `poses` (B, 4, 4). `grid` (N, 3) has their places on the board.
    """

    variables: tuple[Variable, ...]
    intrinsics: Intrinsics
    boards: np.ndarray
    grid: np.ndarray
    pixels: np.ndarray
    poses: np.ndarray
    sigma_px: float = 1.0
    weights: np.ndarray | float = 1.0

    def linearise(self, values: Values) -> Linearisation:
        cost, gradients, hessians = self._by_board(values)
        return Linearisation(cost, gradients.sum(0), hessians.sum(0))

    def updated(self, values: Values) -> "ReprojectionFactor":
        fit = self._fitted(with_parameters(self.intrinsics, values[0]))
        squares = (fit.residuals**2).sum(1)
        sigma = max(MIN_SIGMA_PX, float(np.sqrt(np.median(squares) / (2 * np.log(2)))))
        weights = 1 / (1 + squares / (CAUCHY_SIGMAS * sigma) ** 2)
        return replace(self, poses=fit.poses, sigma_px=sigma, weights=weights)

    def gradient_noise(self, values: Values) -> GradientNoise:
        """Add a jackknife over the boards to the corners' own noise, since a board that bends moves all of them."""
        _, gradients, hessians = self._by_board(values)
        numbers = np.arange(len(gradients))
        return GradientNoise(hessians.sum(0), hessians.sum(0), gradients, np.c_[numbers, numbers], hessians)

    def residuals(self, values: Values) -> np.ndarray:
        """Return the corners' reprojection errors (N, 2), in pixels."""
        return self._fitted(with_parameters(self.intrinsics, values[0])).residuals

    def _fitted(self, intrinsics: Intrinsics) -> _Fit:
        fit = self._at(intrinsics, self.poses)
        for _ in range(POSE_ITERATIONS):
            steps = -np.linalg.solve(self._pose_hessians(fit), self._sums(fit.by_pose, fit.residuals[..., None]))[
                ..., 0
            ]
            fit = self._at(intrinsics, np.array([retract(*pair) for pair in zip(fit.poses, steps, strict=True)]))
        return fit

    def _at(self, intrinsics: Intrinsics, poses: np.ndarray) -> _Fit:
        rotations = poses[self.boards, :3, :3]
        points = (rotations @ self.grid[..., None])[..., 0] + poses[self.boards, :3, 3]
        pixels, *others = (intrinsics.project(points + step) for step in [0, *STEP * np.eye(3)])
        by_translation = np.nan_to_num(np.stack(others, -1) - pixels[..., None]) / STEP @ rotations
        by_pose = np.concatenate([np.cross(self.grid[:, None], by_translation), by_translation], 2)
        return _Fit(poses, points, np.nan_to_num(pixels - self.pixels, nan=UNSEEN_SIGMAS * self.sigma_px), by_pose)

    def _by_board(self, values: Values) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the cost, and each board's gradient and Hessian, the latter as the Schur complement of its pose."""
        intrinsics = with_parameters(self.intrinsics, values[0])
        fit = self._fitted(intrinsics)
        by_lens = parameter_jacobian(intrinsics, fit.points)
        by_lens -= (
            fit.by_pose @ np.linalg.solve(self._pose_hessians(fit), self._sums(fit.by_pose, by_lens))[self.boards]
        )
        cost = float(np.sum(self.weights * (fit.residuals**2).sum(1))) / self.sigma_px**2 / 2
        return cost, self._sums(by_lens, fit.residuals[..., None])[..., 0], self._sums(by_lens, by_lens)

    def _pose_hessians(self, fit: _Fit) -> np.ndarray:
        """Return each board's Hessian (B, 6, 6), damped to stay regular where the lens cannot see the board."""
        return self._sums(fit.by_pose, fit.by_pose) * (1 + DAMPING * np.eye(6)) + DAMPING * np.eye(6)

    def _sums(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the weighted sum of leftᵀ·right over each board's corners, for arrays (N, 2, n)."""
        products = left.transpose(0, 2, 1) @ right * np.reshape(self.weights / self.sigma_px**2, (-1, 1, 1))
        return np.add.reduceat(products, np.searchsorted(self.boards, np.arange(len(self.poses))))
