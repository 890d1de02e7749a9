"""A request for frames and its outcome, and the checks that live and recorded sources share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from calib_msgs.msg import Error

from ...model.data import Frame
from ...model.errors import ServiceError, require, suggestion
from ...model.rig import Rig, Settings
from ..common.limits import MAX_REPLY_BYTES


@dataclass(frozen=True)
class FrameRequest:
    cameras: Sequence[str] | None  # None for all
    lidars: Sequence[str] | None  # None for all
    count: int | None  # None for the source's default
    timeout: float
    settings: Settings = field(default_factory=Settings)
    collection: str = ""  # requests with the same id get only scenes that none of them has had


@dataclass(frozen=True, eq=False)
class AcquiredFrames:
    rig: Rig
    frames: Sequence[Frame]
    warnings: Sequence[str] = ()
    lacking: str = ""  # why there are fewer new frames than were asked for
    board: bool = False  # whether poses of a board are being collected


def requested_rig(rig: Rig, request: FrameRequest, omissions: Sequence[str] = ()) -> Rig:
    """Return the part of the rig that is asked for.

    A sensor that the rig lacks raises an error, which adds the `omissions`: why topics or files were left out.
    """
    for noun, asked, known in (("camera", request.cameras, rig.cameras), ("LiDAR", request.lidars, rig.lidars)):
        for name in asked or ():
            if name not in known:
                unknown = f"the SDAU has no {noun} {name!r}; {suggestion(name, known)}"
                raise ServiceError(Error.NOT_FOUND, "; ".join([unknown, *omissions]))
    if not rig.lidars or not rig.children:
        missing = "no camera and no second LiDAR" if rig.lidars else "no LiDAR"
        raise ServiceError(Error.NOT_FOUND, "; ".join([f"the SDAU has found {missing}", *omissions]))
    cameras = rig.cameras if request.cameras is None else request.cameras
    part = rig.only(cameras, request.lidars or rig.lidars)
    require(part.children, "name a camera or a second LiDAR beside the LiDAR")
    return part


def load_with_velocities(frame: Frame) -> Frame:
    """Load the frame, and give its scans the velocities that their neighbouring sweeps show, which are not sent."""
    from ...solve.frontend.odometry import moving_scans

    return replace(frame, images=dict(frame.images), scans=moving_scans(frame, frame.scans), neighbours={})


def check_reply_size(frame: Frame, count: int) -> None:
    """Refuse a request for more frames of this size than fit in one reply."""
    size = sum(image.pixels.nbytes for image in frame.images.values())
    size += sum(scan.points.nbytes for scan in frame.scans.values())
    most = MAX_REPLY_BYTES // max(size, 1)
    require(count <= most, f"frames: {count} are over a reply's limit of {MAX_REPLY_BYTES >> 20} MiB; {most} would fit")
