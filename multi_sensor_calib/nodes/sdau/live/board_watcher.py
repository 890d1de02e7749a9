"""Tells which of a camera's live images show the board held still in a new pose."""

from typing import Literal, NamedTuple

from ....model.data import Image
from ....model.lens import Intrinsics
from ....model.rig import Board
from ....solve.frontend.board.detection import BoardDetection, detect_board
from ....solve.verdict.board import lacking_poses

STILL_SHARE = 0.01  # of the board's radius, between two images: about 5 mm, a steady hand
NEW_SHARE = 0.3  # from every pose that was taken


class Sighting(NamedTuple):
    """`state` is "new" when this image's frame should be taken. `advice` says what the person should do next."""

    state: Literal["absent", "moving", "seen", "new"]
    advice: str


class BoardWatcher:
    """Watches one camera's consecutive images, two to five a second, for a board that is held still somewhere new."""

    def __init__(self, intrinsics: Intrinsics, board: Board | None = None) -> None:
        # Telling poses apart needs only rough intrinsics.
        self._intrinsics = (
            intrinsics if intrinsics.is_calibrated else intrinsics.with_focal_length(max(intrinsics.resolution))
        )
        self._board = board
        self._last: BoardDetection | None = None
        self._taken: list[BoardDetection] = []

    def offer(self, image: Image) -> Sighting:
        previous, self._last = self._last, None
        if image.resolution == self._intrinsics.resolution:
            is_expected = bool(self._board or previous or self._taken)
            self._last = detect_board(image, self._intrinsics, self._board, thorough=is_expected)
        if self._last is None:
            return Sighting("absent", "show the camera the whole board")
        if previous is None or self._last.movement(previous) > STILL_SHARE:
            return Sighting("moving", "hold the board still")
        is_new = all(self._last.movement(taken) > NEW_SHARE for taken in self._taken)
        if is_new:
            self._taken.append(self._last)
        return Sighting("new" if is_new else "seen", "; ".join(lacking_poses(self._taken)) or "move the board on")
