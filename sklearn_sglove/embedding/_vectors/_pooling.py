"""Make one vector per document out of its words' vectors."""

import zlib
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from sklearn_sglove._runtime import Threads
from sklearn_sglove._sklearn import StrOptions
from sklearn_sglove._storage import Array, Maybe, Saveable, Stored, require, stored
from sklearn_sglove.cooccurrence import (
    CooccurrenceVectorizer,
    Shard,
    as_documents,
    find_ids,
    occurrences,
    split_tokens,
)
from sklearn_sglove.embedding._linalg import (
    lengths,
    matmul,
    moments,
    padded,
    ridged_inverse,
    unit_rows,
)
from sklearn_sglove.embedding._vectors._queries import Lookup

POOLINGS = {"information", "mean", "sum", "idf"}
# A lower ridge makes sentence similarity better, and learning from a few labels worse.
_WHITENING_RIDGE = 2.0
# Words whose moments are summed at a time.
_BATCH = 1 << 12

# The words that have no column, and their counts in each document.
UnknownCounts = tuple[np.ndarray, sparse.csr_matrix]


@stored("Pooling")
class Pooling(Stored):
    """What vectors keep of their fit, to pool a text as the fit's estimator does."""

    _fields: ClassVar[dict[str, Any]] = {
        "method": str,
        "norm": Maybe(str),
        "idf": Maybe(Array(np.float64, None)),
        "isolated": Array(np.int64, None),  # the rows of the words that co-occur with no other
    }

    def __init__(
        self,
        method: str = "mean",
        norm: str | None = "l2",
        idf: np.ndarray | None = None,
        isolated: np.ndarray | None = None,
    ) -> None:
        self.method, self.norm, self.idf = method, norm, idf
        self.isolated = np.empty(0, np.int64) if isolated is None else isolated

    def _complete(self) -> None:
        require(self.method in POOLINGS and self.norm in ("l2", None), "the pooling is unknown")

    def after_assignment(self, old: np.ndarray, new: np.ndarray) -> "Pooling":
        """Return the pooling for new vectors. A word that was given one is no longer isolated."""
        if len(new) != len(old):
            return Pooling(self.method, self.norm)
        rows = [k for k in self.isolated if not new[k].any() or np.array_equal(new[k], old[k])]
        return Pooling(self.method, self.norm, self.idf, np.array(rows, np.int64))

    def fits(self, n_words: int) -> bool:
        """Tell whether this can be of so many words."""
        has_rows = self.isolated.min(initial=0) >= 0 and self.isolated.max(initial=-1) < n_words
        return bool(has_rows) and (self.idf is None or len(self.idf) == n_words)


