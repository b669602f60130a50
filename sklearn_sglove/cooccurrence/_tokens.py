"""Documents as one flat array of word ids."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sklearn_sglove._jit import kernel
from sklearn_sglove._threads import split_evenly

# Tokens that are counted at a time: this bounds the memory of the inverted index.
CHUNK_TOKENS = 1 << 22


class Tokens(NamedTuple):
    """Document ``d`` is ``ids[offsets[d]:offsets[d + 1]]``."""

    ids: np.ndarray  # int32
    offsets: np.ndarray  # int64

    @property
    def n_documents(self) -> int:
        return len(self.offsets) - 1

    def renumber(self, new_ids: np.ndarray) -> "Tokens":
        """Replace each id ``i`` by ``new_ids[i]``, and drop those that become negative."""
        ids = new_ids.astype(np.int32, copy=False)[self.ids]
        dropped = np.flatnonzero(ids < 0)
        if len(dropped) == 0:
            return Tokens(ids, self.offsets)
        return Tokens(ids[ids >= 0], self.offsets - np.searchsorted(dropped, self.offsets))

    def take(self, documents: np.ndarray) -> "Tokens":
        """Return the given documents, in the given order."""
        starts = self.offsets[documents]
        lengths = self.offsets[documents + 1] - starts
        offsets = offsets_of(lengths)
        positions = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Tokens(self.ids[positions], offsets)

    def chunks(self) -> Iterator["Tokens"]:
        """Yield runs of whole documents, as views of about `CHUNK_TOKENS` tokens."""
        for first, stop in pairwise(split_evenly(np.diff(self.offsets), CHUNK_TOKENS)):
            offsets = self.offsets[first : stop + 1]
            yield Tokens(self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])

    def word_counts(self, n_words: int) -> np.ndarray:
        """Return how often each word occurs."""
        counts = np.zeros(n_words, np.int64)
        # Unlike bincount, this makes no 64-bit copy of the ids.
        np.add.at(counts, self.ids, 1)
        return counts

    def to_matrix(self, n_words: int) -> sparse.csr_matrix:
        """Return the word counts of each document, documents by words."""
        counts, words, indptr = _bags(self.ids, self.offsets, n_words)
        matrix = sparse.csr_matrix((counts, words, indptr), shape=(self.n_documents, n_words))
        matrix.sort_indices()
        return matrix


def offsets_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return where each of some adjacent runs starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def concatenate(parts: Sequence[Tokens]) -> Tokens:
    """Join lists of documents."""
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    return Tokens(np.concatenate([part.ids for part in parts]), offsets_of(lengths))


@kernel
def _bags(
    ids: np.ndarray, offsets: np.ndarray, n_words: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the data, unsorted indices and indptr of the documents-by-words matrix."""
    counts = np.empty(len(ids), np.int64)
    words = np.empty(len(ids), np.int32)
    indptr = np.zeros(len(offsets), np.int64)
    slot_end = np.zeros(n_words, np.int64)  # one past the word's latest entry
    n = 0
    for document in range(len(offsets) - 1):
        for position in range(offsets[document], offsets[document + 1]):
            word = ids[position]
            if slot_end[word] > indptr[document]:
                counts[slot_end[word] - 1] += 1
            else:
                words[n] = word
                counts[n] = 1
                n += 1
                slot_end[word] = n
        indptr[document + 1] = n
    return counts[:n], words[:n], indptr
