"""The one ray caster, for cameras, LiDARs and shadows.

It is our own because a sweep needs each ray to meet the moving solids at that ray's own time. It also intersects exact
shapes, where a library would take meshes, and it needs only numba, which the solver uses anyway.

Rays are traced in packets of neighbours. Each packet is tested against every solid once, as one thick ray, and its own
rays only against the few solids that remain. The inner loops have no branches, so that they become vector code.
"""

import numpy as np

from ..compute.compiled import f32, inlined, kernel
from .world import AXES, BOX, CENTRE, CYLINDER, FOLIAGE, HALF_SIZE, SHAPE, VELOCITY

TILE = 16
PACKET = TILE * TILE
ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
NO_HIT = f32(1e9)  # the distance along a ray that hits nothing
LEAVES_PER_M = f32(2.3)

# The rows of the array `rays`, which holds a packet with one ray in each column.
X, Y, Z, TIME, DX, DY, DZ = range(7)
# The rest are working space: for `_cull`, how each ray differs from the packet's middle one,
ORIGIN_GAP, TIME_GAP, SQUARED_DIRECTION_GAP = range(7, 10)
# and for `_intersect`, the ray in a solid's frame, the distance to its hit, and how far inside the outline that is.
LOCAL_X, LOCAL_Y, LOCAL_Z, LOCAL_DX, LOCAL_DY, LOCAL_DZ, DISTANCE, INSIDE = range(7, 15)
PACKET_ROWS = 15


