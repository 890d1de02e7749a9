"""The scene method on simulated rigs drawn at random: passes, errors, how often the bounds hold, clocks and shutters.

    python benchmarks/scene_rigs.py [--first-seed 200000] [--rigs 200] [--intrinsics given] [--frames 10] [--verbose]

A third of the rigs move and a fifth are degenerate. All have the imperfections of real sensors. With `--intrinsics
data-sheet` the camera has a focal length that is up to 5% off, a central principal point and no distortion, and with
`none` only its resolution; both are then refined. The method was developed on seeds under 200,000.
"""

import argparse
import multiprocessing
import os
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from multi_sensor_calib import Frame, Intrinsics, Result, Rig, calibrate
from multi_sensor_calib.model.pose import distance, inverse, transform
from multi_sensor_calib.simulation.rigs import CAMERA, LIDAR, Case, random_case, with_real_sensors

T = TypeVar("T")
TIME_WITHIN_S = 0.003


@dataclass(frozen=True)
class Run:
    """`errors` and `bounds` are of the rotation (degrees), the position (metres) and the projection (degrees)."""

    case: Case
    result: Result
    errors: np.ndarray
    focal_error: float

    @property
    def bounds(self) -> np.ndarray:
        return stated_bounds(self.result)

    def __str__(self) -> str:
        errors, bounds = ("{:.3f}° {:.3f} m {:.3f}°".format(*values) for values in (self.errors, self.bounds))
        quality, verdict = self.result.quality, "pass" if self.result.passed else "FAIL"
        evidence = f"significance {quality.diagnostics.significance or 0:.1f}; {quality.diagnostics.timing}"
        found = f"{errors} (bounds {bounds}) focal {self.focal_error:+.2%}"
        return f"{self.case.seed} {verdict} {found} | {self.case.description} | {evidence} | {quality.reason[:160]}"


def stated_bounds(result: Result) -> np.ndarray:
    quality = result.quality
    return np.array([quality.rotation_deg, quality.translation_m, quality.projection_deg], float)


def true_errors(result: Result, truth: np.ndarray, lens: Intrinsics, frame: Frame) -> np.ndarray:
    """Return the errors that the bounds are for. That of projection is RMS over the pixels that the scan covers."""
    if result.estimate is None:
        return np.full(3, np.nan)
    scan = frame.scans[LIDAR]
    pixels = lens.project(transform(inverse(truth), scan.points[scan.returned, :3][::23]))
    pixels = pixels[lens.contains(pixels)]
    differences = (
        result.intrinsics.unproject(pixels) @ result.estimate[:3, :3].T - lens.unproject(pixels) @ truth[:3, :3].T
    )
    squares = (differences**2).sum(1)
    projection = np.sqrt(np.nanmean(squares)) if np.isfinite(squares).any() else np.nan
    return np.array([*distance(result.estimate, truth), np.degrees(projection)])


def with_rough_intrinsics(rig: Rig, kind: str, seed: int) -> Rig:
    camera = rig.cameras[CAMERA]
    lens = Intrinsics.uncalibrated(camera.intrinsics.resolution, camera.intrinsics.model)
    if kind == "data-sheet":
        lens = lens.with_focal_length(camera.intrinsics.focal_length * random.Random(seed).uniform(0.95, 1.05))
    settings = replace(rig.settings, refine_intrinsics=True)
    return replace(rig, cameras={CAMERA: replace(camera, intrinsics=lens)}, settings=settings)


def run(intrinsics: str, frame_count: int, seed: int) -> Run:
    case = with_real_sensors(random_case(seed))
    simulation = case.simulate(frame_count)
    frames = [Frame(frame.name, dict(frame.images), dict(frame.scans), frame.neighbours) for frame in simulation.frames]
    rig = simulation.rig if intrinsics == "given" else with_rough_intrinsics(simulation.rig, intrinsics, seed)
    [result], lens = calibrate(rig, frames), simulation.true_intrinsics[CAMERA]
    focal_error = result.intrinsics.focal_length / lens.focal_length - 1 if result.intrinsics else np.nan
    return Run(case, result, true_errors(result, simulation.truth[CAMERA], lens, frames[-1]), focal_error)


def print_coverage(errors: np.ndarray, bounds: np.ndarray) -> None:
    held = ~(errors > bounds).reshape(-1, 3)
    shares = "rotation {:.1%}, position {:.1%}, projection {:.1%}".format(*held.mean(0))
    print(f"bounds hold in {len(held)} passes: {shares}")
    print(f"  the first two together {held[:, :2].all(1).mean():.1%}, all three {held.all(1).mean():.1%}")


def print_times(name: str, rows: list[tuple[float | None, float | None, float]]) -> None:
    """Each row has a moving pass's reported time, its bound, and the true time."""
    reported = np.array([row for row in rows if row[0] is not None], float).reshape(-1, 3)
    misses = np.abs(reported[:, 0] - reported[:, 2])
    if len(misses):
        print(
            f"{name}: reported for {len(misses)} of {len(rows)} moving passes; "
            f"{(misses <= TIME_WITHIN_S).sum()} within 3 ms; "
            f"median miss {1000 * np.median(misses):.2f} ms, worst {1000 * misses.max():.1f} ms; "
            f"{(misses <= reported[:, 1]).sum()} within their stated bound"
        )


def summarise(runs: list[Run]) -> None:
    sound, passes = [one for one in runs if one.case.sound], [one for one in runs if one.result.passed]
    good = [one for one in sound if one.result.passed]
    errors, bounds = np.array([one.errors for one in passes]), np.array([one.bounds for one in passes])
    print(f"sound rigs: {len(good)} of {len(sound)} pass")
    print(f"degenerate rigs: {len(passes) - len(good)} of {len(runs) - len(sound)} pass")
    for name, values in (("median", np.nanmedian(errors, 0)), ("worst", np.nanmax(errors, 0))):
        print(name, "errors: rotation {:.3f}°, position {:.4f} m, projection {:.3f}°".format(*values))
    print(f"passes wrong by twice a bound: {(errors > 2 * bounds).any(1).sum()}")
    print_coverage(errors, bounds)
    if refined := [one for one in passes if one.result.has_new_intrinsics]:
        misses = np.abs([one.focal_error for one in refined])
        within = np.less_equal(misses, [one.result.quality.intrinsics_bounds.focal_length for one in refined]).sum()
        print(
            f"focal length: median error {np.median(misses):.3%}, worst {misses.max():.2%}; {within} within its bound"
        )
    moving = [(one.result.quality, one.case.scenario.camera(CAMERA)) for one in passes if one.case.moving]
    print_times("clock offsets", [(q.time_offset_s, q.time_offset_bound_s, true.time_offset_s) for q, true in moving])
    print_times("readout times", [(q.readout_time_s, q.readout_time_bound_s, true.readout_s) for q, true in moving])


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
    parser.add_argument("--first-seed", type=int, default=200_000)
    parser.add_argument("--rigs", type=int, default=200)
    parser.add_argument("--intrinsics", choices=("given", "data-sheet", "none"), default="given")
    parser.add_argument("--frames", type=int, default=10)
    parser.add_argument("--verbose", action="store_true", help="list every rig, not only those that go wrong")
    arguments, runs = parser.parse_args(), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.rigs)
    for one in on_all_cores(partial(run, arguments.intrinsics, arguments.frames), seeds):
        runs.append(one)
        uncovered = one.result.passed and (one.errors > one.bounds).any()
        if arguments.verbose or uncovered or one.result.passed != one.case.sound:
            print(one, flush=True)
    summarise(runs)


if __name__ == "__main__":
    main()
