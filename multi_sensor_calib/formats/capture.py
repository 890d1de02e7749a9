"""Reads and writes a capture folder, which holds `rig.yaml` and a folder of files for each sensor."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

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

# A file's name is a stamp only within these Unix seconds. Other numbers are counters or dates.
MIN_STAMP_S = 10**8  # the standard's own example is from 1975
MIN_FINE_STAMP_S = 10**9  # for names in ms, µs or ns
MAX_STAMP_S = 4 * 10**9
_NUMBER_NAME = re.compile(r"(?P<whole>[0-9]{1,19})(?:\.(?P<decimals>[0-9]+)|[_-](?P<nanoseconds>[0-9]{9}))?")


def read_capture(folder: Path, rig: Rig) -> Contents:
    cameras = {name: image_stream(_sensor_folder(folder, "camera", name)) for name in rig.cameras}
    lidars = {name: cloud_stream(_sensor_folder(folder, "lidar", name)) for name in rig.lidars}
    problems = []
    for streams, noun, suffixes in ((cameras, "images", IMAGE_SUFFIXES), (lidars, "scans", CLOUD_SUFFIXES)):
        for stream in streams.values():
            if not stream.names:
                problems.append(f"{stream.source} has no {noun} ({' '.join(suffixes)})")
    return Contents("capture folder", rig, cameras, lidars, problems=problems)


def write_capture(folder: Path | str, rig: Rig, frames: Iterable[Frame]) -> None:
    """Save frames, without loss, into a new or empty folder. Files are named by their stamps, or else numbered."""
    folder = Path(folder)
    require(not folder.exists() or not any(folder.iterdir()), f"{folder} is not empty: name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RIG_FILE).write_text(rig_text(rig), encoding="utf-8")
    names_collide = bool(rig.cameras.keys() & rig.lidars.keys()) or RIG_FILE in (*rig.cameras, *rig.lidars)
    camera_parent = folder / "camera" if names_collide else folder
    lidar_parent = folder / "lidar" if names_collide else folder
    written: set[Path] = set()

    def save(sensor_folder: Path, data: Image | Scan, number: int, write: Callable[[Path, Any], None]) -> None:
        stem = sensor_folder / (f"{number:06d}" if data.stamp_ns is None else stamp_name(data.stamp_ns))
        require(stem not in written, f"two frames of {sensor_folder.name!r} have the stamp {stem.name}")
        written.add(stem)
        sensor_folder.mkdir(parents=True, exist_ok=True)
        write(stem, data)

    all_neighbours: list[Mapping[str, Scan]] = []
    for number, frame in enumerate(frames):
        for name in rig.cameras.keys() & frame.images.keys():
            save(camera_parent / name, frame.images[name], number, write_image)
        for name in rig.lidars.keys() & frame.scans.keys():
            save(lidar_parent / name, frame.scans[name], number, write_cloud)
        all_neighbours.append(frame.neighbours)
    # The neighbouring sweeps come last, since one frame's neighbour may be another frame's scan.
    for number, neighbours in enumerate(all_neighbours):
        for name in rig.lidars.keys() & neighbours.keys():
            sweep = neighbours[name]
            if sweep.stamp_ns is not None and lidar_parent / name / stamp_name(sweep.stamp_ns) not in written:
                save(lidar_parent / name, sweep, number, write_cloud)


def image_stream(folder: Path, stamps: Sequence[int] | None = None) -> Stream[Image]:
    return _file_stream(folder, IMAGE_SUFFIXES, read_image, stamps)


def cloud_stream(
    folder: Path, stamps: Sequence[int] | None = None, suffixes: Sequence[str] = CLOUD_SUFFIXES
) -> Stream[Scan]:
    return _file_stream(folder, suffixes, read_cloud, stamps)


def stamp_from_name(name: str) -> int | None:
    """Return nanoseconds if the name is a Unix time in s, ms, µs or ns, or any time in seconds with nine decimals."""
    match = _NUMBER_NAME.fullmatch(name)
    if not match:
        return None
    whole = int(match["whole"])
    decimals = match["decimals"] or match["nanoseconds"] or ""
    billionths = int(decimals[:9].ljust(9, "0"))
    has_nine_decimals = len(match["decimals"] or "") == 9
    min_stamp_s_by_unit = {
        SECOND_NS: 0 if has_nine_decimals else MIN_STAMP_S,
        10**6: MIN_FINE_STAMP_S,
        10**3: MIN_FINE_STAMP_S,
        1: MIN_FINE_STAMP_S,
    }
    for unit_ns, min_stamp_s in min_stamp_s_by_unit.items():
        if min_stamp_s * SECOND_NS <= whole * unit_ns < MAX_STAMP_S * SECOND_NS:
            return whole * unit_ns + billionths * unit_ns // 10**9
    return None


def _sensor_folder(folder: Path, kind: str, name: str) -> Path:
    nested = folder / kind / name
    return nested if nested.is_dir() else folder / name


def _file_stream(
    folder: Path, suffixes: Sequence[str], read: Callable[[Path, int | None], Data], stamps: Sequence[int] | None
) -> Stream[Data]:
    """Return the folder's files as a stream. If most have stamps, the rest are strays, such as a preview."""
    files = _files_by_stem(folder, suffixes)
    stamp_by_name = _file_stamps(files, stamps)
    if len(stamp_by_name) <= len(files) / 2:
        names = sorted(files, key=_natural_order)
        return Stream(str(folder), names, None, lambda index: read(files[names[index]], None))
    names = sorted(stamp_by_name, key=stamp_by_name.__getitem__)
    times = Times(np.array([stamp_by_name[name] for name in names], np.int64))
    return Stream(str(folder), names, times, lambda index: read(files[names[index]], stamp_by_name[names[index]]))


def _natural_order(name: str) -> str:
    """Return a key by which 9 comes before 10, as it was recorded."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)


def _files_by_stem(folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
    if not folder.is_dir():
        return {}
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        suffix = next((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), None)
        if suffix and not path.name.startswith("."):
            files.setdefault(path.name[: -len(suffix)], path)
    return files


def _file_stamps(names: Iterable[str], stamps: Sequence[int] | None) -> dict[str, int]:
    """Return the stamp of each name that has one. The name is the stamp itself, or else an index into `stamps`."""
    stamp_by_name = {}
    for name in names:
        if stamps is None:
            stamp = stamp_from_name(name)
        elif name.isdecimal() and int(name) < len(stamps):
            stamp = stamps[int(name)]
        else:
            continue
        if stamp is not None and stamp >= 0:
            stamp_by_name[name] = stamp
    return stamp_by_name
