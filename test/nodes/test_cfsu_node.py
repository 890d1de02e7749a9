import math
import resource
import signal
from dataclasses import replace

import numpy as np
import pytest
from cfsu_faults import kill_during_writes
from geometry_msgs.msg import TransformStamped
from stored_results import LENS, RIG, failure, result
from tf2_msgs.msg import TFMessage

from calib_msgs import msg, srv
from multi_sensor_calib.cli.main import main
from multi_sensor_calib.formats.rig_file import rig_text
from multi_sensor_calib.model import pose
from multi_sensor_calib.model.rig import Camera, Lidar, Rig
from multi_sensor_calib.nodes import convert, names
from multi_sensor_calib.nodes.common.runtime import ALL_LATCHED, LATCHED

IDS = {"cam_id": "front", "lidar_id": "top"}


class Listener:
    """Keeps the last link heard for each frame, as a tf2 buffer does."""

    def __init__(self, ros):
        self.links = {}
        ros.node.create_subscription(TFMessage, "/tf_static", self.hear, ALL_LATCHED)

    def hear(self, message):
        for link in message.transforms:
            t, q = link.transform.translation, link.transform.rotation
            rotation = pose.rotation_from_xyzw([q.x, q.y, q.z, q.w])
            self.links[link.child_frame_id] = link.header.frame_id, pose.rigid(rotation, [t.x, t.y, t.z])

    def has(self, parent, child, expected):
        found, T_found_child = self.links.get(child, ("", None))
        return found == parent and np.allclose(T_found_child, expected)


def publish_link(ros, parent, child, x=0.0, topic="/tf_static"):
    """Publish a link, and return a function that publishes it again."""
    link = TransformStamped(child_frame_id=child)
    link.header.frame_id = parent
    link.transform.translation.x = x
    publisher = ros.node.create_publisher(TFMessage, topic, LATCHED)
    publisher.publish(TFMessage(transforms=[link]))
    return lambda: publisher.publish(TFMessage(transforms=[link]))


def store(ros, *results, apply=False):
    return ros.call(srv.StoreResults, names.STORE_RESULTS, results=list(map(convert.result_msg, results)), apply=apply)


def children(ros, **query):
    reply = ros.call(srv.GetConfig, names.GET_CONFIG, **query)
    return reply.error.code or [config.cam_id or config.child_lidar_id for config in reply.configs]


@pytest.fixture
def cfsu(ros, tmp_path):
    (tmp_path / "rig.yaml").write_text(rig_text(RIG))
    return ros.start("cfsu", store=tmp_path / "store", rig=tmp_path / "rig.yaml")


def test_configurations_and_the_rig(ros, cfsu):
    assert children(ros) == ["front", "rear"] and children(ros, type="1_1") == ["side"]
    assert children(ros, type="all", lidar_id="top") == ["front", "rear", "side"]
    assert (children(ros, cam_id="nope"), children(ros, cam_id="../x")) == ("not_found", "bad_request")

    config = msg.Config(cam_id="1", lidar_id="1", time_to_live=7)
    stored = ros.call(srv.SetConfig, names.SET_CONFIG, config=config).config
    assert stored.timestamp.sec > 0 and ros.call(srv.GetConfig, names.GET_CONFIG, cam_id="1").configs == [stored]
    config.hint = [math.nan] * 16
    assert "hint" in ros.call(srv.SetConfig, names.SET_CONFIG, config=config).error.message
    assert not ros.call(srv.DeleteConfig, names.DELETE_CONFIG, **IDS).error.code
    assert children(ros) == ["rear", "1"]

    mounted = Rig({"前": Camera(LENS, mount=result().extrinsic)}, {"顶": Lidar(mount=np.eye(4))})
    assert not ros.call(srv.SetRig, names.SET_RIG, rig=convert.rig_msg(mounted)).error.code
    [imported] = ros.call(srv.GetConfig, names.GET_CONFIG, cam_id="前").configs
    assert np.allclose(imported.hint, result().extrinsic.ravel())

    ros.node.create_publisher(msg.Rig, names.FOUND_RIG, LATCHED).publish(convert.rig_msg(Rig({"live": Camera()}, {})))
    ros.until(lambda: "live" in children(ros))
    assert [one.sensor_id for one in ros.call(srv.GetRig, names.GET_RIG).rig.cameras] == ["前", "live"]
    assert ros.kill(cfsu, signal.SIGINT) == 0 and "Traceback" not in ros.log(cfsu)


