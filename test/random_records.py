"""Seeded random records, built from their schema so that a new field is filled without a change here."""

import dataclasses

import numpy as np

from multi_sensor_calib.model import pose
from multi_sensor_calib.model.change import Check
from multi_sensor_calib.model.config import Config
from multi_sensor_calib.model.data import Image, Scan
from multi_sensor_calib.model.keys import SENSOR_KINDS, Pair
from multi_sensor_calib.model.lens import Intrinsics
from multi_sensor_calib.model.lenses import LENS_MODELS
from multi_sensor_calib.model.records import CameraRecord
from multi_sensor_calib.model.result import Profile, Quality, Result
from multi_sensor_calib.model.rig import METHODS, Board, Camera, Lidar, Rig, Settings
from multi_sensor_calib.model.schema import schema_of


class RandomRecords:
    """Makes records in which each optional field is sometimes None, and each field with a default sometimes has it."""

    def __init__(self, seed):
        self._random = np.random.default_rng(seed)

    def make(self, record_type, **given):
        values = self._constrained(record_type) | given
        for field in schema_of(record_type, exclude=tuple(values)):
            if field.is_optional and self._sometimes():
                values[field.name] = None
            elif not (field.has_default and self._sometimes()):
                values[field.name] = self._value(field)
        return record_type(**values)

    def _constrained(self, record_type):
        """Return the fields whose values a record restricts beyond their types."""
        random = self._random
        pair_type = self._one_of([kind.pair_type for kind in SENSOR_KINDS.values()])
        if record_type in (Config, Result):
            return {"type": pair_type}
        if record_type is Check:
            return {"pair": Pair(pair_type, self._text(), self._text()), "state": self._one_of(["aligned", "unsure"])}
        if record_type is Settings:
            return {
                "method": self._one_of(METHODS),
                "sync_tolerance": self._one_of([None, 0.0, 0.005, random.random()]),
            }
        if record_type is Board:
            markers = self._one_of([{"marker": None, "dictionary": None}, {"marker": 0.01, "dictionary": self._text()}])
            return {"inner_corners": tuple(random.integers(2, 100, 2)), "square": 0.02 + random.random(), **markers}
        if record_type is Intrinsics:
            model = self._one_of(list(LENS_MODELS))
            matrix = np.triu(random.uniform(2, 50, (3, 3)))
            matrix[2, 2] = 1
            distortion = tuple(random.uniform(0.01, 0.9, len(LENS_MODELS[model].coefficient_names)))
            return {"resolution": (24, 16), "matrix": matrix, "model": model, "distortion": distortion}
        if record_type in (Camera, CameraRecord):
            return {"readout_time": self._one_of([None, 0.0, random.uniform(-0.05, 0.05)])}
        if record_type is Quality:
            is_measured = self._sometimes()
            return {
                "readout_time_s": 0.02 if is_measured else None,
                "readout_time_bound_s": 0.001 if is_measured else None,
            }
        if record_type is Profile:
            return {"offsets": tuple(random.normal(size=3)), "scores": tuple(random.random(3, np.float32))}
        if record_type is Image:
            return {"pixels": random.integers(0, 256, self._one_of([(16, 24), (16, 24, 3)]), np.uint8)}
        if record_type is Scan:
            return {"points": random.normal(size=(99, 4)), "point_times": self._one_of([None, random.random(99)])}
        if record_type is Rig:
            cameras = {self._text(): self.make(Camera) for _ in range(random.integers(3))}
            return {"cameras": cameras, "lidars": {self._text(): self.make(Lidar) for _ in range(2)}}
        return {}

    def _value(self, field):
        if field.external.is_time:
            return int(self._random.integers(1, 2**31 * 10**9 - 10**9))
        if field.external.shape:
            return self._array(field.external.shape)
        if field.is_sequence:
            return tuple(self._item(field) for _ in range(self._random.integers(3)))
        return self._item(field)

    def _item(self, field):
        if field.is_record:
            return self.make(field.base)
        if field.base is str:
            return self._text()
        if field.base is int:
            return int(self._random.integers(1, 256))
        if field.base is bool:
            return self._one_of([True, False, np.True_])
        return self._one_of([float, np.float32, np.float64])(self._random.uniform(0.01, 1))

    def _array(self, shape):
        rigid = pose.retract(np.eye(4), self._random.normal(size=6))
        return {(4, 4): rigid, (3, 3): rigid[:3, :3]}.get(shape, self._random.normal(size=np.abs(shape)))

    def _text(self):
        return f'前 "{self._random.integers(10**9)}"'

    def _one_of(self, choices):
        return choices[self._random.integers(len(choices))]

    def _sometimes(self):
        return self._random.random() < 0.25


def assert_same(expected, found, path="record"):
    """Assert that two records, or two of their fields, hold exactly the same values."""
    if dataclasses.is_dataclass(expected):
        assert type(found) is type(expected), path
        for field in dataclasses.fields(expected):
            assert_same(getattr(expected, field.name), getattr(found, field.name), f"{path}.{field.name}")
    elif isinstance(expected, dict):
        assert list(found) == list(expected), path
        for key in expected:
            assert_same(expected[key], found[key], f"{path}[{key!r}]")
    elif isinstance(expected, tuple):
        assert isinstance(found, tuple), path
        assert_same(dict(enumerate(expected)), dict(enumerate(found)), path)
    elif isinstance(expected, np.ndarray):
        assert isinstance(found, np.ndarray) and np.array_equal(found, expected), path
    else:
        assert found == expected, path
