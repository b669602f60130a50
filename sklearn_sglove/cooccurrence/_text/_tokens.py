"""Documents as one flat array of word ids, and the word counts of each document."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sklearn_sglove._runtime import (
    Threads,
    empty,
    expand_ranges,
    full,
    kernel,
    offsets_of,
    split_evenly,
    zeros,
)

# Tokens per kernel call.
_TASK_TOKENS = 1 << 17
# With more words than this for each token, sorting each document beats a pass over the words.
_WORDS_PER_TOKEN = 16


class Tokens(NamedTuple):
    """Document ``d`` is ``ids[offsets[d]:offsets[d + 1]]``."""

    ids: np.ndarray  # int32
    offsets: np.ndarray  # int64

    @property
    def n_documents(self) -> int:
        return len(self.offsets) - 1

    def renumber(self, new_ids: np.ndarray) -> "Tokens":
        """Replace each id ``i`` by ``new_ids[i]``, and drop those that become negative."""
        new_ids = np.ascontiguousarray(new_ids, np.int32)
        size = len(self.ids) if new_ids.min(initial=0) >= 0 else _count_kept(self.ids, new_ids)
        result = Tokens(np.empty(size, np.int32), np.zeros(len(self.offsets), np.int64))
        _keep(*self, new_ids, result.ids, result.offsets[1:], 0)
        return result

    def take(self, documents: np.ndarray) -> "Tokens":
        """Return the given documents, in the given order."""
        starts = self.offsets[documents]
        lengths = self.offsets[documents + 1] - starts
        return Tokens(self.ids[expand_ranges(starts, lengths)], offsets_of(lengths))

    def has_next(self) -> np.ndarray:
        """Tell for each token whether its document goes on after it."""
        has_next = np.ones(len(self.ids), bool)
        has_next[self.offsets[self.offsets > 0] - 1] = False
        return has_next

    def chunks(self, size: int) -> Iterator["Tokens"]:
        """Yield runs of whole documents, as views of about `size` tokens."""
        for first, stop in pairwise(split_evenly(np.diff(self.offsets), size)):
            offsets = self.offsets[first : stop + 1]
            yield Tokens(self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])

    def word_counts(self, n_words: int) -> np.ndarray:
        """Return how often each word occurs."""
        counts = np.zeros(n_words, np.int64)
        _count_words(self.ids, counts)
        return counts

    def document_counts(self, n_words: int) -> np.ndarray:
        """Return in how many documents each word occurs."""
        counts = np.zeros(n_words, np.int64)
        for chunk in self.chunks(1 << 26):
            _count_documents(chunk.ids, chunk.offsets, counts)
        return counts

    def to_matrix(self, n_words: int, threads: Threads) -> sparse.csr_matrix:
        """Return the word counts of each document, documents by words."""
        shape = self.n_documents, n_words
        if len(self.ids) * _WORDS_PER_TOKEN <= n_words:
            ones = np.ones(len(self.ids), np.int64)
            matrix = sparse.csr_matrix((ones, self.ids, self.offsets), shape=shape, copy=True)
            matrix.sum_duplicates()
            return matrix
        bounds = split_evenly(np.diff(self.offsets), max(_TASK_TOKENS, n_words))
        tasks = list(starmap(slice, pairwise(bounds)))

        def part(rows: slice) -> tuple[np.ndarray, np.ndarray, int]:
            offsets = self.offsets[rows.start : rows.stop + 1]
            return self.ids[offsets[0] : offsets[-1]], offsets - offsets[0], n_words

        sizes = np.empty(self.n_documents, np.int64)
        threads.map(lambda rows: _count_distinct(*part(rows), sizes[rows]), tasks)
        indptr = offsets_of(sizes)
        words, counts = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.int64)
        threads.map(lambda rows: _fill_rows(*part(rows), indptr[rows], words, counts), tasks)
        matrix = sparse.csr_matrix((counts, words, indptr), shape=shape)
        matrix.has_canonical_format = True
        return matrix


def occurrences(ids: np.ndarray, n_words: int) -> np.ndarray:
    """Return how often each word occurs among the indices of a user's matrix.

    Unlike `Tokens.word_counts` this checks the bounds, and unlike bincount it makes no 64-bit copy.
    """
    counts = np.zeros(n_words, np.int64)
    np.add.at(counts, ids, 1)
    return counts


def concatenate(parts: Sequence[Tokens]) -> Tokens:
    """Join lists of documents."""
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    return Tokens(np.concatenate([part.ids for part in parts]), offsets_of(lengths))


def renumber_all(parts: Sequence[Tokens], new_ids: np.ndarray, threads: Threads) -> Tokens:
    """Renumber lists of documents and join them, with no copy in between."""
    new_ids = np.ascontiguousarray(new_ids, np.int32)
    firsts = offsets_of(threads.map(lambda part: _count_kept(part.ids, new_ids), parts))
    rows = offsets_of([part.n_documents for part in parts]) + 1
    ids, offsets = np.empty(firsts[-1], np.int32), np.zeros(rows[-1], np.int64)

    def fill(k: int) -> None:
        kept, ends = ids[firsts[k] : firsts[k + 1]], offsets[rows[k] : rows[k + 1]]
        _keep(*parts[k], new_ids, kept, ends, firsts[k])

    threads.map(fill, range(len(parts)))
    return Tokens(ids, offsets)


@kernel
def _count_words(ids: np.ndarray, counts: np.ndarray) -> None:
    for k in range(len(ids)):
        counts[np.uint32(ids[k])] += 1


@kernel
def _count_kept(ids: np.ndarray, new_ids: np.ndarray) -> int:
    size = 0
    for k in range(len(ids)):
        size += int(new_ids[np.uint32(ids[k])] >= 0)
    return size


@kernel
def _keep(
    ids: np.ndarray,
    offsets: np.ndarray,
    new_ids: np.ndarray,
    kept: np.ndarray,
    ends: np.ndarray,
    first: int,
) -> None:
    """Write the new ids that are not negative, and each document's end, counted from `first`."""
    size = 0
    for document in range(len(ends)):
        for k in range(offsets[document], offsets[document + 1]):
            new_id = new_ids[np.uint32(ids[np.uint64(k)])]
            # Writing also what is dropped, for the next token to overwrite, saves a branch.
            if size < len(kept):
                kept[np.uint64(size)] = new_id
            size += int(new_id >= 0)
        ends[document] = first + size


