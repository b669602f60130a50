"""The rows that hold each piece of text, in a collection that grows but never changes."""

from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import inlined, kernel, prefetch

MAX_RUNS = 8
_SMALL_RUN = 2048
_NO_ENTRIES, _NO_STARTS = np.empty(0, np.uint64), np.zeros(2, np.int64)


class Postings(NamedTuple):
    """Entries of 64 bits, a piece's hash above a row's index, in sorted runs that rise in age.

    Unlike `KeyIndex`, this is for tens of keys a row: an entry takes half the room, and `starts`
    leads straight to the entries with the same leading bits. There are always `MAX_RUNS` runs, so
    that one kernel serves any index, and the first `n_runs` are in use.
    """

    entries: tuple[np.ndarray, ...] = (_NO_ENTRIES,) * MAX_RUNS
    starts: tuple[np.ndarray, ...] = (_NO_STARTS,) * MAX_RUNS
    n_runs: int = 0

    def extended(self, new: np.ndarray) -> "Postings":
        """Return the index with the entries of later rows. It takes over the array."""
        n, parts = self.n_runs, [new]
        # Runs that shrink fourfold keep both their number and the copying logarithmic.
        while n == MAX_RUNS or (
            n and len(self.entries[n - 1]) <= max(4 * sum(map(len, parts)), _SMALL_RUN)
        ):
            n -= 1
            parts.append(self.entries[n])
        entries = np.concatenate(parts) if len(parts) > 1 else new
        entries.sort()
        starts = np.zeros(2 ** max(len(entries).bit_length() - 3, 0) + 1, np.int64)
        _find_starts(entries, starts)
        unused = MAX_RUNS - n - 1
        return Postings(
            (*self.entries[:n], entries, *[_NO_ENTRIES] * unused),
            (*self.starts[:n], starts, *[_NO_STARTS] * unused),
            n + 1,
        )

    def counts(self, pieces: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Return how many rows hold each piece of a matrix, among those less than its `before`."""
        counts = np.zeros(pieces.shape, np.int64)
        _count(self, pieces.astype(np.int64), before, counts)
        return counts


@inlined
def entry(piece: int, row: int) -> np.uint64:
    """Return the entry that says that a row holds a piece."""
    return np.uint64(piece) << np.uint64(32) | np.uint64(row)


@inlined
def row_of(entry: np.uint64) -> np.uint64:
    """Return the row of an entry."""
    return entry & np.uint64(2**32 - 1)


@kernel
def _find_starts(entries: np.ndarray, starts: np.ndarray) -> None:
    for at in range(len(entries)):
        starts[(np.int64(entries[at] >> np.uint64(32)) * (len(starts) - 1) >> 32) + 1] += 1
    for slot in range(1, len(starts)):
        starts[slot] += starts[slot - 1]


@inlined
def _first_from(entries: np.ndarray, low: int, high: int, wanted: np.uint64) -> int:
    while low < high:
        middle = (low + high) >> 1
        if entries[np.uint64(middle)] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def fetch(entries: np.ndarray, starts: np.ndarray, pieces: np.ndarray) -> None:
    """Start to move what `find` reads for some pieces into cache, so that the waits overlap."""
    for piece in pieces:
        prefetch(starts, piece * (len(starts) - 1) >> 32)
    for piece in pieces:
        slot = piece * (len(starts) - 1) >> 32
        prefetch(entries, starts[slot])
        prefetch(entries, (starts[slot] + starts[slot + 1]) >> 1)


@inlined
def find(entries: np.ndarray, starts: np.ndarray, piece: int, before: int) -> tuple[int, int]:
    """Return where one run has the rows that hold a piece and are less than `before`."""
    slot = np.uint64(piece * (len(starts) - 1) >> 32)
    high = starts[slot + np.uint64(1)]
    low = _first_from(entries, starts[slot], high, entry(piece, 0))
    return low, _first_from(entries, low, high, entry(piece, before))


@kernel
def _count(index: Postings, pieces: np.ndarray, before: np.ndarray, counts: np.ndarray) -> None:
    for run in range(index.n_runs):
        entries, starts = index.entries[run], index.starts[run]
        for row in range(len(pieces)):
            for column in range(pieces.shape[1]):
                low, high = find(entries, starts, pieces[row, column], before[row])
                counts[row, column] += high - low


def entries_of(pieces: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the entries of some rows, given a matrix of their pieces with 0 for none."""
    return (pieces.astype(np.uint64) << np.uint64(32) | rows.astype(np.uint64)[:, None])[
        pieces != 0
    ]
