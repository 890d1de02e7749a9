"""Draws rigs and scenarios at random, across all that the scene method claims to handle.

A seed's case depends on the order of the draws, so a new draw changes every published figure.
"""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ..model.lens import Intrinsics
from ..model.pose import inverse, rigid, rotation_from_xyzw, transform
from ..model.rig import Camera, Lidar, Rig
from .demo_rig import body_mount, camera_mount
from .patterns import RASTER_LINES
from .scenario import DEGENERATE_SCENES, CameraModel, LidarModel, Scenario
from .simulation import Simulation, simulate

T = TypeVar("T")

CAMERA, LIDAR = "camera", "lidar"  # the sensors' ids
RESOLUTIONS = ((1280, 1024), (1440, 912), (1600, 832))
STAMP_PHASES = (0, 0.5, 1)  # drivers stamp a sweep's start, middle or end
FIXED_BEAMS = {"merged": 32, "raster": RASTER_LINES}
LENS_WEIGHTS = {  # by the lens model, and its narrowest and widest field of view in degrees
    ("plumb_bob", 25, 45): 2,
    ("plumb_bob", 45, 100): 5,
    ("rational_polynomial", 80, 125): 1.5,
    ("equidistant", 120, 190): 2,
}
# A pair overlaps if, in a typical scene, the camera sees this many returns, and this many of them stand off the ground.
MIN_VISIBLE, MIN_OFF_GROUND, OFF_GROUND_M = 1500, 600, 0.4
# The standard deviations of the errors in a careful calibration's intrinsics, in the order of `model.lens_errors`.
CALIBRATION_ERRORS = (0.0015, 0.0003, 0.002, 0.0005, 0.0, 0.0, 0.0015, 0.0015)
OVERLAP_SCENES = 3
CAMERA_ATTEMPTS = 40
SAMPLE_STEP = 11  # shares no factor with a count of beams


@dataclass(frozen=True, eq=False)
class Case:
    """One camera and one LiDAR. A case that is not `sound` cannot be calibrated, and must not pass."""

    seed: int
    model: Rig
    scenario: Scenario
    description: str

    @property
    def sound(self) -> bool:
        return self.scenario.scene not in DEGENERATE_SCENES

    @property
    def moving(self) -> bool:
        return self.scenario.speed[1] > 0

    @property
    def time_offset_s(self) -> float:
        return self.scenario.camera(CAMERA).time_offset_s

    def simulate(self, frames: int = 10) -> Simulation:
        return simulate(self.model, self.seed, frames, self.scenario)


