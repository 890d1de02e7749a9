"""The nearest maximum of the edge score from each of many starts, by a compiled BFGS method.

A search makes thousands of these over the pose alone, which the general optimiser is too slow for.
"""

from collections.abc import Sequence

import numpy as np

from ....compute.compiled import f32, kernel
from ....compute.parallel import parallel_map
from ...frontend.edges.image_edges import DIRECTIONS
from ...problem.edges.alignment import MIN_RANGE_M, AlignmentLevel, Hypothesis
from ...problem.edges.lookup import interpolate

STARTS_PER_TASK = 8
MARGIN_PX = 6  # edges this far outside the grid may come into view on the way
# Steps are measured by how far they move the edges, in pixels (RMS), which evens out the score's ridges.
PEAK_WIDTH_PX, MIN_STEP_PX, MAX_STEP_PX = 1.5, 0.04, 1.2
METRIC_FLOOR = (0.01, 0.01, 0.01, 1e-4, 1e-4, 1e-4)  # keeps a step finite along an axis that moves no edge
POWER_FLOOR = 0.03  # of all edges' power: a small overlap must not score well by luck
# Edges in one patch meet the same edge of the image. Patches lie along their direction's edges: their widths, and area.
PATCH_WIDTHS, PATCH_AREA = (3, 7, 16, 7), 48


def maximise(level: AlignmentLevel, starts: Sequence[np.ndarray] | np.ndarray, iterations: int) -> list[Hypothesis]:
    """Return the local maximum above each start T_cloud_camera, in their order. Zero iterations only score them."""
    poses = np.array(starts, np.float64).reshape(-1, 4, 4)
    grid = np.array([*level.grid.centre, 1 / level.grid.pixel_angle])
    data = level.packed_edges, level.edges.frames, level.maps, grid
    tasks = [poses[first : first + STARTS_PER_TASK] for first in range(0, len(poses), STARTS_PER_TASK)]
    scores = np.concatenate([[], *parallel_map(lambda some: _maximise(*data, some, iterations), tasks)])
    return [Hypothesis(pose, level.deskew, float(score)) for pose, score in zip(poses, scores, strict=True)]


def distinct(maxima: Sequence[Hypothesis], count: int, degrees: float, metres: float) -> list[Hypothesis]:
    """Return the `count` best, best first, suppressing those that are within both distances of a better one."""
    ranked = sorted(maxima, key=lambda maximum: -maximum.score)
    poses = np.array([maximum.pose for maximum in ranked]).reshape(-1, 4, 4)
    rotations, positions = poses[:, :3, :3].reshape(-1, 9), poses[:, :3, 3]
    kept, is_left = list[Hypothesis](), np.ones(len(ranked), bool)
    while is_left.any() and len(kept) < count:
        best = int(is_left.argmax())
        kept.append(ranked[best])
        is_rotated = rotations @ rotations[best] < 1 + 2 * np.cos(np.radians(degrees))
        is_left &= is_rotated | (((positions - positions[best]) ** 2).sum(1) > metres**2)
    return kept


def highest(maxima: Sequence[Hypothesis]) -> Hypothesis:
    return max(maxima, key=lambda maximum: maximum.score)


@kernel
def _direction(x: float, y: float) -> int:
    """Return the map's direction nearest to that of a gradient."""
    straight, slanted = x * x - y * y, 2 * x * y
    if abs(straight) > abs(slanted):
        return 0 if straight > 0 else 2
    return 1 if slanted > 0 else 3


