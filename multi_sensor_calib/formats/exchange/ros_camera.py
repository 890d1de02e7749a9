"""Reads and writes the ROS calibrator's YAML, and a CameraInfo message as YAML, which is Apollo's intrinsics file."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from ...model.lens import Intrinsics
from ...model.lens_keys import require_whole_lens
from ...model.rig import Camera
from ..camera_info import decode_camera_info
from ..documents import dump_yaml
from ..values import convert, get, required, to_array, to_mapping
from .guesses import ExchangeContext
from .job import ExportedLenses, Files
from .source import ImportedSensors, SourceFile, matrix_data

ROS_MODELS = ("plumb_bob", "rational_polynomial", "equidistant")
_CALIBRATOR_KEYS = ("camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix")


def recognises(source: SourceFile) -> bool:
    keys = source.document.keys()
    return {"camera_matrix", "projection_matrix"} <= keys or {"header", "distortion_model"} <= keys


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    rectified = context.guess("images") == "rectified"
    intrinsics = decode_camera_info(_camera_info(source.document, rectified), rectified)
    if not rectified:  # P alone describes a rectified image, whatever the lens
        require_whole_lens(source.document, intrinsics)
    return ImportedSensors({_camera_id(source): Camera(intrinsics)})


def write(lenses: ExportedLenses) -> Files:
    files = {}
    for name, intrinsics in lenses.intrinsics.items():
        if intrinsics.model not in ROS_MODELS:
            lenses.context.note(f"ROS's own tools cannot rectify the {intrinsics.model} images of {name!r}")
        width, height = intrinsics.resolution
        document: dict[str, Any] = {"image_width": width, "image_height": height, "camera_name": name}
        document["distortion_model"] = intrinsics.model
        for key, values in zip(_CALIBRATOR_KEYS, _matrices(intrinsics), strict=True):
            document[key] = {"rows": len(values), "cols": values.shape[1], "data": values.ravel().tolist()}
        files[f"{name}.yaml"] = dump_yaml(document).encode()
    return files


def message_text(intrinsics: Intrinsics, frame: str) -> str:
    """Return the intrinsics as a CameraInfo message in YAML."""
    width, height = intrinsics.resolution
    document = {"header": {"frame_id": frame}, "height": height, "width": width, "distortion_model": intrinsics.model}
    matrices = {letter: values.ravel().tolist() for letter, values in zip("KDRP", _matrices(intrinsics), strict=True)}
    return dump_yaml(document | matrices)


def _matrices(intrinsics: Intrinsics) -> list[np.ndarray]:
    """Return K, D, R and P. The last two place the camera's TF frame as `frame_offset` says."""
    T_image_frame = np.eye(4) if intrinsics.frame_offset is None else intrinsics.frame_offset
    rotation = T_image_frame[:3, :3].T
    projection = intrinsics.pinhole().matrix @ np.c_[np.eye(3), rotation @ T_image_frame[:3, 3]]
    return [intrinsics.matrix, np.array([intrinsics.distortion]), rotation, projection]


def _camera_info(document: dict[str, Any], rectified: bool) -> SimpleNamespace:
    """Return the document with the attributes of a CameraInfo message. Only rectified images need R and P."""
    roi = to_mapping(document.get("roi"), "roi")
    message = SimpleNamespace(
        width=convert(required(document, "image_width", "width"), int, "the width"),
        height=convert(required(document, "image_height", "height"), int, "the height"),
        distortion_model=get(document, "distortion_model", str, ""),
        roi=SimpleNamespace(**{key: get(roi, key, int, 0) for key in ("x_offset", "y_offset", "width", "height")}),
        binning_x=get(document, "binning_x", int, 0),
        binning_y=get(document, "binning_y", int, 0),
        k=_read_matrix(document, "camera_matrix", "k", 9),
        d=_read_matrix(document, "distortion_coefficients", "d", -1),
    )
    for key, letter, size in (("rectification_matrix", "r", 9), ("projection_matrix", "p", 12)):
        is_given = any(document.get(name) for name in (key, letter, letter.upper()))
        setattr(message, letter, _read_matrix(document, key, letter, size) if is_given or rectified else np.zeros(size))
    return message


def _read_matrix(document: dict[str, Any], key: str, letter: str, size: int) -> np.ndarray:
    """Return the flat matrix under the calibrator's key, or under the message's letter in either case."""
    return to_array(matrix_data(required(document, key, letter, letter.upper())), (size,), key)


def _camera_id(source: SourceFile) -> str:
    stem = source.path.stem
    if stem.endswith("_intrinsics"):  # Apollo finds a camera's file by its name, whatever frame the file gives
        return stem.removesuffix("_intrinsics")
    name = get(source.document, "camera_name", str, "")
    if not name:
        name = get(to_mapping(source.document.get("header"), "header"), "frame_id", str, stem)
    return name.strip("/").replace("/", "_")
