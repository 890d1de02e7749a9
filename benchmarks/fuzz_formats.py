"""Fuzz every file parser: each damaged file must be read, or refused with an InputError, quickly and in bounded memory.

python benchmarks/fuzz_formats.py [MUTANTS_OF_EACH]
"""

import resource
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("test", "test/formats")]

from mutating import survives, targets


def crash_site(error: Exception) -> str:
    """Return the innermost file and line of this package in the error's traceback."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "multi_sensor_calib" in frame.filename]
    return f"{Path(frames[-1].filename).name}:{frames[-1].lineno}"


def main(count: int) -> int:
    warnings.simplefilter("error")
    outcomes: Counter[str] = Counter()
    crashes: dict[str, str] = {}
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for name, (content, read) in targets(Path(folder)).items():
            read(content)
            for seed in range(count):
                start = time.process_time()
                try:
                    outcomes["read" if survives(content, read, seed) else "refused"] += 1
                except Exception as error:
                    outcomes["crashed"] += 1
                    crashes.setdefault(crash_site(error), f"{name}, {seed}: {error!r}")
                slowest = max(slowest, time.process_time() - start)
    for site, crash in crashes.items():
        print(site, crash[:200])
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{outcomes.total():,} mutants: {dict(outcomes)}; slowest {slowest:.2f} s; peak memory {peak_mb} MB")
    return bool(crashes)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000))
