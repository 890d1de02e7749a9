"""The camera's pose from boards that both sensors have placed, and how well it is known.

Each board gives eight differences: two tilts, a spin, two shifts in its plane, its depth, and its two sides' stretch.
Besides the sensors' noise they hold errors of that pose alone (a bent board, a beam's bias, the lens), whose size
differs from rig to rig by a factor of thirty, and so is learnt from how well the poses agree.
"""

from dataclasses import dataclass

import numpy as np

from ...model.pose import adjoint, inverse, local_coordinates, retract
from .match import Placement
from .surface import Surface
from .view import View

# The unknowns: a step of the camera; three faults of the whole session; the margins' width, and the print's offset.
POSE, SQUARE, RANGE, FOCAL, MARGINS, OFF_CENTRE = slice(6), 6, 7, 8, slice(9, 11), slice(11, 13)
FREE, FIXED = 10.0, 1e-7
LIKELY_FAULTS = (0.01, 0.02, 0.01)  # a print's scale, a LiDAR's range offset in metres, a focal length
DOUBTED_FAULTS = (FREE, 0.02, 0.05)  # so that a wrong square or focal length is not blamed on the poses
OFF_CENTRE_M = 0.01

KINDS = np.array([0, 0, 1, 2, 2, 3, 4, 4])  # of each difference: tilt, spin, sideways, depth, stretch
TYPICAL_ERRORS = np.array([0.009, 0.004, 0.002, 0.004, 0.005])  # on real rigs, with the board 2.5 m away
LEVELS = 2.0 ** np.arange(-6, 3.1, 0.5)  # common multiples of those, all thought equally likely
POOREST_LEVEL = 4.5  # real rigs have 1 to 2
KIND_SPREAD = 0.25  # the deviation of the log of one kind's multiple from the common one
DEPARTURES = np.linspace(-5, 5, 11)
POSE_CORRELATION = 0.03  # poses share a little of their errors, so no number of them removes all
TAIL_FREEDOM = 5  # of the Student-t that poses' errors follow
OUTLIER_SQUARED = 45.0  # chi-square of eight differences: sound poses with such tails seldom reach it
MIN_POSES = 3


@dataclass(frozen=True, eq=False)
class Measurement:
    name: str
    view: View
    surface: Surface


@dataclass(frozen=True, eq=False)
class Adjustment:
    placement: Placement
    unknowns: np.ndarray  # the first seven are already part of the placement
    covariance: np.ndarray  # of the unknowns
    surprises: np.ndarray  # each pose's chi-square
    is_plausible: bool  # whether the poses agree as well as a poor rig's do
    evidence: float  # the log of how likely the data is under these priors


def adjust(
    measurements: list[Measurement], start: Placement, by_outline: bool, faults: tuple[float, float, float]
) -> Adjustment:
    """`faults` are the prior deviations of the square's relative size, the range offset and the focal length."""
    prior = np.r_[[FREE] * 6, faults, np.repeat([FREE, OFF_CENTRE_M] if by_outline else [FIXED, FIXED], 2)]
    errors, weights, placement = TYPICAL_ERRORS**2, np.ones((len(measurements), 8)), start
    for _ in range(3):
        rows = [_linearised(measurement, placement, by_outline) for measurement in measurements]
        differences, slopes, noise, reach = map(np.array, zip(*rows, strict=True))
        differences += slopes[:, :, SQUARE] * np.log(placement.square / start.square)
        system = _System(differences, slopes * prior, noise, reach)
        weights = system.reweighted(errors, weights)
        errors = system.likely_errors(errors, weights)
        scaled, covariance, evidence = system.solve(errors, weights)
        unknowns = scaled * prior
        placement = Placement(retract(placement.pose, unknowns), start.square * float(np.exp(unknowns[SQUARE])))
    if len(measurements) > MIN_POSES:
        covariance = (covariance + system.jackknife(errors, weights)) / 2
    own_share = np.mean(errors[KINDS] / (errors[KINDS] + np.einsum("nii->ni", noise)))
    covariance = covariance * (1 + POSE_CORRELATION * own_share * (len(measurements) - 1))
    surprises = system.surprises(np.maximum(errors, (TYPICAL_ERRORS / 2) ** 2), scaled)
    is_plausible = bool(np.sqrt(errors / TYPICAL_ERRORS**2)[:4].mean() < POOREST_LEVEL)
    return Adjustment(
        placement, unknowns, covariance * np.outer(prior, prior), surprises, is_plausible, float(evidence)
    )


