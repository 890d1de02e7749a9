"""Groups the messages of a recording into frames, and selects the best few frames.

A frame table has a row for each frame and a column for each stream. It holds the index of the stream's message, or -1.
The first stream is a LiDAR's, and every frame has one of its scans.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..compute.parallel import parallel_map
from ..model.errors import InputError
from . import selection
from .motion import image_step, standardised
from .pairing import neighbour_index, pair_stamps
from .streams import Stream

SPARE_CANDIDATE_LIMITS = (36, 200)  # two spare candidates are decoded for each wanted frame, within these limits
SYNC_SCALE_NS = 50_000_000  # messages this far apart have half the weight
MAX_RELATIVE_SHARPNESS = 1.2  # an image that is sharper than this times the median gains no more weight
MAX_LEVERAGE = 4.0  # the most weight that a frame gains by moving unlike the rest
NEW_MOTION_DIFFERENCE = 0.5  # motions a standard deviation apart make even one scene as good as two unrelated ones


@dataclass(frozen=True, eq=False)
class AlignedStream:
    """A stream, with its stamps on the root LiDAR's clock if it has any.

    Without stamps, `successors` gives the next message of each, if they are known to be consecutive.
    """

    stream: Stream[Any]
    stamps: np.ndarray | None
    successors: Mapping[int, int] = field(default_factory=dict)

    def neighbour(self, index: int) -> int | None:
        """Return the message next to this one, from which motion can be told."""
        return self.successors.get(index) if self.stamps is None else neighbour_index(self.stamps, index)


def frame_table(streams: Sequence[AlignedStream]) -> np.ndarray:
    """Return the table of all frames in which the first stream, and another if there is one, has a message."""
    reference, *others = streams
    columns = [np.arange(len(reference.stream.names)), *(_matches(reference, other) for other in others)]
    table = np.stack(columns, axis=1)
    messages_per_frame = (table >= 0).sum(axis=1)
    return table[messages_per_frame >= min(2, len(streams))]


def select_keyframes(
    table: np.ndarray, streams: Sequence[AlignedStream], scored_columns: Sequence[int], count: int
) -> np.ndarray:
    """Return `count` rows that are sharp, varied and well synchronised, judging by the data of `scored_columns`.

    A sensor that has no data in most of those rows gets further rows of its own.
    """
    selected = _select(table, streams, scored_columns, count)
    for column in range(1, len(streams)):
        own_rows = table[table[:, column] >= 0]
        if (selected[:, column] >= 0).sum() < min(count / 2, len(own_rows)):
            added = _select(own_rows, streams, [column], count)
            selected = np.unique(np.concatenate([selected, added]), axis=0)
    return selected


def _matches(reference: AlignedStream, other: AlignedStream) -> np.ndarray:
    """Return the other's message for each of the reference's, or -1: by time if both have stamps, else by name."""
    if reference.stamps is not None and other.stamps is not None:
        return pair_stamps(reference.stamps, other.stamps)
    indices = {_without_leading_zeros(name): index for index, name in enumerate(other.stream.names)}
    indices |= {name: index for index, name in enumerate(other.stream.names)}
    matches = [indices.get(name, indices.get(_without_leading_zeros(name), -1)) for name in reference.stream.names]
    return np.array(matches, int)


def _without_leading_zeros(name: str) -> str:
    """Return a number in its shortest form, so that 7.png matches 0007.pcd."""
    if not name.isdecimal():
        return name
    return name.lstrip("0") or "0"


def _select(
    table: np.ndarray, streams: Sequence[AlignedStream], scored_columns: Sequence[int], count: int, refine: bool = True
) -> np.ndarray:
    """Return the best rows. The table is cut into segments, and only each one's best-synchronised frame is decoded."""
    if len(table) <= count:
        return table
    sync_weights = _sync_weights(table, streams)
    segment_count = min(len(table), count + int(np.clip(2 * count, *SPARE_CANDIDATE_LIMITS)))
    segments = np.array_split(np.arange(len(table)), segment_count)
    candidates = [segment[sync_weights[segment].argmax()] for segment in segments]
    scores = [_score_messages(streams[column], table[candidates, column]) for column in scored_columns]
    differences = np.mean([differences for differences, _ in scores], axis=0)
    quality = np.mean([quality for _, quality in scores], axis=0)

    view_changes = np.diagonal(differences, 1) > selection.FIXED_VIEW_DIFFERENCE  # from each candidate to the next
    is_driving = np.r_[view_changes, False] | np.r_[False, view_changes]
    mostly_parked = 0 < is_driving.mean() < 0.5
    if refine and mostly_parked and segment_count < len(table):
        # Reduce each parked segment to its candidate, so that a second pass samples the driving more densely.
        kept = [segments[i] if is_driving[i] else [candidates[i]] for i in range(segment_count)]
        return _select(table[np.concatenate(kept)], streams, scored_columns, count, refine=False)
    weights = sync_weights[candidates] * quality
    # A clock offset shows only in how the frames' motions differ.
    motions = standardised(parallel_map(partial(_step_at, streams[0]), table[candidates, 0].tolist()))
    weights *= 1 + np.minimum((motions**2).sum(1), MAX_LEVERAGE)
    differences = differences + NEW_MOTION_DIFFERENCE * np.linalg.norm(motions[:, None] - motions, axis=2)
    return table[candidates][selection.select_diverse(differences, weights, count)]


