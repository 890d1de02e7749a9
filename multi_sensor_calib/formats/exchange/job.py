"""Defines the input that every exporter receives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...model.errors import InputError, require
from ...model.keys import SensorKey, lidar_key
from ...model.lens import Intrinsics
from ...model.pose import rigid
from ...model.rig import Rig
from .guesses import ExchangeContext
from .source import SourceFile

Files = dict[str, bytes]  # content by file name


@dataclass(frozen=True, eq=False)
class ExportedSensor:
    """A sensor with its calibrated pose, T_root_sensor. For a camera, that is the pose of the optical frame.

    `frame` is its TF frame, which for a camera may differ from the optical frame by `T_sensor_frame`.
    """

    key: SensorKey
    frame: str
    pose: np.ndarray
    intrinsics: Intrinsics | None = None
    T_sensor_frame: np.ndarray = field(default_factory=rigid)
    has_new_intrinsics: bool = False  # if so, the pose holds only together with them

    @property
    def id(self) -> str:
        return self.key.id

    @property
    def frame_pose(self) -> np.ndarray:
        """Return the pose of the TF frame, for tools that project with CameraInfo's P."""
        return self.pose @ self.T_sensor_frame

    @property
    def rectified_pose(self) -> np.ndarray:
        """Return the pose of the rectified image's axes, for tools that have no rectifying rotation."""
        if self.intrinsics is None or self.intrinsics.rectification is None:
            return self.pose
        return self.pose @ rigid(self.intrinsics.rectification.T)

    def required_intrinsics(self) -> Intrinsics:
        if self.intrinsics is None:
            raise InputError(f"the result for {self.id!r} has no intrinsics: give them with --rig")
        return self.intrinsics


@dataclass(frozen=True, eq=False)
class ExportedLenses:
    """The input of the formats that describe only cameras: intrinsics, and any poses in one frame and topics, by id."""

    intrinsics: Mapping[str, Intrinsics]
    context: ExchangeContext
    poses: Mapping[str, np.ndarray] = field(default_factory=dict)
    topics: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ExportJob:
    """The sensors to export, and the user's options."""

    root_id: str
    root_frame: str
    children: Sequence[ExportedSensor]  # those whose calibration passed
    context: ExchangeContext
    vehicle_id: str = ""
    rig: Rig | None = None
    base: SourceFile | None = None
    scan_origins: Mapping[str, np.ndarray] = field(default_factory=dict)  # by LiDAR, its cloud's pose in its base link

    @property
    def root(self) -> ExportedSensor:
        return ExportedSensor(lidar_key(self.root_id), self.root_frame, np.eye(4))

    @property
    def root_mount_in_rig(self) -> np.ndarray | None:
        if self.rig is None or self.root_id not in self.rig.lidars:
            return None
        return self.rig.lidars[self.root_id].mount

    def root_mount(self, mount_in_base: np.ndarray | None = None) -> np.ndarray:
        """Return T_vehicle_root: the mount in the `--base` file if there is one, and otherwise that in the rig."""
        if mount_in_base is not None:
            mount, option = mount_in_base, "--base"
        elif self.root_mount_in_rig is not None:
            mount, option = self.root_mount_in_rig, "--rig"
        else:
            raise InputError(f"this format is in the vehicle frame: give --rig, with a `mount` for {self.root_id!r}")
        self.context.note(
            f"the mount of {self.root_id!r} is assumed from {option}, not calibrated: all poses rest on it"
        )
        return mount

    def cameras(self, tool: str) -> list[ExportedSensor]:
        """Return the cameras, for a tool that describes nothing else, and note each sensor that is left out."""
        cameras = []
        for child in self.children:
            if child.key.is_camera:
                cameras.append(child)
            else:
                self.context.note(f"{child.id!r} is left out: {tool} has no place for a second {child.key.noun}")
        require(cameras, f"{tool} describes cameras, and no camera's result passed")
        return cameras

    def pinhole_intrinsics(self, camera: ExportedSensor, tool: str) -> Intrinsics:
        """Return the camera's intrinsics, for a tool without distortion, and note if the camera has some."""
        intrinsics = camera.required_intrinsics()
        if not intrinsics.is_undistorted:
            self.context.note(f"{tool} has no distortion: undistort the images of {camera.id!r} to the file's matrix")
        return intrinsics.pinhole()

    def note_new_intrinsics(self, tool: str) -> None:
        """Note the cameras whose poses need their new intrinsics, for a tool whose files cannot hold any."""
        for camera in (child for child in self.children if child.has_new_intrinsics):
            self.context.note(
                f"the pose of {camera.id!r} holds only with its new intrinsics, for which {tool} has no place: give "
                "the camera those of `export --to ros` too"
            )

    def lenses(self, tool: str) -> ExportedLenses:
        cameras, described = self.cameras(tool), self.rig.cameras if self.rig else {}
        intrinsics = {camera.id: camera.required_intrinsics() for camera in cameras}
        topics = {name: camera.topic for name, camera in described.items()}
        return ExportedLenses(
            intrinsics, self.context, {camera.id: camera.rectified_pose for camera in cameras}, topics
        )


def format_decimal(value: float) -> str:
    """Return the number with nine decimals. It has no exponent, which YAML 1.1 would read as text, and no -0."""
    return f"{round(value, 9) + 0.0:.9f}"
