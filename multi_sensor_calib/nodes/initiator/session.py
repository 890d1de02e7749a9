"""One run of the initiator: it gets configurations, collects and solves frames until they suffice, and stores."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from rclpy.node import Node

from calib_msgs import msg, srv
from calib_msgs.action import Collect, Solve

from ...formats.recording import MAX_CHOSEN_FRAMES, MORE_FRAMES_FACTOR
from ...model.config import Config
from ...model.errors import ServiceError
from ...model.rig import Rig, Settings
from ...model.swaps import refuse_swapped
from .. import convert, names
from ..common.calls import RemoteAction, RemoteService
from ..common.limits import CFSU_TIMEOUT_S, MAX_REPLY_BYTES, SDAU_READ_TIMEOUT_S
from ..common.waiting import sleep

NEW_SENSOR_WAIT_S = 5.0  # for a sensor that has only just started to reach the CFSU
ROUND_S = 4.0  # the longest request for live frames; longer than the SDAU takes to notice a silent topic
SHORTEST_ROUND_S = 0.01
RETRY_S = 0.25
LIVE_FRAME_STEP = 10  # live frames are collected this many at a time
# With no new frame for this long, what there is gets solved. Carrying a board to its next pose takes longer.
SCENE_PAUSE_S, BOARD_PAUSE_S = 4.0, 15.0


class InitiatorClients:
    """The services and the action of the three units that the initiator calls."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.get_config = RemoteService(node, srv.GetConfig, names.GET_CONFIG)
        self.get_rig = RemoteService(node, srv.GetRig, names.GET_RIG)
        self.store_results = RemoteService(node, srv.StoreResults, names.STORE_RESULTS)
        self.get_found_rig = RemoteService(node, srv.GetRig, names.GET_FOUND_RIG)
        self.get_rig_data = RemoteService(node, srv.GetRigData, names.GET_RIG_DATA)
        self.solve = RemoteAction(node, Solve, names.SOLVE)


