"""Every lens model through the other tools' files, and new intrinsics inside every export that holds any."""

import json
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import yaml
from exchanging import EXTRINSIC, LENS, MATRIX, RESULT, RIG, exported, imported, saved
from mutating import survives

from multi_sensor_calib import Camera, InputError, Intrinsics
from multi_sensor_calib.formats.camera_info import require_replaceable
from multi_sensor_calib.formats.exchange.exporting import export
from multi_sensor_calib.formats.exchange.guesses import ExchangeContext
from multi_sensor_calib.formats.rig_file import parse_rig, rig_text
from multi_sensor_calib.model.result import IntrinsicsBounds

DISTORTIONS = {
    "plumb_bob": (-0.2, 0.05, 0.002, -0.001),
    "equidistant": (-0.05, 0.01, -0.004, 0.0003),
    "unified": (1.7, -0.1, 0.3, 0.001, -0.002),
    "double_sphere": (-0.2, 0.59),
    "eucm": (0.63, 1.05),
    "rational_polynomial": tuple(0.01 * np.arange(1, 9)),
    "thin_prism": tuple(0.001 * np.arange(1, 13)),
    "tilted_sensor": tuple(0.001 * np.arange(1, 15)),
    "equirectangular": (),
}
KALIBR_MODELS = list(DISTORTIONS)[:5]
NEW_LENS = Intrinsics((1280, 720), np.array([[880.0, 0, 645], [0, 881, 352], [0, 0, 1]]))
REFINED = replace(
    RESULT, intrinsics=NEW_LENS, quality=replace(RESULT.quality, intrinsics_bounds=IntrinsicsBounds(1, 1, 1, 1))
)
CAMODOCAL = """%YAML:1.0
---
model_type: {}
camera_name: left
image_width: 1280
image_height: 720
{}
"""
CAMODOCAL_LENSES = {
    "plumb_bob": CAMODOCAL.format(
        "PINHOLE",
        "distortion_parameters: {k1: -0.2, k2: 0.05, p1: 2e-3, p2: -1e-3}\n"
        "projection_parameters: {fx: 900, fy: 910, cx: 630, cy: 370}",
    ),
    "equidistant": CAMODOCAL.format(
        "KANNALA_BRANDT",
        "projection_parameters: {k2: -0.05, k3: 0.01, k4: -0.004, k5: 0.0003, mu: 900, mv: 910, u0: 630, v0: 370}",
    ),
    "unified": CAMODOCAL.format(
        "MEI",
        "mirror_parameters: {xi: 1.7}\ndistortion_parameters: {k1: -0.1, k2: 0.3, p1: 0.001, p2: -0.002}\n"
        "projection_parameters: {gamma1: 900, gamma2: 910, u0: 630, v0: 370}",
    ),
}


def lens_of(model):
    return replace(LENS, model=model, distortion=DISTORTIONS[model])


def only_lens(folder, content, name="file"):
    cameras = imported(saved(folder, content, name), context=ExchangeContext({"images": "raw"})).cameras
    return cameras.get("cam2", next(iter(cameras.values()))).intrinsics


@pytest.mark.parametrize("to", ["ros", "opencv", "kalibr"])
@pytest.mark.parametrize("model", DISTORTIONS)
def test_a_lens_is_exported_whole_or_refused(tmp_path, to, model):
    results = [replace(RESULT, intrinsics=lens_of(model))]
    if to == "kalibr" and model not in KALIBR_MODELS:
        with pytest.raises(InputError, match="Kalibr has no"):
            exported(to, results)
    else:
        assert only_lens(tmp_path, exported(to, results)).matches(lens_of(model))


@pytest.mark.parametrize("model", DISTORTIONS)
def test_a_lens_survives_the_rig_file(model):
    rig = parse_rig(
        json.dumps(
            {
                "cameras": {
                    "a": {
                        "resolution": [1280, 720],
                        "intrinsic": MATRIX.tolist(),
                        "model": model,
                        "distortion": list(DISTORTIONS[model]),
                    }
                }
            }
        )
    )
    assert parse_rig(rig_text(rig)).cameras["a"].intrinsics.matches(lens_of(model))


def test_a_rig_may_give_only_a_resolution_and_a_readout_time():
    text = "refine_intrinsics: true\ncameras:\n  a: {resolution: [1280, 720], model: Fisheye, readout_time: 0}"
    for rig in (parse_rig(text), parse_rig(rig_text(parse_rig(text)))):
        camera = rig.cameras["a"]
        assert rig.settings.refine_intrinsics and camera.readout_time == 0
        assert (camera.intrinsics.is_calibrated, camera.intrinsics.model) == (False, "equidistant")
    with pytest.raises(InputError, match="intrinsic"):
        parse_rig("cameras:\n  a: {resolution: [1280, 720], distortion: [0.1, 0, 0, 0]}")


