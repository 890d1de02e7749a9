"""The edges in a scan that a camera should see too: silhouettes, and steps in reflectivity."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..compiled import kernel
from .panorama import EAST, NORTH, SOUTH, Panorama

SILHOUETTE, PAINT = 0, 1
RANGE_NOISE_M = 0.06  # with the next, the depth jump that is no edge at all
RANGE_NOISE_SHARE = 0.012
FULL_JUMP_SHARE = 0.25  # a background this much farther is as good as the sky
PAINT_FLOOR = 0.08  # steps in the rank of reflectivity: smaller ones are noise,
PAINT_FULL = 0.45  # and from here they count in full
# The weights follow how well each class of edge agrees with images, over eight makes of scanner.
LONE_WEIGHT = 0.12  # an edge that no neighbouring line confirms is mostly foliage
PAINT_WEIGHT = 1.3
LEVEL_WEIGHT = 0.55  # edges between scan lines are long and alike, so they often match by chance
MOST_EDGES = 14_000  # with the next: weaker edges cost time and add nothing
WEAKEST = 0.1  # of the strongest
CROWD_CELL = np.radians(2)
CROWD_FLOOR = 0.2
SLIDES = (3, 1)  # how many returns an edge may move sideways from one line, or one column, to the next
SLIDE_COST = 0.15


@dataclass(frozen=True, eq=False)
class Edges:
    """Short pieces of edge. `across` is the unit normal on the sphere, pointing away from the nearer or brighter side.

    The true edge lies within half of `gap` (radians) of the point, along that normal. `source` indexes the scan.
    """

    points: np.ndarray
    across: np.ndarray
    weights: np.ndarray
    gaps: np.ndarray
    kinds: np.ndarray
    source: np.ndarray


def find_edges(view: Panorama, reflectivity: np.ndarray) -> Edges:
    """In the scanner's frame."""
    rays, ranges, neighbours = view.rays, view.ranges, view.neighbours
    steps = np.array([_usual_step(view, side) for side in (EAST, NORTH)], np.float32)
    top = np.float32(np.quantile(rays[::16, 2], 0.995) if len(rays) else 0)
    strength = np.zeros((len(rays), 8), np.float32)
    _mark(rays, ranges, _ranks(reflectivity[view.source]), neighbours, steps, top, strength)
    index, label = np.divmod(np.flatnonzero(strength), 8)
    ends, support = np.empty((len(index), 2), np.int64), np.zeros(len(index), np.float32)
    _follow(index, label, ranges, neighbours, strength, ends, support)
    kinds, sides = np.divmod(label, 4)
    weights = strength[index, label] * (LONE_WEIGHT + support / 2)
    weights *= np.where(kinds == PAINT, PAINT_WEIGHT, 1) * np.where(sides >= NORTH, LEVEL_WEIGHT, 1)
    weights = (weights / _crowding(rays, index, weights)) ** 1.2
    kept = strongest(weights, MOST_EDGES)
    index, kinds, sides, ends, weights = index[kept], kinds[kept], sides[kept], ends[kept], weights[kept]

    ray, beyond, behind = rays[index], neighbours[index, sides], neighbours[index, sides ^ 1]
    outward = _directions(ray, sides)
    usual = np.maximum(steps[sides // 2], np.where(behind >= 0, _dot(ray - rays[behind], outward), 0))
    gaps = np.where(beyond >= 0, _dot(rays[beyond] - ray, outward), np.inf)
    gaps = np.where((kinds == PAINT) | (gaps < 1.5 * usual), gaps, usual)
    depth = np.where(kinds == PAINT, 2 / (1 / ranges[index] + 1 / ranges[beyond]), ranges[index])
    points = (ray + outward * (gaps / 2)[:, None]) * depth[:, None]
    across = np.cross(rays[ends[:, 0]] - rays[ends[:, 1]], ray)
    across = across * np.sign(_dot(across, outward))[:, None] + outward * steps[sides // 2, None]
    across /= np.linalg.norm(across, axis=1)[:, None] + 1e-12
    gaps = gaps * _dot(across, outward)
    return Edges(*(a.astype(np.float32) for a in (points, across, weights, gaps)), kinds, view.source[index])


def strongest(weights: np.ndarray, most: int) -> np.ndarray:
    """The indices, in order, of about the `most` largest weights that are worth keeping."""
    if not len(weights):
        return np.empty(0, int)
    last, strong = np.quantile(weights, (max(0, 1 - most / len(weights)), 0.95))
    return np.flatnonzero(weights >= max(last, WEAKEST * strong))


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


def _directions(rays: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The unit vector from each ray towards one of its sides."""
    east = np.stack([-rays[:, 1], rays[:, 0], np.zeros_like(rays[:, 0])], 1)
    east /= np.linalg.norm(east, axis=1)[:, None] + 1e-9
    return np.where((sides >= NORTH)[:, None], np.cross(rays, east), east) * (1 - 2 * (sides % 2))[:, None]


def _usual_step(view: Panorama, side: int) -> float:
    """The median angle to the neighbour on that side."""
    some = np.flatnonzero(view.neighbours[::16, side] >= 0) * 16
    angles = np.linalg.norm(view.rays[some] - view.rays[view.neighbours[some, side]], axis=1)
    return float(np.median(angles)) if len(some) else 0.01


def _ranks(values: np.ndarray) -> np.ndarray:
    """Each value's rank from 0 to 1, which makes every scale of reflectivity alike."""
    values = np.nan_to_num(values, posinf=0, neginf=0).astype(np.float64)
    low, high = np.quantile(values[::16], (0.002, 0.998)) if len(values) else (0, 0)
    levels = np.clip((values - low) * (4095 / (high - low) if high > low else 0), 0, 4095).astype(np.intp)
    counts = np.bincount(levels)
    return ((np.cumsum(counts) - counts / 2) / max(1, len(values))).astype(np.float32)[levels]


def _crowding(rays: np.ndarray, index: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The RMS weight of the edges around each edge, so that a hedge counts no more than a pole."""
    columns, rows = round(2 * np.pi / CROWD_CELL), round(np.pi / CROWD_CELL)

    def cells(ray: np.ndarray) -> np.ndarray:
        row = np.minimum((np.arccos(np.clip(ray[:, 2], -1, 1)) / CROWD_CELL).astype(int), rows - 1)
        return row * columns + ((np.arctan2(ray[:, 1], ray[:, 0]) + np.pi) / CROWD_CELL).astype(int) % columns

    def spread(where: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        total = np.bincount(where, values, rows * columns).astype(np.float32)
        return cv2.GaussianBlur(total.reshape(rows, columns), (0, 0), 1).ravel()

    where = cells(rays[index])
    power = spread(where, weights**2)[where] / (4 * spread(cells(rays[::4]), None)[where] + 1)
    return np.sqrt(power + CROWD_FLOOR * (weights**2).sum() / max(1, len(rays)) + 1e-9)


@kernel
def _mark(
    rays: np.ndarray,
    ranges: np.ndarray,
    ranks: np.ndarray,
    neighbours: np.ndarray,
    steps: np.ndarray,
    top: float,
    strength: np.ndarray,
) -> None:
    """Fill strength[i, 4·kind + side], from 0 to 1, where return i is the nearer or brighter one at an edge."""

    def angle(a: int, b: int) -> float:
        return np.sqrt((rays[a, 0] - rays[b, 0]) ** 2 + (rays[a, 1] - rays[b, 1]) ** 2 + (rays[a, 2] - rays[b, 2]) ** 2)

    for i in range(len(ranges)):
        near = ranges[i]
        noise = RANGE_NOISE_M + RANGE_NOISE_SHARE * near
        for side in range(4):
            beyond, behind = neighbours[i, side], neighbours[i, side ^ 1]
            if beyond < 0:
                if behind < 0 or side == SOUTH:
                    continue
                # Nothing came back: the sky, unless the scanner's view ends here or the ground runs out of range.
                back = angle(i, behind)
                upright = abs(near - ranges[behind]) < 3 * back * near + noise
                if side != NORTH or (upright and rays[i, 2] + 1.5 * back < top):
                    strength[i, side] = 1
                continue
            far, further = ranges[beyond], neighbours[beyond, side]
            jump = far - near
            if abs(jump) > noise:
                # Inverse range is linear in angle on a plane: extrapolate it from either side.
                gap, change = angle(i, beyond), 1 / near - 1 / far
                miss = abs(change)
                if behind >= 0:
                    miss = min(miss, abs(change - (1 / ranges[behind] - 1 / near) * gap / angle(i, behind)))
                if further >= 0:
                    miss = min(miss, abs(change - (1 / far - 1 / ranges[further]) * gap / angle(beyond, further)))
                excess = miss * near * far - noise
                if excess > 0:
                    if jump > 0:
                        strength[i, side] = min(1.0, np.sqrt(excess / (FULL_JUMP_SHARE * near)))
                    continue
            drop = ranks[i] - ranks[beyond]
            if drop > PAINT_FLOOR / 2 and behind >= 0 and further >= 0:
                before, after = ranks[behind] - ranks[i], ranks[beyond] - ranks[further]
                wide = drop + (before + after) / 2
                if drop > before and drop >= after and wide > PAINT_FLOOR:
                    strength[i, 4 + side] = min(1.0, (wide - PAINT_FLOOR) / PAINT_FULL)


@kernel
def _follow(
    index: np.ndarray,
    label: np.ndarray,
    ranges: np.ndarray,
    neighbours: np.ndarray,
    strength: np.ndarray,
    ends: np.ndarray,
    support: np.ndarray,
) -> None:
    """Find the like edge that continues each edge at either end, and their summed strength."""
    for n in range(len(index)):
        kind, side = label[n] // 4, label[n] % 4
        at = index[n]
        for way in range(2):
            best, ends[n, way] = 0.0, at
            for slide in range(2):
                other = neighbours[at, (NORTH if side < NORTH else EAST) + way]
                for slid in range(SLIDES[side // 2] + 1):
                    if other < 0:
                        break
                    match = strength[other, label[n]] * (1 - SLIDE_COST * slid)
                    if kind == SILHOUETTE:
                        match *= 1 - abs(ranges[other] - ranges[at]) / (0.3 + 0.03 * ranges[at])
                    if match > best:
                        best, ends[n, way] = match, other
                    other = neighbours[other, side ^ slide]
            support[n] += best
