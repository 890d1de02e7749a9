"""Other lenses as the standard's pinhole, for clients to whom five values can only mean k1, k2, p1, p2, k3."""

from dataclasses import replace

import numpy as np

from ..model.data import Image
from ..model.lens import Intrinsics
from ..model.records import CameraRecord

BAND_ROWS = 32  # projected at a time, which bounds the memory


def plain_intrinsics(lens: Intrinsics) -> Intrinsics:
    """Those of the image that such a client gets. The matrix and the optical frame stay as they are."""
    return replace(lens, model="plumb_bob", distortion=lens.distortion[:5] if _five_values_suffice(lens) else ())


def plain_records(records: list[CameraRecord]) -> list[CameraRecord]:
    plain, mapped, sources = [], None, None
    for record in records:
        lens, image = record.intrinsics, record.image
        if not _five_values_suffice(lens):
            import cv2

            if mapped is None or not mapped.matches(lens):
                mapped, sources = lens, _source_pixels(lens)
            image = Image(cv2.remap(image.pixels, sources, None, cv2.INTER_CUBIC), image.stamp_ns)
        plain.append(replace(record, image=image, intrinsics=plain_intrinsics(lens)))
    return plain


def _five_values_suffice(lens: Intrinsics) -> bool:
    return lens.model != "equidistant" and not any(lens.distortion[5:])


def _source_pixels(lens: Intrinsics) -> np.ndarray:
    """For each pixel of the undistorted image, where it lies in the camera's own."""
    (width, height), unturned = lens.resolution, replace(lens, rectification=None)
    sources, to_ray = np.empty((height, width, 2), np.float32), np.linalg.inv(lens.matrix).T
    for top in range(0, height, BAND_ROWS):
        u, v = np.meshgrid(np.arange(width), np.arange(top, min(top + BAND_ROWS, height)))
        rays = np.stack([u, v, np.ones(u.shape)], -1) @ to_ray
        sources[top : top + BAND_ROWS] = np.nan_to_num(unturned.project(rays), nan=-width)
    return sources
