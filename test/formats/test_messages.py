import cv2
import numpy as np
import pytest
from bag_writing import START, K, Messages, picture, points

from multi_sensor_calib.formats.camera_info import decode_camera_info, intrinsics_from_info
from multi_sensor_calib.formats.messages import decode_cloud, decode_image, why_not_lidar
from multi_sensor_calib.model.data import Scan
from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.pose import rotation_from_rpy
from multi_sensor_calib.model.rig import Camera

make = Messages()
RGB = picture(1)
XYZ = np.random.default_rng(0).integers(1, 100, (60, 3))
SWEEP = np.linspace(0, 0.1, 60)


def table(columns, **layout):
    result = np.zeros(60, np.dtype({"names": list(columns), "formats": [t for t, _ in columns.values()], **layout}))
    for name, (_, values) in columns.items():
        result[name] = values
    return result


def xyz(dtype="<f4"):
    return {name: (dtype, XYZ[:, axis]) for axis, name in enumerate("xyz")}


@pytest.mark.parametrize("seed", range(30))
def test_fields_of_any_type_order_padding_and_byte_order(seed):
    rng = np.random.default_rng(seed)
    order, types = rng.choice(["<", ">"]), rng.choice(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "u8"], 5)
    values = dict(zip(["x", "y", "z", "intensity", "ring"], [*XYZ.T, np.arange(60), 7], strict=True))
    columns = {
        str(name): (order + kind, values[name]) for name, kind in zip(rng.permutation([*values]), types, strict=True)
    }
    offsets = np.cumsum(rng.integers(8, 12, 5)).tolist()
    cloud = table(columns, offsets=offsets, itemsize=offsets[-1] + 11).reshape(rng.choice([1, 4]), -1)
    scan = decode_cloud(make.cloud(cloud, padding=int(rng.integers(0, 9))))
    assert np.array_equal(scan.points, np.c_[XYZ, np.arange(60)])
    assert scan.stamp_ns == START


@pytest.mark.parametrize("name", ["intensity", "Intensity", "i", "reflectivity", "remission", "scalar_intensity"])
def test_intensity_under_another_name(name):
    assert (decode_cloud(make.cloud(table(xyz() | {name: ("u2", 300)}))).points[:, 3] == 300).all()


def test_absent_or_empty_intensity():
    assert not decode_cloud(make.cloud(table(xyz() | {"rgb": ("f4", 3)}))).points[:, 3].any()
    cloud = table(xyz() | {"intensity": ("f4", 0), "reflectivity": ("u1", 9)})
    assert (decode_cloud(make.cloud(cloud)).points[:, 3] == 9).all()


@pytest.mark.parametrize(
    ("name", "dtype", "stored", "start"),
    [
        ("time", "f4", SWEEP, 0),
        ("time", "f4", SWEEP - 0.1, -0.1),
        ("time", "f4", SWEEP * 1e3, 0),
        ("t", "u4", SWEEP * 1e6, 0),
        ("t", "u4", SWEEP * 1e9, 0),
        ("t", "u4", ((SWEEP - 0.05) * 1e9).astype(np.int32).view(np.uint32), -0.05),
        ("offset_time", "i4", (SWEEP - 0.05) * 1e9, -0.05),
        ("timestamp", "f8", START / 1e9 + SWEEP - 0.1, -0.1),
        ("timestamp", "f8", START / 1e6 + SWEEP * 1e3, 0),
        ("timestamp", "f8", START + SWEEP * 1e9, 0),
        ("timestamp", "u8", START + ((SWEEP - 0.02) * 1e9).astype(int), -0.02),
        ("timestamp", "f8", 1234.5 + SWEEP, 0),
    ],
)
def test_point_times_in_any_unit_and_origin(name, dtype, stored, start):
    cloud = table(xyz() | {name: (dtype, stored)})
    cloud[30], cloud["x"][31] = 0, np.nan  # no-returns, one with no time
    scan = decode_cloud(make.cloud(cloud))
    assert np.flatnonzero(~scan.returned).tolist() == [30, 31]
    assert scan.point_times[scan.returned] == pytest.approx((SWEEP + start)[scan.returned], abs=3e-6)


@pytest.mark.parametrize("stored", [0, np.nan, START / 1e9 + SWEEP, SWEEP * 10])
def test_times_that_describe_no_sweep_are_dropped(stored):
    assert decode_cloud(make.cloud(table(xyz() | {"time": ("f4", stored)}))).point_times is None


