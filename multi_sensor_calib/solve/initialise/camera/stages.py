"""The stages of the search for a camera, as a table: where each looks, likeliest mounts first."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from ....model.pose import T_BODY_OPTICAL, frame_about, rigid
from ...frontend.edges.image_edges import COARSE, MIDDLE, ROUGH, SEARCH, EdgeMaps
from ...problem.edges.alignment import EdgeAlignment

STEPS_PER_DEPTH, STEP_RANGE_M = 30, (0.15, 0.55)  # a grid this fine leaves a parallax of about one cell
MAX_BASELINE_M, HEIGHT_SHARES = 3.1, (-0.65, 0.22)  # how far a camera may be from the scanner, and below and above it
MAX_POSITIONS = 320  # about a second's work
MIN_PITCH_DEG = -16  # cameras seldom look further up
LIKELY_TILTS = 45  # for each quarter turn
PITCH_STEP_DEG, ROLL_STEP_DEG = 0.8, 2.0  # roll moves an image's edges less than pitch does
PITCHES_DEG = np.arange(-52, 52.1, PITCH_STEP_DEG)  # positive looks down
ROLLS_DEG = np.arange(-8, 8.1, ROLL_STEP_DEG)
LINES_PER_CAMERA, MAX_FRAMES, LINE_NOISE = 3000, 6, np.radians(1.5)
SLOPE_STEPS = (2.0, 1.0)  # the ground's normal is this many steps of pitch and roll from the vertical of buildings


def tilt_grid(quarter_turns: int, pitches: np.ndarray = PITCHES_DEG, rolls: np.ndarray = ROLLS_DEG) -> np.ndarray:
    """Return the rotations (pitches × rolls, 3, 3), given in degrees, of cameras that look along +x with z up."""
    pitch, roll = np.meshgrid(np.radians(pitches), np.radians(rolls + 90 * quarter_turns), indexing="ij")
    cp, sp, cr, sr = np.cos(pitch), np.sin(pitch), np.cos(roll), np.sin(roll)
    body = np.array([[cp, sp * sr, sp * cr], [0 * cp, cr, -sr], [-sp, cp * sr, cp * cr]])
    return body.transpose(2, 3, 0, 1).reshape(-1, 3, 3) @ T_BODY_OPTICAL[:3, :3]


def pitch_and_roll(up: np.ndarray) -> tuple[float, float]:
    """Return the pitch and roll, in radians, of a camera in whose frame this vector is up."""
    return float(-np.arcsin(np.clip(up[2], -1, 1))), float(np.arctan2(-up[0], -up[1]))


def vertical_evidence(images: EdgeMaps) -> np.ndarray:
    """Return, for each quarter turn, pitch and roll, how many of the images' lines would then be vertical."""
    rays, normals = _lines(images)
    evidence = []
    for quarter_turns in (0, 1):
        ups = tilt_grid(quarter_turns)[:, 2].astype(np.float32)
        squared_angles = (ups @ normals.T) ** 2 / (np.float32(1.01) - (ups @ rays.T) ** 2)
        closeness = np.maximum(1 - squared_angles * np.float32(0.25 / LINE_NOISE**2), 0)
        votes = (closeness**2).sum(1).reshape(len(PITCHES_DEG), -1)
        evidence.append(cv2.GaussianBlur(votes, (0, 0), sigmaX=SLOPE_STEPS[1], sigmaY=SLOPE_STEPS[0]))
    return np.array([*evidence, evidence[0][::-1], evidence[1][::-1]])  # upside down, the same lines are vertical


