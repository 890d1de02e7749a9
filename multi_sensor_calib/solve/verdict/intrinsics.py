"""Intrinsics that contradict a scene: which others to try, and what to say of those that the data prefers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...compute.parallel import parallel_map
from ...model.bounds import bounds_95
from ...model.lens import Intrinsics
from ...model.lens_errors import ASPECT, DISTORTION, FOCAL, PRINCIPAL_POINT, corner_stretch, with_error, with_errors
from ..frontend.edges.image_edges import COARSE, MIDDLE
from ..initialise.camera.maximise import highest, maximise
from ..methods.scene_solution import SceneSolution
from ..problem.edges.alignment import EdgeAlignment, Hypothesis, ProjectedEdges
from ..problem.lens_uncertainty import centre_sigma

# Errors of focal length and distortion that are too large for the fit, and too small to lose the pose.
NEAR_FACTORS, NEAR_DISTORTIONS = (0.88, 0.925, 0.96, 1.04, 1.075, 1.12), (-0.15, -0.07, 0.07, 0.15)
FAR_FACTORS = (0.5, 2, 2 / 3, 1.5, 0.8, 1.25)  # and errors of focal length that lose it
RESIZES, OFF_CENTRE = (0.25, 1 / 3, 0.5, 2 / 3, 0.75, 4 / 3, 1.5, 2, 3, 4), 0.15  # a principal point shows a resize
MIN_GAIN, RECTIFIED_GAIN = 1.04, 1.02  # of the score; a rectified image is likelier than a distortion that looks alike
# Smaller errors only widen the bounds; KITTI's own show about half. The principal point's is a share of the width.
WRONG_FOCAL, WRONG_DISTORTION, WRONG_CENTRE = 0.02, 0.035, 0.015
MIN_CHI_SQUARE, MIN_SIGMAS = 16.0, 3.0
MAX_BOUND_M = 0.5  # down a corridor, any focal length fits somewhere
TYPICAL_RADIUS = 0.6  # of an edge, as a share of the image's corner
MIN_VIEW_DEG = 2.0
MAX_SIDE_IN_FOCAL_LENGTHS = 8.0  # of the image's shorter side; a fisheye that sees 250° has 4.4
ADVICE = "to accept what the data prefers, run again with --refine-intrinsics"


class Contradiction(NamedTuple):
    """How the data contradicts a sensor's description and, if that is in the intrinsics, those that it prefers."""

    reason: str
    corrected: Intrinsics | None = None


def focal_length_fault(intrinsics: Intrinsics) -> str:
    """Return the failure reason if no lens has this focal length."""
    side = min(intrinsics.resolution) / intrinsics.focal_length
    if np.degrees(side) < MIN_VIEW_DEG:
        return f"the intrinsics give a view of only {np.degrees(side):.1f}°: check that the focal length is in pixels"
    if side > MAX_SIDE_IN_FOCAL_LENGTHS:
        return (
            f"the intrinsics' focal length of {intrinsics.focal_length:g} is too short to be in pixels: if it is in "
            "millimetres, divide it by the size of a pixel"
        )
    return ""


def nearby_intrinsics(alignment: EdgeAlignment, best: Hypothesis) -> Intrinsics | None:
    """Return the intrinsics with another focal length or distortion, if the score rises clearly higher with those."""
    given, level = alignment.images.intrinsics, alignment.at(COARSE, best.deskew)
    view = ProjectedEdges(level.in_view(best.pose, 0).subsampled(4000), best.pose)
    outward, normals = view.pixels - view.grid.centre[:, None], view.edges.normals @ best.pose[:3, :3]
    rays = view.grid.unproject(view.pixels.T.astype(float))

    def score(other: Intrinsics) -> float:
        """Move the edges to where the other lens would put them on the given one's maps, and maximise again."""
        moved = given.unproject(other.project(rays))
        moved = np.where(np.isfinite(moved), moved, rays)
        stretch = ((view.grid.project(moved).T - view.pixels) * outward).sum() / ((outward**2).sum() + 1e-9)
        points = moved * view.ranges[:, None]
        starts = np.tile(np.eye(4), (2, 1, 1))  # a move along the optical axis had made up for the stretch
        starts[:, 2, 3] = -stretch * view.depth * np.array([0.5, 1])
        coarse = replace(level, edges=replace(view.edges, points=points, normals=normals))
        return maximise(replace(coarse, level=MIDDLE), [highest(maximise(coarse, starts, 8)).pose], 8)[0].score

    others = [with_error(given, FOCAL, factor - 1) for factor in NEAR_FACTORS]
    others += [with_error(given, DISTORTION, share) for share in NEAR_DISTORTIONS]
    trials = [given, *others, *_rectified(given)]
    scores = np.array(parallel_map(score, trials))
    scores[1 + len(others) :] *= RECTIFIED_GAIN
    return trials[scores.argmax()] if scores.max() > MIN_GAIN * scores[0] > 0 else None


