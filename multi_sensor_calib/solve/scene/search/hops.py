"""Fresh starts along the score's ridges, which hold several peaks each."""

from dataclasses import dataclass

import numpy as np

from ....model.pose import frame_about, local_coordinates, retract
from ..features.image_edges import COARSE, MIDDLE, SEARCH
from ..score.match import Peak, distinct
from ..score.pairing import Pairing
from ..score.timing import Timing
from ..score.view import View
from .mounts import usual_place
from .stages import FARTHEST_M, far_positions

AXIS_SHARES = np.diag([0.6, 0.4, 1])  # the viewing axis allows the longest moves
MOST_EDGES, MOST_FINALISTS = 7000, 8  # with more edges, hops use a sample, and only the best are finished on all
VIEW_MARGIN = np.radians(6)
MOST_PLACES, PLACES_STEP_SHARE, PLACES_EDGES, PLACES_FINALISTS = 100, 0.04, 3000, 12
PLACES_MARGIN = np.radians(15)
SCATTER_STARTS = 48
SCATTER_SHARES = np.array([0.025, 0.018, 0.03])  # of the scene's depth
SCATTER_TURNS = np.radians([1.0, 0.4, 1.0])  # about the level, upright and viewing axes


@dataclass(frozen=True)
class Hops:
    """Shifts as shares of the scene's depth, turns about the level axes in degrees, and the levels to climb."""

    shifts: tuple[float, ...]
    turns_deg: tuple[float, ...]
    levels: tuple[int, ...]


LONG_HOPS = Hops((0.035, 0.07), (1.2, 2.8), (COARSE, MIDDLE))
SHORT_HOPS = Hops((0.01, 0.025), (0.5,), (MIDDLE,))


def hop(pairing: Pairing, timing: Timing, pose: np.ndarray, hops: Hops) -> list[Peak]:
    depth = View(pairing.match(COARSE, timing), pose).depth
    shifts = np.vstack([sign * share * depth * AXIS_SHARES for share in hops.shifts for sign in (1, -1)])
    # Upright edges outnumber level ones, and hardly hold pitch and roll.
    axes = np.array([_level_frame(pairing, pose)[0], [0, 0, 1]])
    turns = np.vstack([sign * np.radians(turn) * axes for turn in hops.turns_deg for sign in (1, -1)])
    steps = np.vstack([_pivoting(shifts, depth), np.c_[turns, 0 * turns]])
    return _climbed(pairing, timing, pose, steps, depth, hops.levels)


def relocate(pairing: Pairing, timing: Timing, pose: np.ndarray) -> list[Peak]:
    """Climbs from every place within reach, looking the same way: far things alone give a clear peak metres off."""
    scanner, match = pairing.motion.scanner, pairing.match(SEARCH, timing).near(pose, PLACES_MARGIN)
    depth = View(match, pose).depth
    ball = far_positions(depth * PLACES_STEP_SHARE, MOST_PLACES)[0] @ frame_about(scanner.ups[0]).T
    is_distant = np.linalg.norm(pose[:3, 3] - scanner.position) > FARTHEST_M
    places = np.vstack([ball + centre for centre in (scanner.position, pose[:3, 3])[: 1 + int(is_distant)]])
    starts = np.tile(pose, (len(places), 1, 1))
    starts[:, :3, 3] = places
    peaks = distinct(match.thinned(PLACES_EDGES).climb(starts, 8), PLACES_FINALISTS, 0.5, 0.2)
    steps = np.array([local_coordinates(pose, peak.pose) for peak in peaks])
    return _climbed(pairing, timing, pose, steps, depth, (COARSE, MIDDLE))


def scatter(pairing: Pairing, timing: Timing, pose: np.ndarray, hint: np.ndarray | None, seed: int) -> list[Peak]:
    """Climbs from random starts, around the pose and around the usual place of a camera."""
    depth, random = View(pairing.match(COARSE, timing), pose).depth, np.random.default_rng(seed)
    shifts = random.normal(size=(SCATTER_STARTS, 3)) * SCATTER_SHARES * min(depth, 15)
    shifts[::2] += (usual_place(pairing.motion.scanner, pose, hint) - pose[:3, 3]) @ pose[:3, :3]
    steps = _pivoting(shifts, depth)
    steps[:, :3] += (random.normal(size=shifts.shape) * SCATTER_TURNS) @ _level_frame(pairing, pose)
    third = SCATTER_STARTS // 3
    direct = _climbed(pairing, timing, pose, steps[:third], depth, (MIDDLE,))
    return direct + _climbed(pairing, timing, pose, steps[third:], depth, (COARSE, MIDDLE))


def _level_frame(pairing: Pairing, pose: np.ndarray) -> np.ndarray:
    """In the camera's frame: the image's level axis, its upright axis, and the viewing axis."""
    x, y, _ = np.abs(pairing.motion.scanner.ups[0] @ pose[:3, :3])
    return np.eye(3)[[0, 1, 2] if y >= x else [1, 0, 2]]


def _pivoting(shifts: np.ndarray, depth: float) -> np.ndarray:
    """Steps that shift the camera, and turn it so that what is at this depth stays put."""
    return np.c_[shifts[:, [1, 0, 2]] * [1, -1, 0] / depth, shifts]


def _climbed(
    pairing: Pairing, timing: Timing, pose: np.ndarray, steps: np.ndarray, depth: float, levels: tuple[int, ...]
) -> list[Peak]:
    peaks = [Peak(retract(pose, step), 0) for step in steps]
    for level in levels:
        match = pairing.match(level, timing)
        is_large = len(match.samples.frames) > MOST_EDGES
        rough = match.near(pose, VIEW_MARGIN).thinned(MOST_EDGES) if is_large else match
        climbed = rough.climb([peak.pose for peak in peaks], 10)
        peaks = distinct(climbed, MOST_FINALISTS if is_large else len(steps), 0.06 * 2**level, 0.001 * 2**level * depth)
    return match.climb([peak.pose for peak in peaks], 4) if is_large else peaks
