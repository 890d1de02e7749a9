"""Selects the live frames that are worth taking: new scenes or, while a board is shown, its new poses."""

import math
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from ....formats.selection import Thumbnail, is_new, make_thumbnail
from ....model.data import MAX_FRAMES, Frame
from ....model.rig import Rig, Settings

SPACING_S = 0.4  # on the move every frame is new, but those this close show the same objects
BOARD_PAUSE_S = 10.0  # after a board was last held still, frames without one are the walk to its next pose
BOARD_SETTLES_S = 5.0  # a board first seen gets this long to come to rest; one on a wall that we drive past never does
SHARPEST_OF = 3  # of this many latest frames, the sharpest is taken
SAME_SCENE = "the scene is one that was already taken: move the vehicle, or wait for other traffic"


class FrameSelector:
    """Remembers the frames that it has taken, in a few kilobytes each. One thread at a time may use it."""

    def __init__(self, settings: Settings) -> None:
        self.lacking = ""  # why the latest frames were not taken
        self.considered_until_ns = 0  # when the last scan that it was offered arrived
        self._settings = settings
        self._taken_thumbnails: dict[str, deque[Thumbnail]] = {}  # by sensor id
        self._board_watchers: dict[str, Any] = {}
        self._last_taken_at = -math.inf
        self._board_still_at = -math.inf
        self._board_settles_by: float | None = None

    def is_collecting_board(self, rig: Rig) -> bool:
        board_was_held_lately = time.monotonic() - self._board_still_at < BOARD_PAUSE_S
        return bool(rig.cameras) and (self._settings.needs_board or board_was_held_lately)

    def select(self, rig: Rig, frames: Sequence[Frame]) -> Frame | None:
        """Return the frame to take, if any, of those that have arrived since the last call."""
        states = self._watch_board(rig, frames[-1])
        if "new" in states:
            return frames[-1]
        now = time.monotonic()
        if "moving" in states and self._board_settles_by is None:
            self._board_settles_by = now + BOARD_SETTLES_S
        board_may_settle = self._board_settles_by is not None and now < self._board_settles_by
        if self.is_collecting_board(rig) or board_may_settle or now - self._last_taken_at < SPACING_S:
            return None
        return self._take_new_scene(frames)

    def _watch_board(self, rig: Rig, frame: Frame) -> set[str]:
        """Look for a board in each image, and return the states that the cameras report."""
        if self._settings.method == "scene" or not frame.images:
            return set()
        from .board_watcher import BoardWatcher

        sightings = []
        for name, image in frame.images.items():
            intrinsics = rig.cameras[name].intrinsics
            if name not in self._board_watchers and intrinsics:
                self._board_watchers[name] = BoardWatcher(intrinsics, self._settings.board)
            sightings.append(self._board_watchers[name].offer(image))
        states = {sighting.state for sighting in sightings}
        if states & {"new", "seen"}:
            self._board_still_at = time.monotonic()
        if self.is_collecting_board(rig):
            advice = [sighting.advice for sighting in sightings if sighting.state != "absent" and sighting.advice]
            self.lacking = advice[0] if advice else "hold the board still, in full view of the camera and the LiDAR"
        return states

    def _take_new_scene(self, frames: Sequence[Frame]) -> Frame | None:
        """Return the sharpest of the latest frames in which some sensor sees a new scene. The later wins a tie."""
        candidates: dict[Frame, dict[str, Thumbnail]] = {}
        for frame in reversed(frames[-SHARPEST_OF:]):
            thumbnails = {name: make_thumbnail(data) for name, data in (frame.images or frame.scans).items()}
            if any(is_new(thumbnails[name], self._taken_thumbnails.get(name, ())) for name in thumbnails):
                candidates[frame] = thumbnails
        if not candidates:
            self.lacking = SAME_SCENE
            return None
        sharpest = max(candidates, key=lambda frame: sum(image.sharpness for image in candidates[frame].values()))
        for name, taken in candidates[sharpest].items():
            self._taken_thumbnails.setdefault(name, deque(maxlen=MAX_FRAMES)).append(taken)
        self.lacking = ""
        self._last_taken_at = time.monotonic()
        return sharpest
