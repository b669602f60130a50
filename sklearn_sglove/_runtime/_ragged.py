"""Ranges of different lengths in one flat array, as the rows of a sparse matrix are."""

from collections.abc import Sequence

import numpy as np


def offsets_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return where each of some adjacent ranges starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def expand_ranges(starts: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """Return ``range(start, start + length)`` for each start and length, one after the other."""
    indices = (starts + lengths - lengths.cumsum(dtype=np.int64)).repeat(lengths)
    indices += np.arange(len(indices), dtype=np.int64)
    return indices


def reduce_ranges(ufunc: np.ufunc, values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Reduce each of the adjacent ranges that make up `values`, and leave out the empty ones."""
    # `reduceat` would give an empty range the first value of the next one.
    return np.asarray(ufunc.reduceat(values, offsets[:-1][np.diff(offsets) > 0]))
