"""A further kind of sensor is one more row, and is taken for neither a camera nor a LiDAR."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pytest

from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.keys import SENSOR_KINDS, Pair, SensorKey, SensorKind, camera_key, lidar_key
from multi_sensor_calib.model.overlay import overlaid_rig
from multi_sensor_calib.model.pose import rigid
from multi_sensor_calib.model.rig import Camera, Lidar, Rig, Sensor

IMU = SensorKey("2", "a")


@dataclass(frozen=True, eq=False)
class RigWithImus(Rig):
    imus: Mapping[str, Sensor] = field(default_factory=dict)


@pytest.fixture
def rig(monkeypatch):
    monkeypatch.setitem(SENSOR_KINDS, "2", SensorKind("2", "IMU", "2_1", "imu_id", "imu", "imus", "inertial"))
    return RigWithImus({"c": Camera()}, {"a": Lidar(), "b": Lidar()}, imus={"a": Sensor(topic="/imu")})


def test_a_pair_of_a_new_kind_has_its_own_type_and_names(rig):
    pair = Pair.of("a", IMU)
    pair.check()
    assert (pair.type, pair.child, pair.id_fields) == ("2_1", IMU, {"lidar_id": "a", "imu_id": "a"})
    assert str(pair) == "IMU 'a' against LiDAR 'a'" and not (IMU.is_camera or IMU.is_lidar)
    with pytest.raises(InputError, match="type '3_1' must be"):
        Pair("3_1", "a", "b").check()


def test_a_rig_keeps_a_new_kind_apart(rig):
    assert rig.children == [camera_key("c"), lidar_key("b"), IMU]
    assert IMU in rig and SensorKey("2", "b") not in rig and rig.sensor(IMU).topic == "/imu"
    assert [rig.tf_frame(key) for key in rig.sensors] == ["c", "lidar_a", "b", "imu_a"]
    pose = rigid(translation=(1, 2, 3))
    hinted = rig.with_hints({IMU: pose})
    assert np.array_equal(hinted.hint("a", IMU), pose) and hinted.lidars["a"].hint is None
    assert hinted.only([], ["b"]).sensor(IMU).hint is None
    merged = overlaid_rig(rig, RigWithImus({}, {}, imus={"a": Sensor(frame="imu_link")}))
    assert (merged.sensor(IMU).topic, merged.tf_frame(IMU), merged.root) == ("/imu", "imu_link", "a")
