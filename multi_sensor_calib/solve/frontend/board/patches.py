"""Flat, free-standing patches of about the board's size, anywhere in a cloud."""

import numpy as np

from ....compute.compiled import kernel
from ...geometry import voxel_means

MAX_PATCHES, MIN_VOXELS = 25, 12
HALF_THICKNESS_M = 0.04  # two deviations of a poor LiDAR's range
MIN_INCIDENCE = 0.25  # the cosine between a patch's normal and the line of sight
SURROUND = 1.5  # in radii: a wall goes on out to here, and a board does not


def find_patches(points: np.ndarray, radius: float, shape: np.ndarray) -> np.ndarray:
    """Return rows (N, 6) of a centre and a normal that points away from the scanner, likeliest first.

    `radius` just covers the board, and `shape` holds its long and short sides as shares of its diagonal.
    """
    voxels = voxel_means(points, radius / 8)
    voxels = voxels[np.argsort(voxels[:, 0], kind="stable")]
    seeds = voxel_means(voxels, 0.7 * radius)
    reach = (SURROUND + 0.7) * radius
    spans = np.searchsorted(voxels[:, 0], seeds[:, :1] + np.array([-reach, reach]))
    found = np.zeros((len(seeds), 10))
    _mean_shift(voxels, seeds, spans, radius, reach, np.empty_like(voxels), found)
    found = found[found[:, 6] > 0]
    isolation, trace, product, count = found[:, 6:].T
    gap = np.sqrt(np.maximum(trace**2 - 4 * product, 0))
    sides = np.sqrt(6 * np.maximum(np.c_[trace + gap, trace - gap], 1e-9)) / (2 * radius)
    score = isolation * np.exp(-2 * (np.log(sides / shape) ** 2).sum(1)) * count / (count + 2 * MIN_VOXELS)
    ranked, best = found[np.argsort(-score, kind="stable"), :6], list[np.ndarray]()
    while len(ranked) and len(best) < MAX_PATCHES:
        best.append(ranked[0])
        ranked = ranked[np.linalg.norm(ranked[:, :3] - ranked[0, :3], axis=1) > 0.5 * radius]
    return np.reshape(best, (-1, 6))


@kernel
def _mean_shift(
    voxels: np.ndarray, seeds: np.ndarray, spans: np.ndarray, radius: float, reach: float, near: np.ndarray,
    found: np.ndarray,
) -> None:  # fmt: skip
    """Shift a disc from each seed. Write its centre, normal, isolation, two invariants of its covariance, and count."""
    for seed in range(len(seeds)):
        cx, cy, cz = seeds[seed, 0], seeds[seed, 1], seeds[seed, 2]
        size = 0
        for i in range(spans[seed, 0], spans[seed, 1]):
            if (voxels[i, 0] - cx) ** 2 + (voxels[i, 1] - cy) ** 2 + (voxels[i, 2] - cz) ** 2 < reach**2:
                near[size, 0], near[size, 1], near[size, 2] = voxels[i, 0], voxels[i, 1], voxels[i, 2]
                size += 1
        nx, ny, nz = cx, cy, cz
        for step in range(7):
            disc = radius * (0.6 if step < 2 else 1.0)
            thickness = np.inf if step == 0 else HALF_THICKNESS_M
            count = around = clutter = sx = sy = sz = xx = xy = xz = yy = yz = zz = 0.0
            for i in range(size):
                x, y, z = near[i, 0] - cx, near[i, 1] - cy, near[i, 2] - cz
                distance, depth = x * x + y * y + z * z, abs(x * nx + y * ny + z * nz)
                if depth > thickness:
                    clutter += distance < disc**2 and depth < 3 * thickness
                elif distance < disc**2:
                    count, sx, sy, sz = count + 1, sx + x, sy + y, sz + z
                    xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
                else:
                    around += distance < (SURROUND * radius) ** 2
            if count < MIN_VOXELS / 2:
                break
            sx, sy, sz = sx / count, sy / count, sz / count
            xx, yy, zz = xx / count - sx * sx, yy / count - sy * sy, zz / count - sz * sz
            xy, xz, yz = xy / count - sx * sy, xz / count - sx * sz, yz / count - sy * sz
            cx, cy, cz = cx + sx, cy + sy, cz + sz
            # The adjugate's leading eigenvector is the direction of least variance.
            a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
            ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
            for _ in range(3):
                nx, ny, nz = a * nx + ab * ny + ac * nz, ab * nx + b * ny + bc * nz, ac * nx + bc * ny + c * nz
                length = np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-30
                nx, ny, nz = nx / length, ny / length, nz / length
            facing = (nx * cx + ny * cy + nz * cz) / np.sqrt(cx * cx + cy * cy + cz * cz)
            if step == 6 and count >= MIN_VOXELS and abs(facing) > MIN_INCIDENCE:
                out, sign = found[seed], 1.0 if facing > 0 else -1.0
                out[0], out[1], out[2], out[3], out[4], out[5] = cx, cy, cz, sign * nx, sign * ny, sign * nz
                out[6] = count / (count + 3 * around + 2 * clutter)
                out[7], out[8], out[9] = xx + yy + zz, a + b + c, count
