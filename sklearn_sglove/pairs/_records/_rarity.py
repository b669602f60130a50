"""How rare each value, word and group of three characters is among the rows of a table."""

import numpy as np

from sklearn_sglove._runtime import inlined, kernel
from sklearn_sglove.pairs._records._cells import CellStore
from sklearn_sglove.pairs._records._pieces import cut_grams, cut_words, longest_row, mix, widen

STEPS = 16
"""A table of rarities holds minus the logarithm of a share of the rows, in 16ths, in one byte."""
UNSEEN_ROWS = 100
"""Rows that are counted beside the real ones, or every value of a tiny table would be common."""
_CHUNK_ROWS = 2**17


def rarities(counts: np.ndarray, n_rows: int | np.ndarray) -> np.ndarray:
    """Return the rarity of things that occur so often. Whatever two rows share occurs twice."""
    return np.log((n_rows + UNSEEN_ROWS) / np.maximum(counts, 2)).clip(0, 255 / STEPS)


def count_rarities(store: CellStore, at_least: int = 0) -> tuple[np.ndarray, int]:
    """Return the rarity of each piece by its `slot`, and the number of rows, copies left out.

    The rows are taken to be `at_least` so many.
    """
    rows = store.first_copies()
    counts = np.zeros(2 ** min(max(len(store.values).bit_length() + 1, 15), 23), np.uint32)
    for start in range(0, len(rows), _CHUNK_ROWS):
        some = rows[start : start + _CHUNK_ROWS]
        _count(store.offsets, store.values, store.ends, store.hashes, some, counts)
    steps = rarities(np.arange(counts.max() + 1), max(len(rows), at_least)) * STEPS
    return steps.round().astype(np.uint8)[counts], len(rows)


def least_rare(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the table that has the lower of two tables' rarities for each piece."""
    size = max(len(a), len(b))
    return np.minimum(np.tile(a, size // len(a)), np.tile(b, size // len(b)))


@inlined
def slot(piece: int, column: int, size: int) -> np.uint64:
    """Return where a table of `size`, a power of 2, has a piece of one column."""
    return np.uint64((piece >> 1) + column * 0x3779B1 & size - 1)


@kernel
def _count(
    offsets: np.ndarray,
    text: np.ndarray,
    ends: np.ndarray,
    hashes: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count each cell's pieces for its column, and its words for the row as one more column."""
    n_columns, size = ends.shape[1], len(counts)
    pieces = np.empty(longest_row(offsets, rows) + 1, np.int64)
    for row in rows:
        start = offsets[row]
        for column in range(n_columns):
            stop = offsets[row] + ends[row, column]
            value = widen(hashes[row, column])
            counts[slot(value, column, size)] += 1
            counts[slot(mix(value), column, size)] += 1
            for k in range(cut_grams(text, start, stop, pieces)):
                counts[slot(pieces[k], column, size)] += 1
            for k in range(cut_words(text, start, stop, pieces)):
                counts[slot(pieces[k], column, size)] += 1
                counts[slot(pieces[k], n_columns, size)] += 1
            start = stop


@kernel
def look_up(table: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return the rarity of each cell's value, given the `hashes` of some rows.

    A value is counted in two slots, so that it takes two collisions to make it seem common.
    """
    found = np.empty((len(hashes), hashes.shape[1] - 1), np.float32)
    for row in range(len(found)):
        for column in range(found.shape[1]):
            value, size = widen(hashes[row, column]), len(table)
            steps = max(table[slot(value, column, size)], table[slot(mix(value), column, size)])
            found[row, column] = steps / STEPS
    return found
