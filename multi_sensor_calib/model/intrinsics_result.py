"""The result of calibrating a camera on its own, from images of a board."""

from dataclasses import dataclass

from .errors import checked_id
from .lens import Intrinsics
from .result import IntrinsicsBounds
from .schema import Bound, Stamp, Text


@dataclass(frozen=True, eq=False)
class IntrinsicsResult:
    """A failure has no `intrinsics`, and a `reason` that says what to do."""

    cam_id: Text
    stamp_ns: Stamp
    intrinsics: Intrinsics | None = None
    reason: str = ""
    bounds: IntrinsicsBounds | None = None
    projection_deg: Bound | None = None  # the 95% bound on a pixel's direction, RMS over the part that boards cover
    reprojection_px: Bound | None = None  # the corners' RMS error
    uncovered: tuple[str, ...] = ()  # the ninths of the image that lack corners, such as "top left"
    frames_used: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        checked_id(self.cam_id, "cam_id")

    @property
    def passed(self) -> bool:
        return self.intrinsics is not None
