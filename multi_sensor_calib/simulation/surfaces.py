"""Finds the normal, the texture and the decal where a ray hits. Cameras and LiDARs share it."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..compute.compiled import f32, inlined, kernel
from .raycast import HALF, ONE, ZERO, cast
from .world import (
    AXES,
    BOX,
    CENTRE,
    CYLINDER,
    DECAL_FILL,
    DECAL_IS_IMAGE,
    DECAL_PERIOD,
    FOLIAGE,
    HALF_SIZE,
    SHAPE,
    VELOCITY,
    World,
)

TEXTURE_SIDE = 512  # a power of two, so that the texture wraps with a mask
TEXELS_PER_M = f32(25)

# The columns of `Hits.surface`.
NORMAL = 0  # three columns: a unit vector in the world
TEXTURE = 3  # noise of unit variance
DECAL = 4  # 0 off the decal, and else the share of its brightness


class Hits(NamedTuple):
    distances: np.ndarray
    rows: np.ndarray  # of the solid, or -1 for the sky
    surface: np.ndarray  # (N, 5)


def trace(world: World, origins: np.ndarray, directions: np.ndarray) -> Hits:
    """Cast the rays, which are given as for `cast`, and describe the surface that each one hits."""
    distances, rows = cast(world.solids, origins, directions)
    surface = np.zeros((len(rows), DECAL + 1), f32)
    _describe_hits(world.solids, world.decal_image, _noise_texture(), origins, directions, distances, rows, surface)
    return Hits(distances, rows, surface)


@cache
def _noise_texture() -> np.ndarray:
    """Return 1/f noise that tiles, with its first row and column repeated at the end for interpolation."""
    frequency = np.hypot(np.fft.fftfreq(TEXTURE_SIDE)[:, None], np.fft.rfftfreq(TEXTURE_SIDE))
    white = np.fft.rfft2(np.random.default_rng(0).standard_normal((TEXTURE_SIDE, TEXTURE_SIDE)))
    noise = np.fft.irfft2(white / (frequency + 0.004))
    return np.pad((noise - noise.mean()) / noise.std(), (0, 1), "wrap").astype(f32)


@inlined
def _window_brightness(across: f32, up: f32, fill_across: f32, fill_up: f32, seed: f32) -> f32:
    """Return 0 between a grid's rectangles, and in each a brightness of its own. The position is in periods."""
    column, storey = np.floor(across), np.floor(up)
    if abs(across - column - HALF) < HALF * fill_across and abs(up - storey - HALF) < HALF * fill_up:
        scrambled = column * column * f32(0.377) + storey * (column * f32(0.29) + f32(0.618)) + seed
        return f32(0.45) + f32(0.55) * (scrambled - np.floor(scrambled))
    return ZERO


@kernel
def _describe_hits(
    solids: np.ndarray,
    decal_image: np.ndarray,
    texture: np.ndarray,
    origins: np.ndarray,
    directions: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
    surface: np.ndarray,
) -> None:
    """Fill `surface` for the rays that hit a solid."""
    for i in range(len(rows)):
        if rows[i] < 0:
            continue
        # Unsigned indices spare numba's check for negative ones.
        s = np.uint32(rows[i])
        o = np.uint32(min(i, origins.shape[1] - 1))
        distance, time = distances[i], origins[3, o]

        # The hit, from the solid's centre: along the world's axes, and then along the solid's own.
        wx = origins[0, o] + distance * directions[0, i] - solids[s, CENTRE] - solids[s, VELOCITY] * time
        wy = origins[1, o] + distance * directions[1, i] - solids[s, CENTRE + 1] - solids[s, VELOCITY + 1] * time
        wz = origins[2, o] + distance * directions[2, i] - solids[s, CENTRE + 2]
        x = solids[s, AXES] * wx + solids[s, AXES + 1] * wy + solids[s, AXES + 2] * wz
        y = solids[s, AXES + 3] * wx + solids[s, AXES + 4] * wy + solids[s, AXES + 5] * wz
        z = solids[s, AXES + 6] * wx + solids[s, AXES + 7] * wy + solids[s, AXES + 8] * wz

        # The normal in the solid's frame, the texture coordinates u and v in metres, and the decal.
        hx, hy, hz = solids[s, HALF_SIZE], solids[s, HALF_SIZE + 1], solids[s, HALF_SIZE + 2]
        shape = solids[s, SHAPE]
        gap_x, gap_y, gap_z = hx - abs(x), hy - abs(y), hz - abs(z)
        on_z_face = (shape == BOX and gap_z <= min(gap_x, gap_y)) or (shape == CYLINDER and gap_z < f32(1e-4))
        nx = ny = nz = decal = ZERO
        u, v = x, y
        if on_z_face:
            nz = np.copysign(ONE, z)
            if solids[s, DECAL_IS_IMAGE] and z < 0:
                across, down = x / solids[s, DECAL_PERIOD] + HALF, y / solids[s, DECAL_PERIOD + 1] + HALF
                if 0 <= across < 1 and 0 <= down < 1:
                    decal = f32(decal_image[int(down * decal_image.shape[0]), int(across * decal_image.shape[1])])
        elif shape == BOX:
            if gap_x < gap_y:
                nx = np.copysign(ONE, x)
                u, v = y, z
                to_corner = gap_y
            else:
                ny = np.copysign(ONE, y)
                u, v = x, z
                to_corner = gap_x
            if solids[s, DECAL_FILL] and to_corner > f32(0.08) * solids[s, DECAL_PERIOD]:
                across, up = u / solids[s, DECAL_PERIOD], (z + hz) / solids[s, DECAL_PERIOD + 1]
                decal = _window_brightness(across, up, solids[s, DECAL_FILL], solids[s, DECAL_FILL + 1], hx)
        else:
            nx, ny = x / (hx * hx), y / (hy * hy)
            nz = ZERO if shape == CYLINDER else z / (hz * hz)
            scale = ONE / np.sqrt(nx * nx + ny * ny + nz * nz)
            nx, ny, nz = nx * scale, ny * scale, nz * scale
            u, v = x + HALF * y, z + HALF * y
            if shape == FOLIAGE:  # leaves have a texture twice as fine
                u, v = u + u, v + v
        for k in range(3):
            normal = solids[s, AXES + k] * nx + solids[s, AXES + 3 + k] * ny + solids[s, AXES + 6 + k] * nz
            surface[i, NORMAL + k] = normal

        # The texture is sampled bilinearly. Each solid's size selects its own patch of it.
        u, v = (u + f32(97) * hx) * TEXELS_PER_M, (v + f32(89) * hy) * TEXELS_PER_M
        left, top = np.floor(u), np.floor(v)
        row, column = np.int32(top) & (TEXTURE_SIDE - 1), np.int32(left) & (TEXTURE_SIDE - 1)
        upper = texture[row, column] + (u - left) * (texture[row, column + 1] - texture[row, column])
        lower = texture[row + 1, column] + (u - left) * (texture[row + 1, column + 1] - texture[row + 1, column])
        surface[i, TEXTURE] = upper + (v - top) * (lower - upper)
        surface[i, DECAL] = decal