def test_the_history_and_any_pairs_transform(ros, cfsu, tmp_path):
    listener = Listener(ros)
    rear = result(180.0, days_old=31, child_id="rear")
    assert ros.call(srv.GetResult, names.GET_RESULT, **IDS).error.code == "not_found"
    receipts = store(ros, result(), failure(), result(1.0), rear).receipts
    assert [receipt.applied for receipt in receipts] == [True, False, False, True]
    assert receipts[2].change.rotation_deg == pytest.approx(1.0)
    ros.until(lambda: listener.has("top", "front", result().extrinsic) and listener.has("top", "rear", rear.extrinsic))
    assert ros.call(srv.GetResult, names.GET_RESULT, cam_id="rear", lidar_id="top").expired

    records = ros.call(srv.ListResults, names.LIST_RESULTS, cam_id="front").records
    assert [(record.result_id, record.in_force) for record in records] == [(1, True), (2, False), (3, False)]
    change = ros.call(srv.CompareResults, names.COMPARE_RESULTS, from_id=1, to_id=3).change
    assert np.degrees(change.step[1]) == pytest.approx(1.0)
    between = ros.call(srv.GetTransform, names.GET_TRANSFORM, parent_id="front", child_id="rear")
    assert np.allclose(between.extrinsic, np.diag([-1, 1, -1, 1]).ravel()) and between.expired
    assert between.rotation_deg == pytest.approx(0.1 * 2**0.5)
    assert not ros.call(srv.GetTransform, names.GET_TRANSFORM, parent_id="front", child_id="top").expired

    assert "failed" in ros.call(srv.ApplyResult, names.APPLY_RESULT, result_id=2).error.message
    assert ros.call(srv.ApplyResult, names.APPLY_RESULT, result_id=3).receipt.applied
    ros.until(lambda: listener.has("top", "front", result(1.0).extrinsic))
    assert main(["history", "restore", "1", "--store", str(tmp_path / "store")]) == 0
    ros.until(lambda: listener.has("top", "front", result().extrinsic))

    other_lens = Rig({"front": Camera(replace(LENS, resolution=(128, 96)))}, {})
    ros.node.create_publisher(msg.Rig, names.FOUND_RIG, LATCHED).publish(convert.rig_msg(other_lens))
    ros.until(lambda: listener.links["front"][0] != "top")
    assert "intrinsics" in ros.call(srv.GetResult, names.GET_RESULT, **IDS).error.message

    singular = convert.result_msg(result())
    singular.extrinsic = [0.0] * 15 + [1.0]
    assert "extrinsic" in ros.call(srv.StoreResults, names.STORE_RESULTS, results=[singular]).error.message


def test_tf_fits_a_tree_that_is_there_and_one_that_comes_later(ros, cfsu):
    listener = Listener(ros)
    T_top_front, T_top_rear = result().extrinsic, result(180.0).extrinsic
    publish_link(ros, "front_link", "front", x=0.02)
    store(ros, result(), result(180.0, child_id="rear"))
    ros.until(lambda: listener.has("top", "front_link", T_top_front @ pose.rigid(translation=(-0.02, 0, 0))))
    assert listener.links["front"][0] == "front_link" and listener.has("top", "rear", T_top_rear)

    publish_link(ros, "base_link", "top")
    publish_link(ros, "base_link", "front_link")
    ros.until(lambda: listener.has("top", "front_calibrated", T_top_front))
    assert listener.links["front_link"][0] == "base_link" and "already joins" in ros.log(cfsu)
    assert "front_calibrated" in ros.call(srv.ListResults, names.LIST_RESULTS, in_force_only=True).records[0].note

    again = publish_link(ros, "gimbal", "rear", topic="/tf")
    ros.until(lambda: again() or listener.has("top", "rear_calibrated", T_top_rear))
    late = Listener(ros)
    ros.until(lambda: "rear_calibrated" in late.links)
    assert "rear" not in late.links


def test_a_disk_that_takes_no_more_and_a_damaged_file(ros, cfsu, tmp_path):
    store(ros, result(), result(child_id="rear"))
    unlimited = resource.prlimit(cfsu.pid, resource.RLIMIT_FSIZE, (600, resource.RLIM_INFINITY))
    assert store(ros, result(1.0), apply=True).error.code == "storage"
    resource.prlimit(cfsu.pid, resource.RLIMIT_FSIZE, unlimited)
    assert ros.call(srv.GetResult, names.GET_RESULT, **IDS).result_id == 1

    damaged = max((tmp_path / "store/results").iterdir())
    damaged.write_text("")
    ros.until(lambda: damaged.name in ros.log(cfsu))
    listed = ros.call(srv.ListResults, names.LIST_RESULTS)
    assert len(listed.records) == 1 and damaged.name in listed.problems[0]
    assert store(ros, result(1.0), apply=True).receipts[0].result_id == 3 and damaged.exists()


def test_ctrl_c_is_clean_while_requests_are_being_decoded(ros, tmp_path):
    refused = [msg.Result()] * 300
    for name in ("a", "b", "c"):
        process = ros.start("cfsu", namespace=name, store=tmp_path / name)
        pending = [ros.send(srv.StoreResults, f"/{name}/{names.STORE_RESULTS}", results=refused) for _ in range(10)]
        ros.outcome(pending[0])
        assert ros.kill(process, signal.SIGINT) == 0 and "Traceback" not in ros.log(process)


def test_acknowledged_writes_survive_kills(ros, tmp_path):
    acknowledged, _ = kill_during_writes(ros, tmp_path / "store", kills=3)
    assert acknowledged >= 6


def test_a_second_stereo_camera_places_its_frame_at_the_first_ones_centre(ros, cfsu):
    listener, offset = Listener(ros), pose.rigid(translation=(-0.3, 0, 0))
    right = result(child_frame="left_optical", intrinsics=replace(LENS, frame_offset=offset))
    assert store(ros, right).receipts[0].applied
    ros.until(lambda: listener.has("top", "left_optical", right.extrinsic @ offset))
    in_force = ros.call(srv.GetResult, names.GET_RESULT, **IDS).result
    assert np.allclose(convert.result_from(in_force).extrinsic, right.extrinsic)
