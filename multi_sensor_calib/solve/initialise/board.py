"""Finds the boards that a camera sees in the clouds of a LiDAR, with no crop box and no guess."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...compute.parallel import parallel_map
from ...model.pose import rigid, rotation_from_vector, transform
from ..frontend.board.detection import BoardDetection, usual_squares
from ..frontend.board.patches import find_patches
from ..frontend.board.pattern import PatternMatch, fit_pattern, match_pattern
from ..frontend.board.returns import BoardReturns, find_returns, is_seen_through
from ..geometry import kabsch_rotation, unit
from ..problem import RelativePose
from ..problem.board_blocks import NOTHING_TRUSTED, BoardBlocks
from ..problem.factors.board import MIN_POSES, BoardObservation

BOARD_RADII_M = (0.55, 0.36, 0.8, 0.24, 1.2)  # commonest first; each finds boards of about a third more or less
PLAUSIBLE_RADIUS_M = (0.1, 2.0)  # a described board outside this range is described in another unit
MAX_BASELINE_M = 4.0  # between camera and LiDAR, unless a hint says more
SEARCH_POSES, MIN_OUTLINE_POSES = 8, 4  # three blank patches can agree by chance
WIDE_ROTATIONS, NARROW_ROTATIONS = np.radians(np.arange(-10, 10.1, 2.5)), np.radians([-2.0, 0.0, 2.0])
SIZE_TRIALS = 1.05 ** np.arange(-4, 5)
TOO_FEW_RETURNS = "the LiDAR has too few returns from the board"
ELSEWHERE = "the LiDAR does not show the board where the camera does"
NORMAL_TOLERANCE = 0.2  # radians
CENTRE_TOLERANCE = 0.5  # of the board's radius
SIZE_RANGE = (0.45, 1.4)  # the pattern, as a share of the size searched for: a board may have a wide margin
MAX_HYPOTHESES = 200  # for each pair of poses


class BoardAlignment(NamedTuple):
    pose: np.ndarray  # T_scanner_camera
    square: float  # in metres

    def board_pose(self, detection: BoardDetection) -> np.ndarray:
        """Return T_scanner_board."""
        return self.pose @ detection.metric_pose(self.square)


def _match_patches(
    detections: list[BoardDetection], patches: list[np.ndarray], square: float
) -> tuple[BoardAlignment, dict[int, np.ndarray]] | None:
    """Return the alignment that most poses agree with, and each one's patch. `square` is the size searched for."""
    seen = np.array([[one.pose[:3, 3], one.pose[:3, 2]] for one in detections])
    radius = float(np.median([one.radius for one in detections]))
    table = np.full((len(detections), max(1, *map(len, patches)), 2, 3), np.nan)
    for row, found in zip(table, patches, strict=True):
        row[: len(found)] = found.reshape(-1, 2, 3)
    preference = 1 - 0.3 * np.arange(table.shape[1]) / table.shape[1]
    best_score, best_fits = 0.0, None
    for pair in map(list, combinations(range(len(detections)), 2)):
        choices = _congruent(seen[pair], table[pair], radius, square)
        if len(choices):
            fits = _fits(_similarity(seen[pair], choices, radius, square), seen, table, radius) * preference
            scores = fits.max(2).sum(1)
            if scores.max() > best_score:
                best_score, best_fits = scores.max(), fits[scores.argmax()]
    if best_fits is None:
        return None
    for _ in range(3):
        agreeing = np.flatnonzero(best_fits.max(1) > 0)
        if len(agreeing) < 2:
            return None
        chosen = table[agreeing, best_fits.argmax(1)[agreeing]]
        rotation, translation, size = _similarity(seen[agreeing], chosen[None], radius, square)
        best_fits = _fits((rotation, translation, size), seen, table, radius)[0] * preference
    alignment = BoardAlignment(rigid(rotation[0], translation[0]), float(size[0]))
    return alignment, dict(zip(agreeing.tolist(), chosen, strict=True))


