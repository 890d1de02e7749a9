"""The edge-alignment factor: minus the sum of the images' edge maps at the projected edges of the scans."""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import cast

import numpy as np

from ..covariance import clustered_scatter, likelihood_scale, log_evidence, sum_by_cluster
from ..edges.alignment import EdgeAlignment, Hypothesis, ProjectedEdges
from ..edges.lookup import look_up
from ..edges.pixel_model import PixelModel
from ..factor import Factor, GradientNoise, Linearisation, Values, Variable
from ..optimise import Problem
from ..state import dimension

CURVATURE_STEP_PX = 0.75  # half the width of an edge map's ridge
MIN_CURVATURE = 0.35  # of the mean: on many edges no direction has less, so on few edges less is only noise
STEP_CURVATURE = 0.625  # the score flattens away from its peak, so Newton steps assume this share of the curvature
EVIDENCE_TEMPERATURE = 1.5  # the edges' errors are not Gaussian, so likelihood ratios overstate themselves
RESIDUAL_OFFSETS_PX, RIDGE_SCORE = np.arange(-12, 13, dtype="f4") / 2, 0.5  # where an image edge may be, how weak


class EdgeAlignmentFactor(Factor):
    """The variables are the values of `PixelModel`. Call `updated` before use, to measure curvature and noise.

    The score is no sum of squares, and no log-likelihood until it is multiplied by `scale`. `inflation` multiplies
    the gradient's noise, for the errors that tiles share with each other.
    """

    def __init__(
        self, variables: tuple[Variable, ...], alignment: EdgeAlignment, start: Hypothesis, level: int,
        inflation: float, tile_angle: float | None,
    ) -> None:  # fmt: skip
        view = ProjectedEdges(alignment.at(level, start.deskew), start.pose)
        self.variables, self.scale, self.depth = variables, 1.0, view.depth
        self.tile_angle = tile_angle or view.tile_angle
        self._model, self._lookups, self._inflation = PixelModel(alignment, start, view), view.lookups, inflation
        self._grid, self._intrinsics = view.grid, alignment.images.intrinsics
        self._normals, self._weights, self._coarsening = view.normals, view.weights, view.coarsening
        self._edge_clusters = np.c_[view.tiles(self.tile_angle), view.edges.frames]
        self._frame_numbers = np.array(alignment.frames)
        starts = np.searchsorted(view.edges.frames, np.arange(len(alignment.frames) + 1))
        self._frame_edges = [slice(*ends) for ends in pairwise(starts)]

    def linearise(self, values: Values) -> Linearisation:
        points, pixels = self._model.project(values)
        scores = look_up(self._lookups, pixels)
        derivatives = self._model.derivatives(values, points, scores[1:])
        gradient = np.zeros(len(self._curvature))
        for edges, columns in zip(self._frame_edges, self._frame_columns, strict=True):
            gradient[columns] += derivatives[:, edges].sum(1)
        score = float(scores[0].sum(dtype=np.float64))
        return Linearisation(-self.scale * score, -self.scale * gradient, STEP_CURVATURE * self.scale * self._curvature)

    def updated(self, values: Values) -> "EdgeAlignmentFactor":
        factor = copy(self)
        factor._measure(values)
        return factor

    def gradient_noise(self, values: Values) -> GradientNoise:
        gradients = -self._inflation * self.scale * self._cell_gradients
        return GradientNoise(self.scale * self._curvature, np.zeros_like(self._curvature), gradients, self._cells)

    def cropped(self, values: Values) -> "EdgeAlignmentFactor":
        """Return the factor with only patches of the maps: a whole rig's maps would take gigabytes."""
        factor, pixels = copy(self), self._model.project(values)[1]
        factor._lookups = [lookup.cropped(pixels) for lookup in self._lookups]
        return factor

    def sample_rays(self, values: Values) -> np.ndarray:
        """Return the unit rays (N, 3), in the camera's frame, of a few hundred edges."""
        pixels = self._model.project(values)[1]
        return self._grid.unproject(pixels[:, :: 1 + pixels.shape[1] // 300].T.astype(float))

    def frame_residuals(self, values: Values) -> dict[int, float]:
        """Return, by frame, the median distance in image pixels from a scan edge to the nearest image edge."""
        pixels, steps = self._model.project(values)[1], self._normals * np.exp2(self._coarsening)
        profiles = np.array([look_up(self._lookups, pixels + offset * steps)[0] for offset in RESIDUAL_OFFSETS_PX])
        is_ridge = profiles[1:-1] >= np.maximum(np.maximum(profiles[:-2], profiles[2:]), RIDGE_SCORE * self._weights)
        offsets = np.where(is_ridge, np.abs(RESIDUAL_OFFSETS_PX[1:-1, None]), RESIDUAL_OFFSETS_PX[-1]).min(0)
        residuals = {}
        for frame, edges in zip(self._frame_numbers.tolist(), self._frame_edges, strict=True):
            some = slice(edges.start, edges.stop, 1 + (edges.stop - edges.start) // 500)
            ends = np.stack([pixels[:, some].T, (pixels[:, some] + offsets[some] * steps[:, some]).T])
            distances = np.linalg.norm(np.subtract(*self._intrinsics.project(self._grid.unproject(ends))), axis=1)
            if np.isfinite(distances).any():
                residuals[frame] = float(np.nanmedian(distances))
        return residuals

    def _measure(self, values: Values) -> None:
        """Measure the score's curvature, and its gradient in each tile of each frame, and from them set the scale."""
        shared = sum(map(dimension, values[:-1]))
        self._frame_columns = [np.r_[:shared, first, first + 1] for first in range(shared, shared + len(values[-1]), 2)]
        points, pixels = self._model.project(values)
        axes = np.eye(2, dtype=np.float32)[:, :, None]
        jacobian = np.array([self._model.derivatives(values, points, axis) for axis in axes])

        reach = CURVATURE_STEP_PX * np.exp2(self._coarsening)
        behind, ahead = ([look_up(self._lookups, pixels + move)[1:] for move in way * reach * axes] for way in (-1, 1))
        curvature = self._quadratic_form(jacobian, np.subtract(behind, ahead) / (2 * reach))
        weights = self._weights / 4**self._coarsening
        across = (self._normals[:, None] * self._normals + np.float32(0.02) * axes) * weights / (weights.sum() + 1e-9)
        self._curvature = _floored(curvature, self._quadratic_form(jacobian, across))

        _, by_u, by_v = look_up(self._lookups, pixels)
        sums, cells = sum_by_cluster((jacobian[0] * by_u + jacobian[1] * by_v).T, self._edge_clusters)
        self._cell_gradients = np.zeros((len(sums), len(curvature)))
        np.put_along_axis(self._cell_gradients, np.array(self._frame_columns)[cells[:, 1]], sums, 1)
        self._cells = np.c_[cells[:, 0], self._frame_numbers[cells[:, 1]]]
        self.scale = likelihood_scale(self._curvature, clustered_scatter(sums[:, :6], cells, slice(6)))

    def _quadratic_form(self, jacobian: np.ndarray, forms: np.ndarray) -> np.ndarray:
        """Return the sum over the edges of Jᵀ·F·J, for Jacobians (2, unknowns, N) and 2×2 forms (2, 2, N)."""
        total = np.zeros((self._frame_columns[-1][-1] + 1,) * 2)
        for edges, columns in zip(self._frame_edges, self._frame_columns, strict=True):
            (u, v), ((uu, uv), (vu, vv)) = jacobian[:, :, edges], forms[:, :, edges]
            total[np.ix_(columns, columns)] += (uu * u + uv * v) @ u.T + (vu * u + vv * v) @ v.T
        return (total + total.T) / 2


def scales_of(problems: Sequence[Problem]) -> list[float]:
    return [cast(EdgeAlignmentFactor, problem.factors[0]).scale for problem in problems]


def probabilities(problems: Sequence[Problem], priors: Sequence[float], scale: float) -> np.ndarray:
    """Return the posterior probabilities of solved problems that have the same edges, under different priors.

    `scale` makes a log-likelihood of the score in all of them.
    """
    factors = [copy(cast(EdgeAlignmentFactor, problem.factors[0])) for problem in problems]
    common_scale, logs = scale / EVIDENCE_TEMPERATURE, np.log(priors)
    for n, (problem, factor) in enumerate(zip(problems, factors, strict=True)):
        factor.scale = common_scale
        logs[n] += log_evidence(Problem(problem.state, (factor,)))
    return np.exp(logs - np.logaddexp.reduce(logs))


def _floored(curvature: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Return the curvature with a floor under its eigenvalues. `metric` is a step's mean square motion of the edges."""
    units = np.sqrt(np.diag(metric)) + 1e-9
    sizes, axes = np.linalg.eigh(metric / np.outer(units, units))
    is_observable = sizes > 1e-5
    roots, axes = np.sqrt(sizes[is_observable]), axes[:, is_observable]
    whitening = axes / roots / units[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(whitening.T @ curvature @ whitening)
    basis = (axes * roots * units[:, None]) @ eigenvectors
    mean = abs(np.trace(curvature[:3, :3])) / (np.trace(metric[:3, :3]) + 1e-9)
    return basis * np.maximum(eigenvalues, MIN_CURVATURE * mean) @ basis.T