def _lines(images: EdgeMaps) -> tuple[np.ndarray, np.ndarray]:
    """Return rays through the images' straightest edges, and the normals of their great circles."""
    greys, grid = images.greys[:: math.ceil(len(images.greys) / MAX_FRAMES)], images.grids[MIDDLE]
    coverage = cv2.erode(images.coverage[MIDDLE], np.ones((9, 9)), borderValue=0)[::4, ::4] > 0.9
    found = []
    for grey in greys:
        smooth = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0.8)
        x, y = cv2.Scharr(smooth, cv2.CV_32F, 1, 0), cv2.Scharr(smooth, cv2.CV_32F, 0, 1)
        xx, yy, xy = (cv2.blur(product, (9, 9))[::4, ::4] for product in (x * x, y * y, x * y))
        straightness = (np.hypot(xx - yy, 2 * xy) / (xx + yy + 400) * coverage).ravel()
        best = np.argsort(-straightness, kind="stable")[: min(LINES_PER_CAMERA // len(greys), straightness.size // 5)]
        rows, columns = np.divmod(best, xx.shape[1])
        found.append(np.c_[4 * columns, 4 * rows, np.arctan2(2 * xy, xx - yy).ravel()[best] / 2])
    lines = np.vstack(found)
    rays = grid.unproject(lines[:, :2])
    normals = np.cross(rays, grid.unproject(lines[:, :2] + np.c_[-np.sin(lines[:, 2]), np.cos(lines[:, 2])]))
    return rays.astype(np.float32), (normals / np.linalg.norm(normals, axis=1)[:, None]).astype(np.float32)


class PoseGrid(NamedTuple):
    """Camera poses at every heading: `positions`, `step` apart, and `tilts`, in a frame whose z axis is up."""

    T_cloud_grid: np.ndarray
    positions: np.ndarray
    step: float
    tilts: np.ndarray


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """Builds the grids of poses for one camera."""

    alignment: EdgeAlignment

    @cached_property
    def step(self) -> float:
        """The grid's spacing in metres, from the distance of a typical edge."""
        edges = self.alignment.pyramid[SEARCH]
        nearness = edges.weights @ (1 / np.linalg.norm(edges.points - self.alignment.motion.scanner.position, axis=1))
        return float(np.clip(edges.weights.sum() / (nearness + 1e-9) / STEPS_PER_DEPTH, *STEP_RANGE_M))

    @cached_property
    def likely_tilts(self) -> np.ndarray:
        """The tilts under which most of the images' lines are vertical, for each quarter turn from upright."""
        prior = np.where(PITCHES_DEG > MIN_PITCH_DEG, 1 - np.abs(PITCHES_DEG) / 300, 0)  # breaks ties towards level
        votes = (vertical_evidence(self.alignment.images) * prior[:, None]).reshape(4, -1)
        best = np.argsort(-votes, kind="stable")[:, :LIKELY_TILTS]
        return np.concatenate([tilt_grid(turns)[best[turns]] for turns in range(4)])

    def around_hint(self, radius: float, pitch_deg: float, roll_deg: float) -> list[PoseGrid]:
        """Return the poses within `radius` steps and these angles of the hint, if there is one."""
        hint, up = self.alignment.hint, self.alignment.motion.scanner.up
        if hint is None:
            return []
        positions = _ball(self.step, radius * self.step, -self.step, self.step) if radius else np.zeros((1, 3))
        tilts = _tilts_near(up @ hint[:3, :3], pitch_deg, roll_deg)
        return [PoseGrid(rigid(frame_about(up), hint[:3, 3]), positions, self.step, tilts)]

    def near(self, tilts: np.ndarray, other_ups: bool = False) -> list[PoseGrid]:
        """Return these tilts close to the scanner and no higher, under the likeliest up or under each other one."""
        scanner, positions = self.alignment.motion.scanner, _ball(self.step, 1.5 * self.step, -1.7 * self.step, 0)
        ups = [*scanner.ups[1:3], -scanner.up] if other_ups else [scanner.up]
        return [PoseGrid(rigid(frame_about(up), scanner.position), positions, self.step, tilts) for up in ups]

    def fine(self) -> list[PoseGrid]:
        """Return level tilts close to the scanner at twice the resolution, which few frames need and can afford."""
        [near] = self.near(tilt_grid(0, np.arange(-4.8, 4.9, PITCH_STEP_DEG / 2), np.arange(-4.5, 4.6, 1.5)))
        positions = _ball(0.55 * self.step, 1.25 * self.step, -1.4 * self.step, 0)
        return [near._replace(positions=positions, step=0.55 * self.step)] if len(self.alignment.frames) < 6 else []

    def far(self, steps: float, reach: float) -> list[PoseGrid]:
        """Return the likely tilts at positions within `reach` metres of the scanner, at least `steps` steps apart."""
        scanner = self.alignment.motion.scanner
        positions, step = far_positions(steps * self.step, MAX_POSITIONS, reach)
        return [PoseGrid(rigid(frame_about(scanner.up), scanner.position), positions, step, self.likely_tilts)]


class SearchStage(NamedTuple):
    """The grids are scored on `frames` frames at one `level`, and the best `starts` poses are maximised."""

    name: str
    grids: Callable[[SearchSpace], list[PoseGrid]]
    frames: int = 4
    level: int = SEARCH
    starts: int | None = None  # None goes by the number of frames
    max_step: float = np.inf  # the stage is skipped in scenes whose grid step is larger


def far_positions(step: float, count: int, reach: float = MAX_BASELINE_M) -> tuple[np.ndarray, float]:
    """Return positions out to the farthest mount, and their step, which grows until there are at most `count`."""
    while len(positions := _ball(step, reach, *np.multiply(HEIGHT_SHARES, reach))) > count:
        step *= 1.1
    return positions, step


def _ball(step: float, radius: float, lowest: float, highest: float) -> np.ndarray:
    """Return positions within `radius` of the origin. Heights lie closer together, since the ground shows them."""
    axis, heights = step * np.arange(-(radius // step), radius // step + 1), 0.8 * step * np.arange(-20, 20)
    grid = np.array(list(product(axis, axis, heights[(heights >= lowest) & (heights <= highest)])))
    return grid[np.linalg.norm(grid * [1, 1, 0.25], axis=1) <= radius]


def _tilts_near(up: np.ndarray, pitch_deg: float, roll_deg: float) -> np.ndarray:
    """Return the tilts within these angles of that of a camera in whose frame this vector is up."""
    pitch, roll = np.degrees(pitch_and_roll(up))
    pitches = np.arange(-pitch_deg, pitch_deg + 0.1, PITCH_STEP_DEG)
    return tilt_grid(0, pitch + pitches, roll + np.arange(-roll_deg, roll_deg + 0.1, ROLL_STEP_DEG))


# Enough to find a camera that has moved a little, and to see what wrong poses score.
AT_HINT = SearchStage("at the hint", lambda space: space.around_hint(0, 2.4, 2), starts=16)
# Finds half of all cameras, at a quarter of the next stage's cost.
LEVEL_MOUNTS = SearchStage("level mounts", lambda space: space.near(_tilts_near(T_BODY_OPTICAL[2, :3], 5.6, 4)))
NEAR_HINT = SearchStage("near the hint", lambda space: space.around_hint(2.3, 7.2, 6))  # the only one for a far camera
TURNED_MOUNTS = SearchStage("turned and pitched mounts", lambda space: space.near(space.likely_tilts))
DISTANT_MOUNTS = SearchStage("distant mounts", lambda space: space.far(2, MAX_BASELINE_M), frames=10, level=ROUGH)
STAGES = (
    NEAR_HINT,
    LEVEL_MOUNTS,
    TURNED_MOUNTS,
    DISTANT_MOUNTS,
    SearchStage("level mounts, closely", SearchSpace.fine, frames=3, level=COARSE, starts=240),
    # Among near things, the grid of the distant mounts is too coarse.
    SearchStage("middling mounts", lambda space: space.far(1.5, MAX_BASELINE_M / 2), 6, starts=160, max_step=0.35),
    SearchStage("other ways up", lambda space: space.near(space.likely_tilts, other_ups=True)),  # a wall for the ground
)