def _linearised(
    measurement: Measurement, placement: Placement, by_outline: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One pose's differences, their slopes by the unknowns, their noise, and how its own errors grow with distance."""
    view, surface, square = measurement.view, measurement.surface, placement.square
    T_board_camera, to_metres = inverse(view.metric_pose(square)), np.repeat([1, square], 3)
    stretch = np.log(surface.half_sides / (square * np.array(view.squares) / 2))
    differences = np.r_[local_coordinates(placement.board_pose(view), surface.pose), stretch]
    scanner = inverse(surface.pose)[:3, 3]
    slopes = np.zeros((8, 13))
    slopes[:6, POSE] = adjoint(T_board_camera)
    slopes[3:, SQUARE] = *-T_board_camera[:3, 3], 1, 1
    slopes[3:, RANGE] = np.r_[-scanner, 1, 1] / np.linalg.norm(scanner)
    slopes[:6, FOCAL] = view.focal_step * to_metres
    slopes[6:, MARGINS] = slopes[3:5, OFF_CENTRE] = np.eye(2)
    noise = np.array(surface.covariance)
    noise[:6, :6] += view.covariance * np.outer(to_metres, to_metres)
    reach = np.ones(8)
    reach[3:6] = (1 + (np.linalg.norm(T_board_camera[:3, 3]) / 2.5) ** 2) / 2
    return differences, slopes, noise, reach


@dataclass(frozen=True, eq=False)
class _System:
    """A linear model whose unknowns have unit priors. `errors` are the variances of the five kinds of pose error."""

    differences: np.ndarray
    slopes: np.ndarray
    noise: np.ndarray
    reach: np.ndarray

    def precisions(self, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        own = errors[..., None, KINDS] * self.reach / weights
        return np.linalg.inv(self.noise + own[..., None] * np.eye(8))

    def solve(self, errors: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The unknowns, their covariance and the log evidence, for one set of errors or a stack of them."""
        precisions = self.precisions(errors, weights)
        weighted = self.slopes.transpose(0, 2, 1) @ precisions
        covariance = np.linalg.inv((weighted @ self.slopes).sum(-3) + np.eye(self.slopes.shape[2]))
        unknowns = (covariance @ (weighted @ self.differences[..., None]).sum(-3))[..., 0]
        left = self.differences - np.einsum("nij,...j->...ni", self.slopes, unknowns)
        misfit = np.einsum("...ni,...nij,...nj->...", left, precisions, left) + (unknowns**2).sum(-1)
        volume = np.linalg.slogdet(precisions)[1].sum(-1) + np.linalg.slogdet(covariance)[1]
        return unknowns, covariance, (volume - misfit) / 2

    def likely_errors(self, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Posterior means, which stay large until enough poses show otherwise: of a common level, then of each kind."""
        level = np.exp(np.mean(np.log(errors / TYPICAL_ERRORS**2)))
        trials = np.outer(LEVELS**2 / level, errors)
        errors = self._mean_of(trials, weights, 0.0)
        usual = TYPICAL_ERRORS**2 * np.exp(np.mean(np.log(errors / TYPICAL_ERRORS**2)))
        for kind in range(len(errors)):
            trials = np.tile(errors, (len(DEPARTURES), 1))
            trials[:, kind] = usual[kind] * np.exp(2 * KIND_SPREAD * DEPARTURES)
            errors = self._mean_of(trials, weights, -(DEPARTURES**2) / 2)
        return errors

    def _mean_of(self, trials: np.ndarray, weights: np.ndarray, log_prior: np.ndarray | float) -> np.ndarray:
        evidence = self.solve(trials, weights)[2] + log_prior
        return np.average(trials, 0, np.exp(evidence - evidence.max()))

    def reweighted(self, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Student-t weights of each pose's errors."""
        for _ in range(3):
            left = self.differences - self.slopes @ self.solve(errors, weights)[0]
            precisions, own = self.precisions(errors, weights), errors[KINDS] * self.reach / weights
            expected = (own * np.einsum("nij,nj->ni", precisions, left)) ** 2
            expected += own - own**2 * np.einsum("nii->ni", precisions)
            alike = (KINDS[:, None] == KINDS).astype(float)
            weights = (TAIL_FREEDOM + alike.sum(0)) / (TAIL_FREEDOM + expected / (errors[KINDS] * self.reach) @ alike)
        return weights

    def surprises(self, errors: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        left = self.differences - self.slopes @ unknowns
        return np.einsum("ni,nij,nj->n", left, self.precisions(errors, np.ones_like(left)), left)

    def jackknife(self, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The covariance that the answers show when each pose, or each twentieth of many, is left out in turn."""
        groups, answers = np.arange(len(weights)) % 20, []
        for group in np.unique(groups):
            kept = groups != group
            rest = _System(self.differences[kept], self.slopes[kept], self.noise[kept], self.reach[kept])
            answers.append(rest.solve(errors, rest.reweighted(errors, weights[kept]))[0])
        return np.cov(np.transpose(answers), bias=True) * (len(answers) - 1)
