"""The capture folder: `rig.yaml`, and a folder of files for each sensor."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from ..model.data import Frame, Image, Scan
from ..model.errors import require
from ..model.rig import Rig
from ..model.stamps import SECOND_NS
from .cloud_files import CLOUD_SUFFIXES, read_cloud, write_cloud
from .pairing import Times
from .pixels import IMAGE_SUFFIXES, read_image, write_image
from .rig_file import RIG_FILE, rig_text
from .streams import Contents, Data, Stream, stamp_name

# Numbers outside these Unix seconds are counters or dates. The standard's own example is from 1975.
STAMP_SECONDS = (10**8, 4 * 10**9)
FINE_STAMP_SECONDS = (10**9, 4 * 10**9)  # for names in ms, µs or ns


def read_capture(folder: Path, rig: Rig) -> Contents:
    cameras = {name: image_stream(_sensor_folder(folder, "camera", name)) for name in rig.cameras}
    lidars = {name: cloud_stream(_sensor_folder(folder, "lidar", name)) for name in rig.lidars}
    lacks = [f"{s.source} has no images ({' '.join(IMAGE_SUFFIXES)})" for s in cameras.values() if not s.names]
    lacks += [f"{s.source} has no scans ({' '.join(CLOUD_SUFFIXES)})" for s in lidars.values() if not s.names]
    return Contents("capture folder", rig, cameras, lidars, lacks=lacks)


def write_capture(folder: Path | str, rig: Rig, frames: Iterable[Frame]) -> None:
    """Save frames, without loss, into a new or empty folder. Files are named by their stamps, or else numbered."""
    folder = Path(folder)
    require(not folder.exists() or not any(folder.iterdir()), f"{folder} is not empty: name a new folder")
    nested = bool(rig.cameras.keys() & rig.lidars.keys()) or RIG_FILE in (*rig.cameras, *rig.lidars)

    def stem(kind: str, name: str, data: Image | Scan, number: int) -> Path:
        place = folder / kind / name if nested else folder / name
        place.mkdir(parents=True, exist_ok=True)
        return place / (f"{number:06d}" if data.stamp_ns is None else stamp_name(data.stamp_ns))

    folder.mkdir(parents=True, exist_ok=True)
    (folder / RIG_FILE).write_text(rig_text(rig), encoding="utf-8")
    written: set[Path] = set()
    neighbours = []
    for number, frame in enumerate(frames):
        for kind, sensors, data in (("camera", rig.cameras, frame.images), ("lidar", rig.lidars, frame.scans)):
            for name in sensors.keys() & data.keys():
                item = data[name]
                path = stem(kind, name, item, number)
                require(path not in written, f"two frames of {name!r} have the stamp {path.name}")
                written.add(path)
                write_image(path, item) if isinstance(item, Image) else write_cloud(path, item)
        neighbours.append(frame.neighbours)
    for sweeps in neighbours:  # last, since one frame's neighbour may be another's scan
        for name in rig.lidars.keys() & sweeps.keys():
            sweep = sweeps[name]
            if sweep.stamp_ns is not None and (path := stem("lidar", name, sweep, 0)) not in written:
                written.add(path)
                write_cloud(path, sweep)


def image_stream(folder: Path, stamps: Sequence[int] | None = None) -> Stream[Image]:
    return _stream(folder, IMAGE_SUFFIXES, read_image, stamps)


def cloud_stream(
    folder: Path, stamps: Sequence[int] | None = None, suffixes: Sequence[str] = CLOUD_SUFFIXES
) -> Stream[Scan]:
    return _stream(folder, suffixes, read_cloud, stamps)


def stamp_in(name: str) -> int | None:
    """The nanoseconds of a name that is a Unix time in s, ms, µs or ns, or any time in seconds to nine decimals."""
    match = re.fullmatch(r"([0-9]{1,19})(?:\.([0-9]+)|[_-]([0-9]{9}))?", name)
    if not match:
        return None
    count, decimals = int(match[1]), match[2] or match[3] or ""
    for unit in (SECOND_NS, 10**6, 10**3, 1):
        low, high = STAMP_SECONDS if unit == SECOND_NS else FINE_STAMP_SECONDS
        low = 0 if unit == SECOND_NS and len(match[2] or "") == 9 else low
        if low * SECOND_NS <= count * unit < high * SECOND_NS:
            return count * unit + int(decimals[:9].ljust(9, "0")) * unit // SECOND_NS
    return None


def _sensor_folder(folder: Path, kind: str, name: str) -> Path:
    return folder / kind / name if (folder / kind / name).is_dir() else folder / name


def _stream(
    folder: Path, suffixes: Sequence[str], read: Callable[[Path, int | None], Data], stamps: Sequence[int] | None
) -> Stream[Data]:
    """The folder's files by name. `stamps`, if given, are indexed by the number that each file is named by."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()) if folder.is_dir() else []:
        suffix = next((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), None)
        if suffix and not path.name.startswith("."):
            files.setdefault(path.name[: -len(suffix)], path)
    if stamps is None:
        found = {name: stamp_in(name) for name in files}
    else:
        found = {name: stamps[int(name)] if name.isdecimal() and int(name) < len(stamps) else None for name in files}
    stamped = {name: stamp for name, stamp in found.items() if stamp is not None and stamp >= 0}
    if len(stamped) > len(files) / 2:  # the rest are strays, such as a preview
        names = sorted(stamped, key=stamped.__getitem__)
        times = Times(np.array([stamped[name] for name in names], np.int64))
        return Stream(str(folder), names, times, lambda index: read(files[names[index]], stamped[names[index]]))
    names = list(files)
    return Stream(str(folder), names, None, lambda index: read(files[names[index]], None))
