import numpy as np
import pytest
import two_hosts

from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.simulation import Scenario, simulate


@pytest.mark.skipif(not two_hosts.is_possible(), reason="needs the right to make network namespaces")
def test_the_sdau_and_the_jcu_work_across_a_link_that_drops_and_returns(ros):
    simulation = simulate(frames=3, scenario=Scenario(neighbours=False))
    write_capture(ros.folder / "capture", simulation.rig, simulation.frames)
    with two_hosts.TwoHosts(ros, ros.folder / "capture") as hosts:
        hosts.wait_until_ready()
        hosts.link("down")
        assert "cfsu/get_config" in hosts.exchanges(3)["error"]
        hosts.link("up")
        answer = ros.until(lambda: not (answer := hosts.exchanges(3))["error"] and answer)
    degrees, metres = distance(np.array(answer["estimate"]), simulation.truth["front"])
    assert degrees < 0.5 and metres < 0.15
