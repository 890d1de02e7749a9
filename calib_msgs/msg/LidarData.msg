# Table 3: one scan.
uint8 UNKNOWN=0
uint8 YES=1
uint8 NO=2

string sensor_id
string sensor_type "1"
builtin_interfaces/Time timestamp  # zero: unknown
uint32 num
float32[] data                     # four a point: x, y, z in metres, reflectivity
uint8 beam                         # zero: unknown

# Optional
float32[] point_times              # one a point, in seconds after the timestamp
float64[] velocity                 # along the scan's own axes: three in m/s, then three in rad/s
uint8 deskewed                     # whether the sweep is already corrected for that motion
float64 sync_tolerance             # seconds; set where the pairing is rougher than a configuration may assume
string frame_id
string name                        # of the moment, as quality.frames_used lists it
