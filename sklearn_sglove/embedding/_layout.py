"""The memory layout in which kernels see vectors."""

import numpy as np

from sklearn_sglove._runtime import LANES


def padded_zeros(n_rows: int, n_components: int) -> np.ndarray:
    """Return float32 zeros in rows that are a whole number of lanes wide, and aligned.

    The padding stays zero under both solvers. Alignment keeps a load within one cache line.
    """
    width = -(-n_components // LANES) * LANES
    buffer = np.zeros(n_rows * width + 16, np.float32)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + n_rows * width].reshape(n_rows, width)


def padded(vectors: np.ndarray) -> np.ndarray:
    """Return a copy of `vectors` in the layout of `padded_zeros`."""
    result = padded_zeros(*vectors.shape)
    result[:, : vectors.shape[1]] = vectors
    return result
