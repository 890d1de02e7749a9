"""Frames with no neighbouring sweep: the images show whether the vehicle was driving, and how fast."""

from dataclasses import replace

import numpy as np

from .fit import POSE, SHARED, Fit
from .image_edges import MIDDLE
from .pairing import Candidate, Pairing
from .priors import TEMPER, Belief, covering

STILL_ODDS = 0.4


def guess_motion(pairing: Pairing, start: Candidate, belief: Belief) -> tuple[Belief, np.ndarray, np.ndarray]:
    """The likeliest belief, the unknowns under it, and what the other readings and the stamps add to the covariance."""
    frames, roads = pairing.frame_count, pairing.motion.roads
    beliefs = [belief, *(replace(belief, heading=heading) for heading in roads)]
    fit = Fit(pairing, start, MIDDLE)
    first = fit.local(np.zeros(fit.size))
    fits = [fit.solve(reading.covariance(frames), first) for reading in beliefs]
    scale = min(local.scale for local in fits) / TEMPER
    logs = np.log([STILL_ODDS, *[(1 - STILL_ODDS) / len(roads)] * len(roads)])
    logs += [local.evidence(reading.covariance(frames), scale) for local, reading in zip(fits, beliefs, strict=True)]
    odds, best = np.exp(logs - np.logaddexp.reduce(logs)), int(logs.argmax())
    at = fits[best].at
    doubt = sum(covering((local.at - at)[POSE], probability) for local, probability in zip(fits, odds, strict=True))
    slip = np.r_[0, 0, 0, at[SHARED:].reshape(-1, 2).mean(0) @ pairing.motion.level_axes @ start.pose[:3, :3]]
    return beliefs[best], at, doubt + np.outer(slip, slip) * belief.offset_s**2
