import errno
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from stored_results import FRONT, LENS, RIG, failure, result

from multi_sensor_calib.model.config import Config
from multi_sensor_calib.model.errors import InputError, ServiceError
from multi_sensor_calib.model.pose import rigid
from multi_sensor_calib.model.rig import Camera, Lidar, Rig
from multi_sensor_calib.store import files
from multi_sensor_calib.store.store import Store

LONGER = replace(LENS, matrix=LENS.matrix * [[2], [2], [1]])


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "store")
    store.configuration.set_rig(RIG)
    return store


def in_force(store):
    """As another process sees it."""
    return [record.result_id for record in Store(store.folder).in_force().values()]


def test_only_the_first_pass_comes_into_force_by_itself(store):
    failed, first, second, failed_again = store.add([failure(), result(), result(1.0), failure()])
    assert [receipt.applied for receipt in (failed, first, second, failed_again)] == [False, True, False, False]
    assert "apply 3" in second.message and "UTC+8" in second.message
    assert (second.previous_id, second.change.rotation_deg) == (2, pytest.approx(1.0))
    assert second.change.rotation_bound_deg == pytest.approx(0.1 * 2**0.5)
    assert [record.in_force for record in store.history()] == [False, True, False, False]


def test_apply_replaces_and_restores_but_never_with_a_failure(store):
    store.add([result()])
    assert [receipt.applied for receipt in store.add([result(1.0), failure()], apply=True)] == [True, False]
    assert in_force(store) == [2]
    with pytest.raises(InputError, match="failed"):
        store.apply(3)
    with pytest.raises(ServiceError, match="no result 9"):
        store.apply(9)
    assert store.apply(1).change.rotation_deg == pytest.approx(1.0)
    assert in_force(store) == [1]


def test_an_expired_result_stays_in_force_until_the_next_pass(store):
    store.add([result(days_old=29.9)])
    assert not store.result_in_force(FRONT).expired
    store.configuration.set_config(Config("top", "front", time_to_live=29))
    assert store.result_in_force(FRONT).expired
    assert [receipt.applied for receipt in store.add([failure(), result(1.0)])] == [False, True]


@pytest.mark.parametrize(("changes", "cause"), [({"vehicle_id": "B"}, "vehicle_id"), ({"intrinsics": LONGER}, "intr")])
def test_a_result_for_something_else_is_never_in_force(store, changes, cause):
    [receipt] = store.add([result(**changes)], apply=True)
    assert not receipt.applied and cause in receipt.message
    with pytest.raises(InputError, match=cause):
        store.apply(1)
    with pytest.raises(ServiceError, match=cause):
        store.result_in_force(FRONT)


def test_a_result_goes_out_of_force_with_its_vehicle_or_camera(store):
    store.add([result()])
    for other in (replace(RIG, vehicle_id="B"), replace(RIG, cameras={"front": Camera(LONGER)})):
        store.configuration.set_rig(other)
        assert in_force(store) == []
    store.configuration.set_rig(RIG)
    assert in_force(store) == [1]
    store.configuration.observe(replace(RIG, cameras={"front": Camera(LONGER)}))
    assert not store.in_force() and "SDAU" in store.history()[0].note
    assert len(list((store.folder / "old_rigs").iterdir())) == 3


def test_a_result_from_undistorted_images_is_of_the_same_camera(store):
    fisheye = replace(LENS, model="equidistant", distortion=(0.1, 0, 0, 0))
    store.configuration.set_rig(replace(RIG, cameras={"front": Camera(fisheye)}))
    assert store.add([result()])[0].applied


def test_configurations_follow_the_rig_unless_set_or_deleted(store):
    def listed():
        return {config.child_id: (config.type, config.time_to_live) for config in Store(store.folder).configs()}

    assert listed() == {"front": ("0_1", 30), "rear": ("0_1", 30), "side": ("1_1", 30)}
    store.add([result(), result(child_id="rear")])
    store.configuration.set_config(Config("top", "front", time_to_live=7))
    store.delete_config(("0_1", "top", "rear"))
    store.configuration.set_rig(replace(RIG, time_to_live=90))
    assert listed() == {"front": ("0_1", 7), "side": ("1_1", 90)}
    assert in_force(store) == [1] and len(store.history()) == 2
    with pytest.raises(ServiceError, match="rear"):
        store.delete_config(("0_1", "top", "rear"))


def test_the_result_in_force_is_the_hint_unless_a_later_one_is_set(store):
    store.add([result(days_old=1)])
    assert np.allclose(store.configs()[0].hint, result().extrinsic)
    assert np.allclose(store.rig().cameras["front"].hint, result().extrinsic)
    store.configuration.set_config(Config("top", "front", hint=np.eye(4)))
    assert np.array_equal(store.configs()[0].hint, np.eye(4))


