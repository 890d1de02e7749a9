"""Fetches what the monitor and the viewer both watch: the results in force, and the newest data of their sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rclpy.node import Node

from calib_msgs.srv import GetRig, GetRigData, ListResults

from ...model.data import Frame
from ...model.errors import InputError, ServiceError
from ...model.history import Record
from ...model.keys import Pair, SensorKey
from ...model.result import Result
from ...model.rig import Rig
from .. import names
from ..convert import frames_from, record_from, rig_from
from .calls import RemoteService

DATA_TIMEOUT_S = 5.0
REPLY_TIMEOUT_S = 30.0


@dataclass
class LatestData:
    rig: Rig = field(default_factory=lambda: Rig({}, {}))
    frames: list[Frame] = field(default_factory=list)
    no_data_reasons: dict[Pair, str] = field(default_factory=dict)
    live: bool = True

    def add(self, rig: Rig, frames: list[Frame]) -> None:
        self.rig = self.rig.updated(rig)
        self.frames += frames


class Feed:
    """Asks the CFSU for results, and the SDAU for data."""

    def __init__(self, node: Node) -> None:
        self._list_results = RemoteService(node, ListResults, names.LIST_RESULTS)
        self._get_rig_data = RemoteService(node, GetRigData, names.GET_RIG_DATA)
        self._get_found_rig = RemoteService(node, GetRig, names.GET_FOUND_RIG)

    async def in_force(self) -> list[Record]:
        """Return the records of the results in force."""
        reply = await self._list_results.call(ListResults.Request(in_force_only=True), REPLY_TIMEOUT_S)
        return [record_from(item) for item in reply.records]

    async def latest_data(self, results: Sequence[Result], frames: int = 1) -> LatestData:
        """Return frames of these results' sensors. A sensor that is missing or silent does not hold up the others."""
        data = LatestData()
        lacking = ""
        try:
            rig_reply = await self._get_found_rig.call(GetRig.Request(), REPLY_TIMEOUT_S)
            found_rig = rig_from(rig_reply.rig)
            present = [result.pair for result in results if not _missing_sensor(result.pair, found_rig)]
            if present:
                reply = await self._get_rig_data.call(_data_request(present, frames), REPLY_TIMEOUT_S)
                data.add(*frames_from(reply.rig, reply.frames))
                data.live = reply.live
                lacking = reply.lacking
        except (ServiceError, InputError) as error:
            return LatestData(no_data_reasons={result.pair: str(error) for result in results})
        for result in results:
            if missing := _missing_sensor(result.pair, found_rig):
                data.no_data_reasons[result.pair] = f"the SDAU finds no {missing}"
            elif missing := _missing_sensor(result.pair, data.rig):
                data.no_data_reasons[result.pair] = lacking or f"nothing has come from {missing}"
        return data


def _missing_sensor(pair: Pair, rig: Rig) -> SensorKey | None:
    """Return the first of the pair's two sensors that the rig lacks."""
    return next((sensor for sensor in (pair.parent, pair.child) if sensor not in rig), None)


def _data_request(pairs: Sequence[Pair], frames: int) -> GetRigData.Request:
    parents_first = [pair.parent for pair in pairs] + [pair.child for pair in pairs]
    sensors = dict.fromkeys(parents_first)
    request = GetRigData.Request(
        cam_ids=[sensor.id for sensor in sensors if sensor.is_camera],
        lidar_ids=[sensor.id for sensor in sensors if sensor.is_lidar],
        frames=frames,
        timeout=DATA_TIMEOUT_S,
    )
    request.settings.method = "scene"  # also on a rig that is calibrated with a board
    return request
