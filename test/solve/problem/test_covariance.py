"""The optimiser, the covariance and the rig's joint problem, on a factor whose true errors are known."""

from dataclasses import dataclass

import numpy as np
import pytest

from multi_sensor_calib.model.bounds import bounds_95
from multi_sensor_calib.model.keys import camera_key, lidar_key
from multi_sensor_calib.model.pose import inverse, local_coordinates, retract, rigid, rotation_from_vector
from multi_sensor_calib.solve.estimate import Estimate, PairProblem
from multi_sensor_calib.solve.methods.rig import solve_jointly
from multi_sensor_calib.solve.problem.blocks import FLAT_POSE, pair_state
from multi_sensor_calib.solve.problem.covariance import Alternative, Marginals, inflated, log_evidence
from multi_sensor_calib.solve.problem.factor import (
    Factor,
    GradientNoise,
    Key,
    PriorFactor,
    RelativePose,
    least_squares,
    pose_residual,
)
from multi_sensor_calib.solve.problem.optimise import Problem, solve
from multi_sensor_calib.solve.problem.state import State

ROOT, SIDE, FRONT = lidar_key("top"), lidar_key("side"), camera_key("front")
REGIONS, FRAMES, SIGMA = 40, 4, 0.01
CLUSTERS = np.array(list(np.ndindex(REGIONS, FRAMES)))


@dataclass(frozen=True, eq=False)
class NoisyPoses(Factor):
    """One direct measurement of a relative pose in each region of each frame."""

    variables: tuple
    reference: np.ndarray
    errors: np.ndarray

    def linearise(self, values):
        residual, jacobian = pose_residual(self.reference, values[0])
        residuals = (residual - self.errors).ravel()
        return least_squares(residuals, np.tile(jacobian, (len(self.errors), 1)), np.full(len(residuals), SIGMA**-2))

    def gradient_noise(self, values):
        residual, jacobian = pose_residual(self.reference, values[0])
        gradients = (residual - self.errors) @ jacobian / SIGMA**2
        return GradientNoise(self.linearise(values).hessian, np.zeros((6, 6)), gradients, CLUSTERS)


def estimate_of(pair, truth, errors, pair_covariance=None):
    own = np.zeros((6, 6)) if pair_covariance is None else pair_covariance
    start = retract(truth, np.full(6, 0.05))
    problem = solve(Problem(pair_state(pair, start, FLAT_POSE), (NoisyPoses((pair,), truth, errors),)))
    covariance = Marginals(problem).of(pair) + own
    return Estimate(
        "", pose=problem.state[pair], covariance=covariance, solved=PairProblem(problem, own, np.zeros((6, 6)))
    )


def noise(random, sigma=SIGMA):
    return sigma * random.normal(size=(len(CLUSTERS), 6))


def random_pose(random):
    return rigid(rotation_from_vector(random.normal(size=3)), random.normal(size=3))


def variances(estimate, truth):
    """The squared error, and the variance that is stated for it."""
    return (local_coordinates(estimate.pose, truth) ** 2).sum(), np.trace(estimate.covariance)


@pytest.mark.parametrize("shared_by_region", [0, 2])
def test_the_covariance_is_right_whether_or_not_errors_repeat_in_every_frame(shared_by_region):
    random, trials = np.random.default_rng(0), []
    for _ in range(60):
        truth, shared = random_pose(random), shared_by_region * noise(random)[CLUSTERS[:, 0]]
        trials.append(variances(estimate_of(RelativePose(ROOT, FRONT), truth, noise(random) + shared), truth))
    assert np.divide(*np.mean(trials, 0)) == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_the_joint_problem_measures_how_far_a_cameras_pairs_share_their_errors(correlation):
    random, trials, gains = np.random.default_rng(1), [], []
    for _ in range(40):
        truth, shared = {ROOT: np.eye(4), SIDE: random_pose(random), FRONT: random_pose(random)}, noise(random)
        estimates = {}
        for parent, child in ((ROOT, SIDE), (ROOT, FRONT), (SIDE, FRONT)):
            errors = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * noise(random)
            errors = errors if child == FRONT else noise(random, SIGMA / 20)
            pair = RelativePose(parent, child)
            estimates[pair] = estimate_of(pair, inverse(truth[parent]) @ truth[child], errors)
        joint = solve_jointly(ROOT, truth, estimates)[FRONT]
        trials.append(variances(joint, truth[FRONT]))
        gains.append(np.trace(joint.covariance) / np.trace(estimates[ROOT, FRONT].covariance))
    assert np.divide(*np.mean(trials, 0)) == pytest.approx(1, rel=0.2)
    assert np.mean(gains) > 0.85 if correlation else np.mean(gains) < 0.75


def test_a_pair_with_a_large_systematic_error_counts_less_and_a_chain_keeps_that_error():
    random, bias = np.random.default_rng(2), np.r_[0, 0, 0, 0.1, 0, 0]
    truth = {ROOT: np.eye(4), SIDE: random_pose(random), FRONT: random_pose(random)}
    pairs = [RelativePose(ROOT, SIDE), RelativePose(SIDE, FRONT), RelativePose(ROOT, FRONT)]
    estimates = {
        pair: estimate_of(pair, inverse(truth[pair.parent]) @ truth[pair.child], noise(random)) for pair in pairs
    }
    biased = inverse(truth[SIDE]) @ retract(truth[FRONT], bias)
    estimates[pairs[1]] = estimate_of(pairs[1], biased, noise(random), np.outer(bias, bias))
    assert np.abs(local_coordinates(truth[FRONT], solve_jointly(ROOT, truth, estimates)[FRONT].pose)).max() < 0.004
    del estimates[pairs[2]]
    chained = solve_jointly(ROOT, truth, estimates)[FRONT]
    assert np.allclose(chained.pose, estimates[pairs[0]].pose @ estimates[pairs[1]].pose, atol=2e-4)
    assert bounds_95(chained.covariance)[1] == pytest.approx(0.196, rel=0.02)


def test_the_evidence_of_a_linear_problem_is_its_marginal_likelihood():
    key, measured = Key("x"), np.array([3.0])
    for prior_sigma in (0.5, 2, 20):
        state = State().with_block(key, np.zeros(1), [prior_sigma])
        problem = solve(Problem(state, (PriorFactor((key,), measured, np.eye(1)),)))
        variance = 1 + prior_sigma**2
        assert log_evidence(problem) == pytest.approx(-(9 / variance + np.log(variance)) / 2)


@pytest.mark.parametrize("seed", range(10))
def test_inflated_bounds_reach_every_alternative_and_never_shrink(seed):
    random = np.random.default_rng(seed)
    root, steps = 0.01 * random.normal(size=(6, 6)), 0.1 * random.normal(size=(3, 6))
    covariance = inflated(root @ root.T, map(Alternative, steps))
    assert np.linalg.eigvalsh(covariance - root @ root.T)[0] > -1e-12
    farthest = np.linalg.norm(steps.reshape(3, 2, 3), axis=2).max(0) * [180 / np.pi, 1]
    assert (np.array(bounds_95(covariance)) > 0.98 * farthest).all()
