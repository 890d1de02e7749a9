"""From a found pose to the final one, with a covariance that covers all we know may be wrong."""

from dataclasses import dataclass, replace

import numpy as np

from ...model.bounds import NORMAL_95
from ...model.pose import distance, step_between, stepped
from .fit import DISTORTION, FOCAL, OFFSET, POSE, SHARED, Fit, Local, level_axes
from .image_edges import COARSE, FINE, MIDDLE
from .match import Peak, View, distinct
from .pairing import Candidate, Pairing
from .priors import FREE_OFFSET_S, Belief, heading_odds
from .retime import with_offset
from .search import SHORT_HOPS, Finding, hop

VIEW_MARGIN = np.radians(10)
OBSERVABLE_OFFSET_S = 0.004  # the standard deviation below which the data, not the stamps, gives the offset
SURE = 3.0  # standard deviations
MOST_RIVALS = 10
# The sandwich estimate misses what the tiles share; this factor makes the 95% bounds hold in simulation and on real data.
INFLATION = 1.2
RIVAL_OUT, RIVAL_IN = 2.2, 1.2  # a rival that trails by this many standard deviations is ruled out, or fully counts


@dataclass(frozen=True, eq=False)
class Refined:
    """`lens` holds the errors of the focal length, aspect and distortion that the data prefers, and `lens_sigmas` theirs."""

    candidate: Candidate
    covariance: np.ndarray
    view: View
    lens: np.ndarray
    lens_sigmas: np.ndarray
    offset_sigma: float | None  # None where the offset was assumed
    offset_is_free: bool
    seems_moving: bool
    has_rival: bool


def refine(pairing: Pairing, finding: Finding, sync_tolerance: float) -> Refined:
    pairing = pairing.around(finding.best.pose, VIEW_MARGIN)
    best, rivals = _fine_peaks(pairing, finding)
    motion, assumed_s = pairing.motion, max(sync_tolerance, 1e-5) / NORMAL_95
    belief = Belief(FREE_OFFSET_S if motion.moving else assumed_s)
    final, belief, local, fit = _settled(pairing, best, belief)
    offset_sigma, offset_is_free = None, motion.moving
    if motion.moving:
        sigma = INFLATION * np.sqrt(local.posterior(belief.covariance(pairing.frame_count))[1][OFFSET, OFFSET])
        shown = sigma < OBSERVABLE_OFFSET_S or (abs(final.timing.offset) > sync_tolerance + SURE * sigma and sigma < FREE_OFFSET_S / 3)
        if shown:
            offset_sigma = sigma
        else:
            # A raw sweep without point times may be stamped at its start, middle or end.
            offset_is_free = final.timing.sweep == "order"
            belief = replace(belief, offset_s=FREE_OFFSET_S if offset_is_free else assumed_s)
            best, rivals = with_offset(pairing, final, 0), [with_offset(pairing, rival, 0) for rival in rivals]
            final, belief, local, fit = _settled(pairing, best, belief)
    covariance, seems_moving = _mixed(pairing, final.pose, local, belief, assumed_s)
    doubted, spread, _ = local.posterior(replace(belief, doubted_lens=True).covariance(pairing.frame_count))
    lens = slice(FOCAL, DISTORTION + 1)
    widening = _rival_covariance(pairing, best, final.pose, rivals)
    covariance = INFLATION**2 * covariance
    has_rival = bool(np.trace(widening[3:, 3:]) > np.trace(covariance[3:, 3:]))
    lens_sigmas = INFLATION * np.sqrt(np.diag(spread)[lens])
    return Refined(final, covariance + widening, fit.view, doubted[lens], lens_sigmas, offset_sigma, offset_is_free, seems_moving, has_rival)


def _fine_peaks(pairing: Pairing, finding: Finding) -> tuple[Candidate, list[Candidate]]:
    """The highest peak by the middle and fine levels together, and the other peaks around it."""
    timing = finding.best.timing
    peaks = [Peak(c.pose, c.score) for c in (finding.best, *finding.nearby) if c.timing == timing or not pairing.motion.moving]
    peaks = distinct(peaks + hop(pairing, timing, finding.best.pose, SHORT_HOPS, (MIDDLE,)), MOST_RIVALS, 0.1, 0.03)
    peaks = [peak for peak in peaks if peak.score > 0.7 * peaks[0].score]
    fine = pairing.match(FINE, timing).climb([peak.pose for peak in peaks])
    middle = pairing.match(MIDDLE, timing).climb([peak.pose for peak in fine], 0)
    both = [Peak(a.pose, a.score + b.score) for a, b in zip(fine, middle, strict=True)]
    best, *rivals = (Candidate(peak.pose, timing, peak.score) for peak in distinct(both, MOST_RIVALS, 0.05, 0.01))
    sweeps = {(c.timing.sweep, c.timing.period): c for c in sorted(finding.nearby, key=lambda c: c.score)}
    for (sweep, period), other in sweeps.items():
        if pairing.motion.moving and (sweep, period) != (timing.sweep, timing.period) and other.score > 0.9 * finding.best.score:
            rivals.append(replace(other, pose=pairing.match(FINE, other.timing).climb([other.pose])[0].pose))
    return best, rivals


