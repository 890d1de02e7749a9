"""A spinning scanner's position and axis: seen from there, the elevations of its returns fall into sharp rings."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ....compute.compiled import kernel
from ....model.pose import frame_about

SHARP_RINGS = 1.4  # spinning scanners score from 2 up, and other patterns under 1.1
RING_BIN = np.radians(0.05)  # of the histogram of elevations
BLUR_BINS = 4  # each way, for the histogram that sharpness is measured against
AXIS_TILTS_DEG = np.arange(-6, 6.1, 0.3)  # the rays' principal axis is within 5° of the spin axis
LEVERS_M = np.array([[25], [25], [8]])  # moves forward, left and up that blur the rings as a tilt of one radian does
SCHEDULE = ((8, 3), (4, 2), (2, 1.5), (1, 1), (0.4, 1))  # the search's step and the histogram's bin, in RING_BIN
RESTART_HEIGHTS_M = np.linspace(-0.24, 0.24, 12)  # flat ground makes rings from any height, so the search stops short
_MOVES = np.array([signs for signs in product((0, 1, -1), repeat=5) if 0 < np.count_nonzero(signs) <= 2])


class RingFit(NamedTuple):
    position: np.ndarray
    axis: np.ndarray
    sharpness: float


def fit_rings(points: np.ndarray, position: np.ndarray, up: np.ndarray | None = None) -> RingFit:
    """Return the sharpest rings near a position. Give `up` where the height along it is only roughly known."""
    start = _initial_axis(points, position, up)
    fit = refine_rings(points, start[:3], start[3:])
    if fit.sharpness < SHARP_RINGS:
        return fit
    restarts = [position] if up is None else list(fit.position + np.outer(RESTART_HEIGHTS_M, fit.axis))
    refits = [refine_rings(points, restart, fit.axis, SCHEDULE[2:]) for restart in restarts]
    return max(fit, *refits, key=lambda fit: fit.sharpness)


def refine_rings(points: np.ndarray, position: np.ndarray, axis: np.ndarray, schedule: tuple = SCHEDULE) -> RingFit:
    """Return the nearest maximum of the rings' sharpness."""
    columns, estimate = np.ascontiguousarray(points.T, np.float32), np.r_[position, axis]
    frame, units = frame_about(axis).T, np.zeros((5, 6))
    units[:3, :3], units[3:, 3:] = frame * LEVERS_M, frame[:2]
    for step, bins in schedule:
        moves = step * RING_BIN * _MOVES @ units
        estimate, sharpness = pattern_search(partial(_sharpness, columns, bins * RING_BIN), estimate, moves)
    return RingFit(estimate[:3], estimate[3:] / np.linalg.norm(estimate[3:]), sharpness)


def ring_sharpness(points: np.ndarray, positions: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return, for each position, how many times more often two elevations coincide than they would if blurred."""
    candidates = np.c_[positions, np.tile(axis, (len(positions), 1))]
    return _sharpness(np.ascontiguousarray(points.T, np.float32), RING_BIN, candidates)


def _initial_axis(points: np.ndarray, position: np.ndarray, up: np.ndarray | None) -> np.ndarray:
    """Return a position and axis (6,) from the farthest returns, whose elevations depend least on the position."""
    ranges = np.linalg.norm(points - position, axis=1) + 1e-9
    far = np.ascontiguousarray(points[ranges >= np.quantile(ranges, 2 / 3)].T, np.float32)
    narrowest, _, widest = np.linalg.eigh(np.cov((points - position).T / ranges))[1].T
    principal = narrowest if up is None else up  # never the widest, about which a raster's columns look like rings

    def best_of(axes: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, float]:
        candidates = np.vstack([np.c_[position + height * axes, axes] for height in heights])
        scores = _sharpness(far, 2 * RING_BIN, candidates)
        return candidates[scores.argmax()], scores.max()

    heights = np.array([0, 0.15, -0.15]) if up is None else np.arange(-0.6, 0.61, 0.1)
    best, score = best_of(np.vstack([np.eye(3)[widest**2 < 0.5], principal]), heights)
    if score < SHARP_RINGS:
        tilts = np.radians(list(product(AXIS_TILTS_DEG, repeat=2))) @ frame_about(principal)[:, :2].T
        best, _ = best_of(principal + tilts, np.array([0, 0.18, -0.18]))
    return best


@kernel
def _sharpness(columns: np.ndarray, width: float, candidates: np.ndarray) -> np.ndarray:
    x, y, z = columns[0], columns[1], columns[2]
    bins = int(2 / width) + 4 * BLUR_BINS
    scores, where, counts = np.empty(len(candidates)), np.empty(len(x), np.float32), np.empty(bins)
    for n in range(len(candidates)):
        px, py, pz, ax, ay, az = candidates[n]
        scale = 1 / (width * np.sqrt(ax * ax + ay * ay + az * az))
        for i in range(len(x)):
            a, b, c = x[i] - px, y[i] - py, z[i] - pz
            where[i] = scale * (a * ax + b * ay + c * az) / np.sqrt(np.float32(a * a + b * b + c * c + 1e-3)) + bins / 2
        for k in range(bins):
            counts[k] = 0
        for i in range(len(x)):
            low = int(where[i])
            counts[low] += 1 - (where[i] - low)
            counts[low + 1] += where[i] - low
        sharp, blurred = -len(x) * 2 / 3, 0.0  # less each return's coincidence with itself
        for k in range(BLUR_BINS, bins - BLUR_BINS):
            if counts[k] > 0:
                sharp += counts[k] * counts[k]
                for j in range(k - BLUR_BINS, k + BLUR_BINS + 1):
                    blurred += counts[k] * counts[j]
        scores[n] = sharp * (2 * BLUR_BINS + 1) / blurred
    return scores


def pattern_search(score: Callable, start: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, float]:
    """Take the best of the moves (K, n) for as long as one gains, a dozen at most. `score` rates rows (K, n)."""
    moves = np.vstack([np.zeros_like(start), moves])
    for _ in range(12):
        scores = score(start + moves)
        best = int(scores.argmax())
        start = start + moves[best]
        if best == 0:
            break
    return start, float(scores[best])
