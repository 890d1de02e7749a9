"""Configurations and results as the standard's tables 4 and 5.

Only the fields that the standard lays out differently from our records are named here. The others follow the schema.
"""

from dataclasses import replace
from typing import Any, Literal

import msgspec

from ..model.config import Config
from ..model.errors import require, within
from ..model.keys import CAMERA_LIDAR, LIDAR_LIDAR, Pair, child_kind
from ..model.pose import inverse
from ..model.result import Quality, Result
from ..model.rig import Settings
from ..model.schema import Text, parsed
from .fields import Table, from_table, to_table

SUCCESS = 0
FAILURE = 1


class _PairFields(msgspec.Struct):
    type: Text
    cam_id: Text = ""
    child_lidar_id: Text = ""


class _ResultFields(msgspec.Struct):
    calib_status: Literal[0, 1]
    lidar_id: Text
    parent_id: Text
    child_id: Text
    extrinsic: list[Any]
    cam_id: Text = ""
    child_lidar_id: Text = ""
    type: Text = ""
    quality: Table | None = None


def config_table(config: Config) -> Table:
    return _pair_fields(config.pair) | to_table(config, exclude=("child_id", "settings")) | to_table(config.settings)


def read_config(table: Any) -> Config:
    pair = parsed(table, _PairFields)
    child_id = getattr(pair, child_kind(pair.type).id_field)
    return from_table(table, Config, child_id=child_id, settings=from_table(table, Settings))


def result_table(result: Result) -> Table:
    """Return table 5 as plain Python values, which any JSON library takes."""
    table = {"calib_status": SUCCESS if result.passed else FAILURE, **_pair_fields(result.pair), **to_table(result)}
    if not result.passed:
        table["extrinsic"] = []
    return table


def read_result(table: Any) -> Result:
    """Read table 5. The standard lets the camera be the parent; such a result is inverted, to make it the LiDAR."""
    given = parsed(table, _ResultFields)
    pair = _pair_of(given)
    is_inverted = (given.parent_id, given.child_id) != (pair.lidar_id, pair.child_id)
    if is_inverted:
        is_swapped = (given.child_id, given.parent_id) == (pair.lidar_id, pair.child_id)
        require(is_swapped, "parent_id and child_id must be lidar_id and cam_id")
    extrinsic = given.extrinsic if given.calib_status == SUCCESS else None
    with within("quality"):
        quality = from_table({"method": "", **(given.quality or {})}, Quality)
    ids = {"type": pair.type, "parent_id": pair.lidar_id, "child_id": pair.child_id}
    result = from_table(table, Result, extrinsic=extrinsic, quality=quality, **ids)
    return _inverted(result) if is_inverted else result


def _pair_fields(pair: Pair) -> Table:
    return {"type": pair.type, "cam_id": "", **pair.id_fields}


def _pair_of(given: _ResultFields) -> Pair:
    names_a_camera = given.cam_id and not given.child_lidar_id
    pair_type = given.type or (CAMERA_LIDAR if names_a_camera else LIDAR_LIDAR)
    child_id = getattr(given, child_kind(pair_type).id_field)
    if pair_type != CAMERA_LIDAR:  # the standard has only cam_id, so any other child may be named by child_id alone
        child_id = child_id or given.child_id
    return Pair(pair_type, given.lidar_id, child_id)


def _inverted(result: Result) -> Result:
    """Invert the extrinsic and swap the TF frames. The bounds were along the other sensor's axes, and are dropped."""
    quality = result.quality
    return replace(
        result,
        extrinsic=None if result.extrinsic is None else inverse(result.extrinsic),
        quality=Quality(quality.method, reason=quality.reason, warnings=quality.warnings),
        parent_frame=result.child_frame,
        child_frame=result.parent_frame,
    )
