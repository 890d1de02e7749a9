"""Renders images of a world, through any lens."""

import math
from functools import cache

import cv2
import numpy as np

from ..compute.compiled import f32
from ..model.lens import Intrinsics
from ..model.pose import inverse, transform
from .motion import VehicleMotion
from .raycast import PACKET, TILE, tiled, untiled
from .scenario import CameraModel
from .shading import LABEL, Shader

CHUNK = 128 * PACKET  # rays whose working arrays stay in the processor's cache
GRID_STEP = 4  # pixels between exact rays; those between are interpolated, to within 0.02 of a pixel
NOISE_LENGTH = 1 << 20
BLUR_SHARES = (1 / 4, 1 / 8)  # averaging two copies this far either way, in turn, gives four even samples of the path
BONNET_COLOUR = (38, 44, 58)


class CameraRenderer:
    """Keeps one camera's rays from image to image. Pixels on an edge are averaged over `samples` rays."""

    def __init__(self, lens: Intrinsics, model: CameraModel, samples: int = 5) -> None:
        self._lens, self._model = lens, model
        self._width, self._height = lens.resolution
        padded_size = [math.ceil(side / TILE) * TILE for side in lens.resolution]
        self._padded_width = padded_size[0]
        # The grid reaches a node beyond the image all round, on the positions that cv2.resize assumes.
        u, v = np.meshgrid(*((np.arange(-1, side // GRID_STEP + 1) + 0.5) * GRID_STEP - 0.5 for side in padded_size))
        grid_rays = lens.unproject(np.stack([u, v], -1)).astype(f32)
        outside_lens = np.isnan(grid_rays).any(-1)
        grid_rays[outside_lens] = 0, 0, 1
        rays = np.stack([tiled(_upsample(grid_rays[..., k])) for k in range(3)])
        self._rays = rays / np.sqrt((rays * rays).sum(0))
        self._grid_rays = grid_rays
        row_delays = model.readout_s * ((np.arange(padded_size[1]) + 0.5) / self._height - 0.5)
        self._row_delays = tiled(np.repeat(row_delays.astype(f32)[:, None], padded_size[0], 1))
        self._gain = self._vignette(u, v, outside_lens)
        self._subpixel_offsets = _subpixel_offsets(samples)

    def render(
        self, shader: Shader, motion: VehicleMotion, mount: np.ndarray, time: float, exposure: float,
        rng: np.random.Generator,
    ) -> np.ndarray:  # fmt: skip
        """Return the RGB image, whose middle row is exposed `time` seconds after the frame's stamp."""

        def shade(rays: np.ndarray, delays: np.ndarray) -> np.ndarray:
            chunks = [slice(start, start + CHUNK) for start in range(0, rays.shape[1], CHUNK)]
            times = [f32(time) + (delays[chunk] if self._model.readout_s else delays[:1]) for chunk in chunks]
            in_world = (motion.rays(mount, rays[:, chunk], some) for chunk, some in zip(chunks, times, strict=True))
            return np.concatenate([shader.colours(*some, exposure) for some in in_world])

        colours = shade(self._rays, self._row_delays)
        labels = untiled(colours[:, LABEL], self._padded_width)
        edges = np.flatnonzero(tiled(_label_edges(labels)))
        if len(edges):
            extra_count = len(self._subpixel_offsets)
            delays = np.repeat(self._row_delays[edges], extra_count)
            extra = shade(self._subpixel_rays(edges), delays).reshape(len(edges), extra_count, 4)
            total = colours[edges].astype(np.uint16)
            for k in range(extra_count):
                total += extra[:, k]
            colours[edges] = (total + extra_count // 2) // (extra_count + 1)
        rgba = untiled(colours.view(np.uint32), self._padded_width)[..., None].view(np.uint8)
        pixels = cv2.cvtColor(rgba[: self._height, : self._width], cv2.COLOR_RGBA2RGB)
        if self._model.exposure_s and motion.speed:
            pixels = _blurred_along(pixels, self._flow(shader, motion, mount, time))
        return self._add_camera_effects(pixels, exposure, rng)

    def _flow(self, shader: Shader, motion: VehicleMotion, mount: np.ndarray, time: float) -> np.ndarray:
        """Return how far each pixel (height, width, 2) moves during the exposure, if the scene stands still."""
        rays = self._grid_rays[::2, ::2]
        distances = shader.distances(*motion.rays(mount, rays.reshape(-1, 3).T, np.array([time], f32)))
        # An outline moves with the nearer of its two sides.
        points = rays * cv2.erode(distances.reshape(rays.shape[:2]), np.ones((3, 3)))[..., None]
        T_end_start = inverse(motion.pose(time + self._model.exposure_s) @ mount) @ motion.pose(time) @ mount
        flow = self._lens.project(transform(T_end_start, points)) - self._lens.project(points)
        return cv2.resize(np.nan_to_num(flow).astype(f32), (self._width, self._height))

    def _vignette(self, u: np.ndarray, v: np.ndarray, outside_lens: np.ndarray) -> np.ndarray:
        """Return each pixel's gain as an RGB image, where 255 is one, from the grid's nodes at (u, v)."""
        radius = np.hypot(u - self._width / 2, v - self._height / 2) / np.hypot(self._width, self._height) * 2
        inside_lens = cv2.erode((~outside_lens).astype(f32), np.ones((3, 3)))
        grid_gain = inside_lens * np.clip(1 - self._model.vignette * radius**2, 0, 1)
        gain = _upsample(grid_gain.astype(f32))[: self._height, : self._width]
        return cv2.cvtColor((255 * gain).round().astype(np.uint8), cv2.COLOR_GRAY2RGB)

    def _subpixel_rays(self, pixels: np.ndarray) -> np.ndarray:
        """Return rays (3, pixels × offsets) around those of the given pixels, from their neighbours in the tile."""
        centre = self._rays.take(pixels, 1)
        derivatives = []
        for step in (1, TILE):  # flipping that bit of the index gives the next or the previous pixel
            sign = np.where(pixels & step, f32(-1), f32(1))
            derivatives.append((self._rays.take(pixels ^ step, 1) - centre) * sign)
        per_column, per_row = derivatives
        rays = np.empty((3, len(pixels), len(self._subpixel_offsets)), f32)
        for k, (across, down) in enumerate(self._subpixel_offsets.tolist()):
            rays[..., k] = centre + across * per_column + down * per_row
        return rays.reshape(3, -1)

    def _add_camera_effects(self, pixels: np.ndarray, exposure: float, rng: np.random.Generator) -> np.ndarray:
        """Add the bonnet, blur, the vignette and noise."""
        model = self._model
        if model.bonnet:
            centre = self._width // 2, self._height
            semi_axes = int(0.62 * self._width), int(model.bonnet * self._height)
            colour = [exposure * channel for channel in BONNET_COLOUR]
            cv2.ellipse(pixels, centre, semi_axes, 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA)
        if model.blur_px:
            pixels = cv2.GaussianBlur(pixels, (0, 0), model.blur_px)
        pixels = cv2.multiply(pixels, self._gain, scale=1 / 255)
        noise = np.roll(_noise_table(model.noise), rng.integers(NOISE_LENGTH))
        return cv2.add(pixels, np.resize(noise, pixels.shape), dtype=cv2.CV_8U)


def _blurred_along(pixels: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Return the image averaged along each pixel's path, which is centred on it."""
    grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=f32) for side in pixels.shape[1::-1])))
    for share in BLUR_SHARES:
        before, after = (
            cv2.remap(
                pixels, cv2.scaleAdd(flow, sign * share, grid), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
            )
            for sign in (-1, 1)
        )
        pixels = cv2.addWeighted(before, 0.5, after, 0.5, 0)
    return pixels


def _upsample(nodes: np.ndarray) -> np.ndarray:
    """Interpolate values at the grid's nodes to every pixel of the padded image."""
    return cv2.resize(nodes, None, fx=GRID_STEP, fy=GRID_STEP)[GRID_STEP:-GRID_STEP, GRID_STEP:-GRID_STEP]


def _subpixel_offsets(samples: int) -> np.ndarray:
    """Return the offsets (samples - 1, 2) in pixels of all samples but the central one.

    They form a symmetric lattice in which each row and each column of sub-pixels holds one sample.
    """
    half = samples // 2
    columns = np.delete(np.arange(samples) - half, half)
    rows = (columns * round(np.sqrt(samples)) + half) % samples - half
    return np.column_stack([columns, rows]) / samples


def _label_edges(labels: np.ndarray) -> np.ndarray:
    """Return which pixels have a neighbour with another label."""
    across = labels[:, 1:] != labels[:, :-1]
    down = labels[1:] != labels[:-1]
    edges = np.zeros(labels.shape, bool)
    edges[:, 1:] = across
    edges[:, :-1] |= across
    edges[1:] |= down
    edges[:-1] |= down
    return edges


@cache
def _noise_table(grey_levels: float) -> np.ndarray:
    """Return Gaussian noise of that standard deviation, which every image reuses from a random start."""
    return (np.random.default_rng(0).standard_normal(NOISE_LENGTH, f32) * grey_levels).round().astype(np.int8)
