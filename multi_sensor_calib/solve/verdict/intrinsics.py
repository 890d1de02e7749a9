"""Intrinsics that contradict a scene: which others to try, and what to say of those that the data prefers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...compute.parallel import parallel_map
from ...model.bounds import bounds_95
from ...model.lens import Intrinsics
from ..frontend.edges.image_edges import COARSE, MIDDLE
from ..initialise.camera.maximise import highest, maximise
from ..methods.scene_solution import SceneSolution
from ..problem.edges.alignment import EdgeAlignment, Hypothesis, ProjectedEdges
from ..problem.edges.pixel_model import radial_profile
from ..problem.lens_doubt import centre_sigma, corner_radius, with_errors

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
ADVICE = "calibrate the camera at this resolution, and give that intrinsic matrix and distortion"


def nearby_intrinsics(alignment: EdgeAlignment, best: Hypothesis) -> Intrinsics | None:
    """Return the intrinsics with another focal length or distortion, if the score rises clearly higher with those."""
    given, level = alignment.images.intrinsics, alignment.at(COARSE, best.deskew)
    view = ProjectedEdges(level.in_view(best.pose, 0).subsampled(4000), best.pose)
    outward, normals = view.pixels - view.grid.centre[:, None], view.edges.normals @ best.pose[:3, :3]
    radii = np.hypot(*outward) * view.grid.pixel_angle
    on_plane, on_image = radial_profile(given, 1.3 * radii)

    def score(other: Intrinsics) -> float:
        """Move the edges to where the other lens would put them on the given one's maps, and maximise again."""
        is_seen = np.isfinite(on_image)
        moved = np.interp(radial_profile(other, 1.3 * radii)[1], on_image[is_seen], on_plane[is_seen])
        stretch = np.interp(radii, on_plane, np.nan_to_num(moved / on_plane - 1))
        points = view.grid.unproject((view.pixels + stretch * outward).T) * view.ranges[:, None]
        starts = np.tile(np.eye(4), (2, 1, 1))  # a move along the optical axis had made up for the stretch
        starts[:, 2, 3] = -np.average(stretch, weights=(outward**2).sum(0)) * view.depth * np.array([0.5, 1])
        coarse = replace(level, edges=replace(view.edges, points=points, normals=normals))
        return maximise(replace(coarse, level=MIDDLE), [highest(maximise(coarse, starts, 8)).pose], 8)[0].score

    others = [_scaled(given, factor) for factor in NEAR_FACTORS] + [_distorted(given, k) for k in NEAR_DISTORTIONS]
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
    yield from (_scaled(given, factor) for factor in FAR_FACTORS if factor * given.matrix.diagonal()[:2].min() > 1)


def contradiction(given: Intrinsics, used: Intrinsics, solution: SceneSolution) -> str:
    """Return how the data contradicts the given intrinsics, if it does. The solution was found with the `used` ones."""
    errors, covariance = solution.lens.errors, solution.lens.covariance
    is_insignificant = used is given and errors @ np.linalg.solve(covariance, errors) < MIN_CHI_SQUARE
    if is_insignificant or bounds_95(solution.covariance)[1] > MAX_BOUND_M:
        return ""
    preferred = with_errors(used, errors)
    (fx, _, cx), (_, fy, cy), _ = preferred.matrix
    scale = fx / given.matrix[0, 0] - 1
    distortion = (preferred.distortion[0] - given.distortion[0]) * corner_radius(given) ** 2
    focal_sigma, aspect_sigma, distortion_sigma, *centre_sigmas = np.sqrt(np.diag(covariance))
    is_stretched = abs(errors[1]) > max(WRONG_FOCAL, MIN_SIGMAS * aspect_sigma)
    centre_errors = np.abs(preferred.matrix - given.matrix)[:2, 2] / given.resolution[0]
    centre_limits = np.maximum(WRONG_CENTRE, MIN_SIGMAS * np.maximum(centre_sigmas, centre_sigma(given)))
    if used.matrix[0, 2] != given.matrix[0, 2]:
        found = f"they seem to be for another resolution; it prefers fx {fx:.0f}, fy {fy:.0f}, cx {cx:.0f}, cy {cy:.0f}"
    elif any(given.distortion) and not any(used.distortion):
        found = "the images seem rectified, since they fit with no distortion: give their own matrix, and none"
    elif (centre_errors > centre_limits).any():
        found = f"it prefers a principal point of cx {cx:.0f}, cy {cy:.0f}, as if the images were cropped; {ADVICE}"
    elif abs(distortion) > max(WRONG_DISTORTION, MIN_SIGMAS * distortion_sigma):
        found = (
            f"the distortion does not fit; it prefers k1 {preferred.distortion[0]:.2f} with fx {fx:.0f}. Raw images "
            f"need their distortion, and rectified ones none; else {ADVICE}"
        )
    elif is_stretched or abs(scale + distortion * TYPICAL_RADIUS**2) > max(WRONG_FOCAL, MIN_SIGMAS * focal_sigma):
        found = f"it prefers a focal length of fx {fx:.0f}, fy {fy:.0f} pixels, {scale:+.1%} on the fx given; {ADVICE}"
    else:
        return ""
    return f"the intrinsics contradict the data: {found}"


def _rectified(given: Intrinsics) -> list[Intrinsics]:
    """Return the intrinsics without their distortion, where that makes a difference."""
    matters = abs(given.distortion[0]) * corner_radius(given) ** 2 > WRONG_FOCAL or given.model != "plumb_bob"
    return [replace(given, distortion=(), model="plumb_bob")] if matters and any(given.distortion) else []


def _distorted(given: Intrinsics, share: float) -> Intrinsics:
    """Return the intrinsics with the image's corners this share further out."""
    return with_errors(given, np.array([0, 0, share, 0, 0]))


def _scaled(given: Intrinsics, factor: float) -> Intrinsics:
    return replace(given, matrix=given.matrix * [factor, factor, 1])
