"""Turns frames into features, reading each image and scan once."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from ...model.data import Frame
from ...model.rig import Rig
from ..parallel import parallel_map
from .image_edges import EdgeFinder
from .pairing import Pairing
from .samples import Samples
from .scans import read_scans
from .timing import Motion

MOST_FRAMES = 48  # for one camera; more add memory, and no accuracy that a real rig's intrinsics can keep


class Reader:
    """Holds one LiDAR's features, and pairs them with one camera's at a time."""

    def __init__(
        self, rig: Rig, lidar_id: str, camera_ids: Sequence[str], frames: Sequence[Frame], progress: Callable[[float], None]
    ) -> None:
        self._rig, self._lidar_id, self._frames = rig, lidar_id, frames
        self._chosen = {
            camera_id: _spread([n for n, frame in enumerate(frames) if lidar_id in frame.scans and camera_id in frame.images])
            for camera_id in camera_ids
        }
        needed, done = sorted({n for chosen in self._chosen.values() for n in chosen}), count(1)
        self._scanner, scans = read_scans(
            lidar_id, rig.lidars[lidar_id], [frames[n] for n in needed], lambda: progress(next(done) / len(needed))
        )
        self._scans = dict(zip(needed, scans, strict=False))

    def pairing(self, camera_id: str) -> Pairing | str:
        """The pairing, or why there is none."""
        chosen, lens = self._chosen[camera_id], self._rig.cameras[camera_id].intrinsics
        if not chosen or lens is None:
            return f"no frame has both an image of {camera_id!r} and a scan of {self._lidar_id!r}: record them together"
        if self._scanner is None:
            return f"the scans of {self._lidar_id!r} have next to no returns: check the LiDAR, and that its points are in metres"
        finder = EdgeFinder(lens, len(chosen))

        def read(slot: int) -> int | None:
            image = self._frames[chosen[slot]].images[camera_id]
            finder.add(slot, image.pixels)
            return image.stamp_ns

        stamps, scans = parallel_map(read, range(len(chosen))), [self._scans[n] for n in chosen]
        samples = [Samples.stacked(list(tables)) for tables in zip(*(scan.levels for scan in scans), strict=True)]
        return Pairing(finder.edges, samples, Motion.of(self._scanner, scans, stamps), [self._frames[n].name for n in chosen])


def _spread(indices: list[int]) -> list[int]:
    return [indices[n] for n in np.linspace(0, len(indices) - 1, min(len(indices), MOST_FRAMES)).round().astype(int)]
