"""Reads and writes SimOne_Data_SensorConfiguration: bare records, or their container with a count in front."""

import struct
from typing import NamedTuple

import numpy as np

from ...model.errors import InputError, require, suggestion, within
from ...model.keys import CAMERA, LIDAR, SensorKey
from ...model.rig import Camera, Lidar
from .guesses import ExchangeContext
from .job import ExportJob, Files
from .simone import MAX_SENSORS, calibrated_xyz_rpy, mount_from_xyz_rpy, require_in_base
from .source import ImportedSensors, SourceFile

RECORD = struct.Struct("<i64s64s64s6fi")
CONTAINER_CAPACITY = 100
OLD_RECORD_SIZES = (104, 164)
_POSE = struct.Struct("<6f")
_POSE_OFFSET = struct.calcsize("<i64s64s64s")
_COUNT_BYTES = 4
_KIND_BY_ENUM = {"1": CAMERA, "2": LIDAR}  # as the SDK numbers them
_TYPE_NAME_GUESSES = {CAMERA: "simone_camera", LIDAR: "simone_lidar"}


class SensorConfiguration(NamedTuple):
    """The struct's eleven fields."""

    id: int
    main_vehicle_id: str
    sensor_id: str
    sensor_type: str
    x: float
    y: float
    z: float
    roll: float
    pitch: float
    yaw: float
    hz: int


def recognises(source: SourceFile) -> bool:
    return source.is_binary


def parse_records(content: bytes) -> dict[int, SensorConfiguration]:
    """Return the records by their byte offsets."""
    count, start = divmod(len(content), RECORD.size)
    if start not in (0, _COUNT_BYTES) or not count:
        for size in OLD_RECORD_SIZES:
            require(len(content) % size not in (0, _COUNT_BYTES), f"it has an older SimOne SDK's {size}-byte entries")
        raise InputError(f"{len(content):,} bytes are neither text nor SimOne's {RECORD.size}-byte sensor records")
    require(count <= MAX_SENSORS, f"it is over the limit of {MAX_SENSORS} records")
    if start == _COUNT_BYTES:
        used = int.from_bytes(content[:start], "little", signed=True)
        require(0 <= used <= count, f"dataSize is {used}, but the container has room for {count}")
        count = used
    offsets = range(start, start + count * RECORD.size, RECORD.size)
    return {offset: _parse_record(content, offset) for offset in offsets}


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    records = parse_records(source.content)
    vehicle_id = _select_vehicle(records, context.vehicle)
    cameras = {}
    lidars = {}
    for key, offset in _sensor_offsets(records, vehicle_id, context).items():
        with within(key.id):
            mount = mount_from_xyz_rpy(_xyz_rpy(records[offset], context), key)
        if key.is_camera:
            cameras[key.id] = Camera(mount=mount)
        elif key.is_lidar:
            lidars[key.id] = Lidar(mount=mount)
    return ImportedSensors(cameras, lidars, vehicle_id=vehicle_id)


def write(job: ExportJob) -> Files:
    job.note_new_intrinsics("SimOne's struct")
    if job.base:
        return {job.base.path.name: _corrected_content(job, job.base.content)}
    return {"simone_sensors.bin": _new_container(job)}


def _parse_record(content: bytes, offset: int) -> SensorConfiguration:
    values = list(RECORD.unpack_from(content, offset))
    try:
        values[1:4] = [name.partition(b"\0")[0].decode() for name in values[1:4]]
    except UnicodeDecodeError:
        raise InputError(f"the record at byte {offset} has a name that is not UTF-8") from None
    return SensorConfiguration(*values)


