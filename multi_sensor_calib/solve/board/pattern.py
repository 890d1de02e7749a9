"""Where the printed pattern lies in the LiDAR's intensity."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...model.pose import retract
from .surface import MIN_POINTS, Surface, fitted, thinned
from .view import View

SEARCH_POINTS = 700
SEARCH_STEP = 0.2  # squares
SHARPNESSES = (1.4, 2.5, 4.5)  # a beam's footprint blurs the edges, more on some LiDARs than on others
MIN_CORRELATION = 0.25  # real boards give 0.6 to 0.9, and other surfaces under 0.15
MIN_SIGNIFICANCE = 4.5  # deviations of the correlation of noise


@dataclass(frozen=True, eq=False)
class Lock:
    surface: Surface
    correlation: float
    is_clear: bool


def lock_pattern(surface: Surface, view: View, reach: float, spins: np.ndarray) -> Lock:
    """The best of the board's turns by `spins` and its shifts of up to `reach` squares."""
    chosen = np.random.default_rng(0).permutation(len(surface.points))[:SEARCH_POINTS]
    hits, half = surface.hits()[chosen], np.array(view.squares) / 2
    inside = (np.abs(hits) < 1).all(1)
    if inside.sum() < MIN_POINTS:
        return Lock(surface, 0.0, False)
    brightness = (view.colour * _brightness(surface.points[chosen, 3], inside) / inside.sum()).astype(np.float32)
    shifts = SEARCH_STEP * np.arange(-round(reach / SEARCH_STEP), round(reach / SEARCH_STEP) + 1)
    scores = []
    for spin in spins:
        turned = (hits * half) @ np.array([[np.cos(spin), -np.sin(spin)], [np.sin(spin), np.cos(spin)]])
        across, down = (_stripes(turned[:, axis] - shifts[:, None], half[axis]) for axis in (0, 1))
        scores.append((across * brightness) @ down.T)
    # A pattern that is cut off scores alike a square further on: of such equals, the nearest wins.
    nearness = 1 - 0.02 * np.hypot(shifts[:, None], shifts) / reach
    spin, *shift = np.unravel_index(np.argmax(np.array(scores) * nearness), np.shape(scores))
    correlation = float(scores[spin][shift[0], shift[1]])
    pose = retract(surface.pose, np.array([0, 0, spins[spin], 0, 0, 0]))
    pose = retract(pose, np.array([0, 0, 0, *(shifts[shift] * surface.half_sides / half), 0]))
    is_clear = correlation > max(MIN_CORRELATION, MIN_SIGNIFICANCE / np.sqrt(inside.sum()))
    return Lock(replace(surface, pose=pose), correlation, is_clear)


def fit_pattern(surface: Surface, view: View) -> Surface:
    """Refine a locked pattern, with ever sharper edges for as long as they fit better."""
    surface, best_misfit = thinned(surface), np.inf
    for sharpness in SHARPNESSES:
        inside = (np.abs(surface.hits()) < 1 - 0.2 / np.array(view.squares)).all(1)
        if inside.sum() < MIN_POINTS:
            break
        evidence = partial(_evidence, _brightness(surface.points[:, 3], inside)[inside], inside, view, sharpness)
        sharper = fitted(surface, evidence, 4)
        brightness = _brightness(surface.points[:, 3], inside)[inside]
        misfit = np.var(_regressed(brightness, _waves(sharper.hits()[inside], view, sharpness).prod(1))[0])
        if misfit > best_misfit:
            break
        surface, best_misfit = sharper, misfit
    return surface


def pattern_score(surface: Surface, view: View, shift: np.ndarray) -> float:
    """The sum of brightness times pattern, were the board moved by `shift` squares."""
    hits, half = surface.hits(), np.array(view.squares) / 2
    brightness = _brightness(surface.points[:, 3], (np.abs(hits) < 1).all(1))
    across, down = (_stripes(hits[:, axis] * half[axis] - shift[axis], half[axis]) for axis in (0, 1))
    return float(view.colour * np.sum(across * down * brightness))


def _brightness(intensity: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Standardised on the board, and clipped so that a glint or a reflector counts as plain white."""
    clipped = np.clip(intensity, *np.percentile(intensity[inside], (3, 90)))
    return (clipped - clipped[inside].mean()) / (clipped[inside].std() + 1e-6 * np.abs(clipped).max() + 1e-30)


def _stripes(places: np.ndarray, half: float) -> np.ndarray:
    """One factor of the pattern, at places in squares from its middle; zero off the board."""
    places = places.astype(np.float32)
    return np.clip(2.5 * np.sin(np.float32(np.pi) * (places + np.float32(half))), -1, 1) * (np.abs(places) < half)


def _waves(hits: np.ndarray, view: View, sharpness: float) -> np.ndarray:
    """The pattern's two factors (N, 2). They are flat away from the edges, where a return says nothing of the pose."""
    return np.sin(np.pi / 2 * np.clip(sharpness * np.sin(np.pi / 2 * (hits + 1) * view.squares), -1, 1))


def _regressed(brightness: np.ndarray, pattern: np.ndarray) -> tuple[np.ndarray, float]:
    """The pattern, at its best gain, less the brightness; and that gain."""
    centred = pattern - pattern.mean()
    gain = float(centred @ brightness / (centred @ centred + 1e-12))
    return gain * centred - brightness, gain


def _evidence(
    brightness: np.ndarray, inside: np.ndarray, view: View, sharpness: float, hits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    waves, rate = _waves(hits[inside], view, sharpness), np.pi / 2 * np.array(view.squares)
    residuals, gain = _regressed(brightness, waves.prod(1))
    steepness = np.pi / 2 * np.sqrt(1 - waves**2) * sharpness * rate * np.cos(rate * (hits[inside] + 1))
    slopes = gain * waves[:, ::-1] * steepness
    # Only returns near an edge place the pattern, and they scatter more than the rest.
    noise = np.sqrt(np.average(residuals**2, weights=(slopes**2).sum(1) + 1e-12)) + 0.01
    return residuals / noise, slopes / noise, inside
