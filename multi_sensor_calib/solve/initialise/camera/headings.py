"""Scores every heading at once, for a grid of camera positions against a grid of tilts.

On a level panorama a change of heading is a shift, so the score over headings is a correlation: one matrix product
for each frequency.
"""

from functools import cache

import cv2
import numpy as np

from ....compute.compiled import f32, kernel
from ....compute.parallel import parallel_map
from ...frontend.edges.image_edges import FINEST_PIXEL_ANGLE, ZERO
from ...problem.edges.alignment import AlignmentLevel
from .stages import PoseGrid

MAX_ROWS = 56  # of the panorama; more cost time, and hold few edges
KEPT_FREQUENCIES = 0.75  # the maps are blurred, so the highest carry nothing
POSITIONS_PER_TASK, TILTS_PER_TASK = 32, 16
PARALLAX_SHARE = 0.3  # of the grid's step: how far the camera usually is from its nearest grid position
OVERLAP_FLOOR = 0.25  # of the largest overlap's power: a small overlap must not score well by luck
SAME_PEAK_CELLS = 2.2  # the radius of non-maximum suppression


def best_headings(level: AlignmentLevel, grid: PoseGrid, frames: np.ndarray, count: int) -> np.ndarray:
    """Return the grid's `count` best poses T_cloud_camera (K, 4, 4), as scored on these frames."""
    positions, tilts, cell = grid.positions, grid.tilts, FINEST_PIXEL_ANGLE * 2**level.level
    columns = round(2 * np.pi / cell)
    edges, slots = _level_edges(level, grid, cell, frames)
    elevations = _rows(level, edges, tilts, cell)
    if not len(elevations):
        return np.empty((0, 4, 4))
    forward, backward = _fourier(columns)
    chunks = parallel_map(
        lambda first: _image_spectra(level, tilts[first : first + TILTS_PER_TASK], elevations, frames, cell),
        range(0, len(tilts), TILTS_PER_TASK),
    )

    def scan_spectra(some_positions: np.ndarray, table: np.ndarray) -> np.ndarray:
        raster = np.zeros((len(some_positions), len(frames), 2, len(elevations), columns), np.float32)
        _splat(table, slots, some_positions.astype(np.float32), elevations[0], cell, raster)
        return (forward @ raster.reshape(-1, columns).T).reshape(len(forward) // 2, 2 * len(some_positions), -1)

    def correlate(scans: np.ndarray, images: np.ndarray) -> np.ndarray:
        products = (scans @ images.transpose(0, 2, 1)).reshape(len(scans), 2, scans.shape[1] // 2, 2, -1)
        real, imaginary = products[:, 0, :, 0] + products[:, 1, :, 1], products[:, 1, :, 0] - products[:, 0, :, 1]
        spectrum = np.stack([real, imaginary], 1)
        return (backward @ spectrum.reshape(len(forward), -1)).reshape(columns, *spectrum.shape[2:])

    def best_positions(first: int) -> tuple[np.ndarray, np.ndarray]:
        scans = scan_spectra(positions[first : first + POSITIONS_PER_TASK], edges)
        scores = np.concatenate([correlate(scans, images) for images, _ in chunks], 2)
        return scores.max(1), first + scores.argmax(1)

    by_task = parallel_map(best_positions, range(0, len(positions), POSITIONS_PER_TASK))
    scores, where = map(np.array, zip(*by_task, strict=True))
    scores, where = scores.max(0), np.take_along_axis(where, scores.argmax(0)[None], 0)[0]
    squares = scan_spectra(positions.mean(0, keepdims=True), np.vstack([edges[:3], edges[3:] ** 2]))
    squares = squares.reshape(len(squares), 2, -1, len(elevations)).sum(2)
    power = np.maximum(np.concatenate([correlate(squares, coverage)[:, 0] for _, coverage in chunks], 1), 0)
    scores /= np.sqrt(power + OVERLAP_FLOOR * power.max() + 1e-9)
    headings, chosen = _best_cells(scores, tilts, cell, count)
    (x, y, z), yaws = tilts[chosen].swapaxes(0, 1), headings[:, None] * cell
    cos, sin = np.cos(yaws), np.sin(yaws)
    poses = np.tile(np.eye(4), (len(chosen), 1, 1))
    poses[:, :3, :3] = np.stack([cos * x - sin * y, sin * x + cos * y, z], 1)
    poses[:, :3, 3] = positions[where[headings, chosen]]
    return grid.T_cloud_grid @ poses


def _level_edges(level: AlignmentLevel, grid: PoseGrid, cell: float, frames: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return rows of azimuth, distance, height and the weights of vertical and horizontal edges; and the frames."""
    edges = level.edges[np.flatnonzero(np.isin(level.edges.frames, frames))]
    x, y, z = ((edges.points - grid.T_cloud_grid[:3, 3]) @ grid.T_cloud_grid[:3, :3]).T
    distance = np.hypot(x, y) + 1e-6
    normals = edges.normals @ grid.T_cloud_grid[:3, :3]
    upright = np.minimum(((x * normals[:, 1] - y * normals[:, 0]) / distance) ** 2, 1)
    weights = edges.weights / np.hypot(1, PARALLAX_SHARE * grid.step / (np.hypot(distance, z) * cell))
    table = np.array([np.arctan2(y, x), distance, z, weights * upright, weights * (1 - upright)], np.float32)
    return table, np.searchsorted(frames, edges.frames)


def _rows(level: AlignmentLevel, edges: np.ndarray, tilts: np.ndarray, cell: float) -> np.ndarray:
    """Return the elevations of the panorama's rows: the band with most of the edges that the camera may see."""
    seen = tilts[:, 2] @ level.grid.all_rays()[::2, ::2].reshape(-1, 3).T
    low, high = np.arcsin(np.clip([seen.min(), seen.max()], -1, 1))
    bins = np.arange(low, high + cell, cell)
    total = np.r_[0, np.histogram(np.arctan2(edges[2], edges[1]), bins, weights=edges[3] + edges[4])[0].cumsum()]
    if total[-1] <= 0:
        return np.empty(0)
    first, last = np.searchsorted(total, np.array([0.01, 0.99]) * total[-1]) + np.array([-2, 2])
    if last - first > MAX_ROWS:
        first = int(np.argmax(total[MAX_ROWS:] - total[:-MAX_ROWS])) if len(total) > MAX_ROWS else 0
        last = first + MAX_ROWS
    return low + cell * np.arange(first, last)


def _image_spectra(
    level: AlignmentLevel, tilts: np.ndarray, elevations: np.ndarray, frames: np.ndarray, cell: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the spectra of the images' level panoramas at each tilt, and of what they cover."""
    columns = round(2 * np.pi / cell)
    azimuth, elevation = np.meshgrid(np.arange(columns) * cell, elevations)
    rays = np.stack([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], -1)

    def pixels(some_rays: np.ndarray) -> np.ndarray:
        turned = some_rays.reshape(-1, 3).astype(np.float32) @ tilts.astype(np.float32)
        return np.ascontiguousarray(level.grid.project(turned)).reshape(-1, some_rays.shape[1], 2)

    def warp(image: np.ndarray, where: np.ndarray) -> np.ndarray:
        return cv2.remap(image, where, None, cv2.INTER_LINEAR)

    mask = level.images.coverage[level.level]
    ahead = np.flatnonzero(warp(mask, pixels(rays[::6])).any(0) | (np.arange(columns) == 0))
    where, forward = pixels(rays[:, ahead]), _fourier(columns)[0][:, ahead]
    panoramas = np.empty((len(tilts), len(frames), 2, len(elevations), len(ahead)), np.float32)
    on_side = np.abs(tilts[:, 2, 0]) > np.abs(tilts[:, 2, 1])
    for slot, frame in enumerate(frames):
        maps = level.maps[frame] - np.float32(ZERO)
        for direction in (0, 1):
            blended = maps[..., 2 * direction] + (maps[..., 1] + maps[..., 3]) / 4
            warped = warp(blended, where).reshape(len(tilts), len(elevations), -1)
            panoramas[np.arange(len(tilts)), slot, direction ^ on_side] = warped
    shape = len(forward) // 2, 2 * len(tilts), -1
    spectra = forward @ panoramas.reshape(-1, len(ahead)).T
    return spectra.reshape(shape), (forward @ warp(mask, where).T).reshape(shape)


@cache
def _fourier(columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the real Fourier transform and its inverse as matrices, which put the frequencies on the first axis."""
    phases = np.outer(np.arange(int(KEPT_FREQUENCIES * columns / 2)), np.arange(columns)) * 2 * np.pi / columns
    forward = np.stack([np.cos(phases), -np.sin(phases)], 1).reshape(-1, columns).astype(np.float32)
    backward = forward.T * np.float32(2 / columns)
    backward[:, 0] /= 2
    return forward, backward


def _best_cells(scores: np.ndarray, tilts: np.ndarray, cell: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the headings and tilts of the highest scores (headings, tilts), suppressing their close neighbours."""
    apart = np.hypot(*((tilts[:, None, 2] - tilts[:, 2]) * [0.4, 0.4, 1]).transpose(2, 0, 1)[:2])
    alike = np.hypot(apart, tilts[:, None, 2, 2] - tilts[:, 2, 2]) < SAME_PEAK_CELLS * cell
    taken, peaks = np.zeros(scores.shape, bool), list[tuple[int, int]]()
    best = np.argpartition(-scores.ravel(), min(20 * count, scores.size - 1))[: 20 * count]
    for heading, tilt in zip(*np.unravel_index(best[np.argsort(-scores.ravel()[best])], scores.shape), strict=True):
        if not taken[heading, tilt] and len(peaks) < count:
            peaks.append((heading, tilt))
            for beside in (heading - 2, heading - 1, heading, heading + 1, heading + 2):
                taken[beside % len(taken)] |= alike[tilt]
    return tuple(np.array(peaks).T)


@kernel
def _splat(edges: np.ndarray, slots: np.ndarray, origins: np.ndarray, low: float, cell: float, out: np.ndarray) -> None:
    """Add each edge's two weights to the panorama (origins, frames, 2, rows, columns) seen from each origin."""
    rows, columns = out.shape[3:]
    count = edges.shape[1]
    cos, sin, cells = np.empty(count, f32), np.empty(count, f32), np.empty((2, count), np.int32)
    for i in range(count):
        cos[i], sin[i] = np.cos(edges[0, i]), np.sin(edges[0, i])

    def angle(opposite: float, adjacent: float, hypotenuse: float) -> float:
        """Return the arctangent, to 0.02° within ±50°. It makes no call, so that the loop is vectorised."""
        t = opposite / (hypotenuse + abs(adjacent))
        return f32(2) * t * (f32(15) + f32(4) * t * t) / (f32(15) + f32(9) * t * t)

    for n in range(len(origins)):
        px, py, pz = origins[n, 0], origins[n, 1], origins[n, 2]
        for i in range(count):
            ahead, left, up = edges[1, i] - px * cos[i] - py * sin[i], px * sin[i] - py * cos[i], edges[2, i] - pz
            flat = np.sqrt(ahead * ahead + left * left + f32(1e-6))
            row = (angle(up, flat, np.sqrt(flat * flat + up * up)) - f32(low)) / f32(cell) + f32(1.5)
            cells[0, i] = np.int32(row) - 1 if ahead > 0 else -1
            cells[1, i] = np.int32((edges[0, i] + angle(left, ahead, flat)) / f32(cell) + f32(columns + 0.5))
        for i in range(count):
            if 0 <= cells[0, i] < rows:
                column = cells[1, i] - columns if cells[1, i] >= columns else cells[1, i]
                out[n, slots[i], 0, cells[0, i], column] += edges[3, i]
                out[n, slots[i], 1, cells[0, i], column] += edges[4, i]
