"""Times every feature through every interface, small and large. These have no targets of their own."""

from multi_sensor_calib import calibrate
from multi_sensor_calib.formats.results_file import results_text
from multi_sensor_calib.report.page import write_report
from multi_sensor_calib.simulation import Scenario, simulate
from multi_sensor_calib.solve.drift import check

from . import cost
from .bench import PRODUCT, Bench
from .workloads import TWO_MEGAPIXELS, Workload, simulated, two_lidars, with_resolution


def features(bench: Bench) -> None:
    """Scenes, boards, LiDAR pairs, drift checks, the report and the simulation, small and large."""
    boards = simulated(bench.scratch, with_resolution(TWO_MEGAPIXELS), 12, Scenario("board"))
    lidars = simulated(bench.scratch, two_lidars(), 3)
    for name, large, few in (("scene", bench.large, 1), ("board", boards, 4), ("LiDAR pair", lidars, 1)):
        calibrate(large.rig, large.frames[:few])  # loads what only this feature needs
        for workload in (large.first(few), large):
            _calibration(bench, f"{name}, {len(workload.frames)} frames", workload)
    for workload in (bench.large.first(3), bench.large):
        _check(bench, f"drift check, {len(workload.frames)} frames", workload)
    page = bench.scratch / "report.html"
    large = bench.large
    bench.call("report, 10 frames: Python", lambda: write_report(page, large.rig, large.frames, large.truth), 1)
    frames = simulate().frames
    bench.call("simulation, 10 images: Python", lambda: sum(f.images["front"].pixels.size for f in frames), 1)
    bench.call("simulation, 10 scans: Python", lambda: sum(len(f.scans["top"].points) for f in frames), 1)


def _calibration(bench: Bench, label: str, workload: Workload) -> None:
    python = bench.python(f"{label}: Python", workload, repeats=1)
    others = {"command": bench.command(f"{label}: command", workload, repeats=1)}
    if bench.nodes:
        for interface, call in bench.nodes.ready().calibrations(workload).items():
            others[interface] = bench.call(f"{label}: {interface}", call, 1)
    bench.note(
        "over Python: "
        + "; ".join(f"{interface} {spent.wall / python.wall:.2f}" for interface, spent in others.items())
    )


def _check(bench: Bench, label: str, workload: Workload) -> None:
    results = bench.scratch / "truth.json"
    results.write_text(results_text(workload.truth))
    data = workload.rig, workload.frames, workload.truth
    checking = bench.call(f"{label}: Python", lambda: [found.state == "aligned" for found in check(*data)], 1)
    solving = bench.python(f"{label}: calibrating instead", workload, repeats=1)
    bench.note(f"the check takes {checking.wall / solving.wall:.2f} of a calibration's time")
    bench.show(f"{label}: command", cost.of_command([*PRODUCT, "check", workload.capture, results]))
    if nodes := bench.nodes:
        bench.call(f"{label}: ROS service", lambda: nodes.check(workload), 1)