def test_what_the_sdau_sees_fills_in_the_rig(store):
    store.configuration.observe(Rig({"front": Camera(frame="optical"), "new": Camera()}, {"other": Lidar()}))
    rig = store.rig()
    assert (rig.root, list(rig.cameras), rig.cameras["front"].frame) == ("top", ["front", "rear", "new"], "optical")
    assert rig.cameras["front"].intrinsics.matches(LENS)


def test_a_rig_that_could_not_be_used_is_not_stored(store):
    far = {name: rigid(translation=(x, 0, 0)) for name, x in (("east", 9e6), ("west", -9e6))}
    with pytest.raises(InputError, match="hint"):
        store.configuration.set_rig(Rig({}, {name: Lidar(mount=mount) for name, mount in far.items()}))
    assert list(store.rig().lidars) == list(RIG.lidars)


def test_a_restart_with_the_same_rig_undoes_nothing(store):
    store.configuration.adopt(RIG)
    store.configuration.set_rig(replace(RIG, vehicle_id="set since"))
    store.configuration.adopt(RIG)
    assert store.rig().vehicle_id == "set since"
    store.configuration.adopt(replace(RIG, vehicle_id="edited"))
    assert store.rig().vehicle_id == "edited"


@pytest.mark.parametrize("folder", ["results", "applied"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:100],
        lambda text: b"\0" * len(text),
        lambda text: text.replace(b'"stamp_ns": 1', b'"stamp_ns": 2'),
        lambda text: text.replace(b'"format": 2', b'"format": 3'),
        lambda text: text.replace(b'"format": 2', b'"format": 1'),
    ],
)
def test_a_damaged_file_is_reported_and_left_and_brings_no_old_result_back(store, folder, damage):
    store.add([result(child_id="rear"), result(), result(1.0)], apply=True)
    path = max((store.folder / folder).iterdir())
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert in_force(store) == [1]
    [problem] = store.problems()
    assert str(path) in problem
    assert store.add([result(2.0)])[0].applied and in_force(store) == [1, 4]
    assert path.read_bytes() == damaged


def test_the_id_of_a_removed_result_is_not_given_again(store):
    store.add([result()])
    next((store.folder / "results").iterdir()).unlink()
    assert store.add([failure()])[0].result_id == 2
    assert "000001" in store.problems()[0]


def test_a_mistake_in_the_rig_is_reported_and_loses_nothing(store):
    store.add([result()])
    (store.folder / "rig.yaml").write_text("camreas: {}")
    assert store.in_force() and "camreas" in store.problems()[0]
    restarted = Store(store.folder)
    assert not restarted.add([result(1.0)], apply=True)[0].applied
    assert len(restarted.history()) == 2 and not restarted.in_force()
    restarted.configuration.set_rig(RIG)
    assert in_force(store) == [1]
    assert [path.read_text() for path in (store.folder / "old_rigs").iterdir()] == ["camreas: {}"]


@pytest.mark.parametrize("failing_sync", range(4))
def test_a_full_disk_is_an_error_that_damages_nothing(store, monkeypatch, failing_sync):
    store.add([result()])
    syncs = iter(range(failing_sync))

    def sync(descriptor):
        if next(syncs, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(ServiceError, match="No space"):
        patch.setattr(os, "fsync", sync)
        store.add([result(1.0)], apply=True)
    assert in_force(store) == [2 if failing_sync == 3 else 1]
    assert not store.problems(whole_history=True) and not list(store.folder.rglob(".draft"))


def test_two_writers_lose_nothing(store):
    script = "import sys, stored_results as s, multi_sensor_calib.store.store as m; store = m.Store(sys.argv[1]); "
    script += "input(); print([store.add([s.result()])[0].result_id for _ in range(40)])"
    command, pipes = [sys.executable, "-c", script, store.folder], {"stdin": -1, "stdout": -1}
    writers = [subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes) for _ in range(2)]
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    ids = [number for writer in writers for number in json.loads(writer.communicate(timeout=120)[0])]
    assert sorted(ids) == [record.result_id for record in store.history()] == list(range(1, 81))
    assert len(list((store.folder / "applied").iterdir())) == 1


def test_a_stalled_writer_is_an_error_and_stops_no_reader(store, monkeypatch):
    monkeypatch.setattr(files, "LOCK_WAIT_S", 0.05)
    with files.writing(store.folder), pytest.raises(ServiceError, match="another process"):
        assert store.configs()
        store.add([result()])
