import json
import struct
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from exchanging import (
    EXTRINSIC,
    LENS,
    MATRIX,
    MOUNT,
    OPTICAL,
    PIXEL,
    RESULT,
    exported,
    imported,
    pixel,
    pose,
    rpy_pose,
    saved,
)
from real_data import real
from scipy.spatial.transform import Rotation

from multi_sensor_calib import Intrinsics
from multi_sensor_calib.formats.exchange.guesses import ExchangeContext
from multi_sensor_calib.formats.exchange.simone_struct import parse_records
from multi_sensor_calib.formats.rig_file import rig_text
from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.keys import camera_key
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.store.configuration import Configuration

LAYOUT = "<i64s64s64s6fi"
LIDAR_VALUES = (1.1, 0.1, 1.9, 0.02, -0.03, 1.2)
INTO_OPTICAL = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])  # as the vendor states it


def record(name, kind, values=(0,) * 6, vehicle="0"):
    return struct.pack(LAYOUT, 7, vehicle.encode(), name.encode() + b"\0stale", kind.encode(), *values, 25)


def container(*entries):
    return (struct.pack("<i", len(entries)) + b"".join(entries)).ljust(22_404, b"\xcd")


def simone_pixel(lidar, camera):
    return pixel(np.linalg.inv(rpy_pose(lidar)) @ rpy_pose(camera) @ INTO_OPTICAL.T)


SENSORS = (
    record("top", "LiDAR", LIDAR_VALUES),
    record("front", "Camera"),
    record("雷达", "MMWRadar"),
    record("rear", "1"),
)


def test_the_struct_has_all_eleven_fields():
    [found] = parse_records(SENSORS[0]).values()
    assert (*found[:4], found.hz) == (7, "0", "top", "LiDAR", 25) and found[4:10] == pytest.approx(LIDAR_VALUES)


@pytest.mark.parametrize("original", [container(*SENSORS), b"".join(SENSORS)], ids=["container", "records"])
def test_only_the_calibrated_pose_changes(tmp_path, original):
    content, start = exported("simone", rig=None, base=saved(tmp_path, original)), len(original) % 224
    changed = np.flatnonzero(np.frombuffer(content, "u1") != np.frombuffer(original, "u1")) - start - 224
    assert changed.min() >= 196 and changed.max() < 220
    assert simone_pixel(LIDAR_VALUES, struct.unpack_from(LAYOUT, content, start + 224)[4:10]) == PIXEL
    rig = imported(saved(tmp_path, content))
    assert (list(rig.cameras), rig.vehicle_id) == (["front", "rear"], "0")
    assert pixel(rig.hint("top", camera_key("front"))) == PIXEL


def test_a_new_container():
    content = exported("simone")
    lidar, camera = (struct.unpack_from(LAYOUT, content, 4 + 224 * n) for n in (0, 1))
    assert (len(content), content[0], camera[2].rstrip(b"\0"), camera[3].rstrip(b"\0")) == (
        22_404,
        2,
        b"front",
        b"Camera",
    )
    assert simone_pixel(lidar[4:10], camera[4:10]) == PIXEL


def test_the_structs_guesses_are_labelled_and_can_be_overridden(tmp_path):
    path = saved(tmp_path, record("side", "RGB", (1, 2, 3, 0, 0, 90)))
    context = ExchangeContext({"simone_angles": "degrees", "simone_y": "right", "simone_camera": "RGB"})
    assert imported(path, context=context).cameras["side"].mount @ [0, 0, 5, 1] == pytest.approx([1, -7, 3, 1])
    assert [note.split("=")[0] for note in context.notes if "guessed" in note] == ["guessed simone_lidar"]
    with pytest.raises(InputError, match="did you mean 'simone_angles'"):
        ExchangeContext({"simone_angle": "degrees"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(104), "older SimOne SDK's 104-byte"),
        (bytes(16_404), "older SimOne SDK's 164-byte"),
        (b"\xff" + container(*SENSORS)[1:], "dataSize is 255"),
        (SENSORS[0] + record("top", "LiDAR", vehicle="1"), "mainVehicleIds 0, 1: choose one"),
        (record("../x", "LiDAR"), "not a path"),
        (record("top", "LiDAR", (np.nan,) * 6), "top: the pose .* not a finite"),
    ],
    ids=range(6),
)
def test_bad_structs_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        imported(saved(tmp_path, content))


def test_an_imported_rig_is_the_cfsus_configuration(tmp_path):
    configuration = Configuration(tmp_path / "store")
    configuration.set_rig(imported(saved(tmp_path, container(*SENSORS))))
    stored = Configuration(tmp_path / "store").rig()
    assert (stored.vehicle_id, list(stored.cameras)) == ("0", ["front", "rear"])
    assert np.allclose(stored.lidars["top"].mount, rpy_pose(LIDAR_VALUES), atol=1e-6)


def test_a_vehicle_is_chosen(tmp_path):
    path = saved(tmp_path, SENSORS[0] + record("roof", "LiDAR", vehicle="1"))
    assert list(imported(path, context=ExchangeContext(vehicle="1")).lidars) == ["roof"]


