"""The edges in a scan that a camera should see too: silhouettes, and steps in reflectivity."""

import cv2
import numpy as np

from ....compute.compiled import kernel
from .range_image import EAST, NORTH, SOUTH, WEST, RangeImage

HOLE_STEPS = 4.5  # a line that misses this many returns has met the sky, or glass
EVEN_SHARE = 0.7  # of the returns must follow each other evenly, for a missing one to mean anything
# The weights follow how well each class of edge agrees with images, over eight makes of scanner.
LONE_WEIGHT = 0.22  # an edge that no neighbouring line confirms is mostly foliage
PAINT_WEIGHT, LEVEL_WEIGHT = 1.3, 0.45  # edges between scan lines are long and alike, so they often match by chance
MIN_STRENGTH, MIN_WEIGHT_SHARE = 0.1, 0.1  # of a full edge and of the strongest; weaker ones cost time and add nothing
MAX_SLOPE = 0.08  # the share by which the range may grow from one return to the next on one surface
SPARSE_LINES, LINKED = np.radians(0.8), 0.3  # links across wider gaps, or weaker ones, are mostly chance
LEVEL_SLOPE = 0.15  # the steepest ground that road paint lies on
DENSITY_CELL, DENSITY_FLOOR = np.radians(2), 0.2  # of the density by which weights are normalised
LABEL_WEIGHTS = np.outer((1, PAINT_WEIGHT), (1, 1, LEVEL_WEIGHT, LEVEL_WEIGHT)).astype(np.float32).ravel()
# A silhouette is a depth discontinuity, and paint a step in reflectivity. Tops and bottoms are silhouettes too, which
# beam divergence shifts differently.
SILHOUETTE, PAINT, TOP, BOTTOM = EDGE_KINDS = range(4)
# A beam that only grazes an object still returns from it, so a silhouette lies this far inside its last return's
# half-step. Scanners of eight makes give up to twice this, and the fit estimates the rest.
BEAM_RADIUS = np.float32(np.radians(0.05))
FULL = 255  # strengths are bytes, so that their table stays in the cache
RANGE_NOISE_M, RANGE_NOISE_SHARE = 0.06, 0.012  # a depth jump of up to their sum is no edge at all
FULL_JUMP_SHARE = 0.25  # a background this much farther is as good as the sky
LINE_SPAN = 40  # returns each way, over which a laser's own gain is averaged
PAINT_FLOOR, PAINT_FULL = 0.08, 0.45  # the steps in the rank of reflectivity that start to count, and count in full
MAX_SLIDES = (3, 1)  # how many returns an edge may move sideways from one line, or one column, to the next
SLIDE_COST, MAX_RUN = 0.15, 60  # the strength that each slide costs, and the most returns that a link spans


