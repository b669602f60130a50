"""Find the nearest earlier vectors, for `Nearest`, through an index of their sketches.

A vector's *sketch* says on which side it lies of each of 512 random planes, so that near vectors
differ in few bits. Its *keys* are short runs of those bits. The vectors that share its rarest keys
are candidates, and the numbers of differing bits rank them. Keys of several lengths let one index
serve both sparse and crowded regions, and streams of any length.
"""

from functools import cache
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_sglove._runtime import (
    Growing,
    empty,
    fast_kernel,
    kernel,
    map_in_batches,
    n_bits,
    prefetch,
)
from sklearn_sglove._storage import Array
from sklearn_sglove.pairs._key_index import (
    MAX_RUNS,
    KeyIndex,
    as_int,
    entry,
    is_among,
    locate_keys,
    mix,
    row_of,
)
from sklearn_sglove.pairs._neighbour_lists import NeighbourLists, batches, pairs_of
from sklearn_sglove.pairs._stores import NewRows, Visibility, blanked

N_WORDS = 8
_N_BITS = 64 * N_WORDS
# The columns beyond so many share their planes' coordinates with earlier ones.
_N_DIRECTIONS = 4093
# The word, the first bit and the length of each key.
_KEYS = np.array(
    [
        (word, first, length)
        for length, firsts in {
            8: (0, 16, 32, 48),
            11: (5, 17, 29, 41, 53),
            16: (9, 41),
            32: (24,),
        }.items()
        for first in firsts
        for word in range(N_WORDS)
    ]
)
# For each neighbour that is wanted, so many entries of the index are read.
_ENTRIES_READ = 100


@cache
def _planes() -> np.ndarray:
    """Return the planes' normals, one to a column, and in the last row their offsets."""
    # Stored sketches depend on these numbers, and only `RandomState` promises never to change them.
    return np.random.RandomState(0).standard_normal((_N_DIRECTIONS + 1, _N_BITS)).astype(np.float32)


def sketch(vectors: Any, has_offsets: bool) -> np.ndarray:
    """Return the sketch of each row of a dense or sparse matrix, or zeros for a row of zeros.

    Planes through the origin tell only the angle of two vectors, and with offsets their distance.
    """
    found = np.empty((vectors.shape[0], N_WORDS), np.uint64)
    for rows in batches(np.arange(len(found))):
        some = sparse.csr_matrix(vectors[rows], dtype=np.float32)
        arrays = some.indptr.astype(np.int64), some.indices.astype(np.int64), some.data
        sides = np.empty((len(rows), _N_BITS), bool)
        _project(*arrays, _planes(), float(has_offsets), sides)
        found[rows] = np.packbits(sides, axis=1).view("<u8")
    return found


