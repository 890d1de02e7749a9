"""When each scan edge was measured relative to its image, and where the rig's motion had carried it by then."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ....model.pose import frame_about
from ...frontend.edges.pyramid import ScanEdges, ScanFeatures
from ...frontend.scanner import ScannerGeometry
from ...frontend.sweep import SWEEP_S
from ..trajectory import displacements

MIN_TWIST = (0.015, 0.25)  # rad/s and m/s, RMS over the frames: slower motion is registration noise
# The standard deviations in roll, pitch and yaw (rad/s), and along each axis (m/s), that sway and noise alone can give.
SWAY = np.array([0.1, 0.1, 0.02, 0.3, 0.3, 0.3])
CLEAR_MAJORITY = 3  # the scans decide whether they are compensated if one answer has this many times the votes
# How near a camera's axis the nearest and the median file must begin. The sky gives no returns, so most begin late.
CUT_AT_AXIS = np.radians([10, 45])
PERIODS_S = (SWEEP_S, SWEEP_S / 2)  # scanners spin at 10 or 20 Hz


@dataclass(frozen=True)
class Deskew:
    """A de-skew hypothesis: where the points' times come from, and the offset that is added to the camera's stamps.

    With "firing order", the sweep lasts `period` seconds and is centred on its stamp. With "azimuth", it is a turn of
    `period` seconds (negative if clockwise) that passes `stamp_azimuth` at its stamp and starts `seam` radians away.
    With "elevation", it passes from the lowest return to the highest in `period` seconds, as a raster scanner's does.
    These only set the instant from which the offset counts: where the stamp really lies is part of that offset.
    `readout` is the time from the image's top row to its bottom one, and the offset is that of the middle row.
    """

    source: Literal["none", "point times", "firing order", "azimuth", "elevation"] = "none"
    offset: float = 0.0
    period: float = SWEEP_S
    stamp_azimuth: float = 0.0
    seam: float = np.pi
    readout: float = 0.0

    @property
    def sweep_model(self) -> tuple[str, float]:
        """The discrete part of the hypothesis."""
        return self.source, self.period

    def __str__(self) -> str:
        sweep = "not de-skewed" if self.source == "none" else f"de-skewed by {self.source}"
        if self.source == "azimuth":
            sweep += ", clockwise" if self.period < 0 else ", counter-clockwise"
        if self.source == "elevation":
            sweep += ", downwards" if self.period < 0 else ", upwards"
        if self.source in ("firing order", "azimuth", "elevation"):
            sweep += f" at {1 / abs(self.period):.0f} Hz"
        shutter = f", readout {1000 * self.readout:.1f} ms" if self.readout else ""
        return f"{sweep}, clock offset {1000 * self.offset:.1f} ms{shutter}"


@dataclass(frozen=True, eq=False)
class EgoMotion:
    """The motion in one camera's frames: each scan's features, and the seconds from its stamp to its image's."""

    scanner: ScannerGeometry
    scans: Sequence[ScanFeatures]
    image_delays: np.ndarray

    @cached_property
    def twists(self) -> np.ndarray:
        """Each frame's twist (frames, 6). It is zero where unknown, and everywhere if all are only noise."""
        twists = np.array([np.zeros(6) if scan.twist is None else scan.twist for scan in self.scans], np.float32)
        rms_speeds = np.sqrt((twists**2).reshape(-1, 2, 3).sum(2).mean(0))
        return twists if (rms_speeds > MIN_TWIST).any() else np.zeros_like(twists)

    @cached_property
    def twist_changes(self) -> np.ndarray:
        """How each frame's twist differs from the mean (frames, 6), which is all that shows a clock offset.

        Axes that only sway are left out: sway changes too quickly for odometry to follow, and would bias the offset.
        So are those on which one frame alone differs: odometry that followed the traffic gives an offset of zero.
        All are left out if odometry failed in some frames, since it is then unreliable in the others too.
        """
        axes = np.kron(np.eye(2), frame_about(self.scanner.up))
        changes = (self.twists - self.mean_twist) @ axes * (not self.lacks_odometry.any())
        without_extreme = np.take_along_axis(changes, np.abs(changes).argsort(0)[: max(1, len(changes) - 1)], 0)
        spread = np.minimum(changes.std(0), without_extreme.std(0))
        return ((changes * (spread > SWAY)) @ axes.T).astype(np.float32)

    @cached_property
    def mean_twist(self) -> np.ndarray:
        """The mean (6,) over the frames that have odometry."""
        return self.twists.sum(0) / max(1, np.count_nonzero(~self.lacks_odometry))

    @cached_property
    def lacks_odometry(self) -> np.ndarray:
        """For each frame, whether its twist is unknown."""
        return np.array([scan.twist is None for scan in self.scans])

    @cached_property
    def is_compensated(self) -> bool | None:
        """Whether the sweeps are already de-skewed, or None where only the images can tell.

        The rig's word and the scans' rings are each believed unless the other contradicts them.
        """
        votes = [scan.seems_compensated for scan in self.scans]
        yes, no = votes.count(True), votes.count(False)
        by_rings = None if max(yes, no) <= CLEAR_MAJORITY * min(yes, no) else yes > no
        stated = {scan.deskewed for scan in self.scans}
        answers = {by_rings, stated.pop() if len(stated) == 1 else None} - {None}
        return answers.pop() if len(answers) == 1 else None

    @property
    def is_moving(self) -> bool:
        return bool(self.twists.any())

    @property
    def has_unknown_skew(self) -> bool:
        """Whether some sweeps may be skewed by a velocity that only the images can show."""
        return bool(self.lacks_odometry.any()) and not self.is_compensated

    @property
    def has_point_times(self) -> bool:
        return all(scan.has_point_times for scan in self.scans)

    @property
    def is_in_firing_order(self) -> bool:
        return 2 * sum(scan.is_in_firing_order for scan in self.scans) > len(self.scans)

    @property
    def horizontal_axes(self) -> np.ndarray:
        """Two horizontal unit vectors (2, 3) in the cloud's frame."""
        return frame_about(self.scanner.up)[:, :2].T

    def initial_deskew(self) -> Deskew:
        """Return the likeliest hypothesis before the camera's pose is known."""
        if self.is_compensated or not (self.has_point_times or self.is_in_firing_order):
            return Deskew()
        return Deskew("point times" if self.has_point_times else "firing order")

    def possible_deskews(self, pose: np.ndarray) -> list[Deskew]:
        """Return every hypothesis that the scans leave open, for a camera at T_cloud_camera."""
        if self.is_compensated:
            return [Deskew()]
        if self.has_point_times:
            deskews = [Deskew("point times")]
        elif self.is_in_firing_order:
            deskews = [Deskew("firing order", period=period) for period in PERIODS_S]
        else:
            deskews = [self._by_azimuth(pose, sense * period) for period in PERIODS_S for sense in (-1, 1)]
        if self.is_compensated is None:
            deskews.append(Deskew())
        if deskews[0].source == "azimuth" and not self.scanner.has_rings:
            deskews += [Deskew("firing order"), *(Deskew("elevation", period=sense * SWEEP_S) for sense in (-1, 1))]
        return deskews

    def scans_confirm(self, deskew: Deskew) -> bool:
        """Return whether the scans themselves, and not only the images, say when their points were measured."""
        by_order = deskew.source == "firing order" and self.is_in_firing_order
        return self.has_point_times or bool(self.is_compensated) or by_order

    @property
    def has_stamps(self) -> bool:
        return all(scan.stamp_ns is not None for scan in self.scans)

    @property
    def stamps_name_an_instant(self) -> bool:
        """Whether it is known when the points were measured against their stamp, which may lie anywhere in a sweep."""
        return self.has_point_times or bool(self.is_compensated)

    def is_cut_at_camera(self, deskew: Deskew) -> bool:
        """Return whether the files' rows begin at the camera's axis, although the sweep runs on unbroken there.

        A driver begins them where the sweep does. These were cut where the scanner triggers the camera, as KITTI's are.
        """
        if deskew.source != "azimuth" or deskew.seam != np.pi:
            return False
        azimuths = np.array([scan.first_azimuth for scan in self.scans])
        angles = np.nan_to_num(np.abs((azimuths - deskew.stamp_azimuth + np.pi) % (2 * np.pi) - np.pi), nan=np.pi)
        return bool(np.less([angles.min(), np.median(angles)], CUT_AT_AXIS).all())

    def deskew_without_odometry(self, pose: np.ndarray) -> Deskew:
        """Return the hypothesis under which unknown velocities are fitted. A wrong sense of spin only negates them."""
        return self.initial_deskew() if self.has_point_times else self._by_azimuth(pose, SWEEP_S)

    def with_velocities(self, velocities: np.ndarray) -> "EgoMotion":
        """Return the motion with these velocities (frames, 2) along the horizontal axes, in place of odometry."""
        twists = np.c_[np.zeros((len(velocities), 3)), velocities @ self.horizontal_axes]
        scans = [replace(scan, twist=twist) for scan, twist in zip(self.scans, twists, strict=True)]
        return EgoMotion(self.scanner, scans, self.image_delays if self.has_point_times else np.zeros(len(scans)))

    def azimuths(self, edges: ScanEdges, deskew: Deskew) -> np.ndarray:
        """Return the edges' azimuths, within ±π of the one that the sweep passes at its stamp."""
        return (self.scanner.azimuths(edges.points) - deskew.stamp_azimuth + np.pi) % (2 * np.pi) - np.pi

    def sweep_times(self, edges: ScanEdges, deskew: Deskew) -> np.ndarray:
        """Return the seconds from its scan's stamp to each edge."""
        if deskew.source == "azimuth":
            azimuths, side = self.azimuths(edges, deskew), np.sign(deskew.seam)
            is_past_seam = side * azimuths > abs(deskew.seam)
            times = deskew.period * (azimuths / (2 * np.pi) - side * is_past_seam)
        elif deskew.source == "elevation":
            low, high = self._elevation_range
            times = deskew.period * ((self._elevations(edges) - low) / (high - low + 1e-6) - 0.5)
        elif deskew.source == "firing order":
            times = deskew.period * edges.phases
        else:
            times = edges.times if deskew.source == "point times" else np.zeros_like(edges.times)
        return times * self._may_be_raw[edges.frames]

    def mirrored(self, edges: ScanEdges, deskew: Deskew) -> ScanEdges:
        """Return the de-skewed edges, reflected in a vertical plane through the scanner."""
        across, edges = self.horizontal_axes[0], self.deskewed(edges, deskew)
        reflection, position = (np.eye(3) - 2 * np.outer(across, across)).astype(np.float32), self.scanner.position
        points = ((edges.points - position) @ reflection + position).astype(np.float32)
        return replace(edges, points=points, normals=edges.normals @ reflection)

    def deskewed(self, edges: ScanEdges, deskew: Deskew) -> ScanEdges:
        """Return the edges where they were when their images were taken."""
        if not self.is_moving:
            return edges
        exposed = self.image_delays[edges.frames] + deskew.offset + deskew.readout * edges.rows
        seconds = self.sweep_times(edges, deskew) - exposed
        moves = displacements(edges.points, self.twists[edges.frames], seconds.astype(np.float32))
        return replace(edges, points=edges.points + moves)

    def _elevations(self, edges: ScanEdges) -> np.ndarray:
        """Return the sines of the edges' elevations over the horizon."""
        offsets = edges.points - self.scanner.position
        return offsets @ self.scanner.up / np.linalg.norm(offsets, axis=1)

    @cached_property
    def _elevation_range(self) -> np.ndarray:
        return np.quantile(
            np.concatenate([[0], *(self._elevations(scan.pyramid[-1]) for scan in self.scans)]), (0.005, 0.995)
        )

    @cached_property
    def _may_be_raw(self) -> np.ndarray:
        """For each frame, whether its sweep may still need de-skewing."""
        is_deskewed = np.array([bool(scan.deskewed) for scan in self.scans])
        return ~is_deskewed | (is_deskewed.all() and not self.is_compensated)

    def _by_azimuth(self, pose: np.ndarray, period: float) -> Deskew:
        """Return the hypothesis of a sweep that passes the camera's optical axis at its stamp."""
        x, y, _ = pose[:3, 2] @ self.scanner.pose[:3, :3]
        return Deskew("azimuth", period=period, stamp_azimuth=float(np.arctan2(y, x)))
