"""Reads from /proc about a process and its children."""

import os
from contextlib import suppress
from pathlib import Path


def _stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def is_running(pid):
    with suppress(OSError):
        return _stat(pid)[0] != "Z"
    return False


def children(pid):
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent, *_ = _stat(path.name)
            if parent == str(pid) and state != "Z":
                found.append(int(path.name))
    return found


def nodes_under(pid):
    """Return the processes that a launcher has started, by node name."""
    found = {}
    for child in children(pid):
        with suppress(OSError):
            words = Path(f"/proc/{child}/cmdline").read_text().split("\0")
            if "--ros-args" in words:
                found[Path(words[words.index("--ros-args") - 1]).name] = child
    return found


def cpu_seconds(pid):
    return sum(map(int, _stat(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def footprint(pid):
    """Return the private memory in MiB, and the counts of threads and descriptors."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return (
        int(status["RssAnon"].split()[0]) / 1024,
        int(status["Threads"]),
        len(list(Path(f"/proc/{pid}/fd").iterdir())),
    )
