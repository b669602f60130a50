"""Read the arguments of a query: words, lists of words and vectors."""

import warnings
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from sklearn_sglove._tables import column_values
from sklearn_sglove.cooccurrence import find_words
from sklearn_sglove.embedding._lookup import Lookup
from sklearn_sglove.embedding._pooling import unit_rows


def listed(words: Any, name: str) -> list[Any]:
    """Return a collection of words as a list."""
    is_flat = len(getattr(words, "shape", (0,))) == 1
    if isinstance(words, str | bytes) or not (isinstance(words, Iterable) and is_flat):
        raise TypeError(f"{name} must be a collection of words, such as a list; got {words!r:.60}.")
    return list(words.tolist() if isinstance(words, np.ndarray) else column_values(words) or words)


def candidate_rows(lookup: Lookup, among: Any) -> np.ndarray | None:
    """Return the `known_rows` of `among`, if it is given."""
    return None if among is None else known_rows(lookup, among, "among")


def known_rows(lookup: Lookup, words: Any, name: str) -> np.ndarray:
    """Return the distinct rows of the known ones of some words, in ascending order."""
    words = listed(words, name)
    rows = find_words(words, lookup.rows)
    if (rows < 0).all():
        _warn_of_types(lookup, words)
    return np.unique(rows[rows >= 0])


def _warn_of_types(lookup: Lookup, unknown: list[Any]) -> None:
    for word in unknown[:100]:
        is_digits = isinstance(word, str) and word.isdecimal() and len(word) < 100
        if (other := int(word) if is_digits else str(word)) in lookup.rows:
            message = (
                f"{word!r} is unknown, but {other!r} is known. Pass ids of the same type as in fit."
            )
            warnings.warn(message, UserWarning, stacklevel=4)
            return


def read_query(lookup: Lookup, query: Any) -> tuple[np.ndarray, list[int]]:
    """Return the vector that a query stands for, and the rows of its words."""
    items, are_vectors = _items(lookup, query)
    if not items:
        raise ValueError("The query is empty. Pass a word, a list of words or a vector.")
    if are_vectors:
        vectors = [_checked(lookup, item) for item in items]
        return np.array(vectors, np.float64).mean(axis=0).astype(np.float32), []
    # A fixed order gives a set the same sum in every process.
    items.sort(key=lambda word: (lookup.rows[word], "") if word in lookup.rows else (-1, str(word)))
    found, rows = lookup.find(items)
    return found.sum(axis=0), [row for own in rows for row in own]


def read_arithmetic(lookup: Lookup, positive: Any, negative: Any) -> tuple[np.ndarray, list[int]]:
    """Return the sum of `positive` less that of `negative`, and the rows of their words.

    As in gensim, a word's vector is scaled to length 1 and a given vector is not, and either may
    be paired with a weight, which then replaces the sign.
    """
    terms, rows = [], []
    for sign, side in (1, positive), (-1, negative):
        for item in [] if side is None else _items(lookup, side)[0]:
            term, weight = item if _is_weighted(lookup, item) else (item, sign)
            if not np.isfinite(weight):
                raise ValueError(f"The weight of {term!r:.60} must be finite, got {weight}.")
            if _is_vector(term):
                terms.append(weight * _checked(lookup, term))
            else:
                vectors, (own,) = lookup.find([term])
                terms.append(weight * unit_rows(vectors[0]))
                rows += own
    if not terms:
        raise ValueError("The query is empty. Pass a word, a list of words or a vector.")
    return np.array(terms, np.float64).sum(axis=0).astype(np.float32), rows


def _items(lookup: Lookup, query: Any) -> tuple[list[Any], bool]:
    """Return the words or vectors in a query, and whether they are all vectors."""
    if hasattr(query, "__array__"):
        array = np.asarray(query)
        query = (array[0] if array.ndim == 2 and len(array) == 1 else array).tolist()
    if not (isinstance(query, list | set | frozenset) or _is_plain_tuple(lookup, query)):
        return [query], False
    items = list(query)
    if any(isinstance(item, float | np.floating) for item in items):
        return [items], True
    return items, all(map(_is_vector, items))


def _is_plain_tuple(lookup: Lookup, value: Any) -> bool:
    """Tell whether a value is a tuple that is not itself a word."""
    return isinstance(value, tuple) and (any(map(_is_vector, value)) or value not in lookup.rows)


def _is_weighted(lookup: Lookup, item: Any) -> bool:
    return _is_plain_tuple(lookup, item) and len(item) == 2 and isinstance(item[1], Real)


def _is_vector(item: Any) -> bool:
    return isinstance(item, list | np.ndarray)


def _checked(lookup: Lookup, values: Any) -> np.ndarray:
    wanted = f"A query vector must hold {lookup.table.shape[1]} finite numbers"
    try:
        vector = np.array(values, np.float32)
    except (TypeError, ValueError):
        raise ValueError(f"{wanted}; got {values!r:.60}.") from None
    if vector.shape != lookup.table.shape[1:] or not np.isfinite(vector).all():
        raise ValueError(f"{wanted}; this one has {np.isfinite(vector).sum()} of {vector.size}.")
    return vector
