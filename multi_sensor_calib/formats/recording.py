"""Opens any kind of recording as a rig and its frames."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..compute.sampling import evenly
from ..model.data import MAX_FRAMES, Frame, Lazy, Scan
from ..model.errors import InputError, require, suggestion
from ..model.overlay import overlaid_rig
from ..model.rig import UNSYNCHRONISED_S, Rig
from . import accumulation
from .capture import read_capture
from .keyframes import AlignedStream, frame_table, select_keyframes
from .kitti_folder import is_kitti, read_kitti
from .motion import consecutive_sweeps
from .pairing import align_clock, usable_stamps
from .rig_file import RIG_FILE, read_rig
from .streams import Contents, Stream
from .stretch import Limit, select_stretch

BAG_SUFFIXES = (".bag", ".bag.active", ".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
SHORT_RECORDING_FRAMES = 24  # the frames of a recording this short were picked by hand, so all are used
DEFAULT_FRAMES = 12  # of a longer recording
MAX_CHOSEN_FRAMES = 96  # bounds fall with the square root of the count, so more would gain little
MORE_FRAMES_FACTOR = 3
_NOTHING_TO_CALIBRATE = (
    "the rig needs a LiDAR, and a camera or a second LiDAR; a camera alone needs a board and --refine-intrinsics"
)
_DESCRIPTION_FILES = (RIG_FILE, "metadata.yaml")  # either marks its folder as a recording


def open_recording(
    path: Path | str, rig_file: Path | str | None = None, start: Limit = None, end: Limit = None
) -> "Recording":
    """Open a capture folder, a bag or a KITTI folder. `rig_file` completes or overrides the recording's own rig.

    `start` and `end` select a stretch. Each is a frame's name, seconds from the recording's start, or a Unix time.
    """
    path = Path(path)
    rig = None if rig_file is None else read_rig(rig_file)
    require(path.exists(), f"{path}: no such file or folder")
    return Recording(select_stretch(_read_contents(path, rig), start, end))


class Recording:
    """A rig and its sensors' streams, on the root LiDAR's clock. Its frames may be read from several threads."""

    def __init__(self, contents: Contents) -> None:
        self.kind = contents.kind
        self.rig = contents.rig
        self.notes = list(contents.notes)  # what was assumed or left out
        self.problems = list(contents.problems)  # why a sensor that the user may expect cannot be used
        root = next(iter(contents.lidars.values()), None)
        self.lidars = {name: self._align(name, stream, root) for name, stream in contents.lidars.items()}
        self.cameras = {name: self._align(name, stream, root) for name, stream in contents.cameras.items()}
        if root and root.times is None and self.rig.settings.sync_tolerance is None:
            self._find_consecutive_sweeps()
        self.notes = list(dict.fromkeys(self.notes))

    @property
    def is_usable(self) -> bool:
        """Return whether there is a LiDAR, and a sensor to calibrate against it."""
        return bool(self.lidars) and len(self.lidars) + len(self.cameras) > 1

    def frame_count(self, cameras: Collection[str] | None = None, lidars: Collection[str] | None = None) -> int:
        """Return how many frames the named sensors, or all sensors, have."""
        camera_streams, lidar_streams = self.select_streams(cameras, lidars)
        return len(frame_table([*lidar_streams.values(), *camera_streams.values()]))

    def frames(
        self, count: int | None = None, cameras: Collection[str] | None = None, lidars: Collection[str] | None = None
    ) -> Sequence[Frame]:
        """Return the best `count` frames of the named sensors, or of all, in order of time. Data loads on demand.

        By default, these are all the frames of a short recording, and a dozen of a long one.
        """
        require(count is None or 1 <= count <= MAX_FRAMES, f"frames must be 1 to {MAX_FRAMES}")
        camera_streams, lidar_streams = self.select_streams(cameras, lidars)
        streams = [*lidar_streams.values(), *camera_streams.values()]
        table = frame_table(streams)
        if not len(table):
            raise InputError(self._explain_no_frames(streams))
        if count is None:
            count = len(table) if len(table) <= SHORT_RECORDING_FRAMES else DEFAULT_FRAMES
        # Frames are scored by their images, or by the first LiDAR's scans if there is no camera.
        scored_columns = range(len(lidar_streams), len(streams)) if camera_streams else [0]
        rows = select_keyframes(table, streams, scored_columns, count)
        return [_lazy_frame(row, lidar_streams, camera_streams) for row in rows.tolist()]

    def camera_frames(self, camera_id: str, count: int | None = None) -> list[Frame]:
        """Return up to `count` of one camera's images, evenly spread, as frames with no other sensor."""
        require(count is None or 1 <= count <= MAX_FRAMES, f"frames must be 1 to {MAX_FRAMES}")
        _require_known([camera_id], self.cameras, "camera")
        aligned = self.cameras[camera_id]
        require(aligned.stream.names, "; ".join(self.problems) or f"{aligned.stream.source} has no data")

        def frame(index: int) -> Frame:
            return Frame(aligned.stream.names[index], Lazy([camera_id], lambda _: _load(aligned, index)), {})

        return list(map(frame, evenly(range(len(aligned.stream.names)), count or MAX_CHOSEN_FRAMES)))

    def select_streams(
        self, cameras: Collection[str] | None, lidars: Collection[str] | None
    ) -> tuple[dict[str, AlignedStream], dict[str, AlignedStream]]:
        """Return the streams of the named cameras and of the named LiDARs, in the given order. None names all."""
        require(self.is_usable, "; ".join(self.problems) or _NOTHING_TO_CALIBRATE)
        require(lidars is None or lidars, "name at least one LiDAR")
        cameras = self.cameras if cameras is None else cameras
        lidars = self.lidars if lidars is None else lidars
        _require_known(cameras, self.cameras, "camera")
        _require_known(lidars, self.lidars, "LiDAR")
        return {name: self.cameras[name] for name in cameras}, {name: self.lidars[name] for name in lidars}

    def _align(self, name: str, stream: Stream[Any], root: Stream[Scan] | None) -> AlignedStream:
        """Put a stream on the root's clock. Note what that assumes, and widen the sync tolerance if it must."""
        if stream.times is None:
            return AlignedStream(stream, None)
        if root is None or root is stream or root.times is None:
            aligned = usable_stamps(stream.times, name)
        else:
            aligned = align_clock(root.times, stream.times, self.rig.root, name)
        if aligned.note:
            self.notes.append(aligned.note)
        if aligned.approximate:
            self.rig = replace(self.rig, settings=self.rig.settings.with_sync_tolerance(UNSYNCHRONISED_S))
        return AlignedStream(stream, aligned.stamps)

    def _find_consecutive_sweeps(self) -> None:
        """Give numbered files their neighbours if they are a drive, where late images look like a wrong pose."""
        for name, lidar in self.lidars.items():
            if successors := consecutive_sweeps(lidar.stream):
                self.lidars[name] = replace(lidar, successors=successors)
                self.notes.append(f"the numbered scans of {name} are consecutive sweeps of a moving LiDAR")

    def _explain_no_frames(self, aligned_streams: Sequence[AlignedStream]) -> str:
        streams = [aligned.stream for aligned in aligned_streams]
        if not streams[0].names or not any(stream.names for stream in streams[1:]):
            empty = [f"{stream.source} has no data" for stream in streams if not stream.names]
            return "; ".join(self.problems or empty)
        starts = " and ".join(f"{stream.source} with {stream.names[0]}" for stream in streams if stream.names)
        clock_notes = [note for note in self.notes if "clock" in note]
        return "; ".join([f"no data has the same name or time as a scan: they start {starts}", *clock_notes])


