"""The kinds of sensor, and the keys that name a sensor or a pair. An id is unique only within its kind."""

from typing import NamedTuple

from .errors import InputError, checked_id, require

# The standard's sensor_type.
CAMERA = "0"
LIDAR = "1"


class SensorKind(NamedTuple):
    """A kind of sensor, and the names under which it appears."""

    type: str  # its sensor_type
    noun: str  # in messages
    pair_type: str  # the standard's type of its pair with a parent LiDAR
    id_field: str  # holds its id, as the child, in a request or a table
    list_field: str  # holds its data, as the child, in a request or a reply
    rig_field: str  # the attribute of Rig that holds such sensors
    frame_field: str  # the attribute of Frame that holds their data


CAMERA_LIDAR = "0_1"
LIDAR_LIDAR = "1_1"
# A new kind is a row here, and the attributes of Rig and Frame that the row names. Sensors are listed in this order.
SENSOR_KINDS = {
    CAMERA: SensorKind(CAMERA, "camera", CAMERA_LIDAR, "cam_id", "camera", "cameras", "images"),
    LIDAR: SensorKind(LIDAR, "LiDAR", LIDAR_LIDAR, "child_lidar_id", "child_lidar", "lidars", "scans"),
}


def child_kind(pair_type: str) -> SensorKind:
    """Return the kind of the child in a pair of this type, or raise InputError if there is no such type."""
    for kind in SENSOR_KINDS.values():
        if kind.pair_type == pair_type:
            return kind
    choices = " or ".join(f'"{kind.pair_type}"' for kind in SENSOR_KINDS.values())
    raise InputError(f"type {pair_type!r} must be {choices}")


class SensorKey(NamedTuple):
    """A sensor, named by its sensor_type and its id."""

    type: str
    id: str

    @property
    def kind(self) -> SensorKind:
        return SENSOR_KINDS[self.type]

    @property
    def is_camera(self) -> bool:
        return self.type == CAMERA

    @property
    def is_lidar(self) -> bool:
        return self.type == LIDAR

    @property
    def noun(self) -> str:
        return self.kind.noun

    def __str__(self) -> str:
        return f"{self.noun} {self.id!r}"


def camera_key(camera_id: str) -> SensorKey:
    return SensorKey(CAMERA, camera_id)


def lidar_key(lidar_id: str) -> SensorKey:
    return SensorKey(LIDAR, lidar_id)


class Pair(NamedTuple):
    """A child sensor, and the parent LiDAR against which it is calibrated."""

    type: str
    lidar_id: str
    child_id: str

    @staticmethod
    def of(lidar_id: str, child: SensorKey) -> "Pair":
        return Pair(child.kind.pair_type, lidar_id, child.id)

    @property
    def parent(self) -> SensorKey:
        return lidar_key(self.lidar_id)

    @property
    def child(self) -> SensorKey:
        return SensorKey(child_kind(self.type).type, self.child_id)

    @property
    def title(self) -> str:
        """Return the pair's name for a heading, without quotes around the ids."""
        return f"{self.child.noun} {self.child_id} against LiDAR {self.lidar_id}"

    @property
    def id_fields(self) -> dict[str, str]:
        """Return the two ids under the names that they have in a request or a table."""
        return {"lidar_id": self.lidar_id, child_kind(self.type).id_field: self.child_id}

    def __str__(self) -> str:
        return f"{self.child} against {self.parent}"

    def matches(self, pair: "Pair") -> bool:
        """Return whether `pair` fits this one as a filter, in which an empty part matches anything."""
        return all(wanted in ("", part) for wanted, part in zip(self, pair, strict=True))

    def check(self) -> None:
        """Raise InputError unless the type is known and the ids name two different sensors."""
        for field, sensor_id in self.id_fields.items():
            checked_id(sensor_id, field)
        require(self.child != self.parent, "child_lidar_id must differ from lidar_id")


ANY_PAIR = Pair("", "", "")
