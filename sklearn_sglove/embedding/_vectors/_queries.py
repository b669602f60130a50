"""Turn the argument of a query into a vector: a word, known or not, several words, or vectors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sklearn_sglove._storage import Stored
from sklearn_sglove._tables import column_values
from sklearn_sglove.cooccurrence import CooccurrenceVectorizer, find_ids
from sklearn_sglove.embedding._linalg import unit_rows

Words = Sequence[Any] | np.ndarray


class OOVModel(Stored):
    """Gives vectors to out-of-vocabulary words, from subwords or from pretrained vectors."""

    n_components: int

    def vectors(self, words: Words) -> np.ndarray:
        """Return a float32 vector for each word.

        The row is zero for a word that is no string, or that has no known subword.
        """
        raise NotImplementedError

    def is_pretrained(self, word: Any) -> bool:
        """Tell whether a word has a pretrained vector, and not one made of subwords."""
        return False

    def typo_probabilities(self, words: Words) -> sparse.csr_matrix | None:
        """Return the probability that each word is a typo for each word of the fit, if known."""
        return None


class Lookup(NamedTuple):
    """Finds the vector of a word: in the vocabulary, by its tokens, or through the `OOVModel`."""

    rows: Mapping[Any, int]
    vectors: np.ndarray
    oov_model: OOVModel | None
    tokenise: Callable[[str], list[Any] | None]
    """Splits a string as the training text was split, or gives None if that rule is not known."""

    def find(self, words: Sequence[Any]) -> tuple[np.ndarray, list[list[int]]]:
        """Return each word's vector, and the rows that it is made of. Raise if one has none."""
        vectors, rows, missing = self.try_find(words)
        if missing:
            raise self.key_error(*next(iter(missing.values())))
        return vectors, rows

    def try_find(
        self, words: Sequence[Any]
    ) -> tuple[np.ndarray, list[list[int]], dict[int, tuple[Any, Any]]]:
        """Like `find`, but also return ``{position: (word, token)}`` for tokens with no vector."""
        own = find_ids(words, self.rows)
        vectors, rows = self.vectors[own], own[:, None].tolist()
        parts = []
        for position in np.flatnonzero(own < 0).tolist():
            vectors[position], rows[position] = 0, []
            parts += [(position, token) for token in self._split(words[position])]
        missing: dict[int, tuple[Any, Any]] = {}
        found = zip(parts, *self.find_tokens([token for _, token in parts]), strict=True)
        for (position, token), vector, has_vector in found:
            vectors[position] += vector
            if token in self.rows:
                rows[position].append(self.rows[token])
            elif not has_vector:
                missing.setdefault(position, (words[position], token))
        return vectors, rows, missing

    def find_tokens(self, tokens: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """Return the vectors of tokens, which are taken as they are, and which of them have one."""
        rows = find_ids(tokens, self.rows)
        vectors, has_vector = self.vectors[rows], rows >= 0
        unknown = np.flatnonzero(~has_vector)
        vectors[unknown] = 0
        if self.oov_model is not None and len(unknown):
            vectors[unknown] = self.oov_model.vectors([tokens[at] for at in unknown.tolist()])
            has_vector[unknown] = vectors[unknown].any(axis=1)
        return vectors, has_vector

    def _split(self, word: Any) -> list[Any]:
        """Return the tokens that a word outside the vocabulary stands for."""
        if self.oov_model is not None and self.oov_model.is_pretrained(word):
            return [word]
        tokens = self.tokenise(word) if isinstance(word, str) else None
        if not tokens:
            return [word]
        # Subwords were learned from tokens, so "Paris" must not be spelled with its capital.
        # Without subwords, a single word that is not in the vocabulary stays unknown.
        is_several = len(tokens) > 1 or len(word.split()) > 1
        if not is_several and self.oov_model is None:
            return [word]
        return tokens

    def key_error(self, word: Any, token: Any) -> KeyError:
        """Return the error for a word, of which `token` has no vector."""
        start = f"{word!r} is not in the vocabulary"
        if token is not word and token != word:
            start += f", nor is its token {token!r}"
        if self.oov_model is not None:
            return KeyError(f"{start}, and it has no known subword to make a vector from.")
        if token is word and isinstance(word, str):
            tokens = self.tokenise(word) or CooccurrenceVectorizer().build_analyzer()(word)
            if len(tokens) > 1 and all(token in self.rows for token in tokens):
                return KeyError(f"{start}, but its tokens are. Pass the list {tokens!r}.")
            if len(tokens) == 1 and tokens[0] in self.rows:
                start += f", but {tokens[0]!r} is"
        elif token is not word:
            return KeyError(f"{start}. It may have occurred fewer than min_count times.")
        return KeyError(
            f"{start}. Check its case, as texts are lower-cased by default; or it occurred fewer "
            "than min_count times."
        )


def word_list(words: Any, name: str) -> list[Any]:
    """Return a collection of words as a list."""
    is_flat = len(getattr(words, "shape", (0,))) == 1
    if isinstance(words, str | bytes) or not (isinstance(words, Iterable) and is_flat):
        raise TypeError(f"{name} must be a collection of words, such as a list; got {words!r:.60}.")
    return list(words.tolist() if isinstance(words, np.ndarray) else column_values(words) or words)


def candidate_rows(lookup: Lookup, among: Any) -> np.ndarray | None:
    """Return the `known_rows` of `among`, if it is given."""
    return None if among is None else known_rows(lookup, among, "among")


def known_rows(lookup: Lookup, words: Any, name: str) -> np.ndarray:
    """Return the distinct rows of those `words` that are in the vocabulary, in ascending order."""
    rows = find_ids(word_list(words, name), lookup.rows)
    return np.unique(rows[rows >= 0])


def read_query(lookup: Lookup, query: Any) -> tuple[np.ndarray, list[int]]:
    """Return the vector that a query stands for, and the rows of its words."""
    items, are_vectors = _items(lookup, query)
    if not items:
        raise ValueError("The query is empty. Pass a word, a list of words or a vector.")
    if are_vectors:
        vectors = [_check_vector(lookup, item) for item in items]
        return np.array(vectors, np.float64).mean(axis=0).astype(np.float32), []
    # A fixed order gives a set the same sum in every process.
    items.sort(key=lambda word: (lookup.rows[word], "") if word in lookup.rows else (-1, str(word)))
    found, rows = lookup.find(items)
    return found.sum(axis=0), [row for own in rows for row in own]


def read_arithmetic(lookup: Lookup, positive: Any, negative: Any) -> tuple[np.ndarray, list[int]]:
    """Return the sum of `positive` minus that of `negative`, and the rows of their words.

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
                terms.append(weight * _check_vector(lookup, term))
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


def _check_vector(lookup: Lookup, values: Any) -> np.ndarray:
    wanted = f"A query vector must hold {lookup.vectors.shape[1]} finite numbers"
    try:
        vector = np.array(values, np.float32)
    except (TypeError, ValueError):
        raise ValueError(f"{wanted}; got {values!r:.60}.") from None
    if vector.shape != lookup.vectors.shape[1:] or not np.isfinite(vector).all():
        raise ValueError(f"{wanted}; this one has {np.isfinite(vector).sum()} of {vector.size}.")
    return vector
