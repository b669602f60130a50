"""Make one vector per document out of its words' vectors."""

from collections.abc import Iterator
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from sklearn_sglove._runtime import Threads
from sklearn_sglove._sklearn import StrOptions
from sklearn_sglove._storage import Saveable, stored
from sklearn_sglove.cooccurrence import (
    CooccurrenceVectorizer,
    Shard,
    as_documents,
    find_words,
    split_tokens,
)
from sklearn_sglove.embedding._linalg import unit_rows
from sklearn_sglove.embedding._vectors._queries import Lookup


def pool(
    counts: sparse.csr_matrix,
    vectors: np.ndarray,
    pooling: str,
    norm: str | None,
    idf: np.ndarray | None = None,
) -> np.ndarray:
    """Return the vector of each row of `counts`, documents by words."""
    weights = counts.astype(np.float64)
    if idf is not None and pooling == "idf":
        weights.data *= idf[weights.indices]
    # Averaging first also keeps huge counts within float32.
    if pooling != "sum" or norm:
        weights.data /= np.repeat(weights @ np.ones(len(vectors)), np.diff(weights.indptr))
    with np.errstate(over="ignore"):
        pooled = np.asarray(weights.astype(np.float32) @ vectors)
    if not np.isfinite(pooled).all():
        raise ValueError("The counts are too large to sum in float32. Use pooling='mean'.")
    return unit_rows(pooled) if norm else pooled


def add_unknown_words(
    counts: sparse.csr_matrix,
    idf: np.ndarray | None,
    unknown_words: np.ndarray,
    unknown_counts: sparse.csr_matrix,
    lookup: Lookup,
) -> tuple[sparse.csr_matrix, np.ndarray, np.ndarray | None]:
    """Return the counts, vectors and idf for `pool`, with the unknown words that have a vector."""
    vectors, oov_model = lookup.vectors, lookup.oov_model
    assert oov_model is not None
    extra = oov_model.vectors(unknown_words)
    # A word that one vectorizer had no column for may have had one in the fit.
    rows = find_words(unknown_words, lookup.rows)
    extra[rows >= 0] = vectors[rows[rows >= 0]]
    kept = np.flatnonzero(extra.any(axis=1))
    if not len(kept):
        return counts, vectors, idf
    # Only the words in use, as a copy of all vectors would be slow for one document.
    used, columns = np.unique(counts.indices, return_inverse=True)
    known = sparse.csr_matrix((counts.data, columns, counts.indptr), (counts.shape[0], len(used)))
    if idf is not None:
        # A typo weighs as its word does, and any other new word as the rarest.
        weights = np.full(len(kept), idf.max())
        typos = oov_model.typo_probabilities(unknown_words[kept])
        if typos is not None and typos.shape[1] == len(idf):
            weights = np.where(np.diff(typos.indptr) > 0, typos @ idf, weights)
        idf = np.concatenate([idf[used], np.where(rows[kept] >= 0, idf[rows[kept]], weights)])
    counts = sparse.hstack([known, unknown_counts[:, kept]], format="csr")
    return counts, np.concatenate([vectors[used], extra[kept]]), idf


@stored("TextTransformer")
class TextTransformer(Saveable, TransformerMixin, BaseEstimator):
    """Pool fixed word vectors over each text. See `WordVectors.as_transformer`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "word_vectors": [object],
        "vectorizer": [CooccurrenceVectorizer, None],
        "pooling": [StrOptions({"sum", "mean"})],
        "norm": [StrOptions({"l2"}), None],
    }

    def __init__(
        self,
        word_vectors: Any,
        *,
        vectorizer: CooccurrenceVectorizer | None = None,
        pooling: str = "mean",
        norm: str | None = "l2",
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
        options, lookup = vectorizer._options(), self.word_vectors._lookup()
        shard = Shard(as_documents(X, options)[0])
        with Threads(vectorizer.n_jobs) as threads:
            batches = _batches(lookup, options, shard, threads)
            return np.concatenate([pool(*batch, self.pooling, self.norm) for batch in batches])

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


def _batches(
    lookup: Lookup, options: dict[str, Any], shard: Shard, threads: Threads
) -> Iterator[tuple[sparse.csr_matrix, np.ndarray]]:
    """Yield the counts of some documents, and the vector of each column."""
    n_words = len(lookup.vectors)
    for tokens, find_unknown in split_tokens(options, lookup.rows, n_words, shard, threads):
        counts = tokens.to_matrix(n_words, threads)
        if lookup.oov_model is None:
            yield counts, lookup.vectors
        else:
            unknown = find_unknown()
            others = unknown.words, unknown.tokens.to_matrix(len(unknown.words), threads)
            yield add_unknown_words(counts, None, *others, lookup)[:2]