def test_bad_clouds_are_named():
    with pytest.raises(InputError, match="x, y and z, and has range"):
        decode_cloud(make.cloud(table({"range": ("f4", 1)})))
    message = make.cloud(table(xyz()))
    for width, error in ((61, "ends early"), (2**31, "limit")):
        message.width = width
        with pytest.raises(InputError, match=error):
            decode_cloud(message)


def test_clouds_that_are_no_lidars():
    assert not why_not_lidar(Scan(points(0)), "base_link")
    assert "world frame" in why_not_lidar(Scan(points(0)), "map")
    assert "radar" in why_not_lidar(Scan(points(0, 50)), "radar")
    assert "one plane" in why_not_lidar(Scan(points(0) * [1, 1, 0, 1]), "laser")


@pytest.mark.parametrize("padding", [0, 6])
@pytest.mark.parametrize(
    ("encoding", "stored", "expected"),
    [
        ("rgb8", RGB, RGB),
        ("bgr8", RGB[..., ::-1], RGB),
        ("8UC3", RGB[..., ::-1], RGB),
        ("bgra8", np.dstack([RGB[..., ::-1], RGB[..., 0]]), RGB),
        ("mono8", RGB[..., 0], RGB[..., 0]),
        ("mono16", RGB[..., 0].astype("<u2") * 257, RGB[..., 0]),
        ("mono16", (RGB[..., 0].astype(int) * 16).astype(">u2"), RGB[..., 0]),
        ("bgr16", RGB[..., ::-1].astype("<u2") * 4, RGB),
        ("rgba16", np.dstack([RGB.astype("<u2") * 16, np.full((48, 64), 65535, "<u2")]), RGB),
    ],
)
def test_image_encodings(encoding, stored, expected, padding):
    assert np.array_equal(decode_image(make.image(stored, encoding, padding=padding)).pixels, expected)


def test_a_thermal_image_keeps_its_contrast():
    pixels = decode_image(make.image(RGB[..., 0].astype("<u2") + 30_000, "mono16")).pixels
    assert np.array_equal(pixels, RGB[..., 0])


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns(pattern):
    colour = {"r": 200, "g": 120, "b": 30}
    mosaic = np.tile(np.reshape([colour[letter] for letter in pattern], (2, 2)), (24, 32))
    for message in (
        make.image(mosaic.astype("u1"), f"bayer_{pattern}8"),
        make.image(mosaic.astype("<u2") * 256, f"bayer_{pattern}16"),
        make.compressed(mosaic.astype("u1"), f"bayer_{pattern}8; png compressed "),
    ):
        assert (decode_image(message).pixels == [200, 120, 30]).all()


@pytest.mark.parametrize(("encoding", "group"), [("yuv422", "uyvy"), ("yuv422_yuy2", "yuyv"), ("uyvy", "uyvy")])
def test_yuv(encoding, group):
    red = {"y": 81, "u": 90, "v": 240}  # BT.601
    stored = np.tile([red[letter] for letter in group], (48, 32)).astype("u1").reshape(48, 64, 2)
    assert np.abs(decode_image(make.image(stored, encoding, padding=4)).pixels - np.array([255, 0, 0])).max() <= 2


@pytest.mark.parametrize("form", ["png", "", "rgb8; png compressed bgr8"])
def test_compressed_images(form):
    assert np.array_equal(decode_image(make.compressed(RGB[..., ::-1], form)).pixels, RGB)


@pytest.mark.parametrize(
    "form",
    [
        "bayer_rggb8; jpeg compressed mono8",
        "bayer_grbg16; jpeg compressed mono8",
        "yuv422; jpeg compressed mono8",
        "mono8; png compressed ",
    ],
)
def test_an_image_that_was_compressed_as_grey_stays_as_it_is(form):
    assert np.array_equal(decode_image(make.compressed(RGB[..., 0], form)).pixels, RGB[..., 0])


