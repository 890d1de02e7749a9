"""What goes to TF and to the ROS exports is right for image_geometry and rviz, which project with P alone.

The cameras are a stereo pair as OpenCV rectifies it. A result holds a camera's true optical frame, as a calibration
with the intrinsics from the bag would find it.
"""

import ast
import json
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import yaml
from bag_writing import START, Messages, picture, points, write_bag
from exchanging import EXTRINSIC, OPTICAL, exported, imported, pose, rpy_pose, saved
from scipy.spatial.transform import Rotation

from multi_sensor_calib import Result
from multi_sensor_calib.cli.summary import format_results
from multi_sensor_calib.formats.exchange.guesses import ExchangeContext
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.formats.results_file import read_results, results_text
from multi_sensor_calib.formats.rig_file import parse_rig, rig_text
from multi_sensor_calib.model.keys import camera_key
from multi_sensor_calib.model.overlay import overlaid_rig
from multi_sensor_calib.model.result import Quality
from multi_sensor_calib.nodes.cfsu.tf_tree import lay_out

make = Messages()
SIZE = (1280, 720)
FRAME = "stereo/camera_optical_link"
CLOUD = EXTRINSIC @ np.array([[1, -0.5, 10, 1], [-0.6, 0.3, 2, 1], [0.9, 0.5, 3, 1]]).T  # in the LiDAR's frame
PIXEL_TOLERANCE = 0.01
TOPICS = ("image_rect", "image_raw")


class StereoCamera:
    def __init__(self, pose, K, D, R, P):
        self.pose, self.K, self.D, self.R, self.P = pose, K, D, R, P

    def true_pixels(self, topic):
        """Return where the cloud is in the raw image, or in the one that image_proc rectifies from it."""
        rays = np.linalg.solve(self.pose, CLOUD)[:3].T
        pixels = cv2.projectPoints(rays.copy(), np.zeros(3), np.zeros(3), self.K, self.D)[0]
        if topic == "image_rect":
            pixels = cv2.undistortPoints(pixels, self.K, self.D, R=self.R, P=self.P)
        return pixels.reshape(-1, 2)

    def image_geometry_pixels(self, T_lidar_frame, topic):
        """Project as `project3dToPixel` does, and for a raw image go on as `unrectifyPoint` does."""
        u, v, w = self.P @ np.linalg.solve(T_lidar_frame, CLOUD)
        if topic == "image_rect":
            return np.c_[u / w, v / w]
        rays = self.R.T @ np.linalg.solve(self.P[:, :3], [u, v, w])
        return cv2.projectPoints(rays.T.copy(), np.zeros(3), np.zeros(3), self.K, self.D)[0].reshape(-1, 2)

    def rviz_pixels(self, T_lidar_frame):
        """Project as the Camera display does: it moves its viewpoint along the frame's x and y by P's last column."""
        focal, centre = self.P.diagonal()[:2], self.P[:2, 2]
        viewpoint = T_lidar_frame @ pose([*(-self.P[:2, 3] / focal), 0], Rotation.identity())
        x, y, z, _ = np.linalg.solve(viewpoint, CLOUD)
        return np.c_[x / z, y / z] * focal + centre

    def assert_ros_sees_the_cloud(self, T_lidar_frame):
        for found, topic in (
            (self.image_geometry_pixels(T_lidar_frame, "image_rect"), "image_rect"),
            (self.image_geometry_pixels(T_lidar_frame, "image_raw"), "image_raw"),
            (self.rviz_pixels(T_lidar_frame), "image_rect"),
        ):
            assert found == pytest.approx(self.true_pixels(topic), abs=PIXEL_TOLERANCE)

    def info(self):
        return make.info(SIZE, self.K, self.D, r=self.R, p=self.P)

    def file(self, folder):
        matrices = {"camera_matrix": self.K, "distortion_coefficients": self.D}
        matrices |= {"rectification_matrix": self.R, "projection_matrix": self.P}
        document = {key: {"data": matrix.ravel().tolist()} for key, matrix in matrices.items()}
        return saved(folder, json.dumps({"image_width": SIZE[0], "image_height": SIZE[1], **document}), "lens.json")


