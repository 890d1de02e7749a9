# How to calibrate a whole rig. The fields are those of Config.
string method
Board board
Tolerance tolerance
float64 sync_tolerance
bool refine_intrinsics
