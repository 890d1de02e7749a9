"""Check that reading time grows in proportion to the input: CPU time per unit, large over small, should be about 1.

python benchmarks/large_inputs.py
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from multi_sensor_calib import Camera, Frame, Image, Intrinsics, Lidar, Rig, Scan
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.formats.cloud_files import read_cloud, write_cloud
from multi_sensor_calib.formats.pixels import read_image
from multi_sensor_calib.formats.recording import open_recording

MAX_RATIO = 3  # large arrays leave the cache; quadratic growth would show as 10
Reading = Callable[[], object]  # each function that returns one first writes an input of that size


def points(count: int) -> np.ndarray:
    return np.random.default_rng(0).normal(0, 20, (count, 4)).astype("<f4")


def pixels(count: int) -> np.ndarray:
    return cv2.resize(np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8), (2000, count // 2000))


def binary_cloud(folder: Path, count: int) -> Reading:
    write_cloud(folder / "a", Scan(points(count)))
    return partial(read_cloud, folder / "a.bin")


def timed_pcd(folder: Path, count: int) -> Reading:
    write_cloud(folder / "a", Scan(points(count), None, np.linspace(0, 0.1, count)))
    return partial(read_cloud, folder / "a.pcd")


def ascii_pcd(folder: Path, count: int) -> Reading:
    header = f"FIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nPOINTS {count}\nDATA ascii\n"
    rows = "".join(" ".join(f"{value:.4f}" for value in row) + "\n" for row in points(1000))
    (folder / "a.pcd").write_text(header + rows * (count // 1000))
    return partial(read_cloud, folder / "a.pcd")


def jpeg(folder: Path, count: int) -> Reading:
    cv2.imwrite(str(folder / "a.jpg"), pixels(count))
    return partial(read_image, folder / "a.jpg")


def capture(folder: Path, count: int) -> Reading:
    rig = Rig({"cam": Camera(Intrinsics((2000, 100), [900, 0, 1000, 0, 900, 50, 0, 0, 1]))}, {"lidar": Lidar()})
    frame = Frame("", {"cam": Image(pixels(200_000))}, {"lidar": Scan(points(100_000))})
    write_capture(folder, rig, [frame] * count)
    return lambda: [len(dict(frame.images) | dict(frame.scans)) for frame in open_recording(folder).frames(count)]


def seconds(prepare: Callable[[Path, int], Reading], count: int) -> float:
    """Return the least CPU time of three readings."""
    times, kept = [], []
    with tempfile.TemporaryDirectory() as folder:
        read = prepare(Path(folder), count)
        for _ in range(3):
            start = time.process_time()
            kept.append(read())  # so that small inputs pay for fresh memory too
            times.append(time.process_time() - start)
    return min(times)


def main() -> int:
    ratios = []
    for prepare, count, unit in (
        (binary_cloud, 2_000_000, "points as .bin"),
        (timed_pcd, 2_000_000, "points as binary PCD with times"),
        (ascii_pcd, 2_000_000, "points as ascii PCD"),
        (jpeg, 8_000_000, "pixels as JPEG"),
        (capture, 100, "frames of a capture folder"),
    ):
        small, large = seconds(prepare, count // 10), seconds(prepare, count)
        ratios.append(large / small / 10)
        print(f"{count:>9,} {unit:32} {large:6.3f} s; for each, {ratios[-1]:.2f} times that of a tenth as many")
    return max(ratios) > MAX_RATIO


if __name__ == "__main__":
    sys.exit(main())
