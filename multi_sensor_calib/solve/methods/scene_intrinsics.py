"""Estimates a camera's intrinsics from scenes, starting from rough ones or from none. See docs/intrinsics.md."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np

from ...model.errors import InputError
from ...model.lens import Intrinsics
from ...model.lens_errors import (
    DISTORTION,
    ERROR_COUNT,
    FOCAL,
    PRINCIPAL_POINT,
    PROFILE,
    as_equidistant,
    corner_stretch,
    with_error,
    with_errors,
)
from ...model.lenses import LENS_MODELS
from ..frontend.edges.image_edges import COARSE, MIDDLE
from ..frontend.edges.pyramid import road_headings
from ..initialise.camera.ranking import SearchResult
from ..initialise.camera.stages import (
    AT_HINT,
    DISTANT_MOUNTS,
    LEVEL_MOUNTS,
    NEAR_HINT,
    STAGES,
    TURNED_MOUNTS,
    SearchStage,
)
from ..options import SolverOptions
from ..problem import solve
from ..problem.blocks import SceneBlocks
from ..problem.edges.alignment import EdgeAlignment
from ..problem.lens_uncertainty import FIXED_CENTRE, LensPrior
from ..verdict.intrinsics import common_mistakes, focal_length_fault, nearby_intrinsics
from .scene_pair import CERTAIN_SIGNIFICANCE, ScenePair
from .scene_solution import VIEW_MARGIN, SceneSolution

# Standard deviations of the errors of rough intrinsics, in the order of `model.lens_errors`. Pixels are square.
ROUGH_SIGMAS = np.array([0.1, 0.001, 0.1, 0.005, 0.001, 0.001, 0.015, 0.015])
PROFILE_PER_DISTORTION = 0.4  # a lens's second coefficient grows with its first
# Focal lengths in units of the image's longer side, likeliest first. The search bears an error of about 8%.
PINHOLE_FOCALS = 0.65 * 1.15 ** np.array([0, -1, 1, -2, 2, 3, -3, 4, 5, -4, 6, 7, 8, 9])
FISHEYE_FOCALS = 0.34 * 1.12 ** np.array([0, -1, 1, 2, -2, 3, 4, 5, -3, 6, 7])
WIDE_FOCAL, WIDE_BARREL = 0.55, -0.15  # a pinhole with a shorter focal length is also tried with this distortion
# A pinhole whose corners are drawn in by this share is also fitted as a fisheye, which must then score this much more.
FISHEYE_BARREL, FISHEYE_GAIN = -0.2, 1.02
LIKELY_FISHEYES = 5
NEAR_FACTORS = (0.88, 1.13)
SEARCH_FRAMES, ROUGH_FRAMES, FINALISTS = 6, 10, 2
QUICK_STAGES = (NEAR_HINT, LEVEL_MOUNTS._replace(starts=32), TURNED_MOUNTS._replace(starts=48))
PROMISING_SIGNIFICANCE, PROMISING_PEAK_RATIO = 7.0, 1.35  # with a rough lens; wrong poses seldom reach both
MIN_SIGNIFICANCE = 9.0  # with the fitted lens, whose freedom lets wrong poses score higher than usual
MAX_ROUNDS, PATIENT_ROUNDS = 6, 2  # a pose that does not stand out after the second is due to chance
SETTLED, SETTLED_SIGMAS = 0.002, 0.5  # a lens has settled when each error is under the first, or that much of its noise
MAX_STEP = 0.12  # of any error in one round, since the fit is linear in them

logger = logging.getLogger(__name__)


class _Trial(NamedTuple):
    """Intrinsics, the sum of the errors that led to them from the first guess, and the camera's search through them."""

    intrinsics: Intrinsics
    change: np.ndarray
    search: SearchResult

    @property
    def merit(self) -> float:
        return self.search.significance * min(self.search.peak_ratio, 2 * PROMISING_PEAK_RATIO)

    def is_promising(self, options: SolverOptions) -> bool:
        stands_out = (
            self.search.significance >= PROMISING_SIGNIFICANCE and self.search.peak_ratio >= PROMISING_PEAK_RATIO
        )
        return stands_out or self.search.is_unambiguous(options)

    @property
    def prior(self) -> LensPrior:
        """Return the prior of the remaining errors, which stays centred on the first guess."""
        sigmas = ROUGH_SIGMAS.copy()
        sigmas[PROFILE] += PROFILE_PER_DISTORTION * abs(
            corner_stretch(self.intrinsics.with_focal_length(self.intrinsics.focal_length), self.intrinsics)
        )
        if self.intrinsics.exact_principal_point:
            sigmas[PRINCIPAL_POINT] = FIXED_CENTRE
        mean = -self.change
        mean[[FOCAL, DISTORTION]] = 0  # the first guess of these may be far off, and says nothing
        return LensPrior(mean, sigmas)


