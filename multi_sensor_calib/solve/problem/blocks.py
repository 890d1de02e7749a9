"""The extrinsics that every problem has, and the scene method's further blocks with their priors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...model.keys import SensorKey
from ...model.lens_errors import ERROR_COUNT, SHAPE
from ..frontend.edges.image_edges import MIDDLE
from ..frontend.edges.scan_edges import EDGE_KINDS
from ..options import SolverOptions
from .edges.alignment import EdgeAlignment, Hypothesis
from .factor import Key, RelativePose
from .factors.edge_alignment import EdgeAlignmentFactor
from .lens_uncertainty import FIXED_CENTRE, LensPrior
from .optimise import Problem
from .state import State, diagonal, extrinsic

# All are standard deviations.
FLAT = 10.0  # of a block that only the data determines
FLAT_POSE = np.full(6, FLAT)
NEAR_START = np.repeat([0.1, 2.0], 3)  # radians and metres: keeps a pose finite along an axis that nothing constrains
FREE_OFFSET_S, HELD_S = 0.05, 1e-5  # of a clock offset that is estimated, and of a time that is not
BEAM_DIVERGENCE = np.radians(0.03)  # of how much wider than usual a beam makes near or bright things look
SWEEP_PERIOD, GUESSED_PERIOD = 0.03, 0.5  # relative; the second is for a drive with no stamps
SPEED_M_S, SPEED_CHANGE_M_S, SIDESLIP_M_S = 7.0, 4.0, 0.05  # of a vehicle in town, where there is no odometry


def rig_state(root: SensorKey, poses: Mapping[SensorKey, np.ndarray]) -> State:
    """Return a state with these extrinsics T_root_sensor, all free but the root's."""
    state = State()
    for sensor, pose in poses.items():
        state = state.with_block(extrinsic(sensor), pose, [0] if sensor == root else FLAT_POSE)
    return state


def pair_state(pair: RelativePose, pose: np.ndarray, sigmas: np.ndarray = NEAR_START) -> State:
    """Return a state in which the parent is the fixed root, and the child is free at T_parent_child."""
    return State({extrinsic(pair.parent): np.eye(4)}).with_block(extrinsic(pair.child), pose, sigmas)


@dataclass(frozen=True, eq=False)
class SceneBlocks:
    """The blocks of the scene method for one pair, and what their priors depend on.

    Unless it `estimates_offset`, the clock offset stays where it starts. Frames with no odometry drove along the road
    at `heading`, at speeds whose standard deviation is `speed_change`, or stood still if the heading is None.
    `tile_angle` is given where the camera's other pairs set it.
    The readout time stays where it starts too, unless it has a `readout_prior` (mean, standard deviation). With a
    `lens_prior` the intrinsics are estimated, and without one they are taken to be a careful calibration's.
    """

    pair: RelativePose
    options: SolverOptions
    tile_angle: float | None = None
    estimates_offset: bool = False
    heading: float | None = None
    speed_change: float = SPEED_CHANGE_M_S
    readout_prior: tuple[float, float] | None = None
    lens_prior: LensPrior | None = None

    @property
    def intrinsics(self) -> Key:
        return Key("intrinsics", (self.pair.child,))

    @property
    def time_offset(self) -> Key:
        return Key("time offset", self.pair)

    @property
    def readout(self) -> Key:
        return Key("readout time", self.pair)

    @property
    def velocities(self) -> Key:
        return Key("velocities", self.pair)

    def problem(self, alignment: EdgeAlignment, start: Hypothesis, level: int, velocities: np.ndarray) -> Problem:
        """Return the problem on one level of the pyramid, starting from these velocities (frames, 2)."""
        divergence, period = Key("beam divergence", self.pair), Key("sweep period", self.pair)
        state = pair_state(self.pair, start.pose)
        errors, sigmas = np.zeros(ERROR_COUNT), np.full(ERROR_COUNT, FIXED_CENTRE)
        sigmas[SHAPE] = self.lens_prior.sigmas[SHAPE] if self.lens_prior else self.options.intrinsics_sigmas
        errors[SHAPE] = self.lens_prior.mean[SHAPE] if self.lens_prior else 0
        state = state.with_block(self.intrinsics, np.zeros(ERROR_COUNT), [0])
        state = state.with_prior(self.intrinsics, errors, diagonal(sigmas))
        state = state.with_block(divergence, np.zeros(len(EDGE_KINDS)), [BEAM_DIVERGENCE for _ in EDGE_KINDS])
        offset_sigma = FREE_OFFSET_S if self.estimates_offset else HELD_S
        state = state.with_block(self.time_offset, np.array([start.deskew.offset]), [offset_sigma])
        is_period_guessed = alignment.motion.is_moving and not alignment.motion.has_stamps
        state = state.with_block(period, np.zeros(1), [GUESSED_PERIOD if is_period_guessed else SWEEP_PERIOD])
        readout, readout_sigma = self.readout_prior or (start.deskew.readout, HELD_S)
        state = state.with_block(self.readout, np.array([start.deskew.readout]), [0])
        state = state.with_prior(self.readout, np.array([readout]), diagonal([readout_sigma]))
        state = self.with_velocity_prior(state.with_block(self.velocities, velocities.ravel(), [0]))
        variables = self.pair, self.intrinsics, divergence, self.time_offset, period, self.readout, self.velocities
        inflation = self.options.gradient_inflation[min(level, MIDDLE)]
        factor = EdgeAlignmentFactor(variables, alignment, start, level, inflation, self.tile_angle)
        return Problem(state, (factor,)).updated()

    def with_velocity_prior(self, state: State) -> State:
        """Return the state with the velocities free: along the road, the frames share a speed and vary about it."""
        velocities = state[self.velocities]
        covariance = SIDESLIP_M_S**2 * np.eye(len(velocities))
        if self.heading is not None:
            along = np.array([np.cos(self.heading), np.sin(self.heading)])
            speeds = SPEED_M_S**2 + self.speed_change**2 * np.eye(len(velocities) // 2)
            covariance += np.kron(speeds, np.outer(along, along))
        return state.with_prior(self.velocities, np.zeros_like(velocities), covariance)

    def with_free_lens(self, problem: Problem) -> Problem:
        """Return the problem with the principal point free too, if the intrinsics are being estimated."""
        if self.lens_prior is None:
            return problem
        mean, sigmas = self.lens_prior
        return Problem(problem.state.with_prior(self.intrinsics, mean, diagonal(sigmas)), problem.factors)

    def solution(self, problem: Problem, start: Hypothesis) -> Hypothesis:
        """Return the pose, the clock offset and the readout time of a solved problem."""
        offset, readout = (problem.state[key].item() for key in (self.time_offset, self.readout))
        deskew = replace(start.deskew, offset=offset, readout=readout if self.readout_prior else start.deskew.readout)
        return Hypothesis(problem.state[self.pair], deskew, start.score)
