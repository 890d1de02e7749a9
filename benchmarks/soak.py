"""Run the system on the simulator's live topics, calibrating by ROS and TCP in turn, and watch its resources.

    python benchmarks/soak.py [--minutes 20] [--pause 20]

The exit status is 1 if a process ends with more than it had after the first quarter of the run.
"""

import argparse
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))  # for the harness that starts real nodes

from ros_system import System
from soaking import Soak

ALLOWED_GROWTH = (30.0, 0, 0)  # MiB, about one request's frames; threads; descriptors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--pause", type=float, default=20, help="seconds between calibrations")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(System(folder)) as ros:
        ros.start("simulator", rate=5, hold=2.0)
        soak = Soak(ros, frames=3)
        passes, history = [], []
        end = time.monotonic() + 60 * arguments.minutes
        while time.monotonic() < end:
            passes.append(soak.by_ros() if len(passes) % 2 else soak.by_tcp())
            time.sleep(arguments.pause)
            history.append(soak.footprints())
            print(len(history), *(f"{name} {mib:.0f}" for name, (mib, _, _) in history[-1].items()), file=sys.stderr)
    print(f"{len(passes)} calibrations in {arguments.minutes:g} minutes, with no error; {sum(passes)} passed")
    print("the median of the second quarter, and of the last:")
    flat = True
    for name in soak.processes:
        quarters = np.array_split([footprints[name] for footprints in history], 4)
        early, late = np.median(quarters[1], 0), np.median(quarters[3], 0)
        flat &= bool((late - early <= ALLOWED_GROWTH).all())
        units = zip(early, late, ("MiB", "threads", "descriptors"), strict=True)
        print(f"  {name:10}", *(f"{before:5.0f} →{after:5.0f} {unit}" for before, after, unit in units))
    print("flat" if flat else "grows")
    return not flat


if __name__ == "__main__":
    sys.exit(main())
