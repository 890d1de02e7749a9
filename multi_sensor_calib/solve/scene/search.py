"""Finds the camera with no guess: stage by stage, until one pose stands clear of all the others."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ...model.pose import distance, stepped
from ..sampling import evenly
from .headings import best_headings
from .image_edges import COARSE, MIDDLE
from .match import Match, Peak, distinct
from .pairing import Candidate, Pairing
from .retime import retimed
from .stages import Stage
from .tilts import pitch_and_roll
from .timing import Timing
from .view import View

STARTS_TIMES_FRAMES, FEWEST_STARTS = 400, 50  # with few frames, the right start ranks lower and costs less
RIVAL_DEG = 4.0  # a pose this far round is another answer, not a neighbouring peak
HOPEFUL = 0.6  # of the best score: from a peak this high, a higher one may be a hop away
RUNAWAY_M = 2.0
SHIFTS = 48
SHIFT_RANGE = np.radians([1.5, 15])
# Unrelated images reach about 6.5 and 1.25 on the two; see docs/method.md.
CLEAR_SIGNIFICANCE, CLEAR_LEAD = 6.0, 1.45
SURE_SIGNIFICANCE, SURE_LEAD = 12.0, 1.8  # at either of which the remaining stages are skipped
# Moves along the score's ridges, as shares of the scene's depth, and which axes allow most.
LONG_HOPS, SHORT_HOPS = (0.035, 0.07), (0.012, 0.028)
HOP_AXES = np.diag([0.6, 0.4, 1])
# Where nothing stands clear, the best estimate leans to usual mounts: each of these costs a factor e in odds.
ODD_DISTANCE_M, ODD_PITCH, ODD_ROLL = 0.5, np.radians(5), np.radians(2.5)
MOST_LEADERS, DECISIVE_LOG_ODDS, SIGNIFICANCE_WEIGHT = 8, 15, 0.12
NOISE_PER_RIVAL = 1 / 5  # the best wrong pose is about five standard deviations high


@dataclass(frozen=True, eq=False)
class Finding:
    """The best pose and the peaks around it.

    `significance` is its score in standard deviations of wrong poses; `lead` is its score over the best other answer's.
    """

    best: Candidate
    nearby: list[Candidate]
    significance: float
    lead: float

    @property
    def clear(self) -> bool:
        return self.significance >= CLEAR_SIGNIFICANCE and self.lead >= CLEAR_LEAD

    @property
    def sure(self) -> bool:
        return self.clear and (self.significance >= SURE_SIGNIFICANCE or self.lead >= SURE_LEAD)


def search(
    pairing: Pairing, plan: Iterable[Stage], hint: np.ndarray | None, announce: Callable[[str], None]
) -> Finding | None:
    """None if the images and the scans have no edges to compare."""
    if not len(pairing.samples[MIDDLE].frames):
        return None
    timing, peaks, finding = pairing.motion.likeliest, list[Peak](), None
    for stage in plan:
        announce(stage.name)
        frames = np.array(evenly(range(pairing.frame_count), stage.frames))
        count = stage.starts or max(FEWEST_STARTS, STARTS_TIMES_FRAMES // pairing.frame_count)
        match = pairing.match(stage.scale, timing)
        starts = best_headings(match, stage.level, stage.positions, stage.step, stage.tilts, frames, count)
        found = _narrowed(pairing, timing, match, starts)
        peaks = distinct(peaks + found, 150, 0.3, 0.1)
        if peaks and peaks[0].score > 0:
            finding = _judged(pairing, timing, peaks, hint)
            DEBUG and print("   ", stage.name, len(stage.positions), len(stage.tilts), "%.1f z %.1f lead %.2f" % (finding.best.score, finding.significance, finding.lead), np.round(distance(finding.best.pose, TRUTH), 2))
            if finding.sure:
                break
    return finding

DEBUG = 0

def _narrowed(pairing: Pairing, timing: Timing, match: Match, starts: np.ndarray) -> list[Peak]:
    """Climb from many starts at a coarse level, and from ever fewer at finer ones."""
    peaks = [Peak(pose, 0) for pose in starts]
    if match.level > COARSE + 1:
        peaks = match.climb(starts, 5)
        peaks = pairing.match(match.level - 1, timing).climb([peak.pose for peak in peaks], 6)
    peaks = _plausible(pairing.match(COARSE, timing).climb([peak.pose for peak in peaks], 8), starts)
    peaks = distinct(peaks, len(starts) // 8, 0.5, 0.15) + distinct(peaks, len(starts) // 8, RIVAL_DEG, np.inf)[1:]
    peaks = distinct(pairing.match(MIDDLE, timing).climb([peak.pose for peak in peaks], 10), len(peaks), 0.3, 0.1)
    leaders = distinct(peaks, max(2, len(starts) // 30), RIVAL_DEG / 2, np.inf)
    for leader in leaders:
        if leader.score > HOPEFUL * leaders[0].score:
            peaks += hop(pairing, timing, leader.pose, LONG_HOPS, (COARSE, MIDDLE))
    return peaks


def _plausible(peaks: list[Peak], starts: np.ndarray) -> list[Peak]:
    """Without the climbs that ran away along a ridge."""
    moved = [np.linalg.norm(peak.pose[:3, 3] - start[:3, 3]) for peak, start in zip(peaks, starts, strict=True)]
    return [peak for peak, metres in zip(peaks, moved, strict=True) if metres < RUNAWAY_M]


def hop(pairing: Pairing, timing: Timing, pose: np.ndarray, shares: tuple[float, ...], levels: tuple[int, ...]) -> list[Peak]:
    """Climb again from along the ridges: move the camera, and turn it so that what is at a typical depth stays put."""
    depth = View(pairing.match(COARSE, timing), pose).depth
    moves = [sign * share * axis for share in shares for axis in HOP_AXES for sign in (1, -1)]
    peaks = [Peak(stepped(pose, np.array([y, -x, 0, x * depth, y * depth, z * depth])), 0) for x, y, z in moves]
    for level in levels:
        climbed = pairing.match(level, timing).climb([peak.pose for peak in peaks], 12)
        peaks = distinct(climbed, len(moves), 0.05 * 2**level, 0.001 * 2**level * depth)
    return peaks


def _judged(pairing: Pairing, timing: Timing, peaks: list[Peak], hint: np.ndarray | None) -> Finding:
    def rival_of(pose: np.ndarray) -> float:
        turns = np.einsum("kij,ij->k", np.array([peak.pose[:3, :3] for peak in peaks]), pose[:3, :3])
        return max([p.score for p, turn in zip(peaks, turns, strict=True) if turn < 1 + 2 * np.cos(np.radians(RIVAL_DEG))], default=0)

    noise = NOISE_PER_RIVAL * rival_of(peaks[0].pose)
    odds = {peak: (max(peak.score, 0) / (noise + 1e-6)) ** 2 / 2 - oddness(pairing, peak.pose, hint) for peak in peaks}
    leaders = distinct([Peak(peak.pose, odds[peak]) for peak in peaks], MOST_LEADERS, RIVAL_DEG / 2, np.inf)
    if len(leaders) > 1 and leaders[0].score - leaders[1].score < DECISIVE_LOG_ODDS:
        seconds = [significance(pairing, Candidate(peak.pose, timing, 0)) for peak in leaders]
        leaders = [Peak(peak.pose, peak.score + SIGNIFICANCE_WEIGHT * z**2) for peak, z in zip(leaders, seconds, strict=True)]
        DEBUG > 1 and print([("%.0f %.1f" % (p.score, z), np.round(distance(p.pose, TRUTH), 1).tolist()) for p, z in zip(leaders, seconds)])
    pose = max(leaders, key=lambda peak: peak.score).pose
    leader = next(peak for peak in peaks if peak.pose is pose)
    nearby = [Candidate(p.pose, timing, p.score) for p in peaks if distance(p.pose, leader.pose)[0] < RIVAL_DEG]
    best, *others = retimed(pairing, Candidate(leader.pose, timing, leader.score))
    return Finding(best, nearby + others, significance(pairing, best), best.score / max(rival_of(leader.pose), best.score / 10))


def oddness(pairing: Pairing, pose: np.ndarray, hint: np.ndarray | None) -> float:
    """Minus the logarithm of a mount's prior odds."""
    scanner = pairing.motion.scanner
    pitch, roll = pitch_and_roll(scanner.ups[0] @ pose[:3, :3])
    apart = np.linalg.norm(pose[:3, 3] - (scanner.position if hint is None else hint[:3, 3]))
    odd = np.array([apart / ODD_DISTANCE_M, pitch / ODD_PITCH, ((roll + np.pi / 4) % (np.pi / 2) - np.pi / 4) / ODD_ROLL])
    return float(np.log1p(odd**2) @ (2.5, 1.5, 1.5) + 3 * (abs(roll) > np.pi / 4))


def significance(pairing: Pairing, candidate: Candidate) -> float:
    """The score over its spread when all the images are shifted together, so that a repeated scene counts once."""
    view = View(pairing.match(MIDDLE, candidate.timing), candidate.pose)
    if not len(view.index):
        return 0.0
    random, pixels = np.random.default_rng(0), view.pixels
    low, size = pixels.min(1, keepdims=True), np.ptp(pixels, axis=1, keepdims=True) + 1
    lengths, angles = random.uniform(*SHIFT_RANGE, SHIFTS) / view.match.canvas.pitch, random.uniform(0, 2 * np.pi, SHIFTS)
    wrong = []
    for shift in np.float32(lengths * [np.cos(angles), np.sin(angles)]).T:
        shifted = pixels + shift[:, None]
        wrong.append(view.scores(shifted - np.floor((shifted - low) / size) * size)[0].sum())
    return float(view.scores(pixels)[0].sum() / (np.sqrt(np.mean(np.square(wrong))) + 1e-6))
