"""The vehicle's motion around the instant of one frame."""

from dataclasses import dataclass

import numpy as np

from ..model.pose import inverse, rigid, rotation_from_rpy


@dataclass(frozen=True, eq=False)
class VehicleMotion:
    """A circular arc that starts along the vehicle's x axis. Times are seconds after the frame's stamp."""

    T_world_vehicle: np.ndarray  # at time zero
    speed: float = 0.0
    curvature: float = 0.0
    acceleration: float = 0.0

    def arc(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return x, y and yaw in the vehicle's frame at time zero, to second order in the yaw."""
        length = times * (self.speed + 0.5 * self.acceleration * times)
        yaw = self.curvature * length
        return length * (1 - yaw * yaw / 6), length * yaw / 2, yaw

    def pose(self, time: float) -> np.ndarray:
        """Return T_world_vehicle at that time."""
        x, y, yaw = self.arc(np.array(time))
        return self.T_world_vehicle @ rigid(rotation_from_rpy(0, 0, float(yaw)), (x, y, 0))

    def rays(
        self, T_vehicle_sensor: np.ndarray, directions: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a sensor's rays in the world, as `cast` takes them, each from where the vehicle is at its time.

        `directions` (3, N) are in the sensor's frame. `times` are float32, one for each ray or one for all.
        """
        x, y, yaw = self.arc(times)
        cos, sin = np.cos(yaw), np.sin(yaw)
        T_vehicle_sensor = T_vehicle_sensor.astype(np.float32)
        dx, dy, dz = T_vehicle_sensor[:3, :3] @ directions
        tx, ty, tz = T_vehicle_sensor[:3, 3]
        # These two are in the vehicle's frame at time zero.
        origins = np.stack([x + cos * tx - sin * ty, y + sin * tx + cos * ty, np.full_like(x, tz)])
        directions = np.stack([cos * dx - sin * dy, sin * dx + cos * dy, dz])
        R_world_vehicle = self.T_world_vehicle[:3, :3].astype(np.float32)
        return np.vstack([transform_columns(self.T_world_vehicle, origins), times]), R_world_vehicle @ directions

    def velocity(self, T_vehicle_sensor: np.ndarray) -> np.ndarray:
        """Return a sensor's linear and angular velocity at time zero, along its own axes, as in `Scan.velocity`."""
        angular = np.array([0, 0, self.speed * self.curvature])
        linear = np.cross(angular, T_vehicle_sensor[:3, 3]) + np.array([self.speed, 0, 0])
        R_sensor_vehicle = inverse(T_vehicle_sensor)[:3, :3]
        return np.concatenate([R_sensor_vehicle @ linear, R_sensor_vehicle @ angular])


def transform_columns(T_a_b: np.ndarray, points_b: np.ndarray) -> np.ndarray:
    """Transform points (3, N) in float32."""
    T_a_b = T_a_b.astype(np.float32)
    return T_a_b[:3, :3] @ points_b + T_a_b[:3, 3:]
