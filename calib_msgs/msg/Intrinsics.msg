# A camera's intrinsics, with the same fields as in CameraData. Leave every field unset if they are unknown.
uint32[2] resolution
float64[9] intrinsic
float64[] distortion
string model
float64[] rectification
bool exact_principal_point
float64[] frame_offset