def estimate_intrinsics(pair: ScenePair) -> np.ndarray | None:
    """Give the pair's camera the intrinsics that fit its scenes, and return its pose; or None if none are found."""
    found = []
    for trial in _rough_fits(pair):
        if _is_found(pair, trial):
            found.append(trial)
            if trial.search.significance >= CERTAIN_SIGNIFICANCE:
                break
    best = max(found, key=lambda trial: trial.merit, default=None)
    return None if best is None else _refined(pair, _with_best_lens_model(pair, best))[0].search.best.pose


def _with_best_lens_model(pair: ScenePair, trial: _Trial) -> _Trial:
    """Refit a strongly distorted pinhole as a fisheye, and return whichever scores better.

    A pinhole's distortion polynomial can fit the middle of a fisheye's image, and be wrong at its borders.
    """
    lens = trial.intrinsics
    if not lens.lens.is_pinhole or corner_stretch(lens.pinhole(), lens) > FISHEYE_BARREL:
        return trial
    fisheye = _fitted(pair, trial._replace(intrinsics=as_equidistant(lens)))
    return fisheye if fisheye.search.best.score > FISHEYE_GAIN * trial.search.best.score else trial


def corrected_intrinsics(
    pair: ScenePair, near: Intrinsics, search: SearchResult
) -> tuple[Intrinsics, SceneSolution] | None:
    """Return intrinsics that fit, with the solution through them, from rough ones and a search that found the camera.

    The pair's camera keeps its own.
    """
    pair = replace(pair, camera=copy(pair.camera))
    _, solution = _refined(pair, _fitted(pair, _Trial(near, np.zeros(ERROR_COUNT), search)))
    return (pair.camera.intrinsics, solution) if solution else None


def _refined(pair: ScenePair, trial: _Trial) -> tuple[_Trial, SceneSolution | None]:
    """Solve on all frames through the trial's lens, and correct it, until it settles. The camera takes each in turn."""
    pair.announce("refining the intrinsics")
    for _ in range(MAX_ROUNDS):
        pair.camera.use_estimated(trial.intrinsics, trial.prior)
        near = replace(pair, hint=trial.search.best.pose)
        alignment = near.alignment()
        search = near.search(alignment, [AT_HINT])
        if search is None:
            return trial, None
        try:
            solution = near.solve(alignment, search)
        except np.linalg.LinAlgError:
            return trial, None
        errors, trial = solution.lens.errors, trial._replace(search=search)
        logger.info("%s: the intrinsics' errors are %s", pair.camera.key, errors.round(4))
        is_noise = np.abs(errors) < SETTLED_SIGMAS * np.sqrt(np.diag(solution.lens.covariance))
        if (is_noise | (np.abs(errors) < SETTLED)).all():
            break
        trial = _corrected(trial, errors)
    return trial, solution


def _is_found(pair: ScenePair, trial: _Trial) -> bool:
    is_significant = trial.search.is_unambiguous(pair.options) and trial.search.significance >= MIN_SIGNIFICANCE
    return is_significant or trial.search.is_conclusive(pair.options)


def _rough_fits(pair: ScenePair) -> Iterator[_Trial]:
    """Search through each likely lens, and yield the best finds with their lenses fitted.

    Rough intrinsics that were given get the whole search. The other guesses get its cheapest stages.
    """
    given = pair.camera.intrinsics
    is_rough = given.is_calibrated and not focal_length_fault(given)
    if is_rough and (first := _searched(pair, given, STAGES, ROUGH_FRAMES)):
        yield _fitted(pair, first)
    guesses = list(_near_guesses(given) if is_rough else _all_guesses(given))
    for stage in QUICK_STAGES if pair.hint is not None else QUICK_STAGES[1:]:
        trials = []
        for trial in filter(None, (_searched(pair, guess, [stage], SEARCH_FRAMES) for guess in guesses)):
            if trial.is_promising(pair.options):
                yield _fitted(pair, trial)
            else:
                trials.append(trial)
        trials.sort(key=lambda trial: -trial.merit)
        yield from (_fitted(pair, trial) for trial in trials[:FINALISTS])
    for trial in () if is_rough else trials[:FINALISTS]:
        if distant := _searched(pair, trial.intrinsics, [DISTANT_MOUNTS], ROUGH_FRAMES):
            yield _fitted(pair, distant)


