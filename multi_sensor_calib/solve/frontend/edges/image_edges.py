"""The edges in a camera's images, by direction, as a pyramid of band-passed maps."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ....compute.compiled import kernel
from ....model.lens import Intrinsics
from .stereographic import StereographicGrid

FINE, MIDDLE, COARSE, SEARCH, ROUGH = LEVELS = range(5)  # each level's pixels are twice as wide as the last's
FINEST_PIXEL_ANGLE = np.radians(0.1)  # scans place an edge no better than this
MAX_PIXELS = 2_000_000  # a fisheye's grid is made coarser rather than larger
DIRECTIONS = 4  # of the gradient: 0°, 45°, 90° and 135°
ZERO, UNIT = 128, 24  # maps are bytes: ZERO + UNIT × standard deviations
BLACK_LEVEL = 25  # added before the logarithm, so that noise in shadows makes no edges
# In pixels of each level. This narrow band tells right from wrong poses half as well again as one twice as wide.
PIXEL_BLUR, INNER_BLUR, OUTER_BLUR = 0.6, 0.75, 3.2
CONTRAST_BLUR, CONTRAST_FLOOR = 9, 0.6  # of the local contrast normalisation; the floor is a share of the mean power
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + BLACK_LEVEL)


@dataclass(frozen=True, eq=False)
class EdgeMaps:
    """By level: the grid, where the image covers it (height, width), and the maps (frames, height, width, DIRECTIONS).

    A map is about zero on average, so a wrong pose scores about zero. `greys` are the images on the middle grid.
    """

    intrinsics: Intrinsics
    grids: list[StereographicGrid]
    coverage: list[np.ndarray]
    maps: list[np.ndarray]
    greys: np.ndarray

    def select(self, slots: list[int]) -> "EdgeMaps":
        """Return the maps of these frames, which are in order."""
        if len(slots) == len(self.greys):
            return self
        return replace(self, maps=[maps[slots] for maps in self.maps], greys=self.greys[slots])


class EdgeMapBuilder:
    """Fills one camera's `edge_maps`, a frame at a time and from any thread."""

    def __init__(self, intrinsics: Intrinsics, frames: int) -> None:
        grid = StereographicGrid.covering(intrinsics, FINEST_PIXEL_ANGLE)
        excess = np.sqrt(np.prod(grid.size) / MAX_PIXELS)
        if excess > 1:
            grid = StereographicGrid.covering(intrinsics, FINEST_PIXEL_ANGLE * excess)
        source, focal = grid.source_pixels(intrinsics), intrinsics.focal_length
        self._shrink = max(1, int(focal * grid.pixel_angle + 0.5))
        self._source = cv2.convertMaps((source + 0.5) / self._shrink - 0.5, None, cv2.CV_16SC2)
        inside = cv2.inRange(source, (0, 0), (intrinsics.resolution[0] - 1, intrinsics.resolution[1] - 1))
        coverage = [cv2.erode(inside, np.ones((5, 5)), borderValue=0).astype(np.float32) / 255]
        for _ in LEVELS[1:]:
            coverage.append(_halved(coverage[-1]))
        maps = [np.full((frames, *mask.shape, DIRECTIONS), ZERO, np.uint8) for mask in coverage]
        greys = np.zeros((frames, *coverage[MIDDLE].shape), np.uint8)
        self.edge_maps = EdgeMaps(intrinsics, [grid.coarser(2**level) for level in LEVELS], coverage, maps, greys)

    def add(self, slot: int, grey: np.ndarray) -> None:
        if self._shrink > 1:
            grey = cv2.resize(grey, None, fx=1 / self._shrink, fy=1 / self._shrink, interpolation=cv2.INTER_AREA)
        grey = cv2.remap(grey, *self._source, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        self.edge_maps.greys[slot] = _halved(grey)
        energy = np.zeros((*grey.shape, DIRECTIONS), np.float32)
        _edge_energy(cv2.GaussianBlur(cv2.LUT(grey, _LOGARITHM), (3, 3), PIXEL_BLUR), energy)
        for level, coverage in enumerate(self.edge_maps.coverage):
            half = _halved(energy)
            band = cv2.GaussianBlur(energy, (5, 5), INNER_BLUR, dst=energy)
            band -= cv2.resize(cv2.GaussianBlur(half, (9, 9), OUTER_BLUR / 2), energy.shape[1::-1])
            if level > FINE:
                _normalise_contrast(band, coverage)
            _quantise(band, coverage, self.edge_maps.maps[level][slot])
            energy = half


def _normalise_contrast(band: np.ndarray, coverage: np.ndarray) -> None:
    """Divide the band by its local RMS, so that one long, strong line cannot outweigh the rest of a scene."""
    power, weight = _halved(_halved(band * band)), _halved(_halved(coverage))[..., None]
    power = power.reshape(*weight.shape[:2], DIRECTIONS) * weight
    floor = CONTRAST_FLOOR * power.sum() / (DIRECTIONS * weight.sum() + 1) + 1e-9
    band *= cv2.resize((cv2.GaussianBlur(power, (0, 0), CONTRAST_BLUR / 4) + floor) ** -0.5, band.shape[1::-1])


def _halved(image: np.ndarray) -> np.ndarray:
    size = max(1, image.shape[1] // 2), max(1, image.shape[0] // 2)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


@kernel
def _edge_energy(image: np.ndarray, out: np.ndarray) -> None:
    """Write the gradient's length to the power ¾, shared among the directions by cos⁴."""
    half, three = np.float32(0.5), np.float32(3)
    for row in range(1, image.shape[0] - 1):
        above, level, below, line = image[row - 1], image[row], image[row + 1], out[row].reshape(-1)
        for n in range(image.shape[1] - 2):
            falling, rising = below[n + 2] - above[n], above[n + 2] - below[n]
            x = three * (level[n + 2] - level[n]) + falling + rising
            y = three * (below[n + 1] - above[n + 1]) + falling - rising
            square = x * x + y * y + np.float32(1e-6)
            root = np.sqrt(np.sqrt(square))
            scale = root * np.sqrt(root) / (square * square)
            line[4 * n + 4] = scale * (x * x) * (x * x)
            line[4 * n + 5] = scale * (half * square + x * y) * (half * square + x * y)
            line[4 * n + 6] = scale * (y * y) * (y * y)
            line[4 * n + 7] = scale * (half * square - x * y) * (half * square - x * y)


@kernel
def _quantise(band: np.ndarray, coverage: np.ndarray, out: np.ndarray) -> None:
    """Write the band as bytes where the image covers the grid, in units of its own standard deviation."""
    values, mask, maps = band.reshape(-1), coverage.reshape(-1), out.reshape(-1)
    power, area = np.float32(1e-6), np.float32(1)
    for i in range(len(mask)):
        area += mask[i]
        for k in range(4 * i, 4 * i + 4):
            values[k] *= mask[i]
    for k in range(len(values)):
        power += values[k] * values[k]
    scale = np.float32(UNIT * np.sqrt(DIRECTIONS * area / power))
    for k in range(len(values)):
        maps[k] = np.int32(min(max(values[k] * scale + np.float32(ZERO + 0.5), np.float32(0)), np.float32(255)))
