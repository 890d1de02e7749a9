"""Stores that each format's release wrote still open, whole, and every field of a record is stored."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from random_records import RandomRecords, assert_same
from stored_results import FRONT, FULL_CONFIGS, FULL_RESULTS, result

from multi_sensor_calib.model.config import Config
from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.result import Diagnostics, FrameResidual, Quality, Result
from multi_sensor_calib.store.store import Store

DIAGNOSTICS = Diagnostics("global", 9.5, 1.4, "clockwise", "px", (FrameResidual("a", 0.8),), ("restarts=2",))


def copy_of(name, tmp_path):
    return Store(shutil.copytree(Path(__file__).with_name(name), tmp_path / "store"))


def test_a_store_of_format_1_opens(tmp_path):
    store = copy_of("format_1", tmp_path)
    assert not store.problems(whole_history=True)
    assert [(record.result.passed, record.in_force) for record in store.history()] == [
        (True, False),
        (False, False),
        (True, True),
        (True, True),
    ]
    record = store.result_in_force(FRONT)
    assert np.allclose(record.result.extrinsic, result(1.0).extrinsic) and record.result.vehicle_id == "皖A·001"
    assert {config.child_id: config.time_to_live for config in store.configs()} == {"front": 7, "side": 30}
    assert store.apply(1).applied


@pytest.mark.parametrize(("name", "diagnostics"), [("format_1_full", None), ("format_2_full", DIAGNOSTICS)])
def test_every_field_of_an_earlier_store_is_read_and_the_store_keeps_working(tmp_path, name, diagnostics):
    store = copy_of(name, tmp_path)
    files = {path: path.read_bytes() for path in store.folder.rglob("*.json")}
    assert not store.problems(whole_history=True)
    for expected, record in zip(FULL_RESULTS, store.history(), strict=True):
        assert_same(replace(expected, quality=replace(expected.quality, diagnostics=diagnostics)), record.result)
    for expected, config in zip(FULL_CONFIGS, store.configuration.configs().values(), strict=True):
        assert config.stamp_ns > 0
        assert_same(replace(expected, stamp_ns=config.stamp_ns), config)
    assert [record.in_force for record in store.history()] == [True, False, True]

    [receipt] = store.add([result(vehicle_id="皖A")], apply=True)
    assert (receipt.result_id, receipt.applied, receipt.previous_id) == (4, True, 1)
    assert store.apply(1).applied and Store(store.folder).result_in_force(FRONT).result_id == 1
    assert all(path.read_bytes() == content for path, content in files.items())


def test_random_records_survive(tmp_path):
    for seed in range(40):
        store = Store(tmp_path / str(seed))
        stored = RandomRecords(seed).make(Result)
        config = store.configuration.set_config(RandomRecords(seed).make(Config))
        store.add([stored])
        reopened = Store(store.folder)
        assert_same(stored, reopened.result(1))
        assert_same(config, reopened.configuration.configs()[config.pair])


def test_a_file_may_be_indented(tmp_path):
    store = copy_of("format_2_full", tmp_path)
    for path in store.folder.rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_bytes()), indent=2), newline="\r\n")
    assert not store.problems(whole_history=True) and len(store.in_force()) == 2


@pytest.mark.parametrize(("field", "bad"), [("rotation_deg", np.nan), ("covariance", np.full((6, 6), np.inf))])
def test_what_could_not_be_read_back_is_not_stored(tmp_path, field, bad):
    with pytest.raises(InputError, match=field):
        Store(tmp_path).add([result(quality=Quality("scene", **{field: bad}))])
    assert not Store(tmp_path).history()
