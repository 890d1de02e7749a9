"""What each method hands to the rig's joint problem, and that to the verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..model.result import Diagnostics, Quality
from .problem import Problem
from .problem.lens_uncertainty import LensUncertainty, RefinedLens

Progress = Callable[[str, float], None]  # is given the stage and the share that is done, and may raise to cancel


def silent(stage: str, share: float) -> None:
    """Show no progress."""


class PairProblem(NamedTuple):
    """A pair's solved problem, and the 6×6 covariances of the errors that its factors do not model.

    The first are the pair's own. The second are common to all pairs of its child, such as wrong intrinsics.
    """

    problem: Problem
    pair_covariance: np.ndarray
    sensor_covariance: np.ndarray


@dataclass(frozen=True, eq=False)
class Estimate(Quality):
    """One pair's pose T_parent_child, and its quality before the verdict.

    A `reason` makes it fail whatever its bounds are. `frames` and `residuals` go by the frames' positions in the input.
    `covariance` is that of the pose which projects best through the given principal point.
    `lens_uncertainty` has the rest.
    """

    pose: np.ndarray | None = None
    solved: PairProblem | None = None
    advice: str = ""  # what to do should the bounds be too wide
    wants_more: bool = True
    frames: tuple[int, ...] = ()
    residuals: dict[int, float] = field(default_factory=dict)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    lens_uncertainty: LensUncertainty = field(default_factory=LensUncertainty)
    refined_lens: RefinedLens | None = None  # the pose goes with these intrinsics, if they were estimated
    latest: "Estimate | None" = None  # from the last stretch of frames alone, if the sensor moved
    timing_covariance: np.ndarray | None = None  # the part of `covariance` that is due to the clocks

    def with_covariance(self, covariance: np.ndarray) -> "Estimate":
        """Return the estimate with a wider covariance, of which the rig's joint problem learns too."""
        assert self.covariance is not None and self.solved is not None
        pair_covariance = self.solved.pair_covariance + covariance - self.covariance
        return replace(self, covariance=covariance, solved=self.solved._replace(pair_covariance=pair_covariance))

    @property
    def is_determined(self) -> bool:
        return self.covariance is not None and bool(np.isfinite(self.covariance).all())

    @property
    def contradicts_description(self) -> bool:
        """Whether a pose was found and showed a fault, such as wrong intrinsics or a move, so that no pair may pass."""
        return bool(self.reason) and not self.wants_more and self.pose is not None
