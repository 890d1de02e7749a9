"""The board factor: a checkerboard's poses as a camera measures them, against the same poses as a LiDAR does."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ....model.lens import Intrinsics
from ....model.pose import adjoint, inverse, transform
from ...frontend.board.detection import BoardDetection
from ...frontend.board.returns import BoardReturns
from ..factor import Factor, GradientNoise, Linearisation, Values, Variable, pose_residual
from .board_noise import BoardNoise, LinearModel

MIN_POSES = 3  # fewer do not determine the pose and the square's size; with no more, none can be left out
TYPICAL_DISTANCE_M = 2.5  # the errors of a board's position double at about 1.7 times this


class BoardObservation(NamedTuple):
    """One pose of the board as both sensors measured it, in the frame at position `frame` of the input."""

    frame: int
    detection: BoardDetection
    returns: BoardReturns


@dataclass(frozen=True, eq=False)
class BoardFactor(Factor):
    """Each observation has eight residuals: a step of the board, and the relative stretch of its two sides.

    The variables are T_cloud_camera; the logarithm of the square's size over `square`; the LiDAR's range offset; the
    relative error of the focal length; that of the principal point, in image widths; and, for a board that is fitted by
    its outline, the relative width of its two margins and the offset of its print. `prior_sigmas` (15,) are theirs, and
    zero where they are fixed. The returns are centred on the scanner. Call `updated` before use.
    """

    variables: tuple[Variable, ...]
    observations: list[BoardObservation]
    square: float
    T_scanner_cloud: np.ndarray
    prior_sigmas: np.ndarray
    noise: BoardNoise = field(default_factory=BoardNoise)

    def linearise(self, values: Values) -> Linearisation:
        costs, gradients, hessians = self._by_observation(values)
        normalisation = -np.linalg.slogdet(self.noise.precisions())[1].sum() / 2
        return Linearisation(costs.sum() + normalisation, gradients.sum(0), hessians.sum(0))

    def updated(self, values: Values) -> "BoardFactor":
        square = self.square * np.exp(values[1].item())
        covariances, growth = [], np.ones((len(self.observations), 8))
        for row, (_, detection, returns) in zip(growth, self.observations, strict=True):
            to_metres, covariance = np.repeat([1, square], 3), np.array(returns.covariance)
            covariance[:6, :6] += detection.covariance * np.outer(to_metres, to_metres)
            covariances.append(covariance)
            row[3:6] = (1 + (square * np.linalg.norm(detection.pose[:3, 3]) / TYPICAL_DISTANCE_M) ** 2) / 2
        residuals, jacobians = self.residuals(values)
        at_prior_mean = residuals - jacobians[:, :, 6:] @ np.concatenate(values[1:])
        noise = replace(self.noise, sensor_covariances=np.array(covariances), growth=growth)
        return replace(self, noise=noise.fitted(LinearModel(at_prior_mean, jacobians * self.prior_sigmas)))

    def gradient_noise(self, values: Values) -> GradientNoise:
        """Average the noise model with a jackknife over the poses: few poses make either alone unreliable."""
        _, gradients, hessians = self._by_observation(values)
        hessians *= self.noise.curvature_share
        count, hessian = len(gradients), hessians.sum(0)
        if count <= MIN_POSES:
            return GradientNoise(hessian, hessian)
        frames = np.array([observation.frame for observation in self.observations])
        by_frame = np.zeros((frames.max() + 1, *hessian.shape))
        by_frame[frames] = hessians
        gradients = gradients * np.sqrt((count - 1) / count / 2)
        return GradientNoise(hessian, hessian / 2, gradients, np.c_[frames, frames], by_frame)

    def residuals(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals (N, 8) and their Jacobians (N, 8, 15)."""
        pose, square = self.T_scanner_cloud @ values[0], self.square * np.exp(values[1].item())
        residuals, jacobians = np.zeros((len(self.observations), 8)), np.zeros((len(self.observations), 8, 15))
        for residual, jacobian, (_, detection, returns) in zip(residuals, jacobians, self.observations, strict=True):
            T_camera_board = detection.metric_pose(square)
            T_board_camera, scanner = inverse(T_camera_board), inverse(returns.pose)[:3, 3]
            residual[:6], by_board = pose_residual(returns.pose, pose @ T_camera_board)
            residual[6:] = np.log(square * np.array(detection.squares) / 2 / returns.half_sides)
            jacobian[:6, :6] = by_board @ adjoint(T_board_camera)
            jacobian[3:, 6] = np.r_[-by_board[3:, 3:] @ T_board_camera[:3, 3], 1, 1]
            jacobian[3:, 7] = np.r_[-scanner, 1, 1] / np.linalg.norm(scanner)
            jacobian[:6, 8:11] = detection.lens_jacobian * np.repeat([1, self.square], 3)[:, None]
            jacobian[6:, 11:13] = jacobian[3:5, 13:15] = np.eye(2)
        return residuals + jacobians[:, :, 7:] @ np.concatenate(values[2:]), jacobians

    def own_steps(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the step (N, 6) of the pose that each observation alone asks for, and its information (N, 6, 6)."""
        _, gradients, hessians = self._by_observation(values)
        return -np.linalg.solve(hessians[:, :6, :6], gradients[:, :6, None])[..., 0], hessians[:, :6, :6]

    def frame_residuals(self, values: Values, intrinsics: Intrinsics) -> dict[int, float]:
        """Return, by frame, the RMS distance in pixels from the detected corners to those that the LiDAR places."""
        T_camera_scanner = inverse(self.T_scanner_cloud @ values[0])
        square, residuals = self.square * np.exp(values[1].item()), {}
        for frame, detection, returns in self.observations:
            pixels = intrinsics.project(transform(T_camera_scanner @ returns.pose, square * detection.grid))
            residuals[frame] = float(np.sqrt(np.mean(np.nansum((pixels - detection.pixels) ** 2, 1))))
        return residuals

    def _by_observation(self, values: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each observation's cost, gradient and Hessian."""
        (residuals, jacobians), precisions = self.residuals(values), self.noise.precisions()
        weighted = jacobians.transpose(0, 2, 1) @ precisions
        costs = np.einsum("ni,nij,nj->n", residuals, precisions, residuals) / 2
        return costs, np.einsum("nij,nj->ni", weighted, residuals), weighted @ jacobians
