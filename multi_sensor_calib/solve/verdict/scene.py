"""What to tell the user of the scene method: why no pose was found, which data is lacking, and what is assumed."""

import numpy as np

from ...model.lens_errors import with_errors
from ...model.rig import Settings
from ..frontend.edges.image_edges import MIDDLE
from ..frontend.edges.scan_edges import SILHOUETTE
from ..initialise.camera.ranking import SearchResult
from ..methods.scene_solution import SceneSolution
from ..problem.edges.alignment import EdgeAlignment
from ..problem.edges.deskew import EgoMotion
from ..problem.lens_uncertainty import centre_sigma

DARK_LEVEL, FLAT_CONTRAST = 25, 4  # grey levels
MIN_SILHOUETTES, MIN_SILHOUETTE_SHARE = 80, 0.03  # noise on bare ground makes fewer in a scan, with less of the weight
NEAR_SHARE = 0.6  # of the scene's typical depth
FEW_FRAMES = 3  # with fewer, a lack of data is the likeliest cause of a failure
REAL_SIGNIFICANCE = 9.0  # the best pose among unrelated or mirrored images and scans has less
MAIN_SHARE = 0.4  # of a bound's variance, from which one cause is named
MIN_POSITION_OBSERVABILITY = 0.02  # a plain corridor gives under 0.005, and a motorway at night 0.2
NO_LENS_FITS = (
    "no intrinsics and pose fit clearly better than the others: add frames from different places, give a rough focal "
    "length, check the lens model, or calibrate the camera from a board"
)
SHUTTER_REMEDY = (
    "the camera may have a rolling shutter, and the motion does not show it: state its readout_time, which is 0 for a "
    "global shutter, or add frames standing still"
)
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


def no_match(alignment: EdgeAlignment, search: SearchResult | None) -> str:
    """Return the failure reason for a search that found no unambiguous pose, with its likeliest cause."""
    edges, frames = alignment.pyramid[MIDDLE], len(alignment.frames)
    upright = edges.weights[edges.kinds == SILHOUETTE]
    if len(upright) < MIN_SILHOUETTES * frames and upright.sum() <= MIN_SILHOUETTE_SHARE * edges.weights.sum():
        return "the scans show no upright edges: record among poles, parked cars, buildings or furniture"
    if frames < FEW_FRAMES:
        count = "one frame shows" if frames == 1 else f"{frames} frames show"
        cause = f"{count} too little; add frames from different places, with poles, cars or building corners in view"
    elif search and search.significance > REAL_SIGNIFICANCE:
        cause = "several poses fit, as they do where the scene repeats itself; record in places that differ more"
    else:
        cause = (
            "the images and the scans show little in common; add frames with poles, cars or building corners in both "
            "views, and check that each image and its scan are of the same moment"
        )
        if alignment.hint is None:
            cause += "; give a mount if the sensors are over 3 m apart"
    return f"no pose fits clearly better than the others: {cause}"


def parallel_edges(solution: SceneSolution) -> str:
    """Return the failure reason if the camera could slide along the edges that match.

    The score still has a maximum then, since a step back brings more of them into view.
    """
    if solution.position_observability >= MIN_POSITION_OBSERVABILITY:
        return ""
    return (
        "the edges that both sensors see all run one way, as in a corridor, so the position along them is unknown: "
        "record among poles, doors, parked cars or furniture"
    )


def remedy(alignment: EdgeAlignment, solution: SceneSolution, settings: Settings) -> str:
    """Return advice on the bound that is widest against its tolerance, by what contributes most to it."""
    limits = np.repeat([np.radians(settings.tolerance.rotation_deg), settings.tolerance.translation_m], 3)
    variances = np.diag(solution.covariance).copy()
    by_centre = np.r_[
        np.full(3, solution.lens.uncertainty.projection.sum() / 3), np.diag(solution.lens.uncertainty.pose)[3:]
    ]
    relative = (variances + by_centre) / limits**2
    part = slice(0, 3) if relative[:3].sum() > relative[3:].sum() else slice(3, 6)
    shares = {cause: np.diag(covariance)[part].sum() for cause, covariance in solution.by_cause.items()}
    shares["intrinsics"] += by_centre[part].sum()
    cause = max(shares, key=shares.__getitem__)
    is_main = shares[cause] > MAIN_SHARE * (variances + by_centre)[part].sum()
    if is_main and cause == "timing":
        return _timing_remedy(alignment.motion, solution, settings)
    if is_main and cause == "shutter":
        return SHUTTER_REMEDY
    if is_main and cause == "intrinsics":
        return _intrinsics_remedy(alignment, solution)
    axis, scenes = REMEDIES[part.start + int(np.argmax(variances[part]))]
    scenes = scenes.format(near=max(2, NEAR_SHARE * solution.factor.depth))
    competitor = ", and a second pose fits nearly as well" if is_main else ""
    text = f"{axis} is weak{competitor}: add scenes with {scenes}"
    return f"{text}; record them standing still" if solution.motion.is_driving or alignment.motion.is_moving else text


