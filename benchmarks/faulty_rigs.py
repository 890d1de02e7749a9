"""The scene method on random simulated rigs, each with a random fault or none: does any pass mislead?

    python benchmarks/faulty_rigs.py [--first-seed 110000] [--rigs 300] [--fault NAME] [--verbose]

The tests for faults were developed on seeds under 100,000.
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
from scene_rigs import on_all_cores

from multi_sensor_calib import Frame, Result, calibrate
from multi_sensor_calib.model.pose import distance, inverse, transform
from multi_sensor_calib.simulation.faults import FAULTS, FaultyCase, random_faulty_case, with_fault
from multi_sensor_calib.simulation.rigs import CAMERA, LIDAR, random_case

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
        quality = self.result.quality
        return np.array([quality.rotation_deg, quality.translation_m, quality.projection_deg], float)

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
        return f"{self.seed} {verdict} {errors} (bounds {bounds}) | {self.description} | {self.result.quality.reason}"


def projection_error_deg(faulty: FaultyCase, frame: Frame, result: Result) -> float:
    """Return the RMS angle between where pixels look and where the result says, over those that the scan covers."""
    lens, scan = faulty.true_intrinsics, frame.scans[LIDAR]
    pixels = lens.project(transform(inverse(faulty.truth), scan.points[scan.returned, :3][::23]))
    pixels = pixels[lens.contains(pixels)]
    true_rays = lens.unproject(pixels) @ faulty.truth[:3, :3].T
    rays = result.intrinsics.unproject(pixels) @ result.estimate[:3, :3].T
    return float(np.degrees(np.sqrt(np.nanmean(((rays - true_rays) ** 2).sum(1))))) if len(pixels) else np.nan


def run(fault: str | None, seed: int) -> Run:
    faulty = with_fault(random_case(seed), fault, random.Random(seed)) if fault else random_faulty_case(seed)
    frames = [Frame(frame.name, dict(frame.images), dict(frame.scans), frame.neighbours) for frame in faulty.frames]
    [result] = [result for result in calibrate(faulty.rig, frames) if result.child_id == CAMERA]
    errors = np.full(3, np.nan)
    if result.estimate is not None:
        errors[:] = *distance(result.estimate, faulty.truth), projection_error_deg(faulty, frames[-1], result)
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
    held = np.array([~(one.errors > one.bounds) for one in runs if one.result.passed]).reshape(-1, 3)
    shares = "rotation {:.1%}, position {:.1%}, projection {:.1%}".format(*held.mean(0))
    print(f"bounds hold in {len(held)} passes: {shares}")
    print(f"  the first two together {held[:, :2].all(1).mean():.1%}, all three {held.all(1).mean():.1%}")
    bounded = [one for one in runs if not one.result.passed and np.isfinite(one.bounds).all()]
    broken = sum((one.errors > 2 * one.bounds).any() for one in bounded)
    print(f"failures that state bounds: {len(bounded)}, of which {broken} are wrong by twice a bound")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first-seed", type=int, default=110_000)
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
