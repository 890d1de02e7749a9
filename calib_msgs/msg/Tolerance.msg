# Limits on a rotation and a translation. A zero means the default for that value.
float64 rotation_deg
float64 translation_m
