"""Blocking ROS clients of the CFSU, the SDAU and the JCU, for the bridge's connection threads."""

import threading
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any

from rclpy.node import Node

from calib_msgs import srv
from calib_msgs.action import Solve
from calib_msgs.msg import Error

from ...model.errors import ServiceError
from .. import names
from ..common.calls import RemoteAction, RemoteService
from ..common.limits import CFSU_TIMEOUT_S, DRIVER_TIMEOUT_S, LIVE_WAIT_S, SDAU_READ_TIMEOUT_S
from ..common.serving import request_timeout
from ..common.waiting import POLL_S, submit

# The size of sensor data is unknown until it has come, so only this many requests for it are under way at once.
MAX_TRANSFERS = 2


class UnitClients:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._transfers = threading.Semaphore(MAX_TRANSFERS)
        self._solve = RemoteAction(node, Solve, names.SOLVE)
        self._services = {
            name: (service, RemoteService(node, service, name))
            for service, name in (
                (srv.GetConfig, names.GET_CONFIG),
                (srv.GetRig, names.GET_RIG),
                (srv.GetResult, names.GET_RESULT),
                (srv.GetTransform, names.GET_TRANSFORM),
                (srv.StoreResults, names.STORE_RESULTS),
                (srv.ApplyResult, names.APPLY_RESULT),
                (srv.CalibrateIntrinsics, names.CALIBRATE_INTRINSICS),
                (srv.GetSensorData, names.GET_SENSOR_DATA),
                (srv.GetRigData, names.GET_RIG_DATA),
            )
        }

    def missing(self) -> list[str]:
        """Return the names of the nodes whose services are not available yet."""
        unavailable = [name for name, (_, remote) in self._services.items() if not remote.ready]
        if not self._solve.ready:
            unavailable.append(names.SOLVE)
        return sorted({name.partition("/")[0] for name in unavailable})

    def cfsu(self, name: str, **fields: Any) -> Any:
        """Call a service of the CFSU, and return its response."""
        return self._call(name, CFSU_TIMEOUT_S, fields)

    def apply_result(self, **fields: Any) -> Any:
        """Have the CFSU apply a result, for which it may wait on a camera's driver, and return the receipt."""
        return self._call(names.APPLY_RESULT, CFSU_TIMEOUT_S + 5 * DRIVER_TIMEOUT_S, fields).receipt

    def calibrate_intrinsics(self, timeout: float, **fields: Any) -> list[Any]:
        """Return the JCU's results for cameras alone. The JCU enforces the time-out."""
        fields |= {"timeout": timeout, "caller": self._node.get_fully_qualified_name()}
        longest_s = request_timeout(timeout, SDAU_READ_TIMEOUT_S) + CFSU_TIMEOUT_S
        return list(self._call(names.CALIBRATE_INTRINSICS, longest_s, fields).results)

    def sdau(self, name: str, timeout: float, **fields: Any) -> Any:
        """Call a service of the SDAU, which may wait `timeout` seconds for live topics, and return its response."""
        longest_s = request_timeout(timeout, LIVE_WAIT_S) + SDAU_READ_TIMEOUT_S
        if not self._transfers.acquire(timeout=SDAU_READ_TIMEOUT_S):
            raise ServiceError(
                Error.BUSY, f"other requests have kept the SDAU busy for {SDAU_READ_TIMEOUT_S:g} s: try again"
            )
        try:
            return self._call(name, longest_s, fields | {"timeout": timeout})
        finally:
            self._transfers.release()

    def solve(self, timeout: float, abandoned: Callable[[], bool], **fields: Any) -> list[Any]:
        """Return the JCU's results. The JCU enforces the time-out, and its work is cancelled if the client leaves."""
        client_left = threading.Event()
        goal = Solve.Goal(timeout=timeout, caller=self._node.get_fully_qualified_name(), **fields)
        outcome = submit(self._node, self._solve.call(goal, cancelled=client_left.is_set))
        while not wait([outcome], POLL_S).done:
            if abandoned():
                client_left.set()
        for records in (goal.camera, goal.lidar, goal.child_lidar, goal.frames):
            records.clear()  # an error's traceback would hold them until Python next looks for cycles
        return list(outcome.result().results)

    def _call(self, name: str, timeout: float, fields: dict[str, Any]) -> Any:
        service, remote = self._services[name]
        return submit(self._node, remote.call(service.Request(**fields), timeout)).result()
