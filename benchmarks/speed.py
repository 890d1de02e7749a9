"""Time each feature through each interface, and hold the figures against the speed targets.

    python benchmarks/speed.py [ROW ...] [--baseline COMMAND]

Every target is a ratio within this run, or a rate. Run it on an idle machine. The exit status is 1 if one falls short.
"""

import argparse
import os
import platform
import shlex
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does
sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))  # for the harness that starts real nodes

from timing import features, running, solving, starting
from timing.bench import Bench

ROWS = {
    "command": solving.command,
    "single": running.single,
    "cameras": solving.cameras,
    "hint": solving.hint,
    "services": running.services,
    "plain": running.plain,
    "scale": solving.scale,
    "startup": starting.startup,
    "first-run": starting.first_run,
    "idle": running.idle,
    "monitor": running.monitor,
    "features": features.features,
}


def main() -> int:
    rows = "\n".join(f"  {name:11}{(row.__doc__ or '').splitlines()[0]}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"rows:\n{rows}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all by default")
    parser.add_argument("--baseline", type=shlex.split, help="a peer's command; `calibrate CAPTURE --json` is added")
    parser.add_argument(
        "--capture", type=Path, help="a real capture folder; by default KITTI's under MULTI_SENSOR_CALIB_DATA"
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs of each quick job, of which the median counts")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    print(f"{len(os.sched_getaffinity(0))} cores, {platform.machine()}, Python {platform.python_version()}")
    print(
        f"load {os.getloadavg()[0]:.1f} at the start; memory is a command's peak, or else the rise over all processes"
    )
    with tempfile.TemporaryDirectory() as folder, Bench(Path(folder), arguments) as bench:
        for name in arguments.rows or ROWS:
            started = time.monotonic()
            print(f"\n{name}: {(ROWS[name].__doc__ or '').splitlines()[0]}", flush=True)
            ROWS[name](bench)
            print(f"  (this row took {time.monotonic() - started:.0f} s)")
    print(f"\nfalls short: {'; '.join(bench.missed)}" if bench.missed else "\nevery target that was measured holds")
    return bool(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
