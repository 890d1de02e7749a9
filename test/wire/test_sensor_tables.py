import base64
import json

import numpy as np
import pytest

from multi_sensor_calib.model.data import Image, Scan
from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.lens import Intrinsics
from multi_sensor_calib.model.records import CameraRecord, LidarRecord
from multi_sensor_calib.wire import documents
from multi_sensor_calib.wire.arrays import FLOAT32, UINT8, RawArray, read_array
from multi_sensor_calib.wire.sensor_tables import camera_table, lidar_table, read_camera, read_lidar

RANDOM = np.random.default_rng(2)
STAMP = 1_700_000_000_123_456_789
LENS = Intrinsics((24, 16), np.array([[20, 0, 12], [0, 20, 8], [0, 0, 1]]))
PIXELS = RANDOM.integers(0, 256, (16, 24, 3), np.uint8)
POINTS = RANDOM.normal(0, 20, (200, 4)).astype(np.float32)
CAMERA = CameraRecord("前", Image(PIXELS, STAMP), LENS, "optical")
LIDAR = LidarRecord(
    "1", Scan(POINTS, STAMP, RANDOM.uniform(-0.1, 0, 200), RANDOM.normal(size=6), False), 300, sync_tolerance=0.05
)


def text_of(table, encoding="json"):
    pieces = list(documents.encode(table, encoding))
    assert all(len(piece) == len(bytes(piece)) for piece in pieces)
    return b"".join(map(bytes, pieces))


def edited(table, **changes):
    """As a client would send it that read the table with an ordinary JSON library."""
    return documents.decode(json.dumps(json.loads(text_of(table)) | changes).encode())


def read(text, dtype):
    return read_array(RawArray(text, 0, len(text)), dtype, "data")[0]


@pytest.mark.parametrize("encoding", ["json", "base64"])
def test_records_survive_exactly(encoding):
    camera = read_camera(documents.decode(text_of(camera_table(CAMERA), encoding)))
    assert np.array_equal(camera.image.pixels, PIXELS) and camera.intrinsics.matches(LENS)
    assert (camera.sensor_id, camera.image.stamp_ns, camera.frame_id) == ("前", STAMP, "optical")
    lidar = read_lidar(documents.decode(text_of(lidar_table(LIDAR, encoding), encoding)))
    for name in ("points", "point_times", "velocity", "stamp_ns", "deskewed"):
        assert np.array_equal(getattr(lidar.scan, name), getattr(LIDAR.scan, name))
    assert (lidar.beam, lidar.sync_tolerance) == (255, 0.05)


def test_every_float32_survives_plain_json_and_a_client_that_uses_doubles():
    values = RANDOM.integers(0, 2**32, 200_000, np.uint32).view(np.float32)
    values = np.r_[values[np.isfinite(values)], np.finfo(np.float32).max]
    ours = json.loads(text_of({"data": values}))["data"]
    for text in (json.dumps(ours), json.dumps(values.tolist(), indent=1)):
        assert np.array_equal(read(text.encode(), FLOAT32), values)


def test_no_returns_are_zeros_in_plain_json_and_may_come_as_null_or_nan():
    points = np.array([[1, np.nan, 3, 4], [1, 2, 3, np.nan], [np.inf, 0, 0, 1]], np.float32)
    assert json.loads(text_of(lidar_table(LidarRecord("l", Scan(points)))))["data"] == [0] * 4 + [1, 2, 3] + [0] * 5
    assert np.isnan(read(b"[null, NaN, -Infinity]", FLOAT32)).all()


@pytest.mark.parametrize("shape", [(16, 24, 3), (16, 72), (-1, 3), (-1, 1), (1, -1)])
def test_pixels_may_be_nested(shape):
    table = edited(camera_table(CAMERA), data=PIXELS.reshape(shape).tolist(), distortion=[[0]] * 5)
    assert np.array_equal(read_camera(table).image.pixels, PIXELS)


