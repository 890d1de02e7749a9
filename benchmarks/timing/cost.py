"""Measures the wall time, CPU time and memory of a call or a command, from Linux's /proc."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

POLL_S = 0.02


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    outcome: Any


def megabytes(pid: int, field: str = "VmRSS") -> float:
    """Return a memory figure of the process, or zero once it has ended."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{pid}/status").read_text()
        kibibytes = int(status.split(f"{field}:")[1].split()[0])
        return kibibytes * 1024 / 1e6
    return 0.0


def cpu_seconds(pids: Iterable[int]) -> float:
    return sum(int(ticks) for pid in pids for ticks in _stat(pid)[11:13]) / os.sysconf("SC_CLK_TCK")


def family(pid: int) -> list[int]:
    """Return the process and all of its descendants."""
    parents = {int(path.name): _stat(int(path.name))[1:2] for path in Path("/proc").glob("[0-9]*")}
    found = [pid]
    for member in found:
        found += [child for child, parent in parents.items() if parent == [str(member)]]
    return found


def of_call(action: Callable[[], Any], pids: Sequence[int]) -> Cost:
    """Return what those processes spend while the action runs. The memory is the sum of each one's rise to its peak."""
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # forget the earlier peak
    resident = sum(map(megabytes, pids))
    cpu_before = cpu_seconds(pids)
    started = time.perf_counter()
    outcome = action()
    wall = time.perf_counter() - started
    cpu = cpu_seconds(pids) - cpu_before
    return Cost(wall, cpu, max(0, sum(megabytes(pid, "VmHWM") for pid in pids) - resident), outcome)


def of_command(command: Sequence[Any], **options: Any) -> Cost:
    """Run the command, and return its cost with a CompletedProcess as the outcome.

    Its peak memory is polled, since the figure in rusage starts at this process's own.
    """
    peak = 0.0
    ended = threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(POLL_S):
            peak = max(peak, megabytes(process.pid, "VmHWM"))

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, **options)
        threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        ended.set()
        out.seek(0)
        err.seek(0)
        outcome = subprocess.CompletedProcess(command, process.returncode, out.read(), err.read())
    if outcome.returncode not in (0, 1) or "Traceback" in outcome.stderr:
        raise RuntimeError(f"{' '.join(map(str, command))} ended with status {outcome.returncode}:\n{outcome.stderr}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak, outcome)


def _stat(pid: int) -> list[str]:
    """Return the fields of /proc/PID/stat after the command's name, or none once the process has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []
