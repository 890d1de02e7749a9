"""Intrinsics that contradict the data: finding them out, and naming what the data prefers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...model.lens import Intrinsics
from .image_edges import COARSE, MIDDLE
from .lens_errors import lens_flows
from .match import Match
from .pairing import Candidate, Pairing
from .refine import Refined
from .view import View

NEAR_ERRORS = (
    -0.12,
    -0.075,
    -0.04,
    0.04,
    0.075,
    0.12,
)  # of the focal length: too far for the fit, too near to lose the pose
FAR_FACTORS = (0.5, 2, 2 / 3, 1.5, 0.8, 1.25, 0.9, 1.1)
CLEAR_GAIN = 1.03
DEPTH_PER_FOCAL = 0.7  # how far along its axis, in typical depths, a camera makes up for its focal length
OFF_CENTRE = 0.15
# Smaller errors than these widen the bounds instead. KITTI's published intrinsics show about half as much.
WRONG_SCALE, WRONG_DISTORTION = 0.02, 0.035
SURE_CHI_SQUARE = 16.0
TYPICAL_RADIUS = 0.6  # of the image's corner
ADVICE = "calibrate the camera at this resolution, and give that intrinsic matrix and distortion"


def nearby_lens(pairing: Pairing, candidate: Candidate) -> Intrinsics | None:
    """The same lens with another focal length, if the score climbs clearly higher with that."""
    view, lens = View(pairing.match(COARSE, candidate.timing), candidate.pose), pairing.images.lens
    flow, across = lens_flows(lens, view.match.canvas, view.pixels)[:, 0], view.samples.across @ candidate.pose[:3, :3]

    def score(error: float) -> float:
        points = view.match.canvas.rays((view.pixels + error * flow).T) * view.ranges[:, None]
        starts = np.tile(np.eye(4), (3, 1, 1))
        starts[:, 2, 3] = -error * view.depth * DEPTH_PER_FOCAL * np.array([0.5, 1, 1.6])
        seen = replace(view.samples, points=points, across=across)
        best = max(Match(pairing.images, seen, COARSE).climb(starts, 8), key=lambda peak: peak.score)
        return Match(pairing.images, seen, MIDDLE).climb([best.pose], 8)[0].score

    scores = [score(error) for error in NEAR_ERRORS]
    if max(scores) < CLEAR_GAIN * score(0):
        return None
    return _scaled(lens, 1 + NEAR_ERRORS[int(np.argmax(scores))])


def other_lenses(lens: Intrinsics) -> Iterator[Intrinsics]:
    """The usual mistakes, undone: another resolution's matrix, distortion on rectified images, a wrong focal length."""
    ratios = np.array(lens.resolution) / (2 * lens.matrix[:2, 2] + 1).clip(1)
    if abs(ratios[0] - 1) > OFF_CENTRE and abs(ratios[0] / ratios[1] - 1) < OFF_CENTRE and 0.1 < ratios[0] < 10:
        factor = min((0.25, 1 / 3, 0.5, 2 / 3, 0.75, 4 / 3, 1.5, 2, 3, 4), key=lambda usual: abs(usual / ratios[0] - 1))
        yield replace(lens, matrix=lens.matrix * [[factor], [factor], [1]])
    if any(lens.distortion):
        yield replace(lens, distortion=(), model="plumb_bob")
    yield from (_scaled(lens, factor) for factor in FAR_FACTORS if factor * lens.matrix.diagonal()[:2].min() > 1)


def contradiction(given: Intrinsics, used: Intrinsics, refined: Refined) -> str:
    """The objection to the given intrinsics, if any, where `refined` was found with the `used` ones."""
    focal, _, distortion = refined.lens
    error = used.matrix[0, 0] / given.matrix[0, 0] * (1 + focal) - 1
    sure = used is not given or refined.lens @ np.linalg.solve(refined.lens_covariance, refined.lens) > SURE_CHI_SQUARE
    bent = abs(distortion) > max(WRONG_DISTORTION, 3 * np.sqrt(refined.lens_covariance[2, 2]))
    (fx, _, cx), (_, fy, cy), _ = used.matrix * [1 + focal, 1 + focal, 1]
    if used.distortion != given.distortion:
        found = "the images seem rectified, since they fit with no distortion: give their own matrix, and none"
    elif used.matrix[0, 2] != given.matrix[0, 2]:
        found = f"they seem to be for another resolution; it prefers fx {fx:.0f}, fy {fy:.0f}, cx {cx:.0f}, cy {cy:.0f}"
    elif sure and bent:
        found = (
            f"the distortion does not fit; the data puts the image's corners {abs(distortion):.0%} further "
            f"{'out' if distortion > 0 else 'in'}, with fx {fx:.0f}. Rectified images have no distortion, and raw ones "
            f"need theirs; else {ADVICE}"
        )
    elif sure and abs(error + distortion * TYPICAL_RADIUS**2) > WRONG_SCALE:
        found = (
            f"the data prefers a focal length of fx {fx:.0f}, fy {fy:.0f} pixels, {error:+.1%} on that given; {ADVICE}"
        )
    else:
        return ""
    return f"the intrinsics contradict the data: {found}"


def _scaled(lens: Intrinsics, factor: float) -> Intrinsics:
    return replace(lens, matrix=lens.matrix * [factor, factor, 1])
