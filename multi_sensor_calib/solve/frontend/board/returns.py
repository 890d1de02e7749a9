"""A LiDAR's returns from one board, and the fit of the board's pose and size to them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ....model.pose import inverse, rigid, rotation_from_vector, transform
from ...geometry import unit
from ...problem import Factor, Key, Linearisation, Marginals, Problem, State, Values, least_squares, solve

MIN_POINTS, MIN_NOISE_M = 20, 0.001
CAUCHY_WIDTH = 3.0  # in standard deviations
PRIOR_SIGMA = 0.2  # keeps a fit where it started, along directions that the returns say nothing of
POSE, LOG_HALF_SIDES = Key("board pose"), Key("board half sides")

# Maps all hits (N, 2) to whitened residuals (M,), their gradients by their hits (M, 2), and the index of those hits.
InPlaneResiduals = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class BoardReturns:
    """Returns (N, 4) in a board's plane, on it and around it, with the board's pose and half sides so far."""

    points: np.ndarray
    pose: np.ndarray  # T_scanner_board
    half_sides: np.ndarray
    covariance: np.ndarray | None = None  # once fitted: 8×8, of a step of the pose and of the sides' logarithms

    def rays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return, in the board's frame, where each ray meets the plane, its direction, and its range residual."""
        T_board_scanner = inverse(self.pose)
        points = transform(T_board_scanner, self.points[:, :3])
        directions = unit(points - T_board_scanner[:3, 3])
        range_residuals = points[:, 2] / directions[:, 2]
        return (points - range_residuals[:, None] * directions)[:, :2], directions, range_residuals

    def hits(self) -> np.ndarray:
        """Return where the rays meet the board (N, 2), from -1 to 1. Unlike the returns, these have no range noise."""
        return self.rays()[0] / self.half_sides


def find_returns(points: np.ndarray, pose: np.ndarray, half_sides: np.ndarray, margin: float) -> BoardReturns | None:
    """Return the points of the dominant plane within `margin` metres of where the board is expected."""
    local, radius = transform(inverse(pose), points[:, :3]), np.linalg.norm(half_sides)
    near = np.flatnonzero((np.abs(local) < [*(half_sides + 0.7 * radius), margin + 0.3 * radius]).all(1))
    points, local = points[near], local[near]
    core = local[(np.abs(local) < [*half_sides, margin]).all(1)]
    if len(core) < MIN_POINTS:
        return None
    terms, plane = np.c_[core[:, :2], np.ones(len(core))], np.array([0, 0, np.median(core[:, 2])])
    for _ in range(8):
        depths = core[:, 2] - terms @ plane
        noise = _noise(depths)
        weighted = terms.T / (1 + (depths / (2 * noise)) ** 2) ** 2
        plane = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(3), weighted @ core[:, 2])
    on_plane = np.flatnonzero(np.abs(local[:, 2] - local[:, :2] @ plane[:2] - plane[2]) < max(4 * noise, 0.015))
    tilt = rigid(rotation_from_vector(np.arctan([plane[1], -plane[0], 0])), (0, 0, plane[2]))
    return BoardReturns(points[on_plane].astype(float), pose @ tilt, half_sides)


def is_seen_through(points: np.ndarray, pose: np.ndarray, half_sides: np.ndarray) -> bool:
    """Return whether many rays pass through the middle of where the board is expected, and end well behind it."""
    scanner, local = inverse(pose)[:3, 3], transform(inverse(pose), points[:, :3])
    behind = local[-np.sign(scanner[2]) * local[:, 2] > half_sides.max()]
    hits = scanner[:2] + (behind - scanner)[:, :2] * scanner[2] / (scanner[2] - behind[:, 2:])
    return bool((np.abs(hits) < 0.7 * half_sides).all(1).sum() >= MIN_POINTS)


def _noise(residuals: np.ndarray) -> float:
    """Return the standard deviation of residuals about zero, from their median absolute value."""
    return max(1.4826 * float(np.median(np.abs(residuals))), MIN_NOISE_M)


def fit_board(returns: BoardReturns, in_plane: InPlaneResiduals, rounds: int) -> BoardReturns:
    """Fit the board to the ranges, which place its plane, and to residuals that place it within that plane."""
    state = State().with_block(POSE, returns.pose, np.full(6, PRIOR_SIGMA))
    state = state.with_block(LOG_HALF_SIDES, np.log(returns.half_sides), np.full(2, PRIOR_SIGMA))
    inside = (np.abs(returns.hits()) < 0.97).all(1)  # at the rim, beams straddle the board and what is behind it
    problem = solve(Problem(state, (BoardReturnsFactor(returns.points, inside, in_plane),)).updated(), rounds)
    covariance = Marginals(problem).of(POSE, LOG_HALF_SIDES)
    return BoardReturns(returns.points, problem.state[POSE], np.exp(problem.state[LOG_HALF_SIDES]), covariance)


@dataclass(frozen=True, eq=False)
class BoardReturnsFactor(Factor):
    """The range residuals of the points `inside`, and the in-plane ones, which `updated` makes linear in the hits."""

    points: np.ndarray
    inside: np.ndarray
    in_plane: InPlaneResiduals
    linearised: tuple[np.ndarray, ...] = ()  # the in-plane intercepts, gradients and hits, and all residuals' weights
    variables = (POSE, LOG_HALF_SIDES)

    def updated(self, values: Values) -> "BoardReturnsFactor":
        hits, _, ranges = BoardReturns(self.points, values[0], np.exp(values[1])).rays()
        hits, ranges = hits / np.exp(values[1]), ranges[self.inside]
        noise = _noise(ranges) if len(ranges) else 1.0
        residuals, gradients, used = self.in_plane(hits)
        weights = 1 / (1 + (np.r_[ranges / noise, residuals] / CAUCHY_WIDTH) ** 2)
        weights[: len(ranges)] /= noise**2
        return replace(self, linearised=(residuals - (gradients * hits[used]).sum(1), gradients, used, weights))

    def linearise(self, values: Values) -> Linearisation:
        (intercepts, gradients, used, weights), half_sides = self.linearised, np.exp(values[1])
        hits, directions, ranges = BoardReturns(self.points, values[0], half_sides).rays()
        of_ranges = np.zeros((len(hits), 8))
        of_ranges[:, [0, 1, 5]] = np.c_[-hits[:, 1], hits[:, 0], -np.ones(len(hits))] / directions[:, 2:]
        hits, gradients = hits[used], gradients / half_sides
        in_plane = -of_ranges[used] * (gradients * directions[used, :2]).sum(1, keepdims=True)
        in_plane[:, 2] = gradients[:, 0] * hits[:, 1] - gradients[:, 1] * hits[:, 0]
        in_plane[:, 3:5], in_plane[:, 6:] = -gradients, -gradients * hits
        residuals = np.r_[ranges[self.inside], intercepts + (gradients * hits).sum(1)]
        return least_squares(residuals, np.vstack([of_ranges[self.inside], in_plane]), weights)
