"""From a found pose to the final one, with a covariance that covers all we know may be wrong."""

from dataclasses import dataclass, replace

import numpy as np

from ....model.bounds import NORMAL_95
from ....model.pose import retract
from ..features.image_edges import FINE, MIDDLE
from ..score.pairing import Candidate, Pairing
from ..score.view import View
from ..search.finding import Finding
from ..search.retime import offset_doubt, with_offset
from .alternatives import Alternative, reaching
from .fit import LENS, OFFSET, POSE, SHARED, Fit, Local
from .guess_motion import Guess, guess_motion
from .priors import FREE_OFFSET_S, TEMPER, WRONG_LENS_ODDS, Belief
from .rivals import Contest, contest

VIEW_MARGIN = np.radians(10)
OBSERVABLE_OFFSET_S = 0.005  # the standard deviation below which the data, not the stamps, gives the offset
SURE = 3.0  # standard deviations
# Radians and metres that more frames do not average out. A scanner too blunt for the fine map has errors of its own.
SENSOR_ERRORS = {FINE: (np.radians(0.006), 0.0012), MIDDLE: (np.radians(0.03), 0.008)}
UNKNOWN_MOTION_M = 0.03  # what is left in one frame whose velocity is only guessed: turning, pitching, other traffic
UNMODELLED_SKEW_S = 0.003  # what is left of a sweep whose timing is only guessed, as of merged scanners without times
WEAK_LEAD, HOPELESS = 1.8, 6.0  # under this lead, and over this significance, more starts are worth their time
# The sandwich estimate misses what tiles share; these factors make the 95% bounds hold on simulated and real data.
INFLATIONS = {FINE: 1.3, MIDDLE: 1.1}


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
    pairing, frames = pairing.around(finding.best.pose, VIEW_MARGIN), pairing.frame_count
    stamps_s = max(sync_tolerance, 1e-5) / NORMAL_95
    start, belief, shown = finding.best, Belief(stamps_s), False
    if pairing.motion.moving:
        start, belief, shown = _offset(pairing, start, sync_tolerance, belief)
    guess = guess_motion(pairing, start, belief)
    peaks = _contest(pairing, guess, finding, shown, hint)
    at = np.r_[np.zeros(SHARED), guess.velocities.ravel()]
    final, local, fit = _settled(pairing, replace(peaks.best, timing=start.timing), guess.belief, at, peaks.level)
    centre = peaks.centre(pairing, hint, finding.sure)
    doubted, spread, other_lens = _lens_doubt(fit, local, guess.belief, frames)
    covariance = INFLATIONS[peaks.level] ** 2 * local.posterior(guess.belief.covariance(frames))[POSE, POSE]
    covariance[3:, 3:] += _timing_slack(pairing, guess, final, stamps_s)
    covariance += np.diag(np.repeat(SENSOR_ERRORS[peaks.level], 3) ** 2)
    covariance = reaching(covariance, [*guess.alternatives, other_lens])
    widened = reaching(covariance, peaks.alternatives(retract(peaks.best.pose, centre)))
    return Refined(
        replace(final, pose=retract(final.pose, centre)),
        widened,
        fit.view,
        lens=doubted[LENS],
        lens_covariance=INFLATIONS[peaks.level] ** 2 * spread[LENS, LENS],
        offset_sigma=max(
            _offset_sigma(local, guess.belief, frames), offset_doubt([finding.best, *finding.nearby]) / NORMAL_95
        )
        if shown
        else None,
        offset_is_free=belief.offset_s == FREE_OFFSET_S,
        seems_moving=guess.belief.heading is not None,
        has_rival=bool(np.trace(widened[3:, 3:]) > 2 * np.trace(covariance[3:, 3:])),
    )


def _contest(pairing: Pairing, guess: Guess, finding: Finding, offset_shown: bool, hint: np.ndarray | None) -> Contest:
    """Among the peaks that the search met and those nearby, with the motion as it is now understood."""
    start, motion = guess.candidate, pairing.motion
    others = [
        other
        if offset_shown and other.timing.reading != start.timing.reading
        else with_offset(pairing, other, start.timing.offset)
        for other in finding.nearby
    ]
    if guess.belief.heading is not None and not motion.moving:
        pairing = replace(pairing, motion=motion.guessed(guess.velocities @ motion.level_axes))
        start, *others = (replace(one, timing=motion.for_guesses(start.pose)) for one in (start, *others))
    return contest(pairing, start, others, hint, finding.lead < WEAK_LEAD and finding.significance > HOPELESS)


def _timing_slack(pairing: Pairing, guess: Guess, final: Candidate, stamps_s: float) -> np.ndarray:
    """The covariance of position from what the fit leaves out: the stamps at a guessed speed, and guessed motion."""
    motion = pairing.motion
    slip = stamps_s * guess.velocities.mean(0) @ motion.level_axes @ final.pose[:3, :3]
    is_guessed = motion.compensated is None and not motion.is_certain(final.timing)
    skew = UNMODELLED_SKEW_S**2 * (motion.velocities[:, :3] ** 2).sum(1).mean() * is_guessed
    unknown = UNKNOWN_MOTION_M**2 * motion.guessable / pairing.frame_count
    return np.outer(slip, slip) + (skew + unknown) * np.eye(3)


def _lens_doubt(fit: Fit, sound: Local, belief: Belief, frames: int) -> tuple[np.ndarray, np.ndarray, Alternative]:
    """The unknowns, their covariance and the pose, were the intrinsics wrong."""
    prior = replace(belief, doubted_lens=True).covariance(frames)
    doubted, scale = fit.solve(prior, sound), sound.scale / TEMPER
    log_odds = doubted.evidence(prior, scale) - sound.evidence(belief.covariance(frames), scale)
    probability = float(np.exp(-np.logaddexp(0, -log_odds - np.log(WRONG_LENS_ODDS))))
    return doubted.at, doubted.posterior(prior), Alternative.of((doubted.at - sound.at)[POSE], probability)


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
    return INFLATIONS[FINE] * float(np.sqrt(local.posterior(belief.covariance(frames))[OFFSET, OFFSET]))


def _settled(
    pairing: Pairing, start: Candidate, belief: Belief, at: np.ndarray, level: int
) -> tuple[Candidate, Local, Fit]:
    """The most probable pose and offset."""
    fit = Fit(pairing, start, level)
    local = fit.solve(belief.covariance(pairing.frame_count), fit.local(at))
    timing = replace(start.timing, offset=start.timing.offset + local.at[OFFSET])
    return Candidate(retract(start.pose, local.at[POSE]), timing, start.score), local, fit
