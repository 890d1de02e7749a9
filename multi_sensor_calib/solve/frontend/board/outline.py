"""Where the board's rim lies, for a LiDAR whose intensity does not show the pattern."""

from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ...geometry import unit
from .returns import MIN_POINTS, BoardReturns, fit_board

NEIGHBOURS, MIN_RIM_POINTS, MIN_RIM_NOISE_M = 12, 6, 0.002
GAP_SHARE = 0.7  # of a half side: dark squares may return nothing
RIM_BAND_M = 0.02  # a rim point this near the fitted rectangle, or within a step of it, lies on it


def fit_outline(returns: BoardReturns, margin: float) -> BoardReturns | None:
    """Fit a rectangle to the last returns before the rim; `margin` is how far off its sides may start, in metres."""
    hits, first = np.unique((returns.hits() * returns.half_sides).round(4), axis=0, return_index=True)
    if len(hits) >= MIN_POINTS:
        connected = _connected(hits, returns.half_sides)
        hits, first = hits[connected], first[connected]
    if len(hits) < MIN_POINTS:
        return None
    last, steps = _last_returns(hits, GAP_SHARE * float(returns.half_sides.min()))
    if len(last) < MIN_RIM_POINTS:
        return None
    for width in (margin, margin / 2, margin / 4, 0.0):
        returns = fit_board(returns, partial(_residuals, first[last], steps, returns.half_sides, width), 3)
    distances = _rim_distances(returns.hits()[first[last]], steps, returns.half_sides)[0]
    on_rim = np.abs(distances) < np.maximum(RIM_BAND_M, np.linalg.norm(steps, axis=1))
    return returns if on_rim.sum() >= max(MIN_RIM_POINTS, 0.3 * len(on_rim)) else None


def _connected(hits: np.ndarray, half_sides: np.ndarray) -> np.ndarray:
    """Mark the hits that are connected to the board's, unlike those where its plane cuts the floor or a wall."""
    probes = np.random.default_rng(0).uniform(-0.7, 0.7, (200, 2)) * half_sides
    distances, nearest = cKDTree(hits).query(probes)
    line_gap = max(4 * np.median(distances), 0.1 * half_sides.min())
    cells = tuple(((hits - hits.min(0)) / (1.3 * line_gap)).astype(int).T)
    occupied = np.zeros(np.max(cells, axis=1) + 1, bool)
    occupied[cells] = True
    pieces = ndimage.label(occupied, np.ones((3, 3)))[0][cells]
    return np.isin(pieces, pieces[nearest])


def _last_returns(hits: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the hits with no neighbour ahead of them, even past a gap, and the last step of each one's line."""
    offsets = hits[cKDTree(hits).query(hits, NEIGHBOURS + 1)[1][:, 1:]] - hits[:, None]
    inward = unit(unit(offsets).mean(1))
    facing = np.einsum("nki,ni->nk", unit(offsets), inward)
    last = np.flatnonzero(facing.min(1) > -0.3)
    steps = -offsets[last, np.argmax(facing[last] > 0.7, axis=1)]
    line = np.linalg.norm(unit(offsets[last]).mean(1), axis=1) > 0.97
    cones = np.where(line, 0.12, 0.7)  # narrow at a line's end, so as to miss the next line
    is_end = np.ones(len(last), bool)
    for index, (hit, heading, cone) in enumerate(zip(hits[last], -inward[last], cones, strict=True)):
        ahead, aside = ((hits - hit) @ np.array([heading, (-heading[1], heading[0])]).T).T
        is_end[index] = not np.any((ahead < gap) & (np.abs(aside) < cone * ahead))
    return last[is_end], steps[is_end]


def _rim_distances(hits: np.ndarray, steps: np.ndarray, half_sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far outside its nearest side each rim point lies, in metres, and that side's outward normal."""
    places = hits * half_sides + steps / 2  # on average, the rim lies half a step past the last return
    outside = np.abs(places) - half_sides
    return outside.max(1), np.sign(places) * np.eye(2)[outside.argmax(1)]


def _residuals(
    used: np.ndarray, steps: np.ndarray, half_sides: np.ndarray, width: float, hits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    distances, outward = _rim_distances(hits[used], steps, half_sides)
    noise = np.sqrt((steps * outward).sum(1) ** 2 / 12 + MIN_RIM_NOISE_M**2 + (width / 3) ** 2)
    # A line of returns that ends while heading inward ends at a hole or a stand, not at the rim.
    noise[(steps * outward).sum(1) < 0] = 1.0
    return distances / noise, outward * half_sides / noise[:, None], used
