"""Keeps a long-running process at the size that it needs now."""

import ctypes
import gc


def give_memory_back() -> None:
    """Return freed memory to the system. Each of malloc's arenas would otherwise keep its peak size."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
