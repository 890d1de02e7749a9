import numpy as np
import pytest

from multi_sensor_calib import InputError, Result
from multi_sensor_calib.model.keys import CAMERA, LIDAR
from multi_sensor_calib.model.pose import inverse, local_coordinates, retract, rigid, rotation_from_xyzw
from multi_sensor_calib.model.relate import transform_between
from multi_sensor_calib.model.result import Quality

DEVIATIONS = np.array([0.001, 0.003, 0.002, 0.002, 0.001, 0.004])


def result(child, pose, pair_type="0_1", **quality):
    return Result("1", child, pose, Quality("scene", **quality), 0, pair_type)


def poses(seed):
    rng = np.random.default_rng(seed)
    return [rigid(rotation_from_xyzw(rng.normal(size=4)), 2 * rng.normal(size=3)) for _ in range(2)]


@pytest.mark.parametrize("seed", range(3))
def test_camera_to_camera_has_the_covariance_that_sampling_gives(seed):
    (a, b), rng = poses(seed), np.random.default_rng(seed)
    results = [result(name, pose, covariance=np.diag(DEVIATIONS**2)) for name, pose in (("a", a), ("b", b))]
    relation = transform_between(results, "a", "b")
    assert np.allclose(relation.pose, inverse(a) @ b)
    steps = rng.normal(size=(400, 2, 6)) * DEVIATIONS
    errors = np.array([local_coordinates(relation.pose, inverse(retract(a, x)) @ retract(b, y)) for x, y in steps])
    assert np.mean((errors @ np.linalg.inv(relation.covariance) * errors).sum(1)) == pytest.approx(6, rel=0.1)


def test_bounds_serve_where_there_is_no_covariance():
    a, b = poses(0)
    results = [result("a", a, rotation_deg=0.2, translation_m=0.05), result("b", b, "1_1")]
    assert transform_between(results, "1", "a").bounds == pytest.approx((0.2, 0.05))
    assert transform_between(results, "b", "a").bounds is None


def test_an_id_that_two_sensors_share():
    a, b = poses(1)
    results = [result("1", a), result("b", b)]
    assert np.allclose(transform_between(results, "1", "1").pose, a)
    assert np.allclose(transform_between(results, "1", "1", CAMERA, LIDAR).pose, inverse(a))
    with pytest.raises(InputError, match="both a camera and a LiDAR"):
        transform_between(results, "1", "b")


@pytest.mark.parametrize(("child", "words"), [("failed", "no passed results join"), ("other", "sensor 'other'")])
def test_sensors_that_no_result_places_are_named(child, words):
    with pytest.raises(InputError, match=words):
        transform_between([result("a", np.eye(4)), result("failed", None)], "a", child)
