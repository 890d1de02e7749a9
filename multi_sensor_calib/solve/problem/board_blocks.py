"""The problem of a camera and a LiDAR that see a board: which blocks it has, and their priors."""

from typing import NamedTuple, cast

import numpy as np

from .blocks import FLAT, FLAT_POSE, pair_state
from .factor import Key, RelativePose
from .factors.board import BoardFactor, BoardObservation
from .lens_uncertainty import FIXED_CENTRE, WRONG_CENTRE
from .optimise import Problem, solve

PRINT_OFFSET_M = 0.01  # the standard deviation of a board's pattern from the middle of the board


class BoardSigmas(NamedTuple):
    """The standard deviations of the square's size, the LiDAR's ranges, the focal length and the principal point.

    The ranges' is in metres, the principal point's in image widths, and the others are relative.
    """

    square: float
    range_offset: float
    focal_length: float
    principal_point: float = FIXED_CENTRE


LIKELY_FAULTS = BoardSigmas(0.01, 0.02, 0.01)
NOTHING_TRUSTED = BoardSigmas(FLAT, 0.02, 0.05, WRONG_CENTRE)  # so that a wrong description is not blamed on the poses


class BoardSolution(NamedTuple):
    """A solved problem of `BoardFactor`, its pose T_cloud_camera, and the square's size in metres."""

    problem: Problem
    factor: BoardFactor
    pose: np.ndarray
    square: float


class BoardBlocks(NamedTuple):
    """The blocks of the board method for one pair. The observations' returns are in the scanner's frame."""

    pair: RelativePose
    T_scanner_cloud: np.ndarray
    by_outline: bool = False

    def key(self, quantity: str) -> Key:
        """Return the key of one of `BoardSigmas`' quantities. All of a camera's pairs share its focal length."""
        return Key(quantity, (self.pair.child,) if quantity == "focal_length" else self.pair)

    def solve(self, seen: list[BoardObservation], pose: np.ndarray, square: float, prior: BoardSigmas) -> BoardSolution:
        """Solve from T_cloud_camera and the square's size. A standard deviation of zero fixes that block."""
        outline = np.repeat([FLAT, PRINT_OFFSET_M], 2) if self.by_outline else np.zeros(4)
        priors = {self.key(quantity): np.array([sigma]) for quantity, sigma in prior._asdict().items()}
        priors[self.key("principal_point")] = np.full(2, prior.principal_point)
        priors[Key("outline", self.pair)] = outline
        state = pair_state(self.pair, pose, FLAT_POSE)
        for key, sigmas in priors.items():
            state = state.with_block(key, np.zeros(len(sigmas)), sigmas)
        all_sigmas = np.concatenate([FLAT_POSE, *priors.values()])
        factor = BoardFactor((self.pair, *priors), seen, square, self.T_scanner_cloud, all_sigmas)
        problem = solve(Problem(state, (factor,)).updated(), rounds=3)
        square *= float(np.exp(problem.state[Key("square", self.pair)].item()))
        return BoardSolution(problem, cast(BoardFactor, problem.factors[0]), problem.state[self.pair], square)
