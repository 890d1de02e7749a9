"""Where each kind of scanner points during one sweep."""

import numpy as np

from .raycast import BUNDLE
from .scenario import LidarModel

DEFAULT_BEAMS = 64
COLUMNS = 1800  # 0.2° apart
RASTER_WIDTH_DEG, RASTER_COLUMNS, RASTER_LINES = 120, 600, 125
ROSETTE_WIDTH_DEG, ROSETTE_POINTS = 72, 48_000
DENSE_POINTS = 500_000


def elevation_range(model: LidarModel, beams: int) -> tuple[float, float]:
    """Degrees, typical of scanners of that kind."""
    spinning = (-15, 15) if beams <= 16 else (-25, 12) if beams <= 40 else (-24, 6) if beams <= 64 else (-25, 15)
    half = ROSETTE_WIDTH_DEG / 2
    usual = {"spinning": spinning, "raster": (-14, 11), "rosette": (-half, half), "dense": (-30, 25)}
    return model.elevation_deg or usual[model.pattern]


def sweep(model: LidarModel, beams: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit directions (3, N) in the scanner's frame, and the share of the sweep at which each fires, rising."""
    low, high = np.radians(elevation_range(model, beams))
    if model.pattern == "spinning":
        phase = np.arange(COLUMNS * beams) / (COLUMNS * beams)
        azimuth = np.radians(model.cut_deg) + (-2 if model.clockwise else 2) * np.pi * phase
        elevation = np.tile(np.linspace(low, high, beams), COLUMNS)
    elif model.pattern == "raster":
        phase = np.arange(RASTER_COLUMNS * RASTER_LINES) / (RASTER_COLUMNS * RASTER_LINES)
        across = np.abs(phase * RASTER_LINES % 2 - 1) - 0.5  # a mirror that swings to and fro as it nods
        azimuth = np.radians(RASTER_WIDTH_DEG) * across
        elevation = (high + (low - high) * phase) * (1 - 0.3 * across**2)
    elif model.pattern == "rosette":  # two prisms that turn against each other
        phase = np.arange(ROSETTE_POINTS) / ROSETTE_POINTS
        petal = (np.exp(2j * np.pi * 73.1 * phase) + np.exp(-2j * np.pi * 46.7 * phase)) * (high - low) / 4
        sideways = petal * np.sinc(np.abs(petal) / np.pi)
        return np.stack([np.cos(np.abs(petal)), sideways.real, sideways.imag]), phase
    else:  # many sweeps' worth, in no order
        phase, chance = np.full(DENSE_POINTS, model.stamp_phase), np.random.default_rng(0).random((2, DENSE_POINTS))
        azimuth, elevation = 2 * np.pi * chance[0], low + (high - low) * chance[1]
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]), phase


def bundled(directions: np.ndarray) -> np.ndarray:
    """An order in which consecutive rays are neighbours: bands of elevation, each sorted by azimuth."""
    azimuth, height = np.arctan2(directions[1], directions[0]), directions[2]
    side = np.sqrt(np.ptp(azimuth) * np.ptp(height) * BUNDLE / len(height)) + 1e-6
    band = np.floor((height - height.min()) / side)
    return np.argsort(8 * band + np.where(band % 2, azimuth, -azimuth), kind="stable")


def covers(model: LidarModel, beams: int, points: np.ndarray) -> np.ndarray:
    """Which points (N, 3) of the scanner's frame lie in its field of view."""
    (low, high), (x, y, z) = elevation_range(model, beams), points.T
    if model.pattern == "rosette":
        return np.degrees(np.arctan2(np.hypot(y, z), x)) < (high - low) / 2
    elevation, azimuth = np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))
    return (
        (low < elevation) & (elevation < high) & ((model.pattern != "raster") | (abs(azimuth) < RASTER_WIDTH_DEG / 2))
    )