def _timing_remedy(known: EgoMotion, solution: SceneSolution, settings: Settings) -> str:
    if not (known.is_moving or solution.motion.is_driving):
        return (
            "images and scans are stamped apart, and nothing shows the motion in between: record the LiDAR at its "
            "full rate, or give each scan's velocity"
        )
    text = (
        "at a steady speed an error of timing looks like a shift along the road: add frames at other speeds or "
        "standing still"
    )
    if solution.motion.stamp_sigma_s:
        return f"the sweeps have no point times, and {text}, or record point times"
    if settings.sync_tolerance is None:
        return f"the clocks may differ, and {text}, or state a sync_tolerance if the sensors are synchronised"
    return text


def _intrinsics_remedy(alignment: EdgeAlignment, solution: SceneSolution) -> str:
    given, errors = alignment.images.intrinsics, solution.lens.errors
    if solution.lens.refined:
        return "the intrinsics are weak: add scenes with edges near the image's borders, both near and far"
    if solution.lens.alternative.weight > 0:
        focal_length = with_errors(given, errors).matrix[0, 0]
        doubt = f"the focal length or the distortion seems to be off, as the data leans to fx {focal_length:.0f}"
    elif given.has_nominal_principal_point:
        doubt = "the principal point is at the image's very centre, so it is taken to be a data sheet's"
    else:
        doubt = "the principal point seems to be off"
    return f"{doubt}: run again with --refine-intrinsics, or calibrate the camera from a board"


def assumptions(alignment: EdgeAlignment, solution: SceneSolution, settings: Settings) -> tuple[str, ...]:
    """Return what the bounds rest on, and the data could not show."""
    known, fitted, given = alignment.motion, solution.motion, alignment.images.intrinsics
    centre = f"right to about {2 * centre_sigma(given) * given.resolution[0]:.0f} pixels"
    focal_bound = 2 * fitted.blocks.options.intrinsics_sigmas[0]
    texts = [
        f"the focal length is right to about {focal_bound:.1%}, and the principal point is "
        + ("exact" if given.exact_principal_point else centre)
    ]
    if solution.lens.refined:
        texts = [
            f"the lens follows the model {given.model}; "
            "coefficients beyond two radial and two tangential ones are as given"
        ]
    if not fitted.is_offset_observable and (known.is_moving or fitted.is_driving):
        texts.append(
            f"images and scans are synchronised as stamped, to within {1000 * settings.clock_error_s:g} ms: "
            "the motion does not show a clock offset"
        )
        if not known.stamps_name_an_instant and not fitted.stamp_sigma_s:
            texts.append("the scans have no point times, and the scanner triggers the camera as it sweeps past")
    if known.has_unknown_skew:
        driving = "while driving along the road, at speeds that the images show"
        how = driving if fitted.is_driving else "standing still, as the images suggest"
        texts.append(f"frames with no neighbouring sweep were taken {how}")
    elif known.lacks_odometry.any():
        texts.append("in frames with no neighbouring sweep, the image and the scan are simultaneous")
    return tuple(texts)


def timing(alignment: EdgeAlignment, solution: SceneSolution) -> str:
    """Return the timing hypothesis, for the diagnostics."""
    if alignment.motion.is_moving:
        return f"moving by odometry, {solution.hypothesis.deskew}"
    if solution.motion.is_driving:
        return f"no odometry, fitted speed {np.linalg.norm(solution.motion.velocities, axis=1).mean():.1f} m/s"
    return "no odometry, taken to stand still" if alignment.motion.lacks_odometry.any() else "standing still"
