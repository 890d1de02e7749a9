"""The short form of benchmarks/soak.py, with images large enough for a kept one to show."""

import numpy as np
from drivers import Drivers, lens, room
from soaking import Soak

SIZE = (1280, 960)  # 3.5 MiB


def test_repeated_calibrations_leave_nothing_behind(ros):
    black = np.zeros((*SIZE[::-1], 3), np.uint8)
    with Drivers(ros.node, "car", lambda _: black, lambda _: room(count=1200), intrinsics=lens(*SIZE), rate=10):
        soak = Soak(ros, frames=1)
        seen = []
        for _ in range(9):
            assert not soak.by_tcp() and not soak.by_ros(), "the images are black"
            seen.append(soak.footprints())
    for name in soak.processes:
        history = np.array([footprints[name] for footprints in seen])
        memory, threads, descriptors = history[-3:].min(0) - history[1:4].max(0)
        assert memory < 15 and threads <= 0 and descriptors <= 0, f"{name} grew:\n{history}"
