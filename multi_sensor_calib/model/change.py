"""How far a sensor has moved: between two results, or since one by a drift check."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .bounds import bounds_95
from .errors import InputError, require
from .keys import Pair
from .pose import local_coordinates, step_size
from .relate import covariance_of
from .result import Result
from .rig import Tolerance

DRIFT_THRESHOLD = Tolerance(0.3, 0.10)  # the least change that counts as drift


@dataclass(frozen=True, eq=False)
class Change:
    """The step from one pose of a sensor to another, with 95% bounds on that step where they are known."""

    step: np.ndarray
    rotation_bound_deg: float | None = None
    translation_bound_m: float | None = None

    @property
    def rotation_deg(self) -> float:
        return step_size(self.step)[0]

    @property
    def translation_m(self) -> float:
        return step_size(self.step)[1]


@dataclass(frozen=True, eq=False)
class Check:
    """Whether a result still fits new data. `change` is from the result to the pose that the data shows."""

    pair: Pair
    state: Literal["aligned", "drifted", "unsure"]
    message: str
    change: Change | None = None


def change_between(old: Result, new: Result) -> Change:
    """Failures are compared by their best estimates. The two errors are taken to be independent."""
    require(old.pair == new.pair, "the two results are of different pairs of sensors")
    start, end = old.estimate, new.estimate
    if start is None or end is None:
        raise InputError("a failed result without an estimate cannot be compared")
    first, second = covariance_of(old.quality), covariance_of(new.quality)
    bounds = () if first is None or second is None else bounds_95(first + second)
    return Change(local_coordinates(start, end), *bounds)
