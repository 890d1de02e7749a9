"""A rough pose and square size: the one that lays the camera's boards on patches of every cloud."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...model.pose import rigid, transform
from ..geometry import best_rotation, unit
from .view import View

NORMAL_SLACK = 0.2  # radians
CENTRE_SLACK = 0.5  # of the board's radius
SIZE_RANGE = (0.45, 1.4)  # the pattern, as a share of the size searched for: a board may have a wide margin
MAX_HYPOTHESES = 200  # for each pair of poses


@dataclass(frozen=True, eq=False)
class Placement:
    pose: np.ndarray  # T_lidar_camera
    square: float

    def board_pose(self, view: View) -> np.ndarray:
        """T_lidar_board."""
        return self.pose @ view.metric_pose(self.square)


def match_patches(
    views: list[View], patches: list[np.ndarray], square: float
) -> tuple[Placement, dict[int, np.ndarray]] | None:
    """The placement that most poses agree with, and each one's patch. `square` is the size that was searched for."""
    seen = np.array([[view.pose[:3, 3], view.pose[:3, 2]] for view in views])
    radius = float(np.median([view.radius for view in views]))
    table = np.full((len(views), max(1, *map(len, patches)), 2, 3), np.nan)
    for row, found in zip(table, patches, strict=True):
        row[: len(found)] = found.reshape(-1, 2, 3)
    preference = 1 - 0.3 * np.arange(table.shape[1]) / table.shape[1]
    best_score, best_fits = 0.0, None
    for pair in map(list, combinations(range(len(views)), 2)):
        choices = _congruent(seen[pair], table[pair], radius, square)
        if len(choices):
            fits = _fits(*_similarity(seen[pair], choices, radius, square), seen, table, radius) * preference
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
        rotation, shift, size = _similarity(seen[agreeing], chosen[None], radius, square)
        best_fits = _fits(rotation, shift, size, seen, table, radius)[0] * preference
    return Placement(rigid(rotation[0], shift[0]), float(size[0])), dict(zip(agreeing.tolist(), chosen, strict=True))


def agreeing_poses(views: list[View], boards: list[np.ndarray], square: float) -> tuple[Placement, list[int]]:
    """The same from whole poses T_lidar_board, some of which may have slipped by a square."""
    radius = float(np.median([view.radius for view in views]))
    seen = np.array([transform(view.pose, view.outer_corners) for view in views])
    found = np.array([transform(board, square * view.outer_corners) for view, board in zip(views, boards, strict=True)])
    axes = np.array(boards)[:, :3, :2]

    def placed(members: list[int]) -> tuple[Placement, np.ndarray]:
        sources, targets = seen[members].reshape(-1, 3), found[members].reshape(-1, 3)
        centred = sources - sources.mean(0)
        rotation = best_rotation(targets - targets.mean(0), centred)
        size = float(np.sum(centred @ rotation.T * targets) / np.sum(centred**2))
        pose = rigid(rotation, targets.mean(0) - size * rotation @ sources.mean(0))
        misses = (transform(pose, size * seen) - found).mean(1)
        sideways = np.linalg.norm(np.einsum("ni,nij->nj", misses, axes), axis=1) / (0.6 * square)
        return Placement(pose, size), np.maximum(sideways, np.linalg.norm(misses, axis=1) / (0.25 * radius * square))

    trials = (placed(list(pair))[1] for pair in combinations(range(len(views)), 2))
    misses = min(trials, key=lambda misses: np.minimum(misses, 1).sum())
    members = np.flatnonzero(misses <= max(1, misses.min())).tolist()
    return placed(members)[0], members


def _congruent(seen: np.ndarray, table: np.ndarray, radius: float, square: float) -> np.ndarray:
    """Pairs of patches (H, 2, 2, 3) that lie to each other as two boards do."""
    first, second = np.divmod(np.arange(table.shape[1] ** 2), table.shape[1])
    pairs = np.stack([table[0, first], table[1, second]], 1)[np.argsort(first + second, kind="stable")]
    apart, seen_apart = pairs[:, 1, 0] - pairs[:, 0, 0], seen[1, 0] - seen[0, 0]
    length, seen_length, slack = np.linalg.norm(apart, axis=1), np.linalg.norm(seen_apart), CENTRE_SLACK * radius
    size = np.clip(length / (seen_length + 1e-9), *np.multiply(SIZE_RANGE, square))
    angle = np.arccos(np.clip((pairs[:, 0, 1] * pairs[:, 1, 1]).sum(1), -1, 1))
    alike = np.abs(angle - np.arccos(np.clip(seen[0, 1] @ seen[1, 1], -1, 1))) < NORMAL_SLACK
    alike &= np.abs(length / size - seen_length) < slack
    heights = np.einsum("hi,hki->hk", apart, pairs[:, :, 1]) / size[:, None] - seen[:, 1] @ seen_apart
    return pairs[alike & (np.abs(heights) < slack + 0.5 * NORMAL_SLACK * seen_length).all(1)][:MAX_HYPOTHESES]


def _similarity(
    seen: np.ndarray, chosen: np.ndarray, radius: float, square: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rotations, shifts and square sizes that lay boards (N, 2, 3) on each choice of patches (H, N, 2, 3)."""
    middle, middles = seen[:, 0].mean(0), chosen[:, :, 0].mean(1)
    sources, targets = seen[:, 0] - middle, chosen[:, :, 0] - middles[:, None]
    lever = 2 * radius  # a normal is as good as a point this far away
    rotations = best_rotation(
        np.concatenate([targets / square, lever * unit(chosen[:, :, 1])], 1),
        np.concatenate([sources, lever * seen[:, 1]]),
    )
    pull = (radius / 2) ** 2  # toward the size searched for, where the board hardly moved
    sizes = (np.einsum("hij,nj,hni->h", rotations, sources, targets) + pull * square) / (np.sum(sources**2) + pull)
    sizes = np.clip(sizes, *np.multiply(SIZE_RANGE, square))
    return rotations, middles - sizes[:, None] * (rotations @ middle), sizes


def _fits(
    rotations: np.ndarray, shifts: np.ndarray, sizes: np.ndarray, seen: np.ndarray, table: np.ndarray, radius: float
) -> np.ndarray:
    """For each hypothesis, pose and patch: 1 where the board lies on the patch, down to 0 past the slack."""
    centres, normals = (seen[:, part] @ rotations.transpose(0, 2, 1) for part in (0, 1))
    centres = sizes[:, None, None] * centres + shifts[:, None]
    apart = ((centres[:, :, None] - table[:, :, 0]) ** 2).sum(3) / (CENTRE_SLACK * radius * sizes[:, None, None]) ** 2
    turned = 2 * (1 - np.einsum("hni,npi->hnp", normals, table[:, :, 1])) / NORMAL_SLACK**2
    return np.nan_to_num(np.maximum(1 - apart, 0) * np.maximum(1 - turned, 0))
