# A checkerboard; with marker and dictionary, a ChArUco board. All zeros: not described.
uint32[2] inner_corners
float64 square  # metres
float64 marker  # metres
string dictionary
