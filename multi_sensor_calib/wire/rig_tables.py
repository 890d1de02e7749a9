"""Our own tables, in the standard's style: a whole rig, its frames, receipts, and the transform of any pair."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from ..model.change import Change
from ..model.errors import require
from ..model.history import Receipt
from ..model.records import CameraRecord, LidarRecord, beam_field
from ..model.relate import Relation
from ..model.rig import AnySensor, Camera, Lidar, Rig, Sensor, Settings
from ..model.schema import Text, parsed
from .fields import Table, each, from_table, to_table
from .sensor_tables import camera_table, lidar_table, read_beam, read_camera, read_lidar

# These say how to read a sensor's ROS topics, which means nothing to a TCP client.
ROS_ONLY_FIELDS = ("topic", "info_topic", "rectified")


@dataclass(frozen=True, eq=False)
class FrameRecords:
    """The synchronised data of a rig at one instant, with at most one record for each sensor."""

    name: str
    camera: list[CameraRecord]
    lidar: list[LidarRecord]


class _SensorId(msgspec.Struct):
    sensor_id: Text


class _SensorLists(msgspec.Struct):
    lidars: list[Any]
    cameras: list[Any] = []


class _FrameFields(msgspec.Struct):
    name: Text = ""
    camera: list[Any] | Table = []
    lidar: list[Any] | Table = []


def rig_table(rig: Rig) -> Table:
    cameras = [_sensor_table(sensor_id, camera) for sensor_id, camera in rig.cameras.items()]
    lidars = [
        _sensor_table(sensor_id, lidar) | {"beam": beam_field(lidar.beam)} for sensor_id, lidar in rig.lidars.items()
    ]
    vehicle = to_table(rig, exclude=("cameras", "lidars", "settings"))
    return {"cameras": cameras, "lidars": lidars, **vehicle, **to_table(rig.settings)}


def read_rig_table(table: Any) -> Rig:
    lists = parsed(table, _SensorLists)
    cameras = _read_sensors(lists.cameras, "cameras", lambda one: from_table(one, Camera))
    lidars = _read_sensors(lists.lidars, "lidars", lambda one: from_table(one, Lidar, beam=read_beam(one)))
    return from_table(table, Rig, cameras=cameras, lidars=lidars, settings=from_table(table, Settings))


def frame_table(frame: FrameRecords, array_encoding: str) -> Table:
    images = [camera_table(record) for record in frame.camera]
    scans = [lidar_table(record, array_encoding) for record in frame.lidar]
    return {"name": frame.name, "camera": images, "lidar": scans}


def read_frame(table: Any) -> FrameRecords:
    given = parsed(table, _FrameFields)
    return FrameRecords(given.name, each(read_camera, given.camera, "camera"), each(read_lidar, given.lidar, "lidar"))


def change_table(change: Change) -> Table:
    return {"rotation_deg": change.rotation_deg, "translation_m": change.translation_m, **to_table(change)}


def receipt_table(receipt: Receipt) -> Table:
    change = None if receipt.change is None else change_table(receipt.change)
    return to_table(receipt, exclude=("change",)) | {"change": change}


def read_receipt(table: Table) -> Receipt:
    return from_table(table, Receipt)


def relation_table(relation: Relation) -> Table:
    rotation_deg, translation_m = relation.bounds or (None, None)
    return to_table(relation, exclude=("results",)) | {"rotation_deg": rotation_deg, "translation_m": translation_m}


def read_relation(table: Table) -> Relation:
    return from_table(table, Relation, results=())


def _sensor_table(sensor_id: str, sensor: Sensor) -> Table:
    return {"sensor_id": sensor_id, **to_table(sensor, exclude=ROS_ONLY_FIELDS)}


def _read_sensors(tables: list[Any], field: str, read: Callable[[Table], AnySensor]) -> dict[str, AnySensor]:
    def read_with_id(table: Any) -> tuple[str, AnySensor]:
        sensor_id = parsed(table, _SensorId).sensor_id
        return sensor_id, read({key: value for key, value in table.items() if key not in ROS_ONLY_FIELDS})

    sensors = dict(each(read_with_id, tables, field))
    require(len(sensors) == len(tables), "a sensor_id is listed twice")
    return sensors