def cast(solids: np.ndarray, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance (N,) along each ray, and the row (N,) of the solid that it hits, or -1.

    `origins` are x, y, z and the time in seconds, (4, N) or (4, 1). `directions` are unit vectors (3, N). All float32.
    """
    distances = np.empty(directions.shape[1], f32)
    rows = np.empty(directions.shape[1], np.int32)
    geometry = np.ascontiguousarray(solids[:, : SHAPE + 1].T)  # one column a solid, so that culling is vectorised
    rays = np.zeros((PACKET_ROWS, PACKET), f32)
    nearest = np.empty(len(solids), f32)
    _cast(geometry, origins, directions, distances, rows, rays, nearest)
    return distances, rows


def tiled(grid: np.ndarray) -> np.ndarray:
    """Flatten a grid (..., height, width) of whole tiles to (..., N), so that each tile is one packet."""
    *leading, height, width = grid.shape
    tiles = grid.reshape(*leading, height // TILE, TILE, width // TILE, TILE).swapaxes(-2, -3)
    return tiles.reshape(*leading, -1)


def untiled(values: np.ndarray, width: int) -> np.ndarray:
    """Return the grid (height, width) that `tiled` flattened to these values."""
    return values.reshape(-1, width // TILE, TILE, TILE).swapaxes(1, 2).reshape(-1, width)


def packet_order(directions: np.ndarray) -> np.ndarray:
    """Return an order of directions (3, N) in which consecutive ones are neighbours: to and fro in elevation bands."""
    azimuth = np.arctan2(directions[1], directions[0])
    height = directions[2]
    band_height = np.sqrt(np.ptp(azimuth) * np.ptp(height) * PACKET / len(height)) + 1e-6
    band = np.floor((height - height.min()) / band_height)
    along_band = np.where(band % 2, azimuth, -azimuth)
    return np.argsort(8 * band + along_band, kind="stable")  # 8 is more than a full turn


@kernel
def _slab(origin: f32, direction: f32, half_width: f32) -> tuple[f32, f32]:
    """Return the distances at which a ray enters and leaves the slab within `half_width` of zero, on one axis."""
    inverse = ONE / (direction + f32(1e-12))
    middle = -origin * inverse
    half_length = half_width * abs(inverse)
    return middle - half_length, middle + half_length


@kernel
def _along_axes(geometry: np.ndarray, solid: int, x: f32, y: f32, z: f32) -> tuple[f32, f32, f32]:
    """Rotate a vector from the world's frame into the solid's."""
    return (
        geometry[AXES, solid] * x + geometry[AXES + 1, solid] * y + geometry[AXES + 2, solid] * z,
        geometry[AXES + 3, solid] * x + geometry[AXES + 4, solid] * y + geometry[AXES + 5, solid] * z,
        geometry[AXES + 6, solid] * x + geometry[AXES + 7, solid] * y + geometry[AXES + 8, solid] * z,
    )


@kernel
def _triangle_wave(x: f32) -> f32:
    return abs(x - np.floor(x) - HALF)


@kernel
def _leaf_density(x: f32, y: f32, z: f32) -> f32:
    """Evaluate an irregular field between 0 and 1.5, which is high where there are leaves."""
    x, y, z = x * LEAVES_PER_M, y * LEAVES_PER_M, z * LEAVES_PER_M
    bend = f32(2.7)
    along_x = _triangle_wave(x + bend * _triangle_wave(y * f32(0.61)))
    along_y = _triangle_wave(y + bend * _triangle_wave(z * f32(0.53)))
    return along_x + along_y + _triangle_wave(z + bend * _triangle_wave(x * f32(0.71)))


@kernel
def _largest(values: np.ndarray) -> f32:
    """Return the largest of numbers that are not negative. They are compared as integers, which is vectorised."""
    bits = values.view(np.int32)
    largest = np.int32(0)
    for i in range(len(bits)):
        largest = max(largest, bits[i])
    return np.int32(largest).view(np.float32)


@kernel
def _cull(geometry: np.ndarray, rays: np.ndarray, count: int, nearest: np.ndarray) -> None:
    """Fill `nearest` with a distance for each solid, before which none of the packet's `count` rays can hit it.

    The packet's middle ray is tested against each solid's bounding box, grown by how far the other rays can stray.
    """
    middle = count // 2 + TILE // 2 if count == PACKET else count // 2
    x, y, z, time = rays[X, middle], rays[Y, middle], rays[Z, middle], rays[TIME, middle]
    dx, dy, dz = rays[DX, middle], rays[DY, middle], rays[DZ, middle]
    for i in range(PACKET):
        gap_x, gap_y, gap_z = rays[DX, i] - dx, rays[DY, i] - dy, rays[DZ, i] - dz
        rays[ORIGIN_GAP, i] = abs(rays[X, i] - x) + abs(rays[Y, i] - y) + abs(rays[Z, i] - z)
        rays[TIME_GAP, i] = abs(rays[TIME, i] - time)
        rays[SQUARED_DIRECTION_GAP, i] = gap_x * gap_x + gap_y * gap_y + gap_z * gap_z
    origin_gap = _largest(rays[ORIGIN_GAP, :count])
    time_gap = _largest(rays[TIME_GAP, :count])
    direction_gap = np.sqrt(_largest(rays[SQUARED_DIRECTION_GAP, :count]))
    for solid in range(geometry.shape[1]):
        vx, vy = geometry[VELOCITY, solid], geometry[VELOCITY + 1, solid]
        offset_x = x - geometry[CENTRE, solid] - vx * time
        offset_y = y - geometry[CENTRE + 1, solid] - vy * time
        offset_z = z - geometry[CENTRE + 2, solid]
        local_x, local_y, local_z = _along_axes(geometry, solid, offset_x, offset_y, offset_z)
        local_dx, local_dy, local_dz = _along_axes(geometry, solid, dx, dy, dz)
        hx, hy, hz = geometry[HALF_SIZE, solid], geometry[HALF_SIZE + 1, solid], geometry[HALF_SIZE + 2, solid]
        far_x, far_y, far_z = abs(local_x) + hx, abs(local_y) + hy, abs(local_z) + hz  # the box's furthest corner
        margin = origin_gap + time_gap * (abs(vx) + abs(vy)) + f32(1e-3)
        margin += direction_gap * (np.sqrt(far_x * far_x + far_y * far_y + far_z * far_z) + margin)
        enter_x, leave_x = _slab(local_x, local_dx, hx + margin)
        enter_y, leave_y = _slab(local_y, local_dy, hy + margin)
        enter_z, leave_z = _slab(local_z, local_dz, hz + margin)
        enter = max(max(enter_x, enter_y), max(enter_z, ZERO))
        leave = min(leave_x, min(leave_y, leave_z))
        nearest[solid] = enter if enter <= leave else NO_HIT


@inlined
def _to_unit_solid(geometry: np.ndarray, solid: int, rays: np.ndarray) -> None:
    """Fill the LOCAL rows with each ray in the frame in which, at its time, the solid is a unit shape."""
    cx, cy, cz = geometry[CENTRE, solid], geometry[CENTRE + 1, solid], geometry[CENTRE + 2, solid]
    vx, vy = geometry[VELOCITY, solid], geometry[VELOCITY + 1, solid]
    for k in range(3):
        scale = ONE / geometry[HALF_SIZE + k, solid]
        axis = AXES + 3 * k
        a, b, c = geometry[axis, solid] * scale, geometry[axis + 1, solid] * scale, geometry[axis + 2, solid] * scale
        centre = a * cx + b * cy + c * cz
        speed = a * vx + b * vy
        for i in range(PACKET):
            rays[LOCAL_X + k, i] = a * rays[X, i] + b * rays[Y, i] + c * rays[Z, i] - speed * rays[TIME, i] - centre
            rays[LOCAL_DX + k, i] = a * rays[DX, i] + b * rays[DY, i] + c * rays[DZ, i]


@inlined
def _hit_unit_cube(rays: np.ndarray) -> None:
    """Fill the DISTANCE row, with zero for a miss."""
    for i in range(PACKET):
        enter_x, leave_x = _slab(rays[LOCAL_X, i], rays[LOCAL_DX, i], ONE)
        enter_y, leave_y = _slab(rays[LOCAL_Y, i], rays[LOCAL_DY, i], ONE)
        enter_z, leave_z = _slab(rays[LOCAL_Z, i], rays[LOCAL_DZ, i], ONE)
        enter = max(enter_x, max(enter_y, enter_z))
        leave = min(leave_x, min(leave_y, leave_z))
        rays[DISTANCE, i] = enter if enter <= leave else ZERO


@inlined
def _hit_unit_quadric(rays: np.ndarray, z_weight: f32) -> None:
    """Fill the DISTANCE and INSIDE rows for x² + y² + z_weight·z² = 1 within |z| ≤ 1: a cylinder or a sphere."""
    for i in range(PACKET):
        ox, oy, oz = rays[LOCAL_X, i], rays[LOCAL_Y, i], rays[LOCAL_Z, i]
        dx, dy, dz = rays[LOCAL_DX, i], rays[LOCAL_DY, i], rays[LOCAL_DZ, i]
        # The hit is measured from the closest approach, which stays exact in float32 for thin things far away.
        inverse = ONE / (dx * dx + dy * dy + z_weight * dz * dz + f32(1e-12))
        closest = -(ox * dx + oy * dy + z_weight * oz * dz) * inverse
        x, y, z = ox + closest * dx, oy + closest * dy, oz + closest * dz
        inside = ONE - (x * x + y * y + z_weight * z * z)
        half_chord = np.sqrt(abs(inside) * inverse)
        enter_z, leave_z = _slab(oz, dz, ONE)
        enter = max(enter_z, closest - half_chord)
        leave = min(leave_z, closest + half_chord)
        rays[DISTANCE, i] = enter if (inside > ZERO) & (enter <= leave) else ZERO
        rays[INSIDE, i] = inside


@inlined
def _pass_between_leaves(geometry: np.ndarray, solid: int, rays: np.ndarray) -> None:
    """Turn the hits that fall in the gaps of foliage into misses. The gaps widen towards the outline."""
    hx, hy, hz = geometry[HALF_SIZE, solid], geometry[HALF_SIZE + 1, solid], geometry[HALF_SIZE + 2, solid]
    for i in range(PACKET):
        distance = rays[DISTANCE, i]
        x = rays[LOCAL_X, i] + distance * rays[LOCAL_DX, i]
        y = rays[LOCAL_Y, i] + distance * rays[LOCAL_DY, i]
        z = rays[LOCAL_Z, i] + distance * rays[LOCAL_DZ, i]
        threshold = f32(0.95) - f32(0.75) * rays[INSIDE, i]
        rays[DISTANCE, i] = distance if _leaf_density(x * hx, y * hy, z * hz) > threshold else ZERO


@kernel
def _intersect(geometry: np.ndarray, solid: int, rays: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> None:
    """Update the packet's `distances` and `rows` where a ray hits this solid, from outside, before any other."""
    shape = geometry[SHAPE, solid]
    _to_unit_solid(geometry, solid, rays)
    if shape == BOX:
        _hit_unit_cube(rays)
    else:
        _hit_unit_quadric(rays, ZERO if shape == CYLINDER else ONE)
    if shape == FOLIAGE:
        _pass_between_leaves(geometry, solid, rays)
    row = np.int32(solid)
    for i in range(len(distances)):
        distance = rays[DISTANCE, i]
        is_nearer = (distance > ZERO) & (distance < distances[i])
        distances[i] = distance if is_nearer else distances[i]
        rows[i] = row if is_nearer else rows[i]


@inlined
def _load_packet(origins: np.ndarray, directions: np.ndarray, start: int, count: int, rays: np.ndarray) -> None:
    """Copy `count` rays into the packet. An origin that all rays share is copied only for the first packet."""
    shared_origin = origins.shape[1] == 1
    if start == 0 or not shared_origin:
        for k in range(4):
            source = origins[k, start:]
            for i in range(count):
                rays[X + k, i] = source[0 if shared_origin else i]
    for k in range(3):
        source = directions[k, start:]
        for i in range(count):
            rays[DX + k, i] = source[i]


@kernel
def _cast(
    geometry: np.ndarray,
    origins: np.ndarray,
    directions: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
    rays: np.ndarray,
    nearest: np.ndarray,
) -> None:
    for start in range(0, len(rows), PACKET):
        packet_distances = distances[start : start + PACKET]
        packet_rows = rows[start : start + PACKET]
        count = len(packet_distances)
        _load_packet(origins, directions, start, count, rays)
        for i in range(count):
            packet_distances[i] = NO_HIT
            packet_rows[i] = -1
        _cull(geometry, rays, count, nearest)
        for solid in range(len(nearest)):
            earliest_hit = nearest[solid]
            if earliest_hit < NO_HIT:
                rays_that_reach = 0
                for i in range(count):
                    rays_that_reach += packet_distances[i] > earliest_hit
                if rays_that_reach:
                    _intersect(geometry, solid, rays, packet_distances, packet_rows)
