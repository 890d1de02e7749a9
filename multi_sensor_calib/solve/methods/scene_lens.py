"""Tests a camera's intrinsics against a solved scene, by fitting it again under priors that doubt them."""

from typing import NamedTuple, cast

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.lens import Intrinsics
from ...model.lens_errors import ERROR_COUNT, FOCAL, PRINCIPAL_POINT, SHAPE
from ...model.pose import local_coordinates
from ..problem import Alternative, Marginals, Problem, diagonal, minimise, solve
from ..problem.blocks import SceneBlocks
from ..problem.factors.edge_alignment import EdgeAlignmentFactor, probabilities, scales_of
from ..problem.lens_uncertainty import (
    CALIBRATED_CENTRE,
    CENTRE_BIAS,
    ROUGH_FIT,
    WRONG_CENTRE,
    WRONG_CENTRE_PROBABILITY,
    LensUncertainty,
    RefinedLens,
    centre_moment,
    centre_sigma,
    lens_uncertainty,
)

WRONG_INTRINSICS = (0.04, 0.015, 0.03, 0.001, 0.0001, 0.0001)  # as `intrinsics_sigmas`
WRONG_INTRINSICS_ODDS = 0.05


class LensFit(NamedTuple):
    """`errors` are those that the data prefers, under the likelier of a wrong focal length and a wrong centre.

    `alternative` is the pose under a wrong focal length or distortion, and a standard deviation beyond it.
    `refined` is the lens that goes with the pose, if the intrinsics are being estimated.
    """

    errors: np.ndarray
    covariance: np.ndarray
    alternative: Alternative
    uncertainty: LensUncertainty
    refined: RefinedLens | None = None


def fit_lens(problem: Problem, marginals: Marginals, blocks: SceneBlocks, given: Intrinsics) -> LensFit:
    """`problem` is solved with the principal point where it was given, and `marginals` are its own."""
    if blocks.lens_prior:
        return _estimated(problem, marginals, blocks, given)
    key, pair, careful = blocks.intrinsics, blocks.pair, blocks.options.intrinsics_sigmas

    def doubting(sigmas: tuple[float, ...], centre: float) -> Problem:
        state = problem.state.with_prior(key, np.zeros(ERROR_COUNT), diagonal([*sigmas, centre, centre]))
        return Problem(state, problem.factors)

    centre = centre_sigma(given)
    trusted, wrong_focal = minimise(doubting(careful, centre))[0], solve(doubting(WRONG_INTRINSICS, centre))
    wrong_centre = trusted if given.exact_principal_point else solve(doubting(careful, WRONG_CENTRE))
    odds = [1, WRONG_INTRINSICS_ODDS, WRONG_CENTRE_PROBABILITY / (1 - WRONG_CENTRE_PROBABILITY)]
    compared = [trusted, wrong_focal, wrong_centre]
    _, focal_probability, centre_probability = probabilities(compared, odds, min(scales_of(compared)))
    focal_errors, focal_covariance = wrong_focal.state[key], Marginals(wrong_focal).of(key)
    centre_errors, centre_covariance = wrong_centre.state[key], Marginals(wrong_centre).of(key)

    by_centre = marginals.sensitivity(pair, key, PRINCIPAL_POINT)
    step = local_coordinates(problem.state[pair], wrong_focal.state[pair]) - by_centre @ focal_errors[PRINCIPAL_POINT]
    chi_square = focal_errors[SHAPE] @ np.linalg.solve(focal_covariance[SHAPE, SHAPE], focal_errors[SHAPE])
    margin = focal_probability / np.sqrt(1 + chi_square)
    alternative = Alternative.with_probability(step * (1 + margin), focal_probability)
    moment = np.zeros((ERROR_COUNT, ERROR_COUNT))
    moment[SHAPE, SHAPE] = (
        diagonal(careful) + alternative.weight * np.outer(focal_errors[SHAPE], focal_errors[SHAPE]) / 2
    )
    if_wrong = centre_errors[PRINCIPAL_POINT], centre_covariance[PRINCIPAL_POINT, PRINCIPAL_POINT]
    moment[PRINCIPAL_POINT, PRINCIPAL_POINT] = centre_moment(given, centre_probability, *if_wrong)
    uncertainty = lens_uncertainty(given, _covered_rays(problem), moment, by_centre)
    if centre_probability > focal_probability and not given.exact_principal_point:
        return LensFit(centre_errors, centre_covariance, alternative, uncertainty)
    return LensFit(focal_errors, focal_covariance, alternative, uncertainty)


def _estimated(problem: Problem, marginals: Marginals, blocks: SceneBlocks, used: Intrinsics) -> LensFit:
    """Return the fit of intrinsics that are being estimated. No amount of data beats a careful calibration."""
    key, pair, careful = blocks.intrinsics, blocks.pair, blocks.options.intrinsics_sigmas
    free = solve(blocks.with_free_lens(problem))
    errors, covariance = free.state[key], Marginals(free).of(key)
    remaining = errors - problem.state[key]
    moment = covariance + np.outer(remaining, remaining) + diagonal([*careful, 0, 0])
    centre, by_centre = (PRINCIPAL_POINT, PRINCIPAL_POINT), marginals.sensitivity(pair, key, PRINCIPAL_POINT)
    identity = np.eye(2) * (not used.exact_principal_point)
    moment[centre] += (ROUGH_FIT - 1) * covariance[centre] + CALIBRATED_CENTRE**2 * identity
    uncertainty = lens_uncertainty(used, _covered_rays(problem), moment, by_centre)
    # A principal point that makes up for the lens model's faults is physically off, and yet projects no worse.
    moment[centre] += CENTRE_BIAS**2 * identity
    uncertainty = uncertainty._replace(pose=by_centre @ moment[centre] @ by_centre.T)
    by_focal = marginals.sensitivity(pair, key, slice(FOCAL, FOCAL + 1))[:, 0]
    alternative = Alternative(by_focal * NORMAL_95 * np.sqrt(moment[FOCAL, FOCAL]))
    return LensFit(errors, covariance, alternative, uncertainty, RefinedLens(used, problem.state[key], moment))


def _covered_rays(problem: Problem) -> np.ndarray:
    factor = cast(EdgeAlignmentFactor, problem.factors[0])
    return factor.sample_rays(problem.values_of(factor))
