"""The whole rig: the factors of all measured pairs in one problem, which gives each sensor's pose against the root."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...model.keys import SensorKey, lidar_key
from ...model.lens_errors import FOCAL
from ...model.pose import inverse, poses_from, step_size
from ..estimate import Estimate
from ..frontend.sensor_data import SensorData
from ..initialise.pose_graph import Edges, PoseGraph, Poses, solve_pose_graph
from ..problem import (
    Factor,
    Key,
    Marginals,
    PriorFactor,
    Problem,
    RelativePose,
    State,
    extrinsic,
    inflated,
    pair_bias,
    solve,
)
from ..problem.blocks import rig_state
from ..problem.lens_uncertainty import RefinedLens

Estimates = Mapping[RelativePose, Estimate]


def solve_rig(data: SensorData, estimates: Estimates) -> dict[SensorKey, Estimate]:
    """Return the estimate of T_root_child for each camera, and then for each further LiDAR."""
    root = lidar_key(data.rig.root)
    graph, solved = solve_pose_graph(root, usable_edges(data, estimates)), dict[SensorKey, Estimate]()
    for pairs in _independent_parts(root, graph.used):
        if len(pairs) == 1:  # its own problem, which is solved already, is the whole of this part
            solved[pairs[0].child] = estimates[pairs[0]]
        else:
            solved |= solve_jointly(root, graph.poses, {pair: estimates[pair] for pair in pairs})
    results = {}
    for child in data.rig.children:
        if child in solved:
            results[child] = _with_rejections(child, solved[child], graph)
        else:
            results[child] = _veto(data, estimates, child) or estimates[RelativePose(root, child)]
    return results


def usable_edges(data: SensorData, estimates: Estimates) -> Edges:
    """Return the pairs that are unambiguous, however wide their bounds: together with others they may be enough."""
    return {
        pair: (estimate.pose, estimate.covariance)
        for pair, estimate in estimates.items()
        if estimate.pose is not None and estimate.covariance is not None and estimate.is_determined
        if not estimate.reason and not any(_veto(data, estimates, sensor) for sensor in pair)
    }


def solve_jointly(root: SensorKey, poses: Poses, estimates: Estimates) -> dict[SensorKey, Estimate]:
    """Solve all these pairs' factors together, starting from rough poses T_root_sensor."""
    sensors = list(dict.fromkeys(sensor for pair in estimates for sensor in pair))
    state, factors = rig_state(root, {sensor: poses[sensor] for sensor in sensors}), list[Factor]()
    shared: dict[SensorKey, list[np.ndarray]] = {sensor: [] for sensor in sensors}
    for pair, estimate in estimates.items():
        assert estimate.solved is not None and estimate.pose is not None
        own, bias = estimate.solved.problem.state, pair_bias(pair)
        # A block that is there already is shared, such as an extrinsic or a camera's intrinsics.
        new_priors = {key: prior for key, prior in own.priors.items() if key not in state.values}
        state = State({**own.values, **state.values}, {**state.priors, **new_priors})
        # The bias starts where it leaves the pair's factor at that pair's own optimum.
        state = state.with_block(bias, inverse(state[pair]) @ own[pair], [0])
        # A factor is surer of itself in some directions than its covariance allows. A looser bias makes up for that.
        systematic = estimate.solved.pair_covariance + 1e-12 * np.eye(6)
        information = np.linalg.inv(systematic + Marginals(estimate.solved.problem).excess(pair))
        prior = PriorFactor((bias,), inverse(estimate.pose) @ own[pair], information, systematic)
        state = State(state.values, {**state.priors, bias: prior})
        factors += estimate.solved.problem.factors
        shared[pair.child].append(estimate.solved.sensor_covariance)
    problem = solve(Problem(state, tuple(factors)), rounds=3)
    marginals, solved = Marginals(problem), {}
    for sensor in (sensor for sensor in sensors if sensor != root):
        pairs = [pair for pair in estimates if pair.child == sensor] or [pair for pair in estimates if sensor in pair]
        covariance = marginals.of(extrinsic(sensor)) + max(shared[sensor], key=np.trace, default=0)
        merged = _merged(root, sensor, {pair: estimates[pair] for pair in pairs})
        if merged.refined_lens:
            merged = replace(merged, refined_lens=_joint_lens(merged.refined_lens, problem.state, sensor))
        solved[sensor] = replace(merged, pose=problem.state[extrinsic(sensor)], covariance=covariance)
    return solved