def stereo_pair(seed=0):
    """Return the cameras by id. With an odd seed, one is above the other."""
    random = np.random.default_rng(seed)
    rotation = Rotation.from_rotvec(random.normal(0, 0.03, 3))
    T_right_left = pose(np.roll([-0.3, 0, 0], seed % 2) + random.normal(0, 0.01, 3), rotation)
    K, D = np.array([[900.0, 0, 630], [0, 910, 370], [0, 0, 1]]), np.array([-0.1, 0.02, 0.001, -0.001, 0])
    R1, R2, P1, P2, *_ = cv2.stereoRectify(K, D, K, D, SIZE, rotation.as_matrix(), T_right_left[:3, 3:].copy())
    return {
        "left": StereoCamera(EXTRINSIC, K, D, R1, P1),
        "right": StereoCamera(EXTRINSIC @ np.linalg.inv(T_right_left), K, D, R2, P2),
    }


def rig_from_bag(folder, cameras, topic, frames=None, T_lidar_frame=None, rig=None):
    rows = [("/top/points", START, make.cloud(points(0)))]
    for name, camera in cameras.items():
        rows.append((f"/{name}/{topic}", START, make.image(picture(0), frame=(frames or {}).get(name, FRAME))))
        rows.append((f"/{name}/camera_info", START, camera.info()))
    if T_lidar_frame is not None:
        link = "laser", FRAME, T_lidar_frame[:3, 3], Rotation.from_matrix(T_lidar_frame[:3, :3]).as_quat()
        rows.append(("/tf_static", START, make.transforms(link)))
    rig_file = saved(folder, json.dumps(rig), "given.yaml") if rig else None
    return open_recording(write_bag(folder / "bag", "mcap", rows), rig_file).rig


def true_results(folder, rig, cameras):
    """Return each camera's result, as it is read back from a results file."""
    results = []
    for name, camera in cameras.items():
        described = {"child_frame": rig.tf_frame(camera_key(name)), "intrinsics": rig.cameras[name].intrinsics}
        results.append(
            Result("top", name, camera.pose, Quality("scene", 0.1, 0.02), 1, parent_frame="laser", **described)
        )
    return read_results(saved(folder, results_text(results), "results.json"))


def tf_poses(results, rig):
    layout = lay_out(results, rig, {})
    assert not layout.notes and all(link.frame == "laser" for link in layout.links.values())
    return {frame: link.pose for frame, link in layout.links.items()}


def urdf_poses(results, rig=None):
    joints = ElementTree.fromstring(exported("urdf", results, rig)).findall("joint")
    origins = {joint.find("child").get("link"): joint.find("origin").attrib for joint in joints}
    return {frame: rpy_pose("{xyz} {rpy}".format(**origin).split()) for frame, origin in origins.items()}


def launch_poses(results):
    module = ast.parse(exported("launch", results, None))
    [rows] = (ast.literal_eval(node.value) for node in module.body if isinstance(node, ast.Assign))
    numbers = {row[3]: np.array(row[5::2], float) for row in rows}
    return {frame: pose(values[:3], Rotation.from_quat(values[3:])) for frame, values in numbers.items()}


def autoware_poses(results):
    entries = yaml.safe_load(exported("autoware", results, None))["sensor_kit_base_link"]
    return {FRAME: rpy_pose(entries["stereo/camera_link"].values()) @ OPTICAL}


def every_output(results, rig):
    return tf_poses(results, rig), urdf_poses(results), launch_poses(results), autoware_poses(results)


ONE_CAMERA = pytest.mark.parametrize(("name", "topic"), list(product(["left", "right"], TOPICS)))


