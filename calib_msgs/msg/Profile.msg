# The score, as a share of its peak, while the child moves along one axis (degrees or metres).
float64[] offsets
float64[] scores
