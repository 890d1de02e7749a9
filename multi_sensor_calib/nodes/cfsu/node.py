"""The CFSU's services."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from rclpy.node import Node

from calib_msgs import msg, srv

from ...formats.rig_file import read_rig
from ...model.errors import InputError, ServiceError, checked_id, require
from ...model.history import Receipt
from ...model.keys import CAMERA, CAMERA_LIDAR, LIDAR, LIDAR_LIDAR, Pair
from ...model.lens import Intrinsics
from ...model.relate import transform_between
from ...model.result import Result
from ...model.rig import Rig
from ...store.store import Store, default_folder
from .. import convert, names
from ..common.calls import RemoteService
from ..common.limits import DRIVER_TIMEOUT_S
from ..common.runtime import LATCHED, parameter, run
from ..common.serving import serve
from ..common.waiting import every
from ..convert.fields import to_message
from .tf_publisher import TfPublisher

REFRESH_S = 0.5  # how soon another process's change to the store, or to the TF tree, is followed
MAX_RESULTS_AT_ONCE = 256


class Cfsu(Node):
    def __init__(self) -> None:
        super().__init__("cfsu")
        folder = parameter(self, "store", "", f"The store's folder; by default {default_folder()}")
        rig_file = parameter(self, "rig", "", "A rig.yaml to take into the store, whenever it has changed")
        recording = parameter(self, "input", "", "A capture folder or bag whose rig is taken likewise")
        self._store = Store(folder or default_folder())
        self._tf = TfPublisher(self)
        self._set_intrinsics = RemoteService(self, srv.SetIntrinsics, names.SET_INTRINSICS)
        self._get_found_rig = RemoteService(self, srv.GetRig, names.GET_FOUND_RIG)
        self._logged_problems: set[str] = set()
        if recording or rig_file:
            self._adopt(_given_rig(recording, rig_file))
        self.create_subscription(msg.Rig, names.FOUND_RIG, self._on_found_rig, LATCHED)
        for service, name, handler in (
            (srv.GetConfig, names.GET_CONFIG, self._get_config),
            (srv.SetConfig, names.SET_CONFIG, self._set_config),
            (srv.DeleteConfig, names.DELETE_CONFIG, self._delete_config),
            (srv.GetRig, names.GET_RIG, self._get_rig),
            (srv.SetRig, names.SET_RIG, self._set_rig),
            (srv.StoreResults, names.STORE_RESULTS, self._store_results),
            (srv.ApplyResult, names.APPLY_RESULT, self._apply_result),
            (srv.GetResult, names.GET_RESULT, self._get_result),
            (srv.ListResults, names.LIST_RESULTS, self._list_results),
            (srv.CompareResults, names.COMPARE_RESULTS, self._compare_results),
            (srv.GetTransform, names.GET_TRANSFORM, self._get_transform),
        ):
            serve(self, service, name, handler)
        every(self, REFRESH_S, self._refresh)
        self.get_logger().info(f"the store is {self._store.folder}")
        self._log_new_problems(self._problems(whole_history=True))

    def _adopt(self, rig: Rig) -> None:
        """Take the rig into the store. One that cannot be written, such as on a full disk, still serves it."""
        try:
            self._store.configuration.adopt(rig)
        except ServiceError as error:
            self.get_logger().error(f"the given rig is used, but not stored: {error}")
            self._store.configuration.use_unstored(rig)

    def _on_found_rig(self, message: msg.Rig) -> None:
        try:
            self._store.configuration.observe(convert.rig_from(message))
        except InputError as error:
            self.get_logger().error(f"the rig on {names.FOUND_RIG} is ignored: {error}")

    def _refresh(self) -> None:
        self._log_new_problems(self._problems())
        with suppress(ServiceError):  # it has just been logged as a problem
            self._tf.update(self._results_in_force(), self._store.configuration.rig())

    def _problems(self, whole_history: bool = False) -> list[str]:
        try:
            return self._store.problems(whole_history)
        except ServiceError as error:
            return [error.message]

    def _log_new_problems(self, problems: list[str]) -> None:
        for problem in sorted(set(problems) - self._logged_problems):
            self.get_logger().error(problem)
        self._logged_problems = set(problems)

    def _results_in_force(self) -> list[Result]:
        return [record.result for record in self._store.in_force().values()]

    def _tf_notes(self) -> dict[int, str]:
        """Return a note, by result id, for each result in force that is published under a frame of our own."""
        ids = {record.result: record.result_id for record in self._store.in_force().values()}
        if not ids:
            return {}
        notes = self._tf.layout(ids, self._store.configuration.rig()).notes
        return {ids[result]: note for result, note in notes.items()}

    def _receipts(self, receipts: list[Receipt]) -> list[msg.Receipt]:
        notes = self._tf_notes()
        noted = [replace(receipt, message=notes.get(receipt.result_id, receipt.message)) for receipt in receipts]
        return list(map(convert.receipt_msg, noted))

    def _get_config(self, request: Any, response: Any) -> None:
        require(request.type in ("", CAMERA_LIDAR, LIDAR_LIDAR, request.ALL), 'type must be "0_1", "1_1" or "all"')
        pair_type = request.type or CAMERA_LIDAR
        wanted = _pair_filter(request, "" if pair_type == request.ALL else pair_type)
        configs = [config for config in self._store.configs() if wanted.matches(config.pair)]
        if not configs and (wanted.lidar_id or wanted.child_id):
            ids = " and ".join(f"{field} {value!r}" for field, value in _named_ids(request).items())
            missing = f"no configuration has {ids}"
            raise ServiceError(msg.Error.NOT_FOUND, "; ".join([missing, *self._store.configuration.problems()]))
        response.configs = list(map(convert.config_msg, configs))

    def _set_config(self, request: Any, response: Any) -> None:
        stored = self._store.configuration.set_config(convert.config_from(request.config))
        response.config = convert.config_msg(stored)

    def _delete_config(self, request: Any, response: Any) -> None:
        self._store.delete_config(convert.pair_of(request))

    def _get_rig(self, request: Any, response: Any) -> None:
        response.rig = convert.rig_msg(self._store.rig())

    def _set_rig(self, request: Any, response: Any) -> None:
        self._store.configuration.set_rig(convert.rig_from(request.rig))

    def _store_results(self, request: Any, response: Any) -> None:
        require(0 < len(request.results) <= MAX_RESULTS_AT_ONCE, f"results must hold 1 to {MAX_RESULTS_AT_ONCE}")
        results = list(map(convert.result_from, request.results))
        response.receipts = self._receipts(self._store.add(results, request.apply))

    async def _apply_result(self, request: Any, response: Any) -> None:
        if request.set_camera_info:
            await self._hand_to_driver(request.result_id, request.service)
        [response.receipt] = self._receipts([self._store.apply(request.result_id)])

    async def _hand_to_driver(self, result_id: int, service: str) -> None:
        """Have the SDAU give a result's new intrinsics to the camera's driver, and then follow it in the stored rig."""
        result, configuration = self._store.with_new_intrinsics(result_id), self._store.configuration
        intrinsics = to_message(result.intrinsics, Intrinsics)
        request = srv.SetIntrinsics.Request(cam_id=result.child_id, intrinsics=intrinsics, service=service)
        await self._observe_now()
        configuration.keep_observed_rig()
        await self._set_intrinsics.call(request, 3 * DRIVER_TIMEOUT_S + 1)
        await self._observe_now()
        configuration.replace_intrinsics(result.child_id, result.intrinsics)

    async def _observe_now(self) -> None:
        found = await self._get_found_rig.call(srv.GetRig.Request(), DRIVER_TIMEOUT_S)
        self._store.configuration.observe(convert.rig_from(found.rig))

    def _get_result(self, request: Any, response: Any) -> None:
        record = self._store.result_in_force(convert.pair_of(request))
        response.result = convert.result_msg(record.result)
        response.expired = record.expired
        response.result_id = record.result_id

    def _list_results(self, request: Any, response: Any) -> None:
        wanted = _pair_filter(request)
        notes = self._tf_notes()
        if request.in_force_only:
            records = [record for pair, record in self._store.in_force().items() if wanted.matches(pair)]
            if request.limit:
                records = records[-request.limit :]
        else:
            records = self._store.history(wanted, request.limit)
        noted = [replace(record, note=notes.get(record.result_id, record.note)) for record in records]
        response.records = list(map(convert.record_msg, noted))
        lists_everything = not request.in_force_only and not request.limit
        response.problems = self._store.problems(whole_history=lists_everything)

    def _compare_results(self, request: Any, response: Any) -> None:
        response.change = convert.change_msg(self._store.compare(request.from_id, request.to_id))

    def _get_transform(self, request: Any, response: Any) -> None:
        ids = checked_id(request.parent_id, "parent_id"), checked_id(request.child_id, "child_id")
        types = request.parent_type, request.child_type
        require(set(types) <= {"", CAMERA, LIDAR}, 'parent_type and child_type must be "0", "1" or empty')
        records = {record.result: record for record in self._store.in_force().values()}
        try:
            relation = transform_between(records, *ids, *types)
        except InputError as error:
            raise ServiceError(msg.Error.NOT_FOUND, f"among the results in force, {error}") from None
        response.extrinsic = convert.floats(relation.pose)
        response.covariance = convert.floats(relation.covariance)
        response.rotation_deg, response.translation_m = map(convert.number, relation.bounds or (None, None))
        response.expired = any(records[result].expired for result in relation.results)


def _given_rig(recording: str, rig_file: str) -> Rig:
    """Read the rig from the recording, the rig file, or both."""
    if not recording:
        return read_rig(rig_file)
    from ...formats.recording import open_recording

    return open_recording(recording, rig_file or None).rig


def _named_ids(request: Any) -> dict[str, str]:
    """Return the sensor ids that the request gives, by field."""
    fields = ("cam_id", "lidar_id", "child_lidar_id")
    return {field: checked_id(getattr(request, field), field) for field in fields if getattr(request, field)}


def _pair_filter(request: Any, pair_type: str = "") -> Pair:
    """Return the pattern that matches a request's optional ids. `pair_type` applies if they name no child."""
    ids = _named_ids(request)
    require(not {"cam_id", "child_lidar_id"} <= ids.keys(), "give cam_id or child_lidar_id, not both")
    if request.cam_id:
        return Pair(CAMERA_LIDAR, request.lidar_id, request.cam_id)
    if request.child_lidar_id:
        return Pair(LIDAR_LIDAR, request.lidar_id, request.child_lidar_id)
    return Pair(pair_type, request.lidar_id, "")


def main() -> None:
    run(Cfsu)
