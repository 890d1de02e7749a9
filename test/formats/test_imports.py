import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from exchanging import (
    EXTRINSIC,
    LENS,
    MATRIX,
    MOUNT,
    PIXEL,
    RESULT,
    exported,
    imported,
    pixel,
    saved,
)
from real_data import real

from multi_sensor_calib import Intrinsics
from multi_sensor_calib.formats.exchange.guesses import ExchangeContext
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.formats.rig_file import rig_text
from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.keys import camera_key
from multi_sensor_calib.model.pose import distance

DISTORTION = [-0.2, 0.06, 0.003, -1e-5, 0.01]
INTO_CAMERA = np.linalg.inv(EXTRINSIC)


def seen(rig, camera):
    return pixel(rig.hint(rig.root, camera_key(camera)))


def ros_yaml(name="narrow_stereo", matrix=MATRIX):
    matrices = {"camera_matrix": matrix, "distortion_coefficients": DISTORTION, "rectification_matrix": np.eye(3)}
    matrices["projection_matrix"] = np.diag([0.5, 0.5, 1]) @ np.c_[matrix, np.zeros(3)]
    document = {key: {"data": np.ravel(values).tolist()} for key, values in matrices.items()}
    return yaml.safe_dump({"image_width": 1280, "image_height": 720, "camera_name": name} | document)


def test_ros_camera_info_raw_and_rectified(tmp_path):
    path = saved(tmp_path, ros_yaml() + "---\n")
    assert imported(path).cameras["narrow_stereo"].intrinsics.matches(Intrinsics((1280, 720), MATRIX, DISTORTION))
    lens = imported(("left", path), context=ExchangeContext({"images": "rectified"})).cameras["left"].intrinsics
    assert (lens.matrix[0, 0], any(lens.distortion)) == (450, False)


def test_two_cameras_of_one_name_are_not_merged(tmp_path):
    paths = [saved(tmp_path, ros_yaml(matrix=MATRIX + np.diag([n, n, 0])), f"{n}.yaml") for n in (0, 9)]
    with pytest.raises(InputError, match=r"0\.yaml has other intrinsics.*ID=FILE"):
        imported(*paths)
    assert list(imported(*zip("ab", paths, strict=True)).cameras) == ["a", "b"]


@pytest.mark.parametrize("suffix", ["yaml", "xml", "json"])
def test_opencv_as_opencv_writes_it(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"front.{suffix}"), cv2.FILE_STORAGE_WRITE)
    values = {"image_width": 1280, "image_height": 720, "camera_matrix": MATRIX, "fisheye_model": 1}
    for key, value in (
        values | {"distortion_coefficients": np.array([DISTORTION[:4]]), "ExtrinsicMat": INTO_CAMERA}
    ).items():
        storage.write(key, value)
    storage.release()
    rig = imported(tmp_path / f"front.{suffix}")
    assert rig.cameras["front"].intrinsics.matches(Intrinsics((1280, 720), MATRIX, DISTORTION[:4], "equidistant"))
    assert seen(rig, "front") == PIXEL


def test_kalibr(tmp_path):
    lens = {"intrinsics": [900, 910, 630, 370], "resolution": [1280, 720], "distortion_model": "none"}
    first = np.linalg.inv(MOUNT)
    chain = {"cam0": lens | {"T_cam_imu": first.tolist()}, "cam1": lens | {"T_cn_cnm1": (INTO_CAMERA @ MOUNT).tolist()}}
    camera = imported(saved(tmp_path, yaml.safe_dump(chain))).cameras["cam1"]
    assert pixel(camera.mount, camera.intrinsics.matrix) == PIXEL
    with pytest.raises(InputError, match="cam0: the camera_model 'ocam' is not one of"):
        imported(saved(tmp_path, "cam0: {camera_model: ocam}"))


def test_opencalib(tmp_path):
    entry = {"sensor_name": "top_lidar", "target_sensor_name": "center_camera"}
    entry["param"] = {"sensor_calib": {"data": INTO_CAMERA.tolist()}}
    assert seen(imported(saved(tmp_path, json.dumps({"any": entry}))), "center_camera") == PIXEL