def _searched(pair: ScenePair, intrinsics: Intrinsics, stages: Sequence[SearchStage], frames: int) -> _Trial | None:
    suffix = f", with a focal length of {intrinsics.focal_length:.0f}"
    stages = [stage._replace(name=stage.name + suffix) for stage in stages]
    search = pair.search(pair.alignment(pair.few_frames(frames), intrinsics), stages)
    return _Trial(intrinsics, np.zeros(ERROR_COUNT), search) if search else None


def _near_guesses(given: Intrinsics) -> Iterator[Intrinsics]:
    """Yield the given intrinsics with a usual mistake undone. A panorama's follow from its resolution."""
    if given.lens.radial_names:
        yield from (with_error(given, FOCAL, factor - 1) for factor in NEAR_FACTORS)
        yield from filterfalse(focal_length_fault, common_mistakes(given))


def _all_guesses(given: Intrinsics) -> Iterator[Intrinsics]:
    """Yield lenses of the given model, of every width. A pinhole is the default, so fisheyes follow it."""
    is_pinhole = LENS_MODELS[given.model].is_pinhole
    for focal in PINHOLE_FOCALS if is_pinhole else FISHEYE_FOCALS:
        plain = given.with_focal_length(focal * max(given.resolution))
        yield plain
        if is_pinhole and focal < WIDE_FOCAL:
            yield with_error(with_error(plain, DISTORTION, 2 * WIDE_BARREL), PROFILE, -WIDE_BARREL)
    if is_pinhole:
        fisheye = Intrinsics.uncalibrated(given.resolution, "equidistant")
        yield from islice(_all_guesses(replace(fisheye, frame_offset=given.frame_offset)), LIKELY_FISHEYES)


def _fitted(pair: ScenePair, trial: _Trial) -> _Trial:
    """Return the trial once its lens has settled, by fitting it on coarse maps and making the maps anew through it."""
    frames = pair.few_frames(ROUGH_FRAMES)
    for done in range(MAX_ROUNDS):
        near = replace(pair, hint=trial.search.best.pose)
        alignment = near.alignment(frames, trial.intrinsics)
        search = near.search(alignment, [AT_HINT._replace(name="fitting the intrinsics")])
        if search is None:
            break
        trial = trial._replace(search=search)
        if done >= PATIENT_ROUNDS and not trial.is_promising(pair.options):
            break
        if nearby := nearby_intrinsics(alignment, search.best):
            trial = trial._replace(intrinsics=nearby)
            continue
        try:
            errors, pose = _coarse_fit(near, alignment, trial)
        except np.linalg.LinAlgError:
            break
        trial = _corrected(trial._replace(search=search._replace(best=replace(search.best, pose=pose))), errors)
        if np.abs(errors).max() < 3 * SETTLED:
            break
    logger.info("%s: fitted a focal length of %.1f", pair.camera.key, trial.intrinsics.focal_length)
    return trial


def _coarse_fit(pair: ScenePair, alignment: EdgeAlignment, trial: _Trial) -> tuple[np.ndarray, np.ndarray]:
    """Return the errors of the trial's intrinsics and the pose that goes with them, from coarse maps to finer ones.

    Frames without odometry may have been taken while driving, since a skewed sweep looks like a wrong principal point.
    """
    start, velocities = trial.search.best, np.zeros((len(alignment.frames), 2))
    alignment = alignment.in_view(start.pose, VIEW_MARGIN)
    heading = road_headings([scan.road_scores for scan in alignment.motion.scans])[0]
    blocks = SceneBlocks(alignment.pair, pair.options, heading=heading, lens_prior=trial.prior)
    coarse, middle = (
        blocks.with_free_lens(blocks.problem(alignment, start, level, velocities)) for level in (COARSE, MIDDLE)
    )
    state = solve(middle._replace(state=solve(coarse, rounds=2).state).updated(), rounds=2).state
    return state[blocks.intrinsics], state[blocks.pair]


def _corrected(trial: _Trial, errors: np.ndarray) -> _Trial:
    errors = errors * MAX_STEP / max(MAX_STEP, np.abs(errors).max())
    with suppress(InputError):
        return trial._replace(intrinsics=with_errors(trial.intrinsics, errors), change=trial.change + errors)
    return trial