def test_opencv_reads_our_file(tmp_path):
    path = saved(tmp_path, exported("opencv", [replace(RESULT, intrinsics=lens_of("unified"))]), "front.yaml")
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    assert np.allclose(storage.getNode("camera_matrix").mat(), MATRIX) and storage.getNode("image_width").real() == 1280
    assert np.allclose(
        np.c_[storage.getNode("xi").mat(), storage.getNode("distortion_coefficients").mat()], DISTORTIONS["unified"]
    )


def test_kalibr_gets_its_own_order_and_the_chain_of_poses():
    second = replace(RESULT, child_id="wide", extrinsic=EXTRINSIC @ EXTRINSIC, intrinsics=lens_of("double_sphere"))
    camera = yaml.safe_load(exported("kalibr", [RESULT, second]))["cam1"]
    assert (camera["camera_model"], camera["intrinsics"]) == ("ds", [-0.2, 0.59, 900, 910, 630, 370])
    assert np.allclose(camera["T_cn_cnm1"] @ EXTRINSIC, np.eye(4))


@pytest.mark.parametrize("model", CAMODOCAL_LENSES)
def test_camodocal(tmp_path, model):
    assert only_lens(tmp_path, CAMODOCAL_LENSES[model]).matches(lens_of(model))
    with pytest.raises(InputError, match="'s1'"):
        only_lens(
            tmp_path, CAMODOCAL_LENSES[model].replace("projection_parameters: {", "projection_parameters: {s1: 0.5, ")
        )


def test_damaged_lens_files_are_read_or_refused(tmp_path):
    files = [text.encode() for text in CAMODOCAL_LENSES.values()]
    files += [exported(to, [replace(RESULT, intrinsics=lens_of("unified"))]) for to in ("opencv", "kalibr", "ros")]

    def read(content):
        imported(saved(tmp_path, content))

    outcomes = [survives(content, read, seed) for content in files for seed in range(60)]
    assert any(outcomes) and not all(outcomes)


@pytest.mark.parametrize("to", ["kitti", "metacar"])
def test_new_intrinsics_replace_those_of_the_base_file(tmp_path, to):
    base = saved(tmp_path, exported(to), "base")
    corrected = exported(to, [REFINED], base=base)
    context = ExchangeContext({"kitti_resolution": "1280x720"} if to == "kitti" else {})
    cameras = imported(saved(tmp_path, corrected), context=context).cameras
    assert np.allclose(cameras["cam2" if to == "kitti" else "front"].intrinsics.matrix, NEW_LENS.matrix)


def test_simone_and_apollo_get_new_intrinsics(tmp_path):
    pose = dict.fromkeys(("x", "y", "z", "roll", "pitch", "yaw"), 0)
    camera = {
        "id": "front",
        "category": "camera",
        "params": {"resolutionWidth": 1280, "resolutionHeight": 720, "horizontalFOV": 60},
    }
    base = saved(tmp_path, json.dumps({"schema": "vehicle", "sensors": [camera | pose]}), "base")
    refined = replace(REFINED, intrinsics=replace(NEW_LENS, distortion=(-0.2, 0.05)))
    assert only_lens(tmp_path, exported("simone", [refined], base=base)).matches(refined.intrinsics)
    files = export([refined], "apollo", ExchangeContext())
    assert only_lens(tmp_path, files["front_intrinsics.yaml"]).matches(refined.intrinsics)


@pytest.mark.parametrize("to", ["launch", "urdf", "autoware", "simone"])
def test_a_format_without_intrinsics_says_that_the_pose_needs_them(to):
    context = ExchangeContext()
    export([REFINED], to, context, RIG if to == "simone" else None)
    assert any("holds only with its new intrinsics" in note for note in context.notes)


@pytest.mark.parametrize(
    ("topic", "changes", "words"),
    [
        ("/front/image_rect", {}, "rectified"),
        ("/front/image_raw", {"binning_x": 2}, "binned"),
        ("/front/image_raw", {"p": np.c_[MATRIX, [-100, 0, 0]].ravel()}, "stereo"),
        ("/front/image_raw", {"distortion_model": "equidistant"}, "undistorted"),
        ("/front/image_raw", {"width": 640}, "resolution"),
    ],
)
def test_a_drivers_calibration_is_replaced_only_by_one_of_the_same_images(topic, changes, words):
    roi = SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0)
    info = {"width": 1280, "height": 720, "roi": roi, "binning_x": 0, "binning_y": 0, "distortion_model": "plumb_bob"}
    info |= {"k": MATRIX.ravel(), "d": [0.1, 0, 0, 0], "r": np.eye(3).ravel(), "p": (MATRIX @ np.eye(3, 4)).ravel()}
    require_replaceable(Camera(topic="/front/image_raw"), SimpleNamespace(**info), NEW_LENS)
    with pytest.raises(InputError, match=words):
        require_replaceable(Camera(topic=topic), SimpleNamespace(**info | changes), NEW_LENS)
