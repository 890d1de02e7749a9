"""Wall time, CPU time and memory of a call or a command, from Linux's /proc."""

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
    """Zero once the process has ended."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6
    return 0.0


def cpu_seconds(pids: Iterable[int]) -> float:
    return sum(int(ticks) for pid in pids for ticks in _stat(pid)[11:13]) / os.sysconf("SC_CLK_TCK")


def family(pid: int) -> list[int]:
    """The process and all below it."""
    parents = {int(path.name): _stat(int(path.name))[1:2] for path in Path("/proc").glob("[0-9]*")}
    found = [pid]
    for member in found:
        found += [child for child, parent in parents.items() if parent == [str(member)]]
    return found


def of_call(action: Callable[[], Any], pids: Sequence[int]) -> Cost:
    """What those processes spend while the action runs. The memory is the sum of each one's rise to its peak."""
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # forget the earlier peak
    resident, cpu, started = sum(map(megabytes, pids)), cpu_seconds(pids), time.perf_counter()
    outcome = action()
    wall, cpu = time.perf_counter() - started, cpu_seconds(pids) - cpu
    return Cost(wall, cpu, max(0, sum(megabytes(pid, "VmHWM") for pid in pids) - resident), outcome)


def of_command(command: Sequence[Any], **options: Any) -> Cost:
    """The outcome is a CompletedProcess. The peak is watched, since the one in rusage starts at this process's."""
    peak, ended = 0.0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(POLL_S):
            peak = max(peak, megabytes(process.pid, "VmHWM"))

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, **options)
        threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        ended.set()
        out.seek(0)
        err.seek(0)
        outcome = subprocess.CompletedProcess(command, process.returncode, out.read(), err.read())
    if outcome.returncode not in (0, 1) or "Traceback" in outcome.stderr:
        raise RuntimeError(f"{' '.join(map(str, command))} ended with status {outcome.returncode}:\n{outcome.stderr}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak, outcome)


def _stat(pid: int) -> list[str]:
    """The fields after the command's name."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []
