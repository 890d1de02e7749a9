"""Measures the speed targets for starting up."""

import os
from tempfile import mkdtemp

from multi_sensor_calib.formats.results_file import results_text

from . import cost
from .bench import PRODUCT, Bench

CAMERA_INFO = """image_width: 1440
image_height: 912
camera_name: front
camera_matrix: {rows: 3, cols: 3, data: [980, 0, 720, 0, 980, 456, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 0.04, 0, 0, 0]}
"""


def startup(bench: Bench) -> None:
    """The verbs that solve nothing."""
    camera = bench.scratch / "front.yaml"
    results = bench.scratch / "results.json"
    camera.write_text(CAMERA_INFO)
    results.write_text(results_text(bench.usual.truth))
    for arguments in (["--help"], ["import", camera], ["export", results, "--to", "urdf"]):
        spent = bench.median(
            arguments[0], lambda arguments=arguments: cost.of_command([*PRODUCT, *arguments]), repeats=5
        )
        bench.at_most(f"seconds for {arguments[0]}", spent.wall, 0.3)


def first_run(bench: Bench) -> None:
    """The first calibration after installing, with nothing compiled yet."""
    fresh = os.environ | {"NUMBA_CACHE_DIR": mkdtemp(dir=bench.scratch)}
    command = [*PRODUCT, "calibrate", bench.real.capture]
    first, second = (bench.show(f"the {nth} run", cost.of_command(command, env=fresh)) for nth in ("first", "second"))
    bench.at_most("seconds of compiling", first.wall - second.wall, 20)
    announced = ["compil" in run.outcome.stderr.lower() for run in (first, second)]
    bench.target("only the first run says that it compiles", announced == [True, False])
