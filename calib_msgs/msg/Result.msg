# Table 5 of the standard: p_parent = extrinsic * p_child.
# The parent is the LiDAR. The child is the camera's optical frame, or the second LiDAR.
uint8 SUCCESS=0
uint8 FAILURE=1

uint8 calib_status 1               # FAILURE unless it is set
string lidar_id
string cam_id                      # empty in type "1_1"
float64[] extrinsic                # 4x4 row-major, in metres; empty for a failure
builtin_interfaces/Time timestamp  # the wall-clock time of the solve
string parent_id
string child_id

# Optional
string type                        # empty: "0_1"
string vehicle_id
string parent_frame                # the TF frames
string child_frame
Intrinsics intrinsics
Quality quality