AXES = ("x", "y", "z", "roll", "pitch", "yaw")


def vehicle_json():
    lens = {
        "resolutionWidth": 1280,
        "resolutionHeight": 720,
        "horizontalFOV": 90,
        "distortion": {"K4": 0.1, "P1": 0.01},
    }
    camera = {"id": "camera1", "name": "front", "category": "camera", "disabled": True, "params": lens}
    lidar = {"id": "top", "category": "lidar", "params": {"channel": 32}} | dict(zip(AXES, LIDAR_VALUES, strict=True))
    return json.dumps({"schema": "vehicle", "sensors": [camera | dict.fromkeys(AXES, 0), lidar]}, indent=4)


def test_the_vehicle_json_in_and_out(tmp_path):
    path = saved(tmp_path, vehicle_json())
    rig = imported(path)
    expected = Intrinsics(
        (1280, 720), [640, 0, 640, 0, 640, 360, 0, 0, 1], (0, 0, 0.01, 0, 0, 0.1), "rational_polynomial"
    )
    assert rig.cameras["camera1"].intrinsics.matches(expected) and rig.lidars["top"].beam == 32
    camera, lidar = json.loads(exported("simone", base=path))["sensors"]
    assert simone_pixel([lidar[axis] for axis in AXES], [camera[axis] for axis in AXES]) == PIXEL


def test_the_real_vehicle_agrees_with_the_vendors_conversion():
    rig = imported(real("formats/simone/simone_vehicle_6cam_1lidar.json"))
    table = real("formats/simone/simone_nuscenes_calibrated_sensor.json")
    rows, converted = json.loads(table.read_text())[:7], imported(table)
    assert (len(rig.cameras), len(rig.lidars)) == (len(converted.cameras), len(converted.lidars)) == (6, 1)
    for sensor in (*rig.cameras.values(), *rig.lidars.values()):
        row = min(rows, key=lambda row: np.linalg.norm(row["translation"] - sensor.mount[:3, 3]))
        theirs = pose(row["translation"], Rotation.from_quat(np.roll(row["rotation"], -1)))
        degrees, metres = distance(sensor.mount, theirs)
        assert degrees < 0.1 and metres < 0.001
        assert np.allclose((converted.cameras | converted.lidars)[row["sensor_token"][:8]].mount, theirs)
        assert not row["camera_intrinsic"] or np.allclose(sensor.intrinsics.matrix, row["camera_intrinsic"], atol=0.01)


def test_the_real_vehicle_changes_only_in_the_calibrated_pose():
    path = real("formats/simone/simone_vehicle_6cam_1lidar.json")
    content = exported("simone", [replace(RESULT, parent_id="lidar1", child_id="camera6")], base=path)
    pairs = zip(path.read_bytes().split(b","), content.split(b","), strict=True)
    assert [new.split(b'"')[1].decode() for old, new in pairs if old != new] == list(AXES)


def camera(name, position=(0, 0, 0), oriz=0, matrix=MATRIX):
    return {
        "Id": name,
        "Position": dict(zip("xyz", position, strict=True)),
        "Angle": {"orix": 0, "oriy": 0, "oriz": oriz},
        "Fov": 70,
        "IntrinsicMatrix": np.ravel(matrix).tolist(),
        "ImageW": 1280,
        "ImageH": 720,
    }


def tick():
    lights = [f"Signal_Light_{n}" for n in ("LeftBlinker", "RightBlinker", "DoubleFlash", "BrakeLight", "FrontLight")]
    vehicle = dict.fromkeys(("speed", "throttle", "brake", "steering", "length", "width", "height"), 1.0)
    gnss = dict.fromkeys(("posZ", "velX", "velY", "velZ", "oriX", "oriY"), 0) | {"posX": 100, "posY": 50, "oriZ": -270}
    ego, roadside = camera("front", (2, 0, 1), 90), camera("front", (100, 40, 6), -90, MATRIX.T)
    message = {
        "Sensor": {"egoRGBCams": [ego], "v2xCams": [roadside]},
        "PoseGnss": gnss,
        "DataMainVehicle": {"mainVehicleId": 0, "gear": 1} | vehicle | dict.fromkeys(lights, False),
        "SceneStatus": {
            "SubSceneName": "路口",
            "UsedTime": 1.0,
            "TimeLimit": 9.0,
            "EndPoint": dict.fromkeys("xyz", 1.0),
        },
    }
    return {"code": 3, "SimCarMsg": message | {"Trajectory": [], "ObstacleEntryList": [], "TrafficLightStateLists": []}}


def assert_is_the_tick(rig):
    """The vehicle heads along -y. Its camera looks to its right, and the roadside one back at it from 10 m ahead."""
    assert rig.cameras["front"].mount @ [0, 0, 5, 1] == pytest.approx([2, -5, 1, 1])
    assert rig.cameras["v2x_front"].mount @ [0, 0, 4, 1] == pytest.approx([6, 0, 6, 1])
    assert all(camera.intrinsics.matches(LENS) for camera in rig.cameras.values())


