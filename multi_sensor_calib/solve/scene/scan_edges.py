"""The edges in a scan that a camera should see too: silhouettes, and steps in reflectivity."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..compiled import kernel
from .panorama import EAST, NORTH, SOUTH, WEST, Panorama

SILHOUETTE, PAINT, TOP, BOTTOM = range(4)  # the last two are silhouettes too, which a beam's width shifts differently
RANGE_NOISE_M = 0.06  # with the next, the depth jump that is no edge at all
RANGE_NOISE_SHARE = 0.012
FULL_JUMP_SHARE = 0.25  # a background this much farther is as good as the sky
HOLE_STEPS = 4.5  # a line that misses this many returns has met the sky, or glass
EVEN_SHARE = 0.7
LINE_SPAN = 40
PAINT_FLOOR = 0.08  # steps in the rank of reflectivity: smaller ones are noise,
PAINT_FULL = 0.45  # and from here they count in full
# The weights follow how well each class of edge agrees with images, over eight makes of scanner.
LONE_WEIGHT = 0.22  # an edge that no neighbouring line confirms is mostly foliage
PAINT_WEIGHT = 1.3
LEVEL_WEIGHT = 0.45  # edges between scan lines are long and alike, so they often match by chance
WEAKEST = 0.1  # of the strongest; weaker edges cost time and add nothing
MOST_SLOPE = 0.08  # the share by which the range may grow from one return to the next on one surface
CROWD_CELL = np.radians(2)
CROWD_FLOOR = 0.2
SLIDES = (3, 1)  # how many returns an edge may move sideways from one line, or one column, to the next
SLIDE_COST = 0.15
LONGEST_RUN = 60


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


def find_edges(view: Panorama, reflectivity: np.ndarray, most: float) -> Edges:
    """About the `most` strongest, in the scanner's frame."""
    rays, ranges, neighbours = view.rays, view.ranges, view.neighbours
    steps, wide_steps = np.array([_steps(view, side) for side in (EAST, NORTH)], np.float32).T.copy()
    ranks = _ranks(reflectivity[view.source])
    strength = np.zeros((len(rays), 8), np.float32)
    hole = HOLE_STEPS * wide_steps[0] if _has_even_lines(view, steps[0]) else np.float32(np.inf)
    _mark(rays, ranges, ranks, _line_means(ranks, neighbours), neighbours, hole, *_field_of_view(rays), strength)
    index, label = np.divmod(np.flatnonzero(strength), 8)
    ends, support = np.empty((len(index), 2), np.int64), np.zeros(len(index), np.float32)
    _follow(index, label, ranges, neighbours, strength, ends, support)
    kinds, sides = np.divmod(label, 4)
    weights = strength[index, label] * (LONE_WEIGHT + support / 2)
    weights *= np.where(kinds == PAINT, PAINT_WEIGHT, 1) * np.where(sides >= NORTH, LEVEL_WEIGHT, 1)
    weights = (weights / _crowding(rays, index, weights)) ** 1.2
    kept = strongest(weights, most)
    index, kinds, sides, ends, weights = index[kept], kinds[kept], sides[kept], ends[kept], weights[kept]

    ray, beyond, behind = rays[index], neighbours[index, sides], neighbours[index, sides ^ 1]
    outward = _directions(ray, sides)
    usual = np.maximum(steps[sides // 2], np.where(behind >= 0, _dot(ray - rays[behind], outward), 0))
    gaps = np.where(beyond >= 0, _dot(rays[beyond] - ray, outward), np.inf)
    gaps = np.where((kinds == PAINT) | (gaps < 1.5 * np.maximum(usual, wide_steps[sides // 2])), gaps, usual)
    # Inverse range is linear in angle on a plane: interpolate it for paint, and extend the near surface to its rim.
    receding = np.where(behind >= 0, ranges[behind] / ranges[index] - 1, 0)
    nearer = np.where(kinds == PAINT, ranges[index] / ranges[beyond] - 1, np.where(abs(receding) < MOST_SLOPE, receding, 0))
    depth = ranges[index] / (1 + nearer / 2)
    points = (ray + outward * (gaps / 2)[:, None]) * depth[:, None]
    across = np.cross(rays[ends[:, 0]] - rays[ends[:, 1]], ray)
    across = across * np.sign(_dot(across, outward))[:, None] + outward * steps[sides // 2, None]
    across /= np.linalg.norm(across, axis=1)[:, None] + 1e-12
    gaps = gaps * _dot(across, outward)
    kinds = np.where((kinds == SILHOUETTE) & (sides >= NORTH), TOP + sides - NORTH, kinds)
    return Edges(*(a.astype(np.float32) for a in (points, across, weights, gaps)), kinds, view.source[index])


def strongest(weights: np.ndarray, most: float) -> np.ndarray:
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


def _steps(view: Panorama, side: int) -> np.ndarray:
    """The usual angle to the neighbour on that side, and a wide one; they differ where returns are scattered."""
    some = np.flatnonzero(view.neighbours[::16, side] >= 0) * 16
    angles = np.linalg.norm(view.rays[some] - view.rays[view.neighbours[some, side]], axis=1)
    return np.quantile(angles, (0.5, 0.9)) if len(some) else np.full(2, 0.01)


def _has_even_lines(view: Panorama, step: float) -> bool:
    """Whether returns follow each other evenly along level lines, so that a missing one means something."""
    beside = view.rays[view.neighbours[::16, EAST]] - view.rays[::16]
    even = (np.linalg.norm(beside, axis=1) < 2.2 * step) & (np.abs(beside[:, 2]) < 0.4 * step)
    return even.sum() > EVEN_SHARE * len(even)


def _field_of_view(rays: np.ndarray) -> tuple[np.float32, np.ndarray]:
    """The sine of the highest elevation, and which degrees of azimuth have returns."""
    some = rays[::8]
    degrees = (np.degrees(np.arctan2(some[:, 1], some[:, 0])) + 360).astype(int) % 360
    return np.float32(np.quantile(some[:, 2], 0.995) if len(some) else 0), np.bincount(degrees, minlength=360) > 0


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
def _line_means(ranks: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The mean rank along each return's scan line, over about LINE_SPAN returns each way."""
    eastward, westward = ranks.copy(), ranks.copy()
    for i in range(len(ranks)):
        j = len(ranks) - 1 - i
        if neighbours[i, WEST] >= 0:
            eastward[i] += (eastward[neighbours[i, WEST]] - ranks[i]) * (1 - 1 / LINE_SPAN)
        if neighbours[j, EAST] >= 0:
            westward[j] += (westward[neighbours[j, EAST]] - ranks[j]) * (1 - 1 / LINE_SPAN)
    for i in range(len(ranks)):
        eastward[i] = (eastward[i] + westward[i]) / 2
    return eastward


@kernel
def _mark(
    rays: np.ndarray,
    ranges: np.ndarray,
    ranks: np.ndarray,
    line_means: np.ndarray,
    neighbours: np.ndarray,
    hole: float,
    top: float,
    covered: np.ndarray,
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
            if beyond < 0 or (side < NORTH and angle(i, beyond) > hole and ranges[beyond] > near - noise):
                if behind < 0 or side == SOUTH or hole == np.inf:
                    continue
                # Nothing came back: the sky, unless the scanner's view ends here or the ground runs out of range.
                back = angle(i, behind)
                upright = abs(near - ranges[behind]) < 3 * back * near + noise
                if side == NORTH:
                    strength[i, side] = upright and rays[i, 2] + 1.5 * back < top
                else:
                    degree = int(np.degrees(np.arctan2(rays[i, 1], rays[i, 0])) + 360 + (2 if side == EAST else -2))
                    strength[i, side] = back < hole / 2 and covered[degree % 360]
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
                if side >= NORTH:  # each laser has a gain of its own: a step must stand out along its line too
                    wide = min(wide, drop - line_means[i] + line_means[beyond])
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
        at, kind, side = index[n], label[n] // 4, label[n] % 4
        for way in range(2):
            onward, best, ends[n, way] = (NORTH if side < NORTH else EAST) + way, 0.0, at
            for slide in range(2):
                other, slid = neighbours[at, onward], 0
                for run in range(LONGEST_RUN):
                    if other < 0 or slid > SLIDES[side // 2]:
                        break
                    match = strength[other, label[n]] * (1 - SLIDE_COST * slid)
                    if kind == SILHOUETTE:
                        match *= 1 - abs(ranges[other] - ranges[at]) / (0.3 + (0.03 + 0.004 * run) * ranges[at])
                    if match > best:
                        best, ends[n, way] = match, other
                    # A shallow edge runs between two lines for a while before it crosses the next: follow it for free.
                    inside = other if slide == 0 else neighbours[other, onward ^ 1]
                    between = inside >= 0 and strength[inside, 4 * kind + (onward ^ 1 ^ slide)] > 0
                    slid += not (between and side < NORTH and best == 0)
                    other = neighbours[other, side ^ slide]
            support[n] += best
