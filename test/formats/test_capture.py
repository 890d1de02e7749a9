from dataclasses import replace

import cv2
import numpy as np
import pytest
from bag_writing import MS, START, K, picture, points

from multi_sensor_calib import Camera, Frame, Image, InputError, Intrinsics, Lidar, Rig, Scan
from multi_sensor_calib.formats.capture import stamp_from_name, write_capture
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.formats.rig_file import rig_text

RIG = Rig({"cam": Camera(Intrinsics((64, 48), K))}, {"lidar": Lidar()})


def capture(folder, images, scans, camera="cam", lidar="lidar"):
    for name in (camera, lidar):
        (folder / name).mkdir(parents=True)
    for number, name in enumerate(images):
        cv2.imwrite(str(folder / camera / f"{name}.png"), np.full((48, 64), number, np.uint8))
    for number, name in enumerate(scans):
        points(number).tofile(folder / lidar / f"{name}.bin")
    (folder / "rig.yaml").write_text(rig_text(RIG))
    return folder


def pairs(folder):
    frames = open_recording(folder).frames()
    return [(frame.images["cam"].pixels[0, 0], frame.scans["lidar"].points[0, 3]) for frame in frames]


@pytest.mark.parametrize(
    ("name", "stamp"),
    [
        ("1700000000", START),
        ("1700000000.25", START + 250 * MS),
        ("1700000000250", START + 250 * MS),
        ("1700000000250.5", START + 250_500_000),
        ("1700000000000001", START + 1000),
        ("1700000000000000001", START + 1),
        ("1700000000_000000001", START + 1),
        ("162563573.3377777", 162563573337777700),
        ("12.000000000", 12 * 10**9),
        *((name, None) for name in ("000", "0000000042", "12.5", "20240101", "20240101120000", "pose1", "²")),
    ],
)
def test_names_that_are_stamps(name, stamp):
    assert stamp_from_name(name) == stamp


def test_files_pair_by_name_and_others_are_ignored(tmp_path):
    capture(tmp_path, ["a", "7", "only"], ["007", "a", "b"])
    for stray in ("cam/Thumbs.db", "cam/._a.png", "lidar/notes.txt", "reference.json"):
        (tmp_path / stray).write_text("x")
    assert pairs(tmp_path) == [(1, 0), (0, 1)]


def test_stamps_in_different_units_pair_by_nearest_time(tmp_path):
    images = [START // MS + 33 * n for n in range(10)]
    assert pairs(capture(tmp_path, [*images, "preview"], ["1700000000.1", "1700000000.2", "1700000009"])) == [
        (3, 0),
        (6, 1),
    ]


def test_a_skew_of_eight_hours_is_named_and_any_other_refused(tmp_path):
    scans = [1_700_000_000 + n * 5 for n in range(3)]
    recording = open_recording(capture(tmp_path / "a", [s + 28_800 for s in scans], scans))
    assert "28,800 s" in recording.notes[0] and pairs(tmp_path / "a") == [(0, 0), (1, 1), (2, 2)]
    with pytest.raises(InputError, match=r"cam's clock is 500\.000 s ahead"):
        pairs(capture(tmp_path / "b", [s + 500 for s in scans], scans))


def test_what_is_lacking_is_named(tmp_path):
    with pytest.raises(InputError, match="cam has no images"):
        pairs(capture(tmp_path / "a", [], ["0"]))
    with pytest.raises(InputError, match=r"same name or time.*scan_0.*img_0"):
        pairs(capture(tmp_path / "b", ["img_0"], ["scan_0"]))
    (capture(tmp_path / "c", ["0"], ["0"]) / "cam/0.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"0\.png: not an image"):
        pairs(tmp_path / "c")
    with pytest.raises(InputError, match="no camera 'cma'; did you mean 'cam'"):
        open_recording(tmp_path / "c").frames(1, ["cma"])


def test_another_rig_overrides_the_folders(tmp_path):
    (tmp_path / "more.yaml").write_text("lidars: {lidar: {beam: 16}}\nmethod: scene")
    rig = open_recording(capture(tmp_path / "a", ["0"], ["0"]), tmp_path / "more.yaml").rig
    assert (rig.lidars["lidar"].beam, rig.settings.method, rig.cameras["cam"].intrinsics.resolution) == (
        16,
        "scene",
        (64, 48),
    )


@pytest.mark.parametrize("ids", [("cam", "lidar"), ("1", "1"), ("前.a", "rig.yaml")])
def test_writing_loses_nothing_and_overwrites_nothing(tmp_path, ids):
    camera, lidar = ids
    rig = Rig({camera: RIG.cameras["cam"]}, {lidar: Lidar()})
    scan = Scan(points(1), START, np.linspace(-0.05, 0.05, 1200), np.arange(6) / 7, False)
    after = Scan(points(2), START + 100 * MS)
    write_capture(tmp_path, rig, [Frame("", {camera: Image(picture(1), START + MS)}, {lidar: scan}, {lidar: after})])
    [frame] = open_recording(tmp_path).frames()
    read = frame.scans[lidar]
    assert np.array_equal(frame.images[camera].pixels, picture(1)) and frame.images[camera].stamp_ns == START + MS
    assert np.array_equal(read.points, scan.points) and np.allclose(read.point_times, scan.point_times, atol=1e-7)
    assert (read.velocity.tolist(), read.deskewed, read.stamp_ns) == (scan.velocity.tolist(), False, START)
    assert np.array_equal(frame.neighbours[lidar].points, after.points)
    with pytest.raises(InputError, match="not empty"):
        write_capture(tmp_path, replace(rig, cameras={}), [])
