"""The state that a run's rows share: its inputs, its nodes and the targets that it has missed."""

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
from multi_sensor_calib.solve.warm_up import warm_up

from . import cost
from .cost import Cost
from .workloads import TWO_MEGAPIXELS, Workload, loaded, simulated, with_resolution

if TYPE_CHECKING:
    from .nodes import RunningNodes

PRODUCT = (sys.executable, "-m", "multi_sensor_calib")
ENOUGH_FRAMES = 10
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS")} | {"OPENCV_FOR_THREADS_NUM": "1"}


class Bench(ExitStack):
    def __init__(self, scratch: Path, arguments: argparse.Namespace) -> None:
        super().__init__()
        self.scratch = scratch
        self._arguments = arguments
        self.missed: list[str] = []
        warm_up()

    @cached_property
    def usual(self) -> Workload:
        """Return ten frames of the demo's vehicle."""
        return simulated(self.scratch, demo_rig(), 10)

    @cached_property
    def large(self) -> Workload:
        return simulated(self.scratch, with_resolution(TWO_MEGAPIXELS), 10)

    @cached_property
    def real(self) -> Workload:
        """Return ten real frames if there are any, and else the usual ones."""
        data = os.environ.get("MULTI_SENSOR_CALIB_DATA")
        folder = self._arguments.capture
        if not folder and data:
            folder = Path(data, "scenes/kitti_mixed")
        if not folder:
            self.note("no real capture was given, so the frames are simulated")
            return self.usual
        # Only the first ten files of each sensor are copied, so that the baseline gets the same work.
        folder = shutil.copytree(folder, self.scratch / "real", ignore=_past_the_tenth)
        recording = open_recording(folder)
        frames = list(map(loaded, recording.frames(10)))
        workload = Workload(recording.rig, frames, [], self.scratch)
        workload.capture = folder
        return workload

    @cached_property
    def baseline(self) -> Cost | None:
        """Time the peer on the real frames: on one thread, which gives its best CPU time, and after a warm-up."""
        if not self._arguments.baseline:
            self.note("no --baseline was given, so its targets are not measured")
            return None
        command = [*self._arguments.baseline, "calibrate", self.real.capture, "--json"]
        runs = [cost.of_command(command, env=os.environ | ONE_THREAD) for _ in range(2)]
        return self.show("the baseline", runs[-1])

    @cached_property
    def nodes(self) -> "RunningNodes | None":
        if not self.has_ros():
            return None
        from .nodes import RunningNodes

        nodes = RunningNodes(self.scratch, self.large.capture)
        self.callback(nodes.ros.close)
        return nodes

    def has_ros(self) -> bool:
        found = find_spec("rclpy")
        if not found:
            self.note("rclpy is not installed, so the nodes are not measured")
        return bool(found)

    def median(self, label: str, run: Callable[[], Cost], repeats: int = 0) -> Cost:
        """Show and return the run of median wall time, with the largest memory of all the runs."""
        runs = [run() for _ in range(repeats or self._arguments.repeats)]
        runs.sort(key=lambda spent: spent.wall)
        median = runs[(len(runs) - 1) // 2]
        return self.show(label, median._replace(megabytes=max(spent.megabytes for spent in runs)))

    def call(self, label: str, action: Callable[[], Any], repeats: int = 0) -> Cost:
        """Measure the action's cost in this process and in the nodes that it has started."""
        return self.median(label, lambda: cost.of_call(action, cost.family(os.getpid())), repeats)

    def python(self, label: str, workload: Workload, repeats: int = 0) -> Cost:
        """Time a calibration through the Python call."""
        spent = self.call(
            label, lambda: [result.passed for result in calibrate(workload.rig, workload.frames)], repeats
        )
        return self._require_passes(label, workload, spent)

    def command(self, label: str, workload: Workload, repeats: int = 0) -> Cost:
        """Time a calibration through the command."""
        command = [*PRODUCT, "calibrate", workload.capture, "--json", "--frames", len(workload.frames)]

        def run() -> Cost:
            spent = cost.of_command(command)
            results = json.loads(spent.outcome.stdout)["results"]
            return spent._replace(outcome=[not result["calib_status"] for result in results])

        return self._require_passes(label, workload, self.median(label, run, repeats))

    def _require_passes(self, label: str, workload: Workload, spent: Cost) -> Cost:
        """Count a failed calibration as a missed target if it had enough frames, however quick it was."""
        if len(workload.frames) >= ENOUGH_FRAMES and not all(spent.outcome):
            self.target(f"{label}: every result passes", False)
        return spent

    def show(self, label: str, spent: Cost) -> Cost:
        """Print the cost. An outcome that is a list says which results passed."""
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
            self.missed.append(label)

    def note(self, text: str) -> None:
        print(f"  ({text})")


def _past_the_tenth(folder: str, names: list[str]) -> list[str]:
    return [] if "rig.yaml" in names else sorted(names)[10:]
