"""Rough poses with no guess: lay a plane of one cloud on a plane of the other, then try every turn and shift in it."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy import fft, ndimage

from ...model.pose import frame_about, inverse, rigid, rotation_from_vector, transform
from ..geometry import unit
from ..scanner.ground import Plane
from .align import Moment

CELLS = 128
CELL_M = 0.6  # in a street
YAWS = np.radians(np.arange(0, 360, 3))
LAYERS_M = (0.3, 1.2, 3.0, 12.0)  # above the plane
FARTHEST_SENSOR_M = 12.0  # or as far from a hint
PLANES = 3
SAME_PLANE = np.radians(6)
SAME_PLANE_M = 0.25
PEAKS = 12


def plane_pairs(moments: Sequence[Moment]) -> Iterator[tuple[Plane, Plane, list[Moment]]]:
    """A plane of the parent, one of the child, and the frames that have both; likeliest first."""
    parents, children = (
        _usual_planes([m.parent.planes for m in moments]),
        _usual_planes([m.child.planes for m in moments]),
    )
    for (parent, first), (child, second) in sorted(
        product(parents, children), key=lambda two: -two[0][0].share * two[1][0].share
    ):
        if both := [moments[index] for index in sorted(first & second)]:
            yield parent, child, both


def rough_poses(parent: Plane, child: Plane, moments: Sequence[Moment], hint: np.ndarray | None) -> list[np.ndarray]:
    """The poses T_parent_child at which what stands on the two planes matches best, seen from above."""
    scale = float(np.median([moment.scale for moment in moments]))
    T_parent_map, T_child_map = _map_frame(parent, moments[0].parent.origin), _map_frame(child, moments[0].child.origin)
    cell, spectrum = CELL_M * scale, np.zeros((len(YAWS), CELLS, CELLS // 2 + 1), np.complex64)
    for moment in moments:
        above = transform(inverse(moment.travel() @ T_parent_map), moment.parent.coarse)
        fixed = fft.rfft2(_maps(above, np.zeros(1), cell, scale)) * _band_pass()
        turned = fft.rfft2(_maps(transform(inverse(T_child_map), moment.child.coarse), YAWS, cell, scale))
        spectrum += (fixed * turned.conj()).sum(1)
    scores = fft.irfft2(spectrum)
    shifts = cell * np.stack(np.meshgrid(*[fft.fftfreq(CELLS, 1 / CELLS)] * 2, indexing="ij"), -1)
    allowed = np.linalg.norm(shifts, axis=2) < FARTHEST_SENSOR_M
    if hint is not None:
        allowed |= (
            np.linalg.norm(shifts - (inverse(T_parent_map) @ hint @ T_child_map)[:2, 3], axis=2) < FARTHEST_SENSOR_M / 2
        )
    peaks = np.argwhere((scores == ndimage.maximum_filter(scores, 5, mode="wrap")) & allowed & (scores > 0))
    # Sensors are more often near each other than far, and far places are many more.
    likely = scores[tuple(peaks.T)] / (1 + np.linalg.norm(shifts[peaks[:, 1], peaks[:, 2]], axis=1) / 30)
    return [
        T_parent_map @ rigid(rotation_from_vector([0, 0, YAWS[yaw]]), (*shifts[x, y], 0)) @ inverse(T_child_map)
        for yaw, x, y in peaks[np.argsort(-likely, kind="stable")[:PEAKS]]
    ]


def _usual_planes(by_frame: list[list[Plane]]) -> list[tuple[Plane, set[int]]]:
    """The largest planes, with the frames in which each recurs. The ground does, and so outweighs any one wall."""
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
    usual = []
    for group in groups:
        normals, offsets, shares = zip(
            *((plane.normal, plane.offset, plane.share) for plane in group.values()), strict=True
        )
        usual.append((Plane(unit(np.mean(normals, 0)), float(np.mean(offsets)), sum(shares)), set(group)))
    return sorted(usual, key=lambda entry: -entry[0].share)[:PLANES]


def _map_frame(plane: Plane, origin: np.ndarray) -> np.ndarray:
    """A frame on the plane, under the scanner, with z up from it."""
    return rigid(frame_about(plane.normal), origin - plane.normal * (plane.normal @ origin - plane.offset))


def _maps(points: np.ndarray, yaws: np.ndarray, cell: float, scale: float) -> np.ndarray:
    """Which cells are occupied, for each turn and layer, with the scanner at the corner and the edges wrapped."""
    layers = np.searchsorted(np.multiply(LAYERS_M, scale), points[:, 2]) - 1
    kept = (layers >= 0) & (layers < len(LAYERS_M) - 1) & (np.hypot(points[:, 0], points[:, 1]) < cell * CELLS / 2)
    places = np.exp(1j * yaws)[:, None] * (points[kept, 0] + 1j * points[kept, 1]) / cell
    maps = np.zeros((len(yaws), len(LAYERS_M) - 1, CELLS, CELLS), np.float32)
    maps[
        np.arange(len(yaws))[:, None],
        layers[kept],
        np.floor(places.real).astype(int),
        np.floor(places.imag).astype(int),
    ] = 1
    return maps


def _band_pass() -> np.ndarray:
    """Blurs over the error of a turn's step, and removes the mean, so that clutter does not match clutter."""
    squared = (2 * np.pi) ** 2 * (fft.fftfreq(CELLS)[:, None] ** 2 + fft.rfftfreq(CELLS) ** 2)
    return (np.exp(-squared * 0.7**2 / 2) - np.exp(-squared * 3.0**2 / 2)).astype(np.float32)
