"""Conversion of records to ROS messages (`x_msg`) and back (`x_from`).

An unset field means its default, and a bad one raises InputError. `fields.py` derives the conversion from the schema;
the other modules name only the fields that a message lays out differently from its record.
"""

from .frames import frame_msg, frames_from, pair_from, records_of
from .results import (
    change_msg,
    check_from,
    check_msg,
    receipt_from,
    receipt_msg,
    record_from,
    record_msg,
    result_from,
    result_msg,
)
from .sensors import camera_from, camera_msg, data_bytes, lidar_from, lidar_msg
from .setup import config_from, config_msg, pair_of, rig_from, rig_msg, settings_from, settings_msg, tolerance_from
from .values import floats, number, packed, time_from, time_msg

__all__ = [
    "camera_from",
    "camera_msg",
    "change_msg",
    "check_from",
    "check_msg",
    "config_from",
    "config_msg",
    "data_bytes",
    "floats",
    "frame_msg",
    "frames_from",
    "lidar_from",
    "lidar_msg",
    "number",
    "packed",
    "pair_from",
    "pair_of",
    "receipt_from",
    "receipt_msg",
    "record_from",
    "record_msg",
    "records_of",
    "result_from",
    "result_msg",
    "rig_from",
    "rig_msg",
    "settings_from",
    "settings_msg",
    "time_from",
    "time_msg",
    "tolerance_from",
]
