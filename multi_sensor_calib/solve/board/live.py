"""On live images: whether the board is held still somewhere new."""

from dataclasses import dataclass
from typing import Literal

from ...model.data import Image
from ...model.lens import Intrinsics
from ...model.rig import Board
from .advice import lacking_poses
from .view import View, find_view

STILL_SHARE = 0.01  # of the board's radius, between two images: about 5 mm, a steady hand
NEW_SHARE = 0.3  # from every pose that was taken


@dataclass(frozen=True)
class Sighting:
    """`state` is "new" when this image's frame should be taken. `advice` says what the person should do next."""

    state: Literal["absent", "moving", "seen", "new"]
    advice: str


class BoardWatcher:
    """Give it one camera's consecutive images, two to five a second."""

    def __init__(self, intrinsics: Intrinsics, board: Board | None = None) -> None:
        self._intrinsics, self._board = intrinsics, board
        self._last: View | None = None
        self._taken: list[View] = []

    def offer(self, image: Image) -> Sighting:
        expected = bool(self._board or self._last or self._taken)
        fits = image.resolution == self._intrinsics.resolution
        view = find_view(image, self._intrinsics, self._board, thorough=expected) if fits else None
        last, self._last = self._last, view
        if view is None:
            return Sighting("absent", "show the camera the whole board")
        if last is None or view.movement(last) > STILL_SHARE:
            return Sighting("moving", "hold the board still")
        is_new = all(view.movement(taken) > NEW_SHARE for taken in self._taken)
        if is_new:
            self._taken.append(view)
        return Sighting("new" if is_new else "seen", "; ".join(lacking_poses(self._taken)) or "move the board on")
