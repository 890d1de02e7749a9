"""The sensors of a vehicle, and how to calibrate them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, TypeVar

import numpy as np

from .data import Scan
from .errors import checked_id, require
from .keys import SENSOR_KINDS, SensorKey, lidar_key
from .lens import Intrinsics
from .pose import checked_pose, distance, inverse
from .schema import External, Pose, StatedSeconds, Text

METHODS = ("auto", "scene", "board")
DEFAULT_TIME_TO_LIVE_DAYS = 30
UNSYNCHRONISED_S = 0.1  # drivers' latencies differ by up to about one sweep
MAX_READOUT_S = 0.25  # a sensor is read out within one frame, and few cameras give under 5 frames a second
TRIGGERED_S = 0.005  # the `sync_tolerance` of sensors that are triggered in hardware


@dataclass(frozen=True)
class Board:
    """A checkerboard or, with `marker` and an ArUco `dictionary`, a ChArUco board. Lengths are sides, in metres."""

    inner_corners: tuple[int, int]
    square: float
    marker: Annotated[float, External(ros_none=(0.0,))] | None = None
    dictionary: str | None = None

    def __post_init__(self) -> None:
        counts = self.inner_corners
        require(len(counts) == 2 and all(2 <= n <= 100 for n in counts), "inner_corners must be two counts, 2 to 100")
        require(0 < self.square < np.inf, "square must be a length in metres")
        require((self.marker is None) == (self.dictionary is None), "a ChArUco board needs marker and dictionary")
        require(self.marker is None or 0 < self.marker < self.square, "marker must be smaller than square")


@dataclass(frozen=True)
class Tolerance:
    """The largest 95% bounds with which a result passes."""

    rotation_deg: float = 0.5
    translation_m: float = 0.15

    def __post_init__(self) -> None:
        require(0 < self.rotation_deg < np.inf and 0 < self.translation_m < np.inf, "tolerance must be positive")


@dataclass(frozen=True)
class PoseDistance:
    """The angle between two poses, and the distance between their positions."""

    rotation_deg: float
    translation_m: float

    def __post_init__(self) -> None:
        is_valid = 0 <= self.rotation_deg <= 180 and 0 <= self.translation_m < np.inf
        require(is_valid, "rotation_deg must be 0 to 180, and translation_m a distance")

    @staticmethod
    def between(a: np.ndarray, b: np.ndarray) -> "PoseDistance":
        degrees, metres = distance(a, b)
        return PoseDistance(min(degrees, 180.0), metres)  # rounding can take a half turn just past 180°

    def __str__(self) -> str:
        return f"{self.rotation_deg:.2f}° and {self.translation_m:.3f} m"


@dataclass(frozen=True)
class Settings:
    """How to calibrate. `sync_tolerance` is the error, in seconds, that paired stamps may have; None is unknown.

    With `refine_intrinsics`, each camera's intrinsics are estimated too, and need not be given.
    """

    method: Text = "auto"
    board: Board | None = None
    tolerance: Tolerance = Tolerance()
    sync_tolerance: Annotated[float, External(ros_none=(0.0,), ros_zero=1e-9)] | None = None
    refine_intrinsics: bool = False

    def __post_init__(self) -> None:
        require(self.method in METHODS, f"method {self.method!r} is not one of {', '.join(METHODS)}")
        require(0 <= self.clock_error_s <= 1, "sync_tolerance must be 0 to 1 seconds")

    @property
    def clock_error_s(self) -> float:
        """Return the 95% bound on the error of paired stamps: the stated one, or else that of unsynchronised clocks."""
        return UNSYNCHRONISED_S if self.sync_tolerance is None else self.sync_tolerance

    def with_sync_tolerance(self, seconds: float) -> "Settings":
        """Return the settings with a `sync_tolerance` of at least this much."""
        return replace(self, sync_tolerance=max(seconds, self.sync_tolerance or 0))

    @property
    def needs_board(self) -> bool:
        """Return whether the calibration fails if it finds no board."""
        return self.method == "board" or (self.method == "auto" and self.board is not None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sensor:
    """What every kind of sensor has.

    `mount` is the nominal pose in the vehicle frame, and `hint` is an earlier pose in the root LiDAR's frame. For a
    camera, both are poses of its optical frame. `frame` is the TF frame. `mount_tolerance` is the 95% bound on the
    error of the mount against the root's, and overrides the rig's; without either, the mount is only a hint. If the
    root has one of its own, that error adds to every other sensor's.
    """

    mount: Pose | None = None
    hint: Pose | None = None
    topic: str = ""
    frame: Annotated[Text, External("frame_id")] = ""
    mount_tolerance: PoseDistance | None = None

    def __post_init__(self) -> None:
        for name in ("mount", "hint"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checked_pose(getattr(self, name), name))
        _check_mount_tolerance(self.mount_tolerance)


@dataclass(frozen=True, eq=False)
class Camera(Sensor):
    """A camera. `intrinsics` is None until a file or a CameraInfo gives them.

    `rectified` says whether its images are rectified; if it is None, the topic's name decides. `readout_time` is the
    seconds from the exposure of the image's top row to that of its bottom row: 0 for a global shutter, None if unknown.
    """

    intrinsics: Intrinsics | None = None
    info_topic: str = ""
    rectified: bool | None = None
    readout_time: StatedSeconds | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        limit = f"readout_time must be in seconds, and at most {MAX_READOUT_S:g}"
        require(abs(self.readout_time or 0) <= MAX_READOUT_S, limit)


@dataclass(frozen=True, eq=False)
class Lidar(Sensor):
    """A LiDAR. `deskewed` says whether its driver corrects sweeps for motion; if it is None, the data decides."""

    beam: int | None = None
    deskewed: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.beam is None or self.beam > 0, "beam must be a positive count")

    def described(self, scan: Scan) -> Scan:
        """Return the scan with this LiDAR's `deskewed`, unless the scan has its own."""
        if scan.deskewed is None and self.deskewed is not None:
            return replace(scan, deskewed=self.deskewed)
        return scan


