"""Selecting a stretch of a recording."""

import numpy as np
import pytest
from bag_writing import MS, START, K, points

from multi_sensor_calib import Camera, Frame, Image, InputError, Intrinsics, Lidar, Rig, Scan
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.formats.pairing import UTC_8_NS, Times
from multi_sensor_calib.formats.recording import Recording, open_recording
from multi_sensor_calib.formats.streams import Contents, Stream, stamp_name
from multi_sensor_calib.formats.stretch import select_stretch

RIG = Rig({"cam": Camera(Intrinsics((64, 48), K))}, {"top": Lidar(), "side": Lidar()})
STAMPS = START + 100 * MS * np.arange(12)


def image(number):
    return Image(np.full((48, 64), number, np.uint8))


def contents(lag_ns=0, names=None, received=None):
    """Return twelve frames at 10 Hz. The other sensors' stamps lag the root's, and an image's pixels are its number."""

    def stream(stamps, load):
        return Stream("test", names or list(map(stamp_name, stamps.tolist())), Times(stamps, received), load)

    lidars = {name: stream(STAMPS + lag, lambda n: Scan(points(n))) for name, lag in (("top", 0), ("side", lag_ns))}
    return Contents("test", RIG, {"cam": stream(STAMPS + lag_ns, image)}, lidars)


def numbers(recording, **sensors):
    return [int(frame.images["cam"].pixels[0, 0]) for frame in recording.frames(**sensors)]


@pytest.mark.parametrize("lag_ns", [0, 30 * MS, -30 * MS, UTC_8_NS])
@pytest.mark.parametrize("root", ["top", "side"])
def test_a_frames_name_selects_it_whole_on_any_clock(lag_ns, root):
    names = [frame.name for frame in Recording(contents(lag_ns)).frames(lidars=[root])]
    for first, last in np.sort(np.random.default_rng(0).integers(12, size=(8, 2))):
        stretch = Recording(select_stretch(contents(lag_ns), names[first], names[last]))
        assert numbers(stretch, lidars=[root]) == list(range(first, last + 1))


def test_sensors_that_are_paired_by_receive_time_stay_paired():
    assert numbers(Recording(select_stretch(contents(77_000 * MS, received=STAMPS), 0.3, 0.5))) == [3, 4, 5]


@pytest.mark.parametrize(
    ("start", "end", "wanted"),
    [
        ("0.9", None, [9, 10, 11]),
        (None, 0.2, [0, 1, 2]),
        (0, 0, [0]),
        (0.95, 60, [10, 11]),
        ((START + 850 * MS) / 1e9, "1", [9, 10]),
        (None, str((START + 150 * MS) // MS), [0, 1]),
    ],
)
def test_times_count_from_the_start_or_are_unix_times(start, end, wanted):
    assert numbers(Recording(select_stretch(contents(), start, end))) == wanted


def test_a_name_wins_over_a_time_and_a_mistaken_name_is_no_time():
    numbered = contents(names=[f"{n:04}" for n in range(12)])
    assert numbers(Recording(select_stretch(numbered, "0001", "0002"))) == [1, 2]
    assert numbers(Recording(select_stretch(numbered, "1", None))) == [10, 11]
    with pytest.raises(InputError, match="not the name of a frame: the frames run from 0000 to 0011"):
        select_stretch(numbered, None, "0012")


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("0.5", "0.2", "--from 0.5 is after --to 0.2"),
        ("5", None, r"--from 5 selects no frame: .* over 1\.1 s"),
        ("0.51", "0.59", "selects no frame"),
        (None, "1000000000", "selects no frame"),
        *((None, bad, "--to .* is not the name of a frame") for bad in ("", "-1", "nan", "0,5", "1:30", "9" * 30, "²")),
    ],
)
def test_bad_and_empty_stretches_are_explained(start, end, message):
    with pytest.raises(InputError, match=message):
        select_stretch(contents(), start, end)


def test_files_without_stamps_are_selected_by_their_numbers(tmp_path):
    rig = RIG.only(["cam"], ["top"])
    write_capture(tmp_path, rig, [Frame("", {"cam": image(n)}, {"top": Scan(points(n))}) for n in range(12)])
    assert (
        numbers(open_recording(tmp_path, start="000009")) == numbers(open_recording(tmp_path, start=9)) == [9, 10, 11]
    )
    for path in list(tmp_path.glob("*/*")):
        path.rename(path.with_stem(str(int(path.stem))))
    assert numbers(open_recording(tmp_path, start="8", end="10")) == [8, 9, 10]
    with pytest.raises(InputError, match="without stamps no time can be given"):
        open_recording(tmp_path, end="0.5")
