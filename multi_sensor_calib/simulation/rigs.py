"""Rigs and scenarios drawn at random across all that the scene method claims to handle."""

import math
import random
from dataclasses import dataclass, replace

import numpy as np

from ..model.lens import Intrinsics
from ..model.pose import inverse, rigid, rotation_from_xyzw, transform
from ..model.rig import Camera, Lidar, Rig
from .demo_rig import body_mount, camera_mount
from .patterns import RASTER_LINES
from .scenario import DEGENERATE_SCENES, CameraModel, LidarModel, Scenario
from .simulation import Simulation, simulate

CAMERA, LIDAR = "camera", "lidar"
RESOLUTIONS = ((1280, 1024), (1440, 912), (1600, 832))
# A pair overlaps if, in a typical scene, the camera sees this many returns, and this many of them stand off the ground.
MIN_SEEN, MIN_STANDING, STANDING_M = 1500, 600, 0.4
OVERLAP_SCENES, CAMERA_ATTEMPTS = 3, 40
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
    """Of any 15 consecutive seeds, 5 move and 3 are degenerate."""
    rng, moving = random.Random(f"case {seed}"), seed % 3 == 1
    place = rng.choices(("street", "indoor", "roadside"), (6, 2, 0 if moving else 2))[0]
    scene = DEGENERATE_SCENES[seed // 5 % 4] if seed % 5 == 4 else place
    place = place if scene == place else "street"
    speed = ((0.3, 2.0) if place == "indoor" else (2.0, rng.uniform(8, 20))) if moving else (0.0, 0.0)
    while True:
        lidar, model, lidar_words = _lidar(rng, place, moving)
        returns = _typical_returns(lidar, model, place, seed)
        for _ in range(CAMERA_ATTEMPTS):
            camera, camera_model, camera_words = _camera(rng, place, moving, lidar.mount @ model.scanners[0])
            if _overlaps(camera, camera_model, returns):
                rough = (rng.uniform(2, 5), rng.uniform(0.2, 0.6)) if place == "roadside" else None
                scenario = Scenario(scene, speed, cameras={CAMERA: camera_model}, lidars={LIDAR: model})
                words = [scene + f" at up to {speed[1]:.0f} m/s" * moving, *map(", ".join, (lidar_words, camera_words))]
                rig = Rig({CAMERA: camera}, {LIDAR: lidar})
                return Case(seed, rig, replace(scenario, rough_mounts=rough), "; ".join(words))


def random_lens(rng: random.Random, model: str, width_deg: float) -> Intrinsics:
    """A lens of about that horizontal field of view."""
    (width, height), half = rng.choice(RESOLUTIONS), math.radians(width_deg) / 2
    distortion: tuple[float, ...]
    if model == "equidistant":
        distortion, edge = (rng.uniform(-0.02, 0.02), rng.uniform(-0.002, 0.002), 0, 0), half
    else:
        barrel, tangential = rng.uniform(-0.03, 0.25), (rng.gauss(0, 5e-4), rng.gauss(0, 5e-4))
        if model == "plumb_bob":
            distortion = -barrel, 0.5 * barrel**2, *tangential, 0
        else:
            distortion = 0.2, 0.005, *tangential, 0, 0.2 + abs(barrel), 0.01, 0
        unit = Intrinsics((width, height), np.diag([2.0, 2, 1]), distortion, model)
        edge = unit.project(np.array([math.sin(half), 0, math.cos(half)]))[0] / 2
    focal, centre = width / 2 / edge, (width / 2 + rng.gauss(0, 10), height / 2 + rng.gauss(0, 10))
    matrix = np.array([[focal, 0, centre[0]], [0, focal * rng.uniform(0.998, 1.002), centre[1]], [0, 0, 1]])
    return Intrinsics((width, height), matrix, distortion, model)


def _lidar(rng: random.Random, place: str, moving: bool) -> tuple[Lidar, LidarModel, list[str]]:
    uniform, chance = rng.uniform, rng.random
    kind = rng.choices(("spinning", "raster", "rosette", "dense", "merged"), (12, 2, 2, 0 if moving else 2, 2))[0]
    pattern = "spinning" if kind == "merged" else kind
    beams = rng.choice((16, 32, 32, 64, 64, 128)) if kind == "spinning" else 32 if kind == "merged" else None
    words = [kind + f" {beams}" * bool(beams)]
    height = {"street": uniform(1.6, 2.4), "indoor": uniform(0.6, 1.5), "roadside": 6.0}[place]
    roll, pitch, yaw = rng.gauss(0, 1.5), rng.gauss(0, 1.5), uniform(-180, 180)
    if place == "roadside":
        pitch, yaw = uniform(5, 20), uniform(-20, 20)
    elif chance() < 0.15:
        pitch = uniform(10, 40)
        words.append(f"tilted {pitch:.0f}°")
    elif chance() < 0.1:
        roll += 180
        words.append("upside down")
    scanners = [body_mount((uniform(0, 1.5), uniform(-0.3, 0.3), height), (roll, pitch, yaw))]
    if kind == "merged":
        for side in (-1, 1)[: rng.randint(1, 2)]:
            shift = uniform(-0.5, 0.5), side * uniform(0.4, 0.8), -uniform(0.1, 0.3)
            scanners.append(body_mount(scanners[0][:3, 3] + shift, (-side * uniform(0, 20), 0, uniform(-180, 180))))
    frame = rng.choices(("own", "vehicle", "turned"), (6, 0 if place == "roadside" else 2, 2))[0]
    turned = scanners[0] @ rigid(rotation_from_xyzw([rng.gauss(0, 1) for _ in range(4)]))
    mount = {"own": scanners[0], "vehicle": np.eye(4), "turned": turned}[frame]
    timed = chance() < 0.5
    model = LidarModel(
        pattern,
        tuple(inverse(mount) @ pose for pose in scanners),
        clockwise=chance() < 0.7,
        cut_deg=rng.choice((0, 180, 180, uniform(-180, 180))),
        stamp_phase=rng.choice((0, 0.5, 1)) if timed else 0.5,  # with no times, any other would be a clock offset
        point_times=timed,
        compensated=moving and chance() < 0.25,
        range_noise_m=uniform(0.008, 0.025),
        intensity_scale=rng.choices((0, 1, 255), (15, 40, 45))[0],
        shuffled=chance() < 0.2,
        duplicates=rng.choices((0, 0.3), (85, 15))[0],
        no_return=rng.choices((None, 0.0, math.nan), (70, 15, 15))[0],
    )
    traits = {
        f"{frame} frame": frame != "own",
        "point times": moving and timed,
        "compensated": model.compensated,
        "no intensity": not model.intensity_scale,
        "shuffled": model.shuffled,
        "duplicates": model.duplicates,
        "no-returns": model.no_return is not None,
    }
    beams = RASTER_LINES if kind == "raster" else beams
    return Lidar(beams, mount=mount), model, words + [word for word, present in traits.items() if present]


def _camera(rng: random.Random, place: str, moving: bool, scanner: np.ndarray) -> tuple[Camera, CameraModel, list[str]]:
    uniform, chance = rng.uniform, rng.random
    model, narrowest, widest = rng.choices(
        (("plumb_bob", 25, 45), ("plumb_bob", 45, 100), ("rational_polynomial", 80, 125), ("equidistant", 120, 190)),
        (2, 5, 1.5, 2),
    )[0]
    width = uniform(narrowest, widest)
    yaw, pitch = uniform(-180, 180), rng.choices((rng.gauss(2, 3), uniform(10, 45)), (7, 3))[0]
    quarter_turns = rng.choices(range(4), (7, 1, 1, 1))[0]
    if place == "roadside":  # on another pole, or on the arm over the road
        offset = np.array([uniform(-9, 9), uniform(0, 4), uniform(-0.8, 0.8)])
        yaw, pitch = uniform(-25, 25), uniform(8, 30)
    else:
        reach = rng.choices((uniform(0.1, 1), uniform(1, 2.8)), (6, 4))[0] * (0.4 if place == "indoor" else 1)
        bearing, lowest = math.radians(yaw + rng.gauss(0, 50)), max(0.4 - scanner[2, 3], -1.0)
        sideways = np.clip(reach * math.sin(bearing), -1.1, 1.1)  # vehicles are long, not wide
        offset = np.array([reach * math.cos(bearing), sideways, uniform(lowest, 0.2) * min(1, reach + 0.3)])
    mount = camera_mount(scanner[:3, 3] + offset, (90 * quarter_turns + rng.gauss(0, 1.5), pitch, yaw))
    camera_model = CameraModel(
        time_offset_s=uniform(-0.1, 0.1) if moving and chance() < 0.5 else 0.0,
        triggered=place == "roadside" or chance() < 0.3,
        bonnet=uniform(0.08, 0.25) if place == "street" and not quarter_turns and chance() < 0.25 else 0.0,
        vignette=uniform(0.5, 1.3) if chance() < 0.2 else uniform(0, 0.3),
        blur_px=uniform(0.5, 1),
        noise=rng.choice((1, 2, 2, 4)),
    )
    traits = {
        f"{model} {width:.0f}°": True,
        f"yaw {yaw:.0f}° pitch {pitch:.0f}°": True,
        f"roll {90 * quarter_turns}°": quarter_turns,
        f"{np.linalg.norm(offset):.1f} m away": True,
        f"offset {1000 * camera_model.time_offset_s:.0f} ms": camera_model.time_offset_s,
        "bonnet": camera_model.bonnet,
        "vignette": camera_model.vignette > 0.5,
    }
    words = [word for word, present in traits.items() if present]
    return Camera(random_lens(rng, model, width), mount=mount), camera_model, words


def _typical_returns(lidar: Lidar, model: LidarModel, place: str, seed: int) -> list[np.ndarray]:
    """A sample of the returns in the vehicle frame, from scenes other than the case's own."""
    scenario = Scenario(place, lidars={LIDAR: replace(model, duplicates=0, shuffled=False, no_return=None)})
    frames = simulate(Rig({}, {LIDAR: lidar}), -1 - seed, OVERLAP_SCENES, scenario).frames
    return [transform(np.asarray(lidar.mount), frame.scans[LIDAR].points[::SAMPLE_STEP, :3]) for frame in frames]


def _overlaps(camera: Camera, model: CameraModel, returns: list[np.ndarray]) -> bool:
    assert camera.intrinsics is not None and camera.mount is not None
    counts = []
    for points in returns:
        pixels = camera.intrinsics.project(transform(inverse(camera.mount), points))
        seen = camera.intrinsics.contains(pixels) & (
            pixels[:, 1] < (1 - model.bonnet) * camera.intrinsics.resolution[1]
        )
        counts.append((seen.sum(), (seen & (points[:, 2] > STANDING_M)).sum()))
    return bool((SAMPLE_STEP * np.median(counts, 0) >= (MIN_SEEN, MIN_STANDING)).all())
