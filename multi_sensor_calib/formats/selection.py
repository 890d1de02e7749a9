"""Which moments are worth calibrating on: sharp ones that show something new."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..model.data import Image, Scan

THUMBNAIL = (48, 32)
SHARPNESS_WIDTH = 640
CHANGED = 0.12  # a cell has changed if its log brightness, or log range, moves by this much
DISTINCT = 0.02  # the share of changed cells that makes a new scene: a board that has moved covers more
FULLY_DISTINCT = 0.5  # beyond this share, two scenes are simply unrelated
FIXED_VIEW = 0.6  # a board near a fixed camera changes up to about half of the view, and driving three quarters
STEADY = 0.004  # the share of cells that may change from one message to the next while a board is held still
UNSTEADY_WEIGHT = 0.05  # low enough to lose to a new still pose, high enough to beat a repeat


@dataclass(frozen=True, eq=False)
class Glance:
    """A few kilobytes that stand for an image or a scan."""

    cells: np.ndarray
    sharpness: float = 1.0


def glance(data: Image | Scan) -> Glance:
    if isinstance(data, Scan):
        return _scan_glance(data)
    stride = max(1, data.resolution[0] // SHARPNESS_WIDTH)
    pixels = data.pixels[::stride, ::stride]
    grey = (pixels if pixels.ndim == 2 else pixels[..., 1]).astype(np.float32)
    cells = np.log(cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA).ravel() + 16)
    # Blur smears one direction, so the weaker one counts. The smoothing keeps a dark image's noise from counting.
    smooth = cv2.blur(grey, (2, 2))
    sharpness = min(float(np.square(np.diff(smooth, axis=axis)).mean()) for axis in (0, 1))
    return Glance(cells - np.median(cells), float(np.sqrt(sharpness)))


def _scan_glance(scan: Scan) -> Glance:
    x, y, z = scan.points[scan.returned, :3].astype(np.float64).T
    (columns, rows), ranges = THUMBNAIL, np.sqrt(x * x + y * y + z * z)
    column = (np.arctan2(y, x) * (columns / (2 * np.pi)) % columns).astype(int) % columns
    cell = ((z / ranges + 1) * (rows / 2)).astype(int).clip(0, rows - 1) * columns + column
    counts = np.bincount(cell, minlength=rows * columns)
    means = np.bincount(cell, np.log(ranges), rows * columns) / np.maximum(counts, 1)
    return Glance(np.where(counts > 3, means, np.nan).astype(np.float32))


def difference(a: Glance, b: Glance) -> float:
    """The share of the view that has changed, 0 to 1."""
    return float(_changed_share(a.cells - b.cells))


def _changed_share(changes: np.ndarray) -> np.ndarray:
    return (np.abs(changes) > CHANGED).sum(-1) / np.maximum(1, np.isfinite(changes).sum(-1))


def is_new(candidate: Glance, kept: Sequence[Glance]) -> bool:
    return all(difference(candidate, other) >= DISTINCT for other in kept)


def differences(glances: Sequence[Glance]) -> np.ndarray:
    cells = np.stack([each.cells for each in glances])
    return np.stack([_changed_share(cells - row) for row in cells])


def is_fixed_view(apart: np.ndarray) -> bool:
    return bool(np.median(apart) < FIXED_VIEW)


def steadiness(now: Glance, next_message: Glance) -> float:
    """1 where nothing moves, and less where much does: a weight for the moments of a fixed view."""
    return max(UNSTEADY_WEIGHT, 1 / (1 + (difference(now, next_message) / STEADY) ** 2))


def choose(apart: np.ndarray, merits: np.ndarray, count: int) -> list[int]:
    """Indices, in order, of up to `count` moments, each in turn the best by merit times difference from those taken."""
    novelty, chosen = np.full(len(merits), FULLY_DISTINCT), []
    place = np.arange(len(merits))
    room = np.full(len(merits), float(len(merits)))
    for _ in range(min(count, len(merits))):
        # A little weight on the time to the nearest chosen moment spreads them out, and settles ties.
        scores = (merits + 1e-9) * (novelty + DISTINCT / 10) * room**0.25
        chosen.append(int(scores.argmax()))
        novelty, room = np.minimum(novelty, apart[chosen[-1]]), np.minimum(room, np.abs(place - chosen[-1]))
    return sorted(chosen)
