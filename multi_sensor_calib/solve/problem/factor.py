"""The interface between a term of the objective and the optimiser, and the simplest term: a Gaussian prior."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...model.keys import SensorKey
from ...model.pose import cross_matrix, local_coordinates, rotation_from_vector

Values = Sequence[np.ndarray]  # one for each of a factor's variables: a 4×4 pose or a vector


class Key(NamedTuple):
    """The name of a block of the state: a quantity, and the sensors that it belongs to."""

    quantity: str
    sensors: tuple[SensorKey, ...] = ()


class RelativePose(NamedTuple):
    """The variable T_parent_child, which the state derives from the two sensors' extrinsics."""

    parent: SensorKey
    child: SensorKey


Variable = Key | RelativePose


class Linearisation(NamedTuple):
    """A cost (a negative log-likelihood), with its gradient and a positive semi-definite Hessian."""

    cost: float
    gradient: np.ndarray
    hessian: np.ndarray


class GradientNoise(NamedTuple):
    """What a factor contributes to the sandwich covariance, in the columns of its own variables.

    The gradient's covariance is `modelled`, which a noise model predicts, plus the scatter of the rows of `gradients`.
    `clusters` (rows, 2) holds each row's region of the sensor's view and its frame: rows that share either may be
    correlated. `region_hessians` (regions, n, n) are given where few regions carry the estimate, to correct leverage.
    """

    hessian: np.ndarray
    modelled: np.ndarray
    gradients: np.ndarray | None = None
    clusters: np.ndarray | None = None
    region_hessians: np.ndarray | None = None


class Factor(ABC):
    """A term of the objective. Its derivatives are by the steps of its variables, in their order."""

    variables: tuple[Variable, ...]

    @abstractmethod
    def linearise(self, values: Values) -> Linearisation:
        """Return the cost and its derivatives, with correspondences and weights held as they are."""

    def updated(self, values: Values) -> "Factor":
        """Return the factor with its correspondences, robust weights and noise level chosen anew at these values."""
        return self

    def gradient_noise(self, values: Values) -> GradientNoise:
        """Return the factor's part in the covariance. By default its noise model is taken to be exact."""
        hessian = self.linearise(values).hessian
        return GradientNoise(hessian, hessian)


def least_squares(residuals: np.ndarray, jacobian: np.ndarray, weights: np.ndarray) -> Linearisation:
    """Return the Gauss-Newton linearisation of ½ Σ weight · residual², for a Jacobian of shape (N, n)."""
    weighted = jacobian.T * weights
    return Linearisation(float(weights @ residuals**2) / 2, weighted @ residuals, weighted @ jacobian)


@dataclass(frozen=True, eq=False)
class PriorFactor(Factor):
    """A Gaussian prior on one variable. On a relative pose, it is an edge of a pose graph.

    `error_covariance` is that of the mean's real error, where the prior is made wider than that in order to weigh less.
    """

    variables: tuple[Variable]
    mean: np.ndarray
    information: np.ndarray
    error_covariance: np.ndarray | None = None

    def gradient_noise(self, values: Values) -> GradientNoise:
        if self.error_covariance is None:
            return super().gradient_noise(values)
        hessian = self.linearise(values).hessian
        return GradientNoise(hessian, hessian @ self.error_covariance @ hessian)

    def linearise(self, values: Values) -> Linearisation:
        [value] = values
        if value.ndim == 2:
            residual, jacobian = pose_residual(self.mean, value)
        else:
            residual, jacobian = value - self.mean, np.eye(len(value))
        weighted = jacobian.T @ self.information
        return Linearisation(residual @ self.information @ residual / 2, weighted @ residual, weighted @ jacobian)


def pose_residual(reference: np.ndarray, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the step (6,) from the reference to the pose, and its Jacobian (6, 6) by a step of the pose."""
    residual = local_coordinates(reference, pose)
    cross = cross_matrix(residual[:3])
    jacobian = np.zeros((6, 6))
    jacobian[:3, :3] = np.eye(3) + cross / 2 + cross @ cross / 12  # the inverse right Jacobian of SO(3), to third order
    jacobian[3:, 3:] = rotation_from_vector(residual[:3])
    return residual, jacobian