def metacar_pose(position, angles):
    return pose(position, Rotation.from_euler("xyz", -np.array(angles), degrees=True))


def metacar_pixel(position, angles, T_frame_vehicle):
    return pixel(np.linalg.inv(T_frame_vehicle @ MOUNT) @ metacar_pose(position, angles) @ OPTICAL)


BOTH = [RESULT, replace(RESULT, child_id="v2x_front")]
VEHICLE_IN_WORLD = metacar_pose([100, 50, 0], [0, 0, -270])


def test_metacar_in_and_out(tmp_path):
    path = saved(tmp_path, json.dumps(tick()))
    assert_is_the_tick(imported(path))
    message = json.loads(exported("metacar", BOTH, base=path))["SimCarMsg"]
    for [entry], frame in zip(message.pop("Sensor").values(), (np.eye(4), VEHICLE_IN_WORLD), strict=True):
        assert metacar_pixel([*entry["Position"].values()], [*entry["Angle"].values()], frame) == PIXEL
    assert message.items() <= tick()["SimCarMsg"].items()


@pytest.mark.parametrize("tool", ["simone", "metacar"])
def test_a_simulators_principal_point_stays_exact(tmp_path, tool):
    original = saved(tmp_path, vehicle_json() if tool == "simone" else json.dumps(tick()))
    corrected = saved(tmp_path, exported(tool, base=original), "corrected")
    as_rig_file = saved(tmp_path, rig_text(imported(corrected)), "rig.yaml")
    for path in (original, corrected, as_rig_file):
        lenses = [camera.intrinsics for camera in imported(path).cameras.values()]
        assert all(lens.exact_principal_point and not lens.has_nominal_principal_point for lens in lenses)


def test_metacar_without_a_pose_cannot_place_roadside_cameras(tmp_path):
    path = saved(tmp_path, json.dumps(tick()["SimCarMsg"]["Sensor"]))
    assert imported(path).cameras["v2x_front"].mount is None
    with pytest.raises(InputError, match="needs a PoseGnss"):
        exported("metacar", BOTH, base=path)


def test_metacar_guesses(tmp_path):
    other = {"metacar_angles": "+y-x+z"}
    path = saved(tmp_path, exported("metacar", assumed=other))
    assert np.allclose(imported(path, context=ExchangeContext(other)).cameras["front"].mount, MOUNT @ EXTRINSIC)
    assert not np.allclose(imported(path).cameras["front"].mount, MOUNT @ EXTRINSIC, atol=0.1)
    path = saved(tmp_path, json.dumps({"egoRGBCams": [camera("a", matrix=[640, 0, 640, 0, 360, 360, 0, 0, 1])]}))
    assert imported(path, context=(context := ExchangeContext())).cameras["a"].intrinsics.matrix[1, 1] == 360
    assert any("applied to both axes" in note for note in context.notes)
    assert (
        imported(path, context=ExchangeContext({"metacar_pixels": "square"})).cameras["a"].intrinsics.matrix[1, 1]
        == 640
    )


# Parses standard input with the vendor's library, and prints the object in the library's own spelling.
THROUGH_THE_LIBRARY = """
import dataclasses, json, sys
from metacar import models
kind, data = getattr(models, sys.argv[1]), json.load(sys.stdin)
parsed = dataclasses.asdict(models.parse_data(kind, data))
json.dump(parsed, sys.stdout, default=lambda member: member.value)
"""


def through_metacar(kind, document):
    if not find_spec("metacar"):
        pytest.skip("needs metacar 0.2.0, which `make install` adds")
    command = [sys.executable, "-I", "-c", THROUGH_THE_LIBRARY, kind]
    run = subprocess.run(command, input=json.dumps(document), capture_output=True, text=True, timeout=120, check=False)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_the_real_metacar_library_in_both_directions(tmp_path):
    as_floats = json.loads(
        json.dumps(tick()["SimCarMsg"]), parse_int=lambda n: int(n) if n in ("1280", "720") else float(n)
    )
    as_floats["DataMainVehicle"] |= {"mainVehicleId": 0, "gear": 1}
    dumped = saved(tmp_path, json.dumps(through_metacar("SimCarMsg", as_floats)))
    assert "ego_rgb_cams" in dumped.read_text()
    assert_is_the_tick(imported(dumped))
    corrected = through_metacar("SimCarMsg", json.loads(exported("metacar", BOTH, base=dumped)))["sensor"]
    fresh = through_metacar("SensorInfo", json.loads(exported("metacar")))
    placed = (
        (corrected["ego_rgb_cams"], np.eye(4)),
        (corrected["v2x_cams"], VEHICLE_IN_WORLD),
        (fresh["ego_rgb_cams"], np.eye(4)),
    )
    for [entry], frame in placed:
        assert metacar_pixel([*entry["position"].values()], [*entry["angle"].values()], frame) == PIXEL
