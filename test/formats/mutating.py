"""Damaged copies of every kind of file that we parse. Reading one may raise InputError, and nothing else."""

import json
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import test_cloud_files
import test_exports
import test_imports
import test_rig_file
import test_simulators
from bag_writing import START, Messages, drive, write_bag
from exchanging import RESULT, exported, imported

from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.formats.rig_file import parse_rig, rig_text
from multi_sensor_calib.model.errors import InputError

WORDS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"1e300",
    b"nan",
    b"9" * 30,
    b"null",
    b"[]",
    b"{}",
    b'"x"',
    b"[[1]]",
    b"true",
    b"*a",
]
WORDS += [b'"../x"', b'"\\ud800"', b"\xff", b"4294967295", b"1.5", b'{"a": 1}']


def mutated(content, rng):
    data = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        # Most of a binary file is payload, so its start, where the structure is, gets half the damage.
        at, kind = int(rng.integers(0, min(len(data), rng.choice([6000, 2**30])) + 1)), rng.integers(0, 6)
        if kind == 0:
            del data[at : at + int(rng.choice([1, 5, 40, 2**30]))]
        elif kind == 1:
            data[at : at + 1] = rng.bytes(1)
        elif kind == 2:
            data[at : at + 4] = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\1\0\0\0"][rng.integers(4)]
        elif word := re.compile([rb"[-\w.]+", rb'"[^"]*"|\d[\d.]*', rb"\[[^][]*\]|\{[^{}]*\}"][kind - 3]).search(
            data, at
        ):
            data[word.start() : word.end()] = WORDS[rng.integers(len(WORDS))]
    return bytes(data)


def targets(folder):
    """By name: a sound file, and what reads such a file."""
    path, found = folder / "mutant", {}

    def on_disk(read):
        return lambda content: (path.write_bytes(content), read())

    def read_bag():
        for frame in open_recording(path).frames():
            dict(frame.images), dict(frame.scans)

    for number, (parse, content) in enumerate(test_cloud_files.SAMPLES):
        found[f"cloud {number}"] = content, parse
    found["rig"] = test_rig_file.CLEAN.encode(), lambda content: rig_text(parse_rig(content))
    for kind in ("ros1", "ros1-lz4", "db3", "db3-message", "mcap", "mcap-storage", "mcap-file"):
        make = Messages(kind.startswith("ros1"))
        static = ("/tf_static", START, make.transforms(("laser", "optical", (1.0, 0, 0), (0, 0, 0, 1))))
        bag = write_bag(folder / f"{kind}.bag", kind, [static, *drive(make, 2)])
        found[kind] = next(bag.glob("*.bag*"), bag).read_bytes(), on_disk(read_bag)
    documents = {
        "simone struct": ("simone", b"".join(test_simulators.SENSORS)),
        "simone vehicle": ("simone", test_simulators.vehicle_json().encode()),
        "metacar": ("metacar", json.dumps(test_simulators.tick()).encode()),
        "autoware": ("autoware", test_exports.KIT.replace("top_base_link", "top").encode()),
        "kitti": ("kitti", exported("kitti")),
        "apollo": ("", exported("apollo", [replace(RESULT, parent_id="lidar", child_id="cam")])),
        **{name: ("", content.encode()) for name, content in test_imports.samples().items()},
    }
    for name, (to, content) in documents.items():
        found[f"import {name}"] = content, on_disk(lambda: rig_text(imported(path)))
        if to:
            found[f"export {name}"] = content, on_disk(lambda to=to: exported(to, base=path))
    return found


def survives(content, read, seed):
    """Whether this seed's mutant is still read."""
    with suppress(InputError):
        read(mutated(content, np.random.default_rng(seed)))
        return True
    return False
