"""Rough motion between a LiDAR's consecutive sweeps: to choose frames by, and to tell a drive from separate scenes."""

import re
from collections.abc import Sequence

import numpy as np

from ..compute.parallel import parallel_map
from ..compute.registration import MIN_POINTS, register, voxel_size
from ..compute.sampling import evenly
from ..model.data import Scan
from ..model.errors import InputError
from ..model.pose import local_coordinates
from .streams import Stream

POINTS, COARSENESS = 4000, 2  # a few thousand points, in voxels twice as large as odometry's, take milliseconds
TYPICAL_RANGE_M = 15.0  # a translation moves the image about as much as a rotation of its length over this
STILL_STEP = 0.002  # radians of image motion from sweep to sweep; less is noise
MAX_STEP_CHANGE = 0.25  # of a step's size, from one sweep to the next; separate scenes differ by more
MAX_TURN = 0.15  # radians from one sweep to the next, or 86° a second; a rig that turns more stopped in between
PROBES = 6


def image_step(scans: Stream[Scan], index: int, neighbour: int) -> np.ndarray | None:
    """Return the motion (6,) from one sweep to another, scaled to the radians that it moves an image, if it shows."""
    try:
        target, source = (_sample(scans.load(n)) for n in (index, neighbour))
    except InputError:
        return None
    if min(len(target), len(source)) < MIN_POINTS:
        return None
    fit = register(target, source, COARSENESS * voxel_size(target))
    return local_coordinates(np.eye(4), fit.pose) / np.repeat([1, TYPICAL_RANGE_M], 3) if fit.is_reliable else None


def standardised(steps: Sequence[np.ndarray | None]) -> np.ndarray:
    """Return how each step (N, 6) differs from the mean, in standard deviations. It is zero where unknown."""
    deviations, known = np.zeros((len(steps), 6)), {n: step for n, step in enumerate(steps) if step is not None}
    if known:
        motions = np.array(list(known.values()))
        deviations[list(known)] = (motions - motions.mean(0)) / np.sqrt(motions.var(0).sum() + (3 * STILL_STEP) ** 2)
    return deviations


def consecutive_sweeps(scans: Stream[Scan]) -> dict[int, int]:
    """Return the index of each file's successor, if these numbered files are the consecutive sweeps of a moving LiDAR.

    They are if, somewhere, the LiDAR moves from one file to the next just as it does to the one after.
    """
    numbers = [re.fullmatch(r"(.*?)([0-9]{1,18})([^0-9]*)", name) for name in scans.names]
    indices = {(match[1], int(match[2]), match[3]): index for index, match in enumerate(numbers) if match}
    successors = {
        index: indices[prefix, number + 1, suffix]
        for (prefix, number, suffix), index in indices.items()
        if (prefix, number + 1, suffix) in indices
    }

    def is_driving(index: int) -> bool:
        step = image_step(scans, index, successors[index])
        if step is None or np.linalg.norm(step) < STILL_STEP or np.linalg.norm(step[:3]) > MAX_TURN:
            return False
        following = image_step(scans, successors[index], successors[successors[index]])
        limit = MAX_STEP_CHANGE * np.linalg.norm(step) + STILL_STEP / 2
        return following is not None and bool(np.linalg.norm(following - step) < limit)

    starts = [index for index, successor in successors.items() if successor in successors]
    return successors if any(parallel_map(is_driving, evenly(starts, PROBES))) else {}


def _sample(scan: Scan) -> np.ndarray:
    drawn = np.random.default_rng(0).integers(max(1, len(scan.points)), size=min(len(scan.points), 2 * POINTS))
    sample = Scan(scan.points[drawn])
    points = sample.points[sample.returned, :3].astype(np.float64)
    return points[np.abs(points).max(1, initial=0) < 1e4][:POINTS]
