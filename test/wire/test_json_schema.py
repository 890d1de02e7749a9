"""Every field of every record survives JSON, and a new field needs no code in wire/."""

import json
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pytest
from random_records import RandomRecords, assert_same

from multi_sensor_calib.formats.results_file import read_results, results_text
from multi_sensor_calib.model.config import Config
from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.model.history import Receipt
from multi_sensor_calib.model.lens import Intrinsics
from multi_sensor_calib.model.records import CameraRecord, LidarRecord
from multi_sensor_calib.model.result import Diagnostics, Quality, Result
from multi_sensor_calib.model.rig import Rig
from multi_sensor_calib.model.schema import Bound, External
from multi_sensor_calib.wire import documents, rig_tables, sensor_tables, tables
from multi_sensor_calib.wire.fields import from_table, to_table

SEEDS = range(40)
TABLES = {
    Result: (tables.result_table, tables.read_result),
    Config: (tables.config_table, tables.read_config),
    Receipt: (rig_tables.receipt_table, rig_tables.read_receipt),
    CameraRecord: (sensor_tables.camera_table, sensor_tables.read_camera),
    LidarRecord: (sensor_tables.lidar_table, sensor_tables.read_lidar),
}


def through_the_wire(table):
    return documents.decode(b"".join(map(bytes, documents.encode(table))))


@pytest.mark.parametrize("record_type", TABLES)
def test_random_records_survive(record_type):
    write, read = TABLES[record_type]
    for seed in SEEDS:
        record = RandomRecords(seed).make(record_type)
        assert_same(record, read(through_the_wire(write(record))))


def test_a_random_rig_survives_but_for_its_topics():
    for seed in SEEDS:
        rig = RandomRecords(seed).make(Rig)
        table = through_the_wire(rig_tables.rig_table(rig))
        cameras = {name: replace(one, topic="", info_topic="", rectified=None) for name, one in rig.cameras.items()}
        lidars = {name: replace(one, topic="") for name, one in rig.lidars.items()}
        table["lidars"][0]["topic"] = "/ignored"
        assert_same(replace(rig, cameras=cameras, lidars=lidars), rig_tables.read_rig_table(table))


def test_random_results_survive_a_results_file(tmp_path):
    results = tuple(RandomRecords(seed).make(Result) for seed in SEEDS)
    assert any(result.quality.diagnostics and result.quality.diagnostics.residuals for result in results)
    (tmp_path / "results.json").write_text(results_text(results))
    assert_same(results, tuple(read_results(tmp_path / "results.json")))


def test_a_result_without_diagnostics_is_read():
    table = tables.result_table(RandomRecords(0).make(Result))
    del table["quality"]["diagnostics"]
    assert tables.read_result(table).quality.diagnostics is None


def test_a_diagnostic_that_is_not_finite_is_null():
    table = to_table(Diagnostics(significance=np.float32("nan"), peak_ratio=np.inf))
    assert json.loads(json.dumps(table, allow_nan=False))["peak_ratio"] is None


@dataclass(frozen=True, eq=False)
class ExtendedQuality(Quality):
    line_delay_bound_s: Bound | None = None
    refined: Intrinsics | None = None
    gravity: Annotated[np.ndarray, External(shape=(3,))] | None = None
    moved_ns: Annotated[int, External("moved", is_time=True)] | None = None


def test_new_fields_are_carried_and_checked_by_name():
    for seed in SEEDS:
        quality = RandomRecords(seed).make(ExtendedQuality)
        assert_same(quality, from_table(through_the_wire(to_table(quality)), ExtendedQuality))
    for field, bad in {"line_delay_bound_s": -1, "refined": {"model": 1}, "gravity": [1], "moved": "noon"}.items():
        with pytest.raises(InputError, match=field):
            from_table({"method": "scene", field: bad}, ExtendedQuality)
