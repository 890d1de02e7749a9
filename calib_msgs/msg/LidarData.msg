# Table 3 of the standard: one scan.
uint8 UNKNOWN=0
uint8 YES=1
uint8 NO=2

string sensor_id
string sensor_type "1"
builtin_interfaces/Time timestamp  # zero: unknown
uint32 num                         # the number of points
float32[] data                     # four values for each point: x, y, z in metres, reflectivity
uint8 beam                         # the number of beams; zero: unknown

# Optional
float32[] point_times              # for each point, the seconds after the timestamp
float64[] velocity                 # along the scan's own axes: three in m/s, then three in rad/s
uint8 deskewed                     # UNKNOWN, YES or NO: whether the sweep is already corrected for that motion
float64 sync_tolerance             # seconds; how well the scan and its image are synchronised; zero: unknown
string frame_id                    # the TF frame
string name                        # the name of the synchronised frame, as in quality.frames_used
