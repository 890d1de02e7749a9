"""The cluster-robust (sandwich) covariance of a solved problem, and its inflation to cover competing solutions."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...model.bounds import NORMAL_95
from .factor import GradientNoise, Key, RelativePose, Variable
from .optimise import Problem
from .state import extrinsic

PLAUSIBLE = (0.03, 0.25)  # the probabilities at which a competing solution starts to count, and counts in full


class Marginals:
    """The covariance H⁻¹ B H⁻¹ of a problem's state, where H is the Hessian and B the covariance of the gradient."""

    def __init__(self, problem: Problem) -> None:
        self._state = state = problem.state
        noises, jacobians, hessian = _terms(problem)
        self._inverse_hessian = np.linalg.inv(hessian)

        scatter, by_block = np.zeros_like(self._inverse_hessian), defaultdict(list)
        for term, noise, jacobian in zip(problem.terms, noises, jacobians, strict=True):
            scatter += jacobian.T @ noise.modelled @ jacobian
            if noise.gradients is not None:
                gradients = _left_out_gradients(noise, jacobian @ self._inverse_hessian @ jacobian.T)
                first = term.variables[0]
                key = extrinsic(first.child) if isinstance(first, RelativePose) else first
                by_block[key].append((gradients @ jacobian, noise.clusters))
        # The factors of one sensor share its clusters, so their correlation is measured, not assumed.
        for key, parts in by_block.items():
            gradients, clusters = map(np.vstack, zip(*parts, strict=True))
            scatter += clustered_scatter(gradients, clusters, state.columns[key])
        self._matrix = self._inverse_hessian @ scatter @ self._inverse_hessian

    def of(self, *variables: Variable) -> np.ndarray:
        """Return the marginal covariance of the steps of these variables."""
        jacobian = self._state.jacobian(variables)
        return jacobian @ self._matrix @ jacobian.T

    def excess(self, variable: Variable) -> np.ndarray:
        """Return the part of the variable's covariance that the objective's curvature alone does not account for."""
        jacobian = self._state.jacobian([variable])
        variances, axes = np.linalg.eigh(jacobian @ (self._matrix - self._inverse_hessian) @ jacobian.T)
        return axes * variances.clip(0) @ axes.T

    def sensitivity(self, variable: Variable, block: Key, part: slice = slice(None)) -> np.ndarray:
        """Return the Jacobian of the variable's estimate by the value at which a block, or a part of it, is held."""
        columns = np.arange(self._state.size)[self._state.columns[block]][part]
        by_block = np.linalg.solve(self._inverse_hessian[np.ix_(columns, columns)], self._inverse_hessian[columns]).T
        return self._state.jacobian([variable]) @ by_block


def log_evidence(problem: Problem) -> float:
    """Return the Laplace approximation of the log marginal likelihood, by which solved problems are compared."""
    prior_volume = sum(np.linalg.slogdet(prior.information)[1] for prior in problem.state.priors.values())
    return float((prior_volume - np.linalg.slogdet(_terms(problem)[2])[1]) / 2 - problem.linearise().cost)


def _terms(problem: Problem) -> tuple[list[GradientNoise], list[np.ndarray], np.ndarray]:
    """Return each term's noise and its Jacobian by the state, and the objective's Hessian."""
    noises = [term.gradient_noise(problem.values_of(term)) for term in problem.terms]
    jacobians = [problem.state.jacobian(term.variables) for term in problem.terms]
    return noises, jacobians, np.sum([j.T @ noise.hessian @ j for noise, j in zip(noises, jacobians, strict=True)], 0)


def clustered_scatter(gradients: np.ndarray, clusters: np.ndarray, pose: slice) -> np.ndarray:
    """Return the covariance of the sum of the gradients (N, n), clustered two ways by the labels (N, 2).

    There are too few regions and frames for a full matrix of their own. They only give the design effect: the factor
    by which correlation within either raises the variance of the `pose` columns.
    """
    cells = sum_by_cluster(gradients, clusters)[0]
    scatter = cells.T @ cells
    whitening = np.linalg.pinv(scatter[pose, pose], hermitian=True)
    design_effect = 1.0
    for labels in clusters.T:
        sums = sum_by_cluster(gradients[:, pose], labels[:, None])[0]
        design_effect += max(0.0, np.sum(sums @ whitening * sums) / len(whitening) - 1)
    return design_effect * scatter


def sum_by_cluster(rows: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums of the rows (N, n) that share all their labels (N, k), and the labels of each sum."""
    order = np.lexsort(clusters.T)
    starts = np.flatnonzero(np.diff(clusters[order], axis=0, prepend=-1).any(1))
    return np.add.reduceat(rows[order], starts, dtype=np.float64), clusters[order[starts]]


def likelihood_scale(hessian: np.ndarray, scatter: np.ndarray) -> float:
    """Return the multiple of a cost whose curvature, in the six columns of the pose, equals its gradient's variance.

    A log-likelihood has this property, so the scaled cost can be weighed against priors and other factors.
    """
    ratio = np.linalg.solve(hessian[:6, :6] + 1e-9 * np.eye(6), scatter[:6, :6])
    return 6 / max(np.trace(ratio), 1e-9)


def _left_out_gradients(noise: GradientNoise, inverse_hessian: np.ndarray) -> np.ndarray:
    """Return each gradient as it would be had its region been left out of the fit, which makes a jackknife."""
    assert noise.gradients is not None and noise.clusters is not None
    if noise.region_hessians is None:
        return noise.gradients
    remainders = np.eye(len(inverse_hessian)) - noise.region_hessians @ inverse_hessian
    return np.linalg.solve(remainders[noise.clusters[:, 0]], noise.gradients[..., None])[..., 0]


class Alternative(NamedTuple):
    """A competing solution: the step (6,) to it from the estimate, and how far it counts, from 0 to 1."""

    step: np.ndarray
    weight: float = 1.0

    @staticmethod
    def with_probability(step: np.ndarray, probability: float) -> "Alternative":
        return Alternative(step, float(np.interp(probability, PLAUSIBLE, (0, 1))))


def inflated(covariance: np.ndarray, alternatives: Iterable[Alternative]) -> np.ndarray:
    """Return the 6×6 covariance, inflated just so far that its 95% bounds reach every alternative."""
    steps = [alternative.step * np.sqrt(alternative.weight) for alternative in alternatives]
    for part in (slice(0, 3), slice(3, 6)):
        for step in sorted(steps, key=lambda step: -float(np.linalg.norm(step[part]))):
            squared_length = step[part] @ step[part]
            if squared_length > 0:
                covered = step[part] @ covariance[part, part] @ step[part] / squared_length**2
                covariance = covariance + np.outer(step, step) * max(0, 1 / NORMAL_95**2 - covered)
    return covariance
