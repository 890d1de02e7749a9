"""Finds the lens parameters that a document states and that its reader has not taken.

Other tools' files and the wire's tables may hold keys that we do not know, and most are harmless. A lens parameter is
not: without it the intrinsics describe another camera.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .errors import require
from .lens import Intrinsics, model_named
from .lenses import LENS_MODELS

ADVICE = f"name the lens model, as one of {', '.join(LENS_MODELS)}, or undistort the images"
# All names are as `normalise_key` gives them.
_PROJECTION_PARAMETERS = {"xi", "alpha", "beta", "mirrorparameters"}  # only some models have these
_COEFFICIENTS = {"k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2", "s1", "s2", "s3", "s4", "taux", "tauy", "skew"}
_COEFFICIENT_LISTS = {
    *("d", "dist", "distcoeff", "distcoeffs", "cameradistortion"),
    *("distortion", "distortioncoeffs", "distortioncoefficients", "distortionparameters"),
}
# These keys may also hold a product's name, so only the values that are known to be lens models count.
_MODEL_KEYS = {
    *("model", "modeltype", "cameramodel", "cameratype", "calibrationmodel"),
    *("lensmodel", "projectionmodel", "distortionmodel", "distmodel"),
}
_FOREIGN_MODELS = {"omnidirectional", "ucm", "fov", "ftheta", "scaramuzza", "ocam"}
_REPEAT_TOLERANCE = 1e-4  # relative; a file may repeat a coefficient with fewer digits


def normalise_key(key: str) -> str:
    """Return the key in lower case without punctuation, so that image_width, imageWidth and Image.Width are equal."""
    return "".join(filter(str.isalnum, key)).lower()


def named_fisheye(document: Mapping[str, Any]) -> str | None:
    """Return the lens model other than a pinhole that one of the document's keys names, if any does."""
    models = (model_named(_model_name(key, value)) for key, value in document.items())
    return next((model for model in models if model and not LENS_MODELS[model].is_pinhole), None)


def require_whole_lens(document: Mapping[str, Any], intrinsics: Intrinsics) -> None:
    """Raise InputError if the document states a lens model, or a non-zero lens parameter, that `intrinsics` lack."""
    taken = [*intrinsics.distortion, intrinsics.matrix[0, 1]]
    for key, value in document.items():
        model = _model_name(key, value)
        require(model not in _FOREIGN_MODELS, f"the {key} {model!r} is not supported: {ADVICE}")
        is_lost_fisheye = named_fisheye({key: value}) not in (None, intrinsics.model)
        require(not is_lost_fisheye, f"{key} names the model {model!r}, but the lens is read as {intrinsics.model}")
        require(
            not _is_dropped(normalise_key(key), value, taken, intrinsics),
            f"the lens parameter {key!r} would be lost, since the lens is read as {intrinsics.model} without it: "
            f"{ADVICE}",
        )


def _model_name(key: str, value: Any) -> str:
    return normalise_key(value) if isinstance(value, str) and normalise_key(key) in _MODEL_KEYS else ""


def _is_dropped(name: str, value: Any, taken: list[float], intrinsics: Intrinsics) -> bool:
    if name in _PROJECTION_PARAMETERS and not LENS_MODELS[intrinsics.model].typical:
        return any(_numbers(value))
    if name not in _COEFFICIENTS | _COEFFICIENT_LISTS | _PROJECTION_PARAMETERS:
        return False
    numbers = _numbers(value)
    if name in _COEFFICIENTS and len(numbers) != 1:  # such as P1 and P2, the projection matrices of a stereo pair
        return False
    is_taken = np.isclose(np.reshape(numbers, (-1, 1)), [0, *taken], rtol=_REPEAT_TOLERANCE).any(axis=1)
    return not is_taken.all()


def _numbers(value: Any) -> list[float]:
    """Return the numbers in a scalar, text, nested list, mapping, or OpenCV matrix (rows, cols and data)."""
    numbers = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += [item["data"]] if "data" in item else item.values()
        elif isinstance(item, list):
            pending += item
        else:
            for word in str(item).replace(",", " ").split():
                with suppress(ValueError):
                    numbers.append(float(word))
    return numbers