def find_edges(image: RangeImage, reflectivity: np.ndarray, count: float, up: np.ndarray, road: np.ndarray) -> tuple:
    """Return the points, normals, weights, gaps and kinds (see `ScanEdges`) of about the `count` strongest edges.

    A sixth array holds their returns' indices. They, `up` and the road's direction are in the scanner's frame.
    """
    rays, ranges, neighbours = image.rays, image.ranges, image.neighbours
    steps, wide_steps = np.array([_angular_steps(image, side) for side in (EAST, NORTH)], np.float32).T.copy()
    ranks = _ranks(reflectivity[image.source])
    strength = np.zeros((len(rays), 8), np.uint8)
    hole = HOLE_STEPS * wide_steps[0] if _has_even_lines(image, steps[0]) else np.float32(np.inf)
    line_means = _running_line_means(ranks, neighbours)
    _mark_edges(rays, ranges, ranks, line_means, neighbours, hole, *_field_of_view(rays), strength)
    index, label = np.divmod(np.flatnonzero(strength.ravel() > int(MIN_STRENGTH * FULL)), 8)
    ends, support = np.empty((len(index), 2), np.int64), np.zeros(len(index), np.float32)
    _follow_edges(index, label, ranges, neighbours, strength, ends, support)
    kinds, sides = np.divmod(label, 4)
    # Road paint is too thin and too slanted to be followed across sparse lines, but it runs along the road.
    is_unlinked = (support < LINKED * FULL) | (steps[1] >= SPARSE_LINES)
    along_road = (kinds == PAINT) & (sides < NORTH) & is_unlinked
    along_road[along_road] = _on_level_ground(image, index[along_road], up)
    support[along_road] = strength[index[along_road], label[along_road]]
    weights = strength[index, label] * (LONE_WEIGHT + support / (2 * FULL)) / FULL
    weights *= LABEL_WEIGHTS[label]
    weights = (weights / _local_density(rays, index, weights)) ** 1.2
    kept = strongest(weights, count)
    index, kinds, sides, ends, weights, along_road = (a[kept] for a in (index, kinds, sides, ends, weights, along_road))

    ray, beyond, behind = rays[index], neighbours[index, sides], neighbours[index, sides ^ 1]
    outward = _directions(ray, sides)
    usual = np.maximum(steps[sides // 2], np.where(behind >= 0, _dot(ray - rays[behind], outward), 0))
    gaps = np.where(beyond >= 0, _dot(rays[beyond] - ray, outward), np.inf)
    gaps = np.where((kinds == PAINT) | (gaps < 1.5 * np.maximum(usual, wide_steps[sides // 2])), gaps, usual)
    # Inverse range is linear in angle on a plane: interpolate it for paint, and extend the near surface to its rim.
    receding = np.where(behind >= 0, ranges[behind] / ranges[index] - 1, 0)
    receding[abs(receding) >= MAX_SLOPE] = 0
    nearer = np.where(kinds == PAINT, ranges[index] / ranges[beyond] - 1, receding)
    depth = ranges[index] / (1 + nearer / 2)
    to_edge = gaps / 2 - np.where(kinds == SILHOUETTE, BEAM_RADIUS, 0)
    points = (ray + outward * to_edge[:, None]) * depth[:, None]
    normals = np.cross(np.where(along_road[:, None], road, rays[ends[:, 0]] - rays[ends[:, 1]]), ray)
    normals = normals * np.sign(_dot(normals, outward))[:, None] + outward * steps[sides // 2, None]
    normals /= np.linalg.norm(normals, axis=1)[:, None] + 1e-12
    gaps = gaps * _dot(normals, outward)
    kinds = np.where((kinds == SILHOUETTE) & (sides >= NORTH), np.where(sides == NORTH, TOP, BOTTOM), kinds)
    points, normals, weights, gaps = (values.astype(np.float32) for values in (points, normals, weights, gaps))
    return points, normals, weights, gaps, kinds.astype(np.uint8), image.source[index]


def strongest(weights: np.ndarray, count: float) -> np.ndarray:
    """Return the indices, in order, of about the `count` largest weights that are worth keeping."""
    if not len(weights):
        return np.empty(0, int)
    some = np.sort(weights[:: len(weights) // 2000 + 1])
    last, strong = (some[int(share * (len(some) - 1))] for share in (max(0, 1 - count / len(weights)), 0.95))
    return np.flatnonzero(weights >= max(last, MIN_WEIGHT_SHARE * strong))


def _on_level_ground(image: RangeImage, index: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Mark those of these returns that lie below the scanner, level with the next line's."""
    above = image.neighbours[index, NORTH]
    points, beyond = (image.rays[some] * image.ranges[some, None] for some in (index, above))
    step = beyond - points
    return (above >= 0) & (points @ up < 0) & ((step @ up) ** 2 < LEVEL_SLOPE**2 * _dot(step, step))


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


def _directions(rays: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Return the unit vector from each ray towards one of its sides."""
    east = np.stack([-rays[:, 1], rays[:, 0], np.zeros_like(rays[:, 0])], 1)
    east /= np.linalg.norm(east, axis=1)[:, None] + 1e-9
    signs = (1 - 2 * (sides % 2)).astype(np.float32)
    return np.where((sides >= NORTH)[:, None], np.cross(rays, east), east) * signs[:, None]


def _angular_steps(image: RangeImage, side: int) -> np.ndarray:
    """Return the median and the 90th percentile of the angle to the neighbour on that side."""
    some = np.flatnonzero(image.neighbours[::16, side] >= 0) * 16
    angles = np.linalg.norm(image.rays[some] - image.rays[image.neighbours[some, side]], axis=1)
    return np.quantile(angles, (0.5, 0.9)) if len(some) else np.full(2, 0.01)


def _has_even_lines(image: RangeImage, step: float) -> bool:
    """Return whether returns follow each other evenly along level lines, so that a missing one means something."""
    beside = image.rays[image.neighbours[::16, EAST]] - image.rays[::16]
    even = (np.linalg.norm(beside, axis=1) < 2.2 * step) & (np.abs(beside[:, 2]) < 0.4 * step)
    return even.sum() > EVEN_SHARE * len(even)


def _field_of_view(rays: np.ndarray) -> tuple[np.float32, np.ndarray]:
    """Return the sine of the highest elevation, and which degrees of azimuth have returns."""
    some = rays[::8]
    degrees = (np.degrees(np.arctan2(some[:, 1], some[:, 0])) + 360).astype(int) % 360
    return np.float32(np.quantile(some[:, 2], 0.995) if len(some) else 0), np.bincount(degrees, minlength=360) > 0


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return each value's rank from 0 to 1, which makes every scale of reflectivity alike."""
    values = np.nan_to_num(values, posinf=0, neginf=0).astype(np.float64)
    low, high = np.quantile(values[::16], (0.002, 0.998)) if len(values) else (0, 0)
    levels = np.clip((values - low) * (4095 / (high - low) if high > low else 0), 0, 4095).astype(np.intp)
    counts = np.bincount(levels)
    return ((np.cumsum(counts) - counts / 2) / max(1, len(values))).astype(np.float32)[levels]


def _local_density(rays: np.ndarray, index: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the RMS weight of the edges around each edge, so that a hedge counts no more than a pole."""
    columns, rows = round(2 * np.pi / DENSITY_CELL), round(np.pi / DENSITY_CELL)

    def cells(ray: np.ndarray) -> np.ndarray:
        row = np.minimum((np.arccos(np.clip(ray[:, 2], -1, 1)) / DENSITY_CELL).astype(int), rows - 1)
        return row * columns + ((np.arctan2(ray[:, 1], ray[:, 0]) + np.pi) / DENSITY_CELL).astype(int) % columns

    def blurred_sum(where: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        total = np.bincount(where, values, rows * columns).astype(np.float32)
        return cv2.GaussianBlur(total.reshape(rows, columns), (0, 0), 1).ravel()

    where = cells(rays[index])
    power = blurred_sum(where, weights**2)[where] / (4 * blurred_sum(cells(rays[::4]), None)[where] + 1)
    return np.sqrt(power + DENSITY_FLOOR * (weights**2).sum() / max(1, len(rays)) + 1e-9)


@kernel
def _running_line_means(ranks: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Return the running mean of the reflectivity's rank along each return's scan line."""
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
def _mark_edges(
    rays: np.ndarray, ranges: np.ndarray, ranks: np.ndarray, line_means: np.ndarray, neighbours: np.ndarray,
    hole: float, top: float, has_returns: np.ndarray, strength: np.ndarray,
) -> None:  # fmt: skip
    """Fill strength[i, 4·kind + side], from 0 to FULL, where return i is the nearer or brighter one at an edge.

    A gap wider than the angle `hole` is the sky. `top` and `has_returns` describe the scanner's field of view.
    """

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
                    strength[i, side] = FULL * (upright and rays[i, 2] + 1.5 * back < top)
                else:
                    degree = int(np.degrees(np.arctan2(rays[i, 1], rays[i, 0])) + 360 + (2 if side == EAST else -2))
                    strength[i, side] = FULL * (back < hole / 2 and has_returns[degree % 360])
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
                        strength[i, side] = FULL * min(1.0, np.sqrt(excess / (FULL_JUMP_SHARE * near)))
                    continue
            drop = ranks[i] - ranks[beyond]
            if drop > PAINT_FLOOR / 2 and behind >= 0 and further >= 0:
                before, after = ranks[behind] - ranks[i], ranks[beyond] - ranks[further]
                wide = drop + (before + after) / 2
                if side >= NORTH:  # each laser has a gain of its own: a step must stand out along its line too
                    wide = min(wide, drop - line_means[i] + line_means[beyond])
                if drop > before and drop >= after and wide > PAINT_FLOOR:
                    strength[i, 4 + side] = FULL * min(1.0, (wide - PAINT_FLOOR) / PAINT_FULL)


@kernel
def _follow_edges(
    index: np.ndarray, label: np.ndarray, ranges: np.ndarray, neighbours: np.ndarray, strength: np.ndarray,
    ends: np.ndarray, support: np.ndarray,
) -> None:  # fmt: skip
    """Fill `ends` with the returns whose edges continue each edge either way, and `support` with their strength."""
    for n in range(len(index)):
        at, kind, side = index[n], label[n] // 4, label[n] % 4
        for way in range(2):
            onward = (NORTH if side < NORTH else EAST) + way
            best, ends[n, way] = 0.0, at
            for slide in range(2):
                other, slid = neighbours[at, onward], 0
                for run in range(MAX_RUN):
                    if other < 0 or slid > MAX_SLIDES[side // 2] or best >= FULL * (1 - SLIDE_COST * slid):
                        break
                    match = strength[other, label[n]] * (1 - SLIDE_COST * slid)
                    if match > best and kind == SILHOUETTE:
                        match *= 1 - abs(ranges[other] - ranges[at]) / (0.3 + (0.03 + 0.004 * run) * ranges[at])
                    if match > best:
                        best, ends[n, way] = match, other
                    # A shallow edge runs between two lines for a while before it crosses the next: follow it for free.
                    slid += 1
                    if side < NORTH and best == 0:
                        inside = other if slide == 0 else neighbours[other, onward ^ 1]
                        slid -= inside >= 0 and strength[inside, 4 * kind + (onward ^ 1 ^ slide)] > 0
                    other = neighbours[other, side ^ slide]
            support[n] += best
