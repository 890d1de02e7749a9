"""Loads every library and compiles every kernel, so that the first calibration is as quick as the rest."""

import numpy as np

from ..model.data import Frame, Image, Scan
from ..model.lens import Intrinsics
from ..model.pose import T_BODY_OPTICAL
from ..model.rig import Camera, Lidar, Rig
from .calibrate import calibrate
from .frontend.board import outline, patches  # noqa: F401
from .initialise.camera.stages import STAGES
from .methods import lidar  # noqa: F401
from .options import SolverOptions


def warm_up() -> None:
    """Run the scene method at a hint, on a made-up room, and the search for a board's patches."""
    random = np.random.default_rng(0)
    rays = random.normal(size=(4000, 3)) * [1, 1, 0.2]
    points = rays / np.abs(rays / [8, 6, 1.5]).max(1, keepdims=True) * random.choice([0.6, 1], (len(rays), 1))
    cloud = np.c_[points + np.array([0, 0, 1.5]), random.random(len(rays))]
    cloud[::2, 2] = 0
    image = Image(random.integers(0, 256, (48, 64, 3), np.uint8))
    camera = Camera(Intrinsics((64, 48), np.array([[200.0, 0, 32], [0, 200, 24], [0, 0, 1]])), hint=T_BODY_OPTICAL)
    frame = Frame("", {"camera": image}, {"lidar": Scan(cloud, 0)}, {"lidar": Scan(cloud, 100_000_000)})
    options = SolverOptions(skipped_stages=tuple(stage.name for stage in STAGES))
    calibrate(Rig({"camera": camera}, {"lidar": Lidar()}), [frame], options=options)
    patches.find_patches(np.eye(3), 1.0, np.ones(2))