def random_case(seed: int) -> Case:
    """Draw a case whose sensors overlap. Of any 15 consecutive seeds, 5 move and 3 are degenerate."""
    rng = random.Random(f"case {seed}")
    moving = seed % 3 == 1
    # The sensors are mounted as suits the place, which is also the scene unless that is degenerate.
    place = scene = _weighted_choice(rng, {"street": 6, "indoor": 2, "roadside": 0 if moving else 2})
    if seed % 5 == 4:
        place = "street"
        scene = DEGENERATE_SCENES[seed // 5 % 4]
    speed = _random_speed_range(rng, place) if moving else (0.0, 0.0)
    scene_text = f"{scene} at up to {speed[1]:.0f} m/s" if moving else scene
    while True:
        lidar, lidar_model, lidar_text = _random_lidar(rng, place, moving)
        if moving and not lidar_model.point_times:
            lidar_model, lidar_text = _with_random_order(random.Random(f"order {seed}"), lidar_model, lidar_text)
        returns = _typical_returns(lidar, lidar_model, place, seed)
        T_vehicle_scanner = lidar.mount @ lidar_model.scanners[0]
        for _ in range(CAMERA_ATTEMPTS):
            camera, camera_model, camera_text = _random_camera(rng, place, moving, T_vehicle_scanner[:3, 3])
            if not _overlaps(camera, camera_model, returns):
                continue
            rough_mounts = (rng.uniform(2, 5), rng.uniform(0.2, 0.6)) if place == "roadside" else None
            scenario = Scenario(
                scene, speed, rough_mounts=rough_mounts, cameras={CAMERA: camera_model}, lidars={LIDAR: lidar_model}
            )
            rig = Rig({CAMERA: camera}, {LIDAR: lidar})
            return Case(seed, rig, scenario, f"{scene_text}; {lidar_text}; {camera_text}")


def with_real_sensors(case: Case) -> Case:
    """Give a case the imperfections of real sensors, and sloping streets. Most cameras get a rolling shutter."""
    rng = random.Random(f"sensors {case.seed}")
    camera = replace(
        case.scenario.camera(CAMERA),
        readout_s=rng.uniform(0.008, 0.035) if rng.random() < 2 / 3 else 0.0,
        exposure_s=rng.uniform(0.0005, 0.005),
        intrinsics_errors=tuple(rng.gauss(0, sigma) for sigma in CALIBRATION_ERRORS),
    )
    lidar = replace(
        case.scenario.lidar(LIDAR),
        divergence_rad=rng.uniform(0.001, 0.004),
        elevation_error_deg=rng.uniform(0.01, 0.06),
        range_error_m=rng.uniform(0.002, 0.015),
    )
    scenario = replace(case.scenario, slope=rng.uniform(0, 0.05), cameras={CAMERA: camera}, lidars={LIDAR: lidar})
    shutter = f", readout {1000 * camera.readout_s:.0f} ms" if camera.readout_s and case.moving else ""
    return replace(case, scenario=scenario, description=case.description + shutter)


def random_lens(rng: random.Random, model: str, width_deg: float) -> Intrinsics:
    """Draw intrinsics of that distortion model, with about that horizontal field of view."""
    width, height = rng.choice(RESOLUTIONS)
    half_angle = math.radians(width_deg) / 2
    distortion: tuple[float, ...]
    if model == "equidistant":
        distortion = rng.uniform(-0.02, 0.02), rng.uniform(-0.002, 0.002), 0, 0
        edge = half_angle  # the image's edge, in focal lengths from the centre
    else:
        barrel = rng.uniform(-0.03, 0.25)
        tangential = rng.gauss(0, 5e-4), rng.gauss(0, 5e-4)
        if model == "plumb_bob":
            distortion = -barrel, 0.5 * barrel**2, *tangential, 0
        else:
            distortion = 0.2, 0.005, *tangential, 0, 0.2 + abs(barrel), 0.01, 0
        trial_focal = 2.0
        trial = Intrinsics((width, height), np.diag([trial_focal, trial_focal, 1]), distortion, model)
        edge = trial.project(np.array([math.sin(half_angle), 0, math.cos(half_angle)]))[0] / trial_focal
    fx = width / 2 / edge
    cx, cy = width / 2 + rng.gauss(0, 10), height / 2 + rng.gauss(0, 10)
    fy = fx * rng.uniform(0.998, 1.002)
    return Intrinsics((width, height), np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), distortion, model)


def _weighted_choice(rng: random.Random, weights: Mapping[T, float]) -> T:
    return rng.choices(list(weights), list(weights.values()))[0]


def _random_speed_range(rng: random.Random, place: str) -> tuple[float, float]:
    return (0.3, 2.0) if place == "indoor" else (2.0, rng.uniform(8, 20))


