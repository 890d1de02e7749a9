"""The problem, and the damped Newton method that solves it."""

from typing import NamedTuple

import numpy as np

from .factor import Factor, Linearisation
from .state import State

MAX_ITERATIONS = 12
STEP_LENGTHS = (1.0, 0.5, 0.15)  # the backtracking line search tries these shares of the Newton step
CONVERGED_STEP = 0.01  # a squared Mahalanobis length, so a tenth of a standard deviation
STALLED_GAIN = 0.03  # a shortened step that gains less than this is only following the roughness of the cost
CONVERGED_ROUND = 0.1  # a fall in cost this small is less than choosing the correspondences anew adds


class Problem(NamedTuple):
    """A state and the factors on it. The objective is the sum of their costs and of those of the state's priors."""

    state: State
    factors: tuple[Factor, ...]

    @property
    def terms(self) -> list[Factor]:
        return [*self.factors, *self.state.priors.values()]

    def values_of(self, factor: Factor) -> list[np.ndarray]:
        return [self.state[variable] for variable in factor.variables]

    def linearise(self) -> Linearisation:
        """Return the objective, with its derivatives by a step of the state."""
        size = self.state.size
        cost, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        for key, prior in self.state.priors.items():
            own, columns = prior.linearise([self.state[key]]), self.state.columns[key]
            cost += own.cost
            gradient[columns], hessian[columns, columns] = own.gradient, own.hessian
        for factor in self.factors:
            own, jacobian = factor.linearise(self.values_of(factor)), self.state.jacobian(factor.variables)
            cost += own.cost
            gradient += jacobian.T @ own.gradient
            hessian += jacobian.T @ own.hessian @ jacobian
        return Linearisation(cost, gradient, hessian)

    def updated(self) -> "Problem":
        """Return the problem with every factor's correspondences and weights chosen anew at the state."""
        return Problem(self.state, tuple(factor.updated(self.values_of(factor)) for factor in self.factors))


def solve(problem: Problem, rounds: int = 1) -> Problem:
    """Alternate between minimising and updating the factors, until the cost stops falling or the rounds are used up."""
    for _ in range(rounds):
        problem, gain = minimise(problem)
        if gain > 0:
            problem = problem.updated()
        if gain < CONVERGED_ROUND:
            break
    return problem


def minimise(problem: Problem) -> tuple[Problem, float]:
    """Return the problem at the nearest minimum of its objective, and by how much the cost fell."""
    current = problem.linearise()
    initial_cost = current.cost
    for _ in range(MAX_ITERATIONS):
        step = -np.linalg.solve(current.hessian, current.gradient)
        if step @ current.hessian @ step < CONVERGED_STEP:
            break
        for length in STEP_LENGTHS:
            trial = Problem(problem.state.retract(length * step), problem.factors)
            linearised = trial.linearise()
            if linearised.cost < current.cost:
                break
        else:
            break
        problem, current, gain = trial, linearised, current.cost - linearised.cost
        if length < 1 and gain < STALLED_GAIN:
            break
    return problem, initial_cost - current.cost