def _read_contents(path: Path, rig: Rig | None) -> Contents:
    if path.name in _DESCRIPTION_FILES and path.is_file():
        path = path.parent
    if (path / RIG_FILE).is_file():
        own_rig = read_rig(path / RIG_FILE)
        rig = overlaid_rig(own_rig, rig) if rig else own_rig
    elif is_kitti(path):
        contents = read_kitti(path)
        return _override_rig(contents, rig) if rig else contents
    capture = read_capture(path, rig) if rig and path.is_dir() else None
    if capture and any(stream.names for stream in (capture.lidars or capture.cameras).values()):
        return capture
    bag_files = _bag_files(path)
    if bag_files:
        from .bags.contents import read_bag  # loads rosbags

        return read_bag(bag_files, rig)
    if capture:
        return capture
    recordings = [child.name for child in sorted(path.iterdir()) if _is_recording(child)]
    if recordings:
        advice = f"name one of the recordings in it, such as {', '.join(recordings[:5])}"
    else:
        advice = "add one, or give --rig"
    raise InputError(f"{path} is neither a bag nor a KITTI folder, and has no {RIG_FILE}: {advice}")


def _bag_files(path: Path) -> list[Path]:
    """Return the file itself, or a folder's bag files. A compressed one is skipped if its expanded copy is there."""
    if not path.is_dir():
        return [path]
    files = {file for file in path.iterdir() if file.name.endswith(BAG_SUFFIXES) and not file.name.startswith(".")}
    return sorted(file for file in files if file.suffix != ".zstd" or file.with_suffix("") not in files)


