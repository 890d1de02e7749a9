"""Calibration from ordinary scenes, with no target and no guess: see docs/method.md."""

from collections.abc import Sequence

from ...model.data import Frame
from ...model.rig import Rig
from ..estimate import Estimate, Progress, silent
from .camera import calibrate_camera
from .reading import Reader


def calibrate_cameras(
    rig: Rig, lidar_id: str, camera_ids: Sequence[str], frames: Sequence[Frame], progress: Progress = silent
) -> dict[str, Estimate]:
    """Each camera's pose in that LiDAR's frame. The scans' features are found once, for all of them."""
    reader = Reader(rig, lidar_id, camera_ids, frames, lambda share: progress(f"reading {lidar_id}", 0.3 * share))
    estimates = {}
    for number, camera_id in enumerate(camera_ids):
        share = 0.3 + 0.7 * number / len(camera_ids)

        def announce(stage: str, camera_id: str = camera_id, share: float = share) -> None:
            progress(f"{camera_id}: {stage}", share)

        announce("reading images")
        pairing = reader.pairing(camera_id)
        if isinstance(pairing, str):
            estimates[camera_id] = Estimate("scene", objection=pairing, final=True)
            continue
        hint = rig.hint(lidar_id, rig.cameras[camera_id])
        estimates[camera_id] = calibrate_camera(pairing, hint, rig.settings.sync_tolerance, announce)
    return estimates


def warm_up() -> None:
    pass
