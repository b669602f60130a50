"""Compare strings by the character n-grams that they share."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._storage import Array, stored
from sklearn_sglove._tables import Key, Table, cells, text_of
from sklearn_sglove.pairs._core._columns import (
    label,
)
from sklearn_sglove.pairs._core._feature import ALIKE, FITTED, UNLIKE, Output, PairFeature
from sklearn_sglove.pairs._core._stores import (
    NO_WEIGHTS,
    Encoding,
    Ragged,
    RaggedStore,
    Store,
)
from sklearn_sglove.pairs._generic import _kernels

_ACCENTS = re.compile("[\u0300-\u036f]")
# The rows and the characters that are worked on at one time.
_CHUNK_ROWS, _CHUNK_CHARACTERS = 20_000, 2**20


@stored("Spelling")
class Spelling(PairFeature):
    """The cosine of two rows' sets of n-grams, weighted by inverse document frequency.

    The columns are read as one text, without regard to case, accents or ASCII punctuation. Grams
    are hashed to two bytes, so that a million records fit in memory and unseen ones still match.
    """

    _fields: ClassVar = {**FITTED, "size_": int, "weights_": Array(np.uint8, _kernels.N_BUCKETS)}

    def __init__(self, columns: Sequence[Key]) -> None:
        self.columns = columns

    def _fit(self, table: Table) -> None:
        table = table.sample(50_000)
        n_texts = n_characters = n_spaces = 0
        for text in filter(str.strip, chain.from_iterable(self._chunks(table))):
            n_texts += 1
            n_characters += len(text)
            n_spaces += text.count(" ")
        length, n_words = n_characters / max(n_texts, 1), (n_spaces + n_texts) / max(n_texts, 1)
        # One typo spoils most trigrams of a short name, and long texts share most of theirs.
        self.size_ = 2 if length <= 8 else 0 if n_words > 40 * len(self.columns) else 3
        counts = np.zeros(_kernels.N_BUCKETS, np.int64)
        for texts in self._chunks(table):
            counts += np.bincount(self._hashed(texts)[1], minlength=len(counts))
        idf = 1 + np.log((1 + n_texts) / (1 + counts))
        self.weights_ = np.ceil(255 * (idf / idf.max()) ** 2).astype(np.uint8)

    def _outputs(self) -> list[Output]:
        name = label(*self.columns)
        likenesses = "cosine", "cosine_squared", "containment"
        return [
            *(Output(f"{each}({name})", ALIKE) for each in likenesses),
            Output(f"missing({name})", UNLIKE),
        ]

    def _chunks(self, table: Table) -> Iterator[list[str]]:
        """Yield the rows' texts, in lists that end once they have reached a bounded length."""
        for start in range(0, len(table), _CHUNK_ROWS):
            parts = (cells(table.column(key)[start : start + _CHUNK_ROWS]) for key in self.columns)
            columns = [[c if type(c) is str else text_of(c) for c in part] for part in parts]
            rows, cuts = zip(*columns, strict=True), [0, len(columns[0])]
            if sum(sum(map(len, column)) for column in columns) > _CHUNK_CHARACTERS:
                lengths = np.sum([list(map(len, column)) for column in columns], axis=0)
                passed = np.diff(lengths.cumsum() // _CHUNK_CHARACTERS, prepend=0)
                cuts = sorted({*cuts, *(np.flatnonzero(passed) + 1).tolist()})
            for first, stop in pairwise(cuts):
                yield list(map(" ".join, islice(rows, stop - first)))

    def _hashed(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return where the grams of each text end, and the grams."""
        texts = [f" {_fold(text)} " for text in texts]
        joined = "".join(texts).encode("utf-32-le", "surrogatepass")
        characters = np.frombuffer(joined, dtype="<i4").astype(np.int64)
        ends = np.cumsum([len(text) for text in texts], dtype=np.int64)
        offsets, grams = np.empty(len(texts) + 1, np.int64), np.empty(ends[-1], np.uint16)
        _kernels.hash_grams(characters, ends, self.size_, offsets, grams)
        return offsets[1:], grams[: offsets[-1]].copy()

    def _encode(self, table: Table) -> list[Encoding]:
        offsets, all_grams = [np.zeros(1, dtype=np.int64)], [np.empty(0, dtype=np.uint16)]
        for ends, grams in map(self._hashed, self._chunks(table)):
            offsets.append(ends + offsets[-1][-1])
            all_grams.append(grams)
        return [Ragged(np.concatenate(offsets), np.concatenate(all_grams), NO_WEIGHTS)]

    def _new_stores(self) -> list[Store]:
        return [RaggedStore(np.uint16)]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        rows = stores[0]
        _kernels.compare_grams(rows.offsets, rows.values, self.weights_, items, antecedents, out)


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
