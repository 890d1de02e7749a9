# The typical distance between what the two sensors show in one frame, at the estimated pose.
string frame      # the frame's name, as in quality.frames_used
float64 residual  # in the diagnostics' residual_unit
