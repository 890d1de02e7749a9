"""A scan as a range image: one return for each small cell of azimuth and elevation, linked to its neighbours.

Neither the order of the points nor a ring number is used, so any scan pattern will do.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ....compute.compiled import kernel

CELL = np.radians(0.1)  # finer than the step of any single sweep; denser clouds are thinned to it
COLUMNS = round(2 * np.pi / CELL)
REACH_ALONG, REACH_ACROSS = 24, 35  # cells searched along and across scan lines: 16 beams have 2° between them
OVERLAP_RATIO, OVERLAP_CELLS = 0.9, 7  # returns this much nearer, and this close on both sides, hide one between
EAST, WEST, NORTH, SOUTH = range(4)  # side ^ 1 is the opposite side


class RangeImage(NamedTuple):
    """The returns by azimuth. `source` indexes the scan; `neighbours` (N, 4) indexes these by side, or is -1."""

    source: np.ndarray
    rays: np.ndarray
    ranges: np.ndarray
    neighbours: np.ndarray


def range_image(points: np.ndarray, min_range: float, max_range: float, has_exact_origin: bool) -> RangeImage:
    """Return the range image of float32 points (3, N) in the scanner's frame."""
    x, y, z = points
    with np.errstate(all="ignore"):
        ranges = np.sqrt(x * x + y * y + z * z)
        kept = np.flatnonzero((ranges > min_range) & (ranges < max_range))
    x, y, z, ranges = x[kept], y[kept], z[kept], ranges[kept]
    rows = ((np.arcsin(np.clip(z / ranges, -1, 1)) + np.float32(np.pi)) / np.float32(CELL)).astype(np.int32)
    columns = ((np.arctan2(y, x) + np.float32(np.pi)) / np.float32(CELL)).astype(np.int32) % COLUMNS
    rows += REACH_ACROSS - rows.min(initial=COLUMNS)
    height = (int(rows.max(initial=0)) // 32 + 1) * 32 + 1
    grid = np.full((COLUMNS + 2 * REACH_ALONG + 1) * height, -1, np.int32)
    cells = (columns + REACH_ALONG) * height + rows
    chosen, neighbours = _link(cells, ranges, grid, _search_offsets(height))
    if not has_exact_origin:
        shown = chosen[~_seen_through(rows[chosen], columns[chosen], ranges[chosen], neighbours)]
        grid[cells] = -1
        chosen, neighbours = _link(cells[shown], ranges[shown], grid, _search_offsets(height))
        chosen = shown[chosen]
    ranges = ranges[chosen]
    return RangeImage(kept[chosen], np.stack([axis[chosen] / ranges for axis in (x, y, z)], 1), ranges, neighbours)


def _seen_through(rows: np.ndarray, columns: np.ndarray, ranges: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Mark the returns between two much closer ones: from an origin that is a little off, surfaces overlap."""
    behind = (neighbours >= 0) & (ranges[neighbours] < np.float32(OVERLAP_RATIO) * ranges[:, None])
    hidden = np.zeros(len(ranges), bool)
    for side in (EAST, NORTH):
        some = np.flatnonzero(behind[:, side] & behind[:, side ^ 1])
        one, other = neighbours[some, side], neighbours[some, side ^ 1]
        hidden[some] |= abs(rows[one] - rows[other]) + abs(columns[one] - columns[other]) <= OVERLAP_CELLS
    return hidden


@lru_cache(16)
def _search_offsets(height: int) -> np.ndarray:
    """Return, for each side, the grid offsets at which to look for a neighbour, best first; zero ends the list."""
    table = np.zeros((4, 256), np.int32)
    for side, reach, stride, sideways in ((EAST, REACH_ALONG, height, 1), (NORTH, REACH_ACROSS, 1, height)):
        flare = 1 if side == EAST else 0  # a scan line may step to the next row at once
        wedge = [(a, b) for a in range(1, reach + 1) for b in range(-3, 4) if 1.5 * abs(b) <= a + flare]
        wedge.sort(key=lambda cell: cell[0] ** 2 + (3 * cell[1]) ** 2)
        table[side, : len(wedge)] = [a * stride + b * sideways for a, b in wedge]
        table[side ^ 1] = -table[side]
    return table


@kernel
def _link(cells: np.ndarray, ranges: np.ndarray, grid: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the closest point of each cell, in order, and its neighbours among them. `grid` starts as -1."""
    chosen, found = np.empty(len(cells), np.int32), np.empty((len(cells), 4), np.int32)
    for i in range(len(cells)):
        holder = grid[cells[i]]
        if holder < 0 or ranges[i] < ranges[holder]:
            grid[cells[i]] = i
    count = 0
    for cell in range(len(grid)):
        if grid[cell] >= 0:
            chosen[count] = grid[cell]
            grid[cell] = count
            count += 1
    for i in range(count):
        cell = cells[chosen[i]]
        for side in range(4):
            probe, neighbour = 0, -1
            while neighbour < 0 and offsets[side, probe] != 0:
                neighbour = grid[cell + offsets[side, probe]]
                probe += 1
            found[i, side] = neighbour
    return chosen[:count], found[:count]
