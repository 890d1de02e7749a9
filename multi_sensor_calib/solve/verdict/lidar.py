"""What stands in the way of a LiDAR pair's pass: a competing pose, or clouds that have too little in common."""

import numpy as np

from ...model.pose import distance
from ..geometry import unit
from ..initialise.lidar import CONTENDER_SHARE, NEAR, LidarSearch, is_mirrored, is_same_pose
from ..initialise.lidar_overlap import MIN_LOCALISABILITY, Overlap, measure_overlap, shared_surfels, shares_plane
from ..problem import Values
from ..problem.factors.point_to_plane import CloudPair

ADVICE = "add scenes in which both LiDARs see poles, corners, and walls that face different ways"
CORRIDOR = f"the pose can slide along the surfaces that both LiDARs see, as in a corridor: {ADVICE}"
SYMMETRY = (
    "another pose fits nearly as well: the scene is symmetric or repeats itself, so the LiDARs may only see things "
    "that look alike; if their views overlap, add frames in which the rig is turned, or set up irregular objects"
)
MIRRORED = (
    "the clouds match only if one is mirrored: either its axes are left-handed, so negate one of them, or the LiDARs "
    "see the two halves of a symmetric scene"
)
SKEW_ADVICE = "record the points' times, set deskewed if the driver corrects the sweeps, or stand still"
MIN_PEAK_RATIO, MAX_PEAK_RATIO = 1.25, 10.0
MOUNT_ERROR = (10.0, 1.0)  # degrees and metres: a mount this near to a pose describes that pose
MIN_TURN = np.radians(8)  # of the walls, between two frames
CLEAR_HEADING = 5.0  # standard deviations by which the normals must favour one heading
SAME_AXIS, AXIS_TRIALS, FACE_THICKNESS_M = 0.15, 100, 0.2  # radians; normals that are tried; metres in a street
MIN_DETAIL_SHARE = 0.05  # of the shared surfels must lie off the walls, floor and ceiling
SKEWING_SPEED_M_S = 3.0  # slower, a sweep is skewed by too little to lose the pose
WALL_SHARE = 0.3  # of the surfels: this many inliers are a real overlap, even if they do not constrain the pose


def peak_ratio(overlap: Overlap, others: list[Overlap]) -> float:
    """Return by how much a pose fits better than the best of its competitors.

    The score favours a large overlap, which is no sign of the right pose in a scene that repeats itself. So a
    competitor with enough overlap of its own is also compared by its agreement.
    """

    def constrains(other: Overlap) -> bool:
        return other.is_sufficient or other.localisability > CONTENDER_SHARE * overlap.localisability

    shares = [other.score / overlap.score for other in others]
    shares += [other.agreement / overlap.agreement for other in others if constrains(other)]
    return 1 / max([1 / MAX_PEAK_RATIO, *shares])


def is_bare_box(clouds: list[CloudPair], values: Values) -> bool:
    """Return whether all that the LiDARs share lies on the faces of one box, of which any corner fits any other."""
    rays, normals = shared_surfels(clouds, values)
    first = _commonest_axis(normals)
    across = normals[np.abs(normals @ first) < SAME_AXIS]
    if not len(across):
        return False
    second = _commonest_axis(across - np.outer(across @ first, first))
    is_on_face, thickness = np.zeros(len(rays), bool), FACE_THICKNESS_M * clouds[0].scale
    for axis in unit(np.array([first, second, np.cross(first, second)])):
        for depths in (rays @ axis, -rays @ axis):
            facing = np.sort(depths[(depths > 0) & (np.abs(normals @ axis) > np.cos(SAME_AXIS))])
            if len(facing):
                counts = np.searchsorted(facing, facing + thickness) - np.searchsorted(facing, facing - thickness)
                face = np.median(facing[np.abs(facing - facing[counts.argmax()]) < thickness])
                is_on_face |= np.abs(depths - face) < thickness
    return bool(is_on_face.mean() > 1 - MIN_DETAIL_SHARE)


