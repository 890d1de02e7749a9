# How a result was reached. A value that the method does not have, or did not get to, is empty or NaN.
bool known                 # false if the result has no diagnostics; the other fields then mean nothing
string stage               # the search stage that found the pose
float64 significance       # the score, in standard deviations of the scores of wrong poses
float64 peak_ratio         # the score divided by that of the best competing pose
string timing              # the de-skew hypothesis that was used
string residual_unit       # "px" for a camera, "m" for a LiDAR
FrameResidual[] residuals
string[] options           # the solver options that differ from their defaults, as "name=value"
