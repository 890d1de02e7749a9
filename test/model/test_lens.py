import cv2
import numpy as np
import pytest

from multi_sensor_calib import InputError, Intrinsics

K = np.array([[900.0, 0, 640], [0, 910, 500], [0, 0, 1]])
LENSES = {
    "plumb_bob": (-0.2, 0.05, 0.002, -0.001, 0.01),
    "rational_polynomial": (0.5, 0.1, 0.001, 0.002, 0.01, 0.8, 0.2, 0.03),
    "equidistant": (-0.05, 0.01, -0.004, 0.0003),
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
        ({"matrix": np.zeros(9)}, "uncalibrated"),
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
