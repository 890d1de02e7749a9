import numpy as np
import pytest
from real_data import real

from multi_sensor_calib.formats.cloud_files import parse_pcd, parse_ply, read_cloud
from multi_sensor_calib.formats.lzf import decompress
from multi_sensor_calib.model.errors import InputError

POINTS = np.array([[1.5, -2, 3, 40], [4, 5, 6.25, 50], [np.nan, np.nan, np.nan, 0]], np.float32)
TEXT = b"1.5 -2 3 40\n4 5 6.25 50\nnan nan nan 0\n"


def pcd(data, fields="x y z intensity", size="4 4 4 4", kind="F F F F", count="1 1 1 1", points=3):
    return f"# .PCD\nFIELDS {fields}\nSIZE {size}\nTYPE {kind}\nCOUNT {count}\nPOINTS {points}\nDATA {data}\n".encode()


def ply(encoding):
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "i"))
    return f"ply\nformat {encoding} 1.0\nelement vertex 3\n{properties}element face 0\nend_header\n".encode()


def literal_lzf(data):
    runs = b"".join(bytes([len(data[at : at + 32]) - 1]) + data[at : at + 32] for at in range(0, len(data), 32))
    return np.array([len(runs), len(data)], "<u4").tobytes() + runs


PADDED = b"".join(row[:3].tobytes() + b"pad!" + row[3:].tobytes() for row in POINTS) + b"trailing"
PADDING = {"fields": "x y z _ intensity _", "size": "4 4 4 1 4 1", "kind": "F F F U F U", "count": "1 1 1 4 1 0"}
SAMPLES = [
    (parse_pcd, pcd("ascii") + TEXT),
    (parse_pcd, b"\xef\xbb\xbf" + (pcd("ascii") + TEXT + b"\n").replace(b"\n", b"\r\n")),
    (parse_pcd, pcd("ascii", **PADDING) + TEXT),
    (parse_pcd, pcd("binary") + POINTS.tobytes()),
    (parse_pcd, pcd("binary", **PADDING) + PADDED),
    (parse_pcd, pcd("binary_compressed") + literal_lzf(POINTS.T.tobytes())),
    (parse_pcd, pcd("binary_compressed", **PADDING) + literal_lzf(POINTS.T.tobytes())),
    (parse_ply, ply("ascii") + TEXT),
    (parse_ply, ply("binary_little_endian") + POINTS.tobytes()),
    (parse_ply, ply("binary_big_endian") + POINTS.astype(">f4").tobytes()),
]


@pytest.mark.parametrize(("parse", "content"), SAMPLES, ids=range(len(SAMPLES)))
def test_every_layout_gives_the_points_and_a_cut_is_refused(parse, content):
    assert np.array_equal(parse(content).points, POINTS, equal_nan=True)
    with pytest.raises(InputError):
        parse(content[:-20])


def test_lzf_copies_overlapping_and_long_runs():
    assert bytes(decompress(memoryview(b"\x01ab\x60\x01\xe0\x02\x00"), 18)) == b"abababa" + b"a" * 11
    with pytest.raises(InputError, match="damaged"):
        decompress(memoryview(b"\x00a\x20\x05"), 4)


def test_absurd_counts_are_refused():
    with pytest.raises(InputError, match="limit"):
        parse_pcd(pcd("binary", points=10**12))


@pytest.mark.parametrize(("name", "width"), [("a.bin", 4), ("a.pcd.bin", 5), ("renamed.bin", 5)])
def test_bare_floats(tmp_path, name, width):
    values = np.c_[np.random.default_rng(0).normal(size=(1000, 4)), np.arange(1000) % 32].astype("<f4")
    values[:, :width].tofile(tmp_path / name)
    assert np.array_equal(read_cloud(tmp_path / name).points, values[:, :4])


@pytest.mark.parametrize(
    ("name", "count", "brightest", "sweep_s"),
    [
        ("pcd/opencalib_compressed_ring_timestamp.pcd", 85546, 254, 0.1),
        ("pcd/opencalib_binary_t.pcd", 12414, 130, 0.1),
        ("pcd/sustech_padding_count0.pcd", 66781, 255, None),
        ("pcd/velodyne_ring_time.pcd", 12372, 122, 0.054),
        ("pcd/lyft_rgb_no_intensity.pcd", 62364, 0, None),
        ("pcd/ascii_distance_field.pcd", 32032, 234, None),
        ("pcd/nebula_vlp32.pcd", 26216, 0, None),
        ("ply/pandaset_field_i.ply", 168814, 255, None),
        ("ply/argoverse_laser_number.ply", 91083, 255, None),
        ("bin/kitti_cropped_000008.bin", 17238, 0.99, None),
        ("simone/simone_000000.pcd", 110341, 255, None),
    ],
)
def test_real_files(name, count, brightest, sweep_s):
    scan = read_cloud(real("formats", name))
    assert (len(scan.points), scan.points[:, 3].max()) == (count, pytest.approx(brightest))
    assert 0.5 < np.median(np.linalg.norm(scan.points[scan.returned, :3], axis=1)) < 40
    assert (
        scan.point_times is None if sweep_s is None else np.ptp(scan.point_times) == pytest.approx(sweep_s, abs=0.001)
    )


@pytest.mark.parametrize(
    ("name", "capture"), [("pcd/opencalib_ascii.pcd", "opencalib_c"), ("bin/nuscenes_5float.pcd.bin", "nuscenes_6cam")]
)
def test_real_files_match_their_captures(name, capture):
    expected = np.fromfile(real("scenes", capture, "lidar/000.bin"), "<f4").reshape(-1, 4)
    assert np.allclose(read_cloud(real("formats", name)).points, expected, atol=1e-4)
