"""How the vehicle moves around the moment of one frame."""

from dataclasses import dataclass

import numpy as np

from ..model.pose import inverse, rigid, rotation_from_rpy


@dataclass(frozen=True, eq=False)
class Motion:
    """An arc along the vehicle's x axis. Times are seconds after the frame's stamp."""

    T_world_vehicle: np.ndarray
    speed: float = 0.0
    curvature: float = 0.0
    acceleration: float = 0.0

    def arc(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """x, y and yaw, in the vehicle's frame at time zero."""
        length = times * (self.speed + 0.5 * self.acceleration * times)
        yaw = self.curvature * length
        return length * (1 - yaw * yaw / 6), length * yaw / 2, yaw

    def pose(self, time: float) -> np.ndarray:
        x, y, yaw = self.arc(np.array(time))
        return self.T_world_vehicle @ rigid(rotation_from_rpy(0, 0, float(yaw)), (x, y, 0))

    def velocity(self, T_vehicle_sensor: np.ndarray) -> np.ndarray:
        """Of a sensor at time zero, as in `Scan.velocity`."""
        spin = np.array([0, 0, self.speed * self.curvature])
        linear = np.cross(spin, T_vehicle_sensor[:3, 3]) + np.array([self.speed, 0, 0])
        back = inverse(T_vehicle_sensor)[:3, :3]
        return np.concatenate([back @ linear, back @ spin])
