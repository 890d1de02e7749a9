"""Stored results, and the receipts that the store gives for them."""

from dataclasses import dataclass
from typing import Annotated

from .change import Change
from .result import Result
from .schema import External


@dataclass(frozen=True, eq=False)
class Record:
    """A stored result and its status. Ids count from 1, in the order of storing."""

    result_id: int
    result: Result
    in_force: bool
    expired: bool
    expires_ns: Annotated[int, External("expires", is_time=True)]
    note: str = ""  # why it is not in force


@dataclass(frozen=True, eq=False)
class Receipt:
    """What the store did with a result."""

    result_id: int
    applied: bool
    message: str = ""  # why it was not applied, and what to do
    previous_id: int = 0  # the result that was in force, if any
    change: Change | None = None  # from the previous result to this one
