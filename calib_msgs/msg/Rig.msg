# The sensors of a vehicle. The first LiDAR is the root, against which the others are calibrated.
Sensor[] cameras
Sensor[] lidars
Settings settings
string vehicle_id
uint8 time_to_live  # days; zero: 30
PoseDistance mount_tolerance  # the 95% bound on the mounts' errors; unset: they are only hints
