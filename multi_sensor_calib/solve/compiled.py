"""The one way that hot loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, but NaN and infinity keep their meaning: real clouds hold both.
_FAST_MATH = {"reassoc", "contract", "arcp", "afn", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and keep the result on disk. The GIL is released, and division by zero does not raise."""
    return numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
