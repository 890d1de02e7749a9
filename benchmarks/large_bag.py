"""Measure the time and peak memory of reading a small bag and one ten times larger, of each storage kind.

    python benchmarks/large_bag.py [GIGABYTES [KIND ...]] [--calibrate]

The bags hold a simulated 1.3-megapixel camera and 64-beam LiDAR at 10 Hz. Each is written under TMPDIR and deleted.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "test/formats"))

from bag_writing import KINDS, MS, START, Messages, write_bag

from multi_sensor_calib.simulation import simulate

SCENES = 16
MEMORY_LIMIT_MB = 1000
READ = """
from multi_sensor_calib.formats.recording import open_recording
for frame in open_recording(sys.argv[1]).frames():
    dict(frame.images), dict(frame.scans), dict(frame.neighbours)
"""
CALIBRATE = """
from multi_sensor_calib.cli.main import main
assert main(["calibrate", sys.argv[1], "--json"]) == 0
"""
# VmHWM, unlike getrusage, does not inherit the peak of the process that wrote the bag.
REPORT = """
print(time.process_time(), int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10)
"""


def drive(make: Messages, lens: Any, scenes: list[Any], gigabytes: float) -> Iterator[tuple[str, int, Any]]:
    """Yield each message with its topic and time. Each scene is repeated, with a pause before the next."""
    count = round(gigabytes * 1e9 / sum(array.nbytes for array in scenes[0]))
    yield "/front/camera_info", START, make.info(lens.resolution, lens.matrix, lens.distortion, lens.model)
    for number in range(count):
        scene = number * SCENES // count
        pixels, points = scenes[scene]
        time = START + (100 * number + 1000 * scene) * MS
        yield "/front/image_raw", time, make.image(pixels, stamp=time)
        yield "/top/points", time, make.cloud(points, stamp=time)


def measure(script: str, bag: Path) -> tuple[float, float]:
    """Run the script on the bag in a new process, and return its CPU seconds and its peak memory in MB."""
    run = subprocess.run([sys.executable, "-c", script, bag], capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(run.stdout + run.stderr)
    seconds, peak_mb = run.stdout.split()[-2:]
    return float(seconds), float(peak_mb)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gigabytes", type=float, nargs="?", default=10)
    parser.add_argument("kinds", nargs="*", default=["mcap", "db3", "ros1"], help=", ".join(KINDS))
    parser.add_argument("--calibrate", action="store_true", help="run the whole command, and not only the reading")
    arguments = parser.parse_args()
    if shutil.disk_usage(tempfile.gettempdir()).free < 2.5e9 * arguments.gigabytes:
        sys.exit("TMPDIR has too little room")
    simulation = simulate(frames=SCENES)
    lens = simulation.rig.cameras["front"].intrinsics
    scenes = [(frame.images["front"].pixels, frame.scans["top"].points) for frame in simulation.frames]
    script = "import sys, time" + (CALIBRATE if arguments.calibrate else READ) + REPORT
    peaks_mb = []
    for kind in arguments.kinds:
        for gigabytes in (arguments.gigabytes / 10, arguments.gigabytes):
            messages = drive(Messages(kind.startswith("ros1")), lens, scenes, gigabytes)
            with tempfile.TemporaryDirectory() as folder:
                seconds, peak_mb = measure(script, write_bag(Path(folder, "drive.bag"), kind, messages))
            print(f"{kind:12} {gigabytes:5.1f} GB: {seconds:5.1f} CPU s, {peak_mb:4.0f} MB", flush=True)
            peaks_mb.append(peak_mb)
    return max(peaks_mb) > MEMORY_LIMIT_MB


if __name__ == "__main__":
    sys.exit(main())
