import numpy as np
import pytest

from multi_sensor_calib import Lidar, Rig
from multi_sensor_calib.formats.rig_file import parse_rig, read_rig, rig_text
from multi_sensor_calib.model.errors import InputError

CLEAN = """\
cameras:
  front:
    resolution: [1920, 1080]
    intrinsic: [[1142.2, 0, 980.9], [0, 1140.7, 568.2], [0, 0, 1]]
    distortion: [0.1, -0.14, 0.00001, 0, 0]
lidars:
  top: {beam: 32}
board: {inner_corners: [7, 11], square: 0.095}
"""
NESTED = "[[1142.2, 0, 980.9], [0, 1140.7, 568.2], [0, 0, 1]]"


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\t# a comment\n"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace(": ", ":\t").replace(", ", ",\t"),
        CLEAN.replace(NESTED, "1142.2\t0\t980.9\t0\t1140.7\t568.2\t0\t0\t1"),
        "%YAML:1.0\n" + CLEAN,
        CLEAN.replace("0.095", "+.095").replace("32", "032"),
        "---\n# 标定\n" + CLEAN,
        CLEAN.replace("0.00001", "1e-5"),
        CLEAN.replace("-0.14", "−0.14"),
        CLEAN.replace(NESTED, "[1142.2, 0, 980.9, 0, 1140.7, 568.2, 0, 0, 1]"),
        CLEAN.replace(NESTED, "1142.2 0 980.9; 0 1140.7 568.2; 0 0 1"),
        CLEAN.replace(NESTED, "[[1142.2 0. 980.9] [0. 1140.7 568.2] [0. 0. 1.]]".replace("] [", "], [")),
        CLEAN.replace("[1920, 1080]", "1920x1080").replace("[7, 11]", "7 × 11"),
        CLEAN.replace(", 0, 0]\nlidars", ", 0]\n    model: Plumb_Bob\n    topic:\nlidars"),
        CLEAN.replace("32", '"32.0"'),
        CLEAN.replace("corners: [", "corners:["),
        CLEAN.replace("beam: 32", "beam: 32, frame:"),
    ],
)
def test_typed_forms_give_the_clean_rig(typed):
    assert rig_text(parse_rig(typed)) == rig_text(parse_rig(CLEAN))


def test_values():
    rig = parse_rig(CLEAN)
    lens = rig.cameras["front"].intrinsics
    assert (lens.resolution, lens.matrix[0, 2], lens.distortion) == ((1920, 1080), 980.9, (0.1, -0.14, 1e-5, 0, 0))
    assert (rig.lidars["top"].beam, rig.settings.board.inner_corners) == (32, (7, 11))


