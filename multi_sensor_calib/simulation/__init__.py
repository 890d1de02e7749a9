"""Seeded streets, rooms and boards, seen by cameras and LiDARs whose true poses are known."""

from .demo_rig import demo_rig
from .scenario import CameraModel, LidarModel, Scenario
from .simulation import Simulation, simulate

__all__ = ["CameraModel", "LidarModel", "Scenario", "Simulation", "demo_rig", "simulate"]
