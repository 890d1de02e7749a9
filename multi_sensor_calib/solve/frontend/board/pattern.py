"""Where the printed pattern lies in the LiDAR's intensity."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ....model.pose import retract
from .detection import BoardDetection
from .returns import MIN_POINTS, BoardReturns, fit_board

SEARCH_POINTS, FIT_POINTS = 700, 6000  # more tell nothing that the camera's pose could use
SEARCH_STEP = 0.2  # squares
SHARPNESSES = (1.4, 2.5, 4.5)  # a beam's footprint blurs the edges, more on some LiDARs than on others
MIN_CORRELATION = 0.25  # real boards give 0.6 to 0.9, and other surfaces under 0.15
MIN_SIGNIFICANCE = 4.5  # deviations of the correlation of noise


class PatternMatch(NamedTuple):
    returns: BoardReturns
    correlation: float
    is_clear: bool


def match_pattern(returns: BoardReturns, detection: BoardDetection, reach: float, angles: np.ndarray) -> PatternMatch:
    """Return the best correlation over in-plane rotations by `angles`, and translations of up to `reach` squares."""
    chosen = np.random.default_rng(0).permutation(len(returns.points))[:SEARCH_POINTS]
    hits, half = returns.hits()[chosen], np.array(detection.squares) / 2
    inside = (np.abs(hits) < 1).all(1)
    if inside.sum() < MIN_POINTS:
        return PatternMatch(returns, 0.0, False)
    brightness = (detection.polarity * _brightness(returns.points[chosen, 3], inside) / inside.sum()).astype(np.float32)
    shifts = SEARCH_STEP * np.arange(-round(reach / SEARCH_STEP), round(reach / SEARCH_STEP) + 1)
    scores = []
    for rotation in angles:
        cos, sin = np.cos(rotation), np.sin(rotation)
        rotated = (hits * half) @ np.array([[cos, -sin], [sin, cos]])
        across, down = (_stripes(rotated[:, axis] - shifts[:, None], half[axis]) for axis in (0, 1))
        scores.append((across * brightness) @ down.T)
    # A pattern that is cut off scores alike a square further on: of such equals, the nearest wins.
    nearness = 1 - 0.02 * np.hypot(shifts[:, None], shifts) / reach
    rotation, *shift = np.unravel_index(np.argmax(np.array(scores) * nearness), np.shape(scores))
    correlation = float(scores[rotation][shift[0], shift[1]])
    pose = retract(returns.pose, np.array([0, 0, angles[rotation], 0, 0, 0]))
    pose = retract(pose, np.array([0, 0, 0, *(shifts[shift] * returns.half_sides / half), 0]))
    is_clear = correlation > max(MIN_CORRELATION, MIN_SIGNIFICANCE / np.sqrt(inside.sum()))
    return PatternMatch(replace(returns, pose=pose), correlation, is_clear)


def fit_pattern(returns: BoardReturns, detection: BoardDetection) -> BoardReturns:
    """Refine a matched pattern, with ever sharper edges for as long as they fit better."""
    if len(returns.points) > FIT_POINTS:
        returns = replace(returns, points=np.random.default_rng(0).permutation(returns.points)[:FIT_POINTS])
    best_error = np.inf
    for sharpness in SHARPNESSES:
        inside = (np.abs(returns.hits()) < 1 - 0.2 / np.array(detection.squares)).all(1)
        if inside.sum() < MIN_POINTS:
            break
        brightness = _brightness(returns.points[:, 3], inside)[inside]
        sharper = fit_board(returns, partial(_residuals, brightness, inside, detection, sharpness), 4)
        error = np.var(_regressed(brightness, _waves(sharper.hits()[inside], detection, sharpness).prod(1))[0])
        if error > best_error:
            break
        returns, best_error = sharper, error
    return returns


def pattern_score(returns: BoardReturns, detection: BoardDetection, shift: np.ndarray) -> float:
    """Return the sum of brightness times pattern, with the board moved by `shift` squares."""
    hits, half = returns.hits(), np.array(detection.squares) / 2
    brightness = _brightness(returns.points[:, 3], (np.abs(hits) < 1).all(1))
    across, down = (_stripes(hits[:, axis] * half[axis] - shift[axis], half[axis]) for axis in (0, 1))
    return float(detection.polarity * np.sum(across * down * brightness))


def _brightness(intensity: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return the intensity standardised on the board, and clipped so that a reflector counts as plain white."""
    clipped = np.clip(intensity, *np.percentile(intensity[inside], (3, 90)))
    return (clipped - clipped[inside].mean()) / (clipped[inside].std() + 1e-6 * np.abs(clipped).max() + 1e-30)


def _stripes(places: np.ndarray, half: float) -> np.ndarray:
    """Return one factor of the pattern, at places in squares from its middle; zero off the board."""
    places = places.astype(np.float32)
    return np.clip(2.5 * np.sin(np.float32(np.pi) * (places + np.float32(half))), -1, 1) * (np.abs(places) < half)


def _waves(hits: np.ndarray, detection: BoardDetection, sharpness: float) -> np.ndarray:
    """Return the pattern's two factors (N, 2). They are flat inside a square, where a return says nothing."""
    return np.sin(np.pi / 2 * np.clip(sharpness * np.sin(np.pi / 2 * (hits + 1) * detection.squares), -1, 1))


def _regressed(brightness: np.ndarray, pattern: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the residuals of the brightness regressed on the pattern, and the gain."""
    centred = pattern - pattern.mean()
    gain = float(centred @ brightness / (centred @ centred + 1e-12))
    return gain * centred - brightness, gain


def _residuals(
    brightness: np.ndarray, inside: np.ndarray, detection: BoardDetection, sharpness: float, hits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    waves, rate = _waves(hits[inside], detection, sharpness), np.pi / 2 * np.array(detection.squares)
    residuals, gain = _regressed(brightness, waves.prod(1))
    steepness = np.pi / 2 * np.sqrt(1 - waves**2) * sharpness * rate * np.cos(rate * (hits[inside] + 1))
    gradients = gain * waves[:, ::-1] * steepness
    # Only returns near an edge place the pattern, and they scatter more than the rest.
    noise = np.sqrt(np.average(residuals**2, weights=(gradients**2).sum(1) + 1e-12)) + 0.01
    return residuals / noise, gradients / noise, inside
