"""How far a sensor has moved between two results, or between a result and a drift check."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from .bounds import bounds_95
from .errors import InputError, require
from .keys import Pair
from .pose import local_coordinates, step_size
from .relate import covariance_of
from .result import Result
from .rig import Tolerance
from .schema import Bound, External

DRIFT_THRESHOLD = Tolerance(0.3, 0.10)  # the smallest change that counts as drift


@dataclass(frozen=True, eq=False)
class Change:
    """The increment from one pose of a sensor to another (see pose.py), with its 95% bounds where they are known."""

    step: Annotated[np.ndarray, External(shape=(6,))]
    rotation_bound_deg: Bound | None = None
    translation_bound_m: Bound | None = None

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
    """Return the change from one result to another, assuming that their errors are independent.

    A failure is compared by its best estimate, if that has bounds.
    """
    require(old.pair == new.pair, "the two results are of different pairs of sensors")
    start, end = old.bounded_estimate, new.bounded_estimate
    if start is None or end is None:
        raise InputError("a failed result cannot be compared unless it has an estimate with bounds")
    step = local_coordinates(start, end)
    old_covariance, new_covariance = covariance_of(old.quality), covariance_of(new.quality)
    if old_covariance is None or new_covariance is None:
        return Change(step)
    return Change(step, *bounds_95(old_covariance + new_covariance))
