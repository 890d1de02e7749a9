"""The monitor's checks, and its reports."""

import math
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from calib_msgs.srv import Initiate

from ...model.change import DRIFT_THRESHOLD
from ...model.errors import InputError, ServiceError, require
from ...model.keys import Pair
from ...model.result import Result
from ...model.rig import Tolerance
from ...solve.drift import CHECK_FRAMES, check
from .. import names
from ..common.calls import RemoteService
from ..common.feed import Feed, LatestData
from ..common.runtime import LATCHED, parameter, run
from ..common.waiting import every, in_thread, sleep
from .health import DRIFTED, EXPIRED, EXPIRING, FINE, NO_DATA, STATES_TOPIC, Health

LEVELS = {
    FINE: DiagnosticStatus.OK,
    EXPIRING: DiagnosticStatus.WARN,
    EXPIRED: DiagnosticStatus.ERROR,
    DRIFTED: DiagnosticStatus.ERROR,
    NO_DATA: DiagnosticStatus.STALE,
}
REPORT_S = 1.0
FRAME_GAP_S = 1.5  # enough for a moving vehicle to see something new; the SDAU then rests until the next check
CALIBRATION_TIMEOUT_S = 600.0
RETRY_CALIBRATION_S = 300.0
MonitorJob = Callable[[], Coroutine[Any, Any, None]]