def _consensus(detections: list[BoardDetection], boards: np.ndarray, square: float) -> tuple[BoardAlignment, list[int]]:
    """Return the alignment that most poses T_scanner_board agree with, and which do. Some may be a square off."""
    radius = float(np.median([one.radius for one in detections]))
    seen = np.array([transform(one.pose, one.outer_corners) for one in detections])
    found = np.array([transform(boards[n], square * one.outer_corners) for n, one in enumerate(detections)])
    axes = boards[:, :3, :2]

    def fit(members: list[int]) -> tuple[BoardAlignment, np.ndarray]:
        sources, targets = seen[members].reshape(-1, 3), found[members].reshape(-1, 3)
        centred = sources - sources.mean(0)
        rotation = kabsch_rotation(targets - targets.mean(0), centred)
        size = float(np.sum(centred @ rotation.T * targets) / np.sum(centred**2))
        pose = rigid(rotation, targets.mean(0) - size * rotation @ sources.mean(0))
        errors = (transform(pose, size * seen) - found).mean(1)
        sideways = np.linalg.norm(np.einsum("ni,nij->nj", errors, axes), axis=1) / (0.6 * square)
        overall = np.linalg.norm(errors, axis=1) / (0.25 * radius * square)
        return BoardAlignment(pose, size), np.maximum(sideways, overall)

    trials = (fit(list(pair))[1] for pair in combinations(range(len(detections)), 2))
    errors = min(trials, key=lambda errors: np.minimum(errors, 1).sum())
    members = np.flatnonzero(errors <= max(1, errors.min())).tolist()
    return fit(members)[0], members


def _congruent(seen: np.ndarray, table: np.ndarray, radius: float, square: float) -> np.ndarray:
    """Return the pairs of patches (H, 2, 2, 3) that are congruent with two boards."""
    first, second = np.divmod(np.arange(table.shape[1] ** 2), table.shape[1])
    pairs = np.stack([table[0, first], table[1, second]], 1)[np.argsort(first + second, kind="stable")]
    apart, seen_apart = pairs[:, 1, 0] - pairs[:, 0, 0], seen[1, 0] - seen[0, 0]
    length, seen_length = np.linalg.norm(apart, axis=1), np.linalg.norm(seen_apart)
    tolerance = CENTRE_TOLERANCE * radius
    size = np.clip(length / (seen_length + 1e-9), *np.multiply(SIZE_RANGE, square))
    angle = np.arccos(np.clip((pairs[:, 0, 1] * pairs[:, 1, 1]).sum(1), -1, 1))
    alike = np.abs(angle - np.arccos(np.clip(seen[0, 1] @ seen[1, 1], -1, 1))) < NORMAL_TOLERANCE
    alike &= np.abs(length / size - seen_length) < tolerance
    heights = np.einsum("hi,hki->hk", apart, pairs[:, :, 1]) / size[:, None] - seen[:, 1] @ seen_apart
    return pairs[alike & (np.abs(heights) < tolerance + 0.5 * NORMAL_TOLERANCE * seen_length).all(1)][:MAX_HYPOTHESES]


def _similarity(seen: np.ndarray, chosen: np.ndarray, radius: float, square: float) -> tuple[np.ndarray, ...]:
    """Return the rotations, translations and square sizes that map boards (N, 2, 3) to patches (H, N, 2, 3)."""
    middle, middles = seen[:, 0].mean(0), chosen[:, :, 0].mean(1)
    sources, targets = seen[:, 0] - middle, chosen[:, :, 0] - middles[:, None]
    lever = 2 * radius  # a normal is as good as a point this far away
    target_vectors = np.concatenate([targets / square, lever * unit(chosen[:, :, 1])], 1)
    rotations = kabsch_rotation(target_vectors, np.concatenate([sources, lever * seen[:, 1]]))
    pull = (radius / 2) ** 2  # toward the size searched for, where the board hardly moved
    sizes = (np.einsum("hij,nj,hni->h", rotations, sources, targets) + pull * square) / (np.sum(sources**2) + pull)
    sizes = np.clip(sizes, *np.multiply(SIZE_RANGE, square))
    return rotations, middles - sizes[:, None] * (rotations @ middle), sizes