@kernel
def _maximise(
    edges: np.ndarray, frames: np.ndarray, maps: np.ndarray, grid: np.ndarray, poses: np.ndarray, iterations: int
) -> np.ndarray:
    """Move each pose T_cloud_camera (K, 4, 4) uphill, in place, and return its score over the root of its edges' power.

    `edges` (7, N) are points, normals and weights; `grid` is the axis's pixel and the pixels per radian.
    """
    visible, starts = np.empty((4, len(frames)), np.float32), np.empty(len(frames), np.int64)
    pixels, samples = np.empty((2, len(frames)), np.float32), np.empty((3, len(frames)), np.float32)
    scores, gradient, trial_gradient, step = np.zeros(len(poses)), np.zeros(6), np.zeros(6), np.zeros(6)
    patches = np.zeros(maps.size // PATCH_AREA + maps.shape[2] * DIRECTIONS, np.float32)
    metric, inverse = np.empty((6, 6)), np.empty((6, 6))
    for k in range(len(poses)):
        count, power = _gather(edges, frames, maps, grid, poses[k], visible, starts, metric)
        _invert(metric, inverse)
        motion, trial, best, length = np.zeros((3, 4)), np.zeros((3, 4)), 0.0, 1.0
        for i in range(3):
            motion[i, i] = 1
        for iteration in range(iterations + 1):
            _compose_step(motion, step, 0.0 if iteration == 0 else length, trial)
            score = _score(visible, starts, count, maps, grid, trial, pixels, samples, trial_gradient)
            if iteration == 0:
                for i in range(36):
                    inverse[i // 6, i % 6] *= PEAK_WIDTH_PX**2 / max(score, 3 * np.sqrt(power))
            else:
                _bfgs_update(inverse, step, length, gradient, trial_gradient)
            gained = iteration == 0 or score > best
            if gained:
                best = score
                motion, trial = trial, motion
                gradient, trial_gradient = trial_gradient, gradient
            limit = MAX_STEP_PX if gained else 0.5 * length * _metric_length(metric, step)
            for i in range(6):
                step[i] = 0
                for j in range(6):
                    step[i] += inverse[i, j] * gradient[j]
            size = _metric_length(metric, step)
            length = min(1.0, limit / (size + 1e-12))
            if length * size < MIN_STEP_PX:
                break
        _move_camera(poses[k], motion)
        scores[k] = best / np.sqrt(_correlated_power(visible, starts, count, maps, pixels, patches) + power)
    return scores


@kernel
def _gather(
    edges: np.ndarray, frames: np.ndarray, maps: np.ndarray, grid: np.ndarray, pose: np.ndarray, visible: np.ndarray,
    starts: np.ndarray, metric: np.ndarray,
) -> tuple[int, float]:  # fmt: skip
    """Collect the edges in view, in the camera's frame; fill the metric of steps; return their count and power."""
    height, width = maps.shape[1:3]
    count, total, power, all_power, jacobian = 0, 1e-9, 0.0, 1e-9, np.empty(6)
    for i in range(36):
        metric[i // 6, i % 6] = 0
    for i in range(len(frames)):
        weight = edges[6, i]
        all_power += weight * weight
        a, b, c = edges[0, i] - pose[0, 3], edges[1, i] - pose[1, 3], edges[2, i] - pose[2, 3]
        x = a * pose[0, 0] + b * pose[1, 0] + c * pose[2, 0]
        y = a * pose[0, 1] + b * pose[1, 1] + c * pose[2, 1]
        z = a * pose[0, 2] + b * pose[1, 2] + c * pose[2, 2]
        distance = np.sqrt(x * x + y * y + z * z)
        scale = 1 / (distance + z + 1e-6)
        u, v = grid[0] + 2 * grid[2] * scale * x, grid[1] + 2 * grid[2] * scale * y
        outside = max(abs(u - width / 2) - width / 2, abs(v - height / 2) - height / 2)
        if not (outside < MARGIN_PX and distance > MIN_RANGE_M):
            continue
        a, b, c = edges[3, i], edges[4, i], edges[5, i]
        dx = a * pose[0, 0] + b * pose[1, 0] + c * pose[2, 0]
        dy = a * pose[0, 1] + b * pose[1, 1] + c * pose[2, 1]
        dz = a * pose[0, 2] + b * pose[1, 2] + c * pose[2, 2]
        starts[count] = frames[i] * height * width * DIRECTIONS + _direction(dx - x * scale * dz, dy - y * scale * dz)
        visible[0, count], visible[1, count], visible[2, count], visible[3, count] = x, y, z, weight
        power += weight * weight * (outside < 0)
        count += 1
        if count % 8 == 0:
            jacobian[0], jacobian[1], jacobian[2] = y * dz - z * dy, z * dx - x * dz, x * dy - y * dx
            jacobian[3], jacobian[4], jacobian[5] = dx, dy, dz
            total += weight
            for j in range(6):
                for m in range(6):
                    metric[j, m] += jacobian[j] * jacobian[m] * weight / (distance * distance)
    for j in range(6):
        metric[j, j] += METRIC_FLOOR[j] * total
        for m in range(6):
            metric[j, m] *= grid[2] ** 2 / total
    return count, power + POWER_FLOOR * all_power


@kernel
def _score(
    visible: np.ndarray, starts: np.ndarray, count: int, maps: np.ndarray, grid: np.ndarray, motion: np.ndarray,
    pixels: np.ndarray, samples: np.ndarray, gradient: np.ndarray,
) -> float:  # fmt: skip
    """Return the score once the points have moved by `motion` (3×4), and write its gradient by a further step."""
    xx, xy, xz, xt = f32(motion[0, 0]), f32(motion[0, 1]), f32(motion[0, 2]), f32(motion[0, 3])
    yx, yy, yz, yt = f32(motion[1, 0]), f32(motion[1, 1]), f32(motion[1, 2]), f32(motion[1, 3])
    zx, zy, zz, zt = f32(motion[2, 0]), f32(motion[2, 1]), f32(motion[2, 2]), f32(motion[2, 3])
    u0, v0, zoom = f32(grid[0]), f32(grid[1]), f32(2 * grid[2])

    def moved(i: int) -> tuple[float, float, float, float]:
        a, b, c = visible[0, i], visible[1, i], visible[2, i]
        x, y, z = xx * a + xy * b + xz * c + xt, yx * a + yy * b + yz * c + yt, zx * a + zy * b + zz * c + zt
        return x, y, z, np.sqrt(x * x + y * y + z * z) + f32(1e-4)

    for i in range(count):
        x, y, z, distance = moved(i)
        scale = zoom / (distance + z)
        pixels[0, i], pixels[1, i] = u0 + scale * x, v0 + scale * y
    flat, (height, width) = maps.reshape(-1), maps.shape[1:3]
    for i in range(count):
        u, v = pixels[0, i], pixels[1, i]
        samples[0, i], samples[1, i], samples[2, i] = interpolate(flat, width, height, DIRECTIONS, starts[i], u, v)
    total = rx = ry = rz = tx = ty = tz = f32(0)
    for i in range(count):
        x, y, z, distance = moved(i)
        scale = f32(1) / (distance + z)
        du, dv = visible[3, i] * zoom * scale * samples[1, i], visible[3, i] * zoom * scale * samples[2, i]
        radial = (du * x + dv * y) / distance
        gx, gy, gz = du - radial * scale * x, dv - radial * scale * y, -radial
        total += visible[3, i] * samples[0, i]
        rx, ry, rz = rx + (y * gz - z * gy), ry + (z * gx - x * gz), rz + (x * gy - y * gx)
        tx, ty, tz = tx + gx, ty + gy, tz + gz
    gradient[0], gradient[1], gradient[2], gradient[3], gradient[4], gradient[5] = rx, ry, rz, tx, ty, tz
    return total


@kernel
def _correlated_power(
    visible: np.ndarray, starts: np.ndarray, count: int, maps: np.ndarray, pixels: np.ndarray, patches: np.ndarray
) -> float:
    """Return what edges in one patch add to a wrong pose's variance. It overwrites `starts`."""
    height, width = maps.shape[1:3]
    power = 0.0
    for i in range(count):
        u, v, direction = pixels[0, i], pixels[1, i], starts[i] % DIRECTIONS
        if not (0 <= u < width - 1 and 0 <= v < height - 1):
            starts[i] = 0
            continue
        wide = PATCH_WIDTHS[direction]
        patch = starts[i] // (DIRECTIONS * PATCH_AREA) + int(v * wide / PATCH_AREA) * int(width / wide) + int(u / wide)
        starts[i] = min(patch * DIRECTIONS + direction, len(patches) - 1)
        power += 2 * visible[3, i] * patches[starts[i]]
        patches[starts[i]] += visible[3, i]
    for i in range(count):
        patches[starts[i]] = 0
    return power


@kernel
def _compose_step(motion: np.ndarray, step: np.ndarray, length: float, out: np.ndarray) -> None:
    """Write the 3×4 `motion`, followed by a small rotation (by Cayley's formula) and translation."""
    a, b, c = length * step[0] / 2, length * step[1] / 2, length * step[2] / 2
    scale = 2 / (1 + a * a + b * b + c * c)
    for j in range(4):
        x, y, z = motion[0, j], motion[1, j], motion[2, j]
        p, q, r = x + b * z - c * y, y + c * x - a * z, z + a * y - b * x
        out[0, j] = x + scale * (b * r - c * q)
        out[1, j] = y + scale * (c * p - a * r)
        out[2, j] = z + scale * (a * q - b * p)
    for i in range(3):
        out[i, 3] += length * step[3 + i]


@kernel
def _move_camera(pose: np.ndarray, motion: np.ndarray) -> None:
    """Multiply the pose by the inverse of `motion`, in place: the camera moves against its points."""
    for i in range(3):
        x, y, z = pose[i, 0], pose[i, 1], pose[i, 2]
        for j in range(3):
            pose[i, j] = x * motion[j, 0] + y * motion[j, 1] + z * motion[j, 2]
            pose[i, 3] -= pose[i, j] * motion[j, 3]


@kernel
def _metric_length(metric: np.ndarray, step: np.ndarray) -> float:
    square = 0.0
    for i in range(36):
        square += step[i // 6] * metric[i // 6, i % 6] * step[i % 6]
    return np.sqrt(max(square, 0.0))


@kernel
def _invert(matrix: np.ndarray, out: np.ndarray) -> None:
    """Write the inverse of a positive definite 6×6 matrix, by Gauss-Jordan. numba's own would load scipy."""
    for i in range(36):
        out[i // 6, i % 6] = matrix[i // 6, i % 6]
    for k in range(6):
        pivot, out[k, k] = out[k, k], 1.0
        for j in range(6):
            out[k, j] /= pivot
        for i in range(6):
            if i != k:
                factor, out[i, k] = out[i, k], 0.0
                for j in range(6):
                    out[i, j] -= factor * out[k, j]


@kernel
def _bfgs_update(inverse: np.ndarray, step: np.ndarray, length: float, before: np.ndarray, after: np.ndarray) -> None:
    """Update the inverse Hessian from the gradients before and after a step. Where it is not concave, double it."""
    mapped, along, squared = np.zeros(6), 0.0, 0.0
    for i in range(6):
        for j in range(6):
            mapped[i] += inverse[i, j] * (before[j] - after[j])
        along += length * step[i] * (before[i] - after[i])
        squared += mapped[i] * (before[i] - after[i])
    for i in range(6):
        for j in range(6):
            if along > 1e-9:
                outer = (1 + squared / along) * length * step[i] * step[j]
                inverse[i, j] += length * (outer - mapped[i] * step[j] - step[i] * mapped[j]) / along
            else:
                inverse[i, j] *= 2
