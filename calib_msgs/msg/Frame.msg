# The synchronised data of a rig at one instant, with at most one image or scan for each sensor.
string name
CameraData[] camera
LidarData[] lidar
