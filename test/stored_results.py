"""Results and a rig for the tests of the store and of what is built on it."""

import time
from dataclasses import replace

import numpy as np

from multi_sensor_calib.model import pose
from multi_sensor_calib.model.config import Config
from multi_sensor_calib.model.keys import Pair
from multi_sensor_calib.model.lens import Intrinsics
from multi_sensor_calib.model.result import Profile, Quality, Result
from multi_sensor_calib.model.rig import Board, Camera, Lidar, Rig, Settings, Tolerance
from multi_sensor_calib.model.stamps import DAY_NS

LENS = Intrinsics((64, 48), np.array([[50, 0, 32], [0, 50, 24], [0, 0, 1]]))
RIG = Rig({"front": Camera(LENS), "rear": Camera(LENS)}, {"top": Lidar(32), "side": Lidar()})
FRONT = Pair("0_1", "top", "front")

# What the stores in store/format_*_full hold, with every field of format 1 set. These values must not change.
_POSE = pose.rigid([[0, -0.6, 0.8], [-1, 0, 0], [0, -0.8, -0.6]], (1 / 3, 0.2, -0.3))
_FISHEYE = replace(LENS, model="equidistant", distortion=(0.1, -0.01, 0, 1e-5), rectification=_POSE[:3, :3])
_QUALITY = Quality(
    "scene",
    rotation_deg=0.1,
    translation_m=0.02,
    warnings=("警告",),
    covariance=np.diag([1, 2, 3, 4, 5, 6]) / 1e6,
    assumptions=("the intrinsics are right",),
    time_offset_s=-0.004,
    time_offset_bound_s=0.002,
    frames_used=("a", "b"),
    profiles=(Profile((-1.0, 0.0), (0.25, 1.0)),) * 6,
)
_FAILED = Quality("board", 2.0, 1.0, "tilt it", best_estimate=_POSE, wants_more=True)
FULL_RESULTS = [
    Result("top", "front", _POSE, _QUALITY, 1_790_000_000_123_456_789, "0_1", "皖A", "laser", "optical", _FISHEYE),
    Result("top", "front", None, _FAILED, 1_790_000_001_000_000_100, "0_1", "皖A"),
    Result("top", "side", _POSE, Quality("lidar"), 1_790_000_002_000_000_000, "1_1", "皖A"),
]
_CHARUCO = Settings("board", Board((7, 9), 0.1, 0.07, "DICT_5X5_100"), Tolerance(1, 0.25), 0)
FULL_CONFIGS = [
    Config("top", "front", "0_1", 255, 0, "皖A", _CHARUCO, _POSE),
    Config("top", "side", "1_1", vehicle_id="皖A", settings=Settings(sync_tolerance=0.005)),
]


def result(degrees=0.0, days_old=0, **changes):
    """Return a result for the front camera, rotated by so many degrees about its own y axis."""
    extrinsic = pose.rigid(translation=(1, 0.2, -0.3)) @ pose.T_BODY_OPTICAL
    extrinsic = pose.retract(extrinsic, np.radians([0, degrees, 0, 0, 0, 0]))
    stamp_ns = time.time_ns() - int(days_old * DAY_NS)
    return replace(Result("top", "front", extrinsic, Quality("scene", 0.1, 0.02), stamp_ns, intrinsics=LENS), **changes)


def failure():
    return result(extrinsic=None, quality=Quality("scene", reason="too dark"))
