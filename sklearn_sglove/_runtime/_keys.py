"""Integer keys, by which rows and pairs of rows are sorted and found."""

import numpy as np


def pair_keys(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return one integer for each unordered pair of numbers below 2**31."""
    return np.maximum(a, b).astype(np.int64, copy=False) << 32 | np.minimum(a, b)


def pair_ends(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the larger and the smaller number of each of the `pair_keys`."""
    return keys >> 32, keys & 2**32 - 1


def first_copies(keys: np.ndarray) -> np.ndarray:
    """Return for each row the first one with the same key."""
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    firsts = np.empty(len(keys), np.int64)
    firsts[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(keys)))
    return firsts
