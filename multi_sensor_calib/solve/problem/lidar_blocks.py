"""The problem of one pair of LiDARs: which blocks it has, and their priors."""

from collections.abc import Sequence

from .blocks import FREE_OFFSET_S, pair_state
from .factor import Key, RelativePose, Values
from .factors.point_to_plane import CloudPair, PointToPlaneFactor
from .optimise import Problem


def lidar_problem(
    pair: RelativePose, clouds: Sequence[CloudPair], values: Values, fits_offset: bool, margin: float, count: int | None
) -> Problem:
    """Return the problem of `PointToPlaneFactor`, starting from T_parent_child and a clock offset."""
    state, offset = pair_state(pair, values[0]), Key("time offset", pair)
    state = state.with_block(offset, values[1], [2 * FREE_OFFSET_S if fits_offset else 0])
    return Problem(state, (PointToPlaneFactor((pair, offset), clouds, margin, count),)).updated()