@pytest.mark.parametrize("name", ["010", "1", "1.10", "1e3", "no", "null", "前视相机", "12:30"])
def test_ids_stay_as_typed(name):
    rig = parse_rig(CLEAN.replace("front", name))
    assert list(rig.cameras) == list(parse_rig(rig_text(rig)).cameras) == [name]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("intrinsic", "intrinsics", "cameras: front: unknown key 'intrinsics'; did you mean 'intrinsic'"),
        ("lidars", "Lidar", "did you mean 'lidars'"),
        ("square", "sqare", "board: unknown key 'sqare'; did you mean 'square'"),
        ("beam: 32", "beam:32", "unknown key 'beam:32'"),
        ("    resolution", "\tresolution", "line 3.*a tab"),
        ("resolution:", "resolution：", "full-width colon"),
        ("1920, 1080", "1920，1080", "full-width comma"),
        ("lidars:\n", "lidars:\n  top: {}\n", "line 8: 'top' is given twice"),
        ("corners: [", "corners:[\t", "line 8.*a colon needs a space after it"),
        ("cameras:", "```yaml\ncameras:", "line 1: not valid YAML.*near '```yaml'"),
        ("beam: 32", "beam: 3.5", "lidars: top: beam must be a whole number, not '3.5'"),
        ("beam: 32", "deskewed: maybe", "deskewed must be true or false, not 'maybe'"),
        ("beam: 32", "topic: [a]", "topic must be text"),
        ("[7, 11]", "[7, 11, 2]", "board: inner_corners: expected `array` of length 2"),
        ("[7, 11]", "7.5x11", "board: inner_corners must be whole numbers, not '7.5x11'"),
        ("board:", "sync_tolerance: 0,5\nboard:", "sync_tolerance must be one number, with a point for decimals"),
        ("front", "../x", "not a path"),
        ("1142.2", ".nan", "intrinsic: '.nan' is not a number"),
        ("1142.2", "nan", "not a finite number"),
        ("1142.2", "1142,2", "intrinsic must be 3×3"),
        ("0.1, -0.14, 0.00001", "0,1, -0,14, 0,00001", "decimal points"),
        ("    resolution: [1920, 1080]\n", "", "resolution is missing"),
        ("  front:\n", "", "under a sensor's id"),
        ("cameras:", "version: 2\ncameras:", "later release"),
    ],
)
def test_slips_are_named(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_rig(CLEAN.replace(old, new))


@pytest.mark.parametrize("encoding", ["gbk", "utf-16-le", "utf-32"])
def test_other_encodings_are_named(encoding):
    with pytest.raises(InputError, match="save it as UTF-8"):
        parse_rig(("# 标定\n" + CLEAN).encode(encoding))


def test_a_typed_mount_is_of_a_body_that_looks_along_x():
    mount = "{mount: {xyz: [1, 2, 3], rpy_deg: [0, 0, 90]}}"
    rig = parse_rig(f"cameras: {{left: {mount}}}\nlidars: {{top: {mount}}}")
    assert rig.cameras["left"].mount @ [0, 0, 5, 1] == pytest.approx([1, 7, 3, 1])
    assert rig.lidars["top"].mount @ [5, 0, 0, 1] == pytest.approx([1, 7, 3, 1])
    assert np.allclose(parse_rig(rig_text(rig)).cameras["left"].mount, rig.cameras["left"].mount)


def test_every_setting_survives_writing():
    more = "method: board\ntolerance: {rotation_deg: 1}\nsync_tolerance: 0\nvehicle_id: 007\ntime_to_live: 9\n"
    rig = parse_rig(rig_text(parse_rig(CLEAN.replace("beam: 32", "deskewed: no, topic: /p, frame: f") + more)))
    settings, lidar = rig.settings, rig.lidars["top"]
    assert (settings.method, settings.tolerance.rotation_deg, settings.sync_tolerance) == ("board", 1, 0)
    assert (rig.vehicle_id, rig.time_to_live, lidar.deskewed, lidar.topic, lidar.frame) == ("007", 9, False, "/p", "f")


@pytest.mark.parametrize("seed", range(5))
def test_any_text_survives_writing(seed):
    rng = np.random.default_rng(seed)
    characters = list(" \t\n:,?-#&*!|>%@`'\"[]{}~\\a0.\xa0\u2028\ufeff前📷")
    for _ in range(40):
        vehicle_id, topic = ("".join(rng.choice(characters, rng.integers(8))) for _ in range(2))
        rig = parse_rig(rig_text(Rig({}, {"top": Lidar(topic=topic)}, vehicle_id=vehicle_id)))
        assert (rig.vehicle_id, rig.lidars["top"].topic) == (vehicle_id, topic)


def test_cameras_share_a_lens_by_merge_key():
    rig = parse_rig(
        CLEAN.replace("front:", "front: &lens").replace("lidars:", "  rear: {<<: *lens, frame: r}\nlidars:")
    )
    assert rig.cameras["rear"].intrinsics.matches(rig.cameras["front"].intrinsics)


def test_limits(tmp_path):
    bomb = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for content in (bomb, "a: &a [*a]", "[" * 5000, "[" * 1_000_000, "- " * 400_000):
        with pytest.raises(InputError, match="too deeply"):
            parse_rig(content)
    (tmp_path / "big.yaml").write_bytes(b"#" * 2_000_000)
    with pytest.raises(InputError, match=r"big\.yaml: .*limit"):
        read_rig(tmp_path / "big.yaml")
