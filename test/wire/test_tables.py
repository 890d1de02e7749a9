import json

import numpy as np
import pytest

from multi_sensor_calib.formats.results_file import read_results
from multi_sensor_calib.model import pose
from multi_sensor_calib.model.config import Config
from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.lens import Intrinsics
from multi_sensor_calib.model.result import Profile, Quality, Result
from multi_sensor_calib.model.rig import Board, Settings, Tolerance
from multi_sensor_calib.model.stamps import date_text, parse_stamp, stamp_text
from multi_sensor_calib.wire.tables import config_table, read_config, read_result, result_table

POSE = pose.rigid(pose.rotation_from_rpy(0.1, -1.2, 2.0), (0.3, -0.1, 1 / 3))
LENS = Intrinsics((640, 480), np.array([[500, 0, 320], [0, 501, 240], [0, 0, 1]]), (0.1, 0, 0, 0.2), "equidistant")
STAMP = 1_700_000_000_123_456_789
QUALITY = Quality(
    "scene",
    np.float64(0.08),
    0.03,
    warnings=("few pixels",),
    covariance=np.eye(6) * 1e-6,
    wants_more=np.False_,
    time_offset_s=-0.01,
    frames_used=("a", "b"),
    profiles=(Profile((-1.0, 1.0), (np.float32(0.5), 0.25)),) * 6,
)
RESULT = Result("顶", "前", POSE, QUALITY, STAMP, vehicle_id="皖A", parent_frame="l", child_frame="c", intrinsics=LENS)
BARE = {"calib_status": 0, "lidar_id": "l", "cam_id": "c", "parent_id": "l", "child_id": "c", "timestamp": "1.5"}
BARE["extrinsic"] = POSE.tolist()


def through_json(table):
    return json.loads(json.dumps(table, allow_nan=False))


def test_stamps():
    assert stamp_text(162_563_573_337_777_799) == "162563573.3377777"
    assert parse_stamp("162563573.3377777") == parse_stamp(162563573.3377777) == 162_563_573_337_777_700
    assert parse_stamp("1700000000.123456789") == STAMP
    assert date_text(0) == "1970-01-01 08:00:00 UTC+8"


@pytest.mark.parametrize("bad", ["", "noon", "-1", float("nan"), 1_700_000_000_123, "1e99", "１２"])
def test_a_bad_stamp_is_refused(bad):
    with pytest.raises(InputError, match="timestamp"):
        parse_stamp(bad)


@pytest.mark.parametrize(
    "result",
    [
        RESULT,
        Result("a", "b", POSE, Quality("lidar"), 0, type="1_1"),
        Result("1", "1", None, Quality("board", 2.0, 1.0, "tilt it", best_estimate=POSE), STAMP),
    ],
)
def test_a_result_survives_exactly(result):
    table = through_json(result_table(result))
    again = read_result(table)
    assert result_table(again) == table
    assert (again.stamp_ns, again.type, again.passed) == (result.stamp_ns, result.type, result.passed)
    assert np.array_equal(again.estimate, result.estimate)
    assert type(table["calib_status"]) is int and (table["extrinsic"] == []) == (table["calib_status"] == 1)


def test_the_standards_timestamp_overrules_ours():
    assert read_result(result_table(RESULT) | {"timestamp": "5.0"}).stamp_ns == 5 * 10**9


def test_a_camera_as_parent_is_inverted():
    result = read_result(BARE | {"parent_id": "c", "child_id": "l"})
    assert (result.parent_id, result.child_id) == ("l", "c")
    assert np.allclose(result.extrinsic @ POSE, np.eye(4))


def test_a_failures_extrinsic_is_never_used():
    assert read_result(BARE | {"calib_status": 1}).extrinsic is None


@pytest.mark.parametrize(
    "config",
    [
        Config("1", "1", stamp_ns=STAMP),
        Config("a", "b", "1_1", 255, 0, "v", Settings("board", Board((7, 5), 0.1), Tolerance(1, 2), 0.1), POSE),
    ],
)
def test_a_configuration_survives_exactly(config):
    again = read_config(through_json(config_table(config)))
    assert config_table(again) == config_table(config)
    assert again.settings == config.settings


@pytest.mark.parametrize(
    ("field", "bad"),
    [
        ("calib_status", False),
        ("calib_status", 2),
        ("extrinsic", []),
        ("extrinsic", np.zeros(16).tolist()),
        ("extrinsic", [float("nan")] * 16),
        ("parent_id", "other"),
        ("lidar_id", 1),
        ("quality", {"rotation_deg": float("nan")}),
        ("intrinsics", {"resolution": [640, 480]}),
    ],
)
def test_a_bad_result_is_refused_by_name(field, bad):
    with pytest.raises(InputError, match=field):
        read_result(BARE | {field: bad})


@pytest.mark.parametrize(
    ("field", "bad"),
    [
        ("type", "0_0"),
        ("cam_id", "../x"),
        ("lidar_id", ""),
        ("time_to_live", 256),
        ("time_to_live", True),
        ("method", "magic"),
        ("board", {"inner_corners": [7, 5], "square": -1}),
        ("tolerance", {"rotation_deg": float("nan")}),
        ("hint", [1, 2]),
    ],
)
def test_a_bad_configuration_is_refused_by_name(field, bad):
    with pytest.raises(InputError, match=field):
        read_config(config_table(Config("l", "c")) | {field: bad})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_results_file_needs_only_the_standards_fields(tmp_path, encoding):
    (tmp_path / "r.json").write_text(json.dumps({"results": [BARE, result_table(RESULT)]}), encoding)
    bare, full = read_results(tmp_path / "r.json")
    assert np.array_equal(bare.extrinsic, POSE) and bare.quality.rotation_deg is None
    assert full.child_id == "前" and full.intrinsics.matches(LENS)


@pytest.mark.parametrize("text", ["", "[]", '{"results": []}', '{"results": [3]}', "[" * 100_000])
def test_a_bad_results_file_is_named(tmp_path, text):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=r"r\.json"):
        read_results(tmp_path / "r.json")
