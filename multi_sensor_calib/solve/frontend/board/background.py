"""How far the background has moved in a sensor's view between two frames of a board session.

The motion is in degrees. It is infinite if the two views are quite different, and NaN if they do not tell.
"""

import cv2
import numpy as np

from ....compute.registration import MIN_POINTS, register, voxel_size
from ....model.data import Image, Scan
from ....model.lens import Intrinsics
from ....model.pose import distance
from ...geometry import sample_returns, voxel_keys
from .corners import to_grey
from .detection import BoardDetection

FEATURES, MIN_FEATURES = 200, 12
BOARD_MARGIN = 1.8  # about the corners, as a multiple of their extent: the board's rim and the hands on it
MAX_ROUND_TRIP_PX = 1.0  # of a feature that is tracked to the second image and back
FOUND_SHARE, LOST_SHARE = 0.2, 0.05  # of the features that are tracked: people hide many, and a vignette keeps a few
POINTS, MIN_SHARED_VOXELS = 12_000, 0.5
BACKGROUND_RANGE_M = 5.0  # in a room; furniture that was moved puts a registration some millimetres off


def image_motion(images: list[Image], boards: list[BoardDetection], intrinsics: Intrinsics) -> float:
    """Return the median motion, between two images, of the features that are off their boards."""
    first, second = map(to_grey, images)
    mask = np.full(first.shape, 255, np.uint8)
    for board in boards:
        middle = board.pixels.mean(0)
        rim = middle + BOARD_MARGIN * (board.pixels - middle)
        cv2.fillConvexPoly(mask, cv2.convexHull(rim.astype(np.int32)), (0,))
    features = cv2.goodFeaturesToTrack(first, FEATURES, 0.02, first.shape[1] / 60, mask=mask, blockSize=7)
    if features is None or len(features) < MIN_FEATURES:
        return np.nan
    tracked, is_found, _ = cv2.calcOpticalFlowPyrLK(first, second, features, features.copy())
    returned = cv2.calcOpticalFlowPyrLK(second, first, tracked, tracked.copy())[0]
    is_tracked = (is_found > 0) & (np.linalg.norm(returned - features, axis=2) < MAX_ROUND_TRIP_PX)
    if is_tracked.mean() < LOST_SHARE:
        return np.inf
    pixels = np.median(np.linalg.norm(tracked - features, axis=2)[is_tracked])
    if is_tracked.mean() < FOUND_SHARE and pixels < 2 * MAX_ROUND_TRIP_PX:  # these few may be fixed to the camera
        return np.nan
    return float(np.degrees(pixels / intrinsics.focal_length))


def scan_motion(scans: list[Scan]) -> float:
    """Return the rotation between two scans, with the angle that their translation makes at the background."""
    first, second = (scan.points[sample_returns(scan, POINTS), :3].astype(float) for scan in scans)
    if min(len(first), len(second)) < MIN_POINTS:
        return np.nan
    voxel = voxel_size(first)
    if np.isin(voxel_keys(second, 2 * voxel), voxel_keys(first, 2 * voxel)).mean() < MIN_SHARED_VOXELS:
        return np.inf
    fit = register(first, second, voxel)
    degrees, metres = distance(np.eye(4), fit.pose)
    return float(np.hypot(degrees, np.degrees(metres / BACKGROUND_RANGE_M))) if fit.is_reliable else np.nan
