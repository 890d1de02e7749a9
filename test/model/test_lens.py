import cv2
import numpy as np
import pytest

from multi_sensor_calib import InputError, Intrinsics
from multi_sensor_calib.model.lens_errors import DISTORTION, FOCAL, PROFILE, corner_stretch, with_error
from multi_sensor_calib.model.lenses import LENS_MODELS

K = np.array([[900.0, 0, 640], [0, 910, 500], [0, 0, 1]])
LENSES = {
    "plumb_bob": (-0.2, 0.05, 0.002, -0.001, 0.01),
    "rational_polynomial": (0.5, 0.1, 0.001, 0.002, 0.01, 0.8, 0.2, 0.03),
    "equidistant": (-0.05, 0.01, -0.004, 0.0003),
    "thin_prism": (0.5, 0.1, 0.001, 0.002, 0.01, 0.8, 0.2, 0.03, 0.002, -0.001, -0.003, 0.0005),
    "tilted_sensor": (0.5, 0.1, 0.001, 0.002, 0.01, 0.8, 0.2, 0.03, 0.002, -0.001, -0.003, 0.0005, 0.04, -0.07),
}
WIDE_LENSES = {
    "unified": (1.7, -0.1, 0.3, 0.001, -0.002),
    "double_sphere": (-0.2, 0.59),
    "eucm": (0.63, 1.05),
    "equirectangular": (),
}
POINTS = np.random.default_rng(2).uniform([-3, -2, 4], [3, 2, 20], (300, 3))


@pytest.mark.parametrize("model", LENSES)
def test_projection_agrees_with_opencv_and_unprojection_undoes_it(model):
    lens, zero = Intrinsics((1280, 1024), K, LENSES[model], model), np.zeros(3)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    expected = project(POINTS[:, None], zero, zero, K, np.array(LENSES[model]))[0].reshape(-1, 2)
    assert np.allclose(lens.project(POINTS), expected, atol=1e-6)
    assert np.allclose(lens.unproject(expected), POINTS / np.linalg.norm(POINTS, axis=1)[:, None], atol=1e-6)


def test_a_fisheye_sees_behind_its_own_plane():
    lens, ray = Intrinsics((1280, 1024), K * [[0.3], [0.3], [1]], (), "equidistant"), np.array([0.995, 0, -0.0998])
    assert np.allclose(lens.unproject(lens.project(ray)), ray, atol=1e-4)


def test_points_past_the_fold_of_the_polynomial_are_not_seen():
    lens = Intrinsics((1280, 1024), K, (-0.3,))
    assert np.isnan(lens.project(np.array([[1.8, 0, 1], [0, 0, -1]]))).all()


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"model": "eucm"}, "needs its distortion: alpha beta"),
        ({"model": "double_sphere", "distortion": (0.6, -0.2)}, "alpha must be 0 to 1"),
        ({"matrix": K.T}, "transposed"),
        ({"matrix": K * np.nan}, "intrinsic"),
        ({"distortion": [0.1] * 8}, "plumb_bob"),
        ({"resolution": (10**6, 10**6)}, "resolution"),
        ({"model": "omni"}, "omni"),
    ],
)
def test_bad_intrinsics_are_refused_by_name(change, word):
    with pytest.raises(InputError, match=word):
        Intrinsics(**{"resolution": (1280, 1024), "matrix": K} | change)


def published_projection(model, points):
    """The normalised coordinates, by the formulas in Cartesian form of each model's paper."""
    (x, y, z), distance = points.T, np.linalg.norm(points, axis=1)
    if model == "equirectangular":
        return np.c_[np.arctan2(x, z), np.arcsin(y / distance)]
    if model == "unified":
        xi, *radtan = WIDE_LENSES[model]
        shifted = np.c_[x, y, z + xi * distance][:, None]
        return cv2.projectPoints(shifted, np.zeros(3), np.zeros(3), np.eye(3), np.array(radtan))[0][:, 0]
    if model == "eucm":
        alpha, beta = WIDE_LENSES[model]
        return np.c_[x, y] / (alpha * np.sqrt(beta * (x * x + y * y) + z * z) + (1 - alpha) * z)[:, None]
    xi, alpha = WIDE_LENSES[model]
    shifted = xi * distance + z
    return np.c_[x, y] / (alpha * np.sqrt(x * x + y * y + shifted**2) + (1 - alpha) * shifted)[:, None]


def test_every_model_is_tested():
    assert LENS_MODELS.keys() == LENSES.keys() | WIDE_LENSES.keys()


@pytest.mark.parametrize("model", WIDE_LENSES)
def test_wide_models_follow_their_papers_to_past_a_right_angle(model):
    lens, rays = Intrinsics((1280, 1024), K, WIDE_LENSES[model], model), np.random.default_rng(0).normal(size=(500, 3))
    rays /= np.linalg.norm(rays, axis=1)[:, None]
    rays = rays[rays[:, 2] > np.cos(np.radians(100))]
    expected = published_projection(model, rays) @ K[:2, :2] + K[:2, 2]
    assert np.allclose(lens.project(3 * rays), expected, atol=1e-6)
    assert np.allclose(lens.unproject(expected), rays, atol=1e-5)


@pytest.mark.parametrize("model", [*LENSES, "unified", "double_sphere", "eucm"])
def test_each_error_of_the_intrinsics_means_the_same_in_every_model(model):
    lens = Intrinsics((1280, 1024), K, (LENSES | WIDE_LENSES)[model], model)
    longer, wider, reshaped = (with_error(lens, which, 0.002) for which in (FOCAL, DISTORTION, PROFILE))
    focal_lengths = [one.focal_length / lens.focal_length for one in (longer, wider, reshaped)]
    assert focal_lengths == pytest.approx([1.002, 1, 1])
    assert [corner_stretch(lens, one) for one in (longer, wider, reshaped)] == pytest.approx([0, 0.002, 0], abs=1e-4)


@pytest.mark.parametrize("model", LENS_MODELS)
def test_a_typical_lens_has_the_focal_length_that_was_asked_for(model):
    lens = Intrinsics.uncalibrated((2048, 1024), model).with_focal_length(400)
    assert lens.project(np.array([1e-4, 0, 1])) == pytest.approx([1023.5 + 0.04, 511.5], abs=1e-6)


def test_an_uncalibrated_camera_projects_nothing_and_a_panorama_needs_only_its_resolution():
    with pytest.raises(InputError, match="--refine-intrinsics"):
        Intrinsics.uncalibrated((1280, 1024)).project(POINTS)
    panorama = Intrinsics.uncalibrated((2048, 1024), "equirectangular")
    assert panorama.project(np.array([[1.0, 0, 0], [-1, -1, 0]])) == pytest.approx(
        np.array([[1535.5, 511.5], [511.5, 255.5]])
    )
