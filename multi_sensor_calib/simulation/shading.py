"""Computes the colour along a camera's ray, with sun, sky, haze and shadows, none of which a LiDAR sees."""

import numpy as np

from ..compute.compiled import f32, inlined, kernel
from .raycast import HALF, NO_HIT, ONE, ZERO, cast, tiled, untiled
from .surfaces import DECAL, NORMAL, TEXTURE, trace
from .world import COLOUR, COLOUR_TEXTURE, DECAL_COLOUR, World

SHADOW_MAP_SIDE = 512
# The shadow map is warped: a point x metres from the sensors lies at x / (|x| + SHADOW_FOCUS_M).
SHADOW_FOCUS_M = f32(12)
SHADOW_MAP_EDGE = f32(0.86)  # where the map ends in those units: at 74 m
SUN_DISTANCE_M = f32(150)
HAZE_M = f32(500)  # the distance at which a surface is half hidden
HORIZON_COLOUR = (f32(0.84), f32(0.88), f32(0.93))
ZENITH_COLOUR = (f32(0.33), f32(0.54), f32(0.88))
LABEL = 3  # the channel after red, green and blue


class Shader:
    """A world with its shadow map: depths as seen from the sun, on a grid that is finest around the sensors."""

    def __init__(self, world: World) -> None:
        self._world = world
        across = np.cross(world.sun, [0, 0, 1]) / np.hypot(*world.sun[:2])
        self._sun_axes = np.array([across, np.cross(world.sun, across), world.sun], f32)  # R_sun_world
        if world.sunshine and world.casts_shadow.any():
            self._shadow_map = _render_shadow_map(world, self._sun_axes)
        else:
            self._shadow_map = np.full((SHADOW_MAP_SIDE, SHADOW_MAP_SIDE), NO_HIT)

    def distances(self, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return the distance (N,) along each ray, which is given as for `cast`."""
        origins, directions, lengths = self._world.to_upright(origins, directions)
        return cast(self._world.solids, origins, directions)[0] / lengths

    def colours(self, origins: np.ndarray, directions: np.ndarray, exposure: float) -> np.ndarray:
        """Return uint8 (N, 4) for rays as for `cast`: red, green, blue, and a label that changes across sharp edges."""
        world = self._world
        origins, directions, _ = world.to_upright(origins, directions)
        hits = trace(world, origins, directions)
        colours = np.empty((directions.shape[1], 4), np.uint8)
        sunshine = f32(world.sunshine)
        gain = f32(255 * exposure)
        _shade(world.solids, self._sun_axes, self._shadow_map, sunshine, gain, origins, directions, *hits, colours)
        return colours


def _render_shadow_map(world: World, sun_axes: np.ndarray) -> np.ndarray:
    texel = 2 * SHADOW_MAP_EDGE / SHADOW_MAP_SIDE
    warped = (np.arange(SHADOW_MAP_SIDE, dtype=f32) + 0.5) * texel - SHADOW_MAP_EDGE
    metres = SHADOW_FOCUS_M * warped / (1 - np.abs(warped))
    u, v = (tiled(values) for values in np.meshgrid(metres, metres))
    u_axis, v_axis, to_sun = sun_axes
    origins = np.zeros((4, len(u)), f32)
    for k in range(3):
        origins[k] = u_axis[k] * u + v_axis[k] * v + to_sun[k] * SUN_DISTANCE_M
    directions = np.repeat(-to_sun[:, None], len(u), 1)
    depths, _ = cast(world.solids[world.casts_shadow], origins, directions)
    return untiled(depths, SHADOW_MAP_SIDE)


@inlined
def _shadow_map_coordinate(metres: f32) -> f32:
    """Return the position in texels of a coordinate across the sun's rays, kept inside the map."""
    warped = metres / (SHADOW_MAP_EDGE * (abs(metres) + SHADOW_FOCUS_M))
    return min(max(f32(SHADOW_MAP_SIDE / 2) * (ONE + warped) - HALF, ZERO), f32(SHADOW_MAP_SIDE - 1.01))


@kernel
def _shade(
    solids: np.ndarray,
    sun_axes: np.ndarray,
    shadow_map: np.ndarray,
    sunshine: f32,
    gain: f32,
    origins: np.ndarray,
    directions: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
    surface: np.ndarray,
    colours: np.ndarray,
) -> None:
    """Fill `colours` with the sky, or with the lit and hazy colour of what each ray hits."""
    for i in range(len(rows)):
        if rows[i] < 0:
            blueness = np.sqrt(max(directions[2, i], ZERO)) * min(ONE, f32(0.2) + sunshine)
            for k in range(3):
                sky = HORIZON_COLOUR[k] + blueness * (ZENITH_COLOUR[k] - HORIZON_COLOUR[k])
                colours[i, k] = np.int32(min(gain * sky, f32(255)))
            colours[i, LABEL] = 0
            continue
        solid = np.uint32(rows[i])
        distance = distances[i]
        nx, ny, nz = surface[i, NORMAL], surface[i, NORMAL + 1], surface[i, NORMAL + 2]
        decal = surface[i, DECAL]
        cos_sun = nx * sun_axes[2, 0] + ny * sun_axes[2, 1] + nz * sun_axes[2, 2]
        # The ambient light varies with the normal, so that the faces of a solid differ in the shade too.
        light = f32(0.92) - f32(0.3) * sunshine + f32(0.1) * nz + f32(0.1) * cos_sun + f32(0.05) * nx
        if cos_sun > 0 and sunshine > 0:
            # The point is moved off its surface by a texel, or it would shade itself.
            bias = f32(0.08) + distance * (f32(0.01) + f32(0.0005) * distance)
            o = min(i, origins.shape[1] - 1)
            x = origins[0, o] + distance * directions[0, i] + bias * nx
            y = origins[1, o] + distance * directions[1, i] + bias * ny
            z = origins[2, o] + distance * directions[2, i] + bias * nz
            u = _shadow_map_coordinate(sun_axes[0, 0] * x + sun_axes[0, 1] * y + sun_axes[0, 2] * z)
            v = _shadow_map_coordinate(sun_axes[1, 0] * x + sun_axes[1, 1] * y + sun_axes[1, 2] * z)
            depth = SUN_DISTANCE_M - (sun_axes[2, 0] * x + sun_axes[2, 1] * y + sun_axes[2, 2] * z)
            # The depth tests of the four nearest texels are blended (percentage-closer filtering).
            row, column = np.int32(v) & 0xFFFF, np.int32(u) & 0xFFFF  # the mask shows that they are not negative
            right, down = u - f32(column), v - f32(row)
            left = ONE - right
            upper = left * f32(shadow_map[row, column] > depth) + right * f32(shadow_map[row, column + 1] > depth)
            row += 1
            lower = left * f32(shadow_map[row, column] > depth) + right * f32(shadow_map[row, column + 1] > depth)
            light += f32(0.6) * sunshine * np.sqrt(cos_sun) * (upper + down * (lower - upper))
        light *= (ONE + solids[solid, COLOUR_TEXTURE] * surface[i, TEXTURE]) * (decal if decal else ONE)
        haze = distance / (distance + HAZE_M)
        colour = DECAL_COLOUR if decal else COLOUR
        for k in range(3):
            value = solids[solid, colour + k] * light * (ONE - haze) + haze * HORIZON_COLOUR[k]
            colours[i, k] = np.int32(min(max(gain * value, ZERO), f32(255)))
        # The label is a hash of the solid, its face and the decal. Zero is the sky's.
        face = np.int32(f32(2.5) * cos_sun + f32(1.5) * nx + nz + f32(8))
        colours[i, LABEL] = 1 + ((rows[i] * 37 + face * 2 + (decal > 0)) & 127)
