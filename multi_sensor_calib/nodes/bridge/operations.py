"""The wire's operations. Each reads the request's tables, calls the units with messages, and writes the reply."""

from collections.abc import Callable
from typing import Any

import msgspec

from calib_msgs import msg

from ...model.errors import ServiceError, require, within
from ...model.intrinsics_result import IntrinsicsResult
from ...model.relate import Relation
from ...model.rig import Rig, Settings
from ...model.schema import Text, parsed
from ...wire.fields import Count, Table, each, from_table, to_table
from ...wire.rig_tables import (
    FrameRecords,
    frame_table,
    read_frame,
    read_rig_table,
    receipt_table,
    relation_table,
    rig_table,
)
from ...wire.sensor_tables import camera_table, lidar_table, read_camera, read_lidar
from ...wire.server import Call
from ...wire.tables import config_table, read_config, result_table
from .. import convert, names
from ..convert.fields import from_message
from .clients import UnitClients


class _PairQuery(msgspec.Struct):
    cam_id: Text = ""
    lidar_id: Text = ""
    child_lidar_id: Text = ""


class _ConfigQuery(_PairQuery):
    type: Text = ""


class _SensorsQuery(msgspec.Struct):
    cam_ids: list[Text] = []
    lidar_ids: list[Text] = []


class _TransformQuery(msgspec.Struct):
    parent_id: Text
    child_id: Text
    parent_type: Text = ""
    child_type: Text = ""


class _DataOptions(msgspec.Struct):
    frames: Count | None = None
    timeout: float = 0.0
    lens_models: bool = False


class _SolveOptions(msgspec.Struct):
    timeout: float = 0.0
    apply: bool = False
    refine_intrinsics: bool = False


class _ApplyRequest(msgspec.Struct):
    result_id: Count
    set_camera_info: bool = False
    service: Text = ""


