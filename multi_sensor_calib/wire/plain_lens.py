"""Undistorted images for clients that know only the standard's five coefficients: k1, k2, p1, p2 and k3."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.data import Frame
from ..model.errors import require
from ..model.lens import Intrinsics
from ..model.rig import Rig

BAND_ROWS = 32  # projected at a time, which bounds the memory


def with_plain_lenses(rig: Rig, frames: Sequence[Frame]) -> tuple[Rig, list[Frame]]:
    """Return the rig with plumb_bob intrinsics only, and its frames with the images of other lenses undistorted."""
    cameras = dict(rig.cameras)
    images_by_frame = [dict(frame.images) for frame in frames]
    for camera_id, camera in rig.cameras.items():
        lens = camera.intrinsics
        if lens is None:
            continue
        cameras[camera_id] = replace(camera, intrinsics=lens.as_plumb_bob())
        if lens.fits_plumb_bob:
            continue
        import cv2

        source_pixels = _undistortion_map(lens)
        for images in images_by_frame:
            if camera_id in images:
                image = images[camera_id]
                mismatch = f"camera {camera_id!r} has intrinsics for another resolution"
                require(image.resolution == lens.resolution, mismatch)
                pixels = cv2.remap(image.pixels, source_pixels, None, cv2.INTER_CUBIC)
                images[camera_id] = replace(image, pixels=pixels)
    plain_frames = [replace(frame, images=images) for frame, images in zip(frames, images_by_frame, strict=True)]
    return replace(rig, cameras=cameras), plain_frames


def _undistortion_map(lens: Intrinsics) -> np.ndarray:
    """Return, for each pixel of the undistorted image, its place in the camera's own image: (height, width, 2)."""
    width, height = lens.resolution
    unrectified = replace(lens, rectification=None)
    pixel_to_ray = np.linalg.inv(lens.pinhole().matrix).T
    sources = np.empty((height, width, 2), np.float32)
    for top in range(0, height, BAND_ROWS):
        u, v = np.meshgrid(np.arange(width), np.arange(top, min(top + BAND_ROWS, height)))
        rays = np.stack([u, v, np.ones(u.shape)], -1) @ pixel_to_ray
        sources[top : top + BAND_ROWS] = np.nan_to_num(unrectified.project(rays), nan=-width)
    return sources
