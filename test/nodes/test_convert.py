"""Records survive ROS messages and real serialisation, and unset fields are the defaults."""

import numpy as np
import pytest
from random_records import RandomRecords, assert_same
from rclpy.serialization import deserialize_message, serialize_message

from calib_msgs import msg
from calib_msgs.srv import Calibrate
from multi_sensor_calib import Board, Camera, Image, InputError, Intrinsics, Lidar, Rig, Scan, Settings, Tolerance
from multi_sensor_calib.model.change import Change, Check
from multi_sensor_calib.model.config import Config
from multi_sensor_calib.model.history import Receipt, Record
from multi_sensor_calib.model.keys import Pair
from multi_sensor_calib.model.pose import rigid, rotation_from_vector
from multi_sensor_calib.model.records import CameraRecord, LidarRecord
from multi_sensor_calib.model.result import Profile, Quality, Result
from multi_sensor_calib.model.schema import schema_of
from multi_sensor_calib.nodes import convert

RANDOM = np.random.default_rng(1)
POSE = rigid(rotation_from_vector([0.3, -1, 2]), [1, 2, 3])
STAMP = 1_700_000_000_123_456_789
LENS = Intrinsics((32, 16), [[30, 0.1, 16], [0, 31, 8], [0, 0, 1]], (0.1, 0, 0.2, 0), "equidistant", POSE[:3, :3])
SETTINGS = Settings("board", Board((7, 9), 0.1, 0.07, "DICT_5X5_100"), Tolerance(1, np.float32(0.25)), 0)
QUALITY = Quality(
    "scene", 0.1, 0.02, "why", ("警告",), POSE, np.eye(6), ("so",), True, 0.0, 0.002, ("a",), (Profile((1.0,), (2.0,)),)
)
SCAN = Scan(RANDOM.random((9, 4)), STAMP, RANDOM.random(9), RANDOM.random(6), False)
CAMERA = Camera(LENS, "info", False, mount=POSE, hint=POSE, topic="t", frame="f")
MODELS = [
    ("config", Config("1", "1")),
    ("config", Config("top", "左", "1_1", 255, STAMP, "car", SETTINGS, POSE)),
    ("rig", Rig({"a": CAMERA, "b": Camera()}, {"z": Lidar(64, True, mount=POSE), "a": Lidar()}, SETTINGS, "car", 7)),
    ("result", Result("top", "front", None, QUALITY, STAMP, "0_1", "car", "laser", "optical", LENS)),
    ("result", Result("top", "left", POSE, Quality("lidar"), STAMP, "1_1")),
    ("check", Check(Pair("0_1", "top", "front"), "drifted", "by much", Change(RANDOM.random(6), 0.1, 0.2))),
    ("check", Check(Pair("1_1", "top", "left"), "unsure", "dark")),
    ("camera", CameraRecord("a", Image(RANDOM.integers(0, 256, (16, 32, 3), np.uint8)[::-1], STAMP), LENS, "f", "n")),
    ("camera", CameraRecord("a", Image(RANDOM.integers(0, 256, (16, 32), np.uint8)), LENS)),
    ("lidar", LidarRecord("a", SCAN, 128, "f", "n", 0.1)),
    ("lidar", LidarRecord("a", Scan(np.ones((1, 4))))),
]
RECORD_TYPES = {
    "config": Config,
    "rig": Rig,
    "result": Result,
    "check": Check,
    "receipt": Receipt,
    "record": Record,
    "camera": CameraRecord,
    "lidar": LidarRecord,
}
# Where a message differs from its record: in its name, in the fields that stand for one of the record's, and in
# fields of its own.
MESSAGE_NAMES = {CameraRecord: "CameraData", LidarRecord: "LidarData", Camera: "Sensor", Lidar: "Sensor"}
FLATTENED = "the fields of the nested record"
LAYOUT = {
    (Config, "child_id"): {"cam_id", "child_lidar_id"},
    (Config, "settings"): FLATTENED,
    (Check, "pair"): {"type", "parent_id", "child_id"},
    (CameraRecord, "image"): FLATTENED,
    (CameraRecord, "intrinsics"): FLATTENED,
    (LidarRecord, "scan"): FLATTENED,
    (Image, "pixels"): {"data"},
    (Scan, "points"): {"data", "num"},
}
MESSAGE_ONLY = {
    "Result": {"calib_status", "lidar_id", "cam_id"},
    "Diagnostics": {"known"},
    "Change": {"known", "rotation_deg", "translation_m"},
    "Sensor": {"sensor_id"},
    "CameraData": {"sensor_type"},
    "LidarData": {"sensor_type"},
}


