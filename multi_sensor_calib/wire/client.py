"""A typed client of the bridge. It needs no ROS."""

import select
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..model.config import Config
from ..model.errors import ServiceError
from ..model.history import Receipt
from ..model.intrinsics_result import IntrinsicsResult
from ..model.keys import CAMERA, LIDAR
from ..model.records import CameraRecord, LidarRecord
from ..model.relate import Relation
from ..model.result import Result
from ..model.rig import Board, Rig, Settings
from . import documents, framing
from .arrays import BASE64
from .fields import Table, each, from_table, to_table
from .rig_tables import FrameRecords, frame_table, read_frame, read_receipt, read_relation, read_rig_table, rig_table
from .sensor_tables import camera_table, lidar_table, read_camera, read_lidar
from .tables import config_table, read_config, read_result

_RECORD_READERS: dict[str, Callable[[Any], Any]] = {CAMERA: read_camera, LIDAR: read_lidar}


class Calibration(NamedTuple):
    result: Result
    receipt: Receipt | None  # only with `apply`


class InForce(NamedTuple):
    result: Result
    expired: bool


class Client:
    """A connection to the bridge, for one thread at a time. A request that is not served raises ServiceError.

    `timeout` is in seconds. By default it is longer than the bridge's own time-outs, whose errors say more.
    """

    def __init__(
        self,
        host: str = "127.0.0.1",
        port: int = framing.DEFAULT_PORT,
        timeout: float = 900.0,
        array_encoding: str = BASE64,
    ) -> None:
        self._address = (host, port)
        self._timeout = timeout
        self._encoding = array_encoding
        self._link: socket.socket | None = None

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. The next request opens a new connection."""
        if self._link is not None:
            self._link.close()
            self._link = None

    def get_config(self, cam_id: str = "", lidar_id: str = "", type: str = "") -> list[Config]:
        """Return the matching configurations. Pairs of LiDARs are listed only with the type "1_1" or "all"."""
        reply = self.request("get_config", cam_id=cam_id, lidar_id=lidar_id, type=type)
        return each(read_config, reply["configs"], "configs")

    def get_sensor_data(
        self, config: Config, frames: int = 5, timeout: float = 0
    ) -> tuple[list[Any], list[LidarRecord]]:
        """Return the child's images or scans, and the parent LiDAR's scans, paired by position.

        `timeout` is how long the SDAU may wait for live topics; zero is its default.
        """
        reply = self.request(
            "get_sensor_data", **config.pair.id_fields, frames=frames, timeout=timeout, lens_models=True
        )
        kind = config.pair.child.kind
        child_records = each(_RECORD_READERS[kind.type], reply[kind.list_field], kind.list_field)
        return child_records, each(read_lidar, reply["lidar"], "lidar")

    def calibrate(
        self,
        config: Config,
        child: Sequence[CameraRecord] | Sequence[LidarRecord],
        lidar: Sequence[LidarRecord],
        apply: bool = False,
    ) -> Calibration:
        """Calibrate one pair. With `apply`, the result is stored, and comes into force if it passes."""
        reply = self.request(
            "calibrate",
            config=config_table(config),
            camera=[camera_table(record) for record in child if isinstance(record, CameraRecord)],
            child_lidar=[lidar_table(record, self._encoding) for record in child if isinstance(record, LidarRecord)],
            lidar=[lidar_table(record, self._encoding) for record in lidar],
            apply=apply,
            refine_intrinsics=config.settings.refine_intrinsics,
        )
        return Calibration(read_result(reply["result"]), read_receipt(reply) if apply else None)

    def get_result(self, config: Config) -> InForce:
        """Return the result in force for a configuration's pair."""
        reply = self.request("get_result", **config.pair.id_fields)
        return InForce(read_result(reply["result"]), reply["expired"])

    def get_rig(self) -> Rig:
        """Return the rig as the CFSU has it."""
        return read_rig_table(self.request("get_rig")["rig"])

    def get_rig_data(
        self, frames: int = 5, cam_ids: Sequence[str] = (), lidar_ids: Sequence[str] = (), timeout: float = 0
    ) -> tuple[Rig, list[FrameRecords]]:
        """Return the rig as the SDAU sees it, and its frames. With no ids, they cover every sensor."""
        ids = {"cam_ids": list(cam_ids), "lidar_ids": list(lidar_ids)}
        reply = self.request("get_rig_data", **ids, frames=frames, timeout=timeout, lens_models=True)
        return read_rig_table(reply["rig"]), each(read_frame, reply["frames"], "frames")

    def calibrate_rig(self, rig: Rig, frames: Sequence[FrameRecords], apply: bool = False) -> list[Calibration]:
        """Calibrate every other sensor against the root LiDAR."""
        tables = [frame_table(frame, self._encoding) for frame in frames]
        reply = self.request("calibrate_rig", rig=rig_table(rig), frames=tables, apply=apply)
        results = each(read_result, reply["results"], "results")
        if not apply:
            return [Calibration(result, None) for result in results]
        receipts = each(read_receipt, reply["receipts"], "receipts")
        return [Calibration(result, receipt) for result, receipt in zip(results, receipts, strict=True)]

    def calibrate_intrinsics(
        self, frames: Sequence[FrameRecords], board: Board | None = None
    ) -> list[IntrinsicsResult]:
        """Calibrate each camera on its own, from its images of a board."""
        tables = [frame_table(frame, self._encoding) for frame in frames]
        reply = self.request("calibrate_intrinsics", frames=tables, **to_table(Settings(board=board)))
        return each(lambda table: from_table(table, IntrinsicsResult), reply["intrinsics"], "intrinsics")

    def apply_result(self, result_id: int, set_camera_info: bool = False, service: str = "") -> Receipt:
        """Put a stored result into force; with `set_camera_info`, after handing its new intrinsics to the driver."""
        fields = {"result_id": result_id, "set_camera_info": set_camera_info, "service": service}
        return read_receipt(self.request("apply_result", **fields))

    def get_transform(self, parent_id: str, child_id: str, parent_type: str = "", child_type: str = "") -> Relation:
        """Return the transform between any two sensors, from the results in force."""
        types = {"parent_type": parent_type, "child_type": child_type}
        return read_relation(self.request("get_transform", parent_id=parent_id, child_id=child_id, **types))

    def request(self, op: str, **fields: Any) -> Table:
        """Send any operation, and return its reply. The fields and the reply are plain JSON values."""
        request = {"op": op, "array_encoding": self._encoding, **fields}
        try:
            reply = documents.decode(self._exchange(request))
        except BaseException as error:
            self.close()  # or a late reply would answer the next request
            if not isinstance(error, OSError | EOFError):
                raise
            code = "timeout" if isinstance(error, TimeoutError) else "unavailable"
            host, port = self._address
            raise ServiceError(code, f"the bridge at {host}:{port} does not answer: {error}") from None
        if not reply["ok"]:
            self.close()  # the bridge does so itself after some errors
            raise ServiceError(reply["error"]["code"], reply["error"]["message"])
        return reply

    def _exchange(self, request: Table) -> framing.Message:
        if self._link is not None and select.select([self._link], [], [], 0)[0]:
            self.close()  # it is readable only if the bridge has closed it, for being idle or to restart
        if self._link is None:
            self._link = socket.create_connection(self._address, self._timeout)
            self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(ConnectionError):  # the bridge may have refused it, and said why
            framing.send(self._link, framing.framed([*documents.encode(request, self._encoding)]), self._timeout)
        length = framing.receive_length(self._link, self._timeout, self._timeout)
        if length is None:
            raise EOFError("it closed the connection")
        return framing.receive(self._link, length, self._timeout)