AnySensor = TypeVar("AnySensor", bound=Sensor)


@dataclass(frozen=True, eq=False)
class Rig:
    """The sensors of a vehicle, by id. The first LiDAR is the root, against which all the others are calibrated."""

    cameras: Mapping[str, Camera]
    lidars: Mapping[str, Lidar]
    settings: Settings = field(default_factory=Settings)
    vehicle_id: Text = ""
    time_to_live: int = DEFAULT_TIME_TO_LIVE_DAYS
    mount_tolerance: PoseDistance | None = None  # of every sensor that has none of its own

    def __post_init__(self) -> None:
        for key in self.sensors:
            checked_id(key.id, f"{key.noun} id")
        check_time_to_live(self.time_to_live)
        _check_mount_tolerance(self.mount_tolerance)

    @property
    def sensors(self) -> dict[SensorKey, Sensor]:
        """Return the sensors of every kind, in the order of SENSOR_KINDS."""
        return {
            SensorKey(kind.type, sensor_id): sensor
            for kind in SENSOR_KINDS.values()
            for sensor_id, sensor in getattr(self, kind.rig_field).items()
        }

    @property
    def root(self) -> str:
        """Return the id of the root LiDAR."""
        require(self.lidars, "the rig has no LiDAR")
        return next(iter(self.lidars))

    @property
    def children(self) -> list[SensorKey]:
        """Return every sensor but the root: the cameras, and then the further LiDARs."""
        return [key for key in self.sensors if not (key.is_lidar and key.id == self.root)]

    def __contains__(self, key: SensorKey) -> bool:
        return key.id in getattr(self, key.kind.rig_field)

    def sensor(self, key: SensorKey) -> Sensor:
        return getattr(self, key.kind.rig_field)[key.id]

    def tf_frame(self, key: SensorKey) -> str:
        """Return the sensor's TF frame, which by default is its id.

        If a sensor of another kind has that name too, the id gets its kind as a prefix, as in "camera_1".
        """
        frame = self.sensor(key).frame
        if frame:
            return frame
        taken = {sensor.frame or other.id for other, sensor in self.sensors.items() if other.type != key.type}
        return f"{key.noun.lower()}_{key.id}" if key.id in taken else key.id

    def with_sensors(self, sensors: Mapping[SensorKey, Sensor]) -> "Rig":
        """Return this rig with exactly these sensors, in this order."""
        by_field: dict[str, Any] = {kind.rig_field: {} for kind in SENSOR_KINDS.values()}
        for key, sensor in sensors.items():
            by_field[key.kind.rig_field][key.id] = sensor
        return replace(self, **by_field)

    def with_hints(self, hints: Mapping[SensorKey, np.ndarray | None]) -> "Rig":
        """Return this rig with these hints. The other sensors keep their own."""
        sensors = {key: replace(sensor, hint=hints.get(key, sensor.hint)) for key, sensor in self.sensors.items()}
        return self.with_sensors(sensors)

    def with_mounts_of(self, vehicle: "Rig") -> "Rig":
        """Return this rig with the vehicle's mounts and their tolerances, if the vehicle has all of its sensors."""
        if not all(key in vehicle for key in self.sensors):
            return self
        part = vehicle.only(self.cameras, self.lidars)
        sensors = {
            key: replace(self.sensor(key), mount=sensor.mount, mount_tolerance=sensor.mount_tolerance)
            for key, sensor in part.sensors.items()
        }
        return replace(self.with_sensors(sensors), mount_tolerance=part.mount_tolerance)

    def updated(self, later: "Rig") -> "Rig":
        """Return the later rig, with the sensors that only this one has added, and in this one's order."""
        return later.with_sensors(self.sensors | later.sensors)

    def only(self, cameras: Iterable[str], lidars: Iterable[str]) -> "Rig":
        """Return this rig with only these cameras and LiDARs, in this order.

        If that changes the root, the hints are dropped, since they are in the root's frame. Mount tolerances are
        against the old root, so they hold only together with the new root's.
        """
        part = replace(
            self,
            cameras={camera_id: self.cameras[camera_id] for camera_id in cameras},
            lidars={lidar_id: self.lidars[lidar_id] for lidar_id in lidars},
        )
        if self.root == next(iter(part.lidars), None):
            return part
        part = part.with_hints(dict.fromkeys(part.sensors))
        if not part.lidars:
            return part
        new_root = lidar_key(part.root)
        if tolerance := self.mount_tolerance_of(new_root):
            return part.with_sensors(
                part.sensors | {new_root: replace(part.sensor(new_root), mount_tolerance=tolerance)}
            )
        return part.with_sensors({key: replace(sensor, mount_tolerance=None) for key, sensor in part.sensors.items()})

    def mount_tolerance_of(self, key: SensorKey) -> PoseDistance | None:
        return self.sensor(key).mount_tolerance or self.mount_tolerance

    def mount_in_root(self, child: SensorKey) -> np.ndarray | None:
        """Return T_root_child by the two mounts, if both are known."""
        root_mount, mount = self.lidars[self.root].mount, self.sensor(child).mount
        return None if root_mount is None or mount is None else inverse(root_mount) @ mount

    def hint(self, lidar_id: str, child: SensorKey) -> np.ndarray | None:
        """Return the child's likely pose in that LiDAR's frame, from both hints or else from both mounts."""
        parent = self.lidars[lidar_id]
        sensor = self.sensor(child)
        parent_hint = np.eye(4) if lidar_id == self.root else parent.hint
        for parent_pose, child_pose in ((parent_hint, sensor.hint), (parent.mount, sensor.mount)):
            if parent_pose is not None and child_pose is not None:
                return inverse(parent_pose) @ child_pose
        return None


def check_time_to_live(days: int) -> None:
    require(1 <= days <= 255, "time_to_live must be 1 to 255 days")


def _check_mount_tolerance(tolerance: PoseDistance | None) -> None:
    is_positive = tolerance is None or min(tolerance.rotation_deg, tolerance.translation_m) > 0
    require(is_positive, "mount_tolerance needs a rotation_deg and a translation_m above zero: no mount is exact")
