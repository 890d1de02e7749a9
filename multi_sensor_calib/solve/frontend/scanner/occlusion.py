"""The position of a scanner that leaves no rings: seen from there, no return occludes another."""

from itertools import product

import numpy as np

from ....compute.compiled import kernel
from ....model.pose import frame_about
from .ground import ON_GROUND_M, STANDING_M, Plane
from .rings import pattern_search

USUAL_HEIGHT_M, HEIGHTS_M, MAX_OFFSET_M = 1.8, np.arange(0.1, 3.6, 0.1), 3.0  # of a scanner on a vehicle
KNEE_STEPS = 4  # of the heights, each way, over which the bend of the occlusion curve is measured
CLEAR_RATIO, FAR_APART_M = 1.5, 1.0  # a likely position stands unless another, that far off, occludes so much less
CELL, OCCLUDED_RATIO = 0.008, 1.15  # a return is occluded if one in its cell (radians) is that many times nearer
_MOVES = np.array([(x, y, 0) for x, y in product((0, 1, -1), repeat=2) if x or y])


class OcclusionModel:
    """A cloud (N, 3) whose origin is near the ground. Inside, coordinates lie on the ground, under that origin."""

    def __init__(self, points: np.ndarray, ground: Plane) -> None:
        self._axes, self._origin = frame_about(ground.normal), np.array([0, 0, -ground.offset])
        self._columns = np.ascontiguousarray((points @ self._axes + self._origin).T, np.float32)

    def best_position(self) -> np.ndarray:
        """Return the scanner's position in the cloud's frame."""
        position = self._slide(np.array([0, 0, USUAL_HEIGHT_M]), (0.6, 0.2))
        # From too low, things occlude what is behind them; from too high, they only leave gaps. So we take the knee.
        curve = np.log(_occluded_share(self._columns, np.array([[*position[:2], height] for height in HEIGHTS_M])))
        bend = curve[: -2 * KNEE_STEPS] + curve[2 * KNEE_STEPS :] - 2 * curve[KNEE_STEPS:-KNEE_STEPS]
        position[2] = HEIGHTS_M[KNEE_STEPS + bend.argmax()]
        position = self._slide(position, (0.1, 0.04))
        at_origin, there = _occluded_share(self._columns, np.array([self._origin, position]))
        keeps_origin = self._origin[2] > ON_GROUND_M and at_origin / there < CLEAR_RATIO
        return np.zeros(3) if keeps_origin else self._axes @ (position - self._origin)

    def prefers(self, position: np.ndarray, likely: np.ndarray) -> bool:
        """Return whether a position is far from the likely one, and occludes clearly less at that one's height."""
        both = np.array([likely, position]) @ self._axes + self._origin
        both[1, 2] = both[0, 2]
        at_likely, there = _occluded_share(self._columns, both)
        return bool(np.linalg.norm(both[1] - both[0]) > FAR_APART_M and at_likely / there > CLEAR_RATIO)

    def _slide(self, position: np.ndarray, steps_m: tuple[float, ...]) -> np.ndarray:
        def score(positions: np.ndarray) -> np.ndarray:
            return -_occluded_share(self._columns, positions) - (np.hypot(*positions.T[:2]) > MAX_OFFSET_M)

        for step in steps_m:
            position, _ = pattern_search(score, position, step * _MOVES)
        return position


@kernel
def _occluded_share(columns: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return, for each position, the share of returns that are occluded. The ground, z = 0, occludes nothing."""
    x, y, z = columns[0], columns[1], columns[2]
    width, height = int(6 / CELL) + 2, int(2 / CELL) + 2
    shares, nearest = np.empty(len(positions)), np.full(width * height, np.inf, np.float32)
    cells, ranges = np.empty(len(x), np.uint32), np.empty(len(x), np.float32)
    for n in range(len(positions)):
        px, py, pz = np.float32(positions[n, 0]), np.float32(positions[n, 1]), np.float32(positions[n, 2])
        for i in range(len(x)):
            a, b, c = x[i] - px, y[i] - py, z[i] - pz
            ranges[i] = np.sqrt(a * a + b * b + c * c + np.float32(1e-3))
            azimuth = 1.5 - 1.5 * a / (abs(a) + abs(b) + np.float32(1e-3))  # roughly, from 0 to 3
            column = np.int32((3 + (azimuth if b > 0 else -azimuth)) / CELL)
            cells[i] = np.int32((1 + c / ranges[i]) / CELL) * width + column
        for i in range(len(x)):
            if z[i] > STANDING_M:
                nearest[cells[i]] = min(nearest[cells[i]], ranges[i])
        count = 1
        for i in range(len(x)):
            count += ranges[i] > OCCLUDED_RATIO * nearest[cells[i]]
        for i in range(len(x)):
            nearest[cells[i]] = np.inf
        shares[n] = count / len(x)
    return shares
