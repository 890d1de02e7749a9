"""Hill climbing for scores that have no gradient."""

from collections.abc import Callable

import numpy as np

MOST_MOVES = 12


def ascend(score: Callable[[np.ndarray], np.ndarray], start: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, float]:
    """Take the best of the moves for as long as one gains. `score` rates many places at once."""
    moves = np.vstack([np.zeros_like(start), moves])
    for _ in range(MOST_MOVES):
        scores = score(start + moves)
        best = int(scores.argmax())
        start = start + moves[best]
        if best == 0:
            break
    return start, float(scores[best])