def through_ros(kind, record):
    message = getattr(convert, f"{kind}_msg")(record)
    return getattr(convert, f"{kind}_from")(deserialize_message(serialize_message(message), type(message)))


@pytest.mark.parametrize(("kind", "model"), MODELS)
def test_round_trip(kind, model):
    assert_same(model, through_ros(kind, model))


@pytest.mark.parametrize("kind", RECORD_TYPES)
def test_random_records_survive(kind):
    for seed in range(40):
        record = RandomRecords(seed).make(RECORD_TYPES[kind])
        assert_same(record, through_ros(kind, record))


def expected_fields(record_type, message_name, found):
    """Add the names of a record's fields to those of its message, and likewise for every record that it holds."""
    found.setdefault(message_name, set())
    for field in schema_of(record_type):
        layout = LAYOUT.get((record_type, field.name), {field.key})
        if layout == FLATTENED:
            expected_fields(field.base, message_name, found)
            continue
        found[message_name] |= layout
        if field.is_record:
            expected_fields(field.base, field.base.__name__, found)


def test_each_message_has_exactly_the_fields_of_its_records():
    found = {name: set(extra) for name, extra in MESSAGE_ONLY.items()}
    for record_type in (*RECORD_TYPES.values(), Camera, Lidar):
        expected_fields(record_type, MESSAGE_NAMES.get(record_type, record_type.__name__), found)
    assert {"Quality", "Diagnostics", "FrameResidual", "Board"} <= set(found)
    assert {name: set(getattr(msg, name).get_fields_and_field_types()) for name in found} == found


@pytest.mark.parametrize(
    ("field", "bad"),
    [("rotation_deg", -1.0), ("time_offset_bound_s", np.inf), ("covariance", [1.0]), ("best_estimate", [2.0] * 16)],
)
def test_a_bad_quality_is_refused_by_name(field, bad):
    with pytest.raises(InputError, match=field):
        convert.result_from(msg.Result(cam_id="c", lidar_id="l", quality=msg.Quality(**{field: bad})))


def test_what_is_not_known_is_nan_or_zero_as_the_messages_say():
    quality = convert.result_msg(Result("l", "c", None, Quality("scene"), STAMP)).quality
    assert np.isnan([quality.rotation_deg, quality.time_offset_s, quality.diagnostics.peak_ratio]).all()
    assert not quality.diagnostics.known and np.isnan(convert.change_msg(None).rotation_bound_deg)
    assert convert.settings_msg(Settings(board=Board((7, 9), 0.1))).board.marker == 0
    with pytest.raises(InputError, match="inner_corners"):
        convert.settings_from(msg.Settings(board=msg.Board(dictionary="DICT_5X5_100")))


def test_unset_fields_are_the_defaults():
    assert_same(convert.config_from(msg.Config(cam_id="c", lidar_id="l")), Config("l", "c"))
    assert convert.config_from(msg.Config(child_lidar_id="c", lidar_id="l")).type == "1_1"
    assert msg.Result().calib_status == msg.Result.FAILURE
    result = convert.result_from(msg.Result(calib_status=0, cam_id="c", lidar_id="l", extrinsic=convert.floats(POSE)))
    assert_same(result, Result("l", "c", POSE, Quality(""), 0))


def test_a_roughly_paired_scan_widens_the_configuration():
    request = Calibrate.Request(
        config=msg.Config(cam_id="a", lidar_id="a"),
        camera=[convert.camera_msg(MODELS[7][1])],
        lidar=[convert.lidar_msg(MODELS[9][1])],
    )
    _, rig, [frame] = convert.pair_from(request)
    assert (rig.settings.sync_tolerance, rig.lidars["a"].beam, frame.name) == (0.1, 128, "n")


def test_a_time_that_ros_cannot_hold_is_refused():
    with pytest.raises(InputError, match="timestamp"):
        convert.time_msg(2**31 * 10**9)