@dataclass
class Batch:
    """Pairs with one LiDAR and the same settings, which are solved together, and the frames taken for them."""

    configs: list[Config]
    cameras: list[str]
    lidars: list[str]
    vehicle: Rig  # the CFSU's rig, which has every sensor and the mounts
    rig: Rig = field(default_factory=lambda: Rig({}, {}))
    frames: list[msg.Frame] = field(default_factory=list)
    live: bool = False

    def add(self, reply: Any) -> None:
        """Take in the SDAU's reply. Live frames add to the earlier ones, and a recording's replace them."""
        self.live = reply.live
        self.frames = [*self.frames, *reply.frames] if reply.live else list(reply.frames)
        if not reply.frames:
            return
        # The SDAU knows the sensors, the CFSU's rig their mounts, and the configurations the hints and the settings.
        found = self.rig.updated(convert.rig_from(reply.rig)).with_mounts_of(self.vehicle)
        first = self.configs[0]
        rig = replace(found, settings=first.settings, vehicle_id=first.vehicle_id, time_to_live=first.time_to_live)
        hints = {config.pair.child: config.hint for config in self.configs if config.hint is not None}
        self.rig = rig.with_hints(hints)

    @property
    def frame_limit(self) -> int:
        """Return the most frames that are worth solving and fit in one message."""
        sizes = [convert.data_bytes(frame.camera, frame.lidar) for frame in self.frames]
        return min(MAX_CHOSEN_FRAMES, MAX_REPLY_BYTES // max(sizes, default=1))


class Session:
    """Serves one request. With `waits_for_topics`, a silent topic is awaited until the time is up, and is no error."""

    def __init__(
        self,
        clients: InitiatorClients,
        request: Any,
        timeout: float,
        waits_for_topics: bool,
        cancelled: Callable[[], bool],
    ) -> None:
        self.feedback = Collect.Feedback(stage="configuring")
        self.batches: list[Batch] = []
        self.missing: list[str] = []  # a line for each sensor that got no result
        self._clients = clients
        self._request = request
        self._waits_for_topics = waits_for_topics
        self._cancelled = cancelled
        self._deadline = time.monotonic() + timeout

    async def run(self) -> tuple[list[msg.Result], list[msg.Receipt]]:
        self.batches = await self._plan_batches()
        results = []
        for batch in self.batches:
            results += await self._calibrate(batch)
        if self._cancelled():
            raise ServiceError(msg.Error.CANCELLED, "cancelled")
        self.feedback.stage = "storing"
        request = srv.StoreResults.Request(results=results, apply=self._request.apply)
        reply = await self._clients.store_results.call(request, CFSU_TIMEOUT_S)
        return results, reply.receipts

    async def _plan_batches(self) -> list[Batch]:
        configs = await self._fetch_configs()
        other_lidars: list[str] = []
        is_for_whole_rig = not (self._request.cam_id or self._request.child_lidar_id)
        if is_for_whole_rig:
            reply = await self._clients.get_found_rig.call(srv.GetRig.Request(), CFSU_TIMEOUT_S)
            found = convert.rig_from(reply.rig)
            absent = [config for config in configs if config.pair.child not in found]
            if len(absent) < len(configs):
                self.missing += [f"{config.child_id}: the SDAU does not have this sensor" for config in absent]
                configs = [config for config in configs if config not in absent]
            other_lidars = list(found.lidars)  # a camera may overlap only one of these
        groups: dict[tuple[str, Settings], list[Config]] = {}
        for config in configs:
            if self._request.refine_intrinsics:
                config = replace(config, settings=replace(config.settings, refine_intrinsics=True))
            groups.setdefault((config.lidar_id, config.settings), []).append(config)
        reply = await self._clients.get_rig.call(srv.GetRig.Request(), CFSU_TIMEOUT_S)
        vehicle = convert.rig_from(reply.rig)
        return [_new_batch(group, other_lidars, vehicle) for group in groups.values()]

    async def _fetch_configs(self) -> list[Config]:
        """Return the requested configurations, waiting for the CFSU to learn of sensors that have only just started."""
        ids = {name: getattr(self._request, name) for name in ("cam_id", "lidar_id", "child_lidar_id")}
        request = srv.GetConfig.Request(type=srv.GetConfig.Request.ALL, **ids)
        deadline = self._deadline
        if any(ids.values()):
            deadline = min(deadline, time.monotonic() + NEW_SENSOR_WAIT_S)
        while True:
            try:
                reply = await self._clients.get_config.call(request, CFSU_TIMEOUT_S, self._cancelled)
                if not reply.configs:
                    raise ServiceError(msg.Error.NOT_FOUND, "no pair is configured, and none was found on the topics")
                return list(map(convert.config_from, reply.configs))
            except ServiceError as error:
                if error.code != msg.Error.NOT_FOUND or time.monotonic() > deadline:
                    raise
                self.feedback.lacking = error.message
            await sleep(self._clients.node, RETRY_S)

    async def _calibrate(self, batch: Batch) -> list[msg.Result]:
        """Collect and solve, and do so again with more frames while a failed result asks for them."""
        count = self._request.frames
        collection_id = uuid.uuid4().hex
        results: list[msg.Result] = []
        while True:
            count_before = len(batch.frames)
            await self._collect(batch, count, collection_id)
            has_new_frames = len(batch.frames) > count_before
            if has_new_frames:
                results = await self._solve(batch)
            elif not results:
                raise ServiceError(msg.Error.MISSING_DATA, f"no frame was collected in time: {self.feedback.lacking}")
            wanting_more = [result for result in results if result.quality.wants_more]
            can_get_more = time.monotonic() < self._deadline if batch.live else has_new_frames
            if not wanting_more or not can_get_more or len(batch.frames) >= batch.frame_limit:
                break
            self.feedback.lacking = "; ".join(f"{result.child_id}: {result.quality.reason}" for result in wanting_more)
            count = len(batch.frames) + LIVE_FRAME_STEP if batch.live else len(batch.frames) * MORE_FRAMES_FACTOR
            count = min(count, batch.frame_limit)
        solved = {(result.type, result.child_id) for result in results}
        for config in batch.configs:
            if (config.type, config.child_id) not in solved:
                self.missing.append(f"{config.child_id}: no data; {self.feedback.lacking}")
        return results

    async def _collect(self, batch: Batch, count: int, collection_id: str) -> None:
        """Add frames until the batch has `count` (0 for the usual), new ones have stopped coming, or the time is up."""
        self.feedback.stage = "collecting"
        wanted = count or LIVE_FRAME_STEP
        count_before = len(batch.frames)
        last_frame_at = time.monotonic()
        request = srv.GetRigData.Request(
            cam_ids=batch.cameras,
            lidar_ids=batch.lidars,
            frames=count,
            settings=convert.settings_msg(batch.configs[0].settings),
            collection=collection_id,
        )
        while True:
            if batch.live:
                request.frames = wanted - len(batch.frames)
            reply = await self._request_round(request, has_frames=bool(batch.frames))
            batch.add(reply)
            now = time.monotonic()
            if reply.frames:
                last_frame_at = now
            self.feedback.frames = len(batch.frames)
            self.feedback.progress = min(len(batch.frames) / wanted, 1.0)
            self.feedback.lacking = reply.lacking or self.feedback.lacking
            pause_s = BOARD_PAUSE_S if reply.board else SCENE_PAUSE_S
            has_paused = len(batch.frames) > count_before and now - last_frame_at >= pause_s
            has_enough = len(batch.frames) >= min(wanted, batch.frame_limit)
            if not reply.live or has_paused or has_enough or now >= self._deadline:
                return

    async def _request_round(self, request: Any, has_frames: bool) -> Any:
        """Ask the SDAU for frames once. Missing data that can be waited for gives an empty reply."""
        request.timeout = ROUND_S
        if has_frames:  # without any, a whole round is allowed even past the deadline
            time_left = self._deadline - time.monotonic()
            request.timeout = max(min(ROUND_S, time_left), SHORTEST_ROUND_S)
        try:
            return await self._clients.get_rig_data.call(request, SDAU_READ_TIMEOUT_S, self._cancelled)
        except ServiceError as error:
            can_wait = self._waits_for_topics or has_frames
            if error.code != msg.Error.MISSING_DATA or not can_wait:
                raise
            await sleep(self._clients.node, RETRY_S)
            return srv.GetRigData.Response(live=True, lacking=error.message)

    async def _solve(self, batch: Batch) -> list[msg.Result]:
        """Have the JCU solve the batch, and return the results of its configurations only."""

        def relay(feedback: Any) -> None:
            self.feedback.stage = feedback.stage
            self.feedback.progress = feedback.progress

        caller = self._clients.node.get_fully_qualified_name()
        goal = Solve.Goal(rig=convert.rig_msg(batch.rig), frames=batch.frames, caller=caller)
        reply = await self._clients.solve.call(goal, feedback=relay, cancelled=self._cancelled)
        wanted = {(config.type, config.child_id) for config in batch.configs}
        # The JCU knew only the batch's sensors, but one of them may be swapped with any other.
        results = refuse_swapped(list(map(convert.result_from, reply.results)), batch.vehicle)
        return [convert.result_msg(result) for result in results if (result.type, result.child_id) in wanted]


def _new_batch(configs: list[Config], other_lidars: list[str], vehicle: Rig) -> Batch:
    """Return an empty batch for configurations that share their parent, which is its first LiDAR."""
    children = [config.pair.child for config in configs]
    cameras = [child.id for child in children if child.is_camera]
    lidars = [configs[0].lidar_id, *other_lidars, *(child.id for child in children if child.is_lidar)]
    return Batch(configs, cameras, list(dict.fromkeys(lidars)), vehicle)
