"""Every sensor's pose against the root LiDAR."""

from ...model.data import Frame
from ...model.relate import CAMERA, SensorKey
from ...model.rig import Rig
from ..estimate import Estimate, Progress


def solve_rig(rig: Rig, frames: list[Frame], progress: Progress) -> dict[SensorKey, Estimate]:
    from ..scene import calibrate_cameras

    estimates = calibrate_cameras(rig, rig.root, list(rig.cameras), frames, progress)
    return {(CAMERA, camera_id): estimates[camera_id] for camera_id in rig.cameras}
