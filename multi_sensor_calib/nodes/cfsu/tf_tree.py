"""Decides where results go on /tf_static, so that it stays a tree together with what others publish."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...model.keys import SensorKey
from ...model.pose import inverse
from ...model.result import Result
from ...model.rig import Camera, Lidar, Rig
from ...model.tf_frames import child_frames

# Localisation gives these their parents (REP 105), perhaps only later, so we never do.
VEHICLE_FRAMES = frozenset({"base_link", "base_footprint", "odom", "map", "earth", "world"})
OWN_SUFFIX = "_calibrated"
DETACHED_SUFFIX = "_detached"
MAX_MOVING_LINKS = 10_000  # a robot has tens; a tracker names a new frame for every object, for as long as it runs


class ParentLink(NamedTuple):
    frame: str  # the parent
    pose: np.ndarray | None  # T_parent_child, or None for a link that moves


Tree = dict[str, ParentLink]  # by child frame


class ExternalLinks:
    """The links that others have published. Static ones are kept for good, and of the moving ones the latest."""

    def __init__(self) -> None:
        self.tree: Tree = {}
        self._moving: OrderedDict[str, None] = OrderedDict()

    def add(self, frame: str, link: ParentLink) -> None:
        self.tree[frame] = link
        self._moving.pop(frame, None)
        if link.pose is None:
            self._moving[frame] = None
        if len(self._moving) > MAX_MOVING_LINKS:
            oldest, _ = self._moving.popitem(last=False)
            del self.tree[oldest]


@dataclass
class TfLayout:
    links: Tree = field(default_factory=dict)
    notes: dict[Result, str] = field(default_factory=dict)  # of results that could not join the sensors' own frames


class _CannotJoinError(Exception):
    """No link can join two frames without breaking the tree. The message says why."""


def lay_out(
    results: Iterable[Result], rig: Rig, external: Mapping[str, ParentLink], claimed: Iterable[str] = ()
) -> TfLayout:
    """Return the links to publish beside the `external` ones. `claimed` are the frames that we ever gave a parent.

    A listener never forgets a static link. So a claimed frame that has lost its parent gets an unconnected one, which
    takes a withdrawn result out of every listener's tree, and undoes a loop that a later publisher has closed.
    """
    lidars_first = sorted(results, key=lambda result: not result.pair.child.is_lidar)
    frames = _sensor_frames(lidars_first, rig)
    placed = child_frames(lidars_first, frames, rig)
    tree = dict(external)
    layout = TfLayout()
    for result in lidars_first:
        assert result.extrinsic is not None
        parent = frames[result.pair.parent]
        child, T_sensor_child = placed[result.pair.child]
        T_parent_child = result.extrinsic @ T_sensor_child
        try:
            frame, link = _joining_link(tree, parent, child, T_parent_child)
        except _CannotJoinError as reason:
            frame = _unused_frame(child, parent, tree, {*layout.links, *frames.values()})
            link = ParentLink(parent, T_parent_child)
            layout.notes[result] = f"{reason}, so the result is published as {parent!r} → {frame!r}"
        tree[frame] = layout.links[frame] = link
    for frame in claimed:
        if frame not in tree:
            layout.links[frame] = ParentLink(frame + DETACHED_SUFFIX, np.eye(4))
    return layout


def _joining_link(tree: Tree, parent: str, child: str, T_parent_child: np.ndarray) -> tuple[str, ParentLink]:
    """Return the top frame of one sensor's tree, and the link that hangs it from the other sensor."""
    parent_chain, T_top_parent = _chain_to_top(tree, parent)
    child_chain, T_top_child = _chain_to_top(tree, child)
    if set(parent_chain) & set(child_chain):
        raise _CannotJoinError(f"the TF tree already joins {parent!r} and {child!r}")
    if not _has_vehicle_frame(child_chain):
        if T_top_child is not None:
            return child_chain[-1], ParentLink(parent, T_parent_child @ inverse(T_top_child))
    elif not _has_vehicle_frame(parent_chain) and T_top_parent is not None:
        return parent_chain[-1], ParentLink(child, inverse(T_top_parent @ T_parent_child))
    raise _CannotJoinError(f"{child!r} hangs from {child_chain[-1]!r}, which cannot be given a fixed parent")


def _chain_to_top(tree: Tree, frame: str) -> tuple[list[str], np.ndarray | None]:
    """Return the frames from this one up to the top, and T_top_frame unless a link moves or others have made a loop."""
    chain = {frame: None}  # an ordered set
    T_top_frame: np.ndarray | None = np.eye(4)
    while frame in tree:
        frame, link_pose = tree[frame]
        if frame in chain:
            return list(chain), None
        chain[frame] = None
        T_top_frame = None if link_pose is None or T_top_frame is None else link_pose @ T_top_frame
    return list(chain), T_top_frame


def _has_vehicle_frame(chain: list[str]) -> bool:
    return any(frame.rpartition("/")[2] in VEHICLE_FRAMES for frame in chain)


def _unused_frame(child: str, parent: str, tree: Tree, reserved: set[str]) -> str:
    """Return a name for a calibrated copy of the child's frame.

    A frame under the same parent counts as unused, since a second CFSU with the same results would publish that.
    """
    top_frames = {link.frame for link in tree.values() if link.frame not in tree}
    under_other_parents = {frame for frame, link in tree.items() if link.frame != parent}
    used = reserved | top_frames | under_other_parents
    name = child + OWN_SUFFIX
    number = 1
    while name in used:
        number += 1
        name = f"{child}{OWN_SUFFIX}_{number}"
    return name


def _sensor_frames(results: list[Result], rig: Rig) -> dict[SensorKey, str]:
    """Return one TF frame for each sensor: the rig's, else the first that a result names, else one made of its id."""
    named: dict[SensorKey, str] = {}
    for result in results:
        for key, result_frame in ((result.pair.parent, result.parent_frame), (result.pair.child, result.child_frame)):
            if key in rig and rig.sensor(key).frame:
                named[key] = rig.sensor(key).frame
            elif not named.get(key):
                named[key] = "" if result_frame == key.id else result_frame
    cameras = {key.id: Camera(frame=frame) for key, frame in named.items() if key.is_camera}
    lidars = {key.id: Lidar(frame=frame) for key, frame in named.items() if key.is_lidar}
    whole_rig = rig.updated(Rig(cameras, lidars))
    return {key: whole_rig.tf_frame(key).lstrip("/") or key.id for key in named}