def _step_at(lidar: AlignedStream, index: int) -> np.ndarray | None:
    """Return the LiDAR's motion around one scan, forward in time and for one period."""
    neighbour = lidar.neighbour(index)
    return None if neighbour is None else image_step(lidar.stream, *sorted((index, neighbour)))


def _sync_weights(table: np.ndarray, streams: Sequence[AlignedStream]) -> np.ndarray:
    """Return a weight for each frame: 1 if every stream has a message at the scan's own time, and otherwise less."""
    weights = (table >= 0).astype(float)
    if len(streams) == 1:
        return weights[:, 0]
    reference_stamps = streams[0].stamps
    for column, stream in enumerate(streams):
        if reference_stamps is not None and stream.stamps is not None and len(stream.stamps):
            gaps = np.abs(stream.stamps[table[:, column]] - reference_stamps[table[:, 0]])
            weights[:, column] /= 1 + gaps / SYNC_SCALE_NS
    return weights[:, 1:].mean(axis=1)


def _score_messages(aligned: AlignedStream, messages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the messages' (N, N) differences and their (N,) quality. Both are zero for a missing or damaged one."""

    def load_thumbnail(index: int | None) -> selection.Thumbnail | None:
        if index is None or index < 0:
            return None
        try:
            return selection.make_thumbnail(aligned.stream.load(index))
        except InputError:
            return None

    differences = np.zeros((len(messages), len(messages)))
    quality = np.zeros(len(messages))
    loaded = parallel_map(load_thumbnail, messages.tolist())
    thumbnails = {position: thumbnail for position, thumbnail in enumerate(loaded) if thumbnail}
    if not thumbnails:
        return differences, quality
    valid = list(thumbnails)
    valid_differences = selection.difference_matrix(list(thumbnails.values()))
    differences[np.ix_(valid, valid)] = valid_differences
    sharpness = np.array([thumbnail.sharpness for thumbnail in thumbnails.values()])
    relative_sharpness = sharpness / max(float(np.median(sharpness)), 1e-6)
    quality[valid] = np.minimum(relative_sharpness, MAX_RELATIVE_SHARPNESS) ** 2
    if aligned.stamps is not None and selection.is_fixed_view(valid_differences):
        # The sensor stands still, as for a board, so prefer the frames in which nothing moves.
        neighbours = [neighbour_index(aligned.stamps, messages[position]) for position in valid]
        for position, neighbour in zip(valid, parallel_map(load_thumbnail, neighbours), strict=True):
            if neighbour:
                quality[position] *= selection.stillness(thumbnails[position], neighbour)
    return differences, quality