class SketchStore(NeighbourLists):
    """Keeps the sketch of each row, and its nearest earlier rows."""

    def __init__(self, k: int) -> None:
        super().__init__(k)
        self._sketches = Growing(np.empty((0, N_WORDS), np.uint64))

    def _entries(self, tasks: list[np.ndarray], n_jobs: int | None) -> np.ndarray:
        return _list_entries(self._sketches.values, _KEYS, np.concatenate(tasks))

    def extended(self, encoded: Any, new: NewRows) -> Self:
        start, index = len(self.sources), self._index
        store = self._with(
            _sketches=self._sketches.extended(encoded.sketches[new.part]),
            _sources=self._sources.extended(encoded.sources[new.part]),
        )
        stop = len(store.sources)
        rows = np.arange(start, stop)
        store._index = index if new.detached else index.extended(store._entries([rows], 1))

        def search(items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            limits = {Visibility.STORED: start, Visibility.WHOLE_TABLE: stop}
            return store._search(items, np.full_like(items, limits.get(new.visibility, items)))

        return store._with_neighbours(map_in_batches(search, batches(rows), new.n_jobs))

    def _search(self, items: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = np.empty((len(items), max(self._k, 2)), np.int64)
        rows = self._sketches.values, self.sources, self.removed
        indexes, budget = (self._index, self._removed_index), _ENTRIES_READ * self._k
        _search(*rows, _KEYS, *indexes, items, limits, budget, found)
        best = self.cosines(items.repeat(2), found[:, :2].ravel()).reshape(-1, 2)
        return pairs_of(items, found[:, : self._k]), np.where(found[:, :2] >= 0, best, 0)

    def cosines(self, items: np.ndarray, antecedents: np.ndarray) -> np.ndarray:
        """Return the cosine that the sketches of each pair suggest, or 0 if that is negative."""
        differing = self._sketches.values[items] ^ self._sketches.values[antecedents]
        counts = np.unpackbits(differing.view(np.uint8), axis=1).sum(axis=1)
        return np.asarray(np.cos(np.pi / _N_BITS * counts).clip(0), np.float32)

    def since(self, start: int) -> Self:
        return super().since(start)._with(_sketches=self._sketches.since(start))

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"sketches": blanked(self._sketches.values, self.removed, 0)}

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        sketches = Array(np.uint64, n_rows, N_WORDS).check(state["sketches"], "sketches")
        return super().from_state(state, n_rows)._with(_sketches=Growing(sketches))


@fast_kernel
def _project(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    planes: np.ndarray,
    shift: float,
    sides: np.ndarray,
) -> None:
    """Write on which side of each plane the rows of a CSR matrix lie."""
    sums = empty(_N_BITS, np.float32)
    for row in range(len(sides)):
        for bit in range(_N_BITS):
            sums[bit] = shift * planes[_N_DIRECTIONS, bit]
        for at in range(offsets[row], offsets[row + 1]):
            value, normals = values[at], planes[columns[at] % _N_DIRECTIONS]
            for bit in range(_N_BITS):
                sums[bit] += value * normals[bit]
        for bit in range(_N_BITS):
            sides[row, bit] = sums[bit] > 0


@kernel
def _hash_keys(words: np.ndarray, keys: np.ndarray, out: np.ndarray) -> int:
    """Write the hashes of a sketch's keys, and return their number, which is 0 for zeros."""
    if not words.any():
        return 0
    for k in range(len(keys)):
        bits = as_int(words[keys[k, 0]]) >> keys[k, 1] & (1 << keys[k, 2]) - 1
        out[k] = mix(mix(bits) + k)
    return len(keys)


@kernel
def _list_entries(sketches: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    entries, hashes = empty(len(rows) * len(keys), np.uint64), empty(len(keys), np.int64)
    n = 0
    for row in rows:
        for k in range(_hash_keys(sketches[row], keys, hashes)):
            entries[n] = entry(hashes[k], row)
            n += 1
    return entries[:n]


@kernel
def _search(
    sketches: np.ndarray,
    sources: np.ndarray,
    removed: np.ndarray,
    keys: np.ndarray,
    index: KeyIndex,
    removed_index: KeyIndex,
    items: np.ndarray,
    limits: np.ndarray,
    budget: int,
    found: np.ndarray,
) -> None:
    """Write each item's nearest rows before its limit, the nearest first and padded with -1.

    The latest rows of each key are read, rarest key first, until `budget` entries have been read.
    Rows of the item's own source, and `removed` ones, do not count.
    """
    hashes, counts = empty(len(keys), np.int64), empty(len(keys), np.int64)
    ranges, others = empty((len(keys), MAX_RUNS, 2), np.int64), empty(budget, np.int64)
    # So that the latest of equally near rows is first, a rank counts the row down from its limit.
    ranks = empty(found.shape[1], np.int64)
    for q in range(len(items)):
        item, limit = items[q], limits[q]
        n = _hash_keys(sketches[item], keys, hashes)
        locate_keys(index, removed_index, hashes[:n], limit, ranges, counts[:n])

        n_read = 0
        for _ in range(n):
            k = as_int(counts[:n].argmin())
            counts[k] = limit + 1
            # No one key takes the whole budget, since it may be common by chance.
            stop = min(n_read + budget // 8, budget)
            for run in range(index.n_runs - 1, -1, -1):
                entries = index.entries[run]
                for at in range(ranges[k, run, 1] - 1, ranges[k, run, 0] - 1, -1):
                    if n_read == stop:
                        break
                    others[n_read] = row_of(entries[at])
                    n_read += not (removed_index.n_runs and is_among(others[n_read], removed))

        ranks[:], flat = 2**62, sketches.reshape(-1)
        for at in range(n_read):
            prefetch(flat, N_WORDS * others[min(at + 12, n_read - 1)])
            other, n_differing = others[at], 0
            for word in range(N_WORDS):
                n_differing += as_int(n_bits(sketches[item, word] ^ sketches[other, word]))
            rank = n_differing << 32 | limit - other
            if rank >= ranks[-1] or other == item or 0 != sources[item] == sources[other]:
                continue
            place = len(ranks) - 1
            while place and ranks[place - 1] > rank:
                place -= 1
            if not place or ranks[place - 1] != rank:
                for moved in range(len(ranks) - 1, place, -1):
                    ranks[moved] = ranks[moved - 1]
                ranks[place] = rank
        for place in range(len(ranks)):
            found[q, place] = -1 if ranks[place] == 2**62 else limit - (ranks[place] & 2**32 - 1)
