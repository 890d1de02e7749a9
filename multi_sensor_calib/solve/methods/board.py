"""The board method: one camera against one LiDAR, from the frames in which it sees a board. See docs/boards.md."""

from bisect import bisect_left
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ...compute.parallel import parallel_map
from ...compute.sampling import evenly
from ...model.pose import inverse, rigid
from ..estimate import Estimate
from ..frontend.board.background import image_motion, scan_motion
from ..frontend.board.detection import BoardDetection, distinct_poses, usual_squares
from ..frontend.camera import CameraFrontend
from ..frontend.lidar import LidarFrontend
from ..frontend.sensor_data import SensorData
from ..initialise.board import (
    MIN_OUTLINE_POSES,
    TOO_FEW_RETURNS,
    BoardFrame,
    BoardHypothesis,
    observe_board,
    search_boards,
)
from ..problem import RelativePose
from ..problem.board_blocks import NOTHING_TRUSTED, BoardBlocks, BoardSolution
from ..problem.factors.board import MIN_POSES, BoardObservation
from ..verdict import board as verdict
from ..verdict import failure_reason
from ..verdict.consistency import moved
from ..verdict.stretches import contradicted_later, left_out_warnings, seems_moved, suspect_stretch
from .board_fit import METHOD, conclude
from .board_intrinsics import fit_intrinsics

MAX_POSES, MAX_RANGE_M = 100, 40.0
OUTLIER_CHI_SQUARE = 45.0  # of eight residuals: sound poses seldom reach it, even with their heavy tails
MIN_INLIER_SHARE = 0.5  # of the poses that the LiDAR covers
ADVICE = (
    "hold it still, within the LiDAR's beams and clear of walls, and check that images and scans are paired and that "
    "neither is mirrored"
)
STILL_DEG, MOVED_DEG = 0.15, 0.35  # of the background: what tracking and registration may be off, and a slight knock
STRETCH_DESIGN_EFFECT = 2.0  # poses that follow each other are often alike, and so are their errors
PARTLY_SEEN = "the camera sees only a part of the board"
DISAGREES = "the board disagrees with its other poses, as it does if it moves or bends"


def measure_boards(data: SensorData, camera: CameraFrontend, lidar: LidarFrontend, hint: np.ndarray | None) -> Estimate:
    board = data.rig.settings.board
    if not camera.corners():
        return Estimate(METHOD, reason=verdict.not_seen(board))
    if data.rig.settings.refine_intrinsics and camera.board_lens is None:
        fitted = fit_intrinsics(camera.corners(), camera.intrinsics)
        if fitted is None or not fitted.is_plausible:
            return Estimate(METHOD, reason=verdict.no_lens(fitted and fitted.error_px), wants_more=fitted is None)
        camera.use_board_lens(fitted.lens)
    detections = camera.boards()
    if not detections:
        return Estimate(METHOD, reason=verdict.not_seen(board))
    if board and not board.marker and (miscount := verdict.count_conflict(list(detections.values()), board)):
        return Estimate(METHOD, reason=miscount, wants_more=False)
    paired = evenly([index for index in data.frames_with(lidar.key) if index in detections], MAX_POSES)
    distinct = distinct_poses({index: detections[index] for index in paired})
    if len(distinct) < MIN_POSES:
        lacking = "; ".join(verdict.lacking_poses(list(distinct.values())))
        return Estimate(METHOD, reason=f"the board must be seen in {MIN_POSES} or more different poses: {lacking}")

    left_out = {index: "the camera shows no board" for index in range(len(data.frames)) if index not in detections}
    left_out |= {index: "the board is where it was in an earlier frame" for index in paired if index not in distinct}
    estimate, unused = _BoardMethod(data, camera, lidar, hint).estimate(distinct)
    fails = bool(failure_reason(estimate, data.rig.settings.tolerance))
    is_unexplained = estimate.wants_more and (fails or 3 * len(estimate.frames) < 2 * len(distinct))
    if camera.board_lens:
        uncovered = verdict.uncovered_parts(list(detections.values()), camera.intrinsics)
        estimate = replace(estimate, warnings=(*estimate.warnings, *verdict.coverage_warnings(uncovered)))
    elif is_unexplained and (conflict := verdict.intrinsics_conflict(list(distinct.values()), camera.intrinsics)):
        estimate = replace(estimate, reason=conflict.reason, corrected_intrinsics=conflict.corrected, wants_more=False)
    return replace(estimate, warnings=(*estimate.warnings, *left_out_warnings(left_out | unused, data.frames)))