@pytest.mark.parametrize(("to", "camera"), [("apollo", "front_6mm"), ("autoware", "front_6mm"), ("kitti", "cam2")])
def test_what_is_exported_is_imported(tmp_path, to, camera):
    content = exported(to, [replace(RESULT, parent_id="velodyne128", child_id="front_6mm")], rig=None)
    assert seen(imported(saved(tmp_path, content)), camera) == PIXEL


@pytest.mark.parametrize(
    "content", ["", "a: 1", "[1]", "<a>", "{", b"\xff\xff\xff", "cam0: 1", "base_link: {a: 1}", '{"cam0": "\\ud800"}']
)
def test_other_files_are_refused_by_name(tmp_path, content):
    with pytest.raises(InputError, match="odd"):
        imported(saved(tmp_path, content, "odd"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("tool", ["ros", "opencv", "kalibr", "opencalib", "nuscenes"])
def test_a_byte_order_mark_changes_nothing(tmp_path, tool, encoding):
    plain = rig_text(imported(saved(tmp_path, samples()[tool])))
    assert rig_text(imported(saved(tmp_path, samples()[tool].encode(encoding)))) == plain


def test_a_kitti_file_in_utf_16_is_refused_with_the_fix(tmp_path):
    with pytest.raises(InputError, match="save it as UTF-8"):
        imported(saved(tmp_path, exported("kitti").decode().encode("utf-16")))


def reference(capture):
    return np.array(json.loads(real("scenes", capture, "reference.json").read_text())["pairs"][0]["extrinsic"])


@pytest.mark.parametrize("names", ["kitti_object_000001.txt", "kitti_tracking_0001.txt", "kitti_raw/*"])
def test_real_kitti_files_give_the_reference(names):
    rig = imported(*real("formats/calib").glob(names))
    assert np.allclose(rig.hint("velodyne", camera_key("cam2")), reference("kitti_mixed"), atol=1e-6)
    assert rig.cameras["cam2"].intrinsics.matches(
        open_recording(real("scenes/kitti_mixed")).rig.cameras["cam2"].intrinsics
    )


@pytest.mark.parametrize(
    ("names", "camera", "size", "fx", "k1", "xyz", "forward"),
    [
        ("apollo/*", "front_6mm", (1920, 1080), 1983.97376, -0.404512764, (0.580, 0.073, -0.212), (1, 0.03, -0.01)),
        ("opencalib/*", "center_camera", (1920, 1200), 2117.31, -0.102933, (0.546, -0.010, -0.387), (1, 0, -0.01)),
        ("autoware/*", "camera4", None, None, None, (0.973, -0.003, 1.946), (1, -0.04, 0.015)),
        ("*mlcc*", "opencv_filestorage_mlcc", (1280, 1024), 863.590518, -0.09442055, (0, 0, 0), (1, 0, 0)),
        ("*ilcc*", "opencv_filestorage_ilcc", (1920, 1200), 1061.374397, -0.149007, None, None),
        ("ros_camera_info.yaml", "narrow_stereo", (964, 724), 483.306502, -0.197847, None, None),
        ("*camchain_a*", "cam0", (752, 480), 461.487246, -0.001650996, None, None),
        ("*camchain_b*", "cam0", None, None, None, (-0.012, 0.002, 0.002), (0.005, -0.024, 1)),
        ("*tumvi*", "cam1", (512, 512), 190.442370, 0.003400317, (-0.055, -0.069, -0.047), (-0.03, -1, -0.01)),
    ],
)
def test_real_files(names, camera, size, fx, k1, xyz, forward):
    found = imported(*real("formats/calib").glob(names)).cameras[camera]
    lens, mount = found.intrinsics, found.mount
    assert (
        (*lens.resolution, lens.matrix[0, 0], lens.distortion[0]) == pytest.approx((*size, fx, k1))
        if size
        else not lens
    )
    if xyz:
        assert (mount[:3, 3], mount[:3, 2]) == (pytest.approx(xyz, abs=0.001), pytest.approx(forward, abs=0.01))


def kitti_folder(folder, images, scans, names, size=(1242, 375)):
    for place in (images, scans):
        (folder / place).mkdir(parents=True)
    for name in names:
        cv2.imwrite(str(folder / images / f"{name}.png"), np.zeros(size[::-1], np.uint8))
        np.ones((5, 4), "<f4").tofile(folder / scans / f"{name}.bin")
    return folder


def test_a_kitti_object_folder_uses_one_days_frames(tmp_path):
    folder = kitti_folder(tmp_path, "image_2", "velodyne", ["000000", "000001", "000002"], (1280, 720))
    (folder / "calib").mkdir()
    for name, extrinsic in (("000000", MOUNT), ("000001", EXTRINSIC), ("000002", EXTRINSIC)):
        saved(folder / "calib", exported("kitti", [replace(RESULT, extrinsic=extrinsic)]), f"{name}.txt")
    recording = open_recording(folder)
    assert [frame.name for frame in recording.frames()] == ["000001", "000002"] and "different" in recording.notes[0]
    assert recording.rig.cameras["cam2"].intrinsics.matches(LENS) and seen(recording.rig, "cam2") == PIXEL


@pytest.mark.parametrize(("size", "fx"), [((1242, 375), 721.5377), ((1392, 512), 959.791)])
def test_a_kitti_raw_drive_rectified_or_not(tmp_path, size, fx):
    for path in real("formats/calib/kitti_raw").iterdir():
        saved(tmp_path, path.read_bytes(), path.name)
    folder = kitti_folder(
        tmp_path / "drive", "image_02/data", "velodyne_points/data", ["0000000000", "0000000001"], size
    )
    saved(folder / "image_02", "2011-09-26 13:02:25.961661696\n2011-09-26 13:02:26.064785152\n", "timestamps.txt")
    saved(folder / "velodyne_points", "2011-09-26 13:02:25.951199337\r\n2011-09-26 13:02:26.054\r\n", "timestamps.txt")
    if fx > 800:
        for path in list((folder / "velodyne_points/data").iterdir()):
            path.rename(path.with_suffix(".txt")).write_text("1 1 1 1\n" * 5)
    recording = open_recording(folder)
    frame, camera = recording.frames()[0], recording.rig.cameras["cam2"]
    assert (frame.images["cam2"].stamp_ns, frame.scans["velodyne"].stamp_ns) == (
        1317042145961661696 if fx > 800 else 1317042145951199337,
        1317042145951199337,
    )
    assert frame.neighbours["velodyne"].points.sum() == 20 and camera.intrinsics.matrix[0, 0] == fx
    degrees, metres = distance(camera.mount, reference("kitti_mixed"))
    assert degrees < (1e-3 if fx < 800 else 1) and metres < 0.005


def samples():
    """Small files of the formats that we only read."""
    matrix = {"data": MATRIX.ravel().tolist()}
    lens = {"img_dist_w": 1280, "img_dist_h": 720, "cam_K": matrix, "cam_dist": {"data": DISTORTION}}
    link = {"sensor_name": "lidar", "target_sensor_name": "cam", "param": {"sensor_calib": INTO_CAMERA.tolist()}}
    kalibr = {"intrinsics": [900, 910, 630, 370], "resolution": [1280, 720], "distortion_model": "radtan"}
    kalibr |= {"distortion_coeffs": DISTORTION[:4], "T_cam_imu": INTO_CAMERA.tolist()}
    row = {"sensor_token": "a", "translation": [1, 2, 3], "rotation": [1, 0, 0, 0], "camera_intrinsic": MATRIX.tolist()}
    xml = "<K><data>900 0 630 0 910 370 0 0 1</data></K><D>0 0 0 0</D><ImageSize>1280 720</ImageSize>"
    return {
        "ros": ros_yaml(),
        "opencv": f"<?xml version='1.0'?><opencv_storage>{xml}</opencv_storage>",
        "kalibr": yaml.safe_dump({"cam0": kalibr}, default_flow_style=None),
        "opencalib": json.dumps({"a": {"sensor_name": "cam", "param": lens}, "b": link}),
        "nuscenes": json.dumps([row]),
    }
