# How far a result can be trusted. A number that is not known is NaN.
string method                # scene, board or lidar
float64 rotation_deg         # 95% bounds on the error of the physical pose
float64 translation_m
string reason                # why it failed, and what to do next
string[] warnings
float64[] best_estimate      # a failure's pose, 4x4 row-major; for display only
float64[] covariance         # 6x6, of a rotation vector and a translation along the child's axes
string[] assumptions         # what the bounds assume, because the data could not show it
bool wants_more              # more frames could turn this failure into a pass
float64 time_offset_s        # add to the camera's stamps to get the LiDAR's clock
float64 time_offset_bound_s  # its 95% bound
string[] frames_used
Profile[] profiles           # none, or one for each of the six axes
Diagnostics diagnostics      # how the result was reached
float64 projection_deg       # the 95% bound on the direction in which a pixel looks; the tolerance limits this
PoseDistance mount_deviation # of the estimate from the sensor's mount
float64 readout_time_s       # of a rolling shutter, from the top row to the bottom one, if the motion shows it
float64 readout_time_bound_s # its 95% bound
IntrinsicsBounds intrinsics_bounds  # set if the result's intrinsics are estimated, and not the camera's
Intrinsics corrected_intrinsics     # what the data prefers, in a failure that blames the intrinsics
