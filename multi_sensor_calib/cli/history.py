"""The `history` command lists and changes the results in a store. A running CFSU sees changes within two seconds."""

import argparse
import json
from pathlib import Path

import numpy as np

from ..formats.results_file import read_results
from ..model.change import Change
from ..model.errors import InputError, ServiceError, require
from ..model.history import Receipt, Record
from ..model.keys import ANY_PAIR
from ..model.stamps import date_text
from ..store.store import Store, default_folder
from ..wire.fields import to_table
from ..wire.rig_tables import change_table, receipt_table
from ..wire.tables import result_table
from .terminal import FAILED, PASSED, tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the actions, of which `list` is the default. Options may come before or after the action."""
    shared = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    listing = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    for options in (parser, shared):
        options.add_argument("--store", type=Path, metavar="DIR", help=f"the store; by default {default_folder()}")
        options.add_argument("--json", action="store_true", help="print JSON")
    for options in (parser, listing):
        options.add_argument("--sensor", metavar="ID", help="list only the results for this child")
        options.add_argument("--in-force", action="store_true", help="list only the results in force")
    parser.set_defaults(run_action=_list)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")
    actions.add_parser("list", parents=[shared, listing], help="every result, oldest first")

    compare = actions.add_parser("compare", parents=[shared], help="the change from one result to another")
    compare.add_argument("from_id", type=int, metavar="FROM")
    compare.add_argument("to_id", type=int, metavar="TO")
    compare.set_defaults(run_action=_compare)
    for name, purpose in (("apply", "put a waiting result into force"), ("restore", "put an earlier one back")):
        apply = actions.add_parser(name, parents=[shared], help=purpose)
        apply.add_argument("result_id", type=int, metavar="ID")
        apply.set_defaults(run_action=_apply)
    add = actions.add_parser("add", parents=[shared], help="keep the results of `calibrate --json`")
    add.add_argument("results", type=Path, metavar="RESULTS")
    add.add_argument("--apply", action="store_true", help="also replace valid results")
    add.set_defaults(run_action=_add)


def run(arguments: argparse.Namespace) -> int:
    store = Store(arguments.store or default_folder())
    require(arguments.run_action is _add or store.folder.is_dir(), f"there is no store at {store.folder}")
    try:
        return arguments.run_action(store, arguments)
    except ServiceError as error:
        raise InputError(error.message) from None


def _list(store: Store, arguments: argparse.Namespace) -> int:
    records = store.history(ANY_PAIR._replace(child_id=arguments.sensor or ""))
    if arguments.in_force:
        records = [record for record in records if record.in_force]
    if arguments.json:
        print(json.dumps({"results": [_record_json(record) for record in records]}))
    elif records:
        heading = ("id", "solved", "child", "parent LiDAR", "95% bounds", "from mount", "state")
        print(_format_table([heading, *map(_record_row, records)]))
    else:
        tell("no results")
    problems = store.problems(whole_history=True)
    for problem in problems:
        tell(f"warning: {problem}")
    return FAILED if problems else PASSED


def _compare(store: Store, arguments: argparse.Namespace) -> int:
    change = store.compare(arguments.from_id, arguments.to_id)
    if arguments.json:
        print(json.dumps(change_table(change)))
        return PASSED
    rotation = "x {:+.3f}°  y {:+.3f}°  z {:+.3f}°".format(*np.degrees(change.step[:3]))
    translation = "x {:+.4f} m  y {:+.4f} m  z {:+.4f} m".format(*change.step[3:])
    print(f"from result {arguments.from_id} to {arguments.to_id}: {_format_change(change)}")
    print(f"  rotation about the child's axes:    {rotation}")
    print(f"  translation along the child's axes: {translation}")
    return PASSED


def _apply(store: Store, arguments: argparse.Namespace) -> int:
    receipt = store.apply(arguments.result_id)
    print(json.dumps(receipt_table(receipt)) if arguments.json else _format_receipt(receipt))
    return PASSED


def _add(store: Store, arguments: argparse.Namespace) -> int:
    receipts = store.add(read_results(arguments.results), arguments.apply)
    if arguments.json:
        print(json.dumps({"receipts": [receipt_table(receipt) for receipt in receipts]}))
    else:
        print("\n".join(map(_format_receipt, receipts)))
    all_applied = all(receipt.applied for receipt in receipts)
    return FAILED if arguments.apply and not all_applied else PASSED


def _record_json(record: Record) -> dict[str, object]:
    return to_table(record, exclude=("result",)) | result_table(record.result)


def _record_row(record: Record) -> tuple[str, ...]:
    result = record.result
    quality = result.quality
    child = f"{result.pair.child.noun} {result.child_id}"
    bounds = f"{quality.rotation_deg:.3f}° {quality.translation_m:.4f} m" if quality.has_bounds else "-"
    if quality.has_own_projection:
        bounds += f" (projection {quality.projection_deg:.3f}°)"
    deviation = str(quality.mount_deviation or "-")
    if not record.in_force:
        state = record.note
    elif record.expired:
        state = f"IN FORCE, EXPIRED since {date_text(record.expires_ns)}"
    else:
        state = f"IN FORCE, until {date_text(record.expires_ns)}"
    return str(record.result_id), date_text(result.stamp_ns), child, result.parent_id, bounds, deviation, state


def _format_table(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)) for row in rows]
    return "\n".join(line.rstrip() for line in lines)


def _format_change(change: Change) -> str:
    size = f"{change.rotation_deg:.3f}° and {change.translation_m:.4f} m"
    if change.rotation_bound_deg is None:
        return size
    return f"{size} (95% bounds on the change: {change.rotation_bound_deg:.3f}° and {change.translation_bound_m:.4f} m)"


def _format_receipt(receipt: Receipt) -> str:
    state = "is in force" if receipt.applied else f"is kept, not applied: {receipt.message}"
    text = f"result {receipt.result_id} {state}"
    if receipt.change:
        text += f"\n  change from result {receipt.previous_id}: {_format_change(receipt.change)}"
    return text
