"""The initiator's service and action, and the saving of what they collect."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rclpy.node import Node

from calib_msgs import msg
from calib_msgs.action import Collect
from calib_msgs.srv import Initiate

from ...formats.capture import write_capture
from ...model.data import MAX_FRAMES
from ...model.errors import ServiceError, checked_id, require
from ...store.store import default_folder
from .. import convert, names
from ..common.runtime import parameter, run
from ..common.serving import HEARTBEAT_S, request_timeout, serve, serve_action
from ..common.waiting import every, in_thread
from .session import Batch, InitiatorClients, Session

SERVICE_TIMEOUT_S, ACTION_TIMEOUT_S = 30.0, 300.0
MAX_SESSIONS = 4


class Initiator(Node):
    def __init__(self) -> None:
        super().__init__("initiator")
        default = default_folder().with_name("multi_sensor_calib_captures")
        captures = parameter(self, "captures", "", f"Where a goal's save_as makes its folder; by default {default}")
        self._captures = Path(captures).expanduser().absolute() if captures else default
        self._units = InitiatorClients(self)
        self._session_count = 0
        serve(self, Initiate, names.INITIATE, self._initiate)
        serve_action(self, Collect, names.COLLECT, self._collect)

    async def _initiate(self, request: Any, response: Any) -> None:
        with self._session(request, SERVICE_TIMEOUT_S, waits_for_topics=False, cancelled=lambda: False) as session:
            await self._run(session, response)

    async def _collect(self, handle: Any, result: Any) -> None:
        goal = handle.request
        folder = self._captures / checked_id(goal.save_as, "save_as") if goal.save_as else None
        require(not (folder and folder.exists()), f"save_as: {folder} exists already")

        def is_cancelled() -> bool:
            return handle.is_cancel_requested

        with self._session(goal, ACTION_TIMEOUT_S, waits_for_topics=True, cancelled=is_cancelled) as session:
            heartbeat = every(self, HEARTBEAT_S / 2, lambda: handle.publish_feedback(session.feedback))
            try:
                await self._run(session, result)
            except ServiceError as error:  # what was collected is worth keeping all the more
                _, note = await self._save(session, folder)
                raise ServiceError(error.code, "; ".join(filter(None, [error.message, note]))) from None
            else:
                result.saved_to, note = await self._save(session, folder)
                result.summary = "\n".join(filter(None, [result.summary, note]))
            finally:
                self.destroy_timer(heartbeat)

    @contextmanager
    def _session(
        self, request: Any, default_timeout: float, waits_for_topics: bool, cancelled: Callable[[], bool]
    ) -> Iterator[Session]:
        """Open a session for the request, unless MAX_SESSIONS are under way."""
        require(request.frames <= MAX_FRAMES, f"frames must be at most {MAX_FRAMES}")
        session = Session(
            self._units, request, request_timeout(request.timeout, default_timeout), waits_for_topics, cancelled
        )
        if self._session_count >= MAX_SESSIONS:
            raise ServiceError(msg.Error.BUSY, f"the initiator is busy with {MAX_SESSIONS} requests: try again shortly")
        self._session_count += 1
        try:
            yield session
        finally:
            self._session_count -= 1

    async def _run(self, session: Session, reply: Any) -> None:
        started = time.monotonic()
        reply.results, reply.receipts = await session.run()
        reply.passed = not session.missing and all(result.calib_status == result.SUCCESS for result in reply.results)
        reply.summary = "\n".join([*map(_summary_line, reply.results, reply.receipts), *session.missing])
        self.get_logger().info(f"after {time.monotonic() - started:.1f} s: {reply.summary}")

    async def _save(self, session: Session, folder: Path | None) -> tuple[str, str]:
        """Save the collected frames. Return the folder, or "" if they are not in it, and a note for the user.

        Further batches get numbered folders beside it.
        """
        batches = [batch for batch in session.batches if batch.frames]
        if not folder or not batches:
            return "", ""
        session.feedback.stage = "saving"
        folders = [folder, *(folder.with_name(f"{folder.name}-{n}") for n in range(2, len(batches) + 1))]
        try:
            await in_thread(self, lambda: _write_batches(folders, batches))
        except (OSError, ValueError) as error:
            return "", f"the frames could not be saved: {error}"
        return str(folder), f"saved the frames in {', '.join(map(str, folders))}"


def _write_batches(folders: list[Path], batches: list[Batch]) -> None:
    for folder, batch in zip(folders, batches, strict=True):
        rig, frames = convert.frames_from(convert.rig_msg(batch.rig), batch.frames)
        write_capture(folder, rig, frames)


def _summary_line(result: msg.Result, receipt: msg.Receipt) -> str:
    pair = f"{result.child_id} against {result.parent_id}"
    quality = result.quality
    if result.calib_status != result.SUCCESS:
        return f"{pair} failed: {quality.reason}"
    state = "is in force" if receipt.applied else "is stored"
    bounds = f"{quality.rotation_deg:.3f} deg and {quality.translation_m:.4f} m"
    details = [f"{pair} passed within {bounds} (95%)", f"{quality.projection_deg:.3f} deg in projection"]
    deviation = quality.mount_deviation
    if deviation.rotation_deg or deviation.translation_m:
        details.append(f"{deviation.rotation_deg:.2f} deg and {deviation.translation_m:.3f} m from its mount")
    return f"{', '.join(details)}; result {receipt.result_id} {state}. {receipt.message}".strip()


def main() -> None:
    run(Initiator)
