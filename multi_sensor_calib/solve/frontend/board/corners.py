"""A checkerboard's corners in an image, with no need to know how many there are.

Saddle points of the brightness are linked into a grid. On real boards this misses fewer than OpenCV's
`findChessboardCornersSB`, in a tenth of the time, which is cheap enough to look for a board in every recording.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ....model.data import Image

QUICK_PIXELS, FINEST_PIXELS = 600_000, 9_000_000  # at the first, squares of 14 pixels in a full-HD image still show
MAX_SADDLES, MAX_SEEDS = 1500, 300
MIN_CORNERS = 9  # window frames and paving give smaller grids by chance
MIN_CONTRAST = 4  # grey levels
RING_RADIUS, RING_ANGLES = 3.0, np.arange(16) * np.pi / 8  # where the brightness around a saddle is sampled
LINK_TOLERANCE = 0.3  # of a square: how far perspective and the lens may move the next corner
EDGE_REACH = 0.25  # of a square: the outer squares may be cut narrow
EDGE_OFFSETS = (0.07, 0.12, 0.22)  # from inside the white band around a ChArUco marker, to past any glare


class CornerGrid(NamedTuple):
    """Corner pixels (N, 2), and their columns and rows (N, 2) among `counts` inner corners."""

    pixels: np.ndarray
    cells: np.ndarray
    counts: tuple[int, int]


def to_grey(image: Image) -> np.ndarray:
    pixels = np.ascontiguousarray(image.pixels)
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def find_corner_grid(grey: np.ndarray, thorough: bool = True) -> CornerGrid | None:
    """Return the largest checkerboard. Coarse scales close the gaps that glare opens between dark squares."""
    usual, finest = (int(np.ceil(np.sqrt(grey.size / pixels))) for pixels in (QUICK_PIXELS, FINEST_PIXELS))
    best, small = None, _shrunk(grey, usual)
    for shrink in (usual, 2 * usual, 4 * usual):
        best = _larger(best, _largest_grid(small, grey, shrink))
        small = _shrunk(small, 2)
    if thorough and usual > 1 and (best is None or len(best.cells) < np.prod(best.counts)):
        shrink = max(usual // 2, finest)
        best = _larger(best, _largest_grid(_shrunk(grey, shrink), grey, shrink))
    return best


def refine_corners(grey: np.ndarray, grid: CornerGrid, reach: float = 0.3) -> CornerGrid:
    """Return the grid with sub-pixel corners, from windows that reach this share of a square each way."""
    across, down = _square_sides(grid)
    areas = np.abs(across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0])
    height = areas / np.maximum(*np.linalg.norm([across, down], axis=2))
    half = int(np.clip(reach * np.percentile(height, 20), 2, 12))
    stop = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 1e-3)
    start = np.clip(grid.pixels, 0, np.array(grey.shape[::-1]) - 1).astype(np.float32)
    smooth = cv2.GaussianBlur(grey, (0, 0), min(1.0, half / 4))
    pixels = cv2.cornerSubPix(smooth, start.reshape(-1, 1, 2), (half, half), (-1, -1), stop)
    return CornerGrid(pixels.reshape(-1, 2).astype(float), grid.cells, grid.counts)


def edge_contrasts(grey: np.ndarray, grid: CornerGrid) -> np.ndarray:
    """Return the contrast across each corner's four edges (N, 4), positive if the board's first square is bright."""
    across, down = _square_sides(grid)
    quadrants = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    sides = [quadrants * shares for offset in EDGE_OFFSETS for shares in ([EDGE_REACH, offset], [offset, EDGE_REACH])]
    beside = np.concatenate(sides)
    positions = grid.pixels[:, None] + beside[:, :1] * across[:, None] + beside[:, 1:] * down[:, None]
    values = _sample(grey, positions).reshape(-1, len(EDGE_OFFSETS), 8)
    steps = (values[:, :, [0, 2, 4, 6]] - values[:, :, [3, 1, 5, 7]]).mean(1)
    return steps * (1 - 2 * (grid.cells.sum(1) % 2))[:, None]


def _shrunk(grey: np.ndarray, shrink: int) -> np.ndarray:
    height, width = (max(1, side // shrink) for side in grey.shape)
    return cv2.resize(grey[: height * shrink, : width * shrink], (width, height), interpolation=cv2.INTER_AREA)


def _larger(*grids: CornerGrid | None) -> CornerGrid | None:
    return max(filter(None, grids), key=lambda grid: len(grid.cells), default=None)


def _largest_grid(small: np.ndarray, grey: np.ndarray, shrink: int) -> CornerGrid | None:
    if min(small.shape) < 8 * RING_RADIUS:
        return None
    positions, phases = _saddles(cv2.GaussianBlur(small.astype(np.float32), (7, 7), 1.2))
    best, unused = None, np.ones(len(positions), bool)
    for seed, across, down in _seeds(positions, phases):
        if not unused[seed]:
            continue
        members = _grow(positions, phases, seed, across, down)
        indices = list(members.values())
        unused[indices] = False
        pixels = (np.c_[positions[indices].real, positions[indices].imag] + 0.5) * shrink - 0.5
        best = _larger(best, _verified(grey, pixels, np.array(list(members))))
    return best


def _saddles(smooth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the points where four squares meet, as x + iy, and phases that flip from one corner to the next."""
    xx, yy = (cv2.Sobel(smooth, cv2.CV_32F, dx, 2 - dx, ksize=1) for dx in (2, 0))
    xy = cv2.Sobel(smooth, cv2.CV_32F, 1, 1, ksize=3, scale=0.25)
    strength = cv2.subtract(cv2.multiply(xy, xy), cv2.multiply(xx, yy))
    is_peak = (strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))) & (strength > (MIN_CONTRAST / 8) ** 2)
    is_peak[[0, -1]] = is_peak[:, [0, -1]] = False
    flat = strength.ravel()
    peaks = np.flatnonzero(is_peak)
    peaks = peaks[np.argsort(-flat[peaks], kind="stable")[: 2 * MAX_SADDLES]]
    if len(peaks) < MIN_CORNERS:
        return np.zeros(0, complex), np.zeros(0, complex)
    width = smooth.shape[1]
    after, before = flat[peaks + np.array([[1], [width]])], flat[peaks - np.array([[1], [width]])]
    x, y = np.array([peaks % width, peaks // width]) + 0.5 * (after - before) / (2.001 * flat[peaks] - after - before)
    ring = _sample(smooth, np.stack([x, y], 1)[:, None] + RING_RADIUS * np.c_[np.cos(RING_ANGLES), np.sin(RING_ANGLES)])
    second_harmonic = (ring * np.exp(2j * RING_ANGLES)).mean(1)
    asymmetry = np.abs(ring[:, :8] - ring[:, 8:]).mean(1)
    amplitude = np.abs(second_harmonic)
    crossings = np.flatnonzero((asymmetry < 1.2 * amplitude) & (amplitude > 0.6 * ring.std(1)))[:MAX_SADDLES]
    return (x + 1j * y)[crossings], second_harmonic[crossings] / amplitude[crossings]


def _seeds(positions: np.ndarray, phases: np.ndarray) -> list[tuple[int, complex, complex]]:
    """Return the saddles with opposite neighbours on both sides along two directions, and those two steps."""
    if len(positions) < MIN_CORNERS:
        return []
    positions, phases = positions.astype(np.complex64), phases.astype(np.complex64)
    offsets = positions[None] - positions[:MAX_SEEDS, None]
    is_opposite = (phases[None] * phases[:MAX_SEEDS, None].conj()).real < -0.5
    distances = np.where(is_opposite, offsets.real**2 + offsets.imag**2, np.inf)
    nearest = np.argpartition(distances, range(6), axis=1)[:, :6]
    steps = np.take_along_axis(np.where(is_opposite, offsets, np.nan), nearest, 1)
    is_mirrored = (np.abs(steps[:, :, None] + steps[:, None]) < LINK_TOLERANCE * np.abs(steps[:, :, None])).any(2)
    seeds = []
    for index in np.flatnonzero(is_mirrored.sum(1) >= 4):
        across, *others = steps[index, is_mirrored[index]]
        turned = [step for step in others if (step / across).imag > 0.5 * abs(step / across)]
        if turned:
            seeds.append((int(index), complex(across), complex(turned[0])))
    return seeds


def _grow(positions: np.ndarray, phases: np.ndarray, seed: int, across: complex, down: complex) -> dict[tuple, int]:
    """Return the saddle at each column and row that the seed reaches. Each step is predicted by the one before."""
    members: dict[tuple, int] = {(0, 0): seed}
    taken, queue = {seed}, [(0, 0, across, down)]
    for column, row, across, down in queue:
        here = members[column, row]
        for right, below in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            if (column + right, row + below) in members:
                continue
            distances = np.abs(positions - (positions[here] + right * across + below * down))
            there = int(distances.argmin())
            is_near = distances[there] < LINK_TOLERANCE * min(abs(across), abs(down))
            if is_near and there not in taken and (phases[there] / phases[here]).real < -0.5:
                members[column + right, row + below] = there
                taken.add(there)
                step = positions[there] - positions[here]
                next_across, next_down = (right * step, down) if right else (across, below * step)
                queue.append((column + right, row + below, next_across, next_down))
    return members


def _verified(grey: np.ndarray, pixels: np.ndarray, cells: np.ndarray) -> CornerGrid | None:
    """Return the grid without corners that lack an edge, and without the ragged borders that the background adds."""
    if len(cells) < MIN_CORNERS or np.ptp(cells, axis=0).min() < 2:
        return None
    contrasts = edge_contrasts(grey, CornerGrid(pixels, cells, (0, 0)))
    contrasts *= np.sign(np.median(contrasts))
    keep = contrasts.min(1) > np.maximum(0.3 * contrasts.max(1), MIN_CONTRAST / 2)
    while keep.sum() >= MIN_CORNERS:
        low, high = cells[keep].min(0), cells[keep].max(0)
        counts = high - low + 1
        borders = [(keep & (cells[:, axis] == end[axis]), counts[1 - axis]) for axis in (0, 1) for end in (low, high)]
        line, length = min(borders, key=lambda border: border[0].sum() / border[1])
        if line.sum() > 0.5 * length:
            is_board = counts.min() >= 3 and keep.sum() >= 0.6 * counts.prod()
            return CornerGrid(pixels[keep], cells[keep] - low, (int(counts[0]), int(counts[1]))) if is_board else None
        keep &= ~line
    return None


def _square_sides(grid: CornerGrid) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixel steps (N, 2) from each corner to the next, across and down, from a quadratic fit."""
    u, v = (grid.cells - grid.cells.mean(0)).T
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], 1)
    _, by_u, by_v, uu, uv, vv = np.linalg.lstsq(terms, grid.pixels, rcond=None)[0]
    return by_u + 2 * np.outer(u, uu) + np.outer(v, uv), by_v + 2 * np.outer(v, vv) + np.outer(u, uv)


def _sample(grey: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the brightness (N, M) at positions (N, M, 2)."""
    values = cv2.remap(grey, positions.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.astype(np.float32)
