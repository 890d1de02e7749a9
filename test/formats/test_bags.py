import shutil
from dataclasses import replace

import numpy as np
import pytest
from bag_writing import KINDS, MS, START, Messages, drive, picture, points, recorded, typestore, write_bag
from real_data import real

from multi_sensor_calib.formats.bags import index
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.keys import camera_key

make = Messages()
HOUR = 3600 * 10**9


def numbers(recording, count=None):
    """Each frame's number, having checked that its image and scan are of the same instant."""
    found = []
    for frame in recording.frames(count):
        [image], [scan] = frame.images.values(), frame.scans.values()
        found.append(int(scan.points[0, 3]))
        assert np.array_equal(scan.points, points(found[-1]))
        assert np.array_equal(image.pixels, picture(found[-1]))
        assert abs(image.stamp_ns - scan.stamp_ns) <= 10 * MS
    return found


def opened(tmp_path, rows, rig=None):
    if rig:
        (tmp_path / "given.yaml").write_text(rig)
    return open_recording(write_bag(tmp_path / "bag", "mcap", rows), tmp_path / "given.yaml" if rig else None)


def storage_file(bag):
    return bag if bag.is_file() else next(path for path in bag.iterdir() if path.name != "metadata.yaml")


@pytest.mark.parametrize("kind", [*KINDS, "mcap-message"])
def test_every_kind_as_a_folder_or_a_file_and_nothing_is_written(tmp_path, kind):
    bag = write_bag(tmp_path / "a.bag", kind, drive(Messages(kind.startswith("ros1")))).rename(tmp_path / "路 #1?")
    before = sorted(tmp_path.rglob("*"))
    for path in (bag, storage_file(bag)):
        recording = open_recording(path)
        assert numbers(recording) == list(range(6))
        assert (recording.rig.cameras["front"].frame, recording.rig.lidars["top"].frame) == ("optical", "laser")
        assert [frame.neighbours["top"].points[0, 3] for frame in recording.frames()] == [1, 2, 3, 4, 5, 4]
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("compression", ["NONE", "LZ4", "ZSTD"])
def test_mcap_from_the_reference_writer(tmp_path, compression):
    mcap = pytest.importorskip("mcap.writer")
    with (tmp_path / "a.mcap").open("wb") as file:
        writer, channels = mcap.Writer(file, chunk_size=50_000, compression=mcap.CompressionType[compression]), {}
        writer.start("ros2")
        for topic, received, message in drive(make):
            if topic not in channels:
                schema = writer.register_schema(message.__msgtype__, "ros2msg", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            data = typestore(False).serialize_cdr(message, message.__msgtype__, little_endian=compression != "LZ4")
            writer.add_message(channels[topic], received, bytes(data), received)
        writer.finish()
    assert numbers(open_recording(tmp_path / "a.mcap")) == list(range(6))


@pytest.mark.parametrize("kind", ["ros1", "db3", "mcap", "db3-file"])
def test_a_split_bag_is_one(tmp_path, kind):
    rows, folder = drive(Messages(kind == "ros1")), tmp_path / "split"
    folder.mkdir()
    for number, part in ((9, rows[:6]), (10, rows[6:])):
        file = storage_file(write_bag(tmp_path / f"part{number}.bag", kind, part))
        shutil.move(file, folder / file.name)
    assert numbers(open_recording(folder)) == list(range(6))


@pytest.mark.parametrize("kind", ["ros1", "ros1-lz4", "db3", "mcap", "mcap-storage", "mcap-file"])
def test_a_truncated_bag_gives_what_it_has(tmp_path, kind):
    file = storage_file(write_bag(tmp_path / "a.bag", kind, drive(Messages(kind.startswith("ros1")), 90)))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])
    recording = open_recording(file)
    assert "truncated" in recording.notes[0]
    found = numbers(recording, 90)
    assert found == list(range(len(found))) and 30 < len(found) < 70


