"""When each point of a sweep was measured, and whether the sweep still needs de-skewing."""

import numpy as np

from ...model.data import Scan
from ...model.stamps import seconds_between
from ..geometry import sample_returns
from ..problem.trajectory import displacements, point_velocities, swap_halves
from .scanner import ScannerGeometry, locate_scanner
from .scanner.rings import SHARP_RINGS, refine_rings, ring_sharpness

SWEEP_S = 0.1  # of nearly every scanner
ORDER_POINTS, RING_POINTS = 720, 2000
MAX_BACKTRACK = np.radians(25)  # in firing order, the lasers of one firing still point some degrees apart
MAX_RAY_STEP = 0.1  # radians from one return to the next, in a file that keeps their order
MIN_SMEARING_SPEED_M_S = 3.0  # slower, de-skewing changes the rings too little to show
CLEARLY_SHARPER = 1.12
FAR_SHARPER = 1.5  # where the sweep's start is only guessed, undoing the de-skewing may fail for that reason alone
SEAMS = np.arange(8) / 8  # where a sweep may start, in turns
REFERENCE_TIMES_S = np.linspace(-0.06, 0.06, 13)  # the instants to which it may have been de-skewed


def points_at(scan: Scan, stamp_ns: int | None = None, scanner: ScannerGeometry | None = None) -> np.ndarray:
    """Return the points (N, 4), de-skewed to an instant: by default the scan's stamp. Giving `scanner` saves time."""
    if scan.velocity is None or not scan.velocity.any():
        return scan.points
    points, returned = scan.points.copy(), scan.returned
    seconds = _skew_times(scan, scanner)[returned] - seconds_between(scan.stamp_ns, stamp_ns)
    points[returned, :3] += displacements(points[returned, :3], swap_halves(scan.velocity), seconds)
    return points


def firing_phases(scan: Scan, scanner: ScannerGeometry, index: np.ndarray) -> np.ndarray | None:
    """Return these points' places in the sweep, from -½ to ½, if the file holds one turn in firing order."""
    sample = np.sort(sample_returns(scan, ORDER_POINTS))
    if len(sample) < ORDER_POINTS:
        return None
    azimuths = np.unwrap(scanner.azimuths(scan.points[sample]))
    swept = azimuths[-1] - azimuths[0]
    azimuths = azimuths * np.sign(swept)
    backtrack = np.quantile(np.maximum.accumulate(azimuths) - azimuths, 0.98)
    if not np.pi < abs(swept) < 2.2 * np.pi or backtrack > MAX_BACKTRACK:
        return None
    rough, wrapped = np.interp(index, sample, azimuths), np.sign(swept) * scanner.azimuths(scan.points[index])
    unwrapped = rough + (wrapped - rough + np.pi) % (2 * np.pi) - np.pi
    return ((unwrapped - (azimuths[0] + azimuths[-1]) / 2) / (2 * np.pi)).astype(np.float32)


def keeps_order(scan: Scan, index: np.ndarray) -> bool:
    """Return whether most of these returns lie next to the one before them in the file, as they do unless shuffled."""
    points = scan.points[index, :3].astype(np.float64)
    steps = np.linalg.norm(scan.points[index - 1, :3] - points, axis=1)
    return bool(2 * np.sum(steps < MAX_RAY_STEP * np.linalg.norm(points, axis=1)) > len(index))


def first_azimuth(scan: Scan, scanner: ScannerGeometry) -> float:
    """Return the azimuth at which the file begins, or NaN if its order means nothing."""
    if not keeps_order(scan, sample_returns(scan, ORDER_POINTS)):
        return np.nan
    return float(scanner.azimuths(scan.points[[scan.returned.argmax()]])[0])


def seems_compensated(scan: Scan, scanner: ScannerGeometry) -> bool | None:
    """Return whether the sweep is already de-skewed, or None if its rings do not tell.

    A raw sweep has sharp rings. De-skewing smears them, and undoing it brings them back.
    """
    if scan.velocity is None or np.linalg.norm(scan.velocity[:3]) < MIN_SMEARING_SPEED_M_S:
        return None
    sample = sample_returns(scan, RING_POINTS)
    points, twist = scan.points[sample, :3], swap_halves(scan.velocity).astype(np.float32)
    if scan.point_times is not None:
        timings = [scan.point_times[sample] - np.median(scan.point_times[sample])]
    elif (phases := firing_phases(scan, scanner, sample)) is not None:
        timings = [SWEEP_S * phases]
    else:
        turns = scanner.azimuths(points) / (2 * np.pi)
        timings = [sense * SWEEP_S * ((turns - seam) % 1 - 0.5) for seam in SEAMS for sense in (1, -1)]
    positions, velocities = scanner.position + np.outer(REFERENCE_TIMES_S, twist[3:]), point_velocities(points, twist)

    def best_sharpness(clouds: list[np.ndarray]) -> float:
        """Fit the rings anew, since the scanner was fitted to the points as they are."""
        scores = np.array([ring_sharpness(cloud, positions, scanner.axis) for cloud in clouds])
        cloud, position = np.unravel_index(scores.argmax(), scores.shape)
        return refine_rings(clouds[cloud], positions[position], scanner.axis).sharpness

    as_given = best_sharpness([points])
    undone = best_sharpness([points - velocities * times[:, None] for times in timings])
    if max(as_given, undone) < SHARP_RINGS:
        return None
    if undone > CLEARLY_SHARPER * as_given:
        return True
    margin = CLEARLY_SHARPER if len(timings) == 1 else FAR_SHARPER
    return False if as_given > margin * undone else None


def _skew_times(scan: Scan, scanner: ScannerGeometry | None) -> np.ndarray:
    """Return the seconds from the stamp to each point, or zeros if the sweep is de-skewed or its timing unknown."""
    zeros = np.zeros(len(scan.points), np.float32)
    if scan.deskewed:
        return zeros
    if scan.deskewed is False and scan.point_times is not None:
        return scan.point_times
    scanner = scanner or locate_scanner([scan])
    if scanner is None or (scan.deskewed is None and seems_compensated(scan, scanner)):
        return zeros
    if scan.point_times is not None:
        return scan.point_times
    phases = firing_phases(scan, scanner, np.arange(len(scan.points)))
    return zeros if phases is None else np.nan_to_num(SWEEP_S * phases)
