# One moment of a rig: at most one record for each sensor.
string name
CameraData[] camera
LidarData[] lidar
