"""Joins what a board and the scene around it say of one camera's pose."""

from dataclasses import replace

import numpy as np

from ...model.pose import distance
from ..estimate import Estimate, PairProblem
from ..problem import Marginals, PriorFactor, Problem, RelativePose, solve
from ..problem.blocks import FLAT_POSE, pair_state
from ..verdict.consistency import squared_distance

AGREEING_CHI_SQUARE = 22.5  # of six degrees of freedom: sound estimates exceed it once in a thousand


def fuse_board_and_scene(pair: RelativePose, by_board: Estimate, by_scene: Estimate) -> Estimate:
    """Return the estimate from both, if the scene gives a pose that agrees with the board's; and else the board's.

    Each enters the one problem through its marginal, so that its own nuisance blocks stay its own. The errors of the
    intrinsics are common to both, and do not average out.
    """
    if by_scene.reason or by_scene.solved is None or not by_scene.is_determined:
        return by_board
    assert by_board.pose is not None and by_scene.pose is not None and by_board.solved is not None
    if squared_distance(by_board, by_scene) > AGREEING_CHI_SQUARE:
        apart = "{:.2f}° and {:.3f} m".format(*distance(by_board.pose, by_scene.pose))
        warning = f"the scene around the board was left out, since it gives a pose that is {apart} away"
        return replace(by_board, warnings=(*by_board.warnings, warning))
    assert by_board.covariance is not None and by_scene.covariance is not None
    common = by_scene.solved.sensor_covariance
    factors = (
        PriorFactor((pair,), by_board.pose, np.linalg.inv(by_board.covariance)),
        PriorFactor((pair,), by_scene.pose, np.linalg.inv(by_scene.covariance)),
    )
    problem = solve(Problem(pair_state(pair, by_board.pose, FLAT_POSE), factors))
    own = Marginals(problem).of(pair)
    by_board_gain, by_scene_gain = (own @ factor.information for factor in factors)
    cross = by_board_gain @ common @ by_scene_gain.T
    variances, axes = np.linalg.eigh(cross + cross.T)
    shared = axes * variances.clip(0) @ axes.T
    return replace(
        by_board,
        pose=problem.state[pair],
        covariance=own + shared,
        solved=PairProblem(problem, np.zeros((6, 6)), shared),
        assumptions=(*by_board.assumptions, "the scene around the board was used too"),
    )
