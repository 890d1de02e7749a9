"""A TCP client that shares no code with ours, and sound and mutated requests for it."""

import json
import random
import socket
import struct
from contextlib import suppress

ODD_VALUES = [None, True, 0, -1, 2**64, 1e308, float("nan"), "", "../x", "\0", "\ud800", "中", "A" * 2000, [], {}, [[]]]
ODD_BYTES = [
    b"[",
    b"]",
    b"{",
    b"}",
    b'"',
    b"\\",
    b",",
    b":",
    b"-",
    b"e",
    b".",
    b"9" * 30,
    b"\xff",
    b"null",
    b'"data":[',
]


def framed(body):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return struct.pack(">I", len(body)) + body


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=120)


def is_open(port):
    with suppress(ConnectionRefusedError), connect(port):
        return True
    return False


def reply(link):
    """Return the next reply, or None if the connection has closed."""

    def read(count):
        found = bytearray()
        while len(found) < count and (chunk := link.recv(min(count - len(found), 1 << 20))):
            found += chunk
        return found

    head = read(4)
    return json.loads(read(struct.unpack(">I", head)[0])) if head else None


def ask(port, **request):
    with connect(port) as link:
        link.sendall(framed(request))
        return reply(link)


def code(answer):
    return "ok" if answer["ok"] else answer["error"]["code"]


def mutations(requests, count, seed):
    """Yield bodies of requests with one fault each: a value changed or dropped, or some bytes replaced."""
    rng = random.Random(seed)
    texts = [json.dumps(request) for request in requests]
    for _ in range(count):
        text = rng.choice(texts)
        if rng.random() < 0.5:
            body = bytearray(text.encode())
            start = rng.randrange(len(text))
            body[start : start + rng.choice([0, 1, 1, 8, len(text)])] = rng.choice([b"", *ODD_BYTES])
            yield bytes(body)
            continue
        holder = request = json.loads(text)
        while True:
            key = rng.choice(list(holder)) if isinstance(holder, dict) else rng.randrange(len(holder))
            if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.8):
                break
            holder = holder[key]
        if rng.random() < 0.15:
            del holder[key]
        else:
            holder[key] = rng.choice(ODD_VALUES)
        yield json.dumps(request).encode()


def small_requests():
    """Return one sound request for each operation, with data that is too small to calibrate."""
    eye = [[float(row == column) for column in range(4)] for row in range(4)]
    lens = {"resolution": [16, 16], "intrinsic": [[20, 0, 8], [0, 20, 8], [0, 0, 1]], "distortion": [0.0] * 5}
    camera = {"sensor_id": "front", "sensor_type": "0", "timestamp": "1.5000000", "data": [200] * 256, **lens}
    lidar = {"sensor_id": "top", "sensor_type": "1", "timestamp": "1.5", "num": 20, "data": [1.5e-1] * 80, "beam": 16}
    lidar |= {"point_times": "AAAA" * 26 + "AAA=", "velocity": [0.0] * 6, "deskewed": False}
    ids = {"cam_id": "front", "lidar_id": "top"}
    settings = {"method": "scene", "tolerance": {"rotation_deg": 1}, "board": {"inner_corners": [7, 5], "square": 0.1}}
    config = {"type": "0_1", **ids, "time_to_live": 30, "timestamp": "1.0", "hint": eye, **settings}
    rig = {"cameras": [{"sensor_id": "front", "intrinsics": lens}], "lidars": [{"sensor_id": "top", "mount": eye}]}
    return [
        {"op": "get_config", "id": 1, **ids},
        {"op": "get_sensor_data", "frames": 1, "array_encoding": "base64", "timeout": 1.0, "lens_models": True, **ids},
        {"op": "calibrate", "config": config, "camera": [camera], "lidar": lidar, "apply": False},
        {"op": "get_result", **ids},
        {"op": "get_rig"},
        {"op": "get_rig_data", "cam_ids": ["front"], "frames": 1, "lens_models": True, "array_encoding": "base64"},
        {"op": "calibrate_rig", "rig": rig, "frames": [{"name": "a", "camera": camera, "lidar": [lidar]}]},
        {"op": "get_transform", "parent_id": "top", "child_id": "front", "parent_type": "1"},
    ]
