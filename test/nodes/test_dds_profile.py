"""Our Fast DDS profile beside the user's own, in a network namespace that has no link to anything else."""

import os
import subprocess
import sys

import pytest
import two_hosts

from multi_sensor_calib.nodes.common import dds

pytestmark = pytest.mark.skipif(not two_hosts.is_possible(), reason="needs the right to make network namespaces")

LOOPBACK_ONLY = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors><transport_descriptor>
    <transport_id>{transport}</transport_id><type>UDPv4</type>
    <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="{participant}" is_default_profile="true"><rtps>
    <userTransports><transport_id>{transport}</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
  </rtps></participant>
  <data_writer profile_name="writer" is_default_profile="true"/>
</profiles>
"""
LIST_SOCKETS = """
import subprocess, rclpy
from multi_sensor_calib.nodes.common import dds
with dds.profile():
    rclpy.init()
    node = rclpy.create_node("probe")
subprocess.run(["ss", "--udp", "--listening", "--numeric", "--no-header"], check=True)
"""
DISCOVERY_GROUP = "239.255.0.1"


def bound_addresses(folder):
    """Start a node in this folder, and return the addresses of its UDP sockets."""
    environment = {name: value for name, value in os.environ.items() if name not in dds.USER_SETTINGS_VARIABLES}
    environment |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_HOME": str(folder)}
    command = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "-", sys.executable, "-c", LIST_SOCKETS]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    assert "XMLPARSER" not in done.stdout + done.stderr
    return {line.split()[3].rpartition(":")[0] for line in done.stdout.splitlines()} - {DISCOVERY_GROUP}


@pytest.mark.parametrize(("transport", "participant"), [("udp", "mine"), ("mine", "node")])
def test_the_users_loopback_whitelist_stands(tmp_path, transport, participant):
    profile = LOOPBACK_ONLY.format(transport=transport, participant=participant)
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").write_text(profile)
    assert bound_addresses(tmp_path) == {"127.0.0.1"}


def test_without_a_whitelist_every_interface_is_served(tmp_path):
    assert "0.0.0.0" in bound_addresses(tmp_path)
