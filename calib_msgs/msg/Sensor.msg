# One camera or LiDAR of a rig. Poses are 4x4 row-major, of the optical frame for a camera; empty: unknown.
uint8 UNKNOWN=0
uint8 YES=1
uint8 NO=2

string sensor_id
string topic
string frame_id
float64[] mount  # the nominal pose in the vehicle frame
float64[] hint   # an earlier pose in the root LiDAR's frame

# Cameras
Intrinsics intrinsics
string info_topic
uint8 rectified

# LiDARs
uint8 beam
uint8 deskewed
