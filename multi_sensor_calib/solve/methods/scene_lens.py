"""Tests a camera's intrinsics against a solved scene, by fitting it again under priors that doubt them."""

from typing import NamedTuple, cast

import numpy as np

from ...model.lens import Intrinsics
from ...model.pose import local_coordinates
from ..problem import Alternative, Marginals, Problem, diagonal, minimise, solve
from ..problem.blocks import SceneBlocks
from ..problem.factors.edge_alignment import EdgeAlignmentFactor, probabilities
from ..problem.lens_doubt import (
    PRINCIPAL_POINT,
    WRONG_CENTRE,
    WRONG_CENTRE_PROBABILITY,
    LensDoubt,
    centre_moment,
    centre_sigma,
    lens_doubt,
)

WRONG_INTRINSICS, WRONG_INTRINSICS_ODDS = (0.04, 0.015, 0.03), 0.05  # as `intrinsics_sigmas`, and how likely that is


class LensFit(NamedTuple):
    """`errors` are the five that the data prefers, under the likelier of a wrong focal length and a wrong centre.

    `alternative` is the pose under a wrong focal length or distortion, and a standard deviation beyond it.
    """

    errors: np.ndarray
    covariance: np.ndarray
    alternative: Alternative
    doubt: LensDoubt


def fit_lens(problem: Problem, marginals: Marginals, blocks: SceneBlocks, given: Intrinsics) -> LensFit:
    """`problem` is solved with the principal point where it was given, and `marginals` are its own."""
    key, pair, careful = blocks.intrinsics, blocks.pair, blocks.options.intrinsics_sigmas

    def doubting(sigmas: tuple[float, ...], centre: float) -> Problem:
        state = problem.state.with_prior(key, np.zeros(5), diagonal([*sigmas, centre, centre]))
        return Problem(state, problem.factors)

    centre = centre_sigma(given)
    trusted, wrong_focal = minimise(doubting(careful, centre))[0], solve(doubting(WRONG_INTRINSICS, centre))
    wrong_centre = trusted if given.exact_principal_point else solve(doubting(careful, WRONG_CENTRE))
    odds = [1, WRONG_INTRINSICS_ODDS, WRONG_CENTRE_PROBABILITY / (1 - WRONG_CENTRE_PROBABILITY)]
    _, focal_probability, centre_probability = probabilities([trusted, wrong_focal, wrong_centre], odds)
    focal_errors, focal_covariance = wrong_focal.state[key], Marginals(wrong_focal).of(key)
    centre_errors, centre_covariance = wrong_centre.state[key], Marginals(wrong_centre).of(key)

    by_centre = marginals.sensitivity(pair, key)[:, PRINCIPAL_POINT]
    step = local_coordinates(problem.state[pair], wrong_focal.state[pair]) - by_centre @ focal_errors[PRINCIPAL_POINT]
    chi_square = focal_errors[:3] @ np.linalg.solve(focal_covariance[:3, :3], focal_errors[:3])
    margin = focal_probability / np.sqrt(1 + chi_square)
    alternative = Alternative.with_probability(step * (1 + margin), focal_probability)
    moment = np.zeros((5, 5))
    moment[:3, :3] = diagonal(careful) + alternative.weight * np.outer(focal_errors[:3], focal_errors[:3]) / 2
    if_wrong = centre_errors[PRINCIPAL_POINT], centre_covariance[PRINCIPAL_POINT, PRINCIPAL_POINT]
    moment[PRINCIPAL_POINT, PRINCIPAL_POINT] = centre_moment(given, centre_probability, *if_wrong)
    factor = cast(EdgeAlignmentFactor, problem.factors[0])
    doubt = lens_doubt(given, factor.sample_rays(problem.values_of(factor)), moment, by_centre)
    if centre_probability > focal_probability and not given.exact_principal_point:
        return LensFit(centre_errors, centre_covariance, alternative, doubt)
    return LensFit(focal_errors, focal_covariance, alternative, doubt)