@kernel
def _count_distinct(ids: np.ndarray, offsets: np.ndarray, n_words: int, sizes: np.ndarray) -> None:
    """Write the number of distinct words of each document into `sizes`."""
    last_seen = full(n_words, -1, np.int32)
    for document in range(len(offsets) - 1):
        size = 0
        for word in ids[offsets[document] : offsets[document + 1]]:
            size += int(last_seen[np.uint32(word)] != document)
            last_seen[np.uint32(word)] = document
        sizes[document] = size


@kernel
def _count_documents(ids: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> None:
    """Add to `counts` the number of documents that hold each word."""
    last_seen = full(len(counts), -1, np.int32)
    for document in range(len(offsets) - 1):
        for word in ids[offsets[document] : offsets[document + 1]]:
            counts[np.uint32(word)] += last_seen[np.uint32(word)] != document
            last_seen[np.uint32(word)] = document


@kernel
def _fill_rows(
    ids: np.ndarray,
    offsets: np.ndarray,
    n_words: int,
    starts: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Write each document's words in ascending order, and their counts, from its start on.

    The tokens are sorted by word with a counting sort, and then appended to their documents.
    """
    places = zeros(n_words, np.int64)
    for word in ids:
        places[np.uint32(word)] += 1
    total = 0
    for word in range(n_words):
        total, places[word] = total + places[word], total
    by_word = empty((len(ids), 2), np.int32)
    for document in range(len(offsets) - 1):
        for word in ids[offsets[document] : offsets[document + 1]]:
            place = places[np.uint32(word)]
            places[np.uint32(word)] = place + 1
            by_word[np.uint64(place), 0], by_word[np.uint64(place), 1] = word, document
    latest = starts - 1
    last_word = last_document = -1
    run = 0
    for k in range(len(ids)):
        word, document = by_word[k, 0], by_word[k, 1]
        is_repeat = int((word == last_word) & (document == last_document))
        run = run * is_repeat + 1
        at = latest[np.uint64(document)] + 1 - is_repeat
        latest[np.uint64(document)] = at
        words[np.uint64(at)], counts[np.uint64(at)] = word, run
        last_word, last_document = word, document
