"""Compares images or scans by their thumbnails, in order to select keyframes that are sharp and show something new."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..model.data import Image, Scan

THUMBNAIL_SIZE = (48, 32)
SHARPNESS_WIDTH = 640  # images are subsampled to about this width, so that the time does not grow with their size
MIN_CELL_CHANGE = 0.12  # in a cell's log brightness or log range
MIN_POINTS_PER_CELL = 4
# The difference between two thumbnails is the fraction of their cells that changed. These are levels of it.
NEW_SCENE_DIFFERENCE = 0.02  # a board that has moved changes more
UNRELATED_DIFFERENCE = 0.5  # a larger difference makes a scene no more useful
FIXED_VIEW_DIFFERENCE = 0.6  # a board near a fixed camera changes up to about half the view, and driving three quarters
STILL_DIFFERENCE = 0.004  # from one message to the next, while a board is held still
LATEST_SHARE = 0.07  # of the candidates count as the last
MIN_LATEST_SHARE = 0.3  # of the median weight: a frame with less is poor
MIN_STILLNESS = 0.05  # low enough to lose to a new still pose, and high enough to beat a repeated one


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """A coarse grid of an image's log brightness or a scan's log range."""

    cells: np.ndarray  # flattened; NaN where a scan has too few points
    sharpness: float = 1.0  # an image's RMS gradient


def make_thumbnail(data: Image | Scan) -> Thumbnail:
    return _image_thumbnail(data) if isinstance(data, Image) else _scan_thumbnail(data)


def difference(a: Thumbnail, b: Thumbnail) -> float:
    """Return the fraction of the cells that changed, from 0 to 1."""
    return float(_changed_fraction(a.cells - b.cells))


def difference_matrix(thumbnails: Sequence[Thumbnail]) -> np.ndarray:
    """Return the (N, N) differences between all pairs."""
    cells = np.stack([thumbnail.cells for thumbnail in thumbnails])
    return np.stack([_changed_fraction(cells - row) for row in cells])


def is_new(candidate: Thumbnail, kept: Sequence[Thumbnail]) -> bool:
    """Return whether the candidate shows another scene than each of those that are kept."""
    return all(difference(candidate, other) >= NEW_SCENE_DIFFERENCE for other in kept)


def is_fixed_view(differences: np.ndarray) -> bool:
    """Return whether a difference matrix is that of a sensor which stands still."""
    return bool(np.median(differences) < FIXED_VIEW_DIFFERENCE)


def stillness(current: Thumbnail, following: Thumbnail) -> float:
    """Return a weight that is 1 if nothing moves between two consecutive messages, and smaller the more does."""
    return max(MIN_STILLNESS, 1 / (1 + (difference(current, following) / STILL_DIFFERENCE) ** 2))


def select_diverse(differences: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Return the sorted indices of up to `count` candidates, by weighted farthest-point sampling.

    The candidates are in order of time. `differences` is (N, N), and `weights` is (N,). One of the last is always
    taken, unless they are poor, since only they show a sensor that has moved lately.
    """
    total = len(weights)
    novelty = np.full(total, UNRELATED_DIFFERENCE)  # the difference from the most similar selected candidate
    spacing = np.full(total, float(total))  # the distance in the list to the nearest selected candidate
    selected, latest = list[int](), max(1, round(LATEST_SHARE * total))
    for _ in range(min(count, total)):
        # A little weight on the spacing spreads the selection over time, and breaks ties.
        scores = (weights + 1e-9) * (novelty + NEW_SCENE_DIFFERENCE / 10) * spacing**0.25
        if not selected and scores[-latest:].max() > MIN_LATEST_SHARE * np.median(scores):
            scores[:-latest] = 0
        best = int(scores.argmax())
        selected.append(best)
        novelty = np.minimum(novelty, differences[best])
        spacing = np.minimum(spacing, np.abs(np.arange(total) - best))
    return sorted(selected)


def _image_thumbnail(image: Image) -> Thumbnail:
    stride = max(1, image.resolution[0] // SHARPNESS_WIDTH)
    pixels = image.pixels[::stride, ::stride]
    if pixels.ndim == 3:
        pixels = pixels[..., 1]  # green stands for grey
    grey = pixels.astype(np.float32)
    cells = np.log(cv2.resize(grey, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).ravel() + 16)
    # Motion blur smears one direction, so the weaker gradient counts. Smoothing keeps a dark image's noise out of it.
    smooth = cv2.blur(grey, (2, 2))
    mean_square_gradient = min(float(np.square(np.diff(smooth, axis=axis)).mean()) for axis in (0, 1))
    return Thumbnail(cells - np.median(cells), float(np.sqrt(mean_square_gradient)))


def _scan_thumbnail(scan: Scan) -> Thumbnail:
    width, height = THUMBNAIL_SIZE
    x, y, z = scan.points[scan.returned, :3].astype(np.float64).T
    ranges = np.sqrt(x * x + y * y + z * z)
    columns = (np.arctan2(y, x) * (width / (2 * np.pi)) % width).astype(int) % width
    rows = ((z / ranges + 1) * (height / 2)).astype(int).clip(0, height - 1)
    cells = rows * width + columns
    counts = np.bincount(cells, minlength=height * width)
    mean_log_ranges = np.bincount(cells, np.log(ranges), height * width) / np.maximum(counts, 1)
    return Thumbnail(np.where(counts >= MIN_POINTS_PER_CELL, mean_log_ranges, np.nan).astype(np.float32))


def _changed_fraction(changes: np.ndarray) -> np.ndarray:
    changed = (np.abs(changes) > MIN_CELL_CHANGE).sum(-1)
    compared = np.isfinite(changes).sum(-1)
    return changed / np.maximum(1, compared)
