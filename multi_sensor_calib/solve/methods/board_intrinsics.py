"""Estimates a camera's intrinsics from the corners of a board, by bundle adjustment. See docs/intrinsics.md."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ...compute.sampling import evenly
from ...model.lens import Intrinsics
from ...model.lens_errors import ERROR_COUNT, PRINCIPAL_POINT, with_errors
from ...model.pose import transform
from ..frontend.board.detection import BoardCorners, BoardDetection, distinct_poses, locate_board, reprojection_error
from ..frontend.edges.stereographic import image_rays
from ..geometry import unit
from ..problem import Key, Marginals, Problem, State, diagonal, solve
from ..problem.factors.reprojection import (
    MATRIX_PARAMETERS,
    STEP,
    ReprojectionFactor,
    parameter_jacobian,
    parameters_of,
    with_parameters,
)
from ..problem.lens_uncertainty import FIXED_CENTRE, RefinedLens
from ..verdict.intrinsics import focal_length_fault

MIN_POSES, MAX_POSES, TRIAL_POSES = 4, 60, 6
TRIAL_FOCALS = 0.2 * 1.25 ** np.arange(18)  # in units of the image's longer side, for lenses of 190° down to 7°
ROUNDS = 6
MATRIX_SIGMAS = (0.5, 0.003, 0.02, 0.02)  # of the priors, in the order of `parameters_of`
# How far each coefficient is expected to move the image, as an RMS share of its half diagonal: the model's two main
# ones, the other radial ones, and those of decentring. These priors keep the lens sane where no board was held.
MAIN_SHARES, RADIAL_SHARE, DECENTRING_SHARE = (0.15, 0.08), 0.01, 0.001
MAX_SIGMA, MAX_LOGIT_SIGMA = 10.0, 1.0  # for coefficients that hardly move the image
# What a print that is not quite flat or even leaves in every pose alike, in the order of `model.lens_errors`.
BOARD_ERRORS = (0.001, 0.0003, 0.001, 0.001, 0.0001, 0.0001, 0.001, 0.001)
MAX_ERROR_SHARE = 0.03  # of a square's side in the image: corners fit to well under this, if the lens model suits
PARAMETERS = Key("intrinsic parameters")


class BoardLens(NamedTuple):
    """A lens, the rays (N, 3) of the corners that it was fitted to, their RMS error, and the boards by frame."""

    lens: RefinedLens
    rays: np.ndarray
    error_px: float
    boards: dict[int, BoardDetection]

    @property
    def is_plausible(self) -> bool:
        """Return whether the corners fit as they do under the right lens model."""
        focal = self.lens.base.focal_length
        square_px = np.median([focal / np.linalg.norm(one.pose[:3, 3]) for one in self.boards.values()])
        return bool(self.error_px < MAX_ERROR_SHARE * square_px)


def fit_intrinsics(corners: Mapping[int, BoardCorners], given: Intrinsics) -> BoardLens | None:
    """Return the lens that fits the corners of these frames, or None if they show too few distinct poses."""
    if len(corners) < MIN_POSES:
        return None
    first = intrinsics = _first_guess(list(corners.values()), given)
    for _ in range(2):  # corners that the first guess cannot reach, or takes for outliers, join in the second pass
        boards = _located(corners, intrinsics)
        if len(boards) < MIN_POSES:
            return None
        problem = solve(_problem(boards, first, intrinsics).updated(), ROUNDS)
        intrinsics = with_parameters(first, problem.state[PARAMETERS])
    factor = cast(ReprojectionFactor, problem.factors[0])
    boards = {n: replace(one, pose=pose) for (n, one), pose in zip(boards.items(), factor.poses, strict=True)}
    rays = unit(np.vstack([transform(one.pose, one.grid) for one in boards.values()]))
    covariance = _as_errors(intrinsics, rays, Marginals(problem).of(PARAMETERS)) + diagonal(BOARD_ERRORS)
    if given.exact_principal_point:
        covariance[PRINCIPAL_POINT, PRINCIPAL_POINT] = FIXED_CENTRE**2 * np.eye(2)
    squares = (factor.residuals(problem.values_of(factor)) ** 2).sum(1)
    error_px = float(np.sqrt(np.average(squares, weights=factor.weights * np.ones_like(squares))))
    return BoardLens(RefinedLens(intrinsics, np.zeros(ERROR_COUNT), covariance), rays, error_px, boards)


def _first_guess(corners: list[BoardCorners], given: Intrinsics) -> Intrinsics:
    """Return the given intrinsics, or the typical lens of the focal length under which the corners fit best."""
    guesses = [given.with_focal_length(focal * max(given.resolution)) for focal in TRIAL_FOCALS]
    if given.is_calibrated and not focal_length_fault(given):
        guesses = [given, *(guesses if given.lens.radial_names and not given.exact_principal_point else ())]
    some = evenly(corners, TRIAL_POSES)
    return min(guesses, key=lambda guess: float(np.mean([reprojection_error(one, guess) for one in some])))


def _located(corners: Mapping[int, BoardCorners], intrinsics: Intrinsics) -> dict[int, BoardDetection]:
    located = distinct_poses({n: one for n, seen in corners.items() if (one := locate_board(seen, intrinsics))})
    return {index: located[index] for index in evenly(list(located), MAX_POSES)}


def _problem(boards: dict[int, BoardDetection], first: Intrinsics, start: Intrinsics) -> Problem:
    """Return the bundle adjustment from `start`, with weak priors about the first guess."""
    seen = list(boards.values())
    numbers = np.repeat(np.arange(len(seen)), [len(one.grid) for one in seen])
    grid, pixels = np.vstack([one.grid for one in seen]), np.vstack([one.pixels for one in seen])
    factor = ReprojectionFactor((PARAMETERS,), start, numbers, grid, pixels, np.array([one.pose for one in seen]))
    state = State({PARAMETERS: parameters_of(start)})
    return Problem(state.with_prior(PARAMETERS, parameters_of(first), diagonal(_prior_sigmas(start))), (factor,))


def _prior_sigmas(intrinsics: Intrinsics) -> np.ndarray:
    lens, half_diagonal = intrinsics.lens, np.hypot(*intrinsics.resolution) / 2
    by_coefficient = parameter_jacobian(intrinsics, image_rays(intrinsics))[..., MATRIX_PARAMETERS:]
    effects = np.sqrt((by_coefficient**2).sum(1).mean(0)) / half_diagonal
    main = dict(zip(lens.radial_names, MAIN_SHARES, strict=False))
    shares = [main.get(name, DECENTRING_SHARE if name[0] in "pst" else RADIAL_SHARE) for name in lens.coefficient_names]
    largest = [MAX_LOGIT_SIGMA if name in lens.limits else MAX_SIGMA for name in lens.coefficient_names]
    sigmas = np.r_[MATRIX_SIGMAS, np.minimum(shares / (effects + STEP), largest)]
    if intrinsics.exact_principal_point:
        sigmas[2:MATRIX_PARAMETERS] = FIXED_CENTRE
    return sigmas


def _as_errors(intrinsics: Intrinsics, rays: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the parameters' covariance as that of the errors which move these rays' pixels most alike."""
    pixels = intrinsics.project(rays)
    others = [with_errors(intrinsics, errors).project(rays) for errors in STEP * np.eye(ERROR_COUNT)]
    by_errors = np.nan_to_num(np.stack(others, -1) - pixels[..., None]).reshape(-1, ERROR_COUNT) / STEP
    by_parameters = parameter_jacobian(intrinsics, rays).reshape(len(by_errors), -1)
    mapping = np.linalg.lstsq(by_errors, by_parameters, rcond=1e-6)[0]
    return mapping @ covariance @ mapping.T
