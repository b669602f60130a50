"""Number the words of a corpus, and choose which of them to keep."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import compress, count, filterfalse, repeat
from numbers import Integral, Real
from operator import not_
from typing import Any

import numpy as np

from sklearn_sglove._tables import column_values, is_missing
from sklearn_sglove.cooccurrence._lexicon import Words, look_up
from sklearn_sglove.cooccurrence._tokens import Tokens


def word_array(words: Iterable[Any]) -> np.ndarray:
    """Return distinct words as a read-only 1-D array of Python objects."""
    if isinstance(words, str | bytes):
        raise TypeError("Expected a sequence of words, got one string.")
    listed = (
        words.tolist() if isinstance(words, np.ndarray) else list(column_values(words) or words)
    )
    if len(set(listed)) < len(listed):
        repeated = Counter(listed).most_common(1)[0][0]
        raise ValueError(f"Duplicate word {repeated!r}: each word may be listed only once.")
    array = np.fromiter(listed, object, len(listed))
    array.flags.writeable = False
    return array


def check_saveable(words: Iterable[Any]) -> None:
    """Refuse words that a program in another language could not read from a file."""
    for word in words:
        if isinstance(word, tuple):
            check_saveable(word)
        elif not (
            word is None or isinstance(word, str | bytes | int | float | np.number | np.bool_)
        ):
            raise TypeError(
                f"The word {word!r} cannot be saved. Words in a file are strings, numbers, bytes "
                "or tuples of these: convert the tokens to str."
            )


def index_of(words: Iterable[Any]) -> dict[Any, int]:
    """Map each word to its position."""
    return dict(zip(words, count()))


def find_words(words: Iterable[Any], index: Mapping[Any, int]) -> np.ndarray:
    """Return each word's position in `index`, or -1."""
    return np.fromiter(map(index.get, words, repeat(-1)), np.int32)


def given_words(vocabulary: Iterable[Any]) -> np.ndarray:
    """Return the words of a user's `vocabulary`, in the order of their columns."""
    if isinstance(vocabulary, Mapping):
        if sorted(vocabulary.values()) != list(range(len(vocabulary))):
            raise ValueError(
                f"The indices in vocabulary must be 0 to {len(vocabulary) - 1}, each used once."
            )
        vocabulary = sorted(vocabulary, key=vocabulary.__getitem__)
    elif isinstance(vocabulary, set | frozenset):
        vocabulary = sorted(vocabulary, key=_sort_key)
    words = word_array(vocabulary)
    if len(words) == 0:
        raise ValueError("vocabulary is empty. Pass None to learn it from the documents.")
    return words


def _sort_key(word: Any) -> tuple[int, Any]:
    """Order words of mixed types: numbers, then strings, then the rest."""
    if isinstance(word, str):
        return 1, word
    return (0, word) if isinstance(word, Real) else (2, repr(word))


def _plain(word: Any) -> Hashable:
    """Undo what an array does to an id: numpy scalars, and integers made floats by NaN padding."""
    if isinstance(word, np.str_ | np.number | np.bool_):
        word = word.item()
    return int(word) if isinstance(word, float) and word.is_integer() else word


def plain_words(words: list[Any]) -> list[Any]:
    """Return the words as the vocabulary would hold them, and None for a missing value."""
    if set(map(type, words)) <= {str}:
        return words
    return [None if is_missing(word) else _plain(word) for word in words]


class Numbering(dict[Any, int]):
    """Gives each new key the next number. Unlike `itertools.count`, it can be pickled."""

    n_numbered = 0

    def __missing__(self, key: Any) -> int:
        number = self[key] = self.n_numbered
        self.n_numbered += 1
        return number