def _commonest_axis(normals: np.ndarray) -> np.ndarray:
    """Return the mean direction of the largest group of parallel normals (N, 3), whose signs mean nothing."""
    is_parallel = np.abs(normals[:: 1 + len(normals) // AXIS_TRIALS] @ normals.T) > np.cos(SAME_AXIS)
    group = normals[is_parallel[is_parallel.sum(1).argmax()]]
    return np.linalg.eigh(group.T @ group)[1][:, -1]


def is_refuted_reflection(clouds: list[CloudPair], pose: np.ndarray, other: np.ndarray) -> bool:
    """Return whether the other pose only reflects this one in a plane within which the rig has turned.

    Plain walls and pillars look the same with floor and ceiling swapped, wherever the rig is. That could make the two
    sides of an aisle look alike, but only for as long as the rig keeps its heading.
    """
    change = other[:3, :3] @ pose[:3, :3].T
    eigenvalues, axes = np.linalg.eigh((change + change.T) / 2)
    if not np.allclose(eigenvalues, [-1, 1, 1], atol=0.01):
        return False
    wall_directions = []
    for pair in clouds:
        surfels = pair.parent.surfels
        in_plane = surfels.normals[surfels.roughness < SAME_AXIS * surfels.extent] @ (axes[:, 1] + 1j * axes[:, 2])
        quadrupled = in_plane**4  # the same for all four sides of a box
        if abs(quadrupled.sum()) > CLEAR_HEADING * np.linalg.norm(quadrupled):
            wall_directions.append(quadrupled.sum())
    return any(abs(np.angle(one / wall_directions[0])) / 4 > MIN_TURN for one in wall_directions)


def mount_conflict(clouds: list[CloudPair], pose: np.ndarray, at_mount: Values) -> str:
    """Return the failure reason if the mount is another pose, which the data does not rule out."""
    if is_same_pose(at_mount[0], pose, MOUNT_ERROR) or not shares_plane(clouds, at_mount[0], MOUNT_ERROR):
        return ""
    if measure_overlap(clouds, at_mount, NEAR.surfels).conflicts:
        return ""
    degrees, metres = distance(at_mount[0], pose)
    return (
        f"the clouds match {degrees:.0f}° and {metres:.1f} m from the mount, but do not rule the mount out: if it is "
        "right, the LiDARs have too little in common and only see things that look alike; if it is wrong, remove it"
    )


def no_fit(clouds: list[CloudPair], search: LidarSearch) -> str:
    """Return the likeliest reason why no pose has enough support."""
    standing = max(min(one.parent.surfels.is_standing.sum(), one.child.surfels.is_standing.sum()) for one in clouds)
    if standing < 2 * MIN_LOCALISABILITY:
        return f"one of the LiDARs sees next to nothing but the ground: {ADVICE}"
    if fits_mirrored(search):
        return MIRRORED
    best = search.ranked[0].overlap if search.ranked else None
    if best and best.inliers > WALL_SHARE * best.total and not best.conflicts:
        return CORRIDOR
    skewed = [one for one in clouds if one.parent.may_be_skewed or one.child.may_be_skewed]
    if any(np.linalg.norm(one.twist[3:]) > SKEWING_SPEED_M_S for one in skewed):
        return f"the clouds do not match, and the motion may have skewed them: {SKEW_ADVICE}"
    return (
        "the two LiDARs show too little in common besides the ground and bare walls: check that their views overlap "
        f"and their scans are paired, or {ADVICE}"
    )


def fits_mirrored(search: LidarSearch) -> bool:
    """Return whether the mirror image of the child's cloud fits clearly better than the cloud itself."""
    mirrored = [overlap for pose, overlap in search.decoys if is_mirrored(pose) and overlap.is_sufficient]
    return bool(mirrored) and peak_ratio(mirrored[0], [one.overlap for one in search.ranked]) > MIN_PEAK_RATIO
