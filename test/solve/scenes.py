"""Small simulated recordings for the scene method's tests, rendered once."""

from dataclasses import replace
from functools import cache

import numpy as np
from held_frames import held

from multi_sensor_calib import Intrinsics
from multi_sensor_calib.simulation import Scenario, demo_rig, simulate
from multi_sensor_calib.solve.frontend.camera import CameraFrontend
from multi_sensor_calib.solve.frontend.lidar import LidarFrontend
from multi_sensor_calib.solve.frontend.sensor_data import SensorData
from multi_sensor_calib.solve.methods.scene_pair import ScenePair
from multi_sensor_calib.solve.options import SolverOptions

SMALL_LENS = Intrinsics((800, 480), np.array([[520.0, 0, 402], [0, 520, 236], [0, 0, 1]]), (-0.18, 0.03))


def with_camera(rig, **changes):
    return replace(rig, cameras={"front": replace(rig.cameras["front"], **changes)})


@cache
def street(frames=5, seed=3, scene="street", knock_deg=0.0):
    """The rig, the frames and the camera's true pose."""
    simulation = simulate(with_camera(demo_rig(), intrinsics=SMALL_LENS), seed, frames, Scenario(scene))
    if knock_deg:
        simulation = simulation.knocked("front", knock_deg, (0, 1, 0))
    return simulation.rig, held(simulation), simulation.truth["front"]


def edge_alignment(rig, frames):
    """The edges of the camera "front" and of the LiDAR "top"."""
    data = SensorData(rig, frames)
    camera, lidar = CameraFrontend(data, "front", range(len(frames))), LidarFrontend(data, "top", len(frames))
    return ScenePair(camera, lidar, None, rig.settings, SolverOptions(), print).alignment()
