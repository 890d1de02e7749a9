import numpy as np
import pytest

from multi_sensor_calib.model.change import Check
from multi_sensor_calib.model.history import Record
from multi_sensor_calib.model.keys import Pair
from multi_sensor_calib.model.result import Quality, Result
from multi_sensor_calib.model.stamps import DAY_NS
from multi_sensor_calib.nodes.monitor.health import Health


def health(*states, day=0):
    watched = Health(Record(1, Result("top", "front", np.eye(4), Quality("scene"), 0), True, False, 30 * DAY_NS))
    for state in states:
        watched.add_check(Check(Pair("0_1", "top", "front"), state, f"it is {state}"), day * DAY_NS)
    return watched


@pytest.mark.parametrize(
    ("checks", "day", "expected"),
    [
        ((), 1, "no data"),
        (("unsure",), 1, "no data"),
        (("aligned",), 1, "fine"),
        (("aligned", "unsure"), 1, "fine"),
        (("drifted", "unsure"), 1, "drifted"),
        (("drifted", "aligned"), 1, "fine"),
        (("aligned",), 28, "expiring"),
        (("aligned",), 30, "expired"),
        (("drifted",), 31, "drifted"),
    ],
)
def test_states(checks, day, expected):
    assert health(*checks, day=day).state(day * DAY_NS)[0] == expected


def test_a_confirmation_does_not_outlast_a_day_of_poor_scenes():
    assert health("aligned", "unsure").state(DAY_NS) == ("no data", "it is unsure")


def test_silence_hides_no_alarm():
    fine, drifted = health("aligned"), health("drifted")
    fine.no_data_reason = drifted.no_data_reason = "no image"
    assert fine.state(0) == ("no data", "no image")
    assert drifted.state(0)[0] == "drifted"
    assert fine.state(40 * DAY_NS)[0] == "expired"
