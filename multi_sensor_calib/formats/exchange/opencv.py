"""Reads OpenCV's FileStorage as YAML, XML or JSON, and writes it as YAML.

The format fixes no key names, so the common ones are tried.
"""

from typing import Any

import numpy as np

from ...model.errors import InputError, require
from ...model.lens import Intrinsics, lens_model, model_named
from ...model.lens_keys import named_fisheye, normalise_key, require_whole_lens
from ...model.pose import checked_pose, inverse
from ...model.rig import Camera, Lidar
from ..frame_tree import Link
from ..values import convert, to_array
from .guesses import ExchangeContext
from .job import ExportedLenses, Files
from .source import ImportedSensors, SourceFile, matrix_data, normalise_keys

LIDAR_ID = "lidar"
_MATRIX_KEYS = ("camera_matrix", "CameraMat", "K", "intrinsic_matrix", "intrinsic", "intrinsics", "mtx")
_DISTORTION_KEYS = ("distortion_coefficients", "DistCoeffs", "DistCoeff", "D", "distortion", "dist")
_SIZE_KEYS = ("ImageSize", "resolution")
_WIDTH_KEYS = ("image_width", "Camera.width", "width")
_HEIGHT_KEYS = ("image_height", "Camera.height", "height")


def recognises(source: SourceFile) -> bool:
    return _has_any(normalise_keys(source.document), _MATRIX_KEYS)


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    values = normalise_keys(source.document)
    name = source.path.stem
    topic = convert(values.get("imagetopic") or "", str, "image_topic")
    intrinsics = _read_intrinsics(values, context)
    require_whole_lens(source.document, intrinsics)
    cameras = {name: Camera(intrinsics, topic=topic)}
    if "extrinsicmat" not in values:
        return ImportedSensors(cameras)
    # ExtrinsicMat is the initial guess of the HKU-MARS tools.
    matrix = to_array(matrix_data(values["extrinsicmat"]), (4, 4), "ExtrinsicMat")
    T_camera_lidar = checked_pose(matrix, "ExtrinsicMat")
    return ImportedSensors(cameras, {LIDAR_ID: Lidar()}, [Link(LIDAR_ID, name, inverse(T_camera_lidar))])


def write(lenses: ExportedLenses) -> Files:
    return {f"{name}.yaml": _text(intrinsics).encode() for name, intrinsics in lenses.intrinsics.items()}


def _text(intrinsics: Intrinsics) -> str:
    def matrix(key: str, values: np.ndarray) -> str:
        (rows, columns), data = values.shape, ", ".join(f"{value:.12e}" for value in values.ravel())
        return f"{key}: !!opencv-matrix\n   rows: {rows}\n   cols: {columns}\n   dt: d\n   data: [ {data} ]"

    (width, height), distortion = intrinsics.resolution, np.array([intrinsics.distortion or [0.0]])
    lines = ["%YAML:1.0", "---", f"image_width: {width}", f"image_height: {height}"]
    lines += [f"distortion_model: {intrinsics.model}", matrix("camera_matrix", intrinsics.matrix)]
    if intrinsics.model == "unified":
        lines.append(matrix("xi", distortion[:, :1]))
        distortion = distortion[:, 1:]
    return "\n".join([*lines, matrix("distortion_coefficients", distortion), ""])


def _read_intrinsics(values: dict[str, Any], context: ExchangeContext) -> Intrinsics:
    distortion = to_array(_first_of(values, _DISTORTION_KEYS), (-1,), "the distortion")
    if _has_any(values, _SIZE_KEYS):
        width, height = to_array(_first_of(values, _SIZE_KEYS), (2,), "the image size")
    else:
        width = convert(_first_of(values, _WIDTH_KEYS), int, "the width")
        height = convert(_first_of(values, _HEIGHT_KEYS), int, "the height")
    xi = to_array(np.ravel(matrix_data(values.get("xi", 0))).tolist(), (1,), "xi")
    if xi.any() and named_fisheye(values) in (None, "unified"):  # omnidir keeps it apart from the distortion
        require(len(distortion) == 4, "with xi, the distortion must be omnidir's k1 k2 p1 p2")
        model, distortion = "unified", np.r_[xi, distortion]
    else:
        model = _read_model(values, distortion, context)
        require(model_named(model) != "unified" or len(distortion) == 5, "the unified model (omnidir, MEI) needs xi")
    matrix = to_array(_first_of(values, _MATRIX_KEYS), (3, 3), "the camera matrix")
    return Intrinsics((width, height), matrix, tuple(distortion), lens_model(model, distortion))


def _read_model(values: dict[str, Any], distortion: np.ndarray, context: ExchangeContext) -> str:
    if "fisheyemodel" in values:
        return "equidistant" if convert(values["fisheyemodel"], bool, "fisheye_model") else "plumb_bob"
    model = values.get("distortionmodel") or values.get("distmodel")
    if model:
        return convert(model, str, "the distortion model")
    if fisheye := named_fisheye(values):
        return fisheye
    return context.guess("four_coefficients") if len(distortion) == 4 else "plumb_bob"


def _has_any(values: dict[str, Any], keys: tuple[str, ...]) -> bool:
    return any(normalise_key(key) in values for key in keys)


def _first_of(values: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in map(normalise_key, keys):
        if key in values:
            return matrix_data(values[key])
    raise InputError(f"it needs one of the keys {', '.join(keys)}")
