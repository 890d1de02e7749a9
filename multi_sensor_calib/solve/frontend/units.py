"""Whether a LiDAR's scans are in metres, judged by how plausible their sizes are in each common unit.

No one size decides: a scanner 1.8 m high in feet is as high as one on a pole in metres. So the likelihoods of all the
sizes are multiplied, and each has a floor, which limits what one unusual size can do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...model.pose import transform
from ...model.rig import Rig
from .sizes import Sizes

METRES_PER_UNIT = {"metres": 1.0, "feet": 0.3048, "inches": 0.0254, "centimetres": 0.01, "millimetres": 0.001}
# Of another unit against metres. Other units are rarer than this, but a missed one can give a wrong pass.
MIN_ODDS = 20.0
CLOSE_ODDS = 10.0  # a unit that is within these odds of the likeliest is named too


class Mode(NamedTuple):
    """One log-normal part of a size's distribution: its share, its median in metres, and the logarithm's deviation."""

    share: float
    median: float
    sigma: float


class Place(NamedTuple):
    """A kind of place and mount: its share of all scans, and the distribution of each of the `Sizes` there."""

    share: float
    openness: Sequence[Mode]
    nearest: Sequence[Mode]
    farthest: Sequence[Mode]
    height: Sequence[Mode]
    tops: Sequence[Mode]
    baseline: Sequence[Mode]


NOISE = (Mode(0.8, 0.014, 0.5), Mode(0.2, 0.005, 1.0))  # data sheets give 1 to 2 cm; the best and simulators have less
CEILING = (Mode(0.75, 3.2, 0.3), Mode(0.25, 7.0, 0.4))  # rooms and garages, halls
OPEN = (Mode(0.85, 3.0, 0.4), Mode(0.15, 1.5, 0.3))  # a narrow view may end at a building
STREET_TOPS = (Mode(0.1, 0.8, 0.5), Mode(0.2, 1.55, 0.2), Mode(0.7, 3.5, 0.8))  # bushes; people and cars; the rest
INDOORS = Place(
    share=0.3,
    openness=(Mode(0.7, 1.5, 0.25), Mode(0.3, 4.0, 0.6)),  # doors, windows and corridors let a few rays go far
    nearest=(Mode(1, 1.0, 0.8),),
    farthest=(Mode(1, 17, 0.6),),
    height=(Mode(1, 0.7, 0.7),),
    tops=(Mode(1, 1.8, 0.7),),
    baseline=(Mode(1, 0.3, 0.9),),
)
ON_A_VEHICLE = Place(
    share=0.55,
    openness=OPEN,
    nearest=(Mode(1, 2.2, 0.8),),
    farthest=(Mode(0.15, 40, 0.5), Mode(0.8, 110, 0.45), Mode(0.05, 350, 0.4)),  # the last are long-range scanners
    height=(Mode(0.7, 1.9, 0.2), Mode(0.3, 1.2, 0.7)),  # car roofs; robots, bumpers and lorries
    tops=STREET_TOPS,
    baseline=(Mode(1, 0.8, 0.9),),
)
HIGH_UP = Place(
    share=0.15,
    openness=OPEN,
    nearest=(Mode(1, 7.0, 1.0),),
    farthest=(Mode(0.8, 130, 0.45), Mode(0.2, 400, 0.4)),
    height=(Mode(0.8, 6.0, 0.4), Mode(0.2, 30, 0.7)),  # poles and masts, drones
    tops=STREET_TOPS,
    baseline=(Mode(0.5, 0.5, 0.9), Mode(0.5, 5.0, 0.8)),  # on the same pole, or on another
)
INDEPENDENT_TOPS = 8  # the things in one place are alike, so however many there are, they count as this many
FLOOR = 0.003  # the least density of a size's logarithm
UNINFORMED = 0.25  # the density of one that may be anything within a factor of 50
WRONG_GROUND_ODDS = (0.03, 1.0)  # that the plane taken for the ground is a deck or a wall: if it is level, and if not
MOUNT_AGREEMENT = 0.25  # of a mount's height
LOW_SHARE = 0.1  # of the nearer returns lie on the ground, at least


def wrong_unit(rig: Rig, lidar_id: str, sizes: Sizes | None) -> str:
    """Return the failure reason if the sizes in the LiDAR's scans are evidently not in metres."""
    if sizes is None:
        return ""
    units = likelier_units(sizes)
    if not units or _mount_confirms_metres(rig, lidar_id, sizes):
        return ""
    found = {"reach": sizes.farthest, "range noise": sizes.noise, "height over the ground": sizes.height}
    found["distance from the camera"] = sizes.baseline
    absurd = ", ".join(f"its {name} {size:,.{2 if size < 10 else 0}f} m" for name, size in found.items() if size)
    way_out = "give the LiDAR a mount with its height over the ground"
    if sizes.height is None:
        way_out = "give every sensor a mount, and the rig a mount_tolerance"
    return (
        f"the scans of LiDAR {lidar_id!r} seem to be in {' or '.join(units)}, since metres would make {absurd}: "
        f"convert them to metres; if they are in metres, {way_out}"
    )


