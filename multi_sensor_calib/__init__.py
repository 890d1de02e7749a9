"""LiDAR-camera calibration with no guess and no target."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .model.data import Frame, Image, Scan
    from .model.errors import InputError
    from .model.lens import Intrinsics
    from .model.result import Result
    from .model.rig import Board, Camera, Lidar, Rig, Settings, Tolerance
    from .solve.calibrate import calibrate
    from .solve.calibrate_intrinsics import calibrate_intrinsics

__version__ = "0.1.0"
__all__ = [
    "Board",
    "Camera",
    "Frame",
    "Image",
    "InputError",
    "Intrinsics",
    "Lidar",
    "Result",
    "Rig",
    "Scan",
    "Settings",
    "Tolerance",
    "calibrate",
    "calibrate_intrinsics",
]

# Each name loads on first use, so that commands which solve nothing start at once.
_NAMES_BY_MODULE = {
    "model.data": ("Frame", "Image", "Scan"),
    "model.errors": ("InputError",),
    "model.lens": ("Intrinsics",),
    "model.result": ("Result",),
    "model.rig": ("Board", "Camera", "Lidar", "Rig", "Settings", "Tolerance"),
    "solve.calibrate": ("calibrate",),
    "solve.calibrate_intrinsics": ("calibrate_intrinsics",),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
