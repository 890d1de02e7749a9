"""The `inspect` command shows what a recording holds, and what it lacks."""

import argparse

import numpy as np

from ..formats.keyframes import AlignedStream
from ..formats.pairing import Times, clock_offset, pair_stamps, period
from ..formats.recording import Recording, open_recording
from ..formats.rig_file import rig_text
from ..model.data import Image, Scan
from ..model.errors import BAD_INPUT, InputError
from ..model.keys import SensorKey, camera_key, lidar_key
from ..model.lens import UNCALIBRATED
from ..model.rig import Camera, Rig, Settings
from ..model.stamps import SECOND_NS
from .inputs import add_recording_arguments
from .summary import Rows, format_block, format_frame_count
from .terminal import PASSED

# A gap in a sensor's data is shown if it is longer than both of these.
MIN_GAP_NS = 2 * SECOND_NS
MIN_GAP_PERIODS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--print-rig", action="store_true", help="print only what was found, as a rig.yaml to edit")


def run(arguments: argparse.Namespace) -> int:
    recording = open_recording(arguments.input, arguments.rig, arguments.start, arguments.end)
    rig = recording.rig
    if arguments.print_rig:
        print(rig_text(rig), end="")
        return PASSED
    problems = list(recording.problems)
    root = next(iter(recording.lidars.values()), None)
    blocks = [f"{arguments.input}: {recording.kind}"]
    for name, lidar in recording.lidars.items():
        heading = f"LiDAR {name} (the root)" if lidar is root else f"LiDAR {name}"
        blocks.append(format_block(heading, _sensor_rows(lidar, rig, lidar_key(name), root, problems)))
    for name, camera in recording.cameras.items():
        blocks.append(format_block(f"camera {name}", _sensor_rows(camera, rig, camera_key(name), root, problems)))
    problems += [f"camera {name!r} has no intrinsics" for name, camera in rig.cameras.items() if not camera.intrinsics]
    frame_count = _count_frames(recording, problems)
    verdict = f"{format_frame_count(frame_count)} to calibrate on" if frame_count else "nothing to calibrate on"
    remarks = [("clocks", _describe_sync(rig.settings))] if frame_count else []
    remarks += [("note", note) for note in recording.notes]
    remarks += [("lacking", problem) for problem in dict.fromkeys(problems)]
    blocks.append(format_block(verdict, remarks))
    print("\n\n".join(blocks))
    return PASSED if frame_count else BAD_INPUT


def _count_frames(recording: Recording, problems: list[str]) -> int:
    """Return the number of frames. If there are none, add the reason to `problems`."""
    try:
        count = recording.frame_count()
        if count == 0:
            recording.frames()  # raises an error that says why
        return count
    except InputError as error:
        if str(error) != "; ".join(recording.problems):
            problems.append(str(error))
        return 0


def _describe_sync(settings: Settings) -> str:
    if settings.sync_tolerance is not None:
        return f"paired stamps are trusted to {1000 * settings.sync_tolerance:g} ms"
    return (
        "no sync_tolerance is stated: if the rig moves and the data does not show the offset, the bounds allow for "
        f"{1000 * settings.clock_error_s:g} ms"
    )