def _random_lidar(rng: random.Random, place: str, moving: bool) -> tuple[Lidar, LidarModel, str]:
    """Draw a LiDAR, its model and its description. A "merged" one is several spinning scanners in one cloud."""
    kind = _weighted_choice(rng, {"spinning": 12, "raster": 2, "rosette": 2, "dense": 0 if moving else 2, "merged": 2})
    beams = rng.choice((16, 32, 32, 64, 64, 128)) if kind == "spinning" else FIXED_BEAMS.get(kind)
    pattern = "spinning" if kind == "merged" else kind

    main_scanner, attitude = _random_scanner_pose(rng, place)
    scanners = [main_scanner]
    if kind == "merged":
        scanners += _random_side_scanners(rng, main_scanner[:3, 3])
    cloud_frame = _weighted_choice(rng, {"own": 6, "vehicle": 0 if place == "roadside" else 2, "turned": 2})
    any_rotation = rotation_from_xyzw([rng.gauss(0, 1) for _ in range(4)])
    mount = {"own": main_scanner, "vehicle": np.eye(4), "turned": main_scanner @ rigid(any_rotation)}[cloud_frame]

    timed = rng.random() < 0.5
    model = LidarModel(
        pattern,
        tuple(inverse(mount) @ pose for pose in scanners),
        clockwise=rng.random() < 0.7,
        cut_deg=rng.choice((0, 180, 180, rng.uniform(-180, 180))),
        stamp_phase=rng.choice(STAMP_PHASES) if timed else 0.5,
        point_times=timed,
        compensated=moving and rng.random() < 0.25,
        range_noise_m=rng.uniform(0.008, 0.025),
        intensity_scale=_weighted_choice(rng, {0: 15, 1: 40, 255: 45}),
        shuffled=rng.random() < 0.2,
        duplicates=_weighted_choice(rng, {0: 85, 0.3: 15}),
        no_return=_weighted_choice(rng, {None: 70, 0.0: 15, math.nan: 15}),
    )
    name = f"{kind} {beams}" if pattern == "spinning" else kind
    traits = {
        name: True,
        attitude: attitude != "upright",
        f"{cloud_frame} frame": cloud_frame != "own",
        "point times": moving and timed,
        "compensated": model.compensated,
        "no intensity": not model.intensity_scale,
        "shuffled": model.shuffled,
        "duplicates": model.duplicates > 0,
        "no-returns": model.no_return is not None,
    }
    return Lidar(beams, mount=mount), model, _describe(traits)


def _with_random_order(rng: random.Random, model: LidarModel, text: str) -> tuple[LidarModel, str]:
    """Draw where an untimed sweep is stamped, and the order of its points."""
    model = replace(model, stamp_phase=rng.choice(STAMP_PHASES), row_ordered=rng.random() < 0.5)
    is_by_rows = model.row_ordered and model.pattern == "spinning" and not model.shuffled
    return model, _describe({text: True, "row-ordered": is_by_rows, f"stamped at {model.stamp_phase:g}": True})


def _random_scanner_pose(rng: random.Random, place: str) -> tuple[np.ndarray, str]:
    """Draw T_vehicle_scanner, and describe its attitude."""
    height = {"street": rng.uniform(1.6, 2.4), "indoor": rng.uniform(0.6, 1.5), "roadside": 6.0}[place]
    roll, pitch, yaw = rng.gauss(0, 1.5), rng.gauss(0, 1.5), rng.uniform(-180, 180)
    attitude = "upright"
    if place == "roadside":
        pitch, yaw = rng.uniform(5, 20), rng.uniform(-20, 20)
    elif rng.random() < 0.15:
        pitch = rng.uniform(10, 40)
        attitude = f"tilted {pitch:.0f}°"
    elif rng.random() < 0.1:
        roll += 180
        attitude = "upside down"
    position = rng.uniform(0, 1.5), rng.uniform(-0.3, 0.3), height
    return body_mount(position, (roll, pitch, yaw)), attitude


def _random_side_scanners(rng: random.Random, main_position: np.ndarray) -> list[np.ndarray]:
    """Draw T_vehicle_scanner of a scanner to the right of the main one, and perhaps of one to its left."""
    poses = []
    for side in rng.choice(([-1], [-1, 1])):
        offset = rng.uniform(-0.5, 0.5), side * rng.uniform(0.4, 0.8), -rng.uniform(0.1, 0.3)
        rpy_deg = -side * rng.uniform(0, 20), 0, rng.uniform(-180, 180)
        poses.append(body_mount(main_position + offset, rpy_deg))
    return poses


