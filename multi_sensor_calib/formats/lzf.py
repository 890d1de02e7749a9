"""Decompresses LZF, the compression inside `binary_compressed` PCD files."""

import numpy as np

from ..compute.compiled import kernel
from ..model.errors import require

MAX_EXPANSION = 88  # a back-reference of three bytes copies at most 264


def decompress(packed: memoryview, size: int) -> np.ndarray:
    require(size <= MAX_EXPANSION * len(packed), "the compressed data ends early")
    data = np.empty(size, np.uint8)
    written = _decompress_into(np.frombuffer(packed, np.uint8), data)
    require(written == size, "the compressed data is damaged, or ends early")
    return data


@kernel
def _decompress_into(packed: np.ndarray, data: np.ndarray) -> int:
    """Decompress into `data`. Return the number of bytes written, or -1 if a run would leave either array."""
    read = written = 0
    while read < len(packed):
        control = int(packed[read])
        read += 1
        if control < 32:  # a run of literal bytes
            length = control + 1
            if read + length > len(packed) or written + length > len(data):
                return -1
            for i in range(length):
                data[written + i] = packed[read + i]
            read += length
        else:  # a back-reference into the output
            length = (control >> 5) + 2
            if length == 9 and read < len(packed):  # a long run has a second byte of length
                length += packed[read]
                read += 1
            if read >= len(packed):
                return -1
            source = written - ((control & 31) << 8) - int(packed[read]) - 1
            read += 1
            if source < 0 or written + length > len(data):
                return -1
            for i in range(length):  # in order, since the run may overlap its own output
                data[written + i] = data[source + i]
        written += length
    return written
