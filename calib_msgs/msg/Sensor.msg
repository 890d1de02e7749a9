# One camera or LiDAR of a rig. Poses are 4x4 row-major, and empty if unknown. A camera's are of its optical frame.
uint8 UNKNOWN=0
uint8 YES=1
uint8 NO=2

string sensor_id
string topic
string frame_id  # the TF frame
float64[] mount  # the nominal pose in the vehicle frame
float64[] hint   # an earlier pose in the root LiDAR's frame
PoseDistance mount_tolerance  # the 95% bound on the mount's error; unset: the rig's

# Cameras
Intrinsics intrinsics
string info_topic
uint8 rectified  # UNKNOWN, YES or NO
float64 readout_time  # seconds from the top row to the bottom one; zero: unknown. Give 1e-9 for a global shutter.

# LiDARs
uint8 beam       # the number of beams; zero: unknown
uint8 deskewed   # UNKNOWN, YES or NO
