"""What /proc says of a process and its children."""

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
            if (stat := _stat(path.name))[1] == str(pid) and stat[0] != "Z":
                found.append(int(path.name))
    return found


def nodes_under(pid):
    """By node name, the processes that a launcher has started."""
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
    """Private memory in MiB, threads and descriptors."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return (
        int(status["RssAnon"].split()[0]) / 1024,
        int(status["Threads"]),
        len(list(Path(f"/proc/{pid}/fd").iterdir())),
    )
