"""Results, and what the CFSU and the drift check say about them, as messages."""

from dataclasses import replace

from calib_msgs import msg

from ...model.change import Change, Check
from ...model.errors import require
from ...model.history import Receipt, Record
from ...model.keys import CAMERA_LIDAR, Pair
from ...model.result import Quality, Result
from ...model.stamps import SECOND_NS
from .fields import from_message, message_fields, to_message
from .values import MAX_SECONDS


def result_msg(result: Result) -> msg.Result:
    return msg.Result(
        calib_status=msg.Result.SUCCESS if result.passed else msg.Result.FAILURE,
        lidar_id=result.parent_id,
        cam_id=result.child_id if result.pair.child.is_camera else "",
        **message_fields(result),
    )


def result_from(message: msg.Result) -> Result:
    passed = message.calib_status == msg.Result.SUCCESS
    require(passed or message.calib_status == msg.Result.FAILURE, "calib_status must be 0 or 1")
    require(passed == bool(message.extrinsic), "extrinsic must be 4×4 with calib_status 0, and empty with 1")
    parent_id = message.parent_id or message.lidar_id
    child_id = message.child_id or message.cam_id
    require(message.lidar_id in ("", parent_id), "parent_id must be the lidar_id")
    require(message.cam_id in ("", child_id), "child_id must be the cam_id")
    quality = from_message(message.quality, Quality)
    if quality.time_offset_s == 0 and quality.time_offset_bound_s is None:  # unset, rather than measured as zero
        quality = replace(quality, time_offset_s=None)
    if quality.readout_time_bound_s is None:
        quality = replace(quality, readout_time_s=None)
    return from_message(message, Result, parent_id=parent_id, child_id=child_id, quality=quality)


def change_msg(change: Change | None) -> msg.Change:
    message = to_message(change, Change)
    if change is not None:
        message.rotation_deg = change.rotation_deg
        message.translation_m = change.translation_m
    return message


def check_msg(check: Check) -> msg.Check:
    return msg.Check(
        type=check.pair.type,
        parent_id=check.pair.lidar_id,
        child_id=check.pair.child_id,
        change=change_msg(check.change),
        **message_fields(check, exclude=("pair", "change")),
    )


def check_from(message: msg.Check) -> Check:
    return from_message(message, Check, pair=Pair(message.type or CAMERA_LIDAR, message.parent_id, message.child_id))


def receipt_msg(receipt: Receipt) -> msg.Receipt:
    return msg.Receipt(change=change_msg(receipt.change), **message_fields(receipt, exclude=("change",)))


def receipt_from(message: msg.Receipt) -> Receipt:
    return from_message(message, Receipt)


def record_msg(record: Record) -> msg.Record:
    """Return a stored result's message. An expiry after 2038 is given as the last ROS time."""
    record = replace(record, expires_ns=min(record.expires_ns, MAX_SECONDS * SECOND_NS))
    return msg.Record(result=result_msg(record.result), **message_fields(record, exclude=("result",)))


def record_from(message: msg.Record) -> Record:
    return from_message(message, Record, result=result_from(message.result))
