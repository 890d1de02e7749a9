import json
from dataclasses import replace

import numpy as np
import pytest
from held_frames import with_points
from solve.scenes import SMALL_LENS, street

from multi_sensor_calib import calibrate
from multi_sensor_calib.cli.main import main
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.formats.results_file import results_text
from multi_sensor_calib.model.pose import retract
from multi_sensor_calib.solve.drift import check


@pytest.fixture(scope="module")
def result():
    return calibrate(*street()[:2])[0]


def test_an_untouched_rig_is_aligned(result):
    assert check(*street(seed=8)[:2], [result])[0].state == "aligned"


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ((0.0105, 0, 0, 0, 0, 0), "pitch"),
        ((0, 0.35, 0, 0, 0, 0), "yaw"),
        ((0, 0, 0, 0, 0, 0.2), "along the viewing axis"),
    ],
)
def test_a_knock_is_drift_with_its_size_and_axis(result, step, words):
    [found] = check(*street(seed=8)[:2], [replace(result, extrinsic=retract(result.extrinsic, -np.array(step)))])
    assert found.state == "drifted" and words in found.message
    assert np.allclose(found.change.step, step, atol=np.repeat([0.003, 0.04], 3))


@pytest.mark.parametrize("scene", ["darkness", "ground", "corridor"])
def test_poor_scenes_are_unsure_even_after_a_knock(result, scene):
    assert check(*street(3, scene=scene, knock_deg=1.0)[:2], [result])[0].state == "unsure"


def test_results_that_cannot_be_checked_are_unsure_and_say_why(result):
    other_lens = replace(SMALL_LENS, distortion=())
    odd = replace(result, child_id="rear"), replace(result, extrinsic=None), replace(result, intrinsics=other_lens)
    checks = check(*street()[:2], odd)
    assert [one.state for one in checks] == ["unsure"] * 3
    assert all(word in one.message for one, word in zip(checks, ("rear", "failed", "intrinsics"), strict=True))


def test_the_command(result, tmp_path, capsys):
    write_capture(tmp_path / "capture", *street()[:2])
    for turn, status, state in ((0, 0, "aligned"), (0.02, 1, "drifted")):
        stored = replace(result, extrinsic=retract(result.extrinsic, turn * np.eye(6)[1]))
        (tmp_path / "results.json").write_text(results_text([stored]))
        assert main(["check", str(tmp_path / "capture"), str(tmp_path / "results.json"), "--json"]) == status
        [record] = json.loads(capsys.readouterr().out)["checks"]
        assert (record["child_id"], record["state"]) == ("front", state)


def test_scans_in_another_unit_are_named(result):
    rig, frames, _ = street()
    [found] = check(rig, with_points(frames, "top", lambda points: points * [100, 100, 100, 1]), [result])
    assert found.state == "unsure" and "centimetres" in found.message