class _Group(NamedTuple):
    """The boards that the LiDAR shows where a hypothesis expects them, and why each other frame is not among them."""

    blocks: BoardBlocks
    found: BoardHypothesis
    observations: list[BoardObservation]
    missed: dict[int, str]

    @property
    def min_poses(self) -> int:
        return MIN_OUTLINE_POSES if self.blocks.by_outline else MIN_POSES

    def solve(self, observations: list[BoardObservation]) -> BoardSolution:
        start = inverse(self.blocks.T_scanner_cloud) @ self.found.alignment.pose
        return self.blocks.solve(observations, start, self.found.alignment.square, NOTHING_TRUSTED)

    def solutions(self, observations: list[BoardObservation]) -> tuple[list[BoardSolution], bool]:
        """Drop the worst pose until the rest agree. Return the solution of each round, and whether the last agrees."""
        kept, solutions = list(observations), []
        while len(kept) >= self.min_poses:
            solutions.append(self.solve(list(kept)))
            problem, factor, _, _ = solutions[-1]
            squared_distances = factor.noise.squared_distances(factor.residuals(problem.values_of(factor))[0])
            if factor.noise.is_plausible and squared_distances.max() < OUTLIER_CHI_SQUARE:
                return solutions, True
            kept.pop(int(squared_distances.argmax()))
        return solutions, False


