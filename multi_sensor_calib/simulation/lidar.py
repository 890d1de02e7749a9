"""Renders scans of a world, from a vehicle that moves while they are taken."""

import numpy as np

from ..compute.compiled import f32
from ..model.pose import inverse, rotation_from_vector
from .motion import VehicleMotion, transform_columns
from .patterns import sweep_rays
from .raycast import packet_order
from .scenario import SWEEP_S, LidarModel
from .surfaces import DECAL, NORMAL, TEXTURE, Hits, trace
from .world import DECAL_IS_IMAGE, DECAL_REFLECTIVITY, FOLIAGE, REFLECTIVITY, REFLECTIVITY_TEXTURE, SHAPE, World

RANGE_M = 120  # of a surface that reflects half the light; darker ones fade sooner
DROPOUT = 0.01
GLASS_REFLECTIVITY = 0.06  # a decal that is darker than this is glass
GLASS_DROPOUT = 0.5
FOLIAGE_DEPTH_M = 0.12  # rays reach a little way in between the leaves
ECHO_SEPARATION_M = 0.3  # echoes that are closer than this merge into one
BEAM_GAIN_SIGMA = 0.06
INTENSITY_SIGMA = 0.02
FOOTPRINT_M, DIVERGENCE = 0.004, 0.0008  # the beam's standard deviation at the scanner, and its growth a metre
FOOTPRINT_RAYS = 12
GOLDEN_ANGLE = 2.4
# No sweep repeats the last: a rosette turns freely, and a rotor fires a little sooner or later. Each sweep's pattern is
# rotated by a random share, from -0.5 to 0.5, of this rotation vector.
SWEEP_JITTER = {
    "spinning": (0, 0, 0.0035),
    "raster": (0, 0.002, 0),
    "rosette": (2 * np.pi, 0, 0),
    "dense": (0, 0, 2 * np.pi),
}


