"""Our parsers against the standard library's. FUZZ_ROUNDS lengthens the run."""

import json
import os
import random
from contextlib import suppress

import numpy as np
from raw_wire import mutations, small_requests

from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.wire import documents, number_parser
from multi_sensor_calib.wire.arrays import RawArray
from multi_sensor_calib.wire.fields import each, json_number
from multi_sensor_calib.wire.rig_tables import read_frame, read_rig_table
from multi_sensor_calib.wire.sensor_tables import read_camera, read_lidar
from multi_sensor_calib.wire.tables import read_config

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "5000"))
READERS = {"config": read_config, "camera": read_camera, "lidar": read_lidar, "rig": read_rig_table}


def expanded(raw):
    assert isinstance(raw, RawArray)
    return json.loads(raw.message[raw.start : raw.end], parse_float=json_number)


def test_a_mutated_message_is_read_as_json_reads_it_or_refused():
    accepted = 0
    for body in mutations([request for request in small_requests() if "calibrate" in request["op"]], ROUNDS, seed=1):
        with suppress(InputError):
            document = documents.decode(body)
            with suppress(ValueError):  # a large array is checked only when it is read
                expected = json.dumps(json.loads(body, parse_float=json_number))
                assert json.dumps(document, default=expanded) == expected
            for field, read in (READERS | {"frames": read_frame}).items():
                each(read, document.get(field, []), field)
            accepted += 1
    assert ROUNDS / 20 < accepted < ROUNDS / 2


def test_the_number_parser_agrees_with_json_and_stays_inside_its_text():
    chance, accepted = random.Random(1), 0
    tokens = [*"[],,,,-+.eE 0123456789", "null", "NaN", "Infinity", "nul", "12345678901234567890", "],[", "e-4"]
    for _ in range(4 * ROUNDS):
        text = "[" + "".join(chance.choices(tokens, k=chance.randrange(1, 9))) + "]"
        codes, values = np.frombuffer(text.encode(), np.uint8), np.empty(len(text) // 2, np.float32)
        status, count, _ = number_parser.parse_numbers(codes, values, 3e38, False)
        with np.errstate(over="ignore"):  # interpreted too, where an index out of bounds raises
            assert number_parser.parse_numbers.py_func(text.encode(), values.copy(), 3e38, False)[0] == status
        try:
            expected = np.array(json.loads(text), float).ravel()
        except ValueError:
            continue
        if status == number_parser.DONE:
            accepted += 1
            expected[np.isinf(expected)] = np.nan
            assert np.array_equal(values[:count], expected.astype(np.float32), equal_nan=True), text
        else:
            assert not expected.size or np.nanmax(np.abs(expected)) > 3e38, text
    assert accepted > ROUNDS / 10
