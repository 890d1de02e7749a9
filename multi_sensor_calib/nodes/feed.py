"""What the monitor and the viewer both watch: the results in force, and the newest data of their sensors."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rclpy.node import Node

from calib_msgs.srv import GetRigData, ListResults

from ..model.config import CAMERA_LIDAR
from ..model.data import Frame
from ..model.errors import InputError, ServiceError
from ..model.history import Record
from ..model.result import Result
from ..model.rig import Rig
from ..store.configuration import Pair
from ..store.rules import pair_of_result
from . import names
from .calls import Remote
from .convert import frames_from, result_from, time_from

DATA_PATIENCE_S = 2.0
REPLY_PATIENCE_S = 30.0
RETRY_SILENT_S = 10.0


@dataclass
class Sample:
    """`silent` says, by pair, why there is no data."""

    rig: Rig = field(default_factory=lambda: Rig({}, {}))
    frames: list[Frame] = field(default_factory=list)
    silent: dict[Pair, str] = field(default_factory=dict)
    live: bool = True

    def add(self, rig: Rig, frames: list[Frame]) -> None:
        cameras, lidars = {**self.rig.cameras, **rig.cameras}, {**self.rig.lidars, **rig.lidars}
        self.rig = replace(rig, cameras=cameras, lidars=lidars)
        self.frames += frames


class Feed:
    def __init__(self, node: Node) -> None:
        self._results = Remote(node, ListResults, names.LIST_RESULTS)
        self._data = Remote(node, GetRigData, names.GET_RIG_DATA)
        self._silent: dict[Pair, str] = {}
        self._retry_at = 0.0

    async def in_force(self) -> list[Record]:
        reply = await self._results.call(ListResults.Request(in_force_only=True), REPLY_PATIENCE_S)
        return [
            Record(item.result_id, result_from(item.result), True, item.expired, time_from(item.expires) or 0)
            for item in reply.records
        ]

    async def sample(self, results: Sequence[Result], frames: int = 1) -> Sample:
        """All sensors are asked for at once. One that falls silent is asked for alone, so that it hides no other."""
        sample = Sample()
        heard = [result for result in results if pair_of_result(result) not in self._silent]
        doubtful = [result for result in results if result not in heard] if time.monotonic() > self._retry_at else []
        if heard and not await self._fetch(heard, frames, sample) and len(heard) > 1:
            doubtful += heard
        for result in doubtful:
            await self._fetch([result], frames, sample)
            self._retry_at = time.monotonic() + RETRY_SILENT_S * bool(sample.frames)
        sample.silent = dict(self._silent)
        return sample

    async def _fetch(self, results: Sequence[Result], frames: int, sample: Sample) -> bool:
        lidars = [result.parent_id for result in results] + [r.child_id for r in results if r.type != CAMERA_LIDAR]
        request = GetRigData.Request(
            cam_ids=list(dict.fromkeys(result.child_id for result in results if result.type == CAMERA_LIDAR)),
            lidar_ids=list(dict.fromkeys(lidars)),
            frames=frames,
            timeout=DATA_PATIENCE_S,
        )
        request.settings.method = "scene"  # the newest moment, also on a rig that is calibrated with a board
        try:
            reply = await self._data.call(request, REPLY_PATIENCE_S)
            sample.add(*frames_from(reply.rig, reply.frames))
        except (ServiceError, InputError) as error:
            self._silent |= {pair_of_result(result): str(error) for result in results}
            return False
        sample.live = reply.live
        for result in results:
            self._silent.pop(pair_of_result(result), None)
        return True
