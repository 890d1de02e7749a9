"""Adds to a random rig one of the faults that users really have. No result may pass with an error that it hides."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..model.data import Frame, Image, Scan
from ..model.lens import Intrinsics
from ..model.pose import rigid, rotation_from_rpy
from ..model.rig import Rig
from .rigs import CAMERA, LIDAR, Case, random_case, with_real_sensors

FRAMES = 10
OTHER_CAMERA = "other"
UNITS = {"feet": 1 / 0.3048, "centimetres": 100.0, "millimetres": 1000.0}


@dataclass(frozen=True, eq=False)
class FaultyCase:
    """What a user would bring, and the camera's true pose and intrinsics at the end of the recording."""

    case: Case
    rig: Rig
    frames: list[Frame]
    truth: np.ndarray
    true_intrinsics: Intrinsics
    fault: str = "none"
    detail: str = ""


def random_faulty_case(seed: int) -> FaultyCase:
    """Draw a rig, and for three of four sound ones a fault that it could have."""
    case, rng = with_real_sensors(random_case(seed)), random.Random(f"fault {seed}")
    if not case.sound or rng.random() < 0.25:
        return with_fault(case, "none", rng)
    faults = ["knock", "wrong centre", "nominal centre", "unit", "swapped"]
    if case.scenario.scene != "roadside":
        faults.append("late images")
    if case.scenario.scene != "roadside" and case.scenario.lidar(LIDAR).pattern == "spinning":
        faults.append("untimed rows")
    return with_fault(case, rng.choice(faults), rng)


def with_fault(case: Case, fault: str, rng: random.Random) -> FaultyCase:
    """Simulate the case with one of `FAULTS`, whose size is drawn at random."""
    return replace(FAULTS[fault](case, rng), fault=fault)


def _sound(case: Case, _: random.Random | None = None) -> FaultyCase:
    simulation = case.simulate(FRAMES)
    return FaultyCase(
        case, simulation.rig, simulation.frames, simulation.truth[CAMERA], simulation.true_intrinsics[CAMERA]
    )


def _knock(case: Case, rng: random.Random) -> FaultyCase:
    """Rotate the camera for the last frames."""
    degrees, first = math.exp(rng.uniform(math.log(0.7), math.log(8))), rng.randint(2, FRAMES - 2)
    before = case.simulate(FRAMES)
    after = before.knocked(CAMERA, degrees, (rng.gauss(0, 1), rng.gauss(0, 1), rng.gauss(0, 1)))
    frames = before.frames[:first] + after.frames[first:]
    return replace(_sound(case), frames=frames, truth=after.truth[CAMERA], detail=f"{degrees:.1f}° at frame {first}")


def _wrong_centre(case: Case, rng: random.Random) -> FaultyCase:
    """State a principal point that is off, as after a crop."""
    sound, pixels, angle = _sound(case), rng.uniform(20, 50), rng.uniform(-math.pi, math.pi)
    centre = sound.true_intrinsics.matrix[:2, 2] + pixels * np.array([math.cos(angle), math.sin(angle)])
    return replace(_with_centre(sound, centre), detail=f"{pixels:.0f} px")


def _nominal_centre(case: Case, _: random.Random) -> FaultyCase:
    """State the image's centre as the principal point."""
    sound = _sound(case)
    return _with_centre(sound, np.array(sound.true_intrinsics.resolution) / 2)


def _unit(case: Case, rng: random.Random) -> FaultyCase:
    """Give the clouds in another unit."""
    sound, [unit] = _sound(case), rng.choices(list(UNITS), (3, 1, 1))

    def scaled(scan: Scan) -> Scan:
        return replace(scan, points=scan.points * np.array([*[UNITS[unit]] * 3, 1], np.float32))

    return replace(sound, frames=_changed(sound.frames, scaled), detail=unit)


