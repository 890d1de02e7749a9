"""The OpenCV dictionary of a ChArUco board's markers."""

from typing import Any

import cv2

from .errors import require
from .rig import Board


def dictionary_of(board: Board) -> Any:
    """Return the board's ArUco dictionary, whose name may be in any case and may lack "DICT_"."""
    has_detector = hasattr(cv2, "aruco") and hasattr(cv2.aruco, "CharucoDetector")
    require(has_detector, f"ChArUco boards need OpenCV 4.7 or later, and this is {cv2.__version__}")
    known = {name.upper(): getattr(cv2.aruco, name) for name in dir(cv2.aruco) if name.startswith("DICT_")}
    name = "DICT_" + str(board.dictionary).upper().removeprefix("DICT_")
    require(name in known, f"the board's dictionary {board.dictionary!r} is not one of {', '.join(known)}")
    return cv2.aruco.getPredefinedDictionary(known[name])
