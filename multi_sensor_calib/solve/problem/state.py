"""The unknowns, as named blocks that are each either fixed or free with a Gaussian prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise, starmap

import numpy as np

from ...model.keys import SensorKey
from ...model.pose import adjoint, inverse, retract
from .factor import Key, PriorFactor, RelativePose, Variable


def extrinsic(sensor: SensorKey) -> Key:
    """Return the key of T_root_sensor."""
    return Key("extrinsic", (sensor,))


def pair_bias(pair: RelativePose) -> Key:
    """Return the key of a pair's systematic error: its factors see T_parent_child times this pose."""
    return Key("pair bias", pair)


def diagonal(sigmas: np.ndarray | Sequence[float]) -> np.ndarray:
    """Return the covariance of independent errors with these standard deviations."""
    return np.diag(np.square(sigmas))


def dimension(value: np.ndarray) -> int:
    """Return the length of a step of a 4×4 pose or of a vector."""
    return 6 if value.ndim == 2 else len(value)


def retract_value(value: np.ndarray, step: np.ndarray) -> np.ndarray:
    return retract(value, step) if value.ndim == 2 else value + step


@dataclass(frozen=True, eq=False)
class State:
    """The value of every block. A block is free if it has a prior, and a step of the state holds the free ones."""

    values: Mapping[Key, np.ndarray] = field(default_factory=dict)
    priors: Mapping[Key, PriorFactor] = field(default_factory=dict)

    def with_block(self, key: Key, value: np.ndarray, sigmas: np.ndarray | Sequence[float]) -> "State":
        """Return the state with a new block, and a prior of these standard deviations about its value. Zeros fix it."""
        state = State({**self.values, key: value}, self.priors)
        return state.with_prior(key, value, diagonal(sigmas)) if np.any(sigmas) else state

    def with_prior(self, key: Key, mean: np.ndarray, covariance: np.ndarray) -> "State":
        """Return the state with this block free, under this prior."""
        return State(self.values, {**self.priors, key: PriorFactor((key,), mean, np.linalg.inv(covariance))})

    @cached_property
    def columns(self) -> dict[Key, slice]:
        """Where each free block lies in a step of the state."""
        sizes = [dimension(self.values[key]) for key in self.priors]
        return dict(zip(self.priors, starmap(slice, pairwise(accumulate(sizes, initial=0))), strict=True))

    @cached_property
    def size(self) -> int:
        return sum(dimension(self.values[key]) for key in self.priors)

    def __getitem__(self, variable: Variable) -> np.ndarray:
        if isinstance(variable, Key):
            return self.values[variable]
        pose = inverse(self.values[extrinsic(variable.parent)]) @ self.values[extrinsic(variable.child)]
        return pose @ self.values.get(pair_bias(variable), np.eye(4))

    def retract(self, step: np.ndarray) -> "State":
        moved = {key: retract_value(self.values[key], step[columns]) for key, columns in self.columns.items()}
        return State({**self.values, **moved}, self.priors)

    def jacobian(self, variables: Sequence[Variable]) -> np.ndarray:
        """Return the matrix that maps a step of the state to the stacked steps of these variables."""
        return np.vstack([self._jacobian_of(variable) for variable in variables])

    def _jacobian_of(self, variable: Variable) -> np.ndarray:
        value = self[variable]
        if isinstance(variable, Key):
            by_block = {variable: np.eye(dimension(value))}
        else:
            by_block = {
                extrinsic(variable.parent): -adjoint(inverse(value)),
                extrinsic(variable.child): adjoint(inverse(self.values.get(pair_bias(variable), np.eye(4)))),
                pair_bias(variable): np.eye(6),
            }
        jacobian = np.zeros((dimension(value), self.size))
        for key in by_block.keys() & self.columns.keys():
            jacobian[:, self.columns[key]] = by_block[key]
        return jacobian
