"""The running system, watched by the monitor."""

import re
import signal
import time
from dataclasses import replace

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from calib_msgs.srv import ApplyResult, GetResult, StoreResults
from multi_sensor_calib.model.pose import distance, rigid, rotation_from_xyzw
from multi_sensor_calib.model.stamps import DAY_NS
from multi_sensor_calib.nodes.convert import result_msg
from multi_sensor_calib.simulation import simulate

FRONT = "monitor: camera front against LiDAR top"


class Watcher:
    def __init__(self, ros):
        self.ros = ros
        self.statuses = {}
        self.poses = {}
        ros.node.create_subscription(DiagnosticArray, "/diagnostics", self._note_statuses, 10)
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        ros.node.create_subscription(TFMessage, "/tf_static", self._note_links, latched)

    def _note_statuses(self, report):
        self.statuses = {status.name: status for status in report.status}

    def _note_links(self, message):
        for link in message.transforms:
            q, t = link.transform.rotation, link.transform.translation
            self.poses[link.child_frame_id] = rigid(rotation_from_xyzw((q.x, q.y, q.z, q.w)), (t.x, t.y, t.z))

    def status(self, start, name=FRONT):
        """Wait for that status to have a message with this start, and return it."""
        return self.ros.poll(
            lambda: self.statuses.get(name), lambda status: status and status.message.startswith(start)
        )

    def value(self, key):
        return {item.key: item.value for item in self.statuses[FRONT].values}.get(key, "")


def store_truth(ros, days_old=0, child_id="front"):
    result = replace(simulate().true_results()[0], vehicle_id="", parent_frame="top", child_frame=f"{child_id}_optical")
    aged = result_msg(replace(result, child_id=child_id, stamp_ns=time.time_ns() - days_old * DAY_NS))
    assert ros.call(StoreResults, "cfsu/store_results", results=[aged], apply=True).receipts[0].applied


def test_a_knocked_camera_is_reported_recalibrated_and_once_applied_corrected(ros, tmp_path):
    watcher = Watcher(ros)
    before = simulate().truth["front"]
    after = simulate().knocked("front", 1).truth["front"]
    simulator = ros.start("simulator", rate=5.0)
    for name in ("sdau", "jcu", "initiator"):
        ros.start(name)
    ros.start("cfsu", store=tmp_path)
    ros.start("monitor", period=2.0, cpu_share=1.0, recalibrate=True)
    store_truth(ros)
    store_truth(ros, child_id="absent")
    watcher.status("no data: the SDAU finds no camera 'absent'", FRONT.replace("front", "absent"))
    assert watcher.status("fine").level == DiagnosticStatus.OK

    knock = Parameter("knock_deg", value=1.0).to_parameter_msg()
    assert ros.call(SetParameters, "simulator/set_parameters", parameters=[knock]).results[0].successful
    assert watcher.status("drifted").level == DiagnosticStatus.ERROR
    waiting = ros.until(lambda: re.match(r"result (\d+) is ready to apply", watcher.value("replacement")))
    ros.until(lambda: float(watcher.value("change_deg")) == pytest.approx(1, abs=0.15))
    assert ros.call(GetResult, "cfsu/get_result", cam_id="front", lidar_id="top").result_id == 1
    assert distance(watcher.poses["front_optical"], before)[0] < 1e-4

    assert ros.call(ApplyResult, "cfsu/apply_result", result_id=int(waiting[1])).receipt.applied
    ros.until(lambda: distance(watcher.poses["front_optical"], before)[0] > 0.5)
    degrees, metres = distance(watcher.poses["front_optical"], after)
    assert degrees < 0.15
    assert metres < 0.05
    watcher.status("fine")
    assert watcher.value("result_id") == waiting[1]

    ros.kill(simulator)
    assert re.search("front|top", watcher.status("no data").message)


def test_expiry_and_missing_nodes_are_reported(ros, tmp_path):
    watcher = Watcher(ros)
    monitor = ros.start("monitor")
    assert watcher.status("no data: the CFSU has not answered", "monitor: results").level == DiagnosticStatus.STALE
    ros.start("cfsu", store=tmp_path)
    watcher.status("no data: no result is in force", "monitor: results")
    store_truth(ros, days_old=28)
    assert watcher.status("expiring").level == DiagnosticStatus.WARN
    assert watcher.value("days_left") == "2.0"
    ros.until(lambda: "also no data: sdau/get_rig is not available" in watcher.statuses[FRONT].message)
    store_truth(ros, days_old=31)
    assert watcher.status("expired").level == DiagnosticStatus.ERROR
    assert ros.kill(monitor, signal.SIGINT) == 0
