"""An estimate against its sensor's mount: the deviation and, with a `mount_tolerance`, the prior and its test.

The test for swapped sensors is in `model/swaps.py`, since it also runs where the solver is not loaded.
"""

from dataclasses import replace

import numpy as np

from ...model.bounds import covariance_with_bounds
from ...model.keys import SensorKey, lidar_key
from ...model.pose import adjoint, inverse, local_coordinates
from ...model.rig import PoseDistance, Rig
from ..estimate import Estimate
from ..frontend.units import METRES_PER_UNIT
from ..problem import Marginals, PriorFactor, Problem, RelativePose, solve
from ..problem.blocks import FLAT_POSE, pair_state
from . import bounds_of

# Of three degrees of freedom, for the rotation and for the position. Together they refuse one sound mount in a hundred.
CONTRADICTION_CHI_SQUARE = 12.84
MIN_FEET_DEVIATION_M, FEET_AGREEMENT = 0.4, 0.2  # a rough mount is seldom that far off, and that near this one place


def with_mount(estimate: Estimate, rig: Rig, child: SensorKey) -> Estimate:
    """Return the estimate with its deviation from the mount, and with the mount as a prior if it has a tolerance.

    An estimate without bounds is returned as it is: a mount never makes a pose unambiguous.
    """
    mount, tolerance = rig.mount_in_root(child), rig.mount_tolerance_of(child)
    if mount is None and tolerance:
        warning = f"mount_tolerance is not used, since it needs the mounts of both {child} and the root LiDAR"
        return replace(estimate, warnings=(*estimate.warnings, warning))
    if mount is None or estimate.pose is None or bounds_of(estimate) is None:
        return estimate
    pose = estimate.pose
    estimate = replace(estimate, mount_deviation=PoseDistance.between(mount, pose))
    if _is_mount_in_feet(pose[:3, 3], mount[:3, 3]):
        reason = (
            "the sensor is over three times as far from the root LiDAR as its mount says, in the same direction: the "
            "scans seem to be in feet. Convert them to metres, or correct the mount"
        )
        return replace(estimate, reason=reason, wants_more=False)
    return _with_prior(estimate, rig, child, mount, tolerance) if tolerance else estimate


def _is_mount_in_feet(position: np.ndarray, mounted: np.ndarray) -> bool:
    """Return whether the position is that of the mount in feet, which catches what the scans' own sizes do not show."""
    in_feet = mounted / METRES_PER_UNIT["feet"]
    is_far = np.linalg.norm(position - mounted) > MIN_FEET_DEVIATION_M
    return bool(is_far and np.linalg.norm(position - in_feet) < FEET_AGREEMENT * np.linalg.norm(in_feet))


def _with_prior(estimate: Estimate, rig: Rig, child: SensorKey, mount: np.ndarray, tolerance: PoseDistance) -> Estimate:
    """Return the estimate combined with the mount T_root_child, or a failure if the two contradict each other."""
    assert estimate.pose is not None and estimate.covariance is not None
    # The mount is the physical pose. The estimate differs from that by whatever the principal point is off.
    prior_covariance = _mount_covariance(rig, mount, tolerance) + estimate.lens_uncertainty.pose
    if _is_contradiction(local_coordinates(estimate.pose, mount), estimate.covariance + prior_covariance):
        reason = (
            f"the sensor is {estimate.mount_deviation} from its mount, and its mount_tolerance is {tolerance}: check "
            "how it is fixed, or correct the mount"
        )
        return replace(estimate, reason=reason, wants_more=False)

    pair = RelativePose(lidar_key(rig.root), child)
    by_data = PriorFactor((pair,), estimate.pose, np.linalg.inv(estimate.covariance))
    by_mount = PriorFactor((pair,), mount, np.linalg.inv(prior_covariance))
    problem = solve(Problem(pair_state(pair, estimate.pose, FLAT_POSE), (by_data, by_mount)))
    deviation = PoseDistance.between(mount, problem.state[pair])
    warnings = list(estimate.warnings)
    if deviation.rotation_deg > tolerance.rotation_deg or deviation.translation_m > tolerance.translation_m:
        warnings.append(f"the sensor is {deviation} from its mount, which is over its mount_tolerance of {tolerance}")
    return replace(
        estimate,
        pose=problem.state[pair],
        covariance=Marginals(problem).of(pair),
        mount_deviation=deviation,
        assumptions=(*estimate.assumptions, f"the mount is right to {tolerance}, as its mount_tolerance says"),
        warnings=tuple(warnings),
    )


def _mount_covariance(rig: Rig, T_root_child: np.ndarray, tolerance: PoseDistance) -> np.ndarray:
    """Return the 6×6 covariance of the child's mount against the root's, whose own error moves every child."""
    covariance = covariance_with_bounds(tolerance.rotation_deg, tolerance.translation_m)
    if of_root := rig.lidars[rig.root].mount_tolerance:
        to_child = adjoint(inverse(T_root_child))
        covariance += to_child @ covariance_with_bounds(of_root.rotation_deg, of_root.translation_m) @ to_child.T
    return covariance


def _is_contradiction(step: np.ndarray, covariance: np.ndarray) -> bool:
    parts = slice(0, 3), slice(3, 6)
    chi_squares = [step[part] @ np.linalg.solve(covariance[part, part], step[part]) for part in parts]
    return bool(max(chi_squares) > CONTRADICTION_CHI_SQUARE)
