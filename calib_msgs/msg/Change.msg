# The change from one pose of a sensor to another. A bound that is not known is NaN.
bool known                   # false if there was nothing to compare
float64[6] step              # a rotation vector in radians, then a translation in metres, along the child's axes
float64 rotation_deg         # the size of the change
float64 translation_m
float64 rotation_bound_deg   # 95% bounds on the change itself
float64 translation_bound_m