def _sensor_rows(
    aligned: AlignedStream, rig: Rig, key: SensorKey, root: AlignedStream | None, problems: list[str]
) -> Rows:
    """Yield the rows that describe one sensor, and add what is wrong with it to `problems`."""
    sensor = rig.sensor(key)
    source = aligned.stream.source
    yield "from", f"{source}, in the frame {sensor.frame}" if sensor.frame else source
    intrinsics = sensor.intrinsics if isinstance(sensor, Camera) else None
    sample = _load_middle_message(aligned, problems)
    if isinstance(sample, Image):
        width, height = sample.resolution
        yield "images", f"{width}×{height}, {'grey' if sample.pixels.ndim == 2 else 'colour'}"
        if intrinsics and intrinsics.resolution != sample.resolution:
            problems.append(
                "{} has intrinsics for {}×{} pixels, not its own size".format(source, *intrinsics.resolution)
            )
    elif isinstance(sample, Scan):
        intensity = "with intensity" if sample.points[:, 3].any() else "no intensity"
        point_times = "no point times" if sample.point_times is None else "with point times"
        yield "scans", f"{sample.returned.sum():,} returns, {intensity}, {point_times}"
    if intrinsics:
        focal = f"focal length {intrinsics.focal_length:.1f} px" if intrinsics.is_calibrated else "uncalibrated"
        yield "lens", f"{intrinsics.model}, {focal}"
        if not intrinsics.is_calibrated and not rig.settings.refine_intrinsics:
            problems.append(f"{key} {UNCALIBRATED}")
    if sensor.mount is not None:
        mount_tolerance = sensor.mount_tolerance if aligned is root else rig.mount_tolerance_of(key)
        role = f"good to {mount_tolerance}" if mount_tolerance else "a hint"
        x, y, z = sensor.mount[:3, 3]
        yield "mount", f"x {x:.3f}  y {y:.3f}  z {z:.3f} m, {role}"
    yield from _timing_rows(aligned, root)


def _load_middle_message(aligned: AlignedStream, problems: list[str]) -> Image | Scan | None:
    stream = aligned.stream
    if not stream.names:
        return None
    try:
        return stream.load(len(stream.names) // 2)
    except InputError as error:
        problems.append(str(error))
        return None


def _timing_rows(aligned: AlignedStream, root: AlignedStream | None) -> Rows:
    stamps = aligned.stamps
    count = len(aligned.stream.names)
    if stamps is None or count == 0:
        yield "count", f"{count}, without stamps"
        return
    if count == 1:
        yield "count", "1"
    else:
        yield "count", f"{count} at {SECOND_NS / period(stamps):.3g} Hz over {np.ptp(stamps) / SECOND_NS:.1f} s"
    backward_jumps = np.count_nonzero(np.diff(stamps) < -MIN_GAP_NS)
    if backward_jumps:
        yield "loops", f"time runs back {backward_jumps} times; a stamp that comes again is used once"
    if root is None or root.stamps is None or not len(root.stamps):
        return
    yield from _longest_gap_row(stamps, root.stamps)
    if aligned is not root:
        yield from _pairing_row(stamps, root.stamps)
        yield from _clock_offset_row(aligned.stream.times, root.stream.times)


def _longest_gap_row(stamps: np.ndarray, root_stamps: np.ndarray) -> Rows:
    """Yield the longest time without data, if it is long. A late start or an early end counts too."""
    times = np.unique(np.r_[root_stamps.min(), stamps, root_stamps.max()])
    gaps = np.diff(times, append=times[-1])
    if gaps.max() > max(MIN_GAP_NS, MIN_GAP_PERIODS * period(stamps)):
        start_s = (times[gaps.argmax()] - times[0]) / SECOND_NS
        yield "silent", f"for {gaps.max() / SECOND_NS:.1f} s, from {start_s:.1f} s on"


def _pairing_row(stamps: np.ndarray, root_stamps: np.ndarray) -> Rows:
    matches = pair_stamps(root_stamps, stamps)
    gaps_ms = np.abs(stamps[matches] - root_stamps)[matches >= 0] / 1e6
    text = f"with {len(gaps_ms)} scans"
    if len(gaps_ms):
        text += f", typically {np.median(gaps_ms):.1f} ms apart"
    yield "paired", text


def _clock_offset_row(times: Times | None, root_times: Times | None) -> Rows:
    if times is None or root_times is None or not times.stamps.any() or not root_times.stamps.any():
        return
    offset_ns, is_constant = clock_offset(root_times, times)
    if is_constant:
        offset_s = offset_ns / SECOND_NS
        yield "clock gap", f"{offset_s:+,.3f} s against the root, in the stamps of messages that arrive together"
