"""How often scans in metres are refused, and how often those in another unit are named.

    python benchmarks/units.py [--first-seed 62000] [--rigs 150] [--verbose] [RECORDING ...]

Every LiDAR of the simulated rigs and of the given recordings is tried in each unit, with no mount. The test was
developed on seeds under 62,000.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from multi_sensor_calib import Scan
from multi_sensor_calib.compute.sampling import evenly
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.simulation.rigs import LIDAR, random_case
from multi_sensor_calib.solve.frontend.lidar import SURVEY_SCANS
from multi_sensor_calib.solve.frontend.sizes import measure_sizes
from multi_sensor_calib.solve.frontend.units import METRES_PER_UNIT, likelier_units

Survey = tuple[str, list[Scan]]  # a description, and a few scans in metres


def simulated(seeds: range) -> Iterator[Survey]:
    for case in map(random_case, seeds):
        yield f"{case.seed}: {case.description}", [frame.scans[LIDAR] for frame in case.simulate(SURVEY_SCANS).frames]


def recorded(paths: list[Path]) -> Iterator[Survey]:
    for path in paths:
        for name, lidar in open_recording(path).lidars.items():
            indices = evenly(range(len(lidar.stream.names)), SURVEY_SCANS)
            yield f"{path.name}: {name}", [lidar.stream.load(index) for index in indices]


def report(title: str, surveys: Iterable[Survey], verbose: bool) -> None:
    named: dict[str, list[list[str]]] = {unit: [] for unit in METRES_PER_UNIT}
    seconds = []
    for description, scans in surveys:
        for unit, metres in METRES_PER_UNIT.items():
            scaled = [Scan(scan.points / np.array([metres, metres, metres, 1], np.float32)) for scan in scans]
            started = time.process_time()
            sizes = measure_sizes(scaled)
            units = (likelier_units(sizes) if sizes else []) or ["metres"]
            seconds.append(time.process_time() - started)
            named[unit].append(units)
            if verbose and unit not in units:
                print(f"in {unit}, taken for {' or '.join(units)}: {description}")
    if not seconds:
        return
    print(f"{title}: {len(named['metres'])} LiDARs, a median of {1000 * np.median(seconds):.0f} ms of CPU each")
    for unit, answers in named.items():
        refused = sum(units != ["metres"] for units in answers)
        print(f"  in {unit}: {refused} refused, {sum(unit in units for units in answers)} taken for {unit}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument("--first-seed", type=int, default=62000)
    parser.add_argument("--rigs", type=int, default=150)
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    report(
        "simulated", simulated(range(arguments.first_seed, arguments.first_seed + arguments.rigs)), arguments.verbose
    )
    report("recorded", recorded(arguments.recordings), arguments.verbose)


if __name__ == "__main__":
    main()
