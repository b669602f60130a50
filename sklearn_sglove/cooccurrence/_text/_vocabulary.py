"""Count the words of a corpus, choose which to keep, and set aside the tokens of the others."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import chain, compress, count, filterfalse, repeat
from numbers import Integral, Real
from operator import not_
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._runtime import Threads
from sklearn_sglove._tables import column_values, is_null
from sklearn_sglove.cooccurrence._text._scanner import ScannedWords, cached_lookup
from sklearn_sglove.cooccurrence._text._tokens import Tokens, concatenate, renumber_all

_INTEGER = re.compile("-?[0-9]{1,100}")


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


def find_ids(words: Sequence[Any] | np.ndarray, index: Mapping[Any, int]) -> np.ndarray:
    """Like `find_words`, but a number that is not there finds its digits, and the reverse."""
    positions = find_words(words, index)
    unknown = np.flatnonzero(positions < 0)
    positions[unknown] = find_words((_respelled(words[k]) for k in unknown.tolist()), index)
    return positions


def _respelled(word: Any) -> Any:
    if isinstance(word, str):
        return int(word) if _INTEGER.fullmatch(word) else word
    return str(plain) if type(plain := _plain(word)) is int else word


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
    return [None if is_null(word) else _plain(word) for word in words]


def number_words(words: list[Any], dropped: Collection[Any] = ()) -> tuple[list[Any], np.ndarray]:
    """Return the distinct words in order, and each word's position among them.

    A missing value, or a word that is `dropped`, is left out and gets -1.
    """
    words = plain_words(words)
    distinct = [word for word in dict.fromkeys(words) if word is not None and word not in dropped]
    return distinct, find_words(words, index_of(distinct))


class Limits(NamedTuple):
    """The parameters of a vectorizer that choose its words."""

    min_count: int
    max_features: int | None
    min_df: float
    max_df: float

    @property
    def need_document_counts(self) -> bool:
        # A float of 1.0 is all documents, but an integer of 1 is one document.
        keeps_rarest = self.min_df == 1 and isinstance(self.min_df, Integral)
        keeps_commonest = self.max_df == 1 and not isinstance(self.max_df, Integral)
        return not (keeps_rarest and keeps_commonest)

    def document_range(self, n_documents: int) -> tuple[float, float]:
        """Return the fewest and the most documents that a word may be in."""
        fewest, most = (
            limit if isinstance(limit, Integral) else limit * n_documents
            for limit in (self.min_df, self.max_df)
        )
        if most < fewest:
            raise ValueError(
                f"max_df={self.max_df} allows fewer of the {n_documents} documents than "
                f"min_df={self.min_df} asks for. An integer counts documents; a float is a share."
            )
        return fewest, most


class WordCounter:
    """Give each word a provisional id when it is first seen, and count it."""

    def __init__(self, stop_words: Collection[Any], *, count_documents: bool = False) -> None:
        self._index = dict.fromkeys([None, *stop_words], -1)
        self._n_dropped = len(self._index)
        # While all words come from one scanner's table, this is their `origin`. That table tells
        # which words are new, so the index is left unfilled.
        self._origin: object = None
        self._chosen: np.ndarray | None = None
        self._count_documents = count_documents
        self.words: list[Any] = []
        self.counts = np.zeros(0, np.int64)
        self._document_counts = np.zeros(0, np.int64)
        # Whether each word was a token by itself, and not just a phrase or an n-gram.
        self.is_single = np.zeros(0, bool)
        self._n_documents = 0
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
        return tokens

    def merge(self, other: "WordCounter") -> "WordCounter":
        """Add the counts of `other`, and return this counter."""
        ids = self.number(other.words)
        self.counts[ids] += other.counts
        self._document_counts[ids] += other._document_counts
        self.is_single[ids] |= other.is_single
        self._n_documents += other._n_documents
        self.saw_text |= other.saw_text
        return self

    def number(self, words: list[Any]) -> np.ndarray:
        """Return each word's provisional id, or -1 for a stop word or a missing value."""
        origin = words.origin if isinstance(words, ScannedWords) else None
        if origin is not self._origin:
            if self._origin is not None:
                self._index.update(zip(self.words, count()))
            self._origin = None if self.words else origin
        ids = cached_lookup(words, self, self._number if self._origin is None else self._number_new)
        if n_new := len(self.words) - len(self.counts):
            padding = 0, n_new
            self.counts, self.is_single = (
                np.pad(self.counts, padding),
                np.pad(self.is_single, padding),
            )
            self._document_counts = np.pad(self._document_counts, padding)
        return ids

    def _number_new(self, words: list[Any]) -> np.ndarray:
        """Number strings that are all distinct and new, apart from None and stop words."""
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
        # A new word is seldom listed twice, so it is faster to mend that afterwards.
        if len(self._index) - self._n_dropped < first + len(new):
            new = list(dict.fromkeys(new))
            self._index.update(zip(new, count(first)))
        self.words += new
        if len(new) == len(words):
            return np.arange(first, len(self.words), dtype=np.int32)
        return find_words(words, self._index)

    def choose(self, limits: Limits) -> tuple[np.ndarray, frozenset[Any]]:
        """Return the words to keep, and the single words that are in too many documents.

        The most frequent word comes first, and ties are in order of the word.
        """
        if not self.words:
            raise ValueError(
                "Empty vocabulary: the documents hold no words, or only stop words. Check "
                "token_pattern, tokenizer, stop_words and ngram_range."
            )
        is_kept = self.counts >= limits.min_count
        if not is_kept.any():
            raise ValueError(
                f"min_count={limits.min_count} removes every word: the most frequent one "
                f"occurs {self.counts.max()} times. Lower min_count."
            )
        too_common: frozenset[Any] = frozenset()
        if self._count_documents:
            fewest, most = limits.document_range(self._n_documents)
            is_common = self._document_counts > most
            is_kept &= (self._document_counts >= fewest) & ~is_common
            too_common = frozenset(compress(self.words, is_common & self.is_single))
            if not is_kept.any():
                raise ValueError(
                    f"min_df={limits.min_df} and max_df={limits.max_df} remove every word "
                    f"of the {self._n_documents} documents. Lower min_df, or raise max_df."
                )
        kept = np.flatnonzero(is_kept)
        words = list(map(self.words.__getitem__, kept.tolist()))
        keys = words if set(map(type, words)) == {str} else list(map(_sort_key, words))
        by_word = np.array(sorted(range(len(words)), key=keys.__getitem__))
        order = by_word[np.argsort(-self.counts[is_kept][by_word], kind="stable")]
        order = order[: limits.max_features]
        self._chosen = kept[order]
        chosen = np.fromiter(words, object, len(words))[order]
        chosen.flags.writeable = False
        return chosen, too_common

    def columns(self, vocabulary: Mapping[Any, int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the column (or -1) of each provisional id, and the count of each column.

        After `choose`, the vocabulary must be the chosen one.
        """
        if self._chosen is None:
            columns = find_ids(self.words, vocabulary)
        else:
            columns = np.full(len(self.words), -1, np.int32)
            columns[self._chosen] = np.arange(len(self._chosen))
        counts = np.zeros(len(vocabulary), np.int64)
        np.add.at(counts, columns[columns >= 0], self.counts[columns >= 0])
        return columns, counts


class Unknown(NamedTuple):
    """Each document's tokens that have no column, as ids into an array of their distinct words.

    A model of subwords can still make vectors for them.
    """

    words: np.ndarray
    tokens: Tokens

    def take(self, documents: np.ndarray) -> "Unknown | None":
        """Return those of the given documents, or None if they have none."""
        ids, offsets = self.tokens.take(documents)
        used, ids = np.unique(ids, return_inverse=True)
        tokens = Tokens(ids.astype(np.int32), offsets)
        return Unknown(self.words[used], tokens) if len(used) else None


def select_unknown(words: list[Any], tokens: Tokens, is_unknown: np.ndarray) -> Unknown:
    """Keep the tokens of the marked words. `words` may repeat, and may hold missing values."""
    new_ids = np.full(len(words), -1, np.int32)
    distinct, new_ids[is_unknown] = number_words(list(compress(words, is_unknown.tolist())))
    return Unknown(np.fromiter(distinct, object, len(distinct)), tokens.renumber(new_ids))


def unknown_among(
    words: list[Any], parts: list[Tokens], is_unknown: np.ndarray, threads: Threads
) -> Unknown | None:
    """Keep the tokens of the marked words, from batches that share one list of distinct words."""
    if not (parts and is_unknown.any()):
        return None
    new_ids = np.where(is_unknown, np.cumsum(is_unknown) - 1, -1).astype(np.int32)
    marked = np.fromiter(compress(words, is_unknown.tolist()), object)
    return Unknown(marked, renumber_all(parts, new_ids, threads))


def join_unknown(parts: Sequence[Unknown]) -> Unknown | None:
    """Join lists of documents. Returns None if no token is unknown."""
    index = index_of(dict.fromkeys(chain.from_iterable(part.words for part in parts)))
    if not index:
        return None
    tokens = [part.tokens.renumber(find_words(part.words, index)) for part in parts]
    return Unknown(np.fromiter(index, object, len(index)), concatenate(tokens))
