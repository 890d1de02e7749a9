"""The estimation problem: named blocks, factors, one optimiser and one covariance. See docs/method.md."""

from .covariance import Alternative, Marginals, inflated, log_evidence
from .factor import Factor, Key, Linearisation, PriorFactor, RelativePose, Values, Variable, least_squares
from .optimise import Problem, minimise, solve
from .state import State, diagonal, extrinsic, pair_bias