def _joint_lens(lens: RefinedLens, state: State, camera: SensorKey) -> RefinedLens:
    """Return an estimated lens with its errors in the joint state: a scene's, or else a board's focal length."""
    errors = lens.errors.copy()
    errors[FOCAL] = state.values.get(Key("focal_length", (camera,)), errors[FOCAL : FOCAL + 1]).item()
    return lens._replace(errors=state.values.get(Key("intrinsics", (camera,)), errors))


def _independent_parts(root: SensorKey, pairs: list[RelativePose]) -> list[list[RelativePose]]:
    """Return the pairs in groups that share no sensor but the fixed root, and so no unknown."""
    links = [(pair.parent, pair.child, np.eye(4)) for pair in pairs if pair.parent != root]
    groups = dict.fromkeys(frozenset(poses_from(links, pair.child)) for pair in pairs)
    return [[pair for pair in pairs if pair.child in group] for group in groups]


def _veto(data: SensorData, estimates: Estimates, sensor: SensorKey) -> Estimate | None:
    """Return the failure of a sensor whose data is bad or whose description is wrong, whatever its other pairs say."""
    if fault := data.fault(sensor):
        camera_method = "board" if data.rig.settings.needs_board else "scene"
        return Estimate("lidar" if sensor.is_lidar else camera_method, reason=fault, wants_more=False)
    faulty = {pair: estimate for pair, estimate in estimates.items() if estimate.contradicts_description}
    blamed = {pair.child for pair in faulty}  # a LiDAR that moved also spoils the pairs of which it is the parent
    return next((one for pair, one in faulty.items() if pair.child == sensor and pair.parent not in blamed), None)


def _merged(root: SensorKey, sensor: SensorKey, estimates: Estimates) -> Estimate:
    """Return the estimate of the sensor's first pair, with the frames and assumptions of all its pairs."""
    (first_pair, first), *_ = estimates.items()
    partners = [pair.parent if pair.child == sensor else pair.child for pair in estimates]
    assumptions = [assumption for estimate in estimates.values() for assumption in estimate.assumptions]
    if partners != [root]:
        assumptions.append(f"the rig is rigid: this sensor was measured against {' and '.join(map(str, partners))}")
    if partners[0] != root:  # the offset is against another sensor's clock
        first = replace(first, time_offset_s=None, time_offset_bound_s=None)
    profiles = first.profiles if first_pair.child == sensor else ()  # they run along the child's axes
    frames = dict.fromkeys(index for estimate in estimates.values() for index in estimate.frames)
    return replace(first, assumptions=tuple(dict.fromkeys(assumptions)), frames=tuple(frames), profiles=profiles)


def _with_rejections(sensor: SensorKey, estimate: Estimate, graph: PoseGraph) -> Estimate:
    """Warn of the sensor's rejected pairs. Where another pair might be the wrong one, the bounds reach that answer."""
    assert estimate.covariance is not None
    warnings = list(estimate.warnings)
    for pair, residual in graph.rejected.items():
        if sensor in pair:
            degrees, metres = step_size(residual)
            warnings.append(
                f"the measurement of {pair.child} against {pair.parent} was left out: it is "
                f"{degrees:.2f}° and {metres:.3f} m from what the other pairs give"
            )
    covariance = inflated(estimate.covariance, graph.alternatives.get(sensor, []))
    return replace(estimate, covariance=covariance, warnings=tuple(warnings))
