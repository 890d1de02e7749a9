"""The JCU's services and its action."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rclpy.node import Node

from calib_msgs.action import Solve
from calib_msgs.msg import Error
from calib_msgs.srv import Calibrate, CalibrateIntrinsics, CalibrateRig, CheckDrift

from ...model.change import DRIFT_THRESHOLD
from ...model.errors import ServiceError, require
from ...model.intrinsics_result import IntrinsicsResult
from .. import names
from ..common.calls import node_names
from ..common.runtime import parameter, run
from ..common.serving import HEARTBEAT_S, request_timeout, serve, serve_action
from ..common.waiting import POLL_S, every, until
from ..convert import check_msg, frames_from, pair_from, result_from, result_msg, tolerance_from
from ..convert.fields import to_message
from .jobs import JobQueue, SolverJob


class Jcu(Node):
    def __init__(self) -> None:
        super().__init__("jcu")
        max_waiting = parameter(self, "queue", 4, "How many requests may wait behind the one being solved.")
        self._time_limit = parameter(self, "time_limit", 300.0, "Seconds after which any request is dropped.")
        valid = max_waiting >= 0 and self._time_limit > 0
        require(valid, "queue must not be negative, and time_limit must be positive")
        self._jobs = JobQueue(max_waiting, self.get_logger().error)
        self.get_logger().info("loading the solver; the first start also compiles it, for about 10 s")
        self._warm_up_timer = every(self, POLL_S, self._serve_once_warm)

    def destroy_node(self) -> None:
        self._jobs.close()
        super().destroy_node()

    def _serve_once_warm(self) -> None:
        if not self._jobs.warm.is_set():
            return
        self.destroy_timer(self._warm_up_timer)
        serve(self, Calibrate, names.CALIBRATE, self._calibrate)
        serve(self, CalibrateRig, names.CALIBRATE_RIG, self._calibrate_rig)
        serve(self, CalibrateIntrinsics, names.CALIBRATE_INTRINSICS, self._calibrate_intrinsics)
        serve(self, CheckDrift, names.CHECK_DRIFT, self._check_drift)
        serve_action(self, Solve, names.SOLVE, self._solve)
        self.get_logger().info("ready")

    async def _calibrate(self, request: Any, response: Any) -> None:
        _, rig, frames = pair_from(request)
        [result] = await self._run_job(request, "calibrate", rig, frames)
        response.result = result_msg(result)

    async def _calibrate_rig(self, request: Any, response: Any) -> None:
        rig, frames = frames_from(request.rig, request.frames)
        results = await self._run_job(request, "calibrate", rig, frames)
        response.results = list(map(result_msg, results))

    async def _calibrate_intrinsics(self, request: Any, response: Any) -> None:
        results = await self._run_job(request, "intrinsics", *frames_from(request.rig, request.frames))
        response.results = [to_message(result, IntrinsicsResult) for result in results]

    async def _check_drift(self, request: Any, response: Any) -> None:
        results = list(map(result_from, request.results))
        threshold = tolerance_from(request.threshold, DRIFT_THRESHOLD)
        require(results, "results is empty: there is nothing to check")
        rig, frames = frames_from(request.rig, request.frames)
        checks = await self._run_job(request, "check", rig, frames, results, threshold)
        response.checks = list(map(check_msg, checks))

    async def _solve(self, handle: Any, result: Any) -> None:
        goal = handle.request
        last_feedback = Solve.Feedback()
        last_feedback_at = 0.0

        def report(job: SolverJob) -> None:
            nonlocal last_feedback, last_feedback_at
            if handle.is_cancel_requested:
                raise ServiceError(Error.CANCELLED, "the calibration was cancelled")
            feedback = Solve.Feedback(stage=job.stage, progress=float(job.progress))
            if feedback != last_feedback or time.monotonic() - last_feedback_at >= HEARTBEAT_S:
                last_feedback = feedback
                last_feedback_at = time.monotonic()
                handle.publish_feedback(feedback)

        is_for_whole_rig = goal.frames or goal.rig.lidars
        if is_for_whole_rig:
            rig, frames = frames_from(goal.rig, goal.frames)
            if goal.refine_intrinsics:
                rig = replace(rig, settings=replace(rig.settings, refine_intrinsics=True))
        else:
            _, rig, frames = pair_from(goal)
        results = await self._run_job(goal, "calibrate", rig, frames, watch=report)
        result.results = list(map(result_msg, results))

    async def _run_job(
        self, request: Any, task: str, *arguments: Any, watch: Callable[[SolverJob], None] | None = None
    ) -> Any:
        """Return a job's outcome, calling `watch` while it runs. The work stops as soon as nobody waits for it."""
        limit = min(request_timeout(request.timeout, self._time_limit), self._time_limit)
        job = self._jobs.submit(task, *arguments)
        caller_seen = False

        def finished() -> bool:
            nonlocal caller_seen
            if watch:
                watch(job)
            if request.caller in node_names(self):
                caller_seen = True
            elif caller_seen:
                raise ServiceError(Error.CANCELLED, f"the caller {request.caller} has gone")
            return job.outcome.done()

        try:
            if not await until(self, finished, limit, wake=job.outcome):
                raise ServiceError(Error.TIMEOUT, f"the JCU dropped the request after {limit:g} s")
        finally:
            self._jobs.drop(job)
        return job.outcome.result()


def main() -> None:
    run(Jcu)
