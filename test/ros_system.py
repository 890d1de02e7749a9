"""Real node processes on a private ROS domain of this machine, and a real node to talk to them."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from multi_sensor_calib.nodes.common import dds
from multi_sensor_calib.nodes.common.runtime import spin
from multi_sensor_calib.nodes.processes import MALLOC_TUNING, node_command

TIMEOUT_S = 120  # a loaded machine, or the first compiling of the solver
DOMAINS = range(102, 180)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def claim_domain():
    """Return a domain that no other test run on this machine uses, and the open file that holds the claim."""
    for domain in sorted(DOMAINS, key=lambda domain: (domain - time.monotonic_ns()) % len(DOMAINS)):
        claim = Path(tempfile.gettempdir(), f"multi_sensor_calib-{os.getuid()}-domain-{domain}").open("w")  # noqa: SIM115
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return domain, claim
        except BlockingIOError:
            claim.close()
    raise RuntimeError("no free ROS domain")


class System:
    """Starts processes on its own domain, keeps their logs, and ends them when it is closed."""

    free_port = staticmethod(free_port)

    def __init__(self, folder):
        self.folder = Path(folder)
        self.domain, self._claim = claim_domain()
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        self.env = os.environ | {
            **MALLOC_TUNING,
            "ROS_DOMAIN_ID": str(self.domain),
            "ROS_HOME": str(self.folder / "ros"),
            "XDG_DATA_HOME": str(self.folder / "data"),
        }
        self._logs = {}
        self._clients = {}
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, domain_id=self.domain, signal_handler_options=SignalHandlerOptions.NO)
        with dds.profile():
            self.node = rclpy.create_node("test", context=self.context, enable_rosout=False)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)
        self._thread = threading.Thread(target=spin, args=(self._executor, self.node), daemon=True)
        self._thread.start()

    def run(self, *command, **options):
        """Start any command, on this domain and in a process group of its own."""
        log = self.folder / f"process-{len(self._logs)}.log"
        with log.open("w") as out:
            options = {"env": self.env, "stdout": out, "stderr": out, "start_new_session": True} | options
            process = subprocess.Popen(list(map(str, command)), **options)
        self._logs[process] = log
        return process

    def start(self, name, namespace="", **parameters):
        return self.run(*node_command(name, parameters, namespace))

    def command(self, *arguments, **options):
        return self.run(sys.executable, "-m", "multi_sensor_calib", *arguments, **options)

    def log(self, process):
        return self._logs[process].read_text()

    def logs(self):
        return "\n".join(f"--- {' '.join(process.args[2:5])}\n{self.log(process)}" for process in self._logs)

    def until(self, condition, timeout=TIMEOUT_S):
        """Wait for the condition to give a true value, and return that. Fail early if a process crashes."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, f"gave up waiting after {timeout} s\n{self.logs()}"
            crashed = (process for process in self._logs if process.poll() == 1 and "Traceback" in self.log(process))
            assert not any(crashed), f"a process crashed\n{self.logs()}"
            time.sleep(0.01)
        return value

    def poll(self, fetch, accept):
        """Call `fetch` until `accept` holds for its value, and return that value."""
        value = None

        def is_accepted():
            nonlocal value
            value = fetch()
            return accept(value)

        self.until(is_accepted)
        return value

    def client(self, service, name):
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service, name)
        self.until(self._clients[name].service_is_ready)
        return self._clients[name]

    def send(self, service, name, request=None, **fields):
        return self.client(service, name).call_async(request or service.Request(**fields))

    def outcome(self, future, timeout=TIMEOUT_S):
        self.until(future.done, timeout)
        return future.result()

    def call(self, service, name, request=None, **fields):
        return self.outcome(self.send(service, name, request, **fields))

    def kill(self, process, how=signal.SIGKILL):
        """Signal the process, and return its exit status."""
        process.send_signal(how)
        return process.wait(30)

    def close(self):
        running = [process for process in self._logs if process.poll() is None]
        for process in running:
            os.killpg(process.pid, signal.SIGCONT)
            os.killpg(process.pid, signal.SIGINT)
        for process in running:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
        self.context.shutdown()
        self._thread.join(10)
        self.node.destroy_node()
        self.context.destroy()
        self._claim.close()
