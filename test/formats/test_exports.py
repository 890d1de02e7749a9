import ast
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from exchanging import (
    EXTRINSIC,
    FAILURE,
    LENS,
    MATRIX,
    MOUNT,
    OPTICAL,
    PIXEL,
    POINT,
    RESULT,
    RIG,
    exported,
    pixel,
    pose,
    rpy_pose,
    saved,
)
from scipy.spatial.transform import Rotation

from multi_sensor_calib.formats.exchange.exporting import export
from multi_sensor_calib.formats.exchange.guesses import ExchangeContext
from multi_sensor_calib.formats.exchange.table import EXPORTERS
from multi_sensor_calib.model.errors import InputError

AXES = ("x", "y", "z", "roll", "pitch", "yaw")
SECOND = replace(RESULT, child_id="side", type="1_1", extrinsic=MOUNT, intrinsics=None)
ODD_NAME = "a'\"<&> $x\\ #: {前}"


def launch_options(content):
    [rows] = (ast.literal_eval(node.value) for node in ast.parse(content).body if isinstance(node, ast.Assign))
    return [dict(zip(row[::2], row[1::2], strict=True)) for row in rows]


def test_launch():
    [options] = launch_options(exported("launch"))
    xyz, xyzw = (
        [float(options[f"--{prefix}{axis}"]) for axis in axes] for prefix, axes in (("", "xyz"), ("q", "xyzw"))
    )
    assert (options["--frame-id"], options["--child-frame-id"]) == ("top", "front")
    assert pixel(pose(xyz, Rotation.from_quat(xyzw))) == PIXEL


def test_urdf():
    robot = ElementTree.fromstring(exported("urdf"))
    [joint], links = robot.findall("joint"), [link.get("name") for link in robot.findall("link")]
    assert [joint.find(end).get("link") for end in ("parent", "child")] == links == ["top", "front"]
    assert pixel(rpy_pose("{xyz} {rpy}".format(**joint.find("origin").attrib).split())) == PIXEL


def test_apollo():
    document = yaml.safe_load(exported("apollo"))
    translation, rotation = document["transform"]["translation"], document["transform"]["rotation"]
    assert (document["header"]["frame_id"], document["child_frame_id"]) == ("top", "front")
    assert pixel(pose([translation[a] for a in "xyz"], Rotation.from_quat([rotation[a] for a in "xyzw"]))) == PIXEL


def kit(content):
    entries = yaml.safe_load(content)["sensor_kit_base_link"]
    assert all(isinstance(value, float | int) for entry in entries.values() for value in entry.values())
    return {name: rpy_pose([entry[axis] for axis in AXES]) for name, entry in entries.items()}


def test_autoware():
    poses = kit(exported("autoware", [RESULT, SECOND], rig=None))
    assert np.allclose(poses["top"], np.eye(4)) and np.allclose(poses["side"], MOUNT)
    assert pixel(poses["front/camera_link"] @ OPTICAL) == PIXEL


def test_autoware_never_takes_a_mount_in_the_vehicle_for_a_pose_in_the_kit():
    with pytest.raises(InputError, match=r"vehicle frame.*--base"):
        exported("autoware", rig=RIG)


def test_autoware_with_clouds_in_the_frame_of_the_kit():
    poses = kit(exported("autoware", [replace(RESULT, parent_frame="sensor_kit_base_link")], RIG))
    assert list(poses) == ["front/camera_link"] and pixel(poses["front/camera_link"] @ OPTICAL) == PIXEL


KIT = """\
sensor_kit_base_link:\r
  # 前视 📷\r
  front/camera_link: {x: 0, y: 0, z: 0, roll: 0, pitch: 0, yaw: 0}  # by tape\r
  top_base_link: {x: 0.1, y: 0.0, z: 0.3, roll: 0.0, pitch: 0.01, yaw: 1.575}\r
  gnss_link: {x: -0.10, y: 0, z: 0, roll: 0, pitch: 0, yaw: 0}\r
"""


