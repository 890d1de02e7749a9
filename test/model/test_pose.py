import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from multi_sensor_calib.model import pose
from multi_sensor_calib.model.bounds import radius_95
from multi_sensor_calib.model.errors import InputError

RANDOM = np.random.default_rng(1)
ROTATIONS = [
    *Rotation.random(40, random_state=1),
    Rotation.identity(),
    Rotation.from_rotvec([np.pi, 0, 0]),
    Rotation.from_euler("xyz", [0.3, np.pi / 2, 1.0]),
]
POSES = [pose.rigid(r.as_matrix(), RANDOM.normal(size=3)) for r in ROTATIONS]


def test_every_form_of_a_rotation_means_what_scipy_means():
    for rotation in ROTATIONS:
        matrix = rotation.as_matrix()
        assert np.allclose(Rotation.from_quat(pose.quaternion_xyzw(matrix)).as_matrix(), matrix)
        assert np.allclose(Rotation.from_rotvec(pose.rotation_vector(matrix)).as_matrix(), matrix)
        assert np.allclose(Rotation.from_euler("xyz", pose.rpy(matrix)).as_matrix(), matrix)
        assert np.allclose(pose.rotation_from_xyzw(rotation.as_quat()), matrix)
        assert np.allclose(pose.rotation_from_vector(rotation.as_rotvec()), matrix)
        assert np.allclose(pose.rotation_from_rpy(*pose.rpy(matrix)), matrix)


def test_group_laws():
    points, small = RANDOM.normal(size=(5, 3)), 1e-6 * RANDOM.normal(size=6)
    for a, b in zip(POSES, POSES[::-1], strict=True):
        assert np.allclose(a @ pose.inverse(a), np.eye(4))
        assert np.allclose(pose.transform(a @ b, points), pose.transform(a, pose.transform(b, points)))
        assert np.allclose(pose.retract(a, pose.local_coordinates(a, b)), b)
        assert np.allclose(pose.retract(np.eye(4), pose.adjoint(a) @ small) @ a, pose.retract(a, small), 0, 1e-10)


@pytest.mark.parametrize("bad", [np.diag([1, 1, -1, 1]), np.zeros((4, 4)), POSES[0].T, np.full(16, np.nan), [1, 2]])
def test_a_bad_pose_is_refused_by_name(bad):
    with pytest.raises(InputError, match="mount"):
        pose.checked_pose(bad, "mount")


def test_a_rounded_pose_is_made_exact():
    rotation = pose.checked_pose(POSES[0].round(3), "mount")[:3, :3]
    assert np.allclose(rotation @ rotation.T, np.eye(3), 0, 1e-12)


@pytest.mark.parametrize("sigmas", [(1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0.5, 0.3), (3, 0.2, 1)])
def test_the_95_percent_radius_matches_sampling(sigmas):
    lengths = np.linalg.norm(RANDOM.normal(size=(200_000, 3)) * sigmas, axis=1)
    assert radius_95(np.diag(np.square(sigmas))) == pytest.approx(np.percentile(lengths, 95), rel=0.02)