def _random_camera(
    rng: random.Random, place: str, moving: bool, scanner_position: np.ndarray
) -> tuple[Camera, CameraModel, str]:
    """Draw a camera near the scanner, its model and its description."""
    lens_model, narrowest_deg, widest_deg = _weighted_choice(rng, LENS_WEIGHTS)
    width_deg = rng.uniform(narrowest_deg, widest_deg)
    yaw = rng.uniform(-180, 180)
    nearly_level, looking_down = rng.gauss(2, 3), rng.uniform(10, 45)
    pitch = _weighted_choice(rng, {nearly_level: 7, looking_down: 3})
    roll = _weighted_choice(rng, {0: 7, 90: 1, 180: 1, 270: 1})
    if place == "roadside":  # on another pole, or on the arm over the road
        offset = np.array([rng.uniform(-9, 9), rng.uniform(0, 4), rng.uniform(-0.8, 0.8)])
        yaw, pitch = rng.uniform(-25, 25), rng.uniform(8, 30)
    else:
        offset = _random_offset_on_vehicle(rng, place, yaw, scanner_position[2])
    mount = camera_mount(scanner_position + offset, (roll + rng.gauss(0, 1.5), pitch, yaw))
    may_see_bonnet = place == "street" and roll == 0
    model = CameraModel(
        time_offset_s=rng.uniform(-0.1, 0.1) if moving and rng.random() < 0.5 else 0.0,
        triggered=place == "roadside" or rng.random() < 0.3,
        bonnet=rng.uniform(0.08, 0.25) if may_see_bonnet and rng.random() < 0.25 else 0.0,
        vignette=rng.uniform(0.5, 1.3) if rng.random() < 0.2 else rng.uniform(0, 0.3),
        blur_px=rng.uniform(0.5, 1),
        noise=rng.choice((1, 2, 2, 4)),
    )
    traits = {
        f"{lens_model} {width_deg:.0f}°": True,
        f"yaw {yaw:.0f}° pitch {pitch:.0f}°": True,
        f"roll {roll}°": roll != 0,
        f"{np.linalg.norm(offset):.1f} m away": True,
        f"offset {1000 * model.time_offset_s:.0f} ms": model.time_offset_s != 0,
        "bonnet": model.bonnet > 0,
        "vignette": model.vignette > 0.5,
    }
    return Camera(random_lens(rng, lens_model, width_deg), mount=mount), model, _describe(traits)


def _random_offset_on_vehicle(rng: random.Random, place: str, yaw_deg: float, scanner_height: float) -> np.ndarray:
    """Draw a camera's position relative to the scanner, roughly on the side towards which it looks."""
    near, far = rng.uniform(0.1, 1), rng.uniform(1, 2.8)
    distance = _weighted_choice(rng, {near: 6, far: 4})
    if place == "indoor":  # a robot is smaller than a car
        distance *= 0.4
    bearing = math.radians(yaw_deg + rng.gauss(0, 50))
    x = distance * math.cos(bearing)
    y = np.clip(distance * math.sin(bearing), -1.1, 1.1)  # vehicles are long, not wide
    lowest = max(0.4 - scanner_height, -1.0)
    z = rng.uniform(lowest, 0.2) * min(1, distance + 0.3)
    return np.array([x, y, z])


def _describe(traits: Mapping[str, bool]) -> str:
    return ", ".join(text for text, applies in traits.items() if applies)


def _typical_returns(lidar: Lidar, model: LidarModel, place: str, seed: int) -> list[np.ndarray]:
    """Return samples (N, 3) of the LiDAR's returns in the vehicle frame, from scenes other than the case's own."""
    scenario = Scenario(place, lidars={LIDAR: replace(model, duplicates=0, shuffled=False, no_return=None)})
    frames = simulate(Rig({}, {LIDAR: lidar}), -1 - seed, OVERLAP_SCENES, scenario).frames
    return [transform(np.asarray(lidar.mount), frame.scans[LIDAR].points[::SAMPLE_STEP, :3]) for frame in frames]


def _overlaps(camera: Camera, model: CameraModel, returns: list[np.ndarray]) -> bool:
    """Return whether the camera sees enough of the LiDAR's returns in the median scene."""
    lens = camera.intrinsics
    assert lens is not None and camera.mount is not None
    bonnet_top = (1 - model.bonnet) * lens.resolution[1]
    counts = []
    for points in returns:
        pixels = lens.project(transform(inverse(camera.mount), points))
        visible = lens.contains(pixels) & (pixels[:, 1] < bonnet_top)
        off_ground = visible & (points[:, 2] > OFF_GROUND_M)
        counts.append((visible.sum(), off_ground.sum()))
    visible_count, off_ground_count = SAMPLE_STEP * np.median(counts, 0)
    return bool(visible_count >= MIN_VISIBLE and off_ground_count >= MIN_OFF_GROUND)
