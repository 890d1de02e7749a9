"""Where to look for a camera, likeliest mounts first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...model.pose import frame_about, inverse, rigid
from .image_edges import ROUGH, SEARCH
from .pairing import Pairing
from .tilts import PITCH_STEP_DEG, PITCHES_DEG, ROLL_STEP_DEG, tilt_grid, vertical_evidence

STEPS_PER_DEPTH = 30  # a grid this fine leaves a parallax of about one cell at a typical edge
STEP_RANGE_M = (0.15, 0.55)
NEAR_STEPS, USUAL_STEPS = 1.5, 3.1
FARTHEST_M = 3.1
LOWEST_M, HIGHEST_M = -2.0, 1.0  # about the scanner
MOST_POSITIONS = 450
MOST_UPWARD_DEG = -16
LIKELY_TILTS = 45


@dataclass(frozen=True, eq=False)
class Stage:
    """A grid of poses: `positions`, `step` apart, and `tilts` in the frame `level` (T_cloud_level), at every heading."""

    name: str
    level: np.ndarray
    positions: np.ndarray
    step: float
    tilts: np.ndarray
    frames: int
    scale: int = SEARCH


def stages(pairing: Pairing, hint: np.ndarray | None) -> Iterator[Stage]:
    scanner, samples = pairing.motion.scanner, pairing.samples[SEARCH]
    nearness = np.average(1 / np.linalg.norm(samples.points - scanner.position, axis=1), weights=samples.weights)
    step = float(np.clip(1 / nearness / STEPS_PER_DEPTH, *STEP_RANGE_M))
    level = rigid(frame_about(scanner.ups[0]), scanner.position)
    near, usual = _ball(step, NEAR_STEPS * step, -1.7 * step, 0), _ball(step, USUAL_STEPS * step, -2.5 * step, step)
    if hint is not None:
        around = rigid(level[:3, :3], hint[:3, 3])
        yield Stage("near the hint", around, _ball(step, 2.3 * step, -step, step), step, _tilts_near(inverse(level) @ hint), 4)
    yield Stage("level mounts", level, near, step, _window(0, 5.6, 4), 4)

    evidence = vertical_evidence(pairing.images)
    likely = [_likeliest(evidence, quarter_turns) for quarter_turns in range(4)]
    yield Stage("turned and pitched mounts", level, near, step, np.concatenate(likely), 4)
    yield Stage("upright mounts", level, usual, step, np.concatenate([_window(0, 12, 6), likely[0]]), 6)
    far_step = 2 * step
    while len(far := _ball(far_step, FARTHEST_M, LOWEST_M, HIGHEST_M)) > MOST_POSITIONS:
        far_step *= 1.15
    every = np.concatenate([tilt_grid(turns, PITCHES_DEG[PITCHES_DEG > MOST_UPWARD_DEG][::2], np.arange(-4, 5, 4)) for turns in range(4)])
    yield Stage("every tilt", level, _ball(2 * step, USUAL_STEPS * step, -2 * step, 0), 2 * step, every.reshape(-1, 3, 3), 10, ROUGH)
    yield Stage("distant mounts", level, far, far_step, np.concatenate(likely), 10, ROUGH)
    for up in (*scanner.ups[1:], -scanner.ups[0]):
        other = rigid(frame_about(up), scanner.position)
        yield Stage("other ways up", other, near, step, np.concatenate(likely), 4)
    far_step = step
    while len(far := _ball(far_step, FARTHEST_M, LOWEST_M, HIGHEST_M / 2)) > MOST_POSITIONS:
        far_step *= 1.1
    yield Stage("distant mounts, closely", level, far, far_step, np.concatenate(likely), 6)


def _ball(step: float, radius: float, lowest: float, highest: float) -> np.ndarray:
    """Positions within `radius` of the origin; heights are closer together, since they matter more on the ground."""
    axis, heights = step * np.arange(-(radius // step), radius // step + 1), 0.8 * step * np.arange(-20, 20)
    grid = np.array(list(product(axis, axis, heights[(heights >= lowest) & (heights <= highest)])))
    return grid[np.linalg.norm(grid * [1, 1, 0.25], axis=1) <= radius]


def _window(quarter_turns: int, pitch_deg: float, roll_deg: float) -> np.ndarray:
    pitches, rolls = np.arange(-pitch_deg, pitch_deg + 0.1, PITCH_STEP_DEG), np.arange(-roll_deg, roll_deg + 0.1, ROLL_STEP_DEG)
    return tilt_grid(quarter_turns, pitches, rolls).reshape(-1, 3, 3)


def _tilts_near(T_level_camera: np.ndarray) -> np.ndarray:
    x, y, z = T_level_camera[2, :3]
    pitch, roll = np.degrees([-np.arcsin(np.clip(z, -1, 1)), np.arctan2(-x, -y)])
    pitches, rolls = np.arange(-7.2, 7.3, PITCH_STEP_DEG), np.arange(-6, 6.1, ROLL_STEP_DEG)
    return tilt_grid(0, pitch + pitches, roll + rolls).reshape(-1, 3, 3)


def _likeliest(evidence: np.ndarray, quarter_turns: int) -> np.ndarray:
    """The tilts at this quarter turn under which most lines stand upright; on a tie, the more level."""
    prior = np.where(PITCHES_DEG > MOST_UPWARD_DEG, 1 - np.abs(PITCHES_DEG) / 300, 0)
    best = np.argsort(-(evidence[quarter_turns] * prior[:, None]).ravel(), kind="stable")[:LIKELY_TILTS]
    return tilt_grid(quarter_turns).reshape(-1, 3, 3)[best]
