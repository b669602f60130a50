"""fastText's subwords: a table of vectors, in which a character n-gram is found by its hash."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import kernel, split_evenly
from sklearn_sglove._storage import Array, require, stored
from sklearn_sglove.embedding import OOVModel

MAX_NGRAM_LENGTH = 100
# Numbers that one call of the kernel adds, at most and roughly.
_TASK_SIZE = 1 << 28


@stored("FastTextSubwords")
class FastTextSubwords(OOVModel):
    """Gives a word the mean vector of its n-grams of `shortest` to `longest` characters."""

    _fields: ClassVar[dict[str, Any]] = {
        "table": Array(np.float32, None, None),
        "shortest": int,
        "longest": int,
    }
    _derived = ("n_components",)

    def __init__(self, table: np.ndarray, shortest: int, longest: int) -> None:
        self.table, self.shortest, self.longest = table, shortest, longest
        self._complete()

    def _complete(self) -> None:
        require(self.table.size, "the table of subwords is empty")
        require(np.isfinite([self.table.min(), self.table.max()]).all(), "a subword is not finite")
        require(
            0 <= self.shortest <= self.longest <= MAX_NGRAM_LENGTH,
            f"subwords cannot have {self.shortest} to {self.longest} characters",
        )
        # One compiled kernel then serves tables in memory and mapped ones.
        self.table = self.table.view()
        self.table.flags.writeable = False
        self.n_components = self.table.shape[1]

    def vectors(self, words: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Return the mean vector of each word's n-grams, or zeros if it has none."""
        vectors = np.zeros((len(words), self.n_components), np.float32)
        self.average_into(vectors, words, own_weight=0)
        return vectors

    def average_into(
        self, vectors: np.ndarray, words: Sequence[Any] | np.ndarray, own_weight: int
    ) -> None:
        """Replace each row by the mean of its word's n-grams and `own_weight` copies of itself."""
        if vectors.shape != (len(words), self.n_components):
            raise ValueError(f"There are {len(words)} words but vectors of shape {vectors.shape}.")
        if not len(words):
            return
        marked = [
            f"<{word}>".encode(errors="surrogatepass") if isinstance(word, str) else b""
            for word in words
        ]
        lengths = np.fromiter(map(len, marked), np.int64, len(marked))
        offsets = np.append(0, lengths.cumsum())
        text = np.frombuffer(b"".join(marked), np.uint8)
        per_byte = (self.longest - self.shortest + 1) * self.n_components
        bounds = split_evenly(lengths + 1, max(_TASK_SIZE // per_byte, 1))
        for first, stop in pairwise(bounds):
            _average(
                *(text, offsets[first : stop + 1], self.table, self.shortest, self.longest),
                *(own_weight, vectors[first:stop]),
            )


@kernel
def _average(
    text: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    shortest: int,
    longest: int,
    own_weight: int,
    vectors: np.ndarray,
) -> None:
    """Do `average_into` for words in UTF-8, each between its two marks."""
    n_buckets, n_components = table.shape
    total = np.zeros(n_components)
    for word in range(len(vectors)):
        first, stop = offsets[word], offsets[word + 1]
        n_terms = own_weight
        for k in range(n_components):
            total[k] = own_weight * vectors[word, k]
        for start in range(first, stop):
            if text[start] & 0xC0 == 0x80:  # inside a character
                continue
            code, length = 2166136261, 0
            for at in range(start, stop):
                # The hash is 32-bit FNV-1a, except that fastText's bytes are signed.
                byte = int(text[at])
                code = (code ^ (byte | 0xFFFFFF00 if byte > 127 else byte)) * 16777619 & 0xFFFFFFFF
                if at + 1 < stop and text[at + 1] & 0xC0 == 0x80:
                    continue
                length += 1
                is_only_a_mark = length == 1 and (start == first or at + 1 == stop)
                if length >= shortest and not is_only_a_mark:
                    n_terms += 1
                    piece = table[code % n_buckets]
                    for k in range(n_components):
                        total[k] += piece[k]
                if length >= longest:
                    break
        for k in range(n_components):
            vectors[word, k] = total[k] / max(n_terms, 1)
