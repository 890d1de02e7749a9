"""Every factor's gradient against central differences of its cost, along every axis of every block."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from held_frames import held
from solve.scenes import SMALL_LENS, edge_alignment, with_camera

from multi_sensor_calib import Lidar, Rig, Settings
from multi_sensor_calib.model.keys import camera_key, lidar_key
from multi_sensor_calib.model.pose import retract, rigid, rotation_from_vector
from multi_sensor_calib.simulation import LidarModel, Scenario, demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount
from multi_sensor_calib.solve.frontend.board import outline, pattern
from multi_sensor_calib.solve.frontend.board.returns import LOG_HALF_SIDES, POSE, BoardReturnsFactor
from multi_sensor_calib.solve.frontend.camera import CameraFrontend
from multi_sensor_calib.solve.frontend.edges.image_edges import MIDDLE, ZERO
from multi_sensor_calib.solve.frontend.lidar import LidarFrontend
from multi_sensor_calib.solve.frontend.sensor_data import SensorData
from multi_sensor_calib.solve.methods.board import measure_boards
from multi_sensor_calib.solve.options import SolverOptions
from multi_sensor_calib.solve.problem.blocks import SceneBlocks, rig_state
from multi_sensor_calib.solve.problem.board_blocks import LIKELY_FAULTS, BoardBlocks
from multi_sensor_calib.solve.problem.edges.alignment import Hypothesis
from multi_sensor_calib.solve.problem.edges.deskew import Deskew
from multi_sensor_calib.solve.problem.factor import Key, PriorFactor, RelativePose
from multi_sensor_calib.solve.problem.factors.point_to_plane import CloudPair
from multi_sensor_calib.solve.problem.factors.reprojection import ReprojectionFactor, parameters_of
from multi_sensor_calib.solve.problem.lidar_blocks import lidar_problem
from multi_sensor_calib.solve.problem.optimise import Problem
from multi_sensor_calib.solve.problem.state import State, pair_bias


def assert_gradient(problem, blocks, step_in_sigmas=0.1, tolerance=0.002):
    """Only the factors count, not the priors. Each axis is compared in units of the curvature along it."""
    state = problem.state

    def factors_alone(step):
        moved = Problem(state.retract(step), problem.factors)
        whole, priors = moved.linearise(), Problem(moved.state, ()).linearise()
        return [own - prior for own, prior in zip(whole, priors, strict=True)]

    _, gradient, hessian = factors_alone(np.zeros(state.size))
    assert sorted(key.quantity for key in state.columns) == sorted(blocks)
    sigmas = 1 / np.sqrt(np.diag(problem.linearise().hessian))
    steps = np.diag(step_in_sigmas * sigmas)
    numerical = np.array([factors_alone(step)[0] - factors_alone(-step)[0] for step in steps]) / (2 * step_in_sigmas)
    for key, columns in state.columns.items():
        size = np.abs(numerical[columns]).max()
        assert size > 0, key
        assert np.abs(numerical - gradient * sigmas)[columns].max() < tolerance * size, key
    assert np.linalg.eigvalsh(hessian * np.outer(sigmas, sigmas))[0] > -1e-6


def disturbed(problem, sigmas):
    """The problem away from its minimum, by about that many of each axis's standard deviations."""
    step = np.random.default_rng(0).normal(size=problem.state.size) / np.sqrt(np.diag(problem.linearise().hessian))
    return Problem(problem.state.retract(sigmas * step), problem.factors)


@pytest.mark.parametrize("seed", range(5))
def test_priors_and_relative_poses(seed):
    random, sensors = np.random.default_rng(seed), [lidar_key("root"), lidar_key("side"), camera_key("front")]
    poses = {key: rigid(rotation_from_vector(random.normal(size=3)), random.normal(size=3)) for key in sensors}
    pair, vector, root = RelativePose(*sensors[1:]), Key("vector"), random.normal(size=(6, 6))
    state = rig_state(sensors[0], poses).with_block(vector, random.normal(size=2), [1, 1])
    state = state.with_block(pair_bias(pair), retract(np.eye(4), 0.3 * random.normal(size=6)), np.ones(6))
    on_pose = PriorFactor((pair,), retract(state[pair], 0.1 * random.normal(size=6)), 1e4 * root @ root.T)
    problem = Problem(state, (on_pose, PriorFactor((vector,), np.zeros(2), np.diag([4.0, 9.0]))))
    assert_gradient(problem, ["extrinsic", "extrinsic", "pair bias", "vector"])


