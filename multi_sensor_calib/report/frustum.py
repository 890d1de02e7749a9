"""The outline of a camera's field of view, for the report's plan and the rviz markers."""

import numpy as np

from ..model.lens import Intrinsics

INWARD_STEPS = 21


def border_rays(lens: Intrinsics, per_side: int) -> np.ndarray:
    """Return unit rays (4 × per_side, 3) in the optical frame, clockwise round the image from its top left corner.

    Where the lens has no ray at the border, as in a circular fisheye, the pixel moves inwards until it has one.
    """
    width, height = lens.resolution
    rising = np.linspace(0, 1, per_side, endpoint=False)
    u = np.concatenate([rising, np.ones(per_side), 1 - rising, np.zeros(per_side)])
    v = np.roll(u, per_side)
    border = np.column_stack([u * width, v * height]) - 0.5
    centre = lens.matrix[:2, 2]
    inwards = np.linspace(1, 0, INWARD_STEPS)[:, None, None]
    rays = lens.unproject(centre + (border - centre) * inwards)
    outermost_valid = np.isfinite(rays).all(-1).argmax(0)
    return rays[outermost_valid, np.arange(len(border))]