def _is_recording(path: Path) -> bool:
    return any((path / name).is_file() for name in _DESCRIPTION_FILES) or is_kitti(path)


def _override_rig(contents: Contents, rig: Rig) -> Contents:
    _require_known(rig.cameras, contents.cameras, "camera")
    _require_known(rig.lidars, contents.lidars, "LiDAR")
    return replace(contents, rig=overlaid_rig(contents.rig, rig))


def _require_known(names: Collection[str], known: Collection[str], noun: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"the recording has no {noun} {name!r}; {suggestion(name, known)}")


def _lazy_frame(row: list[int], lidars: Mapping[str, AlignedStream], cameras: Mapping[str, AlignedStream]) -> Frame:
    """Return the frame for a row of the frame table, whose columns are the LiDARs and then the cameras."""
    scans = {name: index for name, index in zip(lidars, row[: len(lidars)], strict=True) if index >= 0}
    images = {name: index for name, index in zip(cameras, row[len(lidars) :], strict=True) if index >= 0}
    neighbours = {}
    for name, index in scans.items():
        neighbour = lidars[name].neighbour(index)
        if neighbour is not None:
            neighbours[name] = neighbour
    root = next(iter(lidars.values()))
    return Frame(
        root.stream.names[row[0]],
        Lazy(images, lambda name: _load(cameras[name], images[name])),
        Lazy(scans, lambda name: _load_dense_scan(lidars[name], scans[name], neighbours.get(name))),
        Lazy(neighbours, lambda name: _load(lidars[name], neighbours[name])),
    )


def _load(aligned: AlignedStream, index: int) -> Any:
    """Return an image or a scan, with its stamp on the root LiDAR's clock."""
    data = aligned.stream.load(index)
    if aligned.stamps is None:
        return data
    return replace(data, stamp_ns=int(aligned.stamps[index]))


def _load_dense_scan(aligned: AlignedStream, index: int, neighbour: int | None) -> Scan:
    """Return the scan. A sparse one from a non-repetitive LiDAR is accumulated with those around it."""
    scan = _load(aligned, index)
    if aligned.stamps is None or neighbour is None or not accumulation.is_sparse(scan):
        return scan
    if not accumulation.is_non_repetitive(scan, _load(aligned, neighbour)):
        return scan
    stamps, indices = np.unique(aligned.stamps, return_index=True)
    in_window = (np.abs(stamps - scan.stamp_ns) <= accumulation.HALF_WINDOW_NS) & (stamps != scan.stamp_ns)
    return accumulation.accumulate(scan, [_load(aligned, other) for other in indices[in_window].tolist()])