def test_edge_alignment():
    """Real maps are rough at the scale of any usable step, so each is replaced by a ramp of its own."""
    scenario = Scenario(speed=(3, 12), lidars={"top": LidarModel(point_times=True)})
    simulation = simulate(with_camera(demo_rig(), intrinsics=SMALL_LENS), 3, 4, scenario)
    frames = held(simulation)
    frames[2:] = [replace(frame, neighbours={}) for frame in frames[2:]]
    alignment = edge_alignment(simulation.rig, frames).in_view(simulation.truth["front"], np.radians(-4))
    blocks = SceneBlocks(alignment.pair, SolverOptions(), estimates_offset=True, heading=0.3, readout_prior=(0, 0.03))
    start = Hypothesis(simulation.truth["front"], Deskew("point times", 0.002, readout=0.01), 0)
    problem = blocks.problem(alignment.with_rows(start), start, MIDDLE, np.ones((4, 2)))
    random = np.random.default_rng(2)  # with some, the ramps nearly cancel along one axis
    for maps in alignment.images.maps:
        rows, columns = np.indices(maps.shape[1:3]) - np.reshape(maps.shape[1:3], (2, 1, 1)) // 2
        for frame, direction in np.ndindex(len(maps), 4):
            ramp = (rows, columns)[direction % 2] * random.choice((-1, 1))
            maps[frame, :, :, direction] = np.clip(ZERO + ramp, 0, 255)
    quantities = [
        "extrinsic",
        "intrinsics",
        "beam divergence",
        "time offset",
        "sweep period",
        "readout time",
        "velocities",
    ]
    assert_gradient(disturbed(problem, 1), quantities, step_in_sigmas=1, tolerance=0.02)


@pytest.mark.parametrize(("model", "distortion"), [("plumb_bob", (-0.2, 0.05, 0.002)), ("double_sphere", (-0.2, 0.6))])
def test_reprojection(model, distortion):
    random, lens = np.random.default_rng(0), replace(SMALL_LENS, model=model, distortion=distortion)
    grid, boards = np.tile(np.c_[np.indices((6, 5)).reshape(2, -1).T - 2.5, np.zeros(30)], (5, 1)), np.arange(150) // 30
    poses = np.array(
        [rigid(rotation_from_vector(0.3 * random.normal(size=3)), [*random.normal(size=2), 12]) for _ in range(5)]
    )
    points = (poses[boards, :3, :3] @ grid[..., None])[..., 0] + poses[boards, :3, 3]
    key, pixels = Key("lens"), lens.project(points) + 0.1 * random.normal(size=(150, 2))
    state = State().with_block(key, parameters_of(lens), np.ones(4 + len(lens.distortion)))
    problem = Problem(state, (ReprojectionFactor((key,), lens, boards, grid, pixels, poses),)).updated()
    assert_gradient(disturbed(problem, 1), ["lens"], tolerance=0.01)


def test_point_to_plane():
    rig = Rig(
        {}, {"a": Lidar(16, mount=body_mount((0, 0, 1.9))), "b": Lidar(16, mount=body_mount((1, 0.8, 1.4), (9, 5, 70)))}
    )
    simulation = simulate(rig, 1, 2, Scenario(speed=(3, 12)))
    data = SensorData(simulation.rig, held(simulation))
    parent, child = (LidarFrontend(data, name, 1) for name in "ab")
    clouds = [CloudPair(n, parent.cloud(n), child.cloud(n)) for n in range(2)]
    values = [simulation.truth["b"], np.array([0.003])]
    problem = lidar_problem(RelativePose(parent.key, child.key), clouds, values, True, 0.05, 1000)
    assert_gradient(disturbed(problem, 10), ["extrinsic", "time offset"])


@pytest.fixture(scope="module")
def board_factor():
    simulation = simulate(replace(demo_rig(), settings=Settings(board=Scenario().board)), 3, 4, Scenario("board"))
    data = SensorData(simulation.rig, held(simulation))
    estimate = measure_boards(data, CameraFrontend(data, "front"), LidarFrontend(data, "top", 1), None)
    return estimate.solved.problem.factors[0], estimate.pose


def test_board(board_factor):
    factor, pose = board_factor
    blocks = BoardBlocks(factor.variables[0], rigid(None, (0.01, -0.02, 0.01)), by_outline=True)
    solution = blocks.solve(factor.observations, pose, 0.1, LIKELY_FAULTS._replace(principal_point=0.01))
    assert_gradient(disturbed(solution.problem, 10), ["extrinsic", *LIKELY_FAULTS._fields, "outline"])


@pytest.mark.parametrize("kind", ["pattern", "outline"])
def test_board_returns(board_factor, kind):
    _, detection, returns = board_factor[0].observations[0]
    inside = (np.abs(returns.hits()) < 0.97).all(1)
    if kind == "pattern":
        in_plane = partial(pattern._residuals, returns.points[inside, 3], inside, detection, 1.4)
    else:
        rim = np.flatnonzero(np.abs(returns.hits()).max(1) > 0.9)
        in_plane = partial(outline._residuals, rim, 0.005 * np.sign(returns.hits()[rim]), returns.half_sides, 0.02)

    def at(values, linearised_at):
        state = State().with_block(POSE, values[0], np.ones(6)).with_block(LOG_HALF_SIDES, values[1], np.ones(2))
        return Problem(state, (BoardReturnsFactor(returns.points, inside, in_plane).updated(linearised_at),))

    values = [returns.pose, np.log(returns.half_sides)]
    assert_gradient(disturbed(at(values, values), 10), ["board pose", "board half sides"])