def test_autoware_corrects_a_copy_and_minds_the_lidars_base_link(tmp_path):
    base, joint = saved(tmp_path, KIT), rpy_pose([0, 0, 0.066, 0, 0, 0])
    with pytest.raises(InputError, match="--scan-origin top"):
        exported("autoware", base=base)
    content = exported("autoware", base=base, scan_origins={"top": joint}).decode()
    poses = kit(content)
    assert pixel(np.linalg.inv(poses["top_base_link"] @ joint) @ poses["front/camera_link"] @ OPTICAL) == PIXEL
    changed = [new for old, new in zip(KIT.split("\n"), content.split("\n"), strict=True) if old != new]
    assert len(changed) == 1 and changed[0].endswith("# by tape\r")


def kitti_pixel(content, camera="P2"):
    rows = {line.split(":")[0]: np.array(line.split()[1:], float) for line in content.decode().splitlines()}
    seen = rows[camera].reshape(3, 4) @ [
        *rows["R0_rect"].reshape(3, 3) @ rows["Tr_velo_to_cam"].reshape(3, 4) @ POINT,
        1,
    ]
    return seen[:2] / seen[2]


def test_kitti(tmp_path):
    assert kitti_pixel(exported("kitti")) == PIXEL
    rectification = Rotation.from_rotvec([0.01, 0.02, -0.03])
    rows = {"P2": np.c_[MATRIX, [45, 0.2, 0.003]], "R0_rect": rectification.as_matrix(), "Tr_velo_to_cam": np.eye(3, 4)}
    base = saved(tmp_path, "".join(f"{key}: {' '.join(map(str, values.ravel()))}\n" for key, values in rows.items()))
    assert kitti_pixel(exported("kitti", base=base)) == PIXEL
    unrectified = EXTRINSIC @ pose([0, 0, 0], rectification)
    rectified = replace(
        RESULT, extrinsic=unrectified, intrinsics=replace(LENS, rectification=rectification.as_matrix())
    )
    assert kitti_pixel(exported("kitti", [rectified])) == PIXEL
    assert kitti_pixel(exported("kitti", [rectified], base=base)) == PIXEL
    with pytest.raises(InputError, match="not the matrix"):
        exported("kitti", [replace(RESULT, intrinsics=replace(LENS, matrix=MATRIX * [[2], [2], [1]]))], base=base)


@pytest.mark.parametrize("to", EXPORTERS)
def test_failed_results_are_never_exported(to):
    context = ExchangeContext()
    assert export([FAILURE], to, context, RIG) == {}
    assert b"rear" not in exported(to, rig=None if to == "autoware" else RIG)
    assert "'rear' is not exported" in context.notes[0]


@pytest.mark.parametrize("to", ["simone", "metacar"])
def test_formats_in_the_vehicle_frame_need_a_mount_and_say_that_it_is_assumed(to):
    with pytest.raises(InputError, match="`mount` for 'top'"):
        exported(to, rig=None)
    export([RESULT], to, context := ExchangeContext(), RIG)
    assert any("assumed from --rig, not calibrated" in note for note in context.notes)


def test_names_stay_text():
    odd = [replace(RESULT, parent_frame=ODD_NAME)]
    assert launch_options(exported("launch", odd))[0]["--frame-id"] == ODD_NAME
    assert ElementTree.fromstring(exported("urdf", odd)).find("link").get("name") == ODD_NAME
    assert yaml.safe_load(exported("apollo", odd))["header"]["frame_id"] == ODD_NAME
    assert ODD_NAME in kit(exported("autoware", odd, rig=None))
    with pytest.raises(InputError, match="xacro would run"):
        exported("urdf", [replace(RESULT, child_frame="${1/0}")])


def test_two_results_for_one_sensor_are_refused():
    with pytest.raises(InputError, match="two results"):
        exported("urdf", [RESULT, RESULT])