class Pooler:
    """Pools the vectors of one vocabulary. It caches what does not depend on the documents.

    `shares` are the words' shares of all tokens. Stored models rely on each method's formula.
    """

    def __init__(
        self, words: np.ndarray, vectors: np.ndarray, shares: np.ndarray, isolated: np.ndarray
    ) -> None:
        self._words, self._vectors, self._shares = words, vectors, shares
        self._is_isolated = np.zeros(len(words), bool)
        self._is_isolated[isolated] = True

    @cached_property
    def _rarities(self) -> np.ndarray:
        """The root of each word's information. A word that never occurred is like the rarest."""
        shares = np.maximum(self._shares, self._shares[self._shares > 0].min(initial=1))
        return np.sqrt(np.log1p(1 / shares))

    @cached_property
    def _typical_length(self) -> float:
        norms = lengths(self._vectors)
        return float(np.median(norms[norms > 0])) if norms.any() else 1.0

    def _weights(self, vectors: np.ndarray, rarities: np.ndarray) -> np.ndarray:
        """Return the factors that make the vectors as long as their words are informative.

        A vector that is shorter than most says little, and stays shorter.
        """
        return rarities / np.maximum(lengths(vectors), self._typical_length)

    @cached_property
    def _whitening(self) -> np.ndarray:
        """The padded matrix that weakens the directions which most texts share."""
        masses = (self._shares * self._weights(self._vectors, self._rarities) ** 2).astype("f4")
        width, total = self._vectors.shape[1], np.zeros(1)
        for first in range(0, len(masses), _BATCH):
            rows = slice(first, first + _BATCH)
            part = padded(self._vectors[rows])
            total = total + moments(part, masses[rows], np.arange(len(part)))[:width, :width]
        return ridged_inverse(total, _WHITENING_RIDGE)

    def importance(self, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the lengths that some words' vectors have in a text. -1 is an unknown word."""
        weights = self._weights(vectors, self._rarities_of(rows))
        return (lengths(vectors) * weights).astype(np.float32)

    def pool(
        self,
        counts: sparse.csr_matrix,
        unknown: UnknownCounts | None,
        lookup: Lookup,
        how: Pooling,
    ) -> np.ndarray:
        """Return the vector of each row of `counts`, documents by words."""
        rarities = self._rarities if how.method == "information" else None
        if how.method == "idf":
            rarities = np.log1p(1 / self._shares.clip(1e-12)) if how.idf is None else how.idf
        rows = np.flatnonzero(occurrences(counts.indices, len(self._words)))
        weights, vectors = counts[:, rows].astype(np.float64), self._vectors_of(rows)
        factors = np.ones(len(rows)) if rarities is None else rarities[rows]
        if unknown is not None:
            others, their_factors = self._unknown(unknown[0], lookup, rarities)
            kept = np.flatnonzero(others.any(axis=1))
            weights = sparse.hstack([weights, unknown[1][:, kept]], format="csr")
            vectors = np.concatenate([vectors, others[kept]])
            factors = np.concatenate([factors, their_factors[kept]])

        if how.method == "information":
            np.minimum(weights.data, 1 + np.log(weights.data.clip(1)), out=weights.data)
        weights.data *= factors[weights.indices]
        # Averaging first also keeps huge counts within float32.
        if how.method != "sum" or how.norm:
            weights.data /= np.repeat(weights @ np.ones(len(vectors)), np.diff(weights.indptr))
        if how.method == "information":
            weights.data *= self._weights(vectors, np.ones(len(vectors)))[weights.indices]
        with np.errstate(over="ignore"):
            pooled = np.asarray(weights.astype(np.float32) @ vectors)
        if not np.isfinite(pooled).all():
            raise ValueError("The counts are too large to sum in float32. Use pooling='mean'.")
        if how.method == "information":
            with Threads(1) as threads:
                whitened = matmul(padded(pooled), self._whitening, threads)
            pooled = np.ascontiguousarray(whitened[:, : pooled.shape[1]])
        return unit_rows(pooled) if how.norm else pooled

    def keywords(
        self, counts: sparse.csr_matrix, unknown: UnknownCounts | None, lookup: Lookup
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the words of one document that have a vector, and how far each points its way."""
        text = self.pool(counts, unknown, lookup, Pooling("information"))[0]
        others = np.empty(0, object) if unknown is None else unknown[0]
        # Each word as a document of its own.
        each = sparse.identity(counts.nnz + len(others), format="csr")
        known = each[:, : counts.nnz]
        known = sparse.csr_matrix(
            (known.data, counts.indices, known.indptr), (each.shape[0], len(self._words))
        )
        unknown = unknown and (others, each[:, counts.nnz :])
        vectors = self.pool(known, unknown, lookup, Pooling("information", None))
        words = np.concatenate([self._words[counts.indices], others])
        has_vector = vectors.any(axis=1)
        # The mean divides by the weights, which here are the point.
        rows = np.append(counts.indices, np.full(len(others), -1))
        return words[has_vector], (self._rarities_of(rows) * (vectors @ text))[has_vector]

    def _rarities_of(self, rows: np.ndarray) -> np.ndarray:
        return np.where(rows >= 0, self._rarities[rows], self._rarities.max())

    def _vectors_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the words' vectors as a text has them.

        A word that always stood alone, such as a category, has learned nothing. It gets a direction
        of its own, so that texts of different such words differ.
        """
        vectors, alone = self._vectors[rows], np.flatnonzero(self._is_isolated[rows])
        if len(alone):
            own = _hashed_directions(self._words[rows[alone]], vectors.shape[1])
            vectors[alone] += np.float32(self._typical_length) * own
        return vectors

    def _unknown(
        self, words: np.ndarray, lookup: Lookup, rarities: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the vectors of words that have no column, and their weights."""
        assert lookup.oov_model is not None
        vectors, typos = lookup.oov_model.vectors(words), lookup.oov_model.typo_probabilities(words)
        # A typo weighs as its word does, and any other new word as the rarest.
        factors = np.full(len(words), 1.0 if rarities is None else rarities.max())
        if typos is not None and typos.shape[1] == len(self._words):
            if rarities is not None:
                factors = np.where(np.diff(typos.indptr) > 0, typos @ rarities, factors)
            alone = np.unique(typos.indices[self._is_isolated[typos.indices]])
            vectors += typos[:, alone] @ (self._vectors_of(alone) - self._vectors[alone])
        # A word that one vectorizer had no column for may have had one in the fit.
        rows = find_ids(words, lookup.rows)
        vectors[rows >= 0] = self._vectors_of(rows[rows >= 0])
        return vectors, factors if rarities is None else np.where(
            rows >= 0, rarities[rows], factors
        )


def _hashed_directions(words: np.ndarray, width: int) -> np.ndarray:
    """Return a unit vector for each word that looks random, and is the same in every release."""
    seeds = [zlib.crc32(str(word).encode(errors="surrogatepass")) for word in words]
    bits = np.array(seeds, np.uint64)[:, None] << np.uint64(32) | np.arange(width, dtype=np.uint64)
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return unit_rows((bits >> np.uint64(40)).astype(np.float32) - np.float32(2**23 - 0.5))


@stored("TextTransformer")
class TextTransformer(Saveable, TransformerMixin, BaseEstimator):
    """Pool fixed word vectors over each text. See `WordVectors.as_transformer`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "word_vectors": [object],
        "vectorizer": [CooccurrenceVectorizer, None],
        "pooling": [StrOptions({"auto", *POOLINGS})],
        "norm": [StrOptions({"auto", "l2"}), None],
    }

    def __init__(
        self,
        word_vectors: Any,
        *,
        vectorizer: CooccurrenceVectorizer | None = None,
        pooling: str = "auto",
        norm: str | None = "auto",
    ) -> None:
        self.word_vectors = word_vectors
        self.vectorizer = vectorizer
        self.pooling = pooling
        self.norm = norm

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the parameters; there is nothing to learn."""
        self._vectorizer()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return one vector per document, and zeros for one in which no word has a vector."""
        vectorizer = self._vectorizer()
        vectorizer._validate_params()
        words, options = self.word_vectors, vectorizer._options()
        trained, lookup = words._pooling, words._lookup()
        method = trained.method if self.pooling == "auto" else self.pooling
        how = Pooling(method, trained.norm if self.norm == "auto" else self.norm, trained.idf)
        # A few rows may not show what a table holds, so what the vectors were fitted on decides.
        form: Any = words._tokeniser and "text columns"
        if form is None and self.vectorizer is None and words._statistics is not None:
            form = "tokens"
        known = lookup.rows if form else None
        shard = Shard(as_documents(X, options, form, known=known)[0])
        with Threads(vectorizer.n_jobs) as threads:
            batches = count_batches(lookup, options, shard, threads)
            return np.concatenate([words._pooler.pool(*batch, lookup, how) for batch in batches])

    def _vectorizer(self) -> CooccurrenceVectorizer:
        self._validate_params()
        if self.vectorizer is None:
            return self.word_vectors._vectorizer()
        tokeniser = self.word_vectors._tokeniser
        return self.vectorizer if tokeniser is None else tokeniser.lend_to(self.vectorizer)

    def __sklearn_clone__(self) -> Self:
        cloned: Self = super().__sklearn_clone__()
        # The vectorizer is never fitted again, so a clone must keep what it has learned.
        cloned.vectorizer = copy(self.vectorizer)
        return cloned

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each component."""
        n_components = self.word_vectors.vectors.shape[1]
        return np.array([f"wordvectors{k}" for k in range(n_components)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def count_batches(
    lookup: Lookup, options: dict[str, Any], shard: Shard, threads: Threads
) -> Iterator[tuple[sparse.csr_matrix, UnknownCounts | None]]:
    """Yield the word counts of some documents, with the unknown words if those can have vectors."""
    n_words = len(lookup.vectors)
    for tokens, find_unknown in split_tokens(options, lookup.rows, n_words, shard, threads):
        others = None
        if lookup.oov_model is not None:
            unknown = find_unknown()
            others = unknown.words, unknown.tokens.to_matrix(len(unknown.words), threads)
        yield tokens.to_matrix(n_words, threads), others
