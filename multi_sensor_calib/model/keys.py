"""What names a sensor, and a pair of them. An id is unique only within its type."""

from typing import NamedTuple

from .errors import checked_id, require

CAMERA, LIDAR = "0", "1"  # the standard's sensor_type
CAMERA_LIDAR, LIDAR_LIDAR = "0_1", "1_1"  # and its type of pair: the child's, then the parent's


class SensorKey(NamedTuple):
    type: str
    id: str

    @property
    def is_camera(self) -> bool:
        return self.type == CAMERA

    @property
    def is_lidar(self) -> bool:
        return self.type == LIDAR

    @property
    def noun(self) -> str:
        return "camera" if self.is_camera else "LiDAR"

    def __str__(self) -> str:
        return f"{self.noun} {self.id!r}"


def camera_key(camera_id: str) -> SensorKey:
    return SensorKey(CAMERA, camera_id)


def lidar_key(lidar_id: str) -> SensorKey:
    return SensorKey(LIDAR, lidar_id)


class Pair(NamedTuple):
    """A camera or a second LiDAR, against the LiDAR that is its parent."""

    type: str
    lidar_id: str
    child_id: str

    @staticmethod
    def of(lidar_id: str, child: SensorKey) -> "Pair":
        return Pair(CAMERA_LIDAR if child.is_camera else LIDAR_LIDAR, lidar_id, child.id)

    @property
    def parent(self) -> SensorKey:
        return lidar_key(self.lidar_id)

    @property
    def child(self) -> SensorKey:
        return SensorKey(CAMERA if self.type == CAMERA_LIDAR else LIDAR, self.child_id)

    @property
    def title(self) -> str:
        """For a heading, where the ids need no quotes."""
        return f"{self.child.noun} {self.child_id} against LiDAR {self.lidar_id}"

    @property
    def id_fields(self) -> dict[str, str]:
        """The ids, under the names that they have in a request or a table."""
        return {"lidar_id": self.lidar_id, "cam_id" if self.child.is_camera else "child_lidar_id": self.child_id}

    def __str__(self) -> str:
        return f"{self.child} against {self.parent}"

    def matches(self, pair: "Pair") -> bool:
        """An empty part of this one matches anything."""
        return all(asked in ("", part) for asked, part in zip(self, pair, strict=True))

    def check(self) -> None:
        require(self.type in (CAMERA_LIDAR, LIDAR_LIDAR), f'type {self.type!r} must be "0_1" or "1_1"')
        for field, sensor_id in self.id_fields.items():
            checked_id(sensor_id, field)
        require(self.child != self.parent, "child_lidar_id must differ from lidar_id")


ANY_PAIR = Pair("", "", "")
