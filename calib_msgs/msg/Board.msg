# A checkerboard or, with marker and dictionary, a ChArUco board. Leave every field unset to describe no board.
uint32[2] inner_corners
float64 square     # the side of a square, in metres
float64 marker     # the side of an ArUco marker, in metres
string dictionary  # an ArUco dictionary, such as DICT_5X5_100
