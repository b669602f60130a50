"""An inverted index from hashed keys to the rows that have them, which can grow row by row."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from sklearn_sglove._runtime import inlined, kernel, prefetch

HASH_MASK = 2**32 - 1
MAX_RUNS = 8
# A run is merged with the newer ones unless it is this many times as large as they are together.
# That keeps both the number of runs and the copying logarithmic.
_RUN_RATIO = 4
_SMALL_RUN = 2048
# A large bucket is mostly one key, whose entries start and stop within so many of its ends.
_NEAR_END = 7
_NO_ENTRIES, _NO_STARTS = np.empty(0, np.uint64), np.zeros(2, np.int64)
as_int = cast(Callable[[Any], int], np.int64)
"""Widen a narrow or unsigned number in a kernel, which numba's ``int()`` does not."""


class KeyIndex(NamedTuple):
    """An immutable index, made of sorted runs of entries, the oldest rows first.

    An entry has 64 bits: the 32-bit hash of a key, above a row's index. A run's `starts` has a
    bucket for each value of the hashes' leading bits, so a look-up searches only a few entries.
    The tuples always have `MAX_RUNS` arrays, so that one compiled kernel serves any index, and
    the first `n_runs` are in use.
    """

    entries: tuple[np.ndarray, ...] = (_NO_ENTRIES,) * MAX_RUNS
    starts: tuple[np.ndarray, ...] = (_NO_STARTS,) * MAX_RUNS
    n_runs: int = 0

    def extended(self, entries: np.ndarray) -> "KeyIndex":
        """Return the index with the entries of later rows. The array is sorted in place."""
        entries.sort()
        n, size = self.n_runs, len(entries)
        while n == MAX_RUNS or (
            n and len(self.entries[n - 1]) <= max(_RUN_RATIO * size, _SMALL_RUN)
        ):
            n -= 1
            size += len(self.entries[n])
        if n < self.n_runs:
            entries = np.concatenate([*self.entries[n : self.n_runs], entries])
            # A stable sort merges sorted parts in linear time.
            entries.sort(kind="stable")
        starts = np.zeros(2 ** max(size.bit_length() - 4, 0) + 1, np.int64)
        _fill_starts(entries, starts)
        unused = MAX_RUNS - n - 1
        return KeyIndex(
            (*self.entries[:n], entries, *[_NO_ENTRIES] * unused),
            (*self.starts[:n], starts, *[_NO_STARTS] * unused),
            n + 1,
        )

    def counts(self, hashes: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Return how many rows less than ``before[i]`` have the hash ``hashes[i, j]``."""
        counts = np.zeros(hashes.shape, np.int64)
        _count(self, hashes.astype(np.int64), before, counts)
        return counts


def entries_of(hashes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the entries of some rows, given a matrix of their hashes with 0 for none."""
    entries = hashes.astype(np.uint64) << np.uint64(32) | rows.astype(np.uint64)[:, None]
    return entries[hashes != 0]


@inlined
def mix(value: int) -> int:
    """Spread the low 32 bits of a value over all 32."""
    value = (value & HASH_MASK) * 0x2C1B3C6D & HASH_MASK
    value = (value ^ value >> 15) * 0x297A2D39 & HASH_MASK
    return value ^ value >> 15


@inlined
def entry(key_hash: int, row: int) -> np.uint64:
    """Return the entry that says that a row has a key."""
    return np.uint64(key_hash) << np.uint64(32) | np.uint64(row)


@inlined
def row_of(entry: np.uint64) -> int:
    """Return the row of an entry."""
    return as_int(entry & np.uint64(HASH_MASK))


@inlined
def _bucket(starts: np.ndarray, key_hash: int) -> int:
    return key_hash * (len(starts) - 1) >> 32


@inlined
def find_entries(
    entries: np.ndarray, starts: np.ndarray, key_hash: int, before: int
) -> tuple[int, int]:
    """Return the range of one run's entries that have a hash, and a row less than `before`."""
    bucket = np.uint64(_bucket(starts, key_hash))
    low, high = starts[bucket], starts[bucket + np.uint64(1)]
    first, last, near = entry(key_hash, 0), entry(key_hash, before), low + _NEAR_END
    is_near = near < high and entries[np.uint64(near)] >= first
    low, near = lower_bound(entries, low, near if is_near else high, first), high - _NEAR_END
    is_near = near > low and entries[np.uint64(near)] < last
    return low, lower_bound(entries, near if is_near else low, high, last)


@inlined
def prefetch_entries(entries: np.ndarray, starts: np.ndarray, hashes: np.ndarray) -> None:
    """Prefetch what `find_entries` reads for some hashes, so that the cache misses overlap."""
    for key_hash in hashes:
        prefetch(starts, _bucket(starts, key_hash))
    for key_hash in hashes:
        bucket = _bucket(starts, key_hash)
        prefetch(entries, starts[bucket])
        prefetch(entries, min(starts[bucket] + _NEAR_END, starts[bucket + 1]))
        prefetch(entries, max(starts[bucket + 1] - _NEAR_END, starts[bucket]))
        prefetch(entries, starts[bucket + 1] - 1)


@inlined
def locate_keys(
    index: KeyIndex,
    removed: KeyIndex,
    hashes: np.ndarray,
    limit: int,
    ranges: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill in each key's entries in each run, and how many rows before `limit` still have it."""
    counts[:] = 0
    for run in range(index.n_runs):
        entries, starts = index.entries[run], index.starts[run]
        prefetch_entries(entries, starts, hashes)
        for k in range(len(hashes)):
            low, high = find_entries(entries, starts, hashes[k], limit)
            ranges[k, run, 0], ranges[k, run, 1] = low, high
            counts[k] += high - low
    for run in range(removed.n_runs):
        for k in range(len(hashes)):
            low, high = find_entries(removed.entries[run], removed.starts[run], hashes[k], limit)
            counts[k] -= high - low


@inlined
def lower_bound(values: np.ndarray, low: int, high: int, wanted: Any) -> int:
    """Return the first place in the sorted ``values[low:high]`` that is not less than `wanted`.

    On ranges as short as a bucket, numba's `np.searchsorted` takes longer to run and to compile.
    """
    while low < high:
        middle = (low + high) >> 1
        if values[np.uint64(middle)] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def is_among(value: int, values: np.ndarray) -> bool:
    """Tell whether a sorted array holds a value."""
    at = lower_bound(values, 0, len(values), value)
    return at < len(values) and values[at] == value


@kernel
def _fill_starts(entries: np.ndarray, starts: np.ndarray) -> None:
    for at in range(len(entries)):
        starts[_bucket(starts, as_int(entries[at] >> np.uint64(32))) + 1] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]


@kernel
def _count(index: KeyIndex, hashes: np.ndarray, before: np.ndarray, counts: np.ndarray) -> None:
    for run in range(index.n_runs):
        entries, starts = index.entries[run], index.starts[run]
        for row in range(len(hashes)):
            for column in range(hashes.shape[1]):
                low, high = find_entries(entries, starts, hashes[row, column], before[row])
                counts[row, column] += high - low
