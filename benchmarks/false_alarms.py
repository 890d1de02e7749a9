"""Drift checks of an untouched simulated car, each on five new scenes, and of the same car after a knock.

python benchmarks/false_alarms.py [--checks 200] [--knocks 20]
"""

import argparse
from collections import Counter

import numpy as np

from multi_sensor_calib import calibrate
from multi_sensor_calib.simulation import Scenario, simulate
from multi_sensor_calib.solve.drift import CHECK_FRAMES, check

KNOCK_DEG = 0.6
SCENARIOS = (Scenario(), Scenario(speed=(0, 14)))  # standing and driving, in turn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checks", type=int, default=200)
    parser.add_argument("--knocks", type=int, default=20)
    arguments, first, random = parser.parse_args(), simulate(seed=0), np.random.default_rng(0)
    results = calibrate(first.rig, first.frames)
    for title, count, degrees in (
        ("untouched", arguments.checks, 0),
        (f"knocked by {KNOCK_DEG}°", arguments.knocks, KNOCK_DEG),
    ):
        states = Counter()
        for seed in range(1, count + 1):
            later = simulate(None, seed, CHECK_FRAMES, SCENARIOS[seed % 2])
            later = later.knocked("front", degrees, tuple(random.normal(size=3))) if degrees else later
            states.update(one.state for one in check(later.rig, later.frames, results))
        print(
            f"{title}: {states['aligned']} aligned, {states['unsure']} unsure, {states['drifted']} drifted", flush=True
        )


if __name__ == "__main__":
    main()
