import json

import numpy as np
import pytest
from stored_results import FRONT, failure, result

from multi_sensor_calib.cli.main import main
from multi_sensor_calib.formats.results_file import read_results, results_text
from multi_sensor_calib.model.result import Quality
from multi_sensor_calib.model.rig import PoseDistance
from multi_sensor_calib.store.store import Store


@pytest.fixture
def history(tmp_path, capsys):
    def run(*arguments):
        status = main(["history", *map(str, arguments), "--store", str(tmp_path / "store")])
        return status, *capsys.readouterr()

    results = [result(stamp_ns=1_700_000_000 * 10**9), failure(), result(1.0), result(2.0)]
    (tmp_path / "new.json").write_text(results_text(results))
    status, out, _ = run("add", tmp_path / "new.json")
    assert status == 0 and "result 3 is in force" in out and "apply 4" in out
    return run


def test_the_list_shows_dates_in_utc_plus_8_and_what_is_in_force(history):
    status, out, _ = history()
    _, first, failed, third, waiting = out.splitlines()
    assert status == 0 and "2023-11-15 06:13:20 UTC+8" in first and "failed" in failed
    assert "IN FORCE, until" in third and "result 3 is in force" in waiting
    assert history("list", "--sensor", "rear")[1] == ""


def test_an_estimate_without_bounds_gives_no_change(history, tmp_path):
    doubted = Quality("scene", 1.2, 0.02, projection_deg=0.09, mount_deviation=PoseDistance(2.5, 0.04))
    (tmp_path / "more.json").write_text(results_text([result(128.0).failed("ambiguous"), result(quality=doubted)]))
    assert history("add", tmp_path / "more.json")[1].count("change from") == 1
    assert history("compare", 3, 5)[0] == 2
    assert "1.200° 0.0200 m (projection 0.090°)  2.50° and 0.040 m" in history()[1]


def test_what_is_in_force_can_be_read_as_a_results_file(history, tmp_path):
    (tmp_path / "now.json").write_text(history("--in-force", "list", "--json")[1])
    [record] = json.loads((tmp_path / "now.json").read_text())["results"]
    assert {"result_id", "in_force", "expired", "expires", "note"} < record.keys() and record["in_force"] is True
    [found] = read_results(tmp_path / "now.json")
    assert np.allclose(found.extrinsic, result(1.0).extrinsic)


def test_compare_apply_and_restore(history, tmp_path):
    assert "y +2.000°" in history("compare", 1, 4)[1]
    assert json.loads(history("apply", 4, "--json")[1])["change"]["rotation_deg"] == pytest.approx(1.0)
    assert "change from result 4: 2.000°" in history("restore", 1)[1]
    assert Store(tmp_path / "store").result_in_force(FRONT).result_id == 1
    assert "EXPIRED" in history("--in-force")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"), [(("apply", 2), "failed"), (("restore", 9), "no result 9"), (("compare", 1, 2), "estimate")]
)
def test_what_cannot_be_done_is_said(history, arguments, cause):
    status, _, error = history(*arguments)
    assert status == 2 and cause in error


def test_damage_is_reported(history, tmp_path):
    min((tmp_path / "store/results").iterdir()).write_text("{")
    status, out, error = history()
    assert status == 1 and "000001" in error and len(out.splitlines()) == 4


def test_a_mistyped_store_is_not_made(tmp_path, capsys):
    assert main(["history", "--store", str(tmp_path / "nowhere"), "apply", "1"]) == 2
    assert "nowhere" in capsys.readouterr().err and not (tmp_path / "nowhere").exists()
