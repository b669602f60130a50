"""Compare texts by their character n-grams, for `Auto` and for `Similarity`."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import kernel, zeros
from sklearn_sglove._storage import Array, stored
from sklearn_sglove._tables import Key, Table, texts_of
from sklearn_sglove.pairs._base import (
    ALIKE,
    FEATURE_FIELDS,
    NEITHER,
    UNLIKE,
    Output,
    PairFeature,
    display_name,
)
from sklearn_sglove.pairs._stores import NO_WEIGHTS, Encoding, Ragged, RaggedStore, Store

_N_BUCKETS = 2**16
"""How many distinct hashes an n-gram can have."""
_ACCENTS = re.compile("[\u0300-\u036f]")
_CODE = re.compile(r"(?<![^\W_])(?:\d++(?![^\W_])|(?:[^\W\d_]*+\d){3}[^\W_]*+)")
# The rows and the characters that are worked on at one time.
_CHUNK_ROWS, _CHUNK_CHARACTERS = 20_000, 2**20


@stored("Spelling")
class Spelling(PairFeature):
    """The cosine of two rows' sets of n-grams, weighted by inverse document frequency.

    The columns are read as one text, without regard to case, accents or ASCII punctuation. Grams
    are hashed to two bytes, so that a million records fit in memory and unseen ones still match.
    """

    _fields: ClassVar = {**FEATURE_FIELDS, "size_": int, "weights_": Array(np.uint8, _N_BUCKETS)}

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
        self.size_ = self._size_for(length, n_words)
        counts = np.zeros(_N_BUCKETS, np.int64)
        for texts in self._chunks(table):
            counts += np.bincount(self._hashed(texts)[1], minlength=len(counts))
        idf = 1 + np.log((1 + n_texts) / (1 + counts))
        self.weights_ = np.ceil(255 * (idf / idf.max()) ** 2).astype(np.uint8)

    def _size_for(self, length: float, n_words: float) -> int:
        """Return the length of a gram, or 0 for words, given those of a typical text."""
        # One typo spoils most trigrams of a short name, and long texts share most of theirs.
        return 2 if length <= 8 else 0 if n_words > 40 * len(self.columns) else 3

    def _outputs(self) -> list[Output]:
        name = display_name(*self.columns)
        measures = "cosine", "cosine_squared", "containment"
        return [
            *(Output(f"{each}({name})", ALIKE) for each in measures),
            Output(f"missing({name})", UNLIKE),
        ]

    def _chunks(self, table: Table) -> Iterator[list[str]]:
        """Yield the rows' texts in chunks of a bounded number of rows and characters."""
        for start in range(0, len(table), _CHUNK_ROWS):
            columns = [
                texts_of(table, key, slice(start, start + _CHUNK_ROWS)) for key in self.columns
            ]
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
        _hash_grams(characters, ends, self.size_, offsets, grams)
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
        _compare_grams(rows.offsets, rows.values, self.weights_, items, antecedents, out)


@stored("Words")
class Words(Spelling):
    """The same by whole words, of which all numbers and codes count as one.

    Lines that a program wrote from one template differ in just those, and in little else.
    """

    def _size_for(self, length: float, n_words: float) -> int:
        return 0

    def _outputs(self) -> list[Output]:
        cosine, *others, missing = super()._outputs()
        return [cosine, *(output._replace(direction=NEITHER) for output in others), missing]

    def _hashed(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        return super()._hashed([_CODE.sub(" 0 ", text) for text in texts])


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()


@kernel
def _hash_grams(
    characters: np.ndarray, ends: np.ndarray, size: int, offsets: np.ndarray, grams: np.ndarray
) -> None:
    """Write the distinct hashed n-grams of each text to `grams`, and their bounds to `offsets`.

    `characters` holds the code points of all texts, with one separator before and after each, and
    `ends` says where each text stops. A run of ASCII characters other than digits and lower-case
    letters counts as one space. With ``size=0`` the grams are whole words.
    """
    seen = zeros(_N_BUCKETS, np.uint8)
    count = start = 0
    offsets[0] = 0
    for row in range(len(ends)):
        previous = before = word = 0
        for index in range(start, ends[row]):
            code = int(characters[index])
            if not (code > 127 or 97 <= code <= 122 or 48 <= code <= 57):
                code = 32
            if code == 32 and previous == 32:
                continue
            if size == 0:
                gram, complete = word, code == 32 and previous != 0
                word = 0 if code == 32 else (word * 1_000_003 + code) % 2_147_483_647
            elif size == 2:
                gram, complete = previous * 1_000_003 + code, previous != 0
            else:
                gram, complete = (before * 1_000_003 + previous) * 8_191 + code, before != 0
            before, previous = previous, code
            if complete:
                bucket = (gram % 2_147_483_647 * 1_583_458_089 % 2_147_483_647) % _N_BUCKETS
                if not seen[bucket]:
                    seen[bucket] = 1
                    grams[count] = bucket
                    count += 1
        for index in range(offsets[row], count):
            seen[grams[index]] = 0
        offsets[row + 1] = count
        start = ends[row]


@kernel
def _compare_grams(
    offsets: np.ndarray,
    grams: np.ndarray,
    weights: np.ndarray,
    items: np.ndarray,
    antecedents: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write two weighted sets' cosine, its square, their containment, and if one is empty.

    `weights` holds a small integer for each bucket, so that the sums are exact.
    """
    marks = zeros(_N_BUCKETS, np.uint8)
    zero: Any = np.int64(0)
    item, first, last, own = -1, 0, 0, zero
    for pair in range(len(items)):
        if items[pair] != item:
            for a in range(first, last):
                marks[grams[a]] = 0
            item = items[pair]
            first, last, own = offsets[item], offsets[item + 1], zero
            for a in range(first, last):
                marks[grams[a]] = 1
                own += np.int64(weights[grams[a]])
        shared = other = zero
        for b in range(offsets[antecedents[pair]], offsets[antecedents[pair] + 1]):
            weight = np.int64(weights[grams[b]])
            other += weight
            shared += weight * np.int64(marks[grams[b]])
        cosine = shared / math.sqrt(max(own * other, 1))
        out[0, pair] = cosine
        out[1, pair] = cosine * cosine
        out[2, pair] = shared / max(min(own, other), 1)
        out[3, pair] = min(own, other) == 0
