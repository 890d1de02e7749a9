"""What to simulate: the place, the motion, and what the sensors are like beyond what a rig says of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..model.errors import require
from ..model.rig import Board

SOUND_SCENES = ("street", "indoor", "roadside", "board")
DEGENERATE_SCENES = ("corridor", "ground", "darkness", "mismatched")
PATTERNS = ("spinning", "raster", "rosette", "dense")
SWEEP_S = 0.1


@dataclass(frozen=True, eq=False)
class LidarModel:
    """How a simulated LiDAR and its driver behave.

    A scanner looks along its +x and spins about its +z. The rig's `beam` gives its number of lines.
    The rig's mount is the pose of the *cloud's* frame. `scanners` are the poses of the scanners in that frame: several
    for a merged cloud, or one on the roof for a cloud in the vehicle frame.
    """

    pattern: str = "spinning"
    scanners: tuple[np.ndarray, ...] = (np.eye(4),)
    elevation_deg: tuple[float, float] | None = None  # lowest and highest ray; None is usual for the pattern
    clockwise: bool = True  # seen from above
    cut_deg: float = 180.0  # the azimuth at which a sweep starts and ends
    stamp_phase: float = 0.5  # the share of the sweep that has passed at its stamp
    point_times: bool = False
    compensated: bool = False  # whether the driver has removed the skew
    range_noise_m: float = 0.015
    divergence_rad: float = 0.0  # the beam's full angle, within which a near object hides what lies behind it
    elevation_error_deg: float = 0.0  # the standard deviation, between a spinning scanner's beams, of a fixed error
    range_error_m: float = 0.0  # likewise
    intensity_scale: float = 1.0  # 0 for a cloud without intensity
    row_ordered: bool = False  # a spinning scanner's points come beam by beam, and not in firing order
    shuffled: bool = False
    duplicates: float = 0.0  # the share of points that come twice
    no_return: float | None = None  # 0.0 or NaN to keep rays without an echo, None to leave them out

    def __post_init__(self) -> None:
        require(self.pattern in PATTERNS, f"pattern {self.pattern!r} is not one of {', '.join(PATTERNS)}")


@dataclass(frozen=True)
class CameraModel:
    """How a simulated camera behaves, beyond its intrinsics."""

    time_offset_s: float = 0.0  # add to the camera's stamps to get the LiDAR's clock
    triggered: bool = False  # exposes as the root's sweep passes its axis, instead of at the scan's stamp
    readout_s: float = 0.0  # of a rolling shutter, from the top row to the bottom one; the stamp is the middle row's
    exposure_s: float = 0.0  # over which the vehicle's motion blurs the image
    # How the truth differs from the rig's intrinsics, in the order of `model.lens_errors`.
    intrinsics_errors: tuple[float, ...] = ()
    bonnet: float = 0.0  # the share of the image's height that the vehicle hides
    vignette: float = 0.15  # the share of the light that is lost in the corners
    blur_px: float = 0.6
    noise: float = 2.0  # grey levels


@dataclass(frozen=True, eq=False)
class Scenario:
    """The scene, the motion and the sensors' models. These are by id, and a sensor without one gets the default."""

    scene: str = "street"
    speed: tuple[float, float] = (0.0, 0.0)  # each frame draws its own from this range, in m/s
    yaw_rate: float = 0.15  # the standard deviation between frames, in rad/s, while moving
    slope: float = 0.0  # the standard deviation of a street's gradient, between frames
    neighbours: bool = True  # whether frames carry the following sweep
    rough_mounts: tuple[float, float] | None = None  # the rig keeps its mounts, wrong by these degrees and metres
    cameras: Mapping[str, CameraModel] = field(default_factory=dict)
    lidars: Mapping[str, LidarModel] = field(default_factory=dict)
    board: Board = Board((9, 7), 0.1)  # noqa: RUF009 (frozen)
    board_tilt_deg: tuple[float, float, float] = (30.0, 40.0, 30.0)  # at most: up and down, sideways, in its plane
    board_in_view: float = 1.0  # the least share of the board that the camera sees

    def __post_init__(self) -> None:
        scenes = SOUND_SCENES + DEGENERATE_SCENES
        require(self.scene in scenes, f"scene {self.scene!r} is not one of {', '.join(scenes)}")
        require(0 <= self.speed[0] <= self.speed[1] <= 50, "speed must be a range within 0 to 50 m/s")

    def camera(self, camera_id: str) -> CameraModel:
        return self.cameras.get(camera_id, CameraModel())

    def lidar(self, lidar_id: str) -> LidarModel:
        return self.lidars.get(lidar_id, _DEFAULT_LIDAR)


_DEFAULT_LIDAR = LidarModel()