def _fits(similarities: tuple[np.ndarray, ...], seen: np.ndarray, table: np.ndarray, radius: float) -> np.ndarray:
    """Score each hypothesis, pose and patch: 1 where the board lies on the patch, down to 0 at the tolerance."""
    rotations, translations, sizes = similarities
    centres, normals = (seen[:, part] @ rotations.transpose(0, 2, 1) for part in (0, 1))
    centres = sizes[:, None, None] * centres + translations[:, None]
    tolerances = CENTRE_TOLERANCE * radius * sizes[:, None, None]
    apart = ((centres[:, :, None] - table[:, :, 0]) ** 2).sum(3) / tolerances**2
    turned = 2 * (1 - np.einsum("hni,npi->hnp", normals, table[:, :, 1])) / NORMAL_TOLERANCE**2
    return np.nan_to_num(np.maximum(1 - apart, 0) * np.maximum(1 - turned, 0))


class BoardFrame(NamedTuple):
    """A frame in which the camera sees the board. `cloud` loads the returns (N, 4), centred on the scanner."""

    frame: int
    detection: BoardDetection
    cloud: Callable[[], np.ndarray]


class BoardHypothesis(NamedTuple):
    alignment: BoardAlignment
    outline: np.ndarray | None = None  # the board's outer half sides, if only they show it
    polarity: float = 1  # -1 where the dark squares echo more strongly than the bright


def search_boards(
    pair: RelativePose, frames: list[BoardFrame], square: float | None, hint: np.ndarray | None
) -> BoardHypothesis | None:
    """Search a few frames, with whole boards for choice, and then twice as many in case the LiDAR missed those."""
    squares = usual_squares([one.detection for one in frames])
    shuffled = [frames[n] for n in np.random.default_rng(0).permutation(len(frames))]
    ranked = [one._replace(cloud=cache(one.cloud)) for one in shuffled]
    ranked.sort(key=lambda one: one.detection.squares != squares)
    baseline = MAX_BASELINE_M + (0 if hint is None else float(np.linalg.norm(hint[:3, 3])))
    search = partial(_search, pair, square=square, reach=baseline)
    return search(ranked[:SEARCH_POSES]) or (search(ranked[: 2 * SEARCH_POSES]) if ranked[SEARCH_POSES:] else None)


def _search(pair: RelativePose, frames: list[BoardFrame], square: float | None, reach: float) -> BoardHypothesis | None:
    """Search for the described size first, then for all others. A printed pattern is preferred to an outline."""
    detections, radii = [one.detection for one in frames], list(BOARD_RADII_M)
    radius_in_squares = float(np.median([one.radius for one in detections]))
    if square and PLAUSIBLE_RADIUS_M[0] < square * radius_in_squares < PLAUSIBLE_RADIUS_M[1]:
        radii.insert(0, 1.1 * square * radius_in_squares)
    shape = unit(np.median([one.squares for one in detections], axis=0))

    def patches(radius: float, size: float, frame: BoardFrame) -> np.ndarray:
        points = frame.cloud()[:, :3].astype(float)
        max_range = 1.3 * size * np.linalg.norm(frame.detection.pose[:3, 3]) + reach
        return find_patches(points[np.einsum("ij,ij->i", points, points) < max_range**2], radius, shape)

    by_outline, outline_count = None, 0
    for radius in radii:
        size = radius / 1.1 / radius_in_squares
        if not (match := _match_patches(detections, parallel_map(partial(patches, radius, size), frames), size)):
            continue
        rough, chosen = match
        planes = {n: _returns_on_patch(frames[n], rough, patch) for n, patch in chosen.items()}
        flat = [BoardObservation(frames[n].frame, detections[n], returns) for n, returns in planes.items() if returns]
        if len(flat) >= MIN_POSES and (found := _by_pattern(pair, flat, rough)):
            return found
        needed = max(MIN_OUTLINE_POSES, 0.5 * len(frames), outline_count + 1)
        if len(flat) >= needed and (found := _by_outline(pair, flat, rough)):
            by_outline, outline_count = found, len(flat)
            if len(flat) >= 0.8 * len(frames):
                break
    return by_outline