@pytest.mark.parametrize(
    ("form", "channels"),
    [
        ("rgb8; tiff compressed ", [0, 1, 2]),
        ("rgba8; tiff compressed ", [0, 1, 2, 0]),
        ("bgr8; tiff compressed ", [2, 1, 0]),
        ("bgr8; jpeg compressed rgb8", [0, 1, 2]),
        ("bayer_rggb8; jpeg compressed bgr8", [2, 1, 0]),
        ("rgb8; jpeg", [2, 1, 0]),
    ],
)
def test_compressed_colours_are_in_the_order_that_the_format_names(form, channels):
    assert np.array_equal(decode_image(make.compressed(RGB[..., channels], form)).pixels, RGB)


def test_bad_images_are_named():
    short = make.image(RGB)
    short.data = short.data[:-1]
    for message, error in (
        (short, "too few"),
        (make.image(RGB, "32FC1"), "32FC1"),
        (make.compressed(RGB, "h264"), "video"),
    ):
        with pytest.raises(InputError, match=error):
            decode_image(message)


@pytest.mark.parametrize(("suffix", "size"), [(".png", b"\0\0\0\x40\0\0\0\x30"), (".jpg", b"\0\x30\0\x40")])
def test_an_image_that_claims_to_be_huge_is_refused_unread(suffix, size):
    message, content = make.compressed(RGB), cv2.imencode(suffix, RGB)[1].tobytes()
    message.data = content.replace(size, size.replace(b"\0\x30", b"\x75\x30").replace(b"\0\x40", b"\x75\x30"), 1)
    with pytest.raises(InputError, match="30000×30000 is over the limit"):
        decode_image(message)


POINT = np.array([0.3, -0.2, 2.0])


@pytest.mark.parametrize("ros1", [False, True])
@pytest.mark.parametrize("model", ["rational_polynomial", "plumb_bob"])
def test_eight_coefficients_project_as_in_opencv(ros1, model):
    d = np.array([0.3, -0.1, 0.001, 0.002, 0.01, 0.5, -0.05, 0.02])
    expected = cv2.projectPoints(POINT, np.zeros(3), np.zeros(3), np.array(K), d)[0].ravel()
    assert decode_camera_info(Messages(ros1).info(d=d, model=model)).project(POINT) == pytest.approx(expected)


def test_equidistant_with_skew():
    k, d = np.array(K), np.array([-0.05, -0.07, 0.09, -0.05])
    expected = cv2.fisheye.projectPoints(POINT[None, None], np.zeros(3), np.zeros(3), k, d, alpha=0.02)[0].ravel()
    k[0, 1] = 0.02 * k[0, 0]
    assert decode_camera_info(make.info(k=k, d=d, model="equidistant")).project(POINT) == pytest.approx(expected)


def test_rectified_images_use_p_and_r_in_the_named_frame():
    r, p, d = (
        rotation_from_rpy(0.01, 0.03, -0.02),
        np.array([[50.0, 0, 30, 0], [0, 50, 20, 0], [0, 0, 1, 0]]),
        (0.1,) * 5,
    )
    info, seen = make.info(d=d, r=r, p=p), p @ [*(r @ POINT), 1]
    lens, note = intrinsics_from_info(Camera(topic="/left/image_rect_color"), info)
    assert lens.project(POINT) == pytest.approx(seen[:2] / seen[2])
    assert "taken as rectified" in note
    for camera in (Camera(topic="/direct/image_raw"), Camera(topic="/left/image_rect", rectified=False)):
        lens, note = intrinsics_from_info(camera, info)
        assert (lens.distortion, lens.rectification, "taken as raw" in note) == (d, None, True)


def test_binning_and_roi_follow_the_pixels():
    k = [[600.0, 0, 320], [0, 600, 240], [0, 0, 1]]
    whole = decode_camera_info(make.info((640, 480), k))
    lens = decode_camera_info(make.info((640, 480), k, binning=(2, 4), roi=(100, 40, 400, 320)))
    assert lens.resolution == (200, 80)
    block_centre = np.array([100 + 2 * 7 + 0.5, 40 + 4 * 9 + 1.5])
    assert lens.project(whole.unproject(block_centre)) == pytest.approx([7, 9], abs=1e-4)


def test_an_all_zero_k_is_uncalibrated():
    assert not decode_camera_info(make.info(k=np.zeros((3, 3)), model="")).is_calibrated


def test_agrees_with_sensor_msgs_py():
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2")
    from std_msgs.msg import Header

    message = point_cloud2.create_cloud_xyz32(Header(), XYZ.astype(np.float32))
    assert np.array_equal(decode_cloud(message).points[:, :3], point_cloud2.read_points_numpy(message))
