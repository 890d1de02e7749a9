"""Reads camodocal's camera files, which VINS-Mono, VINS-Fusion and KITTI-360 use too."""

import numpy as np

from ...model.errors import require
from ...model.lens import Intrinsics
from ...model.lens_keys import normalise_key, require_whole_lens
from ...model.rig import Camera
from ..values import get, to_mapping
from .guesses import ExchangeContext
from .source import ImportedSensors, SourceFile

_GROUPS = ("mirror_parameters", "distortion_parameters", "projection_parameters")
# By `model_type`: our model, the keys of fx, fy, cx and cy, and those of the coefficients.
_MODELS = {
    "pinhole": ("plumb_bob", "fx fy cx cy", "k1 k2 p1 p2"),
    "pinholefull": ("rational_polynomial", "fx fy cx cy", "k1 k2 p1 p2 k3 k4 k5 k6"),
    "kannalabrandt": ("equidistant", "mu mv u0 v0", "k2 k3 k4 k5"),
    "mei": ("unified", "gamma1 gamma2 u0 v0", "xi k1 k2 p1 p2"),
}


def recognises(source: SourceFile) -> bool:
    return {"model_type", "projection_parameters"} <= source.document.keys()


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    document = source.document
    model_type = get(document, "model_type", str)
    supported = "PINHOLE, PINHOLE_FULL, KANNALA_BRANDT or MEI"
    require(normalise_key(model_type) in _MODELS, f"the model_type {model_type!r} is not one of {supported}")
    model, matrix_keys, coefficient_keys = _MODELS[normalise_key(model_type)]
    values = {key: value for group in _GROUPS for key, value in to_mapping(document.get(group), group).items()}
    fx, fy, cx, cy = (get(values, key, float) for key in matrix_keys.split())
    distortion = [get(values, key, float) for key in coefficient_keys.split()]
    if model == "plumb_bob":
        distortion.append(get(values, "k3", float, 0.0))
    resolution = get(document, "image_width", int), get(document, "image_height", int)
    intrinsics = Intrinsics(resolution, np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), tuple(distortion), model)
    require_whole_lens(values, intrinsics)
    name = get(document, "camera_name", str, "") or source.path.stem
    return ImportedSensors({name: Camera(intrinsics, topic=get(document, "image_topic", str, ""))})
