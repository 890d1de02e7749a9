"""Measures the speed targets of the solver and the command."""

import shutil
from dataclasses import replace

import numpy as np

from multi_sensor_calib.model.pose import retract
from multi_sensor_calib.simulation import LidarModel, Scenario, demo_rig
from multi_sensor_calib.simulation.patterns import DENSE_POINTS

from .bench import Bench
from .workloads import EIGHT_MEGAPIXELS, Workload, simulated, surround, with_resolution

GOOD_HINT = np.r_[np.radians([0.6, -0.6, 0.5]), 0.03, -0.03, 0.03]  # 1° and 5 cm from the truth
MEMORY_LIMIT_MB = 2000


def command(bench: Bench) -> None:
    """Ten real frames, the whole command, against the baseline."""
    product = bench.command("the command", bench.real)
    if baseline := bench.baseline:
        bench.at_least("the baseline's CPU time over ours", baseline.cpu / product.cpu, 5)
        bench.at_least("the baseline's wall time over ours", baseline.wall / product.wall, 6)


def cameras(bench: Bench) -> None:
    """Six cameras on one LiDAR, against one."""
    one = bench.python("one camera", bench.usual)
    six = bench.python("six cameras", simulated(bench.scratch, surround(), 10), repeats=2)
    bench.at_most("six cameras' time over one's", six.wall / one.wall, 3.5)


def hint(bench: Bench) -> None:
    """With a good hint, against none."""
    usual = bench.usual
    camera = replace(usual.rig.cameras["front"], hint=retract(usual.truth[0].extrinsic, GOOD_HINT))
    blind = bench.python("no hint", usual)
    hinted = bench.python("a hint 1° and 5 cm off", replace(usual, rig=replace(usual.rig, cameras={"front": camera})))
    bench.at_most("the time with a hint over that with none", hinted.wall / blind.wall, 0.5)


def scale(bench: Bench) -> None:
    """100 frames, 8-megapixel images and 2-million-point clouds, each alone, by the whole command."""
    usual = bench.command("10 frames, 1.3 megapixels, 0.1 million points", bench.usual, repeats=1)
    dense = Scenario(lidars={"top": LidarModel("dense", (np.eye(4),) * (2_000_000 // DENSE_POINTS))})
    for label, measure, *recipe in (
        ("100 frames", lambda load: len(load.frames), demo_rig(), 100),
        ("8 megapixels", _pixels, with_resolution(EIGHT_MEGAPIXELS), 10),
        ("2 million points", _points, demo_rig(), 10, dense),
    ):
        workload = simulated(bench.scratch, *recipe)
        spent = bench.command(label, workload, repeats=1)
        bench.at_most(f"{label}, growth in time", spent.wall / usual.wall, measure(workload) / measure(bench.usual))
        bench.at_most(f"{label}, GB", spent.megabytes / 1000, MEMORY_LIMIT_MB / 1000)
        shutil.rmtree(workload.capture)


def _pixels(workload: Workload) -> int:
    return workload.frames[0].images["front"].pixels.size


def _points(workload: Workload) -> int:
    return len(workload.frames[0].scans["top"].points)
