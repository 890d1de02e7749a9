"""From a found pose to the final one, with a covariance that covers all we know may be wrong."""

from dataclasses import dataclass, replace

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.pose import stepped
from .fit import DISTORTION, FOCAL, OFFSET, POSE, SHARED, Fit, Local
from .guess_motion import guess_motion
from .image_edges import MIDDLE
from .pairing import Candidate, Pairing
from .priors import FREE_OFFSET_S, TEMPER, WRONG_LENS_ODDS, Belief, covering
from .retime import with_offset
from .rivals import contest
from .search import Finding
from .view import View

VIEW_MARGIN = np.radians(10)
OBSERVABLE_OFFSET_S = 0.005  # the standard deviation below which the data, not the stamps, gives the offset
SURE = 3.0  # standard deviations
UNMODELLED_SKEW_S = 0.003  # what is left of a sweep whose timing is only guessed, as of merged scanners without times
WEAK_LEAD = 1.8
# The sandwich estimate misses what tiles share; this factor makes the 95% bounds hold in simulation and on real data.
INFLATION = 1.1


@dataclass(frozen=True, eq=False)
class Refined:
    """`lens` holds the errors of focal length, aspect and distortion that the data prefers."""

    candidate: Candidate
    covariance: np.ndarray
    view: View
    lens: np.ndarray
    lens_covariance: np.ndarray
    offset_sigma: float | None  # None where the data does not show the offset
    offset_is_free: bool  # whether the covariance allows for any offset, or only for the stamps' tolerance
    seems_moving: bool  # of frames whose velocity is unknown
    has_rival: bool


def refine(pairing: Pairing, finding: Finding, hint: np.ndarray | None, sync_tolerance: float) -> Refined:
    pairing = pairing.around(finding.best.pose, VIEW_MARGIN)
    frames, assumed_s = pairing.frame_count, max(sync_tolerance, 1e-5) / NORMAL_95
    start, belief, at, shown = finding.best, Belief(assumed_s), np.zeros(SHARED + 2 * frames), False
    if pairing.motion.moving:
        start, belief, shown = _offset(pairing, start, sync_tolerance, belief)
    others = [
        with_offset(pairing, other, start.timing.offset)
        if other.timing.reading == start.timing.reading or not shown
        else other
        for other in finding.nearby
    ]
    steadied, timing, doubt = pairing, start.timing, np.zeros((6, 6))
    if pairing.motion.guessable:
        belief, guess, doubt = guess_motion(pairing, start, belief)
        at[SHARED:], start = guess[SHARED:], replace(start, pose=stepped(start.pose, guess[POSE]))
        if belief.heading is not None and not pairing.motion.moving:
            steadied = replace(
                pairing, motion=pairing.motion.guessed(at[SHARED:].reshape(-1, 2) @ pairing.motion.level_axes)
            )
            start, *others = (replace(c, timing=pairing.motion.for_guesses(start.pose)) for c in (start, *others))
    peaks = contest(steadied, start, others, hint, finding.lead < WEAK_LEAD)
    final, local, fit = _settled(pairing, replace(peaks.best, timing=timing), belief, at, peaks.level)
    centre = peaks.centre(pairing, hint)
    _, covariance, _ = local.posterior(belief.covariance(frames))
    doubted, spread, lens_doubt = _lens_doubt(fit, local, belief, frames)
    covariance, widening = INFLATION**2 * covariance[POSE, POSE], peaks.widening(stepped(peaks.best.pose, centre))
    if pairing.motion.compensated is None and not pairing.motion.is_certain(final.timing):
        doubt[3:, 3:] += np.eye(3) * UNMODELLED_SKEW_S**2 * (pairing.motion.velocities[:, :3] ** 2).sum(1).mean()
    lens = slice(FOCAL, DISTORTION + 1)
    return Refined(
        replace(final, pose=stepped(final.pose, centre)),
        covariance + widening + doubt + lens_doubt,
        fit.view,
        lens=doubted[lens],
        lens_covariance=INFLATION**2 * spread[lens, lens],
        offset_sigma=_offset_sigma(local, belief, frames) if shown else None,
        offset_is_free=belief.offset_s == FREE_OFFSET_S,
        seems_moving=belief.heading is not None,
        has_rival=bool(np.trace(widening[3:, 3:]) > np.trace(covariance[3:, 3:])),
    )


def _lens_doubt(fit: Fit, sound: Local, belief: Belief, frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The unknowns and their covariance were the intrinsics wrong, and what the chance of that adds to the pose's."""
    prior = replace(belief, doubted_lens=True).covariance(frames)
    doubted, scale = fit.solve(prior, sound), sound.scale / TEMPER
    log_odds = (
        doubted.evidence(prior, scale) - sound.evidence(belief.covariance(frames), scale) + np.log(WRONG_LENS_ODDS)
    )
    probability = float(np.exp(-np.logaddexp(0, -log_odds)))
    return doubted.at, doubted.posterior(prior)[1], covering((doubted.at - sound.at)[POSE], probability)


def _offset(
    pairing: Pairing, start: Candidate, sync_tolerance: float, assumed: Belief
) -> tuple[Candidate, Belief, bool]:
    """The candidate at the clock offset to go on with, how far that is trusted, and whether the data shows it."""
    free = replace(assumed, offset_s=FREE_OFFSET_S)
    found, local, _ = _settled(pairing, start, free, np.zeros(SHARED + 2 * pairing.frame_count), MIDDLE)
    sigma = _offset_sigma(local, free, pairing.frame_count)
    if sigma < OBSERVABLE_OFFSET_S or (
        sigma < FREE_OFFSET_S / 3 and abs(found.timing.offset) > sync_tolerance + SURE * sigma
    ):
        return found, free, True
    if found.timing.sweep == "order":  # a raw sweep without point times may be stamped at its start, middle or end
        return found, free, False
    return with_offset(pairing, found, 0), assumed, False


def _offset_sigma(local: Local, belief: Belief, frames: int) -> float:
    return INFLATION * float(np.sqrt(local.posterior(belief.covariance(frames))[1][OFFSET, OFFSET]))


def _settled(
    pairing: Pairing, start: Candidate, belief: Belief, at: np.ndarray, level: int
) -> tuple[Candidate, Local, Fit]:
    """The most probable pose and offset."""
    fit = Fit(pairing, start, level)
    local = fit.solve(belief.covariance(pairing.frame_count), fit.local(at))
    timing = replace(start.timing, offset=start.timing.offset + local.at[OFFSET])
    return Candidate(stepped(start.pose, local.at[POSE]), timing, start.score), local, fit
