# The 95% bounds on intrinsics that were estimated. All are zero if they were not.
float64 focal_length  # as a share of it
float64 distortion    # as a share of the distance from the principal point to the image's corner
float64 cx_px
float64 cy_px