def observe_board(frame: BoardFrame, found: BoardHypothesis) -> BoardObservation | str:
    """Measure the board where the other frames expect it, or return what is wrong with this frame."""
    detection = replace(frame.detection, polarity=found.polarity * frame.detection.polarity)
    half_sides = found.alignment.square * np.array(detection.squares) / 2 if found.outline is None else found.outline
    margin = 0.08 + 0.1 * float(np.linalg.norm(half_sides))
    cloud, expected = frame.cloud(), found.alignment.board_pose(detection)
    returns = find_returns(cloud, expected, half_sides, margin)
    if returns is None:
        return ELSEWHERE if is_seen_through(cloud, expected, half_sides) else TOO_FEW_RETURNS
    if found.outline is None:
        match = match_pattern(returns, detection, 0.6, NARROW_ROTATIONS)
        returns = fit_pattern(match.returns, detection) if match.is_clear else None
    else:
        from ..frontend.board.outline import fit_outline

        returns = fit_outline(returns, 0.04)
    if returns is None or returns.covariance is None:
        return ELSEWHERE
    return BoardObservation(frame.frame, detection, returns)


def _returns_on_patch(frame: BoardFrame, rough: BoardAlignment, patch: np.ndarray) -> BoardReturns | None:
    """Return the plane at a patch's centre and normal, rotated within it as the rough alignment says."""
    rotation, (centre, normal) = rough.board_pose(frame.detection)[:3, :3], patch
    start = rigid(rotation_from_vector(np.cross(rotation[:, 2], normal)) @ rotation, centre)
    return find_returns(frame.cloud(), start, rough.square * np.array(frame.detection.squares) / 2, 0.08)


def _by_pattern(pair: RelativePose, flat: list[BoardObservation], rough: BoardAlignment) -> BoardHypothesis | None:
    if not any(np.ptp(one.returns.points[:, 3]) for one in flat):
        return None

    def matches(some: list[BoardObservation], size: float) -> list[PatternMatch]:
        scaled = [(replace(one.returns, half_sides=size * one.returns.half_sides), one.detection) for one in some]
        return [match_pattern(returns, seen, 0.45 * seen.radius, WIDE_ROTATIONS) for returns, seen in scaled]

    def correlation(trial: list[PatternMatch]) -> float:
        return sum(match.correlation for match in trial)

    densest = sorted(flat, key=lambda one: -len(one.returns.points))[:4]
    size = max(SIZE_TRIALS, key=lambda size: correlation(matches(densest, size)))
    negated = [one._replace(detection=replace(one.detection, polarity=-one.detection.polarity)) for one in flat]
    polarity, matched, inverted = 1, matches(flat, size), matches(negated, size)
    # Inverted, the pattern still fits one square further on, but for one row: only a clear gain counts.
    if correlation(inverted) > 1.05 * correlation(matched):
        polarity, matched, flat = -1, inverted, negated
    clear = [one._replace(returns=match.returns) for one, match in zip(flat, matched, strict=True) if match.is_clear]
    if len(clear) < MIN_POSES:
        return None
    boards = np.array([one.returns.pose for one in clear])
    alignment, members = _consensus([one.detection for one in clear], boards, size * rough.square)
    if len(members) < max(MIN_POSES, 0.5 * len(clear)):
        return None
    fits = [clear[n]._replace(returns=fit_pattern(clear[n].returns, clear[n].detection)) for n in members]
    fits = [one for one in fits if one.returns.covariance is not None]
    return _verified(pair, fits, BoardHypothesis(alignment, None, polarity)) if len(fits) >= MIN_POSES else None


def _by_outline(pair: RelativePose, flat: list[BoardObservation], rough: BoardAlignment) -> BoardHypothesis | None:
    from ..frontend.board.outline import fit_outline

    fits = []
    for one in flat:
        half_sides = one.returns.half_sides + 0.5 * rough.square
        if returns := fit_outline(replace(one.returns, half_sides=half_sides), 0.3 * float(half_sides.max())):
            fits.append(one._replace(returns=returns))
    if len(fits) < MIN_OUTLINE_POSES:
        return None
    return _verified(pair, fits, BoardHypothesis(rough, np.median([one.returns.half_sides for one in fits], axis=0)))


def _verified(pair: RelativePose, fits: list[BoardObservation], found: BoardHypothesis) -> BoardHypothesis | None:
    """Return the hypothesis, refined, if the boards agree with it as well as those of a real rig do."""
    blocks = BoardBlocks(pair, np.eye(4), by_outline=found.outline is not None)
    _, factor, pose, square = blocks.solve(fits, found.alignment.pose, found.alignment.square, NOTHING_TRUSTED)
    return found._replace(alignment=BoardAlignment(pose, square)) if factor.noise.is_plausible else None
