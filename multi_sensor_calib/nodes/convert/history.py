"""Kept results, and what the CFSU did with them."""

import numpy as np

from calib_msgs import msg

from ...model.history import Change, Receipt, Record
from ...model.stamps import SECOND_NS
from .results import change_msg, result_msg
from .values import MAX_SECONDS, bound_from, time_msg


def stored_change_msg(change: Change | None) -> msg.Change:
    return (
        change_msg(change.step, change.rotation_bound_deg, change.translation_bound_m) if change else change_msg(None)
    )


def receipt_msg(receipt: Receipt) -> msg.Receipt:
    return msg.Receipt(**vars(receipt) | {"change": stored_change_msg(receipt.change)})


def receipt_from(message: msg.Receipt) -> Receipt:
    bounds = (bound_from(getattr(message.change, name), name) for name in ("rotation_bound_deg", "translation_bound_m"))
    change = Change(np.array(message.change.step), *bounds) if message.change.known else None
    return Receipt(message.result_id, message.applied, message.message, message.previous_id, change)


def record_msg(record: Record) -> msg.Record:
    return msg.Record(
        result_id=record.result_id,
        result=result_msg(record.result),
        in_force=record.in_force,
        expired=record.expired,
        note=record.note,
        expires=time_msg(min(record.expires_ns, MAX_SECONDS * SECOND_NS)),
    )