class Operations:
    """The server's request handler, which dispatches on `op`."""

    def __init__(self, units: UnitClients, allow_write: bool) -> None:
        self._units = units
        self._allow_write = allow_write
        self._by_name: dict[str, Callable[[Call], Table]] = {
            "get_config": self._get_config,
            "get_sensor_data": self._get_sensor_data,
            "calibrate": self._calibrate,
            "get_result": self._get_result,
            "get_rig": self._get_rig,
            "get_rig_data": self._get_rig_data,
            "calibrate_rig": self._calibrate_rig,
            "calibrate_intrinsics": self._calibrate_intrinsics,
            "apply_result": self._apply_result,
            "get_transform": self._get_transform,
        }

    def __call__(self, call: Call) -> Table:
        op = call.request["op"]
        require(op in self._by_name, f"op {op[:40]!r} is not one of {', '.join(self._by_name)}")
        return self._by_name[op](call)

    def _get_config(self, call: Call) -> Table:
        reply = self._units.cfsu(names.GET_CONFIG, **_request_fields(call, _ConfigQuery))
        return {"configs": [config_table(convert.config_from(config)) for config in reply.configs]}

    def _get_rig(self, call: Call) -> Table:
        reply = self._units.cfsu(names.GET_RIG)
        return {"rig": rig_table(convert.rig_from(reply.rig))}

    def _get_result(self, call: Call) -> Table:
        reply = self._units.cfsu(names.GET_RESULT, **_request_fields(call, _PairQuery))
        return {"result": _result_table(reply.result), "expired": reply.expired, "result_id": reply.result_id}

    def _get_transform(self, call: Call) -> Table:
        query = _request_fields(call, _TransformQuery)
        reply = self._units.cfsu(names.GET_TRANSFORM, **query)
        relation = relation_table(from_message(reply, Relation, results=()))
        return {"parent_id": query["parent_id"], "child_id": query["child_id"], **relation, "expired": reply.expired}

    def _get_sensor_data(self, call: Call) -> Table:
        reply = self._units.sdau(names.GET_SENSOR_DATA, **_data_fields(call), **_request_fields(call, _PairQuery))
        call.charge(convert.data_bytes(reply.camera, reply.lidar, reply.child_lidar))

        def scan_tables(scans: list[msg.LidarData]) -> list[Table]:
            return [lidar_table(convert.lidar_from(scan), call.array_encoding) for scan in scans]

        answer: Table = {
            "warnings": list(reply.warnings),
            "camera": [camera_table(convert.camera_from(image)) for image in reply.camera],
            "lidar": scan_tables(reply.lidar),
        }
        if reply.child_lidar:
            answer["child_lidar"] = scan_tables(reply.child_lidar)
        return answer

    def _get_rig_data(self, call: Call) -> Table:
        fields = _data_fields(call) | _request_fields(call, _SensorsQuery)
        settings = convert.settings_msg(from_table(call.request, Settings))
        reply = self._units.sdau(names.GET_RIG_DATA, settings=settings, **fields)
        frames = []
        for frame in reply.frames:
            call.charge(convert.data_bytes(frame.camera, frame.lidar))
            images = list(map(convert.camera_from, frame.camera))
            scans = list(map(convert.lidar_from, frame.lidar))
            frames.append(frame_table(FrameRecords(frame.name, images, scans), call.array_encoding))
        return {"rig": rig_table(convert.rig_from(reply.rig)), "warnings": list(reply.warnings), "frames": frames}

    def _calibrate(self, call: Call) -> Table:
        options = self._solve_options(call)
        request = call.request  # its data is popped, so that the TCP message's memory is free during the solve
        with within("config"):
            config = convert.config_msg(read_config(request.pop("config", None)))
        [result], receipts = self._solve(
            call,
            options,
            config=config,
            camera=each(_camera_msg, request.pop("camera", []), "camera"),
            lidar=each(_lidar_msg, request.pop("lidar", []), "lidar"),
            child_lidar=each(_lidar_msg, request.pop("child_lidar", []), "child_lidar"),
        )
        answer = {"result": result}
        if receipts:
            answer |= receipts[0]
        return answer

    def _calibrate_rig(self, call: Call) -> Table:
        options = self._solve_options(call)
        with within("rig"):
            rig = read_rig_table(call.request.pop("rig", None))
            require(rig.lidars, "lidars must list at least the root")
        frames = each(_frame_msg, call.request.pop("frames", []), "frames")
        results, receipts = self._solve(call, options, rig=convert.rig_msg(rig), frames=frames)
        answer = {"results": results}
        if receipts:
            answer["receipts"] = receipts
        return answer

    def _calibrate_intrinsics(self, call: Call) -> Table:
        timeout = parsed(call.request, _SolveOptions).timeout
        rig = convert.rig_msg(Rig({}, {}, from_table(call.request, Settings)))
        frames = each(_frame_msg, call.request.pop("frames", []), "frames")
        results = self._units.calibrate_intrinsics(timeout, rig=rig, frames=frames)
        return {"intrinsics": [to_table(from_message(result, IntrinsicsResult)) for result in results]}

    def _apply_result(self, call: Call) -> Table:
        self._require_write()
        return receipt_table(convert.receipt_from(self._units.apply_result(**_request_fields(call, _ApplyRequest))))

    def _solve_options(self, call: Call) -> _SolveOptions:
        options = parsed(call.request, _SolveOptions)
        if options.apply:
            self._require_write()
        return options

    def _require_write(self) -> None:
        if not self._allow_write:
            raise ServiceError("forbidden", "apply is refused, since the bridge was started without allow_write")

    def _solve(self, call: Call, options: _SolveOptions, **goal: Any) -> tuple[list[Table], list[Table]]:
        """Calibrate, and return the tables of the results and, with `apply`, of their receipts."""
        results = self._units.solve(
            options.timeout, call.abandoned, refine_intrinsics=options.refine_intrinsics, **goal
        )
        receipts = []
        if options.apply:
            reply = self._units.cfsu(names.STORE_RESULTS, results=results, apply=True)
            receipts = [receipt_table(convert.receipt_from(receipt)) for receipt in reply.receipts]
        return list(map(_result_table, results)), receipts


def _request_fields(call: Call, schema: type[msgspec.Struct]) -> dict[str, Any]:
    """Return the fields of the request that `schema` lists, as keyword arguments for a service's request."""
    return msgspec.structs.asdict(parsed(call.request, schema))


def _data_fields(call: Call) -> dict[str, Any]:
    """Return the keyword arguments that both of the SDAU's services take."""
    options = parsed(call.request, _DataOptions)
    require(options.frames != 0, "frames must be at least 1")
    return {"frames": options.frames or 0, "timeout": options.timeout, "undistort": not options.lens_models}


def _result_table(message: msg.Result) -> Table:
    return result_table(convert.result_from(message))


def _camera_msg(table: Any) -> msg.CameraData:
    return convert.camera_msg(read_camera(table))


def _lidar_msg(table: Any) -> msg.LidarData:
    return convert.lidar_msg(read_lidar(table))


def _frame_msg(table: Any) -> msg.Frame:
    frame = read_frame(table)
    images = list(map(convert.camera_msg, frame.camera))
    scans = list(map(convert.lidar_msg, frame.lidar))
    return msg.Frame(name=frame.name, camera=images, lidar=scans)
