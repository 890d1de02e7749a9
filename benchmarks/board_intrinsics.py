"""Intrinsics from 15 poses of a board, with no LiDAR, against OpenCV's `calibrateCamera` on the same corners.

python benchmarks/board_intrinsics.py [--first-seed 200000] [--runs 40]
"""

import argparse
import os
import random
from dataclasses import replace

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import cv2
import numpy as np
from scene_rigs import on_all_cores

from multi_sensor_calib import Camera, Frame, Intrinsics, Rig, calibrate_intrinsics
from multi_sensor_calib.simulation import CameraModel, Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.rigs import random_lens
from multi_sensor_calib.solve.frontend.board.detection import find_corners

POSES = 15


def run(seed: int) -> tuple[float, float, float]:
    """Return our relative error of the focal length, its stated bound, and OpenCV's error."""
    rng, rig = random.Random(seed), demo_rig()
    lens = random_lens(rng, "plumb_bob", rng.uniform(40, 100))
    model = CameraModel(blur_px=rng.uniform(0.5, 1.5), noise=rng.choice((2, 4, 8)))
    rig = replace(rig, cameras={"front": replace(rig.cameras["front"], intrinsics=lens)})
    simulation = simulate(rig, seed, POSES, Scenario("board", cameras={"front": model}))
    frames = [Frame(frame.name, dict(frame.images), {}) for frame in simulation.frames]
    [result] = calibrate_intrinsics(Rig({"front": Camera(Intrinsics.uncalibrated(lens.resolution))}, {}), frames)
    seen = [corners for frame in frames if (corners := find_corners(frame.images["front"], None))]
    grids, pixels = [one.grid.astype("f4") for one in seen], [one.pixels.astype("f4") for one in seen]
    theirs = Intrinsics(lens.resolution, cv2.calibrateCamera(grids, pixels, lens.resolution, None, None)[1])
    if not result.passed:
        print(f"{seed} FAIL: {result.reason}")
        return np.inf, 0.0, theirs.focal_length / lens.focal_length - 1
    ours, opencv = (one.focal_length / lens.focal_length - 1 for one in (result.intrinsics, theirs))
    return ours, result.bounds.focal_length, opencv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first-seed", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=40)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    ours, bounds, opencv = np.abs(list(on_all_cores(run, seeds))).T
    print(f"{np.isfinite(ours).sum()} of {len(ours)} pass, {(ours <= bounds).sum()} within their bound")
    for name, errors in (("ours", ours), ("OpenCV", opencv)):
        print(f"{name}: median error of the focal length {np.median(errors):.4%}, worst {errors.max():.3%}")
    print(f"ours is the smaller in {(ours < opencv).sum()}")


if __name__ == "__main__":
    main()