def test_grey_is_told_by_its_length_and_pixels_may_be_written_as_floats():
    table = edited(camera_table(CAMERA), data=PIXELS[..., 0].astype(float).tolist())
    assert np.array_equal(read_camera(table).image.pixels, PIXELS[..., 0])


def test_counts_may_be_written_with_a_point():
    assert read_lidar(edited(lidar_table(LIDAR), num=200.0, beam=16.0)).beam == 16


def test_base64_may_be_escaped_and_wrapped():
    text = json.dumps(base64.encodebytes(PIXELS.tobytes()).decode()).replace("/", "\\/").replace("+", "\\u002B")
    assert np.array_equal(read(text.encode(), UINT8), PIXELS.ravel())


@pytest.mark.parametrize("value", ["256", "300", "-1", "0.5", "1e3", "null", "1" + "0" * 30, "1e99999999999999999999"])
def test_a_pixel_out_of_range_is_refused_with_its_place(value):
    with pytest.raises(InputError, match=r"value 2 .* 0 to 255"):
        read(f"[0, 255, {value}, 7]".encode(), UINT8)


@pytest.mark.parametrize(
    "text", ["[1,]", "[,1]", "[1 2]", "[1.]", "[.5]", "[1e]", "[-]", "[[1]", "[1]]", "[1],[2]", "[true]", "[1e39]"]
)
def test_a_malformed_array_is_refused(text):
    with pytest.raises(InputError, match="data"):
        read(text.encode(), FLOAT32)


@pytest.mark.parametrize(
    ("field", "bad"),
    [
        ("sensor_id", "../x"),
        ("sensor_type", "1"),
        ("timestamp", "yesterday"),
        ("resolution", [10**9, 10**9]),
        ("resolution", [32, 32]),
        ("intrinsic", [0] * 8 + [1]),
        ("intrinsic", [float("nan")] * 9),
        ("distortion", [1] * 6),
        ("data", []),
        ("data", 7),
        ("data", "not base64!"),
        ("data", PIXELS.transpose(2, 0, 1).tolist()),
    ],
)
def test_a_bad_image_is_refused_by_name(field, bad):
    with pytest.raises(InputError, match=field):
        read_camera(edited(camera_table(CAMERA), **{field: bad}))


@pytest.mark.parametrize(
    ("field", "bad"),
    [
        ("num", 7),
        ("num", 2**40),
        ("beam", 256),
        ("data", POINTS.T.tolist()),
        ("data", [[1, 2, 3]] + [[1, 2, 3, 4]] * 198 + [[1, 2, 3, 4, 5]]),
        ("point_times", [0.1]),
        ("point_times", [float("nan")] * 200),
        ("velocity", [1, 2, 3]),
    ],
)
def test_a_bad_scan_is_refused_by_name(field, bad):
    with pytest.raises(InputError, match=field):
        read_lidar(edited(lidar_table(LIDAR), **{field: bad}))


@pytest.mark.parametrize(
    "other",
    [
        {"note": '"data": [' + "1," * 300 + "1]}"},
        {'x"data': [1] * 300},
        {"data": [[1] * 300, "text"]},
        {"data": [[1] * 300, {"a": 1}]},
        {"data": "a" * 300 + '"}'},
    ],
)
def test_what_only_looks_like_an_array_is_ordinary_json(other):
    assert documents.decode(json.dumps(other).encode()) == other


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"", "not UTF-8 JSON"),
        (b"\xff{", "not UTF-8 JSON"),
        (b"[]", "object"),
        (b'{"a":' + b"[" * 40 + b"]" * 40 + b"}", "nested"),
        (b"[" * 100_000, "nested"),
        (b'{"cam_id": "\\ud800"}', "cam_id"),
        (b'{"intrinsic": [' + b"0," * 3_000_000 + b"0]}", "4 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_message_is_refused(message, cause):
    with pytest.raises(InputError, match=cause):
        documents.decode(message)
