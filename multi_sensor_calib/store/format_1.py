"""Migrations from format 1, which stored the standard's tables, to format 2. They run on reading; no file changes."""

from typing import Any

from ..model.stamps import parse_stamp

Content = dict[str, Any]


def result(table: Content) -> Content:
    """Convert table 5."""
    content = _pick(table, "parent_id", "child_id", "type", "vehicle_id", "parent_frame", "child_frame", "quality")
    content["extrinsic"] = table["extrinsic"] or None
    content["stamp_ns"] = _stamp_ns(table)
    if table["intrinsics"]:
        content["intrinsics"] = dict(table["intrinsics"])
        content["intrinsics"]["matrix"] = content["intrinsics"].pop("intrinsic")
    return content


def config_edit(edit: Content) -> Content:
    """Convert table 4 and whether it was deleted."""
    table = edit["config"]
    config = _pick(table, "lidar_id", "type", "time_to_live", "vehicle_id", "hint")
    config["child_id"] = table["cam_id"] or table["child_lidar_id"]
    config["stamp_ns"] = _stamp_ns(table)
    config["settings"] = _pick(table, "method", "board", "tolerance", "sync_tolerance")
    return {"config": config, "deleted": edit["deleted"]}


def activation(mark: Content) -> Content:
    """Convert the note of which result was put into force."""
    return {"result_id": mark["result_id"], "stamp_ns": _stamp_ns(mark)}


def _pick(table: Content, *keys: str) -> Content:
    return {key: table[key] for key in keys}


def _stamp_ns(table: Content) -> int:
    return int(table["timestamp_ns"]) if "timestamp_ns" in table else parse_stamp(table["timestamp"])
