# The score, as a fraction of its peak, while the child moves about or along one axis.
float64[] offsets  # degrees or metres
float64[] scores   # one for each offset
