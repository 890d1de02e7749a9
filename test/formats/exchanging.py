"""One calibrated camera, and the pixel at which it sees one point: each tool must see it there too."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from multi_sensor_calib import Intrinsics, Lidar, Result, Rig
from multi_sensor_calib.formats.exchange.exporting import export
from multi_sensor_calib.formats.exchange.guesses import ExchangeContext
from multi_sensor_calib.formats.exchange.importing import import_rig
from multi_sensor_calib.model.result import Quality


def pose(xyz, rotation):
    return np.vstack([np.c_[rotation.as_matrix(), xyz], [0, 0, 0, 1]])


def rpy_pose(values):
    """Metres, then radians about the fixed x, y and z axes."""
    values = [float(value) for value in values]
    return pose(values[:3], Rotation.from_euler("xyz", values[3:]))


MATRIX = np.array([[900.0, 0, 630], [0, 910, 370], [0, 0, 1]])
LENS = Intrinsics((1280, 720), MATRIX)
OPTICAL = rpy_pose([0, 0, 0, -np.pi / 2, 0, -np.pi / 2])
EXTRINSIC = rpy_pose([0.6, -0.2, -0.4, 0.05, 0.1, 0.5]) @ OPTICAL
MOUNT = rpy_pose([1.1, 0.1, 1.9, 0.02, -0.03, 1.2])
POINT = EXTRINSIC @ [1, -0.5, 10, 1]  # in the LiDAR's frame
PIXEL = pytest.approx([720, 324.5], abs=0.01)
RESULT = Result("top", "front", EXTRINSIC, Quality("scene", 0.1, 0.02), 1, intrinsics=LENS)
FAILURE = replace(RESULT, child_id="rear", extrinsic=None, quality=Quality("scene", best_estimate=EXTRINSIC))
RIG = Rig({}, {"top": Lidar(mount=MOUNT)})


def pixel(T_lidar_optical, matrix=MATRIX):
    seen = matrix @ np.linalg.solve(T_lidar_optical, POINT)[:3]
    assert seen[2] > 0
    return seen[:2] / seen[2]


def exported(to, results=(RESULT, FAILURE), rig=RIG, base=None, assumed=None, **options):
    [content] = export(results, to, ExchangeContext(assumed), rig, base, **options).values()
    return content


def saved(folder, content, name="file"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def imported(*paths, context=None):
    return import_rig([path if isinstance(path, tuple) else ("", path) for path in paths], context or ExchangeContext())