def likelier_units(sizes: Sizes) -> list[str]:
    """Return the units that explain the sizes far better than metres do, likeliest first."""
    scores = {name: log_likelihood(sizes, metres) for name, metres in METRES_PER_UNIT.items()}
    needed = max(scores["metres"] + np.log(MIN_ODDS), max(scores.values()) - np.log(CLOSE_ODDS))
    return sorted((name for name, score in scores.items() if score >= needed), key=lambda name: -scores[name])


def log_likelihood(sizes: Sizes, metres_per_unit: float) -> float:
    """Return the log-likelihood of the sizes if the cloud has this unit, up to a constant."""

    def of(size: float | np.ndarray | None, modes: Sequence[Mode]) -> float:
        return 0.0 if size is None else _log_density(np.atleast_1d(size) * metres_per_unit, modes)

    wrong_ground_odds = WRONG_GROUND_ODDS[0 if sizes.is_level else 1]
    by_place = []
    for place in (INDOORS, ON_A_VEHICLE, HIGH_UP):
        of_place = np.log(place.share) + _log_density(np.array([sizes.openness]), place.openness)
        of_ranges = of(sizes.nearest, place.nearest) + of(sizes.farthest, place.farthest)
        of_ranges += of(sizes.baseline, place.baseline)
        of_tops = of(sizes.tops, place.tops) * min(1, INDEPENDENT_TOPS / max(1, len(sizes.tops)))
        of_ground = of(sizes.height, place.height) + of(sizes.ceiling, CEILING) + of_tops
        by_place.append(of_place + of_ranges + np.logaddexp(of_ground, np.log(wrong_ground_odds)))
    return of(sizes.noise, NOISE) + float(np.logaddexp.reduce(by_place))


def _log_density(sizes: np.ndarray, modes: Sequence[Mode]) -> float:
    """Return the summed log-densities of the sizes' logarithms, each against that of a size which says nothing."""
    shares, medians, sigmas = np.array(modes).T
    deviations = np.log(np.maximum(sizes, 1e-9)[:, None] / medians) / sigmas
    densities = (shares / sigmas * np.exp(-(deviations**2) / 2)).sum(1) / np.sqrt(2 * np.pi)
    return float(np.log((densities + FLOOR) / UNINFORMED).sum())


def _mount_confirms_metres(rig: Rig, lidar_id: str, sizes: Sizes) -> bool:
    """Return whether the mount puts the lowest returns on the ground.

    A cloud in the vehicle frame has no height to compare. But in another unit it misplaces every sensor by more than a
    `mount_tolerance` allows, so that test takes the place of this one.
    """
    mount = rig.lidars[lidar_id].mount
    if mount is None:
        return False
    if sizes.height is None and rig.mount_tolerance and all(one.mount is not None for one in rig.sensors.values()):
        return True
    ranges = np.linalg.norm(sizes.returns, axis=1)
    heights = transform(mount, sizes.returns[ranges <= np.median(ranges)])[:, 2]
    return bool(abs(np.quantile(heights, LOW_SHARE)) < MOUNT_AGREEMENT * mount[2, 3])
