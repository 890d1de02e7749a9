"""Draws the sensors as rviz markers, coloured by the state of their results."""

from collections.abc import Mapping

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ...model.pose import transform
from ...model.result import Result
from ...report.frustum import border_rays
from ..monitor.health import DRIFTED, EXPIRED, EXPIRING, FINE, NO_DATA

UNCHECKED = "in force"  # no monitor runs
COLOURS = {
    FINE: (0.2, 0.8, 0.35),
    EXPIRING: (1.0, 0.85, 0.1),
    EXPIRED: (1.0, 0.5, 0.0),
    DRIFTED: (1.0, 0.15, 0.15),
    NO_DATA: (0.6, 0.6, 0.6),
    UNCHECKED: (0.35, 0.6, 1.0),
}
FRUSTUM_M, RING_M, LINE_M, TEXT_M = 1.0, 0.15, 0.015, 0.18
RAYS_PER_SIDE = 8  # so that a fisheye's outline curves


def sensor_markers(states: Mapping[Result, str], header: Header) -> MarkerArray:
    """Return a frustum for each camera and a ring for each further LiDAR, in the root's frame, replacing old ones."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for number, (result, state) in enumerate(states.items()):
        assert result.extrinsic is not None
        red, green, blue = COLOURS[state]
        shared = {"header": header, "id": number, "color": ColorRGBA(r=red, g=green, b=blue, a=1.0)}
        lines = Marker(ns="sensors", type=Marker.LINE_LIST, **shared)
        lines.points = [_point(end) for end in transform(result.extrinsic, _outline(result))]
        lines.scale.x = LINE_M
        label = Marker(ns="labels", type=Marker.TEXT_VIEW_FACING, text=f"{result.child_id}: {state}", **shared)
        label.pose.position = _point(result.extrinsic[:3, 3] + (0, 0, 2 * TEXT_M))
        label.scale.z = TEXT_M
        markers += [lines, label]
    return MarkerArray(markers=markers)


def _outline(result: Result) -> np.ndarray:
    """Return the ends (2N, 3) of line segments, two by two, in the sensor's own frame."""
    if result.intrinsics:
        rim = FRUSTUM_M * border_rays(result.intrinsics, RAYS_PER_SIDE)
    else:
        angles = np.linspace(0, 2 * np.pi, 4 * RAYS_PER_SIDE, endpoint=False)
        rim = RING_M * np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])
    corners = rim[::RAYS_PER_SIDE]
    rim_segments = np.hstack([rim, np.roll(rim, -1, 0)])
    spokes = np.hstack([np.zeros_like(corners), corners])
    return np.vstack([rim_segments, spokes]).reshape(-1, 3)


def _point(xyz: np.ndarray) -> Point:
    return Point(x=float(xyz[0]), y=float(xyz[1]), z=float(xyz[2]))
