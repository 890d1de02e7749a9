"""The scan patterns: where each kind of LiDAR points during one sweep."""

import numpy as np

from .scenario import LidarModel

DEFAULT_BEAMS = 64
SPINNING_COLUMNS = 1800  # 0.2° apart
RASTER_WIDTH_DEG, RASTER_COLUMNS, RASTER_LINES = 120, 600, 125
ROSETTE_WIDTH_DEG, ROSETTE_POINTS = 72, 48_000
DENSE_POINTS = 500_000
# The lowest and highest elevations in degrees that are typical of each pattern, and of spinning LiDARs by their beams.
ELEVATIONS_DEG = {"raster": (-14, 11), "rosette": (-ROSETTE_WIDTH_DEG / 2, ROSETTE_WIDTH_DEG / 2), "dense": (-30, 25)}
ELEVATIONS_DEG_BY_MOST_BEAMS = {16: (-15, 15), 40: (-25, 12), 64: (-24, 6), np.inf: (-25, 15)}


def elevation_range(model: LidarModel, beams: int) -> tuple[float, float]:
    """Return the lowest and the highest elevation in degrees: the model's own, or else those typical of its kind."""
    if model.elevation_deg:
        return model.elevation_deg
    if model.pattern == "spinning":
        return next(limits for most, limits in ELEVATIONS_DEG_BY_MOST_BEAMS.items() if beams <= most)
    return ELEVATIONS_DEG[model.pattern]


def sweep_rays(model: LidarModel, beams: int) -> tuple[np.ndarray, np.ndarray]:
    """Return unit directions (3, N) in the scanner's frame, in firing order, and each one's phase (N,) from 0 to 1."""
    low, high = np.radians(elevation_range(model, beams))
    if model.pattern == "rosette":
        return _rosette_rays(high - low)
    if model.pattern == "spinning":
        phase = _even_phases(SPINNING_COLUMNS * beams)
        full_turn = -2 * np.pi if model.clockwise else 2 * np.pi
        azimuth = np.radians(model.cut_deg) + full_turn * phase
        elevation = np.tile(np.linspace(low, high, beams), SPINNING_COLUMNS)
    elif model.pattern == "raster":  # a mirror swings from side to side while it tilts downwards
        phase = _even_phases(RASTER_COLUMNS * RASTER_LINES)
        across = np.abs(phase * RASTER_LINES % 2 - 1) - 0.5
        azimuth = np.radians(RASTER_WIDTH_DEG) * across
        elevation = (high + (low - high) * phase) * (1 - 0.3 * across**2)
    else:  # a dense cloud is many sweeps' worth of points, in no order
        phase = np.full(DENSE_POINTS, model.stamp_phase)
        around, up = np.random.default_rng(0).random((2, DENSE_POINTS))
        azimuth = 2 * np.pi * around
        elevation = low + (high - low) * up
    horizontal = np.cos(elevation)
    return np.stack([horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation)]), phase


def in_field_of_view(model: LidarModel, beams: int, points: np.ndarray) -> np.ndarray:
    """Return which points (N, 3) of the scanner's frame lie in its field of view."""
    low, high = elevation_range(model, beams)
    x, y, z = points.T
    if model.pattern == "rosette":
        return np.degrees(np.arctan2(np.hypot(y, z), x)) < (high - low) / 2
    elevation = np.degrees(np.arctan2(z, np.hypot(x, y)))
    inside = (low < elevation) & (elevation < high)
    if model.pattern == "raster":
        inside &= abs(np.degrees(np.arctan2(y, x))) < RASTER_WIDTH_DEG / 2
    return inside


def _rosette_rays(field_of_view: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the rays of two counter-rotating Risley prisms, which fill a cone of that full angle in radians."""
    phase = _even_phases(ROSETTE_POINTS)
    # The deflection from +x is a complex angle, whose real part is towards +y and whose imaginary part is towards +z.
    deflection = (np.exp(2j * np.pi * 73.1 * phase) + np.exp(-2j * np.pi * 46.7 * phase)) * field_of_view / 4
    sideways = deflection * np.sinc(np.abs(deflection) / np.pi)
    return np.stack([np.cos(np.abs(deflection)), sideways.real, sideways.imag]), phase


def _even_phases(count: int) -> np.ndarray:
    return np.arange(count) / count