@ONE_CAMERA
@pytest.mark.parametrize("seed", range(4))
def test_one_camera_of_a_pair(tmp_path, name, topic, seed):
    camera = stereo_pair(seed)[name]
    rig = rig_from_bag(tmp_path, {name: camera}, topic)
    [result] = true_results(tmp_path, rig, {name: camera})
    calibrated = result.intrinsics.project(np.linalg.solve(result.extrinsic, CLOUD)[:3].T)
    assert calibrated == pytest.approx(camera.true_pixels(topic), abs=PIXEL_TOLERANCE)
    for poses in every_output([result], rig):
        camera.assert_ros_sees_the_cloud(poses[FRAME])
    assert f"not {FRAME}" in format_results([result])


@ONE_CAMERA
def test_a_frame_on_tf_static_or_in_a_kit_gives_the_mount_of_the_optical_frame(tmp_path, name, topic):
    cameras = stereo_pair()
    camera = cameras[name]
    T_lidar_frame = cameras["left"].pose @ pose([0, 0, 0], Rotation.from_matrix(cameras["left"].R.T))
    camera.assert_ros_sees_the_cloud(T_lidar_frame)
    rig = rig_from_bag(tmp_path, {name: camera}, topic, T_lidar_frame=T_lidar_frame)
    assert np.allclose(rig.hint("top", camera_key(name)), camera.pose)

    [result] = true_results(tmp_path, rig, {name: camera})
    kit = saved(tmp_path, exported("autoware", [replace(result, parent_frame="lidar")], None))
    context = ExchangeContext({"images": "rectified" if topic == "image_rect" else "raw"})
    rig = imported(kit, ("stereo", camera.file(tmp_path)), context=context)
    assert np.allclose(rig.hint("lidar", camera_key("stereo")), camera.pose, atol=1e-6)


@ONE_CAMERA
def test_apollo_projects_the_calibrated_images_with_their_matrix_alone(tmp_path, name, topic):
    camera = stereo_pair()[name]
    [result] = true_results(tmp_path, rig_from_bag(tmp_path, {name: camera}, topic), {name: camera})
    document = yaml.safe_load(exported("apollo", [result]))
    assert document["child_frame_id"] == {"left": FRAME, "right": "right"}[name]
    transform = document["transform"]
    T_lidar_camera = pose(
        list(transform["translation"].values()), Rotation.from_quat([*transform["rotation"].values()])
    )
    found = replace(result.intrinsics, rectification=None).project(np.linalg.solve(T_lidar_camera, CLOUD)[:3].T)
    assert found == pytest.approx(camera.true_pixels(topic), abs=PIXEL_TOLERANCE)


@pytest.mark.parametrize("topic", TOPICS)
@pytest.mark.parametrize("ids", [("a", "b"), ("b", "a")])
def test_the_left_camera_places_the_frame_that_a_pair_shares(tmp_path, topic, ids):
    cameras = dict(sorted(zip(ids, stereo_pair().values(), strict=True)))
    left, right = (cameras[name] for name in ids)
    rig = rig_from_bag(tmp_path, cameras, topic)
    results = true_results(tmp_path, rig, cameras)
    for poses in every_output(results, rig):
        left.assert_ros_sees_the_cloud(poses[FRAME])
        right.assert_ros_sees_the_cloud(poses[FRAME])
    for poses in (tf_poses(results, rig), urdf_poses(results)):
        assert np.allclose(poses[ids[1]], right.pose @ pose([0, 0, 0], Rotation.from_matrix(right.R.T)))

    only_right = [result for result in results if result.child_id == ids[1]]
    for poses in every_output(only_right, rig):
        left.assert_ros_sees_the_cloud(poses[FRAME])