def _settled(pairing: Pairing, start: Candidate, belief: Belief) -> tuple[Candidate, Belief, Local, Fit]:
    """The most probable pose and offset. Unknown motion can move edges further than the fine level sees, so it starts coarser."""
    frames, unknown = pairing.frame_count, pairing.motion.unknown.any() and not pairing.motion.compensated
    at = np.zeros(SHARED + 2 * frames)
    for level in (MIDDLE, FINE) if unknown or belief.offset_s == FREE_OFFSET_S else (FINE,):
        fit = Fit(pairing, start, level)
        if unknown:
            beliefs, odds = _motion_beliefs(fit.local(at), belief, frames)
            belief = beliefs[int(odds.argmax())]
        local = fit.solve(belief.covariance(frames), at)
        at = local.at
    timing = replace(start.timing, offset=start.timing.offset + at[OFFSET])
    return Candidate(stepped(start.pose, at[POSE]), timing, start.score), belief, local, fit


def _motion_beliefs(local: Local, belief: Belief, frames: int) -> tuple[list[Belief], np.ndarray]:
    """Each reading of the unknown motion, with its probability."""
    odds = heading_odds()
    beliefs = [replace(belief, heading=heading) for heading in odds]
    logs = np.log(list(odds.values())) + [local.posterior(b.covariance(frames))[2] / INFLATION**2 for b in beliefs]
    return beliefs, np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()


def _mixed(pairing: Pairing, pose: np.ndarray, local: Local, chosen: Belief, assumed_s: float) -> tuple[np.ndarray, bool]:
    """The pose's covariance over all readings of the unknown motion, and whether the vehicle seems to move."""
    frames, unknown = pairing.frame_count, pairing.motion.unknown.any() and not pairing.motion.compensated
    beliefs, odds = _motion_beliefs(local, chosen, frames) if unknown else ([chosen], np.ones(1))
    total, axes = np.zeros((6, 6)), level_axes(pairing, pose) @ pose[:3, :3]
    centre = local.posterior(chosen.covariance(frames))[0]
    for belief, probability in zip(beliefs, odds, strict=True):
        if probability > 1e-3:
            mean, covariance, _ = local.posterior(belief.covariance(frames))
            apart = (mean - centre)[POSE]
            slip = np.r_[0, 0, 0, mean[SHARED:].reshape(-1, 2).mean(0) @ axes * assumed_s / INFLATION]
            total += probability * (covariance[POSE, POSE] + np.outer(apart, apart) + np.outer(slip, slip))
    return total, chosen.heading is not None


def _rival_covariance(pairing: Pairing, best: Candidate, pose: np.ndarray, rivals: list[Candidate]) -> np.ndarray:
    """Enough covariance for the bounds to reach the peaks that the best does not beat consistently across the image."""
    leads, spreads = np.zeros(len(rivals)), np.zeros(len(rivals))
    view = pairing.match(FINE, best.timing).view(best.pose)
    measured, own = pairing.samples[FINE][view.index], view.scores(view.pixels.T)[0]
    cells = view.tiles * pairing.frame_count + view.samples.frames
    widest = [np.zeros((6, 6)), np.zeros((6, 6))]
    for rival in rivals:
        lead = own - view.scores_of(pairing.motion.corrected(measured, rival.timing).points, rival.pose)
        variances = []
        for groups in (view.tiles, cells):
            sums, shares = np.bincount(groups, lead), np.bincount(groups, view.samples.weights)
            variances.append(((sums - shares * sums.sum() / shares.sum()) ** 2).sum())
        sigmas = lead.sum() / np.sqrt(max(variances) + 1e-12)
        step = step_between(pose, rival.pose)
        reach = np.interp(sigmas, (RIVAL_IN, RIVAL_OUT), (1, 0)) * np.outer(step, step) / NORMAL_95**2
        for n, part in enumerate((slice(0, 3), slice(3, 6))):
            if np.trace(reach[part, part]) > np.trace(widest[n][part, part]):
                widest[n] = reach
    return widest[0] if widest[0] is widest[1] else widest[0] + widest[1]