def _swapped(case: Case, rng: random.Random) -> FaultyCase:
    """Add a second camera, and give each camera the other's mount."""
    camera, yaw_deg = case.model.cameras[CAMERA], rng.choice((-1, 1)) * rng.uniform(30, 180)
    root = case.model.lidars[LIDAR].mount
    assert camera.mount is not None and root is not None
    scanner = (root @ case.scenario.lidar(LIDAR).scanners[0])[:3, 3]
    about_scanner = rigid(rotation_from_rpy(0, 0, math.radians(yaw_deg)), scanner) @ rigid(None, -scanner)
    other = replace(camera, mount=about_scanner @ camera.mount)
    sound = _sound(replace(case, model=replace(case.model, cameras={CAMERA: camera, OTHER_CAMERA: other})))
    rig = replace(sound.rig, cameras={CAMERA: other, OTHER_CAMERA: camera}, lidars=case.model.lidars)
    return replace(sound, rig=rig, detail=f"{yaw_deg:.0f}° apart")


def _late_images(case: Case, rng: random.Random) -> FaultyCase:
    """Stamp the images late on a steady drive. Half of these recordings are numbered files, with no stamps."""
    seconds, has_stamps = rng.uniform(0.03, 0.2), rng.random() < 0.5
    camera = replace(case.scenario.camera(CAMERA), time_offset_s=-seconds)
    steady = _steady(case, rng)
    late = _sound(replace(steady, scenario=replace(steady.scenario, cameras={CAMERA: camera})))
    if has_stamps:
        return replace(late, detail=f"{1000 * seconds:.0f} ms")
    frames = _changed(late.frames, lambda scan: replace(scan, stamp_ns=None), lambda image: Image(image.pixels))
    return replace(late, frames=frames, detail=f"{1000 * seconds:.0f} ms, no stamps")


def _untimed_rows(case: Case, rng: random.Random) -> FaultyCase:
    """Give row-ordered sweeps with no point times, stamped at one end, on a steady drive with synchronised clocks."""
    lidar = replace(case.scenario.lidar(LIDAR), point_times=False, compensated=False, shuffled=False)
    lidar = replace(lidar, row_ordered=True, stamp_phase=rng.choice((0, 0, 1)))
    camera = replace(case.scenario.camera(CAMERA), time_offset_s=0.0)
    steady = _steady(case, rng)
    scenario = replace(steady.scenario, cameras={CAMERA: camera}, lidars={LIDAR: lidar})
    return replace(_sound(replace(steady, scenario=scenario)), detail=f"stamped at {lidar.stamp_phase}")


def _steady(case: Case, rng: random.Random) -> Case:
    speed = rng.uniform(0.3, 2) if case.scenario.scene == "indoor" else rng.uniform(3, 15)
    scenario = replace(case.scenario, speed=(speed, speed), yaw_rate=rng.choice((0, 0.005, 0.02)))
    return replace(case, scenario=scenario, description=f"steady {speed:.1f} m/s; {case.description}")


def _with_centre(sound: FaultyCase, centre: np.ndarray) -> FaultyCase:
    matrix = sound.true_intrinsics.matrix.copy()
    matrix[:2, 2] = centre
    camera = replace(sound.rig.cameras[CAMERA], intrinsics=replace(sound.true_intrinsics, matrix=matrix))
    return replace(sound, rig=replace(sound.rig, cameras={CAMERA: camera}))


def _changed(
    frames: list[Frame], scan: Callable[[Scan], Scan], image: Callable[[Image], Image] = lambda image: image
) -> list[Frame]:
    return [
        Frame(
            frame.name,
            {name: image(one) for name, one in frame.images.items()},
            {name: scan(one) for name, one in frame.scans.items()},
            {name: scan(one) for name, one in frame.neighbours.items()},
        )
        for frame in frames
    ]


FAULTS: dict[str, Callable[[Case, random.Random], FaultyCase]] = {
    "none": _sound,
    "knock": _knock,
    "wrong centre": _wrong_centre,
    "nominal centre": _nominal_centre,
    "unit": _unit,
    "swapped": _swapped,
    "late images": _late_images,
    "untimed rows": _untimed_rows,
}