def _corrected_content(job: ExportJob, original: bytes) -> bytes:
    """Return the user's file with only the six floats of each calibrated sensor replaced."""
    context = job.context
    records = parse_records(original)
    vehicle_id = _select_vehicle(records, context.vehicle or job.vehicle_id or None)
    offsets = _sensor_offsets(records, vehicle_id, context)
    mount_in_base = None
    if job.root.key in offsets:
        mount_in_base = mount_from_xyz_rpy(_xyz_rpy(records[offsets[job.root.key]], context), job.root.key)
    T_vehicle_root = job.root_mount(mount_in_base)
    content = bytearray(original)
    for sensor in job.children:
        require_in_base(sensor.key, offsets)
        offset = offsets[sensor.key]
        previous = _xyz_rpy(records[offset], context)
        mount_from_xyz_rpy(previous, sensor.key)  # refuses a pose that is not finite
        values = calibrated_xyz_rpy(T_vehicle_root, sensor, previous) / _unit_scales(context)
        _POSE.pack_into(content, offset + _POSE_OFFSET, *values)
    return bytes(content)


def _new_container(job: ExportJob) -> bytes:
    context = job.context
    T_vehicle_root = job.root_mount()
    vehicle_id = context.vehicle or job.vehicle_id or "0"
    sensors = [job.root, *job.children]
    require(len(sensors) <= CONTAINER_CAPACITY, f"the container holds at most {CONTAINER_CAPACITY} sensors")
    content = len(sensors).to_bytes(_COUNT_BYTES, "little")
    for number, sensor in enumerate(sensors):
        type_name = context.guess(_TYPE_NAME_GUESSES[sensor.key.type])
        names = [name.encode() for name in (vehicle_id, sensor.id, type_name)]
        require(max(map(len, names)) < 64, f"the ids of {sensor.id!r} and its vehicle must each fit in 63 bytes")
        values = calibrated_xyz_rpy(T_vehicle_root, sensor) / _unit_scales(context)
        content += RECORD.pack(number, *names, *values, int(context.guess("simone_hz")))
    return content.ljust(_COUNT_BYTES + CONTAINER_CAPACITY * RECORD.size, b"\0")


def _select_vehicle(records: dict[int, SensorConfiguration], wanted: str | None) -> str:
    """Return the wanted mainVehicleId, or the file's only one."""
    vehicles = list(dict.fromkeys(record.main_vehicle_id for record in records.values() if record.sensor_id))
    require(vehicles, "it has no sensors")
    if wanted is None:
        require(len(vehicles) == 1, f"it has the mainVehicleIds {', '.join(vehicles)}: choose one with --vehicle")
        return vehicles[0]
    require(wanted in vehicles, f"it has no mainVehicleId {wanted!r}: give --vehicle; {suggestion(wanted, vehicles)}")
    return wanted


def _sensor_offsets(
    records: dict[int, SensorConfiguration], vehicle_id: str, context: ExchangeContext
) -> dict[SensorKey, int]:
    """Return the byte offsets of that vehicle's cameras and LiDARs."""
    kinds = _KIND_BY_ENUM | {context.guess(guess).lower(): kind for kind, guess in _TYPE_NAME_GUESSES.items()}
    offsets = {}
    for offset, record in records.items():
        if record.main_vehicle_id != vehicle_id or not record.sensor_id:
            continue
        kind = kinds.get(record.sensor_type.lower())
        if kind is None:
            context.note(f"{record.sensor_id!r} has the sensorType {record.sensor_type!r}, and is not calibrated")
            continue
        key = SensorKey(kind, record.sensor_id)
        require(key not in offsets, f"the {key} is given twice")
        offsets[key] = offset
    return offsets


def _xyz_rpy(record: SensorConfiguration, context: ExchangeContext) -> np.ndarray:
    return np.array([record.x, record.y, record.z, record.roll, record.pitch, record.yaw]) * _unit_scales(context)


def _unit_scales(context: ExchangeContext) -> np.ndarray:
    """Return the factors that convert the struct's six values to metres and radians in a right-handed frame."""
    radians = np.pi / 180 if context.guess("simone_angles") == "degrees" else 1
    y_sign = -1 if context.guess("simone_y") == "right" else 1
    return np.array([1, y_sign, 1, y_sign * radians, radians, y_sign * radians])
