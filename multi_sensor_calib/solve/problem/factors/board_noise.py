"""The noise of the board factor, estimated from how well the board's poses agree (empirical Bayes).

Besides the sensors' noise, each pose has errors of its own: a bent board, a beam's bias, the lens. They have heavy
tails, and their size differs from rig to rig by a factor of thirty.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

COMPONENTS = np.array([0, 0, 1, 2, 2, 3, 4, 4])  # of each residual: tilt, spin, sideways, depth or stretch
TYPICAL_VARIANCES = np.array([0.009, 0.004, 0.002, 0.004, 0.005]) ** 2  # of each component, on real rigs
LEVELS = 2.0 ** np.arange(-6, 3.1, 0.5)  # common multiples of those standard deviations, all equally likely
MAX_LEVEL = 4.5  # real rigs have 1 to 2, so more than this means that the boards were matched wrongly
COMPONENT_SIGMA = 0.25  # of the logarithm of one component's multiple, about the common one
DEGREES_OF_FREEDOM = 5  # of the Student-t distribution of a pose's errors


class LinearModel(NamedTuple):
    """Residuals (N, 8) at the prior mean, and their Jacobians (N, 8, n) by unknowns whose priors are N(0, 1)."""

    residuals: np.ndarray
    jacobians: np.ndarray

    def marginalise(self, precisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fitted residuals and the log marginal likelihood, for precisions (..., N, 8, 8)."""
        weighted = self.jacobians.transpose(0, 2, 1) @ precisions
        information = (weighted @ self.jacobians).sum(-3) + np.eye(self.jacobians.shape[2])
        unknowns = -np.linalg.solve(information, (weighted @ self.residuals[..., None]).sum(-3))[..., 0]
        fitted = self.residuals + np.einsum("nij,...j->...ni", self.jacobians, unknowns)
        misfit = np.einsum("...ni,...nij,...nj->...", fitted, precisions, fitted) + (unknowns**2).sum(-1)
        return fitted, (np.linalg.slogdet(precisions)[1].sum(-1) - np.linalg.slogdet(information)[1] - misfit) / 2


@dataclass(frozen=True, eq=False)
class BoardNoise:
    """A residual's own variance is its component's `variances`, times its `growth` with range, over its `weights`."""

    variances: np.ndarray = field(default_factory=TYPICAL_VARIANCES.copy)
    weights: np.ndarray | float = 1.0
    growth: np.ndarray = field(default_factory=lambda: np.ones(8))
    sensor_covariances: np.ndarray = field(default_factory=lambda: np.zeros((1, 8, 8)))

    @property
    def is_plausible(self) -> bool:
        """Whether the poses agree at least as well as those of a poor rig."""
        return bool(np.sqrt(self.variances / TYPICAL_VARIANCES)[:4].mean() < MAX_LEVEL)

    @property
    def own_share(self) -> float:
        """The mean share of a residual's variance that is the pose's own, and not the sensors' noise."""
        own = self.variances[COMPONENTS]
        return float(np.mean(own / (own + np.einsum("nii->ni", self.sensor_covariances))))

    @property
    def curvature_share(self) -> float:
        """The expected curvature of the Student-t cost, as a share of that of its reweighted squares."""
        return 1 - self.own_share * 2 / (DEGREES_OF_FREEDOM + 3)

    def precisions(self, variances: np.ndarray | None = None) -> np.ndarray:
        """Return the inverse covariances (..., N, 8, 8), for the estimated variances or for others (..., 5)."""
        own = (self.variances if variances is None else variances)[..., None, COMPONENTS] * self.growth / self.weights
        return np.linalg.inv(self.sensor_covariances + own[..., None] * np.eye(8))

    def squared_distances(self, residuals: np.ndarray) -> np.ndarray:
        """Return each pose's squared Mahalanobis distance, unweighted, and never by less than half the usual errors."""
        precisions = replace(self, weights=1.0).precisions(np.maximum(self.variances, TYPICAL_VARIANCES / 4))
        return np.einsum("ni,nij,nj->n", residuals, precisions, residuals)

    def fitted(self, model: LinearModel) -> "BoardNoise":
        """Return the noise with new Student-t weights, and with the posterior means of its variances.

        Those stay large until enough poses show otherwise. The common level is found first, then each component.
        """
        noise = self
        for _ in range(3):
            noise = replace(noise, weights=noise._student_weights(model))

        def posterior_mean(trials: np.ndarray, log_prior: np.ndarray | float) -> np.ndarray:
            log_posterior = model.marginalise(noise.precisions(trials))[1] + log_prior
            return np.average(trials, 0, np.exp(log_posterior - log_posterior.max()))

        variances = posterior_mean(np.outer(LEVELS**2 / _level(self.variances), self.variances), 0.0)
        common, deviations = TYPICAL_VARIANCES * _level(variances), np.linspace(-5, 5, 11)
        for component in range(len(variances)):
            trials = np.tile(variances, (len(deviations), 1))
            trials[:, component] = common[component] * np.exp(2 * COMPONENT_SIGMA * deviations)
            variances = posterior_mean(trials, -(deviations**2) / 2)
        return replace(noise, variances=variances)

    def _student_weights(self, model: LinearModel) -> np.ndarray:
        """Return the weights (N, 8) after one step of expectation-maximisation."""
        precisions, nominal = self.precisions(), self.variances[COMPONENTS] * self.growth
        own = nominal / self.weights
        posterior_means = own * np.einsum("nij,nj->ni", precisions, model.marginalise(precisions)[0])
        expected_squares = posterior_means**2 + own - own**2 * np.einsum("nii->ni", precisions)
        is_same_component = np.equal.outer(COMPONENTS, COMPONENTS)
        chi_squares = expected_squares / nominal @ is_same_component
        return (DEGREES_OF_FREEDOM + is_same_component.sum(0)) / (DEGREES_OF_FREEDOM + chi_squares)


def _level(variances: np.ndarray) -> float:
    """Return the geometric mean of the variances over the typical ones."""
    return float(np.exp(np.mean(np.log(variances / TYPICAL_VARIANCES))))
