"""The demo's vehicle, and helpers that give the mounts of other rigs."""

import numpy as np

from ..model.lens import Intrinsics
from ..model.pose import T_BODY_OPTICAL, rigid, rotation_from_rpy
from ..model.rig import Camera, Lidar, Rig
from .world import Triple


def demo_rig() -> Rig:
    """Return a car with a 64-beam LiDAR on its roof and a 1.3-megapixel camera behind its windscreen."""
    lens = Intrinsics((1440, 912), np.array([[980, 0, 724.5], [0, 980, 451.0], [0, 0, 1]]), (-0.12, 0.04, 0, 0, 0))
    camera = Camera(lens, mount=camera_mount((1.75, 0.12, 1.45), (0.8, 2.5, -1.6)))
    lidar = Lidar(64, mount=body_mount((1.1, 0, 1.9), (0.4, -0.6, 1.2)))
    return Rig({"front": camera}, {"top": lidar}, vehicle_id="demo")


def body_mount(xyz: Triple, rpy_deg: Triple = (0, 0, 0)) -> np.ndarray:
    """Return T_vehicle_body of a body that looks along its +x. A positive pitch looks down."""
    return rigid(rotation_from_rpy(*np.radians(rpy_deg)), xyz)


def camera_mount(xyz: Triple, rpy_deg: Triple = (0, 0, 0)) -> np.ndarray:
    """Return T_vehicle_optical of a camera whose body has that pose."""
    return body_mount(xyz, rpy_deg) @ T_BODY_OPTICAL
