"""Configurations, settings and rigs as messages."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from calib_msgs import msg

from ...model.config import Config
from ...model.errors import require
from ...model.keys import CAMERA_LIDAR, LIDAR_LIDAR, Pair, child_kind
from ...model.records import beam_field
from ...model.rig import AnySensor, Camera, Lidar, Rig, Settings, Tolerance
from .fields import from_message, message_fields, record_fields


def pair_of(message: Any) -> Pair:
    """Return the pair that a message's cam_id, lidar_id and child_lidar_id name."""
    require(not (message.cam_id and message.child_lidar_id), "give cam_id or child_lidar_id, not both")
    implied_type = LIDAR_LIDAR if message.child_lidar_id else CAMERA_LIDAR
    pair_type = getattr(message, "type", "") or implied_type
    pair = Pair(pair_type, message.lidar_id, getattr(message, child_kind(pair_type).id_field))
    pair.check()
    return pair


def tolerance_from(message: msg.Tolerance, default: Tolerance) -> Tolerance:
    """Read a tolerance whose unset values are those of `default`."""
    return replace(default, **record_fields(message, Tolerance))


def sync_tolerance_field(settings: Settings) -> float:
    return float(message_fields(settings)["sync_tolerance"])


def settings_msg(settings: Settings) -> msg.Settings:
    return msg.Settings(**message_fields(settings))


def settings_from(message: msg.Settings | msg.Config) -> Settings:
    settings = from_message(message, Settings)
    has_markers = message.board.marker or message.board.dictionary
    require(settings.board or not has_markers, "a ChArUco board needs inner_corners and square too")
    return settings


def config_msg(config: Config) -> msg.Config:
    fields = message_fields(config, exclude=("lidar_id", "child_id", "settings"))
    return msg.Config(**fields, **config.pair.id_fields, **message_fields(config.settings))


def config_from(message: msg.Config) -> Config:
    pair = pair_of(message)
    return from_message(message, Config, type=pair.type, child_id=pair.child_id, settings=settings_from(message))


def rig_msg(rig: Rig) -> msg.Rig:
    cameras = [msg.Sensor(sensor_id=sensor_id, **message_fields(camera)) for sensor_id, camera in rig.cameras.items()]
    lidars = [
        msg.Sensor(sensor_id=sensor_id, beam=beam_field(lidar.beam), **message_fields(lidar, exclude=("beam",)))
        for sensor_id, lidar in rig.lidars.items()
    ]
    vehicle = message_fields(rig, exclude=("cameras", "lidars", "settings"))
    return msg.Rig(cameras=cameras, lidars=lidars, settings=settings_msg(rig.settings), **vehicle)


def rig_from(message: msg.Rig) -> Rig:
    cameras = _sensors_from(message.cameras, Camera)
    lidars = _sensors_from(message.lidars, Lidar)
    return from_message(message, Rig, cameras=cameras, lidars=lidars, settings=settings_from(message.settings))


def _sensors_from(messages: Iterable[msg.Sensor], sensor_type: type[AnySensor]) -> dict[str, AnySensor]:
    sensors = {}
    for message in messages:
        require(message.sensor_id not in sensors, "the rig lists a sensor_id twice")
        sensors[message.sensor_id] = from_message(message, sensor_type)
    return sensors
