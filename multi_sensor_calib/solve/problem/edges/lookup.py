"""Bilinear interpolation of the edge maps at the pixels of scan edges."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....compute.compiled import f32, inlined, kernel
from ...frontend.edges.image_edges import UNIT, ZERO

PATCH_PX = 12  # a joint solve moves an edge by a pixel or two from where its own pair put it


class MapLookup(NamedTuple):
    """Where some edges read one level's maps (frames, height, width, directions).

    `edges` are their indices. An edge's pixel on these maps is `scale` times the pixel asked for, plus its `origins`.
    """

    maps: np.ndarray
    edges: np.ndarray
    frames: np.ndarray
    directions: np.ndarray
    weights: np.ndarray
    scale: float
    origins: np.ndarray

    def cropped(self, pixels: np.ndarray) -> "MapLookup":
        """Return the look-up with only a patch around each edge's pixel (2, N), so that the maps can be freed."""
        size = np.array(self.maps.shape[2:0:-1])[:, None]
        patch = np.minimum(size, PATCH_PX)
        centres = pixels[:, self.edges] * self.scale + self.origins
        corners = np.clip(centres - patch / 2 + 1, 0, size - patch).astype(int)
        windows = sliding_window_view(self.maps, patch[::-1, 0].tolist(), axis=(1, 2))  # type: ignore[call-overload]
        patches = np.ascontiguousarray(windows[self.frames, corners[1], corners[0], self.directions][..., None])
        numbers, origins = np.arange(len(patches)), (self.origins - corners).astype(np.float32)
        return self._replace(maps=patches, frames=numbers, directions=np.zeros_like(numbers), origins=origins)


def look_up(lookups: list[MapLookup], pixels: np.ndarray) -> np.ndarray:
    """Return each edge's weighted score and its derivatives by u and v (3, N), at these pixels (2, N)."""
    scores = np.zeros((3, pixels.shape[1]), np.float32)
    pixels = np.ascontiguousarray(pixels, np.float32)
    for lookup in lookups:
        _look_up(*lookup, pixels, scores)
    return scores


@inlined
def interpolate(
    flat: np.ndarray, width: int, height: int, stride: int, start: int, u: float, v: float
) -> tuple[float, float, float]:
    """Return a map's value and its derivatives at a pixel. Its values lie `stride` apart in `flat`, from `start`."""
    if not (f32(0) <= u < f32(width - 1) and f32(0) <= v < f32(height - 1)):
        return f32(0), f32(0), f32(0)
    column, row = np.int32(u), np.int32(v)
    u, v = u - f32(column), v - f32(row)
    at, right, down = np.uint64(start + (row * width + column) * stride), np.uint64(stride), np.uint64(stride * width)
    a, b, c, d = f32(flat[at]), f32(flat[at + right]), f32(flat[at + down]), f32(flat[at + down + right])
    top, bottom, unit = a + (b - a) * u, c + (d - c) * u, f32(1 / UNIT)
    return (top + (bottom - top) * v - f32(ZERO)) * unit, (b - a + (d - c - b + a) * v) * unit, (bottom - top) * unit


@kernel
def _look_up(
    maps: np.ndarray, edges: np.ndarray, frames: np.ndarray, directions: np.ndarray, weights: np.ndarray,
    scale: float, origins: np.ndarray, pixels: np.ndarray, scores: np.ndarray,
) -> None:  # fmt: skip
    flat, (_, height, width, stride) = maps.reshape(-1), maps.shape
    for n in range(len(edges)):
        i, start = np.uint64(edges[n]), frames[n] * height * width * stride + directions[n]
        u, v = pixels[0, i] * f32(scale) + origins[0, n], pixels[1, i] * f32(scale) + origins[1, n]
        value, by_u, by_v = interpolate(flat, width, height, stride, start, u, v)
        scores[0, i] = weights[n] * value
        scores[1, i] = weights[n] * f32(scale) * by_u
        scores[2, i] = weights[n] * f32(scale) * by_v
