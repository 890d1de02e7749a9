"""A queue of jobs for one warm worker process, which is replaced when it crashes or its job is dropped."""

import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from calib_msgs.msg import Error

from ...model.errors import InputError, ServiceError
from . import worker
from .channel import DONE, PROGRESS, READY, REFUSED, Channel

RETRY_S = 2.0  # after a worker that could not even start


@dataclass(eq=False)
class SolverJob:
    task: str  # "calibrate", "intrinsics" or "check"
    arguments: tuple[Any, ...]
    stage: str = "waiting"
    progress: float = 0.0
    outcome: "Future[Any]" = field(default_factory=Future)


class JobQueue:
    """Runs jobs in order. `max_waiting` is how many may queue behind the one that runs."""

    def __init__(self, max_waiting: int, warn: Callable[[str], Any]) -> None:
        self.warm = threading.Event()  # set once the first worker has loaded the solver
        self._max_waiting = max_waiting
        self._warn = warn
        self._jobs: deque[SolverJob] = deque()  # the first runs, or is next
        self._running: SolverJob | None = None
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self._supervise_worker, daemon=True).start()

    def submit(self, task: str, *arguments: Any) -> SolverJob:
        with self._changed:
            if len(self._jobs) > self._max_waiting:
                raise ServiceError(Error.BUSY, f"the JCU is busy with {len(self._jobs)} requests: try again shortly")
            job = SolverJob(task, arguments)
            self._jobs.append(job)
            self._changed.notify()
        return job

    def drop(self, job: SolverJob) -> None:
        """Forget the job, and stop the work on it."""
        with self._changed:
            if job in self._jobs:
                self._jobs.remove(job)
            if job is self._running and self._process:
                self._running = None
                self._process.kill()

    def close(self) -> None:
        self._closed.set()
        if self._process:
            self._process.kill()

    def _supervise_worker(self) -> None:
        """Start a worker, and another whenever it ends, until the queue is closed."""
        while not self._closed.is_set():
            ours, theirs = socket.socketpair()
            command = [sys.executable, "-m", worker.__name__, str(theirs.fileno())]
            with theirs:  # a session of its own keeps a terminal's Ctrl-C from the worker
                process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], start_new_session=True
                )
            with process, ours:
                self._process = process
                started = self._dispatch_jobs(Channel(ours), process)
                process.kill()
            self._on_worker_exit(process.returncode, started)

    def _dispatch_jobs(self, channel: Channel, process: "subprocess.Popen[bytes]") -> bool:
        """Give the worker jobs until it ends. Return whether it ever got ready."""
        started = False
        try:
            kind, _ = channel.receive()
            started = kind == READY
            self.warm.set()
            while process.poll() is None:
                with self._changed:
                    has_job = self._changed.wait_for(lambda: self._jobs, RETRY_S)
                    if not has_job or process.poll() is not None:
                        continue
                    job = self._running = self._jobs[0]
                if not self._run(job, channel):
                    break
        except OSError:  # the worker has died, which the caller reports
            pass
        return started

    def _run(self, job: SolverJob, channel: Channel) -> bool:
        """Run the job, and set its outcome. Return False if it was dropped, since its worker is then dying."""
        job.stage = "starting"
        channel.send(job.task, job.arguments)
        job.arguments = ()
        kind, value = channel.receive()
        while kind == PROGRESS:
            job.stage, job.progress = value
            kind, value = channel.receive()
        if self._pop_running() is None:
            return False
        if kind == DONE:
            job.outcome.set_result(value)
        elif kind == REFUSED:
            job.outcome.set_exception(InputError(value))
        else:
            job.outcome.set_exception(ServiceError(Error.INTERNAL, f"the solver failed: {value}"))
        return True

    def _pop_running(self) -> SolverJob | None:
        """Take the running job out of the queue and return it, or None if it was dropped."""
        with self._changed:
            job = self._running
            self._running = None
            if job is not None:
                self._jobs.remove(job)
            return job

    def _on_worker_exit(self, status: int, started: bool) -> None:
        """Fail the job that the worker was running, or pause if it never got ready."""
        if self._closed.is_set():
            return
        if job := self._pop_running():
            message = f"the JCU's solver process died with status {status} and is being replaced: try again"
            self._warn(message)
            job.outcome.set_exception(ServiceError(Error.INTERNAL, message))
        elif not started:
            self._warn(f"the solver process could not start (status {status}); trying again")
            self._closed.wait(RETRY_S)
