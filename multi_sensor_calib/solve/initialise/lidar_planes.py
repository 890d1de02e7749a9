"""Rough poses of one LiDAR in the cloud of another: lays a plane on a plane, and correlates what stands on them."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from ...model.pose import frame_about, inverse, rigid, rotation_from_vector, transform
from ..frontend.scanner.ground import Plane
from ..geometry import unit
from ..problem.factors.point_to_plane import CloudPair

CELLS, CELL_M = 128, 0.6  # of the occupancy maps, in a street
YAWS = np.radians(np.arange(0, 360, 3))
LAYERS_M = (0.3, 1.2, 3.0, 12.0)  # above the plane
MAX_BASELINE_M = 12.0  # or as far from a hint
PLANES, PEAKS = 3, 12  # how many planes of each cloud are tried, and how many poses for each two
SAME_PLANE, SAME_PLANE_M = np.radians(6), 0.25  # from frame to frame
DECOYS, DECOY_SHARE = 4, 0.5  # how many of each kind are tried, if they reach this share of the best correlation
MIRROR = np.diag([1.0, -1.0, 1.0, 1.0])


class RoughPoses(NamedTuple):
    """Poses T_parent_child at which the two clouds match, seen from above.

    No rig has the `decoys`: they mirror the child's cloud, or put it far away. They fit only if the scene is symmetric
    or repeats itself, and then the two LiDARs may just as well be looking at different parts of it.
    """

    candidates: list[np.ndarray]
    decoys: list[np.ndarray]


def plane_pairs(clouds: list[CloudPair]) -> Iterator[tuple[Plane, Plane, list[CloudPair]]]:
    """Yield a plane of the parent, one of the child, and the frames that have both; likeliest first."""
    parents = _recurring_planes([pair.parent.planes for pair in clouds])
    children = _recurring_planes([pair.child.planes for pair in clouds])
    ranked = sorted(product(parents, children), key=lambda two: -two[0][0].share * two[1][0].share)
    for (parent, first), (child, second) in ranked:
        if both := [clouds[index] for index in sorted(first & second)]:
            yield parent, child, both


def rough_poses(parent: Plane, child: Plane, clouds: list[CloudPair], hint: np.ndarray | None) -> RoughPoses:
    """Return the poses that lay these two planes on each other, and at which what stands on them matches best."""
    scale = float(np.median([pair.scale for pair in clouds]))
    T_parent_map, T_child_map = _map_frame(parent, clouds[0].parent.origin), _map_frame(child, clouds[0].child.origin)
    cell, map_frames = CELL_M * scale, (T_parent_map, T_parent_map @ MIRROR)
    spectra = np.zeros((len(map_frames), len(YAWS), CELLS, CELLS // 2 + 1), np.complex64)
    for pair in clouds:
        rotated = fft.rfft2(_maps(transform(inverse(T_child_map), pair.child.coarse), YAWS, cell, scale)).conj()
        for spectrum, map_frame in zip(spectra, map_frames, strict=True):
            above = transform(inverse(pair.travel() @ map_frame), pair.parent.coarse)
            spectrum += (fft.rfft2(_maps(above, np.zeros(1), cell, scale)) * _band_pass() * rotated).sum(1)
    scores, mirrored_scores = fft.irfft2(spectra)
    translations = cell * np.stack(np.meshgrid(*[fft.fftfreq(CELLS, 1 / CELLS)] * 2, indexing="ij"), -1)
    allowed = np.linalg.norm(translations, axis=2) < MAX_BASELINE_M
    if hint is not None:
        hinted = (inverse(T_parent_map) @ hint @ T_child_map)[:2, 3]
        allowed |= np.linalg.norm(translations - hinted, axis=2) < MAX_BASELINE_M / 2

    def poses(map_frame: np.ndarray, peaks: np.ndarray) -> list[np.ndarray]:
        within_plane = [rigid(rotation_from_vector([0, 0, YAWS[yaw]]), (*translations[x, y], 0)) for yaw, x, y in peaks]
        return [map_frame @ pose @ inverse(T_child_map) for pose in within_plane]

    peaks, least_decoy = _peaks(scores, 0), DECOY_SHARE * scores[:, allowed].max()
    is_allowed = allowed[peaks[:, 1], peaks[:, 2]]
    near, far = peaks[is_allowed], peaks[~is_allowed & (scores[tuple(peaks.T)] > least_decoy)]
    # Sensors are more often near each other than far, and far positions are many more.
    likely = scores[tuple(near.T)] / (1 + np.linalg.norm(translations[near[:, 1], near[:, 2]], axis=1) / 30)
    decoys = poses(map_frames[1], _peaks(mirrored_scores, least_decoy)[:DECOYS]) + poses(T_parent_map, far[:DECOYS])
    return RoughPoses(poses(T_parent_map, near[np.argsort(-likely, kind="stable")[:PEAKS]]), decoys)


def _peaks(scores: np.ndarray, least: float) -> np.ndarray:
    """Return the indices (N, 3) of the local maxima that are over `least`, highest first."""
    if scores.max() <= least:
        return np.zeros((0, 3), int)
    peaks = np.argwhere((scores == ndimage.maximum_filter(scores, 5, mode="wrap")) & (scores > least))
    return peaks[np.argsort(-scores[tuple(peaks.T)], kind="stable")]


def _recurring_planes(by_frame: list[list[Plane]]) -> list[tuple[Plane, set[int]]]:
    """Return the largest planes, with the frames in which each recurs. The ground does, so it outweighs a wall."""
    groups: list[dict[int, Plane]] = []
    for index, planes in enumerate(by_frame):
        for plane in planes:
            for group in groups:
                first = next(iter(group.values()))
                if first.normal @ plane.normal > np.cos(SAME_PLANE) and abs(first.offset - plane.offset) < SAME_PLANE_M:
                    group.setdefault(index, plane)
                    break
            else:
                groups.append({index: plane})
    recurring = []
    for group in groups:
        normals, offsets, shares = zip(*group.values(), strict=True)
        recurring.append((Plane(unit(np.mean(normals, 0)), float(np.mean(offsets)), sum(shares)), set(group)))
    return sorted(recurring, key=lambda entry: -entry[0].share)[:PLANES]


def _map_frame(plane: Plane, origin: np.ndarray) -> np.ndarray:
    """Return a frame on the plane, under the scanner, with z up from it."""
    return rigid(frame_about(plane.normal), origin - plane.normal * (plane.normal @ origin - plane.offset))


def _maps(points: np.ndarray, yaws: np.ndarray, cell: float, scale: float) -> np.ndarray:
    """Return occupancy maps for each yaw and layer, with the scanner at the corner and the edges wrapped."""
    layers = np.searchsorted(np.multiply(LAYERS_M, scale), points[:, 2]) - 1
    kept = (layers >= 0) & (layers < len(LAYERS_M) - 1) & (np.hypot(points[:, 0], points[:, 1]) < cell * CELLS / 2)
    cells = np.exp(1j * yaws)[:, None] * (points[kept, 0] + 1j * points[kept, 1]) / cell
    maps = np.zeros((len(yaws), len(LAYERS_M) - 1, CELLS, CELLS), np.float32)
    rows, columns = np.floor([cells.real, cells.imag]).astype(int)
    maps[np.arange(len(yaws))[:, None], layers[kept], rows, columns] = 1
    return maps


def _band_pass() -> np.ndarray:
    """Return a filter that blurs over a step of yaw, and removes the mean so that clutter does not match clutter."""
    squared = (2 * np.pi) ** 2 * (fft.fftfreq(CELLS)[:, None] ** 2 + fft.rfftfreq(CELLS) ** 2)
    return (np.exp(-squared * 0.7**2 / 2) - np.exp(-squared * 3.0**2 / 2)).astype(np.float32)