def common_mistakes(given: Intrinsics) -> Iterator[Intrinsics]:
    """Yield the intrinsics with a usual mistake undone: another resolution, rectified images, a wrong focal length."""
    across, down = np.array(given.resolution) / (2 * given.matrix[:2, 2] + 1).clip(1)
    if abs(across - 1) > OFF_CENTRE and abs(across / down - 1) < OFF_CENTRE and 0.1 < across < 10:
        factor = min(RESIZES, key=lambda resize: abs(resize / across - 1))
        yield replace(given, matrix=given.matrix * [[factor], [factor], [1]])
    yield from _rectified(given)
    yield from (
        with_error(given, FOCAL, factor - 1) for factor in FAR_FACTORS if factor * given.matrix.diagonal()[:2].min() > 1
    )


def contradiction(given: Intrinsics, used: Intrinsics, solution: SceneSolution) -> Contradiction | None:
    """Return how the data contradicts the given intrinsics, if it does. The solution was found with the `used` ones."""
    errors, covariance = solution.lens.errors, solution.lens.covariance
    is_insignificant = used is given and errors @ np.linalg.solve(covariance, errors) < MIN_CHI_SQUARE
    if is_insignificant or bounds_95(solution.covariance)[1] > MAX_BOUND_M:
        return None
    preferred = with_errors(used, errors)
    (fx, _, cx), (_, fy, cy), _ = preferred.matrix
    scale, distortion = preferred.focal_length / given.focal_length - 1, corner_stretch(given, preferred)
    sigmas = np.sqrt(np.diag(covariance))
    (focal_sigma, aspect_sigma, distortion_sigma), centre_sigmas = (
        sigmas[[FOCAL, ASPECT, DISTORTION]],
        sigmas[PRINCIPAL_POINT],
    )
    is_stretched = abs(errors[ASPECT]) > max(WRONG_FOCAL, MIN_SIGMAS * aspect_sigma)
    centre_errors = np.abs(preferred.matrix - given.matrix)[:2, 2] / given.resolution[0]
    centre_limits = np.maximum(WRONG_CENTRE, MIN_SIGMAS * np.maximum(centre_sigmas, centre_sigma(given)))
    if abs(cx - given.matrix[0, 2]) > OFF_CENTRE * abs(cx) and abs(scale) > OFF_CENTRE:
        found = f"they seem to be for another resolution; it prefers fx {fx:.0f}, fy {fy:.0f}, cx {cx:.0f}, cy {cy:.0f}"
    elif _rectified(given) and abs(corner_stretch(preferred.pinhole(), preferred)) < WRONG_FOCAL < abs(distortion):
        found = "the images seem rectified, since they fit with no distortion"
    elif (centre_errors > centre_limits).any():
        found = f"it prefers a principal point of cx {cx:.0f}, cy {cy:.0f}, as if the images were cropped"
    elif abs(distortion) > max(WRONG_DISTORTION, MIN_SIGMAS * distortion_sigma):
        found = (
            f"the distortion does not fit; it prefers {first_coefficient(preferred)} with fx {fx:.0f}. Raw images "
            "need their distortion, and rectified ones none"
        )
    elif is_stretched or abs(scale + distortion * TYPICAL_RADIUS**2) > max(WRONG_FOCAL, MIN_SIGMAS * focal_sigma):
        found = f"it prefers a focal length of fx {fx:.0f}, fy {fy:.0f} pixels, {scale:+.1%} on the one given"
    else:
        return None
    return Contradiction(f"the intrinsics contradict the data: {found}; {ADVICE}", preferred)


def first_coefficient(intrinsics: Intrinsics) -> str:
    """Return the name and the value of the coefficient that shapes the lens's distortion most, as in "k1 -0.21"."""
    _, values = intrinsics.named_parameters()
    return " ".join(f"{name} {values[name]:.2f}" for name in intrinsics.lens.radial_names[:1])


def _rectified(given: Intrinsics) -> list[Intrinsics]:
    """Return the intrinsics without their distortion, where that makes a difference."""
    plain = given.pinhole()
    matters = abs(corner_stretch(plain, given)) > WRONG_FOCAL or given.model != "plumb_bob"
    return [plain] if matters and any(given.distortion) else []