class WordCounter:
    """Give each word a provisional id when it is first seen, and count it."""

    def __init__(self, stop_words: Collection[Any], *, count_documents: bool = False) -> None:
        self._index = dict.fromkeys([None, *stop_words], -1)
        self._n_dropped = len(self._index)
        # While all words come from one lexicon, this is its `origin`, and the index is not filled.
        self._origin: object = None
        self._chosen: np.ndarray | None = None
        self._count_documents = count_documents
        self.words: list[Any] = []
        self.counts = np.zeros(0, np.int64)
        self._document_counts = np.zeros(0, np.int64)
        # Whether each word was a token by itself, and not just a phrase or an n-gram.
        self.is_single = np.zeros(0, bool)
        self._n_documents = self.longest = 0
        # Whether any document was a text, and not ready tokens.
        self.saw_text = False

    def add(self, words: list[Any], tokens: Tokens, is_single: np.ndarray) -> Tokens:
        """Count `tokens`, which are ids into `words`, and return them as provisional ids."""
        ids = self.number(words)
        self.is_single[ids[is_single & (ids >= 0)]] = True
        tokens = tokens.renumber(ids)
        self.counts += tokens.word_counts(len(self.words))
        if self._count_documents and self.words:
            self._document_counts += tokens.document_counts(len(self.words))
        self._n_documents += tokens.n_documents
        self.longest = max(self.longest, int(np.diff(tokens.offsets).max()))
        return tokens

    def merge(self, other: "WordCounter") -> "WordCounter":
        """Add the counts of `other`, and return this counter."""
        ids = self.number(other.words)
        self.counts[ids] += other.counts
        self._document_counts[ids] += other._document_counts
        self.is_single[ids] |= other.is_single
        self._n_documents += other._n_documents
        self.longest = max(self.longest, other.longest)
        self.saw_text |= other.saw_text
        return self

    def number(self, words: list[Any]) -> np.ndarray:
        """Return each word's provisional id, or -1 for a stop word or a missing value."""
        origin = words.origin if isinstance(words, Words) else None
        if origin is not self._origin:
            if self._origin is not None:
                self._index.update(zip(self.words, count()))
            self._origin = None if self.words else origin
        ids = look_up(words, self, self._number if self._origin is None else self._number_new)
        if (room := (0, len(self.words) - len(self.counts)))[1]:
            self.counts, self.is_single = np.pad(self.counts, room), np.pad(self.is_single, room)
            self._document_counts = np.pad(self._document_counts, room)
        return ids

    def _number_new(self, words: list[Any]) -> np.ndarray:
        """Number distinct strings that were not seen before, between which there may be None."""
        is_dropped = self._index.__contains__ if self._n_dropped > 1 else not_
        is_kept = ~np.fromiter(map(is_dropped, words), bool, len(words))
        ids = np.where(is_kept, len(self.words) + np.cumsum(is_kept) - 1, -1).astype(np.int32)
        self.words += words if is_kept.all() else compress(words, is_kept.tolist())
        return ids

    def _number(self, words: list[Any]) -> np.ndarray:
        words = plain_words(words)
        first = len(self.words)
        new = list(filterfalse(self._index.__contains__, words))
        self._index.update(zip(new, count(first)))
        # Words seldom repeat, so that is only looked into afterwards.
        if len(self._index) - self._n_dropped < first + len(new):
            new = list(dict.fromkeys(new))
            self._index.update(zip(new, count(first)))
        self.words += new
        if len(new) == len(words):
            return np.arange(first, len(self.words), dtype=np.int32)
        return find_words(words, self._index)

    def choose(self, options: Mapping[str, Any]) -> tuple[np.ndarray, frozenset[Any]]:
        """Return the words to keep, and the single words that are in too many documents.

        The most frequent word comes first, and ties are in order of the word.
        """
        if not self.words:
            raise ValueError(
                "Empty vocabulary: the documents hold no words, or only stop words. Check "
                "token_pattern, tokenizer, stop_words and ngram_range."
            )
        is_kept = self.counts >= options["min_count"]
        if not is_kept.any():
            raise ValueError(
                f"min_count={options['min_count']} removes every word: the most frequent one "
                f"occurs {self.counts.max()} times. Lower min_count."
            )
        too_common: frozenset[Any] = frozenset()
        if self._count_documents:
            fewest, most = self._limits(options["min_df"], options["max_df"])
            is_common = self._document_counts > most
            is_kept &= (self._document_counts >= fewest) & ~is_common
            too_common = frozenset(compress(self.words, is_common & self.is_single))
            if not is_kept.any():
                raise ValueError(
                    f"min_df={options['min_df']} and max_df={options['max_df']} remove every word "
                    f"of the {self._n_documents} documents. Lower min_df, or raise max_df."
                )
        kept = np.flatnonzero(is_kept)
        words = list(map(self.words.__getitem__, kept.tolist()))
        keys = words if set(map(type, words)) == {str} else list(map(_sort_key, words))
        by_word = np.array(sorted(range(len(words)), key=keys.__getitem__))
        order = by_word[np.argsort(-self.counts[is_kept][by_word], kind="stable")]
        order = order[: options["max_features"]]
        self._chosen = kept[order]
        chosen = np.fromiter(words, object, len(words))[order]
        chosen.flags.writeable = False
        return chosen, too_common

    def _limits(self, min_df: float, max_df: float) -> tuple[float, float]:
        fewest, most = (
            limit if isinstance(limit, Integral) else limit * self._n_documents
            for limit in (min_df, max_df)
        )
        if most < fewest:
            raise ValueError(
                f"max_df={max_df} allows fewer of the {self._n_documents} documents than "
                f"min_df={min_df} asks for. An integer counts documents; a float is a share."
            )
        return fewest, most

    def translate(self, vocabulary: Mapping[Any, int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the column (or -1) of each provisional id, and the count of each column.

        After `choose`, the vocabulary must be the chosen one.
        """
        if self._chosen is None:
            columns = find_words(self.words, vocabulary)
        else:
            columns = np.full(len(self.words), -1, np.int32)
            columns[self._chosen] = np.arange(len(self._chosen))
        counts = np.zeros(len(vocabulary), np.int64)
        counts[columns[columns >= 0]] = self.counts[columns >= 0]
        return columns, counts
