"""The covariance of an alignment, from how much the parts of the scene disagree about it."""

from collections.abc import Sequence

import numpy as np

from .align import LEVER_M, Equations, Fit, Moment, equations

SECTORS = 16
PROBE_M = 0.03
PROBE_ANCHORS = 5000  # shared by the frames
LEAST_RESPONSE = 0.02


def spread_of(moments: Sequence[Moment], fit: Fit, free_clock: bool) -> tuple[np.ndarray, float]:
    """The covariance of the seven unknowns, and the weakest response to an error in them.

    One jackknife is over sectors that are fixed to the sensor, so that a repeated scene, or a bias in one direction,
    counts once. Another is over frames, for errors of motion.
    """
    size = 7 if free_clock else 6
    rows = equations(moments, fit)
    information = rows.information[:size, :size] + 1e-6 * np.eye(size)
    response = _response(moments, fit, information)
    undo = np.linalg.inv(response)
    spreads = [_jackknife(rows, groups, information) for groups in (_sectors(rows, moments[0]), rows.frames)]
    covariance = np.zeros((7, 7))
    covariance[:size, :size] = undo @ (spreads[0] + spreads[1] / 2 + np.linalg.inv(information)) @ undo.T
    return covariance, float(np.linalg.eigvals(response).real.min())


def _response(moments: Sequence[Moment], fit: Fit, information: np.ndarray) -> np.ndarray:
    """The share of a small error that one step takes back, once partners are chosen anew.

    Rough normals seem to pin a pose that is free to slide, as along a corridor; there the share is next to nothing.
    """
    size, scale = len(information), moments[0].scale
    units = np.diag(np.array([1 / LEVER_M / scale] * 3 + [1] * 3 + [0.1])[:size])
    directions = units @ np.linalg.eigh(units @ information @ units)[1]
    shares = []
    for direction in PROBE_M * scale * directions.T:
        step = np.r_[direction, 0][:7]
        ahead, behind = (
            equations(moments, fit.stepped(sign * step), count=PROBE_ANCHORS // len(moments)) for sign in (1, -1)
        )
        pull = direction @ (ahead.gradients.sum(0) - behind.gradients.sum(0))[:size]
        shares.append(pull / (direction @ (ahead.information + behind.information)[:size, :size] @ direction + 1e-12))
    return directions @ np.diag(np.clip(shares, LEAST_RESPONSE, 1)) @ np.linalg.inv(directions)


def _sectors(rows: Equations, moment: Moment) -> np.ndarray:
    """Of equal numbers of rows, around the direction in which they spread least."""
    sights = rows.places - moment.parent.origin
    _, second, first = np.linalg.eigh(sights.T @ sights)[1].T
    return np.argsort(np.argsort(np.arctan2(sights @ second, sights @ first), kind="stable")) * SECTORS // len(sights)


def _jackknife(rows: Equations, groups: np.ndarray, information: np.ndarray) -> np.ndarray:
    size, labels = len(information), np.unique(groups)
    if len(labels) < 2:
        return np.zeros_like(information)
    gradients, moves = rows.gradients[:, :size], []
    for label in labels:
        slopes, weights = rows.slopes[groups == label, :size], rows.weights[groups == label]
        moves.append(np.linalg.solve(information - (slopes.T * weights) @ slopes, gradients[groups != label].sum(0)))
    return np.cov(np.transpose(moves), bias=True) * (len(labels) - 1)
