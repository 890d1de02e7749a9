"""Reads KITTI's own folders: a raw drive, the object benchmark, or an odometry sequence."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..model.data import Image, Scan
from ..model.errors import InputError, require, within
from ..model.rig import TRIGGERED_S, Lidar, Rig, Settings
from ..model.stamps import SECOND_NS
from .capture import cloud_stream, image_stream
from .documents import decode_text, read_bytes
from .exchange import kitti
from .streams import Contents, Data, Stream
from .values import to_array

RAW_SCAN_FOLDER = "velodyne_points"
_MAX_SECONDS = 4e9  # keeps the nanoseconds within int64


def is_kitti(folder: Path) -> bool:
    if (folder / RAW_SCAN_FOLDER).is_dir():
        return True
    return (folder / "velodyne").is_dir() and any(folder.glob("image_[0-3]"))


def read_kitti(folder: Path) -> Contents:
    if (folder / RAW_SCAN_FOLDER).is_dir():
        return _read_raw_drive(folder)
    stamps = _read_times(folder / "times.txt")
    scans = cloud_stream(folder / "velodyne", stamps)
    images = [image_stream(folder / f"image_{number}", stamps) for number in kitti.CAMERA_NUMBERS]
    if (folder / "calib.txt").is_file():  # an odometry sequence, whose sweeps are motion-compensated
        return _contents([folder / "calib.txt"], scans, images, deskewed=True)
    return _read_object_benchmark(folder, scans, images)


def _read_raw_drive(folder: Path) -> Contents:
    scan_folder = folder / RAW_SCAN_FOLDER / "data"
    scan_stamps = _read_timestamps(folder / RAW_SCAN_FOLDER)
    synchronised = any(scan_folder.glob("*.bin"))  # unsynchronised drives keep their scans as text
    scans = cloud_stream(scan_folder, scan_stamps, (".bin",) if synchronised else (".txt",))
    images = []
    for number in kitti.CAMERA_NUMBERS:
        camera_folder = folder / f"image_0{number}"
        # The LiDAR triggers the cameras at its own stamp, so in a synchronised drive that is the images' time too.
        stamps = scan_stamps if synchronised else _read_timestamps(camera_folder)
        images.append(image_stream(camera_folder / "data", stamps))
    return _contents([_raw_calibration_file(folder, name) for name in kitti.RAW_FILES], scans, images)


def _raw_calibration_file(drive: Path, name: str) -> Path:
    """Return the path of the file in the drive's folder, or else beside that folder."""
    beside = drive.resolve().parent / name
    if beside.is_file() and not (drive / name).is_file():
        return beside
    return drive / name


def _read_object_benchmark(folder: Path, scans: Stream[Scan], images: list[Stream[Image]]) -> Contents:
    """Return the frames that share the most common calibration. The benchmark mixes days, and the sensors moved."""
    paths = {name: folder / "calib" / f"{name}.txt" for name in scans.names}
    calibrations = {name: tuple(read_bytes(path).split()) for name, path in paths.items() if path.is_file()}
    require(calibrations, f"{folder} has no calib/ with a file for each scan, and no calib.txt")
    [(most_common, count)] = Counter(calibrations.values()).most_common(1)
    names = [name for name, calibration in calibrations.items() if calibration == most_common]
    images = [_subset(stream, set(names)) for stream in images]
    contents = _contents([paths[names[0]]], _subset(scans, set(names)), images)
    if count == len(calibrations):
        return contents
    return replace(contents, notes=[f"its frames have different calibrations: the {count} like {names[0]} are used"])


def _contents(
    calibration_files: list[Path], scans: Stream[Scan], images: list[Stream[Image]], deskewed: bool | None = None
) -> Contents:
    table: kitti.Table = {}
    for path in calibration_files:
        with within(path):
            table |= kitti.parse(read_bytes(path))
    cameras = {}
    image_streams = {}
    for number, stream in enumerate(images):
        if stream.names:
            image_streams[f"cam{number}"] = stream
            with within(calibration_files[0]):
                cameras[f"cam{number}"] = kitti.mounted_camera(table, number, stream.load(0).resolution)
    lidar = Lidar(beam=kitti.BEAMS, deskewed=deskewed, mount=np.eye(4))
    rig = Rig(cameras, {kitti.LIDAR_ID: lidar}, Settings(sync_tolerance=TRIGGERED_S))
    return Contents("KITTI folder", rig, image_streams, {kitti.LIDAR_ID: scans})


def _subset(stream: Stream[Data], names: set[str]) -> Stream[Data]:
    kept = [index for index, name in enumerate(stream.names) if name in names]
    return replace(stream, names=[stream.names[i] for i in kept], times=None, load=lambda i: stream.load(kept[i]))


def _read_timestamps(sensor_folder: Path) -> list[int] | None:
    """Return nanoseconds from lines such as 2011-09-26 13:02:25.964389445. A lost sweep's empty line gives -1."""
    path = sensor_folder / "timestamps.txt"
    if not path.is_file():
        return None
    with within(path):
        lines = decode_text(read_bytes(path)).splitlines()
        try:
            dates = np.array([line.strip() for line in lines], "datetime64[ns]")
        except ValueError as error:
            raise InputError(str(error)) from None
    return dates.astype(np.int64).clip(-1).tolist()


def _read_times(path: Path) -> list[int] | None:
    """Return nanoseconds from a file that has a number of seconds on each line."""
    if not path.is_file():
        return None
    with within(path):
        seconds = to_array(decode_text(read_bytes(path)), (-1,), "the times")
    return np.round(seconds.clip(0, _MAX_SECONDS) * SECOND_NS).astype(np.int64).tolist()
