"""The layout of the report's plan, which shows the rig from above. Positions are in SVG pixels.

The reader's fonts are unknown here, so the layout does not guess how wide a name will be. It gives each line of a label
a width, and SVG's `textLength` makes the browser fit the text to exactly that, in any font.
"""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..model.lens import Intrinsics
from ..model.result import Result
from .charts import svg_points
from .frustum import border_rays

WIDTH, HEIGHT = 520, 380  # the plan grows taller if its labels need the room
MARGIN = 90  # between the outermost sensors and the border
SMALLEST_EXTENT_M = 0.5
SMALLEST_CELL = 39
WEDGE_RADIUS = 58
ARROW_LENGTH = 34
LABEL_OFFSET = 12  # from its sensor
LABEL_MARGIN = 8  # from the border, since a letter may overhang the width that it is given
LINE_HEIGHT = 16
COLUMN_WIDTH = 9  # that of a usual monospace font at the page's 15 px, which then needs no stretching


@dataclass(frozen=True)
class LabelLine:
    text: str
    left: float
    y: float  # of its middle
    width: float


@dataclass(frozen=True)
class PlanSensor:
    position: np.ndarray
    label: list[LabelLine]
    passed: bool | None  # None for the root
    wedge: str  # a camera's field of view, as the points of a polygon


@dataclass(frozen=True)
class Plan:
    size: tuple[int, int]
    sensors: list[PlanSensor]  # the root comes first
    arrows: list[tuple[str, np.ndarray]]  # the root's axes, by name
    cell_m: float  # the side of a grid square
    cell: float


def rig_plan(root: str, results: Sequence[Result], R_level_root: np.ndarray) -> Plan:
    """Lay out the root and each sensor that has a bounded estimate. The level frame's x axis points up the page."""
    placed = [(result, pose) for result in results if (pose := result.bounded_estimate) is not None]
    to_page = np.array([[0, -1, 0], [-1, 0, 0]]) @ R_level_root
    metres = np.array([np.zeros(2), *(to_page @ pose[:3, 3] for _, pose in placed)])
    size = np.array([WIDTH, HEIGHT])
    extent_m = np.maximum(np.ptp(metres, axis=0), SMALLEST_EXTENT_M)
    pixels_per_m = float(((size - 2 * MARGIN) / extent_m).min())
    positions = (metres - (metres.min(0) + metres.max(0)) / 2) * pixels_per_m + size / 2

    labels = _labels([root, *(result.child_id for result, _ in placed)], positions)
    sensors = [PlanSensor(positions[0].round(1), labels[0], None, "")]
    for (result, pose), position, label in zip(placed, positions[1:], labels[1:], strict=True):
        wedge = _wedge(position, to_page @ pose[:3, :3], result.intrinsics) if result.intrinsics else ""
        sensors.append(PlanSensor(position.round(1), label, result.passed, wedge))
    height = max(HEIGHT, math.ceil(max(label[-1].y for label in labels)) + 2 * LINE_HEIGHT)
    cell_m = _cell_size_m(pixels_per_m)
    return Plan((WIDTH, height), sensors, _arrows(to_page), cell_m, cell_m * pixels_per_m)


def _arrows(to_page: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Return the root's axes as vectors on the page, without those that point mostly up or down."""
    axes = zip("xyz", to_page.T, strict=True)
    return [(name, (ARROW_LENGTH * axis).round(1)) for name, axis in axes if np.linalg.norm(axis) > 0.5]


def _cell_size_m(pixels_per_m: float) -> float:
    """Return the smallest length of 1, 2 or 5 times a power of ten that spans SMALLEST_CELL pixels."""
    smallest_m = SMALLEST_CELL / pixels_per_m
    decade = 10.0 ** math.floor(math.log10(smallest_m))
    return next(decade * step for step in (1, 2, 5, 10) if decade * step >= smallest_m)


def _wedge(apex: np.ndarray, camera_to_page: np.ndarray, lens: Intrinsics) -> str:
    """Return the circular sector that the camera's field of view covers, seen from above."""
    rays = border_rays(lens, 8) @ camera_to_page.T
    axis_x, axis_y = camera_to_page[:, 2]
    angles_from_axis = np.angle((rays[:, 0] + 1j * rays[:, 1]) * complex(axis_x, -axis_y))
    angles = math.atan2(axis_y, axis_x) + np.linspace(angles_from_axis.min(), angles_from_axis.max(), 24)
    arc = apex + WEDGE_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    return svg_points(np.vstack([apex, arc]))


def _labels(names: Sequence[str], positions: np.ndarray) -> list[list[LabelLine]]:
    """Put each name beside its sensor, and below any label that is in the way. The first sensor is the root.

    A name goes on the side away from the root if it fits there, and else on the wider side, in as many lines as needed.
    """
    labels: list[list[LabelLine]] = [[] for _ in names]
    placed: list[LabelLine] = []
    for index in np.argsort(positions[:, 1], kind="stable"):
        x, y = positions[index]
        room_left = x - LABEL_OFFSET - LABEL_MARGIN
        room_right = WIDTH - x - LABEL_OFFSET - LABEL_MARGIN
        on_left = x < positions[0, 0] - LINE_HEIGHT
        if _text_width(names[index]) > (room_left if on_left else room_right):
            on_left = room_left > room_right
        lines = _wrap(names[index], room_left if on_left else room_right)

        span = LABEL_OFFSET + max(map(_text_width, lines))
        start, end = (x - span, x) if on_left else (x, x + span)
        in_the_way = [line for line in placed if line.left <= end and start <= line.left + line.width]
        y = max([y, *(line.y + LINE_HEIGHT for line in in_the_way)])
        for row, text in enumerate(lines):
            width = _text_width(text)
            left = x - LABEL_OFFSET - width if on_left else x + LABEL_OFFSET
            labels[index].append(LabelLine(text, round(left, 1), round(y + row * LINE_HEIGHT, 1), width))
        placed += labels[index]
    return labels


def _wrap(text: str, width: float) -> list[str]:
    """Break the text into lines of at most that width. `textwrap` would count a Chinese character as one column."""
    lines = [""]
    for letter in text:
        if _text_width(lines[-1] + letter) > width:
            lines.append("")
        lines[-1] += letter
    return lines


def _text_width(text: str) -> int:
    """Return the width that the text is given: a column a letter, two for a Chinese one, and none for an accent."""
    letters = [letter for letter in text if not unicodedata.combining(letter)]
    wide = sum(unicodedata.east_asian_width(letter) in ("W", "F") for letter in letters)
    return COLUMN_WIDTH * (len(letters) + wide)
