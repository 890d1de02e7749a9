"""One run's shared state: its inputs, its nodes and its verdicts."""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from multi_sensor_calib import calibrate
from multi_sensor_calib.formats.recording import open_recording
from multi_sensor_calib.simulation import demo_rig
from multi_sensor_calib.solve.calibrate import warm_up

from . import cost
from .cost import Cost
from .workloads import TWO_MEGAPIXELS, Workload, simulated, with_resolution

if TYPE_CHECKING:
    from .units import Units

PRODUCT = (sys.executable, "-m", "multi_sensor_calib")
ENOUGH_FRAMES = 10
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS")} | {"OPENCV_FOR_THREADS_NUM": "1"}


class Bench(ExitStack):
    def __init__(self, scratch: Path, arguments: argparse.Namespace) -> None:
        super().__init__()
        self.scratch, self._arguments = scratch, arguments
        self.short: list[str] = []
        warm_up()

    @cached_property
    def usual(self) -> Workload:
        """Ten frames of the demo's vehicle."""
        return simulated(self.scratch, demo_rig(), 10)

    @cached_property
    def large(self) -> Workload:
        return simulated(self.scratch, with_resolution(TWO_MEGAPIXELS), 10)

    @cached_property
    def real(self) -> Workload:
        """Ten real frames if there are any, and else the usual ones."""
        data = os.environ.get("MULTI_SENSOR_CALIB_DATA")
        folder = self._arguments.capture or (data and Path(data, "scenes/kitti_mixed"))
        if not folder:
            self.note("no real capture was given, so the frames are simulated")
            return self.usual
        # Its own first ten files of each sensor, so that the baseline gets the same work.
        folder = shutil.copytree(folder, self.scratch / "real", ignore=_past_the_tenth)
        recording = open_recording(folder)
        frames = [type(f)(f.name, dict(f.images), dict(f.scans), dict(f.neighbours)) for f in recording.frames(10)]
        workload = Workload(recording.rig, frames, [], self.scratch)
        workload.capture = folder
        return workload

    @cached_property
    def baseline(self) -> Cost | None:
        """The peer on the real frames: on one thread, which is its best CPU time, and after a run that warms it."""
        if not self._arguments.baseline:
            self.note("no --baseline was given, so its targets are not measured")
            return None
        command = [*self._arguments.baseline, "calibrate", self.real.capture, "--json"]
        runs = [cost.of_command(command, env=os.environ | ONE_THREAD) for _ in range(2)]
        return self.show("the baseline", runs[-1])

    @cached_property
    def units(self) -> "Units | None":
        if not self.has_ros():
            return None
        from .units import Units

        units = Units(self.scratch, self.large.capture)
        self.callback(units.ros.close)
        return units

    def has_ros(self) -> bool:
        if not (found := find_spec("rclpy")):
            self.note("rclpy is not installed, so the nodes are not measured")
        return bool(found)

    def median(self, label: str, run: Callable[[], Cost], repeats: int = 0) -> Cost:
        runs = sorted((run() for _ in range(repeats or self._arguments.repeats)), key=lambda one: one.wall)
        return self.show(label, runs[(len(runs) - 1) // 2]._replace(megabytes=max(one.megabytes for one in runs)))

    def call(self, label: str, action: Callable[[], Any], repeats: int = 0) -> Cost:
        """In this process and in the nodes that it has started."""
        return self.median(label, lambda: cost.of_call(action, cost.family(os.getpid())), repeats)

    def python(self, label: str, workload: Workload, repeats: int = 0) -> Cost:
        spent = self.call(label, lambda: [one.passed for one in calibrate(workload.rig, workload.frames)], repeats)
        return self._solved(label, workload, spent)

    def command(self, label: str, workload: Workload, repeats: int = 0) -> Cost:
        command = [*PRODUCT, "calibrate", workload.capture, "--json", "--frames", len(workload.frames)]

        def run() -> Cost:
            spent = cost.of_command(command)
            return spent._replace(outcome=[not r["calib_status"] for r in json.loads(spent.outcome.stdout)["results"]])

        return self._solved(label, workload, self.median(label, run, repeats))

    def _solved(self, label: str, workload: Workload, spent: Cost) -> Cost:
        """A quick failure is no speed, where there were frames enough to pass."""
        if len(workload.frames) >= ENOUGH_FRAMES and not all(spent.outcome):
            self.target(f"{label}: every result passes", False)
        return spent

    def show(self, label: str, spent: Cost) -> Cost:
        """An outcome that is a list says which results passed."""
        passed = f"  {sum(spent.outcome)} of {len(spent.outcome)} passed" if isinstance(spent.outcome, list) else ""
        print(f"  {label:52}{spent.wall:7.2f} s{spent.cpu:7.2f} s CPU{spent.megabytes:6.0f} MB{passed}", flush=True)
        return spent

    def at_most(self, label: str, value: float, limit: float) -> None:
        self.target(f"{label}: {value:.3g}, at most {limit:.3g}", value <= limit)

    def at_least(self, label: str, value: float, limit: float) -> None:
        self.target(f"{label}: {value:.3g}, at least {limit:.3g}", value >= limit)

    def target(self, label: str, holds: bool) -> None:
        print(f"  {'holds' if holds else 'SHORT'}  {label}", flush=True)
        if not holds:
            self.short.append(label)

    def note(self, text: str) -> None:
        print(f"  ({text})")


def _past_the_tenth(folder: str, names: list[str]) -> list[str]:
    return [] if "rig.yaml" in names else sorted(names)[10:]
