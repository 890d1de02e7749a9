import cv2
import numpy as np
import pytest
from bag_writing import MS, START, K, points
from real_data import real

from multi_sensor_calib import Camera, Image, Intrinsics, Lidar, Rig, Scan
from multi_sensor_calib.formats.motion import consecutive_sweeps
from multi_sensor_calib.formats.pairing import Times
from multi_sensor_calib.formats.recording import Recording, open_recording
from multi_sensor_calib.formats.selection import difference_matrix, is_fixed_view, is_new, make_thumbnail
from multi_sensor_calib.formats.streams import Contents, Stream
from multi_sensor_calib.formats.topics import discover
from multi_sensor_calib.model.pose import inverse, rigid, rotation_from_rpy, transform

ROOM = np.random.default_rng(0).uniform(-1, 1, (9000, 4))
ROOM[:, :3] *= [14, 9, 3] / np.abs(ROOM[:, :3]).max(1, keepdims=True)


def recording(count, image, scan=lambda n: Scan(points(n)), lag=lambda n: 0):
    def stream(load, lag):
        stamps = np.array([START + (100 * n + lag(n)) * MS for n in range(count)])
        return Stream("test", [str(n) for n in range(count)], Times(stamps), load)

    rig = Rig({"cam": Camera(Intrinsics((64, 48), K))}, {"lidar": Lidar()})
    cameras = {"cam": stream(lambda n: Image(image(n)), lag)}
    return Recording(Contents("test", rig, cameras, {"lidar": stream(scan, lambda n: 0)}))


def chosen(recording, count):
    return [int(frame.name) for frame in recording.frames(count)]


def scene(number):
    blocks = np.random.default_rng(number).integers(0, 256, (12, 16), np.uint8)
    return cv2.resize(blocks, (320, 240), interpolation=cv2.INTER_NEAREST)


def test_a_long_wait_at_the_lights_gives_one_frame():
    found = chosen(recording(480, lambda n: scene(min(n, 40))), 10)
    assert len(found) == 10 and sum(n >= 40 for n in found) <= 1


def test_blurred_and_dark_frames_are_avoided():
    def image(n):
        return [cv2.blur(scene(n), (15, 1)), scene(n), scene(n) // 30][n % 3]

    assert {n % 3 for n in chosen(recording(48, image), 8)} == {1}


def test_well_synchronised_frames_are_preferred():
    assert {n % 5 for n in chosen(recording(480, scene, lag=lambda n: abs(n % 5 - 2) * 20), 10)} == {2}


def test_a_board_is_taken_once_at_each_place_where_it_is_held_still():
    def image(n):
        pose, step = divmod(n, 40)
        pixels, left = scene(0), 30 * pose + 30 * max(0, step - 24) // 16
        pixels[60:150, left : left + 60] = np.kron(np.indices((6, 4)).sum(0) % 2, np.full((15, 15), 255))
        return pixels

    found = chosen(recording(320, image), 8)
    assert [n // 40 for n in found] == list(range(8)) and all(n % 40 <= 24 for n in found)


@pytest.mark.parametrize(("kind", "fixed"), [("boards", True), ("scenes", False)])
def test_real_boards_are_fixed_views_and_real_drives_are_not(kind, fixed):
    for folder in real(kind).glob("*" if fixed else "kitti_m*"):
        glances = [make_thumbnail(next(iter(frame.images.values()))) for frame in open_recording(folder).frames()]
        assert is_fixed_view(difference_matrix(glances)) == fixed
        assert is_new(glances[0], glances[1:])


def room(n, speed=0.0, repeats=False, intruder=False):
    """A scan of walls, a floor and a ceiling, along other rays each time unless it repeats."""
    rng = np.random.default_rng(0 if repeats else n)
    rays = np.c_[np.ones(8000), rng.uniform(-0.6, 0.6, (8000, 2))]
    ranges = np.minimum((20 - speed * n / 10), (np.array([6, 3]) / np.abs(rays[:, 1:])).min(1))
    if intruder and n > 10:
        ranges[np.abs(rays[:, 1]) < 0.03] = 2
    return Scan(np.c_[rays * (ranges + rng.normal(0, 0.02, 8000))[:, None], np.zeros(8000)])


def middle_scan(**options):
    return recording(21, scene, lambda n: room(n, **options)).frames()[10].scans["lidar"]


def test_sparse_scans_accumulate_while_still():
    scan = middle_scan()
    assert len(scan.points) > 10 * 8000 and scan.deskewed and not scan.velocity.any()


def test_what_moves_through_an_accumulated_scan_is_left_out():
    scan = middle_scan(intruder=True)
    assert len(scan.points) > 9 * 8000 and (scan.points[:, 0] < 3).sum() < 0.25 * 5 * 400


@pytest.mark.parametrize("options", [{"speed": 5}, {"speed": 0.08}, {"repeats": True}])
def test_nothing_accumulates_on_the_move_or_from_a_spinning_lidar(options):
    assert len(middle_scan(**options).points) == 8000


@pytest.mark.parametrize(
    ("image", "info", "name"),
    [
        ("/image_raw", "/camera_info", "camera"),
        (
            "/sensing/camera/front/image_rect_color/compressed",
            "/sensing/camera/front/camera_info",
            "sensing_camera_front",
        ),
        ("/left_image", "/left_camera_info", "left"),
        ("/carla/rgb_front/picture", "/carla/rgb_front/camera_info", "carla_rgb_front_picture"),
        ("/camera_front/image_raw", "/camera_front/camera_info", "camera_front"),
    ],
)
def test_a_camera_finds_its_own_camera_info(image, info, name):
    types = dict.fromkeys([info, "/other/camera_info", "/right_camera_info"], "sensor_msgs/msg/CameraInfo")
    rig, _ = discover(types | {image: "sensor_msgs/msg/Image"})
    assert {name: (camera.topic, camera.info_topic) for name, camera in rig.cameras.items()} == {name: (image, info)}


def test_the_end_of_a_drive_is_always_taken():
    assert max(chosen(recording(480, scene), 3)) > 430


def test_frames_at_other_speeds_are_preferred_since_they_show_the_clocks():
    positions = np.cumsum([0.0 if 24 <= n < 27 else 0.35 for n in range(40)]) - 7

    def scan(n):
        return Scan(ROOM - [positions[n], 0, 0, 0])

    assert {23, 24, 25} & set(chosen(recording(40, scene, scan), 3))


@pytest.mark.parametrize(("metres", "degrees", "is_drive"), [(0.4, 1, True), (0.4, 15, False), (0, 0, False)])
def test_numbered_scans_are_a_drive_if_they_move_steadily_and_turn_little(metres, degrees, is_drive):
    def scan(n):
        pose = rigid(rotation_from_rpy(0, 0, np.radians(n * degrees)), (n * metres, 0, 0))
        return Scan(np.c_[transform(inverse(pose), ROOM[:, :3]), ROOM[:, 3]])

    successors = consecutive_sweeps(Stream("test", ["a8", "a9", "a10", "b11"], None, scan))
    assert successors == ({0: 1, 1: 2} if is_drive else {})
