"""The frames as the front ends read them: one sensor's bad data is noted, and stops no other sensor."""

from collections.abc import Sequence

import numpy as np

from ...model.data import Frame, Image, Scan
from ...model.errors import InputError, require
from ...model.keys import SensorKey, camera_key, lidar_key
from ...model.lens import UNCALIBRATED
from ...model.rig import Rig


class SensorData:
    """Bad data is replaced by a black image or an empty scan. The root LiDAR's raises, since every result needs it."""

    def __init__(self, rig: Rig, frames: Sequence[Frame]) -> None:
        self.rig, self.frames = rig, frames
        self.unreadable: set[SensorKey] = set()
        self._faults: dict[SensorKey, dict[int, str]] = {}
        self._held_images: dict[tuple[str, int], Image] = {}
        for name, camera in rig.cameras.items():
            if camera.intrinsics and not camera.intrinsics.is_calibrated and not rig.settings.refine_intrinsics:
                self.unreadable.add(camera_key(name))
                self._faults[camera_key(name)] = {-1: f"camera {name!r} {UNCALIBRATED}"}

    def require_resolutions(self) -> None:
        """Raise InputError if a camera has no intrinsics at all, not even a resolution."""
        for name, camera in self.rig.cameras.items():
            require(camera.intrinsics, f"camera {name!r} has no intrinsics: give at least its resolution")

    def frames_with(self, *sensors: SensorKey) -> list[int]:
        """Return the positions of the frames that have data of all these sensors."""
        return [index for index, frame in enumerate(self.frames) if all(sensor in frame for sensor in sensors)]

    def fault(self, sensor: SensorKey) -> str:
        """Return what is wrong with the first of the sensor's data that proved bad, if any has."""
        faults = self._faults.get(sensor)
        return faults[min(faults)] if faults else ""

    def image(self, camera_id: str, index: int, hold: bool = False) -> Image:
        """Return an image. With `hold`, it is kept for its next reader, so that it is decoded only once."""
        intrinsics, frame = self.rig.cameras[camera_id].intrinsics, self.frames[index]
        assert intrinsics is not None
        width, height = intrinsics.resolution
        try:
            image = self._held_images.pop((camera_id, index), None) or frame.images[camera_id]
        except (InputError, OSError) as error:
            self._note_unreadable(camera_key(camera_id), index, error)
            return Image(np.zeros((height, width), np.uint8))
        if image.resolution != (width, height):
            self._faults.setdefault(camera_key(camera_id), {})[index] = (
                f"the intrinsics of camera {camera_id!r} are for {width}×{height} pixels, but its image in frame "
                f"{frame.name} has {image.resolution[0]}×{image.resolution[1]}: give the intrinsics for that resolution"
            )
            return Image(np.zeros((height, width), np.uint8))
        if hold:
            self._held_images[camera_id, index] = image
        return image

    def scan(self, lidar_id: str, index: int, is_neighbour: bool = False) -> Scan:
        """Return a frame's scan, or the sweep next to it, with what the rig says of its LiDAR."""
        frame = self.frames[index]
        try:
            return self.rig.lidars[lidar_id].described((frame.neighbours if is_neighbour else frame.scans)[lidar_id])
        except (InputError, OSError) as error:
            if lidar_id == self.rig.root:
                raise
            self._note_unreadable(lidar_key(lidar_id), index, error)
            return Scan(np.zeros((0, 4), np.float32))

    def _note_unreadable(self, sensor: SensorKey, index: int, error: Exception) -> None:
        self.unreadable.add(sensor)
        self._faults.setdefault(sensor, {})[index] = f"the data of {sensor} cannot be read: {error}"