class _BoardMethod:
    """Finds the boards in the clouds, tests stretches of frames against each other, and fits the poses that agree."""

    def __init__(self, data: SensorData, camera: CameraFrontend, lidar: LidarFrontend, hint: np.ndarray | None) -> None:
        self._data, self._camera, self._lidar, self._hint = data, camera, lidar, hint
        self._board, self._pair = data.rig.settings.board, RelativePose(lidar.key, camera.key)
        self._origin = lidar.scanner.ray_origin if lidar.scanner else np.zeros(3)

    def estimate(self, detections: dict[int, BoardDetection]) -> tuple[Estimate, dict[int, str]]:
        """Return the estimate from these distinct poses, and the reason for each frame that it leaves out."""
        frames = [BoardFrame(n, seen, partial(_cloud, self._lidar, n, self._origin)) for n, seen in detections.items()]
        found, later_half = self._search(frames), frames[len(frames) // 2 :]
        if found is None and len(later_half) >= MIN_POSES:  # after a move half way, neither pose has a majority
            found = self._search(later_half)
        if found is None:
            reason = f"the camera sees the board, but {self._lidar.key} does not show it in like poses: {ADVICE}"
            return Estimate(METHOD, reason=reason), {}
        group = self._observe(frames, found)
        solutions, agrees = group.solutions(group.observations)
        splits = [_split(solution) for solution in solutions[:1] + solutions[1:][-1:]]  # with outliers, and without
        for inside, outside in splits:
            if inside and (failure := self._moved(*(self._from_agreeing(group, part) for part in (inside, outside)))):
                return failure, {}
        kept = [one.frame for one in solutions[-1].factor.observations] if agrees else []
        unused = group.missed | {one.frame: DISAGREES for one in group.observations if one.frame not in kept}
        estimate = self._conclude(group, solutions[-1]) if agrees else None
        if estimate and not estimate.reason and (failure := self._large_move(estimate, group, frames)):
            return failure, {}
        covered = len(frames) - sum(reason in (TOO_FEW_RETURNS, PARTLY_SEEN) for reason in unused.values())
        if estimate is None or len(kept) < MIN_INLIER_SHARE * covered:
            poses = f"only {len(kept)}" if kept else f"fewer than {group.min_poses}"
            reason = f"the camera and the LiDAR agree on {poses} of the board's {len(frames)} poses: {ADVICE}"
            return Estimate(METHOD, reason=reason), unused
        if not estimate.reason:
            estimate = self._tested_by_background(estimate, unused, any(inside for inside, _ in splits))
        return estimate, unused

    def _search(self, frames: list[BoardFrame]) -> BoardHypothesis | None:
        return search_boards(self._pair, frames, self._board.square if self._board else None, self._hint)

    def _observe(self, frames: list[BoardFrame], found: BoardHypothesis) -> _Group:
        blocks = BoardBlocks(self._pair, rigid(None, -self._origin), by_outline=found.outline is not None)
        squares = usual_squares([one.detection for one in frames])

        def observe(frame: BoardFrame) -> BoardObservation | str:
            is_cut_off = blocks.by_outline and frame.detection.squares != squares
            return PARTLY_SEEN if is_cut_off else observe_board(frame, found)

        outcomes = dict(zip((one.frame for one in frames), parallel_map(observe, frames), strict=True))
        missed = {index: outcome for index, outcome in outcomes.items() if isinstance(outcome, str)}
        return _Group(blocks, found, [one for one in outcomes.values() if not isinstance(one, str)], missed)

    def _conclude(self, group: _Group, doubting: BoardSolution) -> Estimate:
        return conclude(group.blocks, self._camera.intrinsics, self._board, doubting, self._camera.board_lens)

    def _from_agreeing(self, group: _Group, observations: list[BoardObservation]) -> Estimate | None:
        solutions, agrees = group.solutions(observations)
        return self._conclude(group, solutions[-1]) if agrees else None

    def _large_move(self, estimate: Estimate, group: _Group, frames: list[BoardFrame]) -> Estimate | None:
        """Search the longest run of frames that the estimate leaves out for a pose of its own."""
        runs = [list(run) for is_used, run in groupby(frames, lambda one: one.frame in estimate.frames) if not is_used]
        longest = max(runs, key=len, default=[])
        if len(longest) < group.min_poses or (found := self._search(longest)) is None:
            return None
        other = self._observe(longest, found)
        is_alike = other.blocks.by_outline == group.blocks.by_outline
        return self._moved(estimate, self._from_agreeing(other, other.observations)) if is_alike else None

    def _moved(self, first: Estimate | None, second: Estimate | None) -> Estimate | None:
        """Return the failure if two groups of poses contradict each other, unless both sensors clearly stood still."""
        if first is None or second is None or first.reason or second.reason:
            return None
        failure = moved(_for_comparison(first), _for_comparison(second), self._data.frames)
        if failure is None or (self._motions(max(first.frames), max(second.frames)) < STILL_DEG).all():
            return None
        return replace(failure, latest=max(first, second, key=lambda one: max(one.frames)))

    def _tested_by_background(self, estimate: Estimate, unused: dict[int, str], is_suspect: bool) -> Estimate:
        """Fail if a sensor moved, though the poses are too few or too rough to give its other pose.

        The background tells a sensor that moved from a board that did. It says nothing if the whole rig was carried.
        """
        frames, first, last = sorted({*estimate.frames, *unused}), min(estimate.frames), max(estimate.frames)
        contrary = sorted(index for index, reason in unused.items() if reason not in (TOO_FEW_RETURNS, PARTLY_SEEN))
        for after in (frames.index(last) + 1, frames.index(first)):
            if 0 < after < len(frames) and self._one_moved(frames[after - 1], frames[after]):
                return seems_moved(estimate, frames[after - 1], frames[after], self._data.frames)
        if (is_suspect or frames[0] < first or frames[-1] > last) and self._one_moved(frames[0], frames[-1]):
            after = bisect_left(frames, True, 1, len(frames) - 1, key=partial(self._one_moved, frames[0]))
            return seems_moved(estimate, frames[after - 1], frames[after], self._data.frames)
        if contrary and contrary[-1] > last and not (self._motions(last, contrary[-1]) < STILL_DEG).all():
            return contradicted_later(estimate, frames[frames.index(last) + 1], self._data.frames)
        return estimate

    def _one_moved(self, first: int, second: int) -> bool:
        motions = self._motions(first, second)
        return bool((motions < STILL_DEG).any() and (motions > MOVED_DEG).any())

    def _motions(self, *frames: int) -> np.ndarray:
        """Return the motion of the background between two frames, in the images and in the scans."""
        camera, boards = self._camera, self._camera.boards()
        images = [self._data.image(camera.key.id, index) for index in frames]
        in_images = image_motion(images, [boards[index] for index in frames], camera.intrinsics)
        return np.array([in_images, scan_motion([self._lidar.scan(index) for index in frames])])


def _split(solution: BoardSolution) -> tuple[list[BoardObservation], list[BoardObservation]]:
    """Return the stretch of poses that deviates most from the rest, which is empty if all agree, and the rest."""
    problem, factor, _, _ = solution
    seen, stretch = factor.observations, suspect_stretch(*factor.own_steps(problem.values_of(factor)), MIN_POSES)
    return seen[stretch.start : stretch.stop], seen[: stretch.start] + seen[stretch.stop :]


def _for_comparison(estimate: Estimate) -> Estimate:
    """A fault of the lens or the ranges acts differently on different poses, so no error counts as shared."""
    assert estimate.covariance is not None
    return replace(estimate, covariance=STRETCH_DESIGN_EFFECT * estimate.covariance, solved=None)


def _cloud(lidar: LidarFrontend, index: int, origin: np.ndarray) -> np.ndarray:
    scan = lidar.scan(index)
    points = scan.points[scan.returned] - np.r_[origin, 0].astype(np.float32)
    x, y, z = np.abs(points.T[:3])
    return np.nan_to_num(points[np.maximum(np.maximum(x, y), z) < MAX_RANGE_M], posinf=0, neginf=0)
