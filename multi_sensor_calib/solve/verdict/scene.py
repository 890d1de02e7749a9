"""What to tell the user of the scene method: why no pose was found, which data is lacking, and what is assumed."""

import numpy as np

from ...model.rig import Settings
from ..frontend.edges.image_edges import MIDDLE
from ..frontend.edges.scan_edges import SILHOUETTE
from ..methods.scene_solution import SceneSolution
from ..problem.edges.alignment import EdgeAlignment

DARK_LEVEL, FLAT_CONTRAST = 25, 4  # grey levels
MIN_SILHOUETTES, MIN_SILHOUETTE_SHARE = 80, 0.03  # noise on bare ground makes fewer in a scan, with less of the weight
NEAR_SHARE = 0.6  # of the scene's typical depth
REMEDIES = (
    ("rotation about the image's x axis", "level or slanted edges, both near and far: roofs, kerbs, road paint"),
    ("rotation about the image's y axis", "upright edges, both near and far: poles, building corners"),
    ("rotation about the viewing axis", "edges near the image's borders"),
    ("position along the image's x axis", "objects nearer than {near:.0f} m"),
    ("position along the image's y axis", "road paint, or objects nearer than {near:.0f} m"),
    ("position along the viewing axis", "objects nearer than {near:.0f} m, towards the image's sides"),
)


def blank_images(alignment: EdgeAlignment) -> str:
    """Return the failure reason if the images plainly show nothing to match."""
    greys = alignment.images.greys[:, ::4, ::4][:, alignment.images.coverage[MIDDLE][::4, ::4] > 0.5]
    if not greys.size or np.quantile(greys, 0.99) < DARK_LEVEL:
        return "the images are dark: remove the lens cap, lengthen the exposure, or record in daylight"
    if greys.std(1).max() < FLAT_CONTRAST:
        return "the images are blank: clean or uncover the lens, and check the exposure"
    return ""


def no_match(alignment: EdgeAlignment) -> str:
    """Return the failure reason for a search that found no unambiguous pose."""
    edges, frames = alignment.pyramid[MIDDLE], len(alignment.frames)
    upright = edges.weights[edges.kinds == SILHOUETTE]
    if len(upright) < MIN_SILHOUETTES * frames and upright.sum() <= MIN_SILHOUETTE_SHARE * edges.weights.sum():
        return "the scans show no upright edges: record among poles, parked cars, buildings or furniture"
    more = "add frames from different places" if frames < 5 else "record in places that differ more"
    return (
        f"no pose fits clearly better than the others: {more}, with poles, cars or building corners in view; check "
        "that each image and its scan are of the same moment, that the sensors see the same things, and that the "
        "images are not mirrored; give a mount if the sensors are over 3 m apart"
    )


def weakest_axis(alignment: EdgeAlignment, solution: SceneSolution, settings: Settings) -> str:
    """Return advice on the axis whose uncertainty is largest against its tolerance."""
    if solution.motion.blocks.estimates_offset and not solution.motion.is_offset_observable:
        return (
            "the sweeps have no point times, so at a steady speed their timing looks like a shift along the road: "
            "add frames at other speeds or standing still, or record point times"
        )
    limits = np.repeat([np.radians(settings.tolerance.rotation_deg), settings.tolerance.translation_m], 3)
    axis, remedy = REMEDIES[int(np.argmax(np.diag(solution.covariance) / limits**2))]
    competitor = ", and a second pose fits nearly as well" if solution.has_competitor else ""
    remedy = remedy.format(near=max(2, NEAR_SHARE * solution.factor.depth))
    text = f"{axis} is weak{competitor}: add scenes with {remedy}"
    return f"{text}; record them standing still" if solution.motion.is_driving or alignment.motion.is_moving else text


def assumptions(alignment: EdgeAlignment, solution: SceneSolution, settings: Settings) -> tuple[str, ...]:
    """Return what the bounds rest on, and the data could not show."""
    known, fitted, source = alignment.motion, solution.motion, solution.hypothesis.deskew.source
    focal_bound = 2 * fitted.blocks.options.intrinsics_sigmas[0]
    texts = [f"the focal length is right to about {focal_bound:.1%}, and the principal point is exact"]
    if not fitted.blocks.estimates_offset and (known.is_moving or known.lacks_odometry.any()):
        texts.append(
            f"images and scans are synchronised as stamped, to within {1000 * settings.clock_error_s:g} ms: "
            "the motion does not show a clock offset"
        )
    if known.is_moving and source == "firing order":
        texts.append("the scans have no point times: each stamp is taken to be the middle of its sweep")
    if (known.is_moving and source == "azimuth") or (fitted.is_driving and not known.has_point_times):
        texts.append("the scans have no point times: each sweep is taken to pass the camera's axis at its stamp")
    if known.has_unknown_skew:
        driving = "while driving along the road, at speeds that the images show"
        how = driving if fitted.is_driving else "standing still, as the images suggest"
        texts.append(f"frames with no neighbouring sweep were taken {how}")
    return tuple(texts)


def timing(alignment: EdgeAlignment, solution: SceneSolution) -> str:
    """Return the timing hypothesis, for the diagnostics."""
    if alignment.motion.is_moving:
        return f"moving by odometry, {solution.hypothesis.deskew}"
    if solution.motion.is_driving:
        return f"no odometry, fitted speed {np.linalg.norm(solution.motion.velocities, axis=1).mean():.1f} m/s"
    return "no odometry, taken to stand still" if alignment.motion.lacks_odometry.any() else "standing still"
