# The fields are those of CameraData. A zero resolution: unknown.
uint32[2] resolution
float64[9] intrinsic
float64[] distortion
string model
float64[] rectification
