"""Lists the conventions that other tools leave unstated. A guess is reported when used, and can be overridden."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ...model.errors import require, suggestion


class GuessedConvention(NamedTuple):
    default: str
    pattern: str  # a regular expression for the allowed values
    meaning: str


_IMAGE_SIZE = "[0-9]{1,5}x[0-9]{1,5}"
GUESSES = {
    "images": GuessedConvention(
        "raw", "raw|rectified", "whether the images that you will calibrate on are raw or rectified"
    ),
    "four_coefficients": GuessedConvention(
        "plumb_bob", "plumb_bob|equidistant", "the lens model of four unnamed coefficients"
    ),
    "kitti_resolution": GuessedConvention("1242x375", _IMAGE_SIZE, "the size of the images, which the file lacks"),
    "nuscenes_resolution": GuessedConvention("1600x900", _IMAGE_SIZE, "the size of the images, which the file lacks"),
    "simone_angles": GuessedConvention("radians", "radians|degrees", "the unit of the struct's angles"),
    "simone_y": GuessedConvention(
        "left", "left|right", "where the struct's y axis points; right makes its frame left-handed"
    ),
    "simone_camera": GuessedConvention("Camera", ".{1,15}", "the struct's sensorType for a camera"),
    "simone_lidar": GuessedConvention("LiDAR", ".{1,15}", "the struct's sensorType for a LiDAR"),
    "simone_hz": GuessedConvention("10", "[0-9]{1,4}", "the rate written into new records"),
    "metacar_angles": GuessedConvention(
        "-x-y-z", "([-+]x[-+]y|[-+]y[-+]x)[-+]z", "the signed ori fields that are roll, pitch and yaw in Rz·Ry·Rx"
    ),
    "metacar_ego": GuessedConvention("vehicle", "vehicle|world", "the frame of the ego cameras' poses"),
    "metacar_v2x": GuessedConvention("world", "vehicle|world", "the frame of the V2X cameras' poses"),
    "metacar_pixels": GuessedConvention(
        "matrix",
        "matrix|square",
        "the FOV was probably applied to both axes, as fx/fy is width/height; square sets fy=fx",
    ),
}


class ExchangeContext:
    """Holds the user's `--assume` and `--vehicle` for one import or export, and collects the notes to show them."""

    def __init__(self, assumed: Mapping[str, str] | None = None, vehicle: str | None = None) -> None:
        self.assumed = dict(assumed or {})
        self.vehicle = vehicle
        self.notes: list[str] = []
        for name, value in self.assumed.items():
            require(name in GUESSES, f"there is no guess {name!r}; {suggestion(name, GUESSES)}")
            require(re.fullmatch(GUESSES[name].pattern, value), f"{name} must match {GUESSES[name].pattern}")

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def guess(self, name: str) -> str:
        """Return the user's value for a convention; or else its default, with a note that it was guessed."""
        if name in self.assumed:
            return self.assumed[name]
        convention = GUESSES[name]
        self.note(f"guessed {name}={convention.default}: {convention.meaning} (--assume changes it)")
        return convention.default
