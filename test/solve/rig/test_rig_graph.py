import numpy as np
import pytest

from multi_sensor_calib.model.keys import camera_key, lidar_key
from multi_sensor_calib.model.pose import distance, inverse, local_coordinates, retract, rigid, rotation_from_xyzw
from multi_sensor_calib.solve.rig.graph import Edge, solve_tree

ROOT, LEFT, RIGHT, FRONT = *map(lidar_key, ("top", "left", "right")), camera_key("top")
LOOP = [(ROOT, LEFT), (ROOT, RIGHT), (LEFT, RIGHT)]
ALL = [*LOOP, (ROOT, FRONT), (LEFT, FRONT), (RIGHT, FRONT)]


def measured(seed, pairs, knocked=None):
    rng = np.random.default_rng(seed)
    truth = {key: rigid(rotation_from_xyzw(rng.normal(size=4)), rng.normal(size=3)) for key in (LEFT, RIGHT, FRONT)}
    truth[ROOT], edges = np.eye(4), []
    for parent, child in pairs:
        deviations = np.repeat([0.001, 0.01], 3) * rng.uniform(0.7, 1.4, 6) * (1 if child == FRONT else 0.3)
        error = rng.normal(size=6) * deviations + [0, 0, 0, 0.5 * ((parent, child) == knocked), 0, 0]
        edges.append(Edge(parent, child, retract(inverse(truth[parent]) @ truth[child], error), np.diag(deviations**2)))
    return truth, edges


def test_a_lone_edge_is_kept_as_it_is():
    _, [edge] = measured(0, [(ROOT, FRONT)])
    relation = solve_tree(ROOT, [edge]).relations[FRONT]
    assert np.allclose(relation.pose, edge.pose, atol=1e-12)
    assert np.allclose(relation.covariance, edge.covariance, atol=1e-12)


def test_edges_are_followed_either_way_and_unreached_sensors_are_left_out():
    truth, edges = measured(1, [(ROOT, FRONT), (LEFT, FRONT)])
    assert distance(solve_tree(ROOT, edges).relations[LEFT].pose, truth[LEFT])[1] < 0.1
    assert list(solve_tree(ROOT, edges[1:]).relations) == [ROOT]


def test_loops_bring_poses_nearer_the_truth_and_the_covariance_is_right():
    joint, direct, surprises = [], [], []
    for seed in range(60):
        truth, edges = measured(seed, LOOP)
        relation = solve_tree(ROOT, edges).relations[LEFT]
        error = local_coordinates(truth[LEFT], relation.pose)
        joint.append(np.linalg.norm(error[3:]))
        direct.append(distance(edges[0].pose, truth[LEFT])[1])
        surprises.append(error @ np.linalg.solve(relation.covariance, error))
    assert np.mean(joint) < 0.92 * np.mean(direct)
    assert np.mean(surprises) == pytest.approx(6, rel=0.2)


def test_a_cameras_edges_do_not_count_as_independent():
    _, edges = measured(2, ALL)
    spread = np.trace(solve_tree(ROOT, edges).relations[FRONT].covariance)
    assert 0.6 < spread / np.mean([np.trace(edge.covariance) for edge in edges[3:]]) < 1


@pytest.mark.parametrize("knocked", ALL)
def test_an_edge_that_disagrees_is_left_out(knocked):
    truth, edges = measured(3, ALL, knocked)
    tree = solve_tree(ROOT, edges)
    assert [(edge.parent, edge.child) for edge in tree.left_out] == [knocked]
    assert all(distance(relation.pose, truth[key])[1] < 0.04 for key, relation in tree.relations.items())


@pytest.mark.parametrize("knocked", [(ROOT, FRONT), (LEFT, FRONT)])
def test_where_the_wrong_edge_cannot_be_told_the_bounds_cover_both_answers(knocked):
    relations = solve_tree(ROOT, measured(4, [(ROOT, LEFT), (ROOT, FRONT), (LEFT, FRONT)], knocked)[1]).relations
    assert relations[FRONT].bounds[1] > 0.45
    assert relations[LEFT].bounds[1] < 0.02
