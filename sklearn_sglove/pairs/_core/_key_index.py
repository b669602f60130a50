"""Find rows by key, in a collection that grows but never changes what it holds."""

from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import inlined, kernel
from sklearn_sglove._tables import MISSING

# A run is merged into the one before it once it has this share of its size, so that a million
# keys lie in about seven runs and each is copied a few dozen times.
_MERGE_SHARE = 1 / 4
_SMALL_RUN = 256


class KeyIndex(NamedTuple):
    """Keys and their rows, in runs that are each sorted by key and row. Later runs are newer."""

    runs: tuple[tuple[np.ndarray, np.ndarray], ...] = ()

    def extended(self, keys: np.ndarray, rows: np.ndarray) -> "KeyIndex":
        """Return the index with more entries, whose `rows` rise. Missing keys are left out."""
        present = keys != MISSING
        runs, keys, rows = list(self.runs), keys[present], rows[present]
        while runs and len(runs[-1][0]) <= max(len(keys) / _MERGE_SHARE, _SMALL_RUN):
            earlier = runs.pop()
            keys, rows = np.concatenate([earlier[0], keys]), np.concatenate([earlier[1], rows])
        order = keys.argsort(kind="stable")
        return KeyIndex((*runs, (keys[order], rows[order])))

    def latest(self, keys: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Return for each key the last row that has it and is less than `before`, or -1."""
        found, keys = np.full(len(keys), -1, np.int64), np.ascontiguousarray(keys)
        for run_keys, run_rows in reversed(self.runs):
            _find_latest(run_keys, run_rows, keys, before, found)
        return found


@inlined
def is_among(value: int, values: np.ndarray) -> bool:
    """Tell whether a sorted array holds a value."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low < len(values) and values[low] == value


@inlined
def _first_from(keys: np.ndarray, rows: np.ndarray, key: int, row: int) -> int:
    """Return the place of the first entry that is not less than ``(key, row)``."""
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        if keys[middle] < key or (keys[middle] == key and rows[middle] < row):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _find_latest(
    keys: np.ndarray, rows: np.ndarray, wanted: np.ndarray, before: np.ndarray, found: np.ndarray
) -> None:
    """Fill in those of `found` that are still -1, from one run."""
    for k in range(len(wanted)):
        if found[k] < 0:
            at = _first_from(keys, rows, wanted[k], before[k]) - 1
            if at >= 0 and keys[at] == wanted[k]:
                found[k] = rows[at]
