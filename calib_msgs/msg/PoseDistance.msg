# The angle between two poses, and the distance between their positions. Both are zero if there is none.
float64 rotation_deg
float64 translation_m