class Monitor(Node):
    def __init__(self) -> None:
        super().__init__("monitor")
        self._period = parameter(self, "period", 30.0, "Seconds from one drift check to the next.")
        self._cpu_share = parameter(self, "cpu_share", 0.06, "Checks pause so as to use at most this share of a core.")
        self._threshold = Tolerance(
            parameter(self, "drift_deg", DRIFT_THRESHOLD.rotation_deg, "The smallest rotation that counts as drift."),
            parameter(self, "drift_m", DRIFT_THRESHOLD.translation_m, "The smallest translation that counts as drift."),
        )
        recalibrate = parameter(self, "recalibrate", False, "On drift or expiry, have a new result stored.")
        require(0 < self._period < math.inf, "parameter period must be a positive number of seconds")
        require(self._cpu_share > 0, "parameter cpu_share must be positive")
        self._feed = Feed(self)
        self._initiator = RemoteService(self, Initiate, names.INITIATE)
        self._health: dict[Pair, Health] = {}
        self._no_results_reason = "the CFSU has not answered yet"
        self._has_checked = False
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._states = self.create_publisher(DiagnosticArray, STATES_TOPIC, LATCHED)
        self._jobs: list[MonitorJob] = [self._follow_results, self._check]
        if recalibrate:
            self._jobs.append(self._recalibrate)
        self._running: set[MonitorJob] = set()
        every(self, REPORT_S, self._tick)

    def _tick(self) -> None:
        """Report, and start each job that is not under way."""
        self._report()
        assert self.executor is not None
        for job in self._jobs:
            if job not in self._running:
                self._running.add(job)
                self.executor.create_task(self._run, job)

    async def _run(self, job: MonitorJob) -> None:
        await job()
        self._running.remove(job)

    async def _follow_results(self) -> None:
        """Fetch the results in force. A new one starts with no checks."""
        try:
            records = await self._feed.in_force()
        except ServiceError as error:
            self._no_results_reason = str(error)
            return
        known = {health.record.result_id: health for health in self._health.values()}
        self._health = {}
        for record in records:
            health = known.get(record.result_id) or Health(record)
            health.record = record
            self._health[record.result.pair] = health
        self._no_results_reason = "" if records else "no result is in force; calibrate first"

    async def _check(self) -> None:
        """Check every result for drift once, and then wait until the next check is due."""
        watched = dict(self._health)
        if not watched:
            return
        started = time.monotonic()
        cpu_at_start = time.process_time()
        data = await self._collect_frames(watched)
        results = [health.record.result for health in watched.values() if not health.no_data_reason]
        if not results or not data.frames:
            return
        await self._run_checks(data, results, watched)
        # The first check also loads the solver, which is paid once and is no reason to pause.
        cpu_s = time.process_time() - cpu_at_start if self._has_checked else 0.0
        self._has_checked = True
        due = started + max(self._period, cpu_s / self._cpu_share)
        await sleep(self, due - time.monotonic())

    async def _collect_frames(self, watched: dict[Pair, Health]) -> LatestData:
        """Return fresh frames, spaced to show different scenes; or none, if the data stops or a result is replaced."""
        results = [health.record.result for health in watched.values()]
        collected = LatestData()
        for number in range(CHECK_FRAMES):
            if number > 0:
                await sleep(self, min(FRAME_GAP_S, self._period / CHECK_FRAMES))
            data = await self._feed.latest_data(results)
            for pair, health in watched.items():
                health.no_data_reason = data.no_data_reasons.get(pair, "")
            if not data.live:
                return await self._feed.latest_data(results, CHECK_FRAMES)
            results_changed = any(self._health.get(pair) is not health for pair, health in watched.items())
            if not data.frames or results_changed:
                return LatestData()
            collected.add(data.rig, [replace(frame, name=f"{number}:{frame.name}") for frame in data.frames])
        return collected

    async def _run_checks(self, data: LatestData, results: list[Result], watched: dict[Pair, Health]) -> None:
        try:
            checks = await in_thread(self, lambda: check(data.rig, data.frames, results, self._threshold))
        except InputError as error:
            for result in results:
                watched[result.pair].unsure_reason = str(error)
            return
        for found in checks:
            watched[found.pair].add_check(found, time.time_ns())
        self._report()

    async def _recalibrate(self) -> None:
        """Have each drifted or expired result calibrated again. A failure is retried later."""
        for pair, health in list(self._health.items()):
            state, _ = health.state(time.time_ns())
            if state in (DRIFTED, EXPIRED) and time.monotonic() >= health.recalibrate_at:
                health.replacement = "calibrating again"
                health.replacement, passed = await self._request_replacement(pair)
                health.recalibrate_at = math.inf if passed else time.monotonic() + RETRY_CALIBRATION_S
                self.get_logger().info(f"{pair.title}: {health.replacement}")

    async def _request_replacement(self, pair: Pair) -> tuple[str, bool]:
        """Ask the initiator for a new result. Return what came of it, and whether it passed.

        The request never sets `apply`, so the CFSU replaces only a result that has expired.
        """
        try:
            reply = await self._initiator.call(Initiate.Request(**pair.id_fields), CALIBRATION_TIMEOUT_S)
        except ServiceError as error:
            return f"could not calibrate again: {error}", False
        if not reply.passed:
            return f"calibrating again failed: {reply.results[0].quality.reason}", False
        result_id = reply.receipts[0].result_id
        if reply.receipts[0].applied:
            return f"result {result_id} is now in force", True
        service = self.resolve_service_name(names.APPLY_RESULT)
        call = f"ros2 service call {service} calib_msgs/srv/ApplyResult '{{result_id: {result_id}}}'"
        return f"result {result_id} is ready to apply: {call}", True

    def _report(self) -> None:
        now = time.time_ns()
        report = DiagnosticArray()
        report.header.stamp = self.get_clock().now().to_msg()
        for pair, health in self._health.items():
            status = self._status(pair.title, *health.state(now), health.values(now))
            status.hardware_id = pair.child_id
            report.status.append(status)
        report.status.append(self._status("results", *self._overview(), {}))
        self._diagnostics.publish(report)
        self._states.publish(report)

    def _overview(self) -> tuple[str, str]:
        """Return the overall state and its explanation. It is always sent, or an aggregator would keep an old fault."""
        if self._no_results_reason:
            return NO_DATA, self._no_results_reason
        return FINE, f"{len(self._health)} in force"

    def _status(self, title: str, state: str, detail: str, values: dict[str, str]) -> DiagnosticStatus:
        node_name = self.get_fully_qualified_name().lstrip("/").replace("/", " ")
        return DiagnosticStatus(
            level=LEVELS[state],
            name=f"{node_name}: {title}",
            message=f"{state}: {detail}",
            values=[KeyValue(key=key, value=value) for key, value in ({"state": state} | values).items()],
        )


def main() -> None:
    run(Monitor)
