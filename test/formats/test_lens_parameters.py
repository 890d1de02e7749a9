"""No reader of intrinsics drops a lens parameter: it takes the parameter, or refuses it by name."""

import json

import cv2
import numpy as np
import pytest
from bag_writing import Messages
from exchanging import LENS, MATRIX, RESULT, RIG, exported, imported, saved

from multi_sensor_calib.formats.camera_info import decode_camera_info
from multi_sensor_calib.model.errors import InputError
from multi_sensor_calib.wire.fields import to_table
from multi_sensor_calib.wire.rig_tables import read_rig_table, rig_table
from multi_sensor_calib.wire.sensor_tables import read_camera
from multi_sensor_calib.wire.tables import read_result, result_table

K, D = MATRIX.tolist(), [-0.2, 0.06, 0.003, -0.001]
OPENCV = {"image_width": 1280, "image_height": 720, "camera_matrix": K, "distortion_coefficients": D}
KALIBR = {"intrinsics": [900, 910, 630, 370], "resolution": [1280, 720], "distortion_coeffs": D}
OPENCALIB = {"img_dist_w": 1280, "img_dist_h": 720, "cam_K": K, "cam_dist": D}
NUSCENES = {"sensor_token": "a", "translation": [0, 0, 0], "rotation": [1, 0, 0, 0], "camera_intrinsic": K}


def simone(extra):
    lens = {"resolutionWidth": 1280, "resolutionHeight": 720, "horizontalFOV": 60, "distortion": extra}
    pose = dict.fromkeys(("x", "y", "z", "roll", "pitch", "yaw"), 0)
    return {"schema": "vehicle", "sensors": [{"id": "a", "category": "camera", "params": lens, **pose}]}


def metacar(extra):
    document = json.loads(exported("metacar"))
    document["egoRGBCams"][0] |= extra
    return document


# Each returns a tool's document, with further keys beside those of the lens.
DOCUMENTS = {
    "opencv": lambda extra: OPENCV | extra,
    "ros": lambda extra: OPENCV | {"projection_matrix": np.c_[MATRIX, [0, 0, 0]].tolist()} | extra,
    "kalibr": lambda extra: {"cam0": KALIBR | {"distortion_model": "radtan"} | extra},
    "opencalib": lambda extra: {"a": {"sensor_name": "camera", "param": OPENCALIB | extra}},
    "nuscenes": lambda extra: [NUSCENES | extra],
    "simone": simone,
    "metacar": metacar,
}


def lens_of(folder, document):
    [camera] = imported(saved(folder, json.dumps(document))).cameras.values()
    return camera.intrinsics


@pytest.mark.parametrize("suffix", ["yaml", "xml", "json"])
@pytest.mark.parametrize("xi", [1.2, np.array([[1.2]])])
def test_an_omnidir_file_as_opencv_writes_it_keeps_xi(tmp_path, suffix, xi):
    storage = cv2.FileStorage(str(tmp_path / f"front.{suffix}"), cv2.FILE_STORAGE_WRITE)
    for key, value in (OPENCV | {"camera_matrix": MATRIX, "distortion_coefficients": np.array([D]), "xi": xi}).items():
        storage.write(key, value)
    storage.release()
    lens = imported(tmp_path / f"front.{suffix}").cameras["front"].intrinsics
    assert (lens.model, lens.distortion) == ("unified", pytest.approx((1.2, *D)))


@pytest.mark.parametrize("tool", DOCUMENTS)
@pytest.mark.parametrize(
    "extra",
    [
        {"xi": 1.0},
        {"alpha": 0.6},
        {"mirror_parameters": {"xi": 1.2}},
        {"S3": 0.01},
        {"tauX": 0.01},
        {"skew": 0.5},
        {"camera_distortion": [-0.3, 0.1, 0, 0, 0]},
        {"model_type": "MEI"},
    ],
    ids=str,
)
def test_every_importer_names_what_it_cannot_take(tmp_path, tool, extra):
    [key] = extra
    if tool == "opencv" and key in ("xi", "model_type"):  # together, these are its omnidir model
        extra, key = {"model_type": "MEI"}, "needs xi"
    with pytest.raises(InputError, match=key):
        lens_of(tmp_path, DOCUMENTS[tool](extra))


@pytest.mark.parametrize("tool", DOCUMENTS)
def test_zeros_and_keys_that_say_nothing_of_the_lens_are_accepted(tmp_path, tool):
    extra = {"xi": 0.0, "camera_distortion": [], "model": "acA1920-40gc", "rms": 0.3}
    assert lens_of(tmp_path, DOCUMENTS[tool](extra)).matches(lens_of(tmp_path, DOCUMENTS[tool]({})))


def test_a_coefficient_may_be_repeated_but_not_added(tmp_path):
    assert lens_of(tmp_path, OPENCV | {"k1": D[0]}).distortion == (*D, 0)
    with pytest.raises(InputError, match="'k3'"):
        lens_of(tmp_path, OPENCV | {"k3": 0.02})


@pytest.mark.parametrize("extra", [{"model": "fisheye"}, {"model_type": "KANNALA_BRANDT"}])
def test_a_fisheye_is_never_read_as_a_pinhole(tmp_path, extra):
    assert lens_of(tmp_path, OPENCV | extra).model == "equidistant"
    with pytest.raises(InputError, match="model"):
        lens_of(tmp_path, DOCUMENTS["opencalib"](extra))


def test_kalibr(tmp_path):
    with pytest.raises(InputError, match="'distortion_coeffs'"):
        lens_of(tmp_path, DOCUMENTS["kalibr"]({"distortion_model": "none"}))
    with pytest.raises(InputError, match="'omni': intrinsics must be 5"):
        lens_of(tmp_path, DOCUMENTS["kalibr"]({"camera_model": "omni"}))


def test_kitti(tmp_path):
    with pytest.raises(InputError, match="'distortion'"):
        imported(saved(tmp_path, exported("kitti") + b"distortion: -0.2 0.06 0 0 0\n"))


@pytest.mark.parametrize(("index", "model"), [(8, "thin_prism"), (13, "tilted_sensor")])
def test_camera_info_with_thin_prism_or_tilt_terms(index, model):
    lens = decode_camera_info(Messages().info(d=0.01 * np.eye(14)[index], model="rational_polynomial"))
    assert (lens.model, lens.distortion[index]) == (model, 0.01)


def test_rig_yaml(tmp_path):
    with pytest.raises(InputError, match="'xi'"):
        lens_of(tmp_path, {"cameras": {"a": {"resolution": [1280, 720], "intrinsic": K, "xi": 1.2}}})


def test_the_wire():
    lens = to_table(LENS) | {"xi": 1.2}
    for read, table in (
        (read_camera, {"sensor_id": "a", "sensor_type": "0", "data": [0] * 1280 * 720, **lens}),
        (read_rig_table, rig_table(RIG) | {"cameras": [{"sensor_id": "a", "intrinsics": lens}]}),
        (read_result, result_table(RESULT) | {"intrinsics": lens}),
    ):
        with pytest.raises(InputError, match="'xi'"):
            read(table)
