"""A field that is added to a dataclass of the rig must be read and written with no change in formats/."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec
import numpy as np
import pytest

from multi_sensor_calib import Settings
from multi_sensor_calib.formats.dataclass_io import changed_fields, read_record
from multi_sensor_calib.formats.documents import dump_yaml, parse_yaml
from multi_sensor_calib.model.errors import InputError


@dataclass(frozen=True)
class Shutter:
    line_delay: float
    rolling: bool = False


@dataclass(frozen=True)
class Extended(Settings):
    frames: int | None = None
    label: str = ""
    stamp_at: Literal["start", "end"] = "start"
    share: Annotated[float, msgspec.Meta(le=1)] = 0.0
    shutters: tuple[Shutter, ...] = ()
    gains: tuple[float, ...] = ()
    ignore: tuple[str, ...] = field(default_factory=tuple)
    shutter: Shutter | None = None
    lever_arm: np.ndarray | None = None


def read(text):
    return read_record(Extended, parse_yaml(text.encode()), "settings")


def test_new_fields_are_typed_by_their_annotations():
    record = read(
        "{frames: 010, label: 010, stamp_at: end, share: .5, gains: [1., .5], ignore: [a, 1], lever_arm: 1 2 3,"
        " shutter: {line_delay: 1e-5, rolling: Yes}, sync_tolerance: 0}"
    )
    assert (record.frames, record.label, record.stamp_at, record.share) == (10, "010", "end", 0.5)
    assert (record.gains, record.ignore, record.lever_arm.tolist()) == ((1, 0.5), ("a", "1"), [1, 2, 3])
    assert (record.shutter, record.sync_tolerance) == (Shutter(1e-5, True), 0)


@pytest.mark.parametrize("seed", range(10))
def test_what_is_written_is_read_back(seed):
    rng = np.random.default_rng(seed)
    record = Extended(
        frames=int(rng.integers(-(10**12), 10**12)),
        label=str(rng.choice(["", "no", "1e3", "~", "a: b", "前\t视"])),
        shutters=tuple(Shutter(delay) for delay in rng.random(seed % 3)),
        gains=tuple(rng.normal(size=seed) * 10.0 ** rng.integers(-20, 20, seed)),
        shutter=Shutter(rng.normal(), bool(rng.integers(2))),
    )
    assert read(dump_yaml(changed_fields(record))) == record


def test_defaults_are_not_written():
    assert changed_fields(Extended(frames=0)) == {"frames": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stamp_at: middle", "settings: stamp_at: .*'middle'"),
        ("share: 2", "settings: share: expected `float` <= 1"),
        ("gains: [1, two]", "settings: gains: 'two' is not a number"),
        ("shutter: {rolling: on}", "settings: shutter: line_delay is missing"),
        ("shutter: {line_dealy: 1}", "settings: shutter: unknown key 'line_dealy'; did you mean 'line_delay'"),
        ("shutter: fast", "shutter must be `key: value` pairs"),
    ],
)
def test_errors_name_the_key_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
