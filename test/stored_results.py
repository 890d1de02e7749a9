"""Results and a rig for the tests of the store and of what is built on it."""

import time
from dataclasses import replace

import numpy as np

from multi_sensor_calib.model import pose
from multi_sensor_calib.model.keys import Pair
from multi_sensor_calib.model.lens import Intrinsics
from multi_sensor_calib.model.result import Quality, Result
from multi_sensor_calib.model.rig import Camera, Lidar, Rig
from multi_sensor_calib.model.stamps import DAY_NS

LENS = Intrinsics((64, 48), np.array([[50, 0, 32], [0, 50, 24], [0, 0, 1]]))
RIG = Rig({"front": Camera(LENS), "rear": Camera(LENS)}, {"top": Lidar(32), "side": Lidar()})
FRONT = Pair("0_1", "top", "front")


def result(degrees=0.0, days_old=0, **changes):
    """The front camera, turned by so many degrees about its own y axis."""
    extrinsic = pose.rigid(translation=(1, 0.2, -0.3)) @ pose.T_BODY_OPTICAL
    extrinsic = pose.retract(extrinsic, np.radians([0, degrees, 0, 0, 0, 0]))
    stamp_ns = time.time_ns() - int(days_old * DAY_NS)
    return replace(Result("top", "front", extrinsic, Quality("scene", 0.1, 0.02), stamp_ns, intrinsics=LENS), **changes)


def failure():
    return result(extrinsic=None, quality=Quality("scene", reason="too dark"))
