# A camera calibrated on its own, from images of a board. A failure has a reason, and leaves intrinsics unset.
string cam_id
builtin_interfaces/Time timestamp
Intrinsics intrinsics
string reason
IntrinsicsBounds bounds
float64 projection_deg   # the 95% bound on a pixel's direction, over the part of the image that boards cover
float64 reprojection_px  # the corners' RMS error
string[] uncovered       # the ninths of the image that lack corners, such as "top left"
string[] frames_used
string[] warnings
