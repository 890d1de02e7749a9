"""The names of nodes, services, actions and topics. All are relative, so that a namespace moves them together."""

NODES = ("bridge", "cfsu", "initiator", "jcu", "monitor", "sdau", "simulator", "viewer")

GET_CONFIG = "cfsu/get_config"
SET_CONFIG = "cfsu/set_config"
DELETE_CONFIG = "cfsu/delete_config"
GET_RIG = "cfsu/get_rig"
SET_RIG = "cfsu/set_rig"
STORE_RESULTS = "cfsu/store_results"
APPLY_RESULT = "cfsu/apply_result"
GET_RESULT = "cfsu/get_result"
LIST_RESULTS = "cfsu/list_results"
COMPARE_RESULTS = "cfsu/compare_results"
GET_TRANSFORM = "cfsu/get_transform"

GET_SENSOR_DATA = "sdau/get_sensor_data"
GET_RIG_DATA = "sdau/get_rig_data"
GET_FOUND_RIG = "sdau/get_rig"
FOUND_RIG = "sdau/rig"
SET_INTRINSICS = "sdau/set_intrinsics"

CALIBRATE = "jcu/calibrate"
CALIBRATE_RIG = "jcu/calibrate_rig"
CALIBRATE_INTRINSICS = "jcu/calibrate_intrinsics"
CHECK_DRIFT = "jcu/check_drift"
SOLVE = "jcu/solve"

INITIATE = "initiator/calibrate"
COLLECT = "initiator/collect"
