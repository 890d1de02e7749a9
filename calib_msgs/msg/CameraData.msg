# Table 2 of the standard: one image.
string sensor_id
string sensor_type "0"
builtin_interfaces/Time timestamp  # zero: unknown
uint8[] data                       # row-major, RGB or grey according to its length
uint32[2] resolution               # width, height
float64[9] intrinsic               # row-major; zeros for an uncalibrated camera
float64[] distortion               # k1 k2 p1 p2 k3 for plumb_bob

# Optional
string model                       # the lens model; empty: plumb_bob
float64[] rectification            # CameraInfo's R, for a rectified image
bool exact_principal_point         # it has no error, as in a simulator
float64[] frame_offset             # 4x4: the pose of frame_id in the image's axes, from CameraInfo's R and P
string frame_id                    # the optical TF frame
string name                        # the name of the synchronised frame, as in quality.frames_used
float64 readout_time               # as in Sensor
