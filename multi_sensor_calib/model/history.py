"""Results as the store keeps them, and the change from one to another."""

from dataclasses import dataclass

import numpy as np

from .bounds import bounds_95
from .errors import InputError, require
from .pose import step_between
from .relate import covariance_of
from .result import Result


@dataclass(frozen=True, eq=False)
class Change:
    """The step from one pose of a sensor to another, with 95% bounds on that step where they are known."""

    step: np.ndarray
    rotation_bound_deg: float | None = None
    translation_bound_m: float | None = None

    @property
    def rotation_deg(self) -> float:
        return float(np.degrees(np.linalg.norm(self.step[:3])))

    @property
    def translation_m(self) -> float:
        return float(np.linalg.norm(self.step[3:]))


@dataclass(frozen=True, eq=False)
class Record:
    """A kept result. Ids count from 1, in the order of storing."""

    result_id: int
    result: Result
    in_force: bool
    expired: bool
    expires_ns: int
    note: str = ""  # why it is not in force


@dataclass(frozen=True, eq=False)
class Receipt:
    """What the store did with a result."""

    result_id: int
    applied: bool
    message: str = ""  # why it was not applied, and what to do
    previous_id: int = 0  # the result that was in force, if any
    change: Change | None = None  # from that result


def change_between(old: Result, new: Result) -> Change:
    """Failures are compared by their best estimates. The two errors are taken to be independent."""
    same = (old.type, old.parent_id, old.child_id) == (new.type, new.parent_id, new.child_id)
    require(same, "the two results are of different pairs of sensors")
    start, end = old.estimate, new.estimate
    if start is None or end is None:
        raise InputError("a failed result without an estimate cannot be compared")
    first, second = covariance_of(old.quality), covariance_of(new.quality)
    bounds = () if first is None or second is None else bounds_95(first + second)
    return Change(step_between(start, end), *bounds)
