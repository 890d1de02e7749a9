"""The scene method on simulated rigs drawn at random: passes, errors, how often the bounds hold, and clock offsets.

    python benchmarks/scene_rigs.py [--first-seed 100000] [--rigs 200] [--verbose]

A third of the rigs move and a fifth are degenerate. The method was developed on seeds under 100,000.
"""

import argparse
import multiprocessing
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from multi_sensor_calib import Frame, Result, Tolerance, calibrate
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.simulation.rigs import CAMERA, Case, random_case

T = TypeVar("T")
FRAMES = 10
OFFSET_WITHIN_S = 0.003


@dataclass(frozen=True)
class Run:
    case: Case
    result: Result
    error: tuple[float, float]

    @property
    def bounds(self) -> tuple[float, float]:
        """The simulated lenses are exact, so the rotation is held to the narrower bound, that on projection."""
        return self.result.quality.projection_deg or np.nan, self.result.quality.translation_m or np.nan

    def __str__(self) -> str:
        offset = self.result.quality.time_offset_s
        return (
            f"{self.case.seed} {'pass' if self.result.passed else 'FAIL'} "
            f"{self.error[0]:.3f}° {100 * self.error[1]:.1f} cm"
            f" (bounds {self.bounds[0]:.2f}° {100 * self.bounds[1]:.1f} cm)"
            + ("" if offset is None else f" offset {1000 * offset:.1f} ms")
            + f" | {self.case.description} | {self.result.quality.reason[:60]}"
        )


def run(seed: int) -> Run:
    case = random_case(seed)
    simulation = case.simulate(FRAMES)
    frames = [Frame(frame.name, dict(frame.images), dict(frame.scans), frame.neighbours) for frame in simulation.frames]
    [result] = calibrate(simulation.rig, frames)
    error = (np.inf, np.inf) if result.estimate is None else distance(result.estimate, simulation.truth[CAMERA])
    return Run(case, result, error)


def summarise(runs: list[Run]) -> None:
    sound, passes = [r for r in runs if r.case.sound], [r for r in runs if r.result.passed]
    good = [r for r in sound if r.result.passed]
    degrees, metres = np.median([r.error for r in good], 0)
    held = np.array([np.less_equal(r.error, r.bounds) for r in passes])
    twice = 2 * np.array([Tolerance().rotation_deg, Tolerance().translation_m])
    print(f"sound rigs: {len(good)} of {len(sound)} pass; median error {degrees:.4f}° and {100 * metres:.2f} cm")
    print(f"degenerate rigs: {len(passes) - len(good)} of {len(runs) - len(sound)} pass")
    print("bounds hold: rotation {:.1%}, position {:.1%}".format(*held.mean(0)), f"and both {held.all(1).mean():.1%}")
    worst = np.max([r.error for r in passes], 0)
    wrong = sum(bool(np.greater(r.error, twice).any()) for r in passes)
    print(f"passes wrong by over twice the tolerance: {wrong}; worst {worst[0]:.2f}° and {100 * worst[1]:.1f} cm")
    timed = [(r.result.quality, r.case) for r in passes if r.result.quality.time_offset_s is not None]
    misses = [abs(quality.time_offset_s - case.time_offset_s) for quality, case in timed]
    stated = [quality.time_offset_bound_s for quality, _ in timed]
    if misses:
        print(
            f"clock offsets: reported for {len(misses)} of {sum(r.case.moving for r in passes)} moving passes; "
            f"{sum(miss <= OFFSET_WITHIN_S for miss in misses)} within 3 ms; median miss "
            f"{1000 * np.median(misses):.2f} ms, worst {1000 * max(misses):.1f} ms; "
            f"{np.less_equal(misses, stated).sum()} within their stated bound"
        )


def one_core_each(cores: "multiprocessing.Queue[int]") -> None:
    os.sched_setaffinity(0, {cores.get()})


def on_all_cores(work: Callable[[int], T], seeds: range) -> Iterator[T]:
    """Yield the work's outcome for each seed, in any order, from one process on each core."""
    cores: multiprocessing.Queue[int] = multiprocessing.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    with multiprocessing.Pool(len(os.sched_getaffinity(0)), one_core_each, (cores,)) as pool:
        yield from pool.imap_unordered(work, seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first-seed", type=int, default=100_000)
    parser.add_argument("--rigs", type=int, default=200)
    parser.add_argument("--verbose", action="store_true", help="list every rig, not only those that go wrong")
    arguments, runs = parser.parse_args(), []
    for one in on_all_cores(run, range(arguments.first_seed, arguments.first_seed + arguments.rigs)):
        runs.append(one)
        uncovered = one.result.passed and np.greater(one.error, one.bounds).any()
        if arguments.verbose or uncovered or one.result.passed != one.case.sound:
            print(one, flush=True)
    summarise(runs)


if __name__ == "__main__":
    main()
