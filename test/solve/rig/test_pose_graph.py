import numpy as np
import pytest

from multi_sensor_calib.model.bounds import bounds_95
from multi_sensor_calib.model.keys import camera_key, lidar_key
from multi_sensor_calib.model.pose import distance, inverse, retract, rigid, rotation_from_xyzw
from multi_sensor_calib.solve.initialise.pose_graph import solve_pose_graph
from multi_sensor_calib.solve.problem.covariance import inflated
from multi_sensor_calib.solve.problem.factor import RelativePose

ROOT, LEFT, RIGHT, FRONT = *map(lidar_key, ("top", "left", "right")), camera_key("top")
LOOP = [(ROOT, LEFT), (ROOT, RIGHT), (LEFT, RIGHT)]
ALL = [*LOOP, (ROOT, FRONT), (LEFT, FRONT), (RIGHT, FRONT)]


def measured(seed, pairs, knocked=None):
    """The true poses, and each pair's noisy pose with its covariance."""
    rng = np.random.default_rng(seed)
    truth = {key: rigid(rotation_from_xyzw(rng.normal(size=4)), rng.normal(size=3)) for key in (LEFT, RIGHT, FRONT)}
    truth[ROOT], edges = np.eye(4), {}
    for parent, child in pairs:
        sigmas = np.repeat([0.001, 0.01], 3) * rng.uniform(0.7, 1.4, 6) * (1 if child == FRONT else 0.3)
        error = rng.normal(size=6) * sigmas + [0, 0, 0, 0.5 * ((parent, child) == knocked), 0, 0]
        edges[RelativePose(parent, child)] = retract(inverse(truth[parent]) @ truth[child], error), np.diag(sigmas**2)
    return truth, edges


def test_a_lone_edge_is_kept_as_it_is():
    _, edges = measured(0, [(ROOT, FRONT)])
    assert np.allclose(solve_pose_graph(ROOT, edges).poses[FRONT], edges[ROOT, FRONT][0], atol=1e-12)


def test_edges_are_followed_either_way_and_unreached_sensors_are_left_out():
    truth, edges = measured(1, [(ROOT, FRONT), (LEFT, FRONT)])
    assert distance(solve_pose_graph(ROOT, edges).poses[LEFT], truth[LEFT])[1] < 0.1
    del edges[ROOT, FRONT]
    assert list(solve_pose_graph(ROOT, edges).poses) == [ROOT]


@pytest.mark.parametrize("knocked", ALL)
def test_an_edge_that_disagrees_is_left_out(knocked):
    truth, edges = measured(3, ALL, knocked)
    graph = solve_pose_graph(ROOT, edges)
    assert list(graph.rejected) == [knocked]
    assert all(distance(pose, truth[key])[1] < 0.04 for key, pose in graph.poses.items())


@pytest.mark.parametrize("knocked", [(ROOT, FRONT), (LEFT, FRONT)])
def test_where_the_wrong_edge_cannot_be_told_the_bounds_cover_both_answers(knocked):
    graph = solve_pose_graph(ROOT, measured(4, [(ROOT, LEFT), (ROOT, FRONT), (LEFT, FRONT)], knocked)[1])
    bounds = {key: bounds_95(inflated(np.zeros((6, 6)), graph.alternatives[key]))[1] for key in (FRONT, LEFT)}
    assert bounds[FRONT] > 0.45
    assert bounds[LEFT] < 0.02
