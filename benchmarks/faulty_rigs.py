"""The scene method on random simulated rigs, each with a random fault or none: does any pass mislead?

    python benchmarks/faulty_rigs.py [--first-seed 230000] [--rigs 300] [--fault NAME] [--verbose]

The tests for faults were developed on seeds under 231,000, so a fresh run starts above that.
"""

import argparse
import os
import random
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from scene_rigs import on_all_cores, print_coverage, stated_bounds, true_errors

from multi_sensor_calib import Frame, Result, calibrate
from multi_sensor_calib.simulation.faults import FAULTS, random_faulty_case, with_fault
from multi_sensor_calib.simulation.rigs import CAMERA, random_case, with_real_sensors

# What a failure's reason says when it blames each fault.
BLAME = {
    "knock": "sensor moved|do not fit the pose",
    "wrong centre": "intrinsics contradict",
    "nominal centre": "intrinsics contradict",
    "unit": "feet|inches|centimetres|millimetres",
    "swapped": "swapped",
    "mirrored": "mirror image",
}


@dataclass(frozen=True)
class Run:
    """`errors` and `bounds` are of the rotation (degrees), the position (metres) and the projection (degrees)."""

    seed: int
    fault: str
    description: str
    result: Result
    errors: np.ndarray

    @property
    def bounds(self) -> np.ndarray:
        return stated_bounds(self.result)

    @property
    def misleads(self) -> bool:
        """Whether it passes, although it is wrong by twice a bound or its cables are swapped."""
        return self.result.passed and (self.fault == "swapped" or bool((self.errors > 2 * self.bounds).any()))

    @property
    def blames_another_fault(self) -> bool:
        others = {words for words in BLAME.values() if words != BLAME.get(self.fault)}
        return bool(re.search("|".join(others), self.result.quality.reason))

    def __str__(self) -> str:
        errors, bounds = ("{:.2f}° {:.3f} m {:.2f}°".format(*values) for values in (self.errors, self.bounds))
        verdict = "MISLEADS" if self.misleads else "pass" if self.result.passed else "fail"
        return f"{self.seed} {verdict} {errors} (bounds {bounds}) | {self.description} | {self._evidence}"

    @property
    def _evidence(self) -> str:
        quality = self.result.quality
        return f"significance {quality.diagnostics.significance or 0:.1f} | {quality.reason}"


def run(fault: str | None, seed: int) -> Run:
    faulty = (
        with_fault(with_real_sensors(random_case(seed)), fault, random.Random(seed))
        if fault
        else random_faulty_case(seed)
    )
    frames = [Frame(frame.name, dict(frame.images), dict(frame.scans), frame.neighbours) for frame in faulty.frames]
    [result] = [result for result in calibrate(faulty.rig, frames) if result.child_id == CAMERA]
    errors = true_errors(result, faulty.truth, faulty.true_intrinsics, frames[-1])
    description = f"{faulty.fault} {faulty.detail} | {faulty.case.description}"
    return Run(seed, faulty.fault if faulty.case.sound else "degenerate", description, result, errors)


def summarise(runs: list[Run]) -> None:
    by_fault = defaultdict(list)
    for one in runs:
        by_fault[one.fault].append(one)
    print(f"{'fault':16}{'rigs':>6}{'pass':>6}{'mislead':>9}{'named':>7}{'blame another':>15}")
    for fault, some in sorted(by_fault.items()):
        named = sum(bool(re.search(BLAME.get(fault, "timing"), one.result.quality.reason)) for one in some)
        passes, misleading = sum(one.result.passed for one in some), sum(one.misleads for one in some)
        blaming = sum(one.blames_another_fault for one in some)
        print(f"{fault:16}{len(some):6}{passes:6}{misleading:9}{named:7}{blaming:15}")
    passed = [one for one in runs if one.result.passed]
    print_coverage(np.array([one.errors for one in passed]), np.array([one.bounds for one in passed]))
    bounded = [one for one in runs if not one.result.passed and np.isfinite(one.bounds).all()]
    broken = sum((one.errors > 2 * one.bounds).any() for one in bounded)
    print(f"failures that state bounds: {len(bounded)}, of which {broken} are wrong by twice a bound")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first-seed", type=int, default=230_000)
    parser.add_argument("--rigs", type=int, default=300)
    parser.add_argument("--fault", choices=FAULTS, help="give every rig this one")
    parser.add_argument("--verbose", action="store_true", help="list every rig, not only those that go wrong")
    arguments, runs = parser.parse_args(), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.rigs)
    for one in on_all_cores(partial(run, arguments.fault), seeds):
        runs.append(one)
        if arguments.verbose or one.misleads or one.blames_another_fault or (one.errors > one.bounds).any():
            print(one, flush=True)
    summarise(runs)


if __name__ == "__main__":
    main()
