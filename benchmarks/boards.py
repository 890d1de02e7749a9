"""Twelve board poses in simulation: errors, how often the bounds hold, and the time for a 2-megapixel pose.

    python benchmarks/boards.py [--first-seed 1000] [--runs 100]

Runs alternate between 64 and 16 beams, and go through the three lens models. The principal point is stated as exact,
since its doubt would otherwise hide whether the rest of the bounds hold.
"""

import argparse
import random
import time
from dataclasses import replace

import cv2
import numpy as np

from multi_sensor_calib import Frame, Intrinsics, Settings, calibrate
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.simulation import Scenario, Simulation, demo_rig, simulate
from multi_sensor_calib.simulation.rigs import random_lens
from multi_sensor_calib.solve.frontend.board.corners import find_corner_grid, to_grey

POSES = 12
LENSES = (("plumb_bob", 70), ("rational_polynomial", 100), ("equidistant", 150))
FULL_HD = Intrinsics((1920, 1080), np.array([[1300, 0, 960], [0, 1300, 540], [0, 0, 1]]), (-0.1, 0.03))


def session(seed: int, beams: int, lens: Intrinsics) -> Simulation:
    rig, scenario = demo_rig(), Scenario("board")
    cameras = {"front": replace(rig.cameras["front"], intrinsics=replace(lens, exact_principal_point=True))}
    lidars = {"top": replace(rig.lidars["top"], beam=beams)}
    model = replace(rig, cameras=cameras, lidars=lidars, settings=Settings(board=scenario.board))
    return simulate(model, seed, POSES, scenario)


def accuracy(seeds: range) -> None:
    passes: dict[int, list[tuple[float, ...]]] = {64: [], 16: []}
    for seed in seeds:
        beams = 16 if seed % 2 else 64
        simulation = session(seed, beams, random_lens(random.Random(seed), *LENSES[seed % 3]))
        [result] = calibrate(simulation.rig, simulation.frames)
        quality = result.quality
        if result.passed:
            error = distance(result.extrinsic, simulation.truth["front"])
            passes[beams].append((*error, quality.rotation_deg, quality.translation_m))
        if quality.reason or quality.warnings:
            print(seed, quality.reason, *quality.warnings, flush=True)
    for beams, rows in passes.items():
        (degrees, metres, *bounds), held = np.median(rows, 0), np.less_equal(*np.hsplit(np.array(rows), 2))
        print(
            f"{beams} beams: {len(rows)} pass; median error {degrees:.4f}° and {1000 * metres:.2f} mm, bounds "
            f"{bounds[0]:.4f}° and {1000 * bounds[1]:.2f} mm, which hold {held.sum(0)} times"
        )
    held = np.less_equal(*np.hsplit(np.vstack(list(passes.values())), 2))
    print("of {} runs, the bounds hold for {} rotations, {} positions".format(len(seeds), *held.sum(0)), end="")
    print(f" and both in {held.all(1).sum()}")


def speed() -> None:
    simulation = session(0, 64, FULL_HD)
    frames = [Frame(frame.name, dict(frame.images), dict(frame.scans)) for frame in simulation.frames]
    for label, settings in (("described", simulation.rig.settings), ("not described", Settings())):
        wall, cpu = time.perf_counter(), time.process_time()
        [result] = calibrate(replace(simulation.rig, settings=settings), frames)
        wall, cpu = (time.perf_counter() - wall) / POSES, (time.process_time() - cpu) / POSES
        print(f"a 2-megapixel pose, {label}: {wall:.3f} s, {cpu:.3f} s of CPU; passed: {result.passed}")
    cv2.setNumThreads(1)
    images = [frame.images["front"] for frame in simulate(simulation.model, 0, 4).frames]
    cpu = time.process_time()
    sightings = sum(find_corner_grid(to_grey(image), thorough=False) is not None for image in images)
    print(f"a look at a street: {250 * (time.process_time() - cpu):.0f} ms of CPU; {sightings} false sightings")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    accuracy(range(arguments.first_seed, arguments.first_seed + arguments.runs))
    speed()