class LidarRenderer:
    """Keeps one LiDAR's rays from scan to scan, in the order in which they are quickest to cast."""

    def __init__(self, model: LidarModel, beams: int) -> None:
        self._model = model
        directions, phase = sweep_rays(model, beams)
        order = packet_order(directions)
        self._directions = np.ascontiguousarray(directions[:, order], f32)
        self._times = ((phase[order] - model.stamp_phase) * SWEEP_S).astype(f32)
        gains = 1 + BEAM_GAIN_SIGMA * np.random.default_rng(beams).standard_normal(beams, f32)
        self._gains = gains[order % beams] if model.pattern == "spinning" else f32(1)
        errors = np.random.default_rng(beams + 1).standard_normal((2, beams), f32) * (model.pattern == "spinning")
        elevation_errors, range_errors = errors[:, order % beams]
        self._range_errors = f32(model.range_error_m) * range_errors
        self._true_directions = _raised(self._directions, f32(np.radians(model.elevation_error_deg)) * elevation_errors)
        self._file_order = np.empty_like(order)
        self._file_order[order] = np.arange(len(order))
        if model.row_ordered and model.pattern == "spinning":
            self._file_order = self._file_order.reshape(-1, beams).T.ravel()

    def time_towards(self, direction: np.ndarray) -> float:
        """Return the seconds after the stamp at which a spinning scanner faces that direction of the cloud's frame."""
        if self._model.pattern != "spinning":
            return 0.0
        in_scanner = (direction @ self._model.scanners[0][:3, :3]).astype(f32)
        return float(self._times[np.argmax(in_scanner @ self._directions)])

    def render(
        self, world: World, motion: VehicleMotion, mount: np.ndarray, time: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the points (N, 4) of the sweep that is stamped `time`, and their times if the driver gives them."""
        model = self._model
        sweeps = [self._sweep(world, motion, mount, pose, time, rng) for pose in model.scanners]
        points, returned = (np.concatenate(parts) for parts in zip(*sweeps, strict=True))
        indices = np.concatenate([self._file_order + n * len(self._times) for n in range(len(sweeps))])
        if model.no_return is None:
            indices = indices[returned[indices]]
        else:
            points[~returned] = model.no_return, model.no_return, model.no_return, 0
        if model.duplicates:
            doubled = rng.random(len(indices)) < model.duplicates
            indices = np.repeat(indices, np.where(doubled, 2, 1))
        if model.shuffled:
            rng.shuffle(indices)
        times = self._times.take(indices, mode="wrap") if model.point_times else None
        return points.take(indices, 0), times

    def _sweep(
        self,
        world: World,
        motion: VehicleMotion,
        mount: np.ndarray,
        T_cloud_scanner: np.ndarray,
        time: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return one scanner's points (N, 4) in the cloud's frame, and which of them are returns."""
        times = self._times + f32(time)
        jitter = rotation_from_vector(np.multiply(SWEEP_JITTER[self._model.pattern], rng.uniform(-0.5, 0.5)))
        T_cloud_scanner = T_cloud_scanner.copy()
        T_cloud_scanner[:3, :3] = T_cloud_scanner[:3, :3] @ jitter
        rays, directions = motion.rays(mount @ T_cloud_scanner, self._true_directions, times)
        origins, hits = rays[:3], _trace(world, rays, directions)
        if self._model.divergence_rad:
            sideways = np.cross(directions, rng.standard_normal(directions.shape, f32), axis=0)
            sideways *= f32(self._model.divergence_rad / 2) / np.linalg.norm(sideways, axis=0)
            hits = _nearer_echoes(hits, _trace(world, rays, np.ascontiguousarray(directions + sideways)))
        reflectivity = _reflectivity(world, hits)
        _average_over_footprints(world, hits, origins, directions, reflectivity)
        ranges, intensity, returned = self._measure(world, hits, directions, reflectivity, rng)
        if self._model.compensated:
            T_cloud_world = inverse(motion.pose(time) @ mount)
            reported = motion.rays(mount @ T_cloud_scanner, self._directions, times)[1]
            xyz = transform_columns(T_cloud_world, origins + ranges * reported)
        else:
            xyz = transform_columns(T_cloud_scanner, ranges * self._directions)
        return np.stack([*xyz, intensity], -1), returned

    def _measure(
        self, world: World, hits: Hits, directions: np.ndarray, reflectivity: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each ray's noisy range and intensity, and whether it gives a return."""
        count = len(reflectivity)
        range_noise, intensity_noise = rng.standard_normal((2, count), f32)
        uniform = rng.random(count, f32)
        cos_incidence = np.abs(sum(hits.surface[:, NORMAL + k] * directions[k] for k in range(3)))
        strength = reflectivity * (0.55 + 0.45 * cos_incidence) * self._gains

        has_glass = world.solids[:, DECAL_REFLECTIVITY] < GLASS_REFLECTIVITY
        on_glass = (hits.surface[:, DECAL] > 0) & has_glass[hits.rows]
        dropout = np.where(on_glass, DROPOUT + GLASS_DROPOUT, DROPOUT)
        in_range = hits.distances < RANGE_M * np.sqrt(2 * np.abs(strength))
        returned = in_range & (uniform > dropout)

        on_foliage = (world.solids[:, SHAPE] == FOLIAGE)[hits.rows]
        penetration = np.where(on_foliage, FOLIAGE_DEPTH_M * uniform, f32(0))
        ranges = hits.distances + f32(self._model.range_noise_m) * range_noise + penetration + self._range_errors
        intensity = np.clip(strength + INTENSITY_SIGMA * intensity_noise, 0, 1) * f32(self._model.intensity_scale)
        return ranges, intensity, returned


def _raised(directions: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Return the directions (3, N) with their elevations raised by these small angles."""
    x, y, z = directions
    horizontal = np.hypot(x, y)
    return directions + angles * np.stack([-z * x / horizontal, -z * y / horizontal, horizontal])


def _nearer_echoes(hits: Hits, at_rim: Hits) -> Hits:
    """Return the hits, with that of the beam's rim wherever it meets another, nearer surface."""
    is_nearer = (at_rim.rows != hits.rows) & (at_rim.distances < hits.distances - ECHO_SEPARATION_M)
    for values, rim_values in zip(hits, at_rim, strict=True):
        values[is_nearer] = rim_values[is_nearer]
    return hits


def _trace(world: World, origins: np.ndarray, directions: np.ndarray) -> Hits:
    origins, directions, lengths = world.to_upright(origins, directions)
    hits = trace(world, origins, directions)
    return hits._replace(distances=hits.distances / lengths)


def _reflectivity(world: World, hits: Hits) -> np.ndarray:
    columns = REFLECTIVITY, DECAL_REFLECTIVITY, REFLECTIVITY_TEXTURE
    plain, of_decal, texture_strength = (world.solids[:, column].take(hits.rows) for column in columns)
    return np.where(hits.surface[:, DECAL] > 0, of_decal, plain) * (1 + texture_strength * hits.surface[:, TEXTURE])


def _average_over_footprints(
    world: World, hits: Hits, origins: np.ndarray, directions: np.ndarray, reflectivity: np.ndarray
) -> None:
    """Replace the `reflectivity` of each hit on a printed board by its mean over the beam's footprint."""
    is_board = world.solids[:, DECAL_IS_IMAGE] > 0
    if not is_board.any():
        return
    on_board = np.flatnonzero(is_board[hits.rows] & (hits.rows >= 0))
    if not len(on_board):
        return
    axis = directions[:, on_board].T
    across = np.cross(axis, (0.1, 0.2, 1))
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    up = np.cross(axis, across)
    sigma = FOOTPRINT_M + DIVERGENCE * hits.distances[on_board, None]
    offsets = _gaussian_spot()[:, None, None] * sigma
    starts = (origins[:, on_board].T + offsets.real * across + offsets.imag * up).reshape(-1, 3).T
    starts_at_time_zero = np.ascontiguousarray(np.vstack([starts, np.zeros(starts.shape[1])]), f32)
    parallel = np.ascontiguousarray(np.tile(directions[:, on_board], FOOTPRINT_RAYS))
    samples = trace(world, starts_at_time_zero, parallel)
    sample_on_board = (is_board[samples.rows] & (samples.rows >= 0)).reshape(FOOTPRINT_RAYS, -1)
    sample_reflectivity = _reflectivity(world, samples).reshape(FOOTPRINT_RAYS, -1)
    reflectivity[on_board] = np.where(sample_on_board, sample_reflectivity, f32(0)).mean(0)


def _gaussian_spot() -> np.ndarray:
    """Return complex offsets that each stand for an equal share of a unit Gaussian, in opposite pairs on a spiral."""
    steps = np.arange(FOOTPRINT_RAYS // 2)
    radii = np.sqrt(-2 * np.log((steps + 0.5) / len(steps)))
    spiral = radii * np.exp(1j * GOLDEN_ANGLE * steps)
    return np.concatenate([spiral, -spiral])
