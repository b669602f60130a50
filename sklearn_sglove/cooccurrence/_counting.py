"""Count how often each pair of words met.

Counts are summed as integers, so they are exact, and the same however the documents are split
into chunks or the words among threads. Only the lower triangle is kept until the end.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from sklearn_sglove._runtime import Threads, kernel, lowest_bit, prefetch, split_evenly
from sklearn_sglove.cooccurrence._tokens import Tokens, concatenate, occurrences, offsets_of

# Every distance up to 16 divides this, so harmonic weights are exact up to there, and right to
# seven digits up to a distance of 30.
_HARMONIC_UNIT = 720_720 * 256
# Tokens that are counted at a time: this bounds the memory of the inverted index.
_CHUNK_TOKENS = 1 << 22
# Roughly the number of array cells that one kernel call touches.
_TASK_SIZE = 1 << 22
# From 32 MB on, glibc maps an array by itself, and gives its memory back when it is freed. Smaller
# blocks would leave holes in the heap each time that they are rewritten. Unused room costs nothing.
_MAPPED_SIZE = (1 << 23) + 1


class _Rows:
    """Adjacent rows of the lower triangle, in CSR form."""

    def __init__(self, first: int, indptr: np.ndarray, words: np.ndarray, sums: np.ndarray) -> None:
        self.first, self.indptr, self.words, self.sums = first, indptr, words, sums
        self.stop = first + len(indptr) - 1

    def cut(self, first: int, stop: int) -> "_Rows":
        indptr = self.indptr[first - self.first : stop - self.first + 1]
        entries = slice(indptr[0], indptr[-1])
        return _Rows(first, indptr - indptr[0], self.words[entries], self.sums[entries])


class PairCounter:
    """Running pair counts, in memory that follows the number of distinct pairs."""

    def __init__(self, n_words: int, window: int | str, weighting: str) -> None:
        self._n_words = n_words
        self._window = None if isinstance(window, str) else int(window)
        self._weighting = "flat" if self._window is None else weighting
        self._unit = {"flat": 1, "linear": self._window or 1, "harmonic": _HARMONIC_UNIT}[
            self._weighting
        ]
        nothing = np.zeros(n_words + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64)
        self._blocks = [_Rows(0, *nothing)]
        self._waiting: list[Tokens] = []
        self.word_counts = np.zeros(n_words, np.int64)

    def add(self, tokens: Tokens, threads: Threads) -> None:
        """Add the meetings in some documents."""
        self.word_counts += tokens.word_counts(self._n_words)
        if self._window is None:
            bags = tokens.to_matrix(self._n_words, threads)
            tokens = Tokens(bags.indices.astype(np.int32), bags.indptr.astype(np.int64))
        self._waiting.append(tokens)
        # Each chunk rewrites all the counts so far. Chunks grow with them to keep the time linear.
        n_pairs = sum(len(block.words) for block in self._blocks)
        if sum(len(part.ids) for part in self._waiting) >= max(_CHUNK_TOKENS // 2, n_pairs // 4):
            self.flush(threads)

    def _weights(self, longest: int) -> np.ndarray:
        """Return the weight, in units, of a meeting at each distance from 1."""
        distances = np.arange(1, min(self._window or longest, longest) + 1, dtype=np.int64)
        if self._weighting == "harmonic":
            return (_HARMONIC_UNIT + distances // 2) // distances
        if self._weighting == "linear":
            return self._unit + 1 - distances
        return np.ones_like(distances)

    def flush(self, threads: Threads) -> None:
        """Count the documents that are waiting."""
        if not self._waiting:
            return
        tokens = self._waiting[0] if len(self._waiting) == 1 else concatenate(self._waiting)
        self._waiting = []
        lengths = np.diff(tokens.offsets)
        weights = self._weights(int(lengths.max()))
        starts = offsets_of(tokens.word_counts(self._n_words))
        text = np.empty(len(tokens.ids) + len(tokens.offsets), np.int32)
        places = np.empty(len(tokens.ids), np.int64)
        reach = np.zeros(self._n_words, np.int64)
        _invert(tokens.ids, tokens.offsets, len(weights), starts.copy(), text, places, reach)

        blocks = []
        for block in self._blocks:
            cost = reach[block.first : block.stop] + np.diff(block.indptr)
            bounds = block.first + split_evenly(cost, _TASK_SIZE)
            blocks += [block.cut(first, stop) for first, stop in pairwise(bounds.tolist())]
        self._blocks = blocks

        def count(position: int) -> None:
            old = blocks[position]
            rows = np.arange(old.first, old.stop, dtype=np.int64)
            room = np.minimum(reach[rows] + np.diff(old.indptr), rows).sum()
            if room > _TASK_SIZE // 64:
                room = max(room, _MAPPED_SIZE)
            indptr = np.zeros(len(rows) + 1, np.int64)
            words, sums = np.empty(room, np.int32), np.empty(room, np.int64)
            n = _count_rows(
                old.first, (old.indptr, old.words, old.sums), text, starts, places, weights,
                (indptr, words, sums),
            )  # fmt: skip
            words.resize(n, refcheck=False)
            sums.resize(n, refcheck=False)
            blocks[position] = _Rows(old.first, indptr, words, sums)

        threads.map(count, range(len(blocks)))

    def merge(self, other: "PairCounter") -> "PairCounter":
        """Add the counts of `other`, and return this counter. Both have been flushed."""
        self.word_counts += other.word_counts
        total = self._triangle() + other._triangle()
        rows = _Rows(
            0, total.indptr.astype(np.int64), total.indices.astype(np.int32, copy=False), total.data
        )
        bounds = split_evenly(np.diff(rows.indptr), _TASK_SIZE).tolist()
        self._blocks = [rows.cut(first, stop) for first, stop in pairwise(bounds)]
        return self

    def _triangle(self) -> sparse.csr_matrix:
        """Hand over the counts so far as one matrix."""
        blocks, self._blocks = self._blocks, []
        sums = np.concatenate([block.sums for block in blocks])
        words = np.concatenate([block.words for block in blocks])
        indptr = offsets_of(np.concatenate([np.diff(block.indptr) for block in blocks]))
        return sparse.csr_matrix((sums, words, indptr), shape=(self._n_words, self._n_words))

    def finish(self, threads: Threads) -> sparse.csr_matrix:
        """Return the symmetric matrix of counts. This uses the counter up."""
        self.flush(threads)
        below = np.concatenate([np.diff(block.indptr) for block in self._blocks])
        indptr = offsets_of(below + sum(map(self._column_lengths, self._blocks)))
        indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float64)

        def mirror(task: tuple[_Rows, np.ndarray]) -> None:
            block, cursors = task
            lower = block.indptr, block.words, block.sums
            _mirror(block.first, lower, float(self._unit), cursors, (indptr, indices, data))

        # A few blocks at a time, so that each is freed as the matrix fills.
        cursors = indptr[:-1] + below
        while self._blocks:
            tasks = []
            for block in self._blocks[: 2 * threads.count]:
                tasks.append((block, cursors))
                cursors = cursors + self._column_lengths(block)
            del self._blocks[: len(tasks)]
            threads.map(mirror, tasks)
        return sparse.csr_matrix((data, indices, indptr), shape=(self._n_words, self._n_words))

    def _column_lengths(self, block: _Rows) -> np.ndarray:
        return occurrences(block.words, self._n_words)


def count_pairs(
    tokens: Tokens, n_words: int, window: int | str, weighting: str, threads: Threads
) -> sparse.csr_matrix:
    """Return the symmetric matrix of counts of documents that are all in memory."""
    counter = PairCounter(n_words, window, weighting)
    for chunk in tokens.chunks(_CHUNK_TOKENS):
        counter.add(chunk, threads)
    return counter.finish(threads)


_Csr = tuple[np.ndarray, np.ndarray, np.ndarray]


@kernel
def _invert(
    ids: np.ndarray,
    offsets: np.ndarray,
    window: int,
    cursors: np.ndarray,
    text: np.ndarray,
    places: np.ndarray,
    reach: np.ndarray,
) -> None:
    """Build an inverted index.

    Fills `text` with the ids, and -1 around each document; `places` with each word's positions in
    `text`, from ``cursors[word]`` on; and `reach` with a bound on each word's meetings.
    """
    text[0] = -1
    for document in range(len(offsets) - 1):
        start, stop = offsets[document], offsets[document + 1]
        meetings = min(2 * window, stop - start - 1)
        for position in range(start, stop):
            word = ids[position]
            text[position + document + 1] = word
            places[cursors[word]] = position + document + 1
            cursors[word] += 1
            reach[word] += meetings
        text[stop + document + 1] = -1


@kernel
def _count_rows(
    first: int,
    old: _Csr,
    text: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    new: _Csr,
) -> int:
    """Write to `new` the rows `old`, from word `first` on, plus their meetings in `text`.

    Each row is summed in a dense array. A bitmap of the cells in use, with a second bitmap over the
    first, gives them back in order without a sort. Returns the number of entries.
    """
    old_indptr, old_words, old_sums = old
    indptr, words, sums = new
    stop = first + len(indptr) - 1
    dense = np.zeros(stop, np.int64)
    used = np.zeros((stop >> 6) + 1, np.int64)
    used_groups = np.zeros((stop >> 12) + 1, np.int64)
    n = 0
    for word in range(first, stop):
        for entry in range(old_indptr[word - first], old_indptr[word - first + 1]):
            other = np.int64(old_words[entry])
            dense[other] = old_sums[entry]
            used[other >> 6] |= np.int64(1) << (other & 63)
            used_groups[other >> 12] |= np.int64(1) << ((other >> 6) & 63)
        for occurrence in range(starts[word], starts[word + 1]):
            ahead = places[min(occurrence + 8, len(places) - 1)]
            prefetch(text, ahead - 8)
            prefetch(text, ahead + 8)
            for step in (-1, 1):
                position = places[occurrence]
                for distance in range(len(weights)):
                    position += step
                    other = np.int64(text[position])
                    if other < 0:
                        break
                    # Later words go to the word's own cell, which is discarded: a branch
                    # here would be mispredicted half of the time.
                    other = min(other, np.int64(word))
                    dense[other] += weights[distance]
                    used[other >> 6] |= np.int64(1) << (other & 63)
                    used_groups[other >> 12] |= np.int64(1) << ((other >> 6) & 63)
        for group in range((word >> 12) + 1):
            while used_groups[group]:
                bit = lowest_bit(used_groups[group])
                used_groups[group] ^= np.int64(1) << bit
                cell = (group << 6) + bit
                bits, used[cell] = used[cell], 0
                while bits:
                    bit = lowest_bit(bits)
                    bits ^= np.int64(1) << bit
                    other = (cell << 6) + bit
                    if other < word:
                        words[n], sums[n] = other, dense[other]
                        n += 1
                    dense[other] = 0
        indptr[word - first + 1] = n
    return n


@kernel
def _mirror(first: int, lower: _Csr, unit: float, cursors: np.ndarray, full: _Csr) -> None:
    """Copy rows of the lower triangle, from word `first` on, to both triangles of `full`.

    ``cursors[word]`` is the next free entry right of the diagonal in that word's row.
    """
    lower_indptr, words, sums = lower
    indptr, indices, data = full
    for row in range(len(lower_indptr) - 1):
        shift = indptr[first + row] - lower_indptr[row]
        for entry in range(lower_indptr[row], lower_indptr[row + 1]):
            other, count = words[entry], sums[entry] / unit
            indices[entry + shift], data[entry + shift] = other, count
            indices[cursors[other]], data[cursors[other]] = first + row, count
            cursors[other] += 1
