# Table 4 of the standard: the configuration of one pair of sensors.
string CAMERA_LIDAR=0_1
string LIDAR_LIDAR=1_1

string type                        # empty: "1_1" with a child_lidar_id, else "0_1"
string cam_id
string lidar_id
uint8 time_to_live                 # days; zero: 30
builtin_interfaces/Time timestamp  # the time of the last edit

# Optional
string child_lidar_id              # takes the place of cam_id in type "1_1"
string vehicle_id
string method                      # auto (the default), scene or board
Board board
Tolerance tolerance                # the largest 95% bounds that pass; zero: 0.5 degrees and 0.15 m
float64 sync_tolerance             # seconds; zero: unknown. Give 1e-9 for stamps that are exact.
bool refine_intrinsics             # for the initiator; Calibrate and Solve have a field of their own
float64[] hint                     # a likely extrinsic, 4x4 row-major
