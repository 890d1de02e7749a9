"""Frames with no neighbouring sweep: the images show whether the vehicle was driving, and how fast."""

from dataclasses import dataclass, replace

import numpy as np

from ....model.pose import retract
from ..features.image_edges import MIDDLE
from ..score.pairing import Candidate, Pairing
from .alternatives import Alternative
from .fit import POSE, SHARED, Fit
from .priors import TEMPER, Belief

STILL_ODDS = 0.4


@dataclass(frozen=True, eq=False)
class Guess:
    """The likeliest belief, the pose and level velocities (frames, 2) under it, and the poses under the others."""

    belief: Belief
    candidate: Candidate
    velocities: np.ndarray
    alternatives: list[Alternative]


def guess_motion(pairing: Pairing, start: Candidate, belief: Belief) -> Guess:
    frames = pairing.frame_count
    if not pairing.motion.guessable:
        return Guess(belief, start, np.zeros((frames, 2)), [])
    roads = pairing.motion.roads
    beliefs = [belief, *(replace(belief, heading=heading) for heading in roads)]
    priors, fit = [reading.covariance(frames) for reading in beliefs], Fit(pairing, start, MIDDLE)
    first = fit.local(np.zeros(fit.size))
    fits = [fit.solve(prior, first) for prior in priors]
    scale = min(local.scale for local in fits) / TEMPER
    logs = np.log([STILL_ODDS, *[(1 - STILL_ODDS) / len(roads)] * len(roads)])
    logs += [local.evidence(prior, scale) for local, prior in zip(fits, priors, strict=True)]
    odds, best = np.exp(logs - np.logaddexp.reduce(logs)), int(logs.argmax())
    at = fits[best].at
    others = [Alternative.of((local.at - at)[POSE], chance) for local, chance in zip(fits, odds, strict=True)]
    return Guess(beliefs[best], replace(start, pose=retract(start.pose, at[POSE])), at[SHARED:].reshape(-1, 2), others)