def test_only_a_few_messages_of_a_long_bag_are_decoded(tmp_path, monkeypatch):
    decoded, deserialize = [], index.deserialize
    monkeypatch.setattr(index, "deserialize", lambda topic, data: decoded.append(topic) or deserialize(topic, data))
    found = numbers(opened(tmp_path, drive(make, 600)))
    assert len(found) == 12 and min(np.diff(found)) > 20 and len(decoded) < 200  # an image and two scans each


@pytest.mark.parametrize(
    ("stamps", "note", "rough"),
    [
        (
            {"camera_stamp": lambda t: t + 8 * HOUR},
            "front's clock is 28,800 s ahead of top's: one stamps in UTC+8",
            False,
        ),
        ({"lidar_stamp": lambda t: t + 8 * HOUR}, "28,800 s behind", False),
        ({"camera_stamp": lambda t: t + 1200 * MS}, "1.210 s ahead of top's, so they are paired by receive time", True),
        ({"lidar_stamp": lambda t: t - START + 10**9}, "1,699,999,999.010 s ahead", True),
        ({"camera_stamp": lambda t: 0}, "front has zero stamps", True),
        ({"lidar_stamp": lambda t: 0}, "top has zero stamps", True),
        ({"lidar_stamp": lambda t: START}, "top has repeated stamps", True),
        ({"camera_stamp": lambda t: t // 10**9 * 10**9}, "front has repeated stamps", True),
    ],
)
def test_clocks(tmp_path, stamps, note, rough):
    recording = opened(tmp_path, drive(make, 20, **stamps))
    assert numbers(recording) == list(range(20))
    assert note in " ".join(recording.notes)
    assert recording.rig.settings.sync_tolerance == (0.1 if rough else None)


def test_a_gap_that_may_be_a_delay_or_a_clock_is_not_trusted(tmp_path):
    recording = opened(tmp_path, [(t, time + 400 * MS * ("front" in t), m) for t, time, m in drive(make, 20)])
    assert numbers(recording) == list(range(20))
    assert "-0.390 s" in recording.notes[-1] and recording.rig.settings.sync_tolerance == 0.1


def test_simulated_time_that_runs_slowly_from_zero(tmp_path):
    recording = opened(tmp_path, [(t, START + 3 * received, m) for t, received, m in drive(make, 20, start=0)])
    assert numbers(recording) == list(range(20))
    assert recording.rig.settings.sync_tolerance is None


def test_a_converter_that_wrote_one_topic_after_the_other(tmp_path):
    rows = sorted(drive(make, 20), key=lambda row: row[0])
    recording = opened(tmp_path, [(topic, START + HOUR + n * 70 * MS, m) for n, (topic, _, m) in enumerate(rows)])
    assert numbers(recording) == list(range(20))


def test_a_bag_that_loops_gives_each_moment_once(tmp_path):
    rows = drive(make, 15)
    looped = [(topic, received + lap * 1600 * MS, m) for lap in range(3) for topic, received, m in rows]
    assert sorted(numbers(opened(tmp_path, looped[12:]))) == list(range(15))


def test_a_camera_that_starts_late_gets_frames_of_its_own(tmp_path):
    rows = [*drive(make, 300), ("/rear/camera_info", START, make.info())]
    for n in range(290, 300):
        rows.append(("/rear/feed", START + n * 100 * MS, make.compressed(picture(n), stamp=START + n * 100 * MS)))
    rows = [row for row in rows if row[0] != "/front/image_raw" or row[1] < START + 20_000 * MS]
    frames = opened(tmp_path, rows).frames()
    assert sum("rear_feed" in frame.images for frame in frames) == 10
    assert sum("front" in frame.images for frame in frames) >= 10


def test_static_transforms_are_mounts(tmp_path):
    links = make.transforms(
        ("base_link", "/laser", (1.0, 0, 2), (0, 0, 1, 0)),
        ("base_link", "camera_link", (2.0, 0, 1), (0, 0, 0, 1)),
        ("camera_link", "optical", (0.0, 0, 0), (-0.5, 0.5, -0.5, 0.5)),
    )
    rig = opened(tmp_path, [("/tf_static", START, links), *drive(make)]).rig
    assert rig.hint("top", camera_key("front")) @ [0, 0, 10, 1] == pytest.approx([-11, 0, -1, 1])


def test_copies_depth_and_radar_are_no_sensors(tmp_path):
    rows = drive(make)
    for topic, received, message in rows[1:]:
        copies = ["/front/image_rect", "/depth/image_raw"] if "image" in topic else ["/top/filtered", "/radar/points"]
        rows += [(copy, received, message) for copy in copies]
    rig = opened(tmp_path, rows).rig
    assert [sensor.topic for sensor in (*rig.cameras.values(), *rig.lidars.values())] == [
        "/front/image_raw",
        "/top/points",
    ]


def test_the_rig_supplies_what_is_missing(tmp_path):
    rows = drive(make)[1:]
    with pytest.raises(InputError, match="/front/image_raw is left out: it has no CameraInfo"):
        open_recording(write_bag(tmp_path / "bare", "db3", rows)).frames()
    lens = "resolution: [64, 48], intrinsic: [70, 0, 32, 0, 70, 24, 0, 0, 1]"
    recording = opened(tmp_path, rows, f"cameras: {{前: {{{lens}}}}}\nlidars: {{roof: {{topic: top/points}}}}")
    assert (recording.rig.root, recording.rig.cameras["前"].intrinsics.matrix[0, 0]) == ("roof", 70)
    assert numbers(recording) == list(range(6))


def test_a_misspelt_topic_is_named(tmp_path):
    recording = opened(tmp_path, drive(make), "lidars: {roof: {topic: /top/pionts}}")
    assert "/top/pionts; did you mean '/top/points'" in recording.problems[0]


def test_a_damaged_message_is_passed_over_in_a_long_bag(tmp_path):
    rows = drive(make, 40)
    rows[1] = (*rows[1][:2], replace(rows[1][2], data=np.zeros(3, np.uint8)))
    assert 0 not in numbers(opened(tmp_path, rows))


@pytest.mark.parametrize("kind", ["ros1", "db3"])
@pytest.mark.parametrize("frame", ["livox", "livox_frame", "l"])
def test_livox_messages(tmp_path, kind, frame):
    make = Messages(kind == "ros1")
    dots = [make.new("livox_ros_driver/CustomPoint", n * 80_000, *p[:3], 7, 0, 0) for n, p in enumerate(points(7))]
    cloud = make.new("livox_ros_driver/CustomMsg", make.header(START, frame), START, 1200, 0, np.zeros(3, "u1"), dots)
    recording = open_recording(
        write_bag(tmp_path / "a.bag", kind, [*drive(make, 1)[:2], ("/livox/lidar", START, cloud)])
    )
    scan = recording.frames()[0].scans["livox_lidar"]
    assert np.array_equal(scan.points, points(7)) and recording.rig.lidars["livox_lidar"].frame == frame
    assert scan.point_times[-1] == pytest.approx(1199 * 80e-6)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ouster_raw_packets.bag", "only raw LiDAR packets"),
        ("nebula_vlp32_packets", "only raw LiDAR packets"),
        ("sick_lms_rms.bag", "2D scanner.*no camera"),
        ("some_cows.bag", "world frame.*no camera"),
    ],
)
def test_real_bags_are_refused_with_the_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(real("formats/bags", name)).frames()


@pytest.mark.parametrize("kind", ["ros1", "db3", "mcap"])
def test_kitti_as_a_bag_gives_the_folders_frames(tmp_path, kind):
    folder = open_recording(real("scenes/kitti_moving"))
    bag = open_recording(
        write_bag(tmp_path / "a.bag", kind, recorded(Messages(kind == "ros1"), folder.rig, folder.frames()))
    )
    assert bag.rig.cameras["cam2"].intrinsics.matches(folder.rig.cameras["cam2"].intrinsics)
    for ours, theirs in zip(bag.frames(4), folder.frames(4), strict=True):
        assert np.array_equal(ours.images["cam2"].pixels, theirs.images["cam2"].pixels)
        assert np.array_equal(ours.scans["lidar"].points, theirs.scans["lidar"].points)
        assert ours.neighbours["lidar"].stamp_ns == theirs.neighbours["lidar"].stamp_ns
