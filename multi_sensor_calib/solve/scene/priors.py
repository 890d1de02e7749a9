"""What we believe of the fit's unknowns before seeing the data, as Gaussians of zero mean."""

from dataclasses import dataclass

import numpy as np

from .fit import ASPECT, DISTORTION, FOCAL, OFFSET, PERIOD, SHARED, SWELLING

# Standard deviations. Careful intrinsics are good to a few tenths of a percent; wrong ones may be anything.
SOUND_LENS = {FOCAL: 0.0015, ASPECT: 0.0005, DISTORTION: 0.002}
DOUBTED_LENS = {FOCAL: 0.04, ASPECT: 0.005, DISTORTION: 0.03}
FREE_POSE = (0.1, 0.1, 0.1, 2.0, 2.0, 2.0)
SWELLING_ANGLE = np.radians(0.06)
FREE_OFFSET_S = 0.05
PERIOD_SHARE = 0.03
USUAL_SPEED_M_S, SPEED_CHANGE_M_S, SIDESLIP_M_S = 7.0, 4.0, 0.05
HEADINGS = 12
STILL_ODDS, ALONG_AXIS_ODDS = 0.4, 0.35  # the rest is shared by the other headings


@dataclass(frozen=True)
class Belief:
    """`offset_s` is the clock offset's standard deviation. `heading` is that of unknown motion, from the camera's."""

    offset_s: float
    doubted_lens: bool = False
    heading: float | None = None

    def covariance(self, frames: int) -> np.ndarray:
        sigmas = np.full(SHARED + 2 * frames, SIDESLIP_M_S)
        sigmas[:6], sigmas[SWELLING], sigmas[OFFSET], sigmas[PERIOD] = FREE_POSE, SWELLING_ANGLE, self.offset_s, PERIOD_SHARE
        for column, sigma in (DOUBTED_LENS if self.doubted_lens else SOUND_LENS).items():
            sigmas[column] = sigma
        covariance = np.diag(sigmas**2)
        if self.heading is not None:
            along = np.array([np.cos(self.heading), np.sin(self.heading)])
            speeds = USUAL_SPEED_M_S**2 + SPEED_CHANGE_M_S**2 * np.eye(frames)
            covariance[SHARED:, SHARED:] += np.kron(speeds, np.outer(along, along))
        return covariance


def heading_odds() -> dict[float | None, float]:
    """For frames of unknown velocity: standing still, or driving along one line at a speed of each frame's own."""
    others = (1 - STILL_ODDS - ALONG_AXIS_ODDS) / (HEADINGS - 1)
    return {None: STILL_ODDS} | {np.pi * n / HEADINGS: others if n else ALONG_AXIS_ODDS for n in range(HEADINGS)}
