import numpy as np
import pytest
import two_hosts

from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.simulation import Scenario, simulate

pytestmark = pytest.mark.skipif(not two_hosts.is_possible(), reason="needs the right to make network namespaces")


@pytest.fixture
def truth(ros):
    """Write the capture that the vehicle serves, and return its camera's true pose."""
    simulation = simulate(frames=3, scenario=Scenario(neighbours=False))
    write_capture(ros.folder / "capture", simulation.rig, simulation.frames)
    return simulation.truth["front"]


def test_the_sdau_and_the_jcu_work_across_a_link_that_drops_and_returns(ros, truth):
    with two_hosts.TwoHosts(ros, ros.folder / "capture") as hosts:
        hosts.wait_until_ready()
        assert "refused" in hosts.exchanges(3, "vehicle")["error"], "by default the bridge listens on loopback alone"
        hosts.link("down")
        assert "cfsu/get_config" in hosts.exchanges(3)["error"]
        hosts.link("up")
        answer = ros.poll(lambda: hosts.exchanges(3), lambda answer: not answer["error"])
    degrees, metres = distance(np.array(answer["estimate"]), truth)
    assert degrees < 0.5 and metres < 0.15


@pytest.mark.parametrize("allowed", ["vehicle", "workstation"])
def test_another_host_is_served_only_if_it_is_listed(ros, truth, allowed):
    options = "--host", two_hosts.address_of("workstation"), "--allow", two_hosts.address_of(allowed)
    with two_hosts.TwoHosts(ros, ros.folder / "capture", *options) as hosts:
        hosts.wait_until_ready()
        answer = hosts.exchanges(3, "vehicle")
    if allowed == "vehicle":
        assert distance(np.array(answer["estimate"]), truth)[0] < 0.5
    else:
        assert answer["error"] == f"{two_hosts.address_of('vehicle')} is not in the bridge's `allow` list"