@pytest.mark.parametrize("topic", TOPICS)
def test_a_pair_with_a_frame_for_each_camera(tmp_path, topic):
    cameras = stereo_pair()
    rig = rig_from_bag(tmp_path, cameras, topic, frames={"right": "second"})
    poses = tf_poses(true_results(tmp_path, rig, cameras), rig)
    cameras["left"].assert_ros_sees_the_cloud(poses[FRAME])
    cameras["right"].assert_ros_sees_the_cloud(poses["second"])


def test_two_unrelated_cameras_that_name_one_frame(tmp_path):
    cameras = {"front": stereo_pair(0)["left"], "side": stereo_pair(2)["left"]}
    cameras["side"].pose = EXTRINSIC @ rpy_pose([0.2, 0, 0, 0, 0.1, 0])
    rig = rig_from_bag(tmp_path, cameras, "image_rect")
    results = true_results(tmp_path, rig, cameras)
    for poses in (tf_poses(results, rig), urdf_poses(results)):
        cameras["front"].assert_ros_sees_the_cloud(poses[FRAME])
        cameras["side"].assert_ros_sees_the_cloud(poses["side"])


def test_image_geometry_ignores_r_if_there_is_no_distortion(tmp_path):
    """It then takes the raw image for the rectified one, so P alone must project onto it."""
    left = stereo_pair()["left"]
    camera = StereoCamera(left.pose, left.K, np.zeros(5), left.R, np.c_[left.K, [-270, 0, 0]])
    rig = rig_from_bag(tmp_path, {"right": camera}, "image_raw")
    poses = tf_poses(true_results(tmp_path, rig, {"right": camera}), rig)
    assert camera.rviz_pixels(poses[FRAME]) == pytest.approx(camera.true_pixels("image_raw"), abs=PIXEL_TOLERANCE)


@pytest.mark.parametrize("R", [np.zeros((3, 3)), np.ones((3, 3)), np.full((3, 3), np.nan)])
def test_a_raw_image_needs_neither_r_nor_p(tmp_path, R):
    left = stereo_pair()["left"]
    camera = StereoCamera(left.pose, left.K, left.D, R, np.zeros((3, 4)))
    assert rig_from_bag(tmp_path, {"left": camera}, "image_raw").cameras["left"].intrinsics.frame_offset is None


@pytest.mark.parametrize("topic", TOPICS)
def test_intrinsics_from_the_rig_do_not_hide_the_camera_infos_frame(tmp_path, topic):
    camera = stereo_pair()["right"]
    lens = {"intrinsic": camera.K.tolist(), "distortion": camera.D.tolist()}
    if topic == "image_rect":
        lens = {"intrinsic": camera.P[:, :3].tolist(), "rectification": camera.R.tolist()}
    rig = rig_from_bag(tmp_path, {"right": camera}, topic, rig={"cameras": {"right": {"resolution": SIZE, **lens}}})
    printed = parse_rig(rig_text(rig))
    camera.assert_ros_sees_the_cloud(urdf_poses(true_results(tmp_path, printed, {"right": camera}))[FRAME])


@ONE_CAMERA
def test_a_result_or_a_stored_rig_without_the_offset_takes_it_from_the_camera(tmp_path, name, topic):
    camera = stereo_pair()[name]
    rig = rig_from_bag(tmp_path, {name: camera}, topic)
    [result] = true_results(tmp_path, rig, {name: camera})
    earlier = replace(result, intrinsics=replace(result.intrinsics, frame_offset=None))
    assert earlier.intrinsics.matches(result.intrinsics), "so it stays in force"
    stored_rig = replace(rig, cameras={name: replace(rig.cameras[name], intrinsics=earlier.intrinsics, frame="")})
    for poses in (tf_poses([earlier], overlaid_rig(rig, stored_rig)), urdf_poses([earlier], rig)):
        camera.assert_ros_sees_the_cloud(poses[FRAME])
    named_by_id = urdf_poses([replace(earlier, child_frame=name)], rig)
    assert np.allclose(named_by_id[name][:3, 3], camera.pose[:3, 3])
